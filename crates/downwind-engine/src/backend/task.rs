//! One call of a task's command, and what a watch has shown of it.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::time::Instant;

use downwind_core::step::Step;
use downwind_os::{Error, Stdout};
use downwind_schema::ids::TargetId;
use downwind_schema::steps::StepId;

/// A task's command, with its targets put in.
pub struct TaskCall {
    /// There are several if the targets do not fit into one.
    pub(crate) commands: Vec<Command>,
    /// The targets that it names. There may be more than are to be checked.
    pub targets: Vec<TargetId>,
    pub(crate) deadline: Option<Instant>,
    /// Sends its standard output to standard error.
    pub(crate) is_quiet: bool,
}

/// What came of a [`TaskCall`].
#[derive(Debug)]
pub struct TaskOutcome {
    /// Whether it has passed.
    pub ended: Result<bool, Error>,
    /// The step of each check, and every step before those.
    pub steps: BTreeMap<StepId, Step>,
    /// The targets that were seen to fail.
    pub broken: BTreeSet<TargetId>,
    /// The other targets that cannot be checked without those.
    pub blocked: BTreeSet<TargetId>,
    /// How the watch has got in its way. Its result then says nothing.
    pub disturbance: Option<String>,
}

impl TaskCall {
    /// Runs it, and gives whether it has passed. It may be run again.
    pub fn run(&mut self) -> Result<bool, Error> {
        let mut has_passed = true;
        for command in &mut self.commands {
            let limit = self.deadline.map(|end| end.saturating_duration_since(Instant::now()));
            let stdout = if self.is_quiet { Stdout::ToStderr } else { Stdout::Inherit };
            has_passed &= downwind_os::stream(command, stdout, limit)?.success();
        }
        Ok(has_passed)
    }
}

impl From<Result<bool, Error>> for TaskOutcome {
    /// Of a call of which nothing else is known.
    fn from(ended: Result<bool, Error>) -> Self {
        Self {
            ended,
            steps: BTreeMap::new(),
            broken: BTreeSet::new(),
            blocked: BTreeSet::new(),
            disturbance: None,
        }
    }
}
