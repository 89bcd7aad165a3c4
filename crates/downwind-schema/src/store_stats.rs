//! What `store stats` prints.

use schemars::JsonSchema;
use serde::Serialize;

use crate::records::ResultState;

/// What a [`Store`] holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Stats {
    /// Green marks, expired or not.
    pub greens: u64,
    /// Red marks.
    pub reds: u64,
    /// Flaky marks.
    pub flaky: u64,
    /// Runs that began.
    pub runs: u64,
    /// Decisions about suites.
    pub checks: u64,
    /// Its size.
    pub bytes: u64,
}

impl Stats {
    /// Counts one mark.
    pub fn count(&mut self, state: ResultState) {
        match state {
            ResultState::Green => self.greens += 1,
            ResultState::Flaky => self.flaky += 1,
            ResultState::Red => self.reds += 1,
        }
    }
}
