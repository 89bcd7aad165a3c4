//! Turns the traces of a job into steps: one for each call of rustc, each build script and each suite.

pub(super) mod build_steps;
mod changed_sources;
pub(super) mod download_steps;
pub(super) mod downloads;
mod file_times;
mod index;
mod known_steps;
mod left_files;
pub(super) mod needs;
mod offered_libraries;
mod output_places;
pub(super) mod script_records;
pub(super) mod step_log;
pub(super) mod step_maker;
pub(super) mod suite_steps;
mod timed_files;
pub(super) mod tools;
