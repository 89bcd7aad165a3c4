//! Turns the traces of a job into steps: one for each call of rustc, each build script and each suite.

pub(super) mod build_steps;
mod downloads;
mod index;
pub(super) mod needs;
mod step_log;
pub(super) mod suite_steps;
pub(super) mod tools;
