//! A command's arguments, in no build system's terms.

use std::path::PathBuf;
use std::sync::Arc;

use downwind_schema::decisions::{InputEvidence, Outcome};

use super::assignment::Assignment;
use crate::failure::{Failure, FailureKind};

/// What to select, and how to treat it. A build system refuses the fields that it has no use for.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The folder that the user started in.
    pub folder: PathBuf,
    /// What the workspace is opened for.
    pub usage: Usage,
    /// The revisions are past commits, which may lack packages that today's config names.
    pub is_for_history: bool,
    /// Only targets that match one of these, unless there are none.
    pub patterns: Vec<String>,
    /// The patterns of the packages that are neither built for their own sake nor tested.
    pub excluded: Vec<String>,
    /// Which kinds of check to consider.
    pub work: Work,
    /// What to compare with. Without it, the CI system says.
    pub against: Option<Against>,
    /// The revision to select for, instead of the working tree.
    pub head: Option<String>,
    /// Stop if the outcome is unknown.
    pub strict: bool,
    /// How inputs are known. Without it, config says.
    pub evidence: Option<InputEvidence>,
    /// Select by the build tool's cache.
    pub via_cache: bool,
    /// Look up every action in that cache, also those that the build tool remembers.
    pub fresh: bool,
    /// Build first, and decide by what was built.
    pub precise: bool,
    /// A test that reads a file of the repository outside its inputs fails.
    pub hermetic: bool,
    /// Targets that are no tests are candidates too.
    pub all_kinds: bool,
    /// Only these of the configurations that config declares, unless there are none.
    pub configurations: Vec<String>,
    /// How to call the build tool.
    pub tool: ToolCall,
    /// Greens skip nothing.
    pub no_cache: bool,
    /// Nothing is skipped.
    pub shadow: bool,
    /// The label to record the run under.
    pub lane: Option<String>,
    /// Changes every fingerprint, beside the salts of the user.
    pub salt: Option<String>,
    /// Sends the tests' standard output to standard error, to keep it apart from JSON.
    pub quiet_stdout: bool,
    /// The only checks to run, if this is a shard of a plan.
    pub assignment: Option<Arc<Assignment>>,
}

/// Which kinds of check a command is about.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Work {
    /// Tests, compile checks and the commands of units.
    #[default]
    Tests,
    /// Those, and every task.
    Everything,
    /// The tasks with these names, or every task if there are none.
    Tasks(Vec<String>),
}

impl Work {
    /// Whether the task with this name is part of it.
    pub fn has_task(&self, name: &str) -> bool {
        match self {
            Self::Tests => false,
            Self::Everything => true,
            Self::Tasks(names) => names.is_empty() || names.iter().any(|named| named == name),
        }
    }

    /// Whether the checks that are no tasks are part of it.
    pub fn has_tests(&self) -> bool {
        !matches!(self, Self::Tasks(_))
    }
}

/// What a workspace is opened for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Usage {
    /// Listing the affected targets.
    #[default]
    Listing,
    /// Explaining a selection.
    Explaining,
    /// Running tests, or planning to.
    Testing,
    /// `doctor`.
    Diagnosis {
        /// Whether to build twice, and see what runs again.
        has_experiment: bool,
    },
}

/// How the user calls the build tool.
#[derive(Clone, Debug, Default)]
pub struct ToolCall {
    /// The program, if it is not the usual one.
    pub program: Option<PathBuf>,
    /// The toolchain that the user has named. This process's variables choose it already.
    pub toolchain: Option<String>,
    /// What goes before the name of its command.
    pub startup_args: Vec<String>,
    /// What the user wrote after `--`.
    pub args: Vec<String>,
}

/// What the head is compared with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Against {
    /// The default branch.
    DefaultBranch,
    /// The merge base of a named revision and the head.
    Revision(String),
    /// A named revision itself.
    Exactly(String),
    /// The branch that the head is to be merged into, as the remote has it, or the default branch.
    /// Whatever else is in a CI job's checkout, the head's own commit is no base.
    Target(Option<String>),
    /// The newest commit that has passed, at or behind this revision or the default branch.
    Passed(Option<String>),
    /// Nothing: every target is a candidate.
    Nothing,
    /// Nothing, for this reason.
    Withheld(&'static str),
}

impl Request {
    /// Whether something is to be built or run, which only the working tree can be.
    pub(crate) fn needs_working_tree(&self) -> bool {
        self.usage == Usage::Testing || self.precise && self.usage == Usage::Listing
    }

    /// It is an error if the user has asked to stop for this outcome.
    pub fn check_outcome(&self, outcome: Outcome) -> Result<(), Failure> {
        if self.strict && outcome == Outcome::Unknown {
            return Err(Failure {
                kind: FailureKind::Strict,
                cause: "the outcome is unknown, and --strict was given".to_owned(),
                fix: String::new(),
            });
        }
        Ok(())
    }
}
