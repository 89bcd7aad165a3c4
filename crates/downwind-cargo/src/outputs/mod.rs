//! Cargo's target and build folders: where things are, and what a build has made.
//!
//! Nothing here knows about jobs.

pub(crate) mod build_reads;
pub(crate) mod built;
pub(crate) mod built_features;
pub(crate) mod disk;
pub(crate) mod fingerprints;
pub(crate) mod folder_lock;
pub(crate) mod folders;
pub(crate) mod layout;
pub(crate) mod local_crates;
pub(crate) mod output_check;
pub(crate) mod places;
pub(crate) mod product;
pub(crate) mod report_line;
pub(crate) mod script_files;
pub(crate) mod timings;
