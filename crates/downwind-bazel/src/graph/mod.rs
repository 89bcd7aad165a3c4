//! Selection by Bazel's target graph.
//!
//! The `finder` gets the models of a revision, and the `snapshot_assembler` lays them over its tree.
//! That gives snapshots which the core can compare.

mod comparison;
mod finder;
pub(crate) mod invalidators;
mod job_runner;
pub(crate) mod reach;
mod scratch;
mod scratch_modeller;
pub(crate) mod setup;
pub(crate) mod snapshot_assembler;
mod stored_models;
pub(crate) mod workspace;
