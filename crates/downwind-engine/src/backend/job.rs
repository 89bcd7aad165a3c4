//! Work for a build system, and what came of it.

use downwind_schema::parts::SuitePart;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use downwind_core::graph::{NodeId, Snapshot, Unit};
use downwind_core::key::Parts;
use downwind_core::step::Step;
use downwind_schema::digest::Digest;
use downwind_schema::documents::BuiltShare;
use downwind_schema::ids::{Suite, TargetId};
use downwind_schema::learned::LearnedInput;
use downwind_schema::path::RepoPath;
use downwind_schema::reads::Observed;
use downwind_schema::records::{CacheCounts, Compiled};
use downwind_schema::results::SuiteResult;
use downwind_schema::steps::StepId;

use crate::repository::Revision;
use crate::watch::Watcher;

/// The folder among a build's outputs for the files that were in a check's way.
pub const DISPLACED_FOLDER: &str = "downwind/displaced";

/// What a [`Job`] is for.
#[derive(Clone, Copy, Debug)]
pub enum Purpose<'a> {
    /// The tests of a unit.
    Tests(&'a Unit),
    /// Compiling deployable binaries, each by itself.
    CompileChecks,
    /// The task that this unit stands for. The engine runs its command, and never calls
    /// [`Workspace::run`](super::Workspace::run) for it.
    Task(&'a Unit),
}

/// What a [`Job`] does with its suites.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunMode {
    /// It builds and runs them.
    Run,
    /// It also reports their binaries, and what those use of the build's output.
    Trace,
    /// It builds them and reports their binaries. Those that hold no tests pass.
    BuildOnly,
}

/// How a [`Job`] is to be watched.
#[derive(Clone, Copy)]
pub struct JobWatch<'a> {
    /// Turns traces into inputs.
    pub watcher: &'a Watcher<'a>,
    /// Whether the build's steps are watched too. If not, only test binaries are.
    pub covers_build: bool,
    /// The suites that are known to fail under a watch.
    pub unwatchable: &'a BTreeSet<Suite>,
    /// By target, the steps whose outputs its suites used when they last ran. Those must be built first.
    pub needed: &'a BTreeMap<TargetId, BTreeSet<StepId>>,
}

/// Suites to run.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The working tree.
    pub head: &'a Revision,
    /// Its complete graph. Under a watch that only helps to choose what to build.
    pub snapshot: &'a Snapshot,
    /// The inputs that the store had learned when that was made.
    pub learned_inputs: &'a BTreeSet<LearnedInput>,
    /// What kind of suites they are.
    pub purpose: Purpose<'a>,
    /// What to do with them.
    pub mode: RunMode,
    /// How to watch them, if at all.
    pub watch: Option<JobWatch<'a>>,
    /// What to run.
    pub suites: &'a [Suite],
    /// The suites of which only some tests are to run. Running more of them is no error.
    pub parts: &'a BTreeMap<Suite, SuitePart>,
    /// The targets that are most likely to fail. They go first, where that builds nothing twice.
    pub first: &'a BTreeSet<TargetId>,
    /// How many milliseconds a suite took when it last ran.
    pub recorded_ms: &'a dyn Fn(&Suite) -> Option<u64>,
    /// When to give up.
    pub deadline: Option<Instant>,
    /// They must really run, even where the build tool's own cache holds a pass.
    pub forces_execution: bool,
    /// All that a node is built from, if that is known.
    pub content: &'a dyn Fn(NodeId) -> Option<Digest>,
    /// For each node, whether one of its files has been written since the tree was listed.
    pub disturbed: &'a dyn Fn() -> Vec<bool>,
    /// Must be called as soon as a suite is known to have failed, since the process may be killed
    /// before the job ends. It may be called again for the same suite, and from any thread.
    pub on_failure: &'a (dyn Fn(&Suite) + Sync),
    /// Sends the tests' standard output to standard error, to keep it apart from JSON.
    pub quiet_stdout: bool,
    /// Tells the user what is going on.
    pub progress: &'a dyn Fn(&str),
}

/// What came of a [`Job`].
#[derive(Debug, Default)]
pub struct JobReport {
    /// Whether every tool reported success. A failure that no target can be blamed for shows here.
    pub succeeded: bool,
    /// A suite that is missing here did not run.
    pub results: BTreeMap<Suite, SuiteResult>,
    /// The suites whose pass must leave no green, each with the reason.
    pub unverified: BTreeMap<Suite, String>,
    /// The targets that did not compile, whether or not they were to be tested.
    pub broken: BTreeSet<TargetId>,
    /// The targets whose tests could not be built without those.
    pub blocked: BTreeSet<TargetId>,
    /// Why it ended early, if no test or source is the reason.
    pub stop: Option<Stop>,
    /// How much of a full run's build it needed.
    pub built: Option<BuiltShare>,
    /// What was compiled.
    pub compiled: Vec<Compiled>,
    /// What the compiler's cache did, if one is in use.
    pub compiler_cache: Option<CacheCounts>,
    /// What each binary is, of those that were only built, were traced, or did not simply pass.
    pub binaries: BTreeMap<Suite, Parts>,
    /// The step of each suite that was watched, and every step before those. With
    /// [`RunMode::BuildOnly`], the step of a binary has no inputs yet.
    pub steps: BTreeMap<StepId, Step>,
    /// What each binary that was traced has used of the build's output.
    pub observed: BTreeMap<Suite, Observed>,
    /// The files among those reads that the repository does not show to be its inputs.
    pub undeclared_reads: BTreeMap<Suite, Vec<RepoPath>>,
    /// The inputs that the job has shown, and that its snapshot lacks.
    pub learned_inputs: BTreeSet<LearnedInput>,
}

/// Why a [`Job`] ended early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The deadline passed.
    TimedOut,
    /// A signal came, or a newer run took over.
    Interrupted,
    /// The tool would not start on it: bad arguments, or no network.
    Refused,
}
