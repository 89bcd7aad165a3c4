//! What the engine needs from Cargo or Bazel.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use downwind_core::records::{CacheCounts, Compiled};
use downwind_core::{
    Digest, Lesson, NodeId, Observed, Parts, RepoPath, Snapshot, Suite, SuiteResult, Target,
    Traits, Unit,
};

use crate::{Attention, Failure, Observer, Revision};

/// Models a revision and runs its tests.
pub trait BuildSystem {
    /// Models the head, and the base so that the two can be compared. It is an error only if not
    /// even the head's targets can be listed.
    fn snapshot(&self, head: &Revision, base: Option<&Revision>) -> Result<Snapshots, Failure>;

    /// The arguments that name each target on the build tool's own command line.
    fn arguments(&self, head: &Revision, targets: &[&Target]) -> Result<Vec<Vec<String>>, Failure>;

    /// The suites of these targets. Each target has at least one, since it must compile.
    fn suites(
        &self,
        head: &Revision,
        unit: &Unit,
        targets: &[&Target],
    ) -> Result<Vec<Suite>, Failure>;

    /// What a plan can group a target by.
    fn traits(&self, head: &Revision, snapshot: &Snapshot, target: &Target) -> Traits;

    /// Models the working tree for fingerprints, with all that a comparison can take as equal.
    fn complete_snapshot(&self, head: &Revision) -> Result<Snapshot, Failure>;

    /// The parts of a fingerprint that no revision holds, such as arguments. The versions of the
    /// build tools are the part `toolchain`.
    fn conditions(&self, head: &Revision, purpose: Purpose<'_>) -> Result<Parts, Failure>;

    /// Whether this environment variable can change what the build tools make or run.
    fn reads_variable(&self, name: &str) -> bool;

    /// Builds and runs suites, in the working tree. There is at least one.
    fn run(&self, job: &Job<'_>) -> Result<RunReport, Failure>;

    /// Itself, if it can watch tests.
    fn observer(&self) -> Option<&dyn Observer> {
        None
    }
}

/// The two sides of a comparison.
#[derive(Debug)]
pub struct Snapshots {
    /// The head.
    pub head: Snapshot,
    /// The base, if one was given. An error here is lost evidence, on either side.
    pub base: Result<Option<Snapshot>, Failure>,
}

/// What a [`Job`] is for.
#[derive(Clone, Copy, Debug)]
pub enum Purpose<'a> {
    /// The tests of a unit.
    Tests(&'a Unit),
    /// Compiling deployable binaries, each by itself.
    Gates,
}

/// Suites to run.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The working tree.
    pub head: &'a Revision,
    /// Its model.
    pub snapshot: &'a Snapshot,
    /// What kind of suites they are.
    pub purpose: Purpose<'a>,
    /// What to do with them.
    pub attention: Attention,
    /// What to run.
    pub suites: &'a [Suite],
    /// When to give up.
    pub deadline: Option<Instant>,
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
pub struct RunReport {
    /// Whether every tool reported success. A failure that no target can be blamed for shows here.
    pub succeeded: bool,
    /// A suite that is missing here did not run.
    pub results: BTreeMap<Suite, SuiteResult>,
    /// The suites whose pass must leave no green, each with the reason.
    pub unverified: BTreeMap<Suite, String>,
    /// The packages that did not compile, whether or not they were to be tested.
    pub broken: BTreeSet<String>,
    /// The targets whose tests could not be built without those.
    pub blocked: BTreeSet<String>,
    /// Why it ended early, if no test or source is the reason.
    pub stop: Option<Stop>,
    /// How many packages were built, and how many a full run builds.
    pub built: Option<(usize, usize)>,
    /// What was compiled.
    pub compiled: Vec<Compiled>,
    /// What sccache did, if it is in use.
    pub sccache: Option<CacheCounts>,
    /// What each binary is, of those that were inspected, were watched, or did not simply pass.
    pub binaries: BTreeMap<Suite, Parts>,
    /// What each binary that was watched has read.
    pub observed: BTreeMap<Suite, Observed>,
    /// The files among those reads that the repository does not show to be its inputs.
    pub strays: BTreeMap<Suite, Vec<RepoPath>>,
    /// The inputs that the job has shown, and that its snapshot lacks.
    pub lessons: BTreeSet<Lesson>,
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
