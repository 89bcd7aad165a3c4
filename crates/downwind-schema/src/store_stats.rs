//! What `store stats` prints.

use schemars::JsonSchema;
use serde::Serialize;

use crate::records::{ResultState, StoredResult};

/// What a store holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Stats {
    /// Greens, expired or not.
    pub greens: u64,
    /// Reds.
    pub reds: u64,
    /// Passes that needed a retry.
    pub flaky: u64,
    /// Runs that began.
    pub runs: u64,
    /// Decisions about suites.
    pub checks: u64,
    /// Its size.
    pub bytes: u64,
}

impl Stats {
    /// Counts one stored result. A record of a step is none.
    pub fn count(&mut self, result: &StoredResult) {
        match result.state {
            _ if result.step.is_some() => {}
            ResultState::Green => self.greens += 1,
            ResultState::Flaky => self.flaky += 1,
            ResultState::Red => self.reds += 1,
        }
    }
}
