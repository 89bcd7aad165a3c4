//! Keeps passes from resting on what a clean build would not make, or on another build's outputs.

mod aside;
pub(super) mod assembled_files;
mod byproducts;
pub(super) mod clean_view;
pub(super) mod command_leftovers;
pub(super) mod freshness_log;
pub(super) mod locking;
pub(super) mod log_copies;
pub(super) mod outside_files;
mod prebuilt;
pub(super) mod reading_macros;
pub(super) mod replaced_outputs;
pub(super) mod rustc_answers;
mod script_outputs;
pub(super) mod source_search;
pub(super) mod stale_programs;
pub(super) mod trimming;
pub(super) mod unwatched_outputs;
pub(super) mod used_units;
