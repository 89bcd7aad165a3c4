//! Selection by Bazel's target graph.
//!
//! The `finder` gets the models of a revision, and the `snapshot_assembler` lays them over its tree.
//! That gives snapshots which the core can compare.

mod finder;
pub(crate) mod invalidators;
mod job_runner;
mod model_keys;
pub(crate) mod reach;
mod scratch;
pub(crate) mod setup;
pub(crate) mod snapshot_assembler;
pub(crate) mod workspace;
