//! The steps of builds and runs, with what each was seen to use.
//!
//! A look-up has two rounds. The first finds which inputs each step had. Their states now, hashed
//! from step to step, then give the key at which a pass on exactly those states would be.

mod graph;
mod inputs;
mod records;

pub use graph::{Gap, StepGraph, digest_of_parts};
pub use inputs::{ABSENT, InputSet, InputStates, Step, short_state};
pub use records::{InputProbe, StepRecords, StepRow, StepStore};
