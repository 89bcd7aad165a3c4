//! An open workspace: the questions that the stages put to a build system.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use downwind_core::graph::{Snapshot, SnapshotBuilder, Target, TargetInfo, Unit};
use downwind_core::key::Parts;
use downwind_core::select::Probe;
use downwind_schema::digest::Digest;
use downwind_schema::doctor::Diagnosis;
use downwind_schema::ids::CheckId;
use downwind_schema::ids::{Suite, TargetId};
use downwind_schema::learned::LearnedInput;
use downwind_schema::path::RepoPath;
use downwind_schema::reads::PathProbe;

use super::job::{Job, JobReport, Purpose};
use super::task::{TaskCall, TaskOutcome};
use crate::failure::Failure;
use crate::repository::Revision;
use crate::request::ToolCall;
use crate::selected::Selected;
use crate::watch::{Products, ToolFolders};

/// One workspace of a build system.
pub trait Workspace {
    /// What its selections rest on.
    fn evidence(&self) -> EvidenceSource<'_>;

    /// The suites of these targets. Each target has at least one, since it must compile.
    fn suites(
        &self,
        head: &Revision,
        unit: &Unit,
        targets: &[&Target],
    ) -> Result<Vec<Suite>, Failure>;

    /// Whether a job can run a part of this suite.
    fn can_split(&self, _head: &Revision, _unit: &Unit, _suite: &Suite) -> bool {
        false
    }

    /// What a plan can group a target by.
    fn target_info(&self, selected: &Selected, target: &Target) -> TargetInfo;

    /// The arguments that name each target on the build tool's own command line.
    fn arguments(&self, head: &Revision, targets: &[&Target]) -> Result<Vec<Vec<String>>, Failure>;

    /// The other targets that a task's command must name too, for `targets` to be built as in its
    /// full run.
    fn companions(&self, _head: &Revision, _task: &Unit, _targets: &[TargetId]) -> Vec<TargetId> {
        Vec::new()
    }

    /// The versions of the build tools. A shard must have those of its plan.
    fn toolchain(&self, head: &Revision) -> Result<Digest, Failure>;

    /// Keeps other runs away from the build's outputs until the result is dropped, and waits for
    /// them if need be. The engine holds it for all of a unit's jobs and commands.
    fn lock_outputs(
        &self,
        _head: &Revision,
        _purpose: Purpose<'_>,
    ) -> Result<Option<Box<dyn Any>>, Failure> {
        Ok(None)
    }

    /// Calls `run` once, with what a command has left among the build's outputs out of its sight. `run`
    /// gives the paths that the command has made this time.
    fn without_leftovers(
        &self,
        _head: &Revision,
        _command: &CheckId,
        run: &mut dyn FnMut() -> Vec<PathBuf>,
    ) {
        run();
    }

    /// Builds and runs suites, in the working tree. There is at least one.
    fn run(&self, job: &Job<'_>) -> Result<JobReport, Failure>;

    /// Removes from the build's outputs what the next build would not use. `None` if they are in no such folder.
    fn trim(&self, _head: &Revision) -> Result<Option<Trimmed>, Failure> {
        Ok(None)
    }

    /// What makes the workspace build or test more than it must.
    fn diagnose(&self, examination: &Examination<'_>) -> Result<Diagnosis, Failure>;

    /// Saves what only spares later runs some time. It is called last.
    fn close(&self) {}
}

/// What came of trimming a build's outputs.
#[derive(Debug)]
pub struct Trimmed {
    /// Where they are.
    pub folder: PathBuf,
    /// How much has gone.
    pub removed_bytes: u64,
    /// How much is left.
    pub kept_bytes: u64,
}

/// The two kinds of evidence that a workspace can offer.
#[derive(Clone, Copy)]
pub enum EvidenceSource<'a> {
    /// It models the inputs of each revision.
    Graphs(&'a dyn GraphSource),
    /// Its tool caches test results under keys of its own.
    Cache(&'a dyn ResultCache),
}

/// Models revisions as graphs of inputs.
///
/// The graphs lack units, `global_inputs`, the config file and CI files. The engine adds those.
pub trait GraphSource {
    /// The graphs of the head and the base, made so that they can be compared. It is an error only
    /// if not even the head's targets can be listed.
    fn graphs(&self, request: GraphRequest<'_>) -> Result<Graphs, Failure>;

    /// The graph of the working tree for fingerprints. It has all that a comparison can take as
    /// equal on both sides, such as third-party code.
    fn key_graph(
        &self,
        head: &Revision,
        learned_inputs: &BTreeSet<LearnedInput>,
        modelling: Modelling,
    ) -> Result<SnapshotBuilder, Failure>;

    /// The parts of a fingerprint that no revision holds.
    fn key_environment(
        &self,
        head: &Revision,
        purpose: Purpose<'_>,
    ) -> Result<KeyEnvironment, Failure>;

    /// Whether this environment variable can change what the build tools make or run. With
    /// declared inputs alone, it need not be true of those that a watch would show.
    fn reads_variable(&self, name: &str, modelling: Modelling) -> bool;

    /// Whether the graphs hold only the targets that the request's patterns name.
    fn applies_patterns(&self) -> bool {
        false
    }

    /// How to test a copy of the checkout, below `scratch`, without touching the user's outputs.
    fn isolate(&self, scratch: &Path, tool: &ToolCall) -> Result<Isolation, Failure>;

    /// Itself, if it can observe its tests.
    fn observer(&self) -> Option<&dyn Observer> {
        None
    }
}

/// How much a graph is to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Modelling {
    /// Every input that the build system knows of, or can guess.
    Complete,
    /// Only what no watch shows: how each target is built, and what config declares. Only a build
    /// system with an [`Observer`] is asked for this.
    Declared,
}

/// The revisions to model.
#[derive(Clone, Copy)]
pub struct GraphRequest<'a> {
    /// The head.
    pub head: &'a Revision,
    /// The base, if there is one to compare with.
    pub base: Option<&'a Revision>,
    /// The inputs that the store has learned.
    pub learned_inputs: &'a BTreeSet<LearnedInput>,
    /// How much the graphs are to hold.
    pub modelling: Modelling,
    /// A change selects every target anyway, so the base need not be modelled closely.
    pub is_everything_affected: bool,
}

/// The two sides of a comparison.
#[derive(Debug)]
pub struct Graphs {
    /// The head.
    pub head: SnapshotBuilder,
    /// The base, if one was given. An error here is lost evidence, on either side.
    pub base: Result<Option<SnapshotBuilder>, Failure>,
}

/// What decides a result beside the files and the variables.
#[derive(Clone, Debug, Default)]
pub struct KeyEnvironment {
    /// The versions of the build tools.
    pub toolchain: Digest,
    /// The rest, such as arguments, by the names that `why` shows.
    pub parts: Parts,
}

/// A place for a copy of the checkout, and how to call the build tool there.
pub struct Isolation {
    /// The empty folder for the copy.
    pub root: PathBuf,
    /// Where in it to start.
    pub start: RepoPath,
    /// The folder in it that holds the build's output, and is kept from one commit to the next.
    pub output: RepoPath,
    /// The user's call, with what keeps it apart.
    pub tool: ToolCall,
    /// What must be kept until the copy is done with, such as a server.
    pub resources: Option<Box<dyn Any>>,
}

/// A build system whose tool declares too few inputs, so that they must be observed. Its workspace
/// honours the watch of a [`Job`], and every [`RunMode`](super::RunMode).
pub trait Observer {
    /// Where the tool keeps its own files.
    fn tool_folders(&self, head: &Revision, purpose: Purpose<'_>) -> Result<ToolFolders, Failure>;

    /// What a full run builds for checks to find by name. It starts no process.
    fn products(&self, head: &Revision, purpose: Purpose<'_>) -> Result<Products, Failure>;

    /// Why the test binaries of a unit cannot be told from each other, if they cannot.
    fn obstacle(&self, head: &Revision, unit: &Unit) -> Result<Option<String>, Failure>;

    /// Runs a task's command for the suites of a job, under the job's watch.
    fn watch_task(&self, _job: &Job<'_>, call: &mut TaskCall) -> Result<TaskOutcome, Failure> {
        Ok(call.run().into())
    }

    /// Whether a suite is a program that is built, and can be traced.
    fn is_binary(&self, suite: &Suite) -> bool;

    /// Looks at what the build has now made for a unit's tests to use.
    fn path_probe(&self, head: &Revision, unit: &Unit) -> Result<Box<PathProbe<'_>>, Failure>;
}

/// A build tool's own cache of test results.
pub trait ResultCache {
    /// What the cache holds for each test. It is an error only if there is no cache, or the tests
    /// cannot be listed.
    fn probe(&self) -> Result<Probe, Failure>;

    /// A hash of the value of each option that goes into the cache's keys, by the option's name.
    /// `None` if no cache is set up.
    fn key_options(&self) -> Result<Option<BTreeMap<String, Digest>>, Failure>;

    /// Whether a pass is written to the cache.
    fn is_filled(&self) -> Result<bool, Failure>;
}

/// What `doctor` asks of a build system.
pub struct Examination<'a> {
    /// The selection for the working tree by the scan, if the evidence is graphs.
    pub selected: Option<&'a Selected>,
    /// Gives the graph for fingerprints, which alone has the variables that sources read.
    pub key_graph: &'a dyn Fn(&Selected) -> Result<Snapshot, Failure>,
    /// Whether runs go by what tests were seen to use, so that the scan only predicts.
    pub is_watching: bool,
    /// Whether it may build to find out.
    pub may_build: bool,
    /// Whether to build twice, and see what runs again.
    pub has_experiment: bool,
    /// Whether a finding on a variable is wanted.
    pub counts_variable: &'a dyn Fn(&str) -> bool,
    /// Tells the user what is going on.
    pub progress: &'a dyn Fn(&str),
}
