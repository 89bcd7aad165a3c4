//! The core's decisions. `scripts/mutants` checks that these tests notice a change to one.

#![allow(clippy::unwrap_used)]

mod compile_cap;
mod fingerprints;
mod gate_verdict;
mod golden;
mod links;
mod plans;
mod samples;
mod selection;
mod steps;
mod trees;
mod trust;
mod units;
