//! What the engine has to tell while it works. Others put it into words.

use std::collections::BTreeSet;
use std::path::Path;

use downwind_core::key::NoKeyReason;
use downwind_schema::ids::{CheckId, Suite, TargetId, UnitName};
use downwind_schema::learned::LearnedInput;
use downwind_schema::path::RepoPath;
use downwind_schema::plan_file::FinishedCheck;
use downwind_schema::steps::{Hole, StepId};

use super::overview::Overview;
use crate::failure::Failure;
use crate::selected::Selected;

/// Receives events, perhaps from several threads.
pub trait Events: Send + Sync {
    /// Tells the user.
    fn emit(&self, event: Event<'_>);
}

/// Something that the user should hear of.
#[derive(Debug)]
pub enum Event<'a> {
    /// The build system says what it is doing, in its own words.
    BuildSystem(&'a str),
    /// A base was named, and the evidence is a cache, which needs none.
    BaseIgnored,
    /// The work on one of several workspaces begins. Until the next, ids are its own.
    WorkspaceStarted {
        /// Its folder, as config has it.
        folder: &'a str,
        /// The name of its build system.
        build_system: &'a str,
    },
    /// The selection is made, and nothing is to run.
    Selected {
        /// What it has found.
        selected: &'a Selected,
        /// What the paths in config are relative to.
        config_folder: &'a RepoPath,
        /// It is the answer, and recorded reads were to be used for it where there are any.
        is_prediction: bool,
    },
    /// It is decided what runs.
    Decided {
        /// The selection.
        selected: &'a Selected,
        /// What the paths in config are relative to.
        config_folder: &'a RepoPath,
        /// The decisions.
        overview: &'a Overview<'a>,
        /// Whether other jobs will do the work.
        is_plan: bool,
    },
    /// The selection that `why` is to explain is made.
    Explaining(&'a Selected),
    /// Some checks that are to run have no fingerprint, and so will leave no green.
    NoKey(&'a NoKeyReason),
    /// A shard's fingerprints are not those of its plan.
    /// It has the names of the parts, as far as they are known.
    KeysDifferFromPlan(&'a BTreeSet<String>),
    /// The plan leaves out of these arguments what may be a credential.
    ArgumentsMasked(&'a [String]),
    /// Test binaries are being built, to decide by what they are.
    BuildingBinaries,
    /// Test binaries cannot be told by what they are here, for this reason.
    CannotTrace(&'a str),
    /// Nothing can be watched here, for this reason, so no pass will count for later runs.
    CannotWatch(&'a str),

    /// The watch of some checks has a hole in it, so their passes will not count for later runs.
    HoleInWatch {
        /// Which ones.
        checks: &'a [&'a CheckId],
        /// The step with the hole, if it is one that they need and not their own.
        step: Option<&'a StepId>,
        /// Its cause and its remedy.
        hole: &'a Hole,
    },
    /// A check runs again without a watch, since the watch has got in its way as this says.
    Unwatchable(&'a CheckId, &'a str),
    /// A command runs again, since it has used programs that were not up to date.
    ProductsBuilt {
        /// The command.
        check: &'a CheckId,
        /// The targets that have been built for it.
        targets: &'a BTreeSet<TargetId>,
    },
    /// Checks run after all, or again, since they share a file with another.
    SharedFiles(&'a BTreeSet<CheckId>),
    /// What a check has made is in the way of its second run.
    FileDisplaced {
        /// Where it was.
        from: &'a Path,
        /// Where it is now.
        to: &'a Path,
    },
    /// A plan does not split a slow suite, since its tests may affect each other.
    SuiteKeptWhole {
        /// The suite.
        check: &'a CheckId,
        /// The file or the port at which they may meet. With none, they may in their process.
        place: Option<&'a str>,
    },
    /// Checks that were to be skipped run after all, since this run has changed what they read.
    ReadsChangedByRun(&'a [CheckId]),
    /// The tests of a unit begin.
    UnitStarted(&'a UnitName),
    /// The command of a task is about to start.
    TaskStarted {
        /// The task's unit.
        unit: &'a UnitName,
        /// What it is to check.
        targets: &'a BTreeSet<&'a TargetId>,
        /// Whether a call with more targets has just failed.
        is_rerun: bool,
    },
    /// Some checks have just failed. The process may be killed before they are reported otherwise.
    ChecksFailed {
        /// The id of the run.
        run: &'a str,
        /// The checks, with no details of their failures yet.
        checks: &'a [FinishedCheck],
    },
    /// A unit has reached its time limit.
    UnitTimedOut(&'a UnitName),
    /// A command of a unit begins.
    CommandStarted(&'a CheckId),
    /// A command could not be started, for this reason.
    CommandNotStarted(&'a str),
    /// Some targets run again, to find the one behind a failure that names none.
    Bisecting {
        /// How many run now.
        rerun: usize,
        /// How many are under suspicion.
        suspects: usize,
    },
    /// Not all that some suites read could be observed.
    ReadsIncomplete {
        /// Which ones.
        suites: &'a [&'a Suite],
        /// Why.
        cause: &'a str,
    },
    /// A test fails the check of `--hermetic`. This is the message in its result.
    UndeclaredReads(&'a str),
    /// A build or a run has shown inputs that config lacks.
    InputsLearned(&'a [&'a LearnedInput]),
    /// Some passes leave no green, since their inputs changed while they ran.
    InputsChanged {
        /// Their targets.
        targets: &'a BTreeSet<&'a TargetId>,
        /// Whether their unit needs a service, which may be what changed.
        needs_service: bool,
    },
    /// Some passes leave no green, since the build system cannot tell what it has run.
    PassUnverified {
        /// Their targets.
        targets: &'a BTreeSet<&'a TargetId>,
        /// Why.
        reason: &'a str,
    },
    /// The store has failed, and is not read any more. Only its first failure is reported.
    StoreFailed(&'a Failure),
    /// The store's permissions refuse writes. This is reported once.
    StoreReadOnly(&'a Failure),
    /// Some failures have not reached the store.
    FailuresUndelivered {
        /// The ids of their targets.
        targets: &'a BTreeSet<&'a str>,
        /// Whether the outbox holds them for the next run on this machine.
        is_kept: bool,
    },
    /// The run stops for a newer one, which has this link or id.
    Superseded(&'a str),
}
