//! Runs built tests with cargo-nextest or `cargo test`, and reads the results.

pub(super) mod choice;
pub(super) mod filtersets;
pub mod fuzzing;
pub(super) mod libtest;
mod line;
pub(super) mod nextest;
mod nextest_status;
mod parts;
pub(super) mod report;
mod setup_scripts;
pub(super) mod shim;
mod transcript;
