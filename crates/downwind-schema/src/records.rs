//! What is stored. Every later release must read these, so fields are only ever added, with defaults.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::decisions::{Cause, Outcome, ProofKind};
use crate::digest::Digest;
use crate::ids::SuiteName;
use crate::learned::LearnedInput;
use crate::reads::{Observed, Reads};
use crate::results::{Status, SuiteResult};
use crate::steps::StoredStep;
use crate::steps::{Hole, Input};

/// The version of stored records, in a store and in an export.
pub const FORMAT: u32 = 1;

/// Anything in a store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Record {
    /// The latest result at a key. Only these skip anything.
    #[serde(rename = "mark")]
    Result(StoredResult),
    /// A run began.
    Start(RunStart),
    /// What was decided for one suite, beside what happened.
    Check(CheckRecord),
    /// A run ended. A start with no end was killed.
    End(RunEnd),
    /// An input that a build or a run has shown. It is never pruned.
    Input(LearnedInput),
}

/// What a key's latest complete result was.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "State")]
pub enum ResultState {
    /// A complete pass.
    Green,
    /// A pass that needed a retry.
    Flaky,
    /// A failure.
    Red,
}

/// The latest result of one suite at one key, in one scope.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Mark")]
pub struct StoredResult {
    /// The target's fingerprint.
    pub key: Digest,
    /// The suite's name in the target.
    pub suite: String,
    /// Who may read it in a shared store.
    pub scope: String,
    /// The target's id.
    pub target: String,
    /// The unit that it ran in.
    pub unit: String,
    /// The result.
    pub state: ResultState,
    /// A green has its run's start, and the others their own time. So of two runs that overlap,
    /// the failure is the later.
    pub at: Timestamp,
    /// The run's id.
    pub run: String,
    /// The commit that was checked out.
    pub commit: Option<String>,
    /// The run's page.
    pub link: Option<String>,
    /// The start of the hash of each part of the key.
    pub parts: BTreeMap<String, String>,
    /// What the suite read, if the key leaves that out; or why a run that traced it cannot tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<Observed>,
    /// What a step has used. Such a record is no result of a check, and skips nothing by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub step: Option<Box<StoredStep>>,
    /// The first few tests that failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_tests: Vec<String>,
}

/// Where and on what a run took place.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    /// The commit that is checked out.
    pub commit: Option<String>,
    /// The digest of the working tree's files.
    pub tree: Digest,
    /// The branch.
    pub branch: Option<String>,
    /// Whose results these are.
    pub scope: String,
    /// A label that the user gives to a kind of run.
    pub lane: Option<String>,
    /// The CI system's id for the run.
    pub ci_run: Option<String>,
    /// The run's page.
    pub link: Option<String>,
    /// Names the whole CI run, in all of its jobs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pipeline: Option<String>,
    /// Names the runs of which only the newest matters, such as those of one pull request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub series: Option<String>,
    /// Higher for a newer run of the series.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order: Option<u64>,
}

/// The beginning of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunStart {
    /// Unique, and ordered by time.
    pub run: String,
    /// When.
    pub at: Timestamp,
    /// Where.
    pub origin: Origin,
    /// The merge base.
    pub base: Option<String>,
    /// How well the changes were understood.
    pub outcome: Outcome,
    /// The rule and path of the first invalidators.
    pub invalidators: Vec<(String, String)>,
    /// Everything runs, whatever is decided.
    pub shadow: bool,
    /// Greens are not used.
    pub no_cache: bool,
    /// If it fills the build tool's cache: a hash of each option that goes into that cache's keys.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_options: Option<BTreeMap<String, Digest>>,
    /// Its part in a run that is split over jobs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<RunPart>,
}

/// One job of a run that is split over several.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunPart {
    /// It decides, and records what is skipped.
    Plan,
    /// It runs some of what is not.
    Shard {
        /// The id of the planning run.
        plan: String,
        /// Counted from 1.
        index: usize,
        /// The CI system's number for this attempt at the shard.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        attempt: Option<u64>,
    },
}

/// One suite, command or gate in one run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckRecord {
    /// The run's id.
    pub run: String,
    /// The run's start.
    pub at: Timestamp,
    /// The unit.
    pub unit: String,
    /// The target's id.
    pub target: String,
    /// The suite's name in the target.
    pub suite: String,
    /// The target's fingerprint, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Digest>,
    /// The proof on which it was skipped, or would have been.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<ProofKind>,
    /// Why it was to run. With none, it was skipped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// The run that left the result which was found at its key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_run: Option<String>,
    /// The nearest changed file among its inputs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed: Option<String>,
    /// The package or label that has that change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_in: Option<String>,
    /// What happened. An unchecked gate has none, nor has a skipped suite in a record of the first release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<SuiteResult>,
    /// Only some of the suite's tests were to run, and other shards had the rest.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_part: bool,
    /// What kept its earlier passes from counting, apart from a changed file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mismatch: Option<Mismatch>,
}

/// Why the earlier passes of a check were of no use.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mismatch {
    /// This input differed, and no file of the checkout did.
    Input(Input),
    /// Not all that it uses could be watched.
    Hole(Hole),
}

/// How long a suite took when it last ran.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timing {
    /// The unit.
    pub unit: String,
    /// The target's id.
    pub target: String,
    /// The suite's name in the target.
    pub suite: String,
    /// Milliseconds.
    pub ms: u64,
}

/// The end of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunEnd {
    /// The run's id.
    pub run: String,
    /// When.
    pub at: Timestamp,
    /// As at its start.
    pub origin: Origin,
    /// How it ended.
    pub ending: Ending,
    /// How many milliseconds it took.
    pub ms: u64,
    /// How many had passed when its first failure was known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_failure_ms: Option<u64>,
    /// Each unit in which something was built or run.
    pub units: Vec<UnitRecord>,
    /// The checks that were skipped, which have no records of their own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub skipped: BTreeMap<ProofKind, SkippedTotal>,
    /// How many shards it has left the work to, if it only planned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shards: Option<usize>,
}

/// The checks that one run has skipped on one kind of proof.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SkippedTotal {
    /// How many there are.
    pub checks: u64,
    /// How many of them had no time on record.
    pub unmeasured: u64,
    /// How many milliseconds the others took when they last ran, without compiling.
    pub ms: u64,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// Nothing failed.
    Passed,
    /// Something failed, or could not be started.
    Failed,
    /// A signal ended it.
    Cancelled,
    /// It gave way to a newer run.
    Superseded,
}

/// What one unit cost, and who is to blame if it failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UnitRecord {
    /// Its name.
    pub name: String,
    /// Whether anything in it failed.
    pub failed: bool,
    /// Whether it reached its time limit.
    pub timed_out: bool,
    /// The targets behind the failure. With none, a failure is unattributed.
    pub blamed: Vec<String>,
    /// How many diagnostic reruns that took.
    pub reruns: usize,
    /// How many milliseconds it took.
    pub ms: u64,
    /// Every package that was compiled.
    pub compiled: Vec<Compiled>,
    /// `None` where sccache is not in use.
    pub sccache: Option<CacheCounts>,
}

/// The compile time of one package, over all its targets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Compiled {
    /// Its name.
    pub package: String,
    /// Its version.
    pub version: String,
    /// Whether the repository holds it.
    pub first_party: bool,
    /// Milliseconds.
    pub ms: u64,
}

/// What a compiler cache did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CacheCounts {
    /// Compilations that it served.
    pub hits: u64,
    /// Compilations that it lacked.
    pub misses: u64,
}

impl Record {
    /// The time that it carries. A learned input has none.
    pub fn at(&self) -> Option<Timestamp> {
        match self {
            Self::Result(StoredResult { at, .. })
            | Self::Start(RunStart { at, .. })
            | Self::Check(CheckRecord { at, .. })
            | Self::End(RunEnd { at, .. }) => Some(*at),
            Self::Input(_) => None,
        }
    }
}

impl UnitRecord {
    /// Adds what the same unit has cost in another workspace.
    pub fn absorb(&mut self, other: Self) {
        self.failed |= other.failed;
        self.timed_out |= other.timed_out;
        self.blamed.extend(other.blamed);
        self.reruns += other.reruns;
        self.ms += other.ms;
        self.add_build(other.compiled, other.sccache);
    }

    /// Adds what one more build has cost.
    pub fn add_build(&mut self, compiled: Vec<Compiled>, sccache: Option<CacheCounts>) {
        for new in compiled {
            let is_same =
                |old: &&mut Compiled| (&old.package, &old.version) == (&new.package, &new.version);
            match self.compiled.iter_mut().find(is_same) {
                Some(old) => old.ms += new.ms,
                None => self.compiled.push(new),
            }
        }
        if let Some(CacheCounts { hits, misses }) = sccache {
            let counts = self.sccache.get_or_insert_default();
            counts.hits += hits;
            counts.misses += misses;
        }
    }
}

impl CheckRecord {
    /// Its time, if all of it ran to a pass or a failure. A failure with no time and no tests did not build,
    /// and a build with no time has found everything compiled.
    pub fn timing(&self) -> Option<Timing> {
        if self.is_part {
            return None;
        }
        let result = self.result.as_ref().filter(|result| match result.status {
            Status::Passed | Status::Flaky => result.ms > 0 || self.suite != SuiteName::BUILD,
            Status::Failed => result.ms > 0 || !result.tests.is_empty(),
            Status::NotRun => false,
        })?;
        Some(Timing {
            unit: self.unit.clone(),
            target: self.target.clone(),
            suite: self.suite.clone(),
            ms: result.ms,
        })
    }
}

impl RunStart {
    /// Whether this makes pointless the run that began at `began` in `origin`. A shard never does,
    /// since it may start long after the run that it is part of.
    pub fn supersedes(&self, origin: &Origin, began: Timestamp) -> bool {
        let own = &self.origin;
        let is_newer = match own.order.zip(origin.order) {
            Some((own, other)) if own != other => own > other,
            _ if own.pipeline.is_some() && own.pipeline == origin.pipeline => false,
            _ => self.at > began && own.commit != origin.commit,
        };
        let is_shard = matches!(self.part, Some(RunPart::Shard { .. }));
        origin.series.is_some() && own.series == origin.series && is_newer && !is_shard
    }
}

impl StoredResult {
    /// Stands where a record of a step names its target. No target has this id.
    pub const STEPS_TARGET: &str = "(steps)";

    /// The reads that must be the same for it to count.
    pub fn reads(&self) -> Option<&Reads> {
        match self.observed.as_ref()? {
            Observed::Reads(reads) => Some(reads),
            Observed::Incomplete(_) => None,
        }
    }

    /// Whether this, being written, takes the place of a stored result of the same suite and key.
    /// A failure always replaces a pass, so that no clock can keep a green alive. Of two reds the
    /// later stays, so that no green from between them can come back.
    pub fn replaces(&self, stored: &StoredResult) -> bool {
        self.state == ResultState::Red && stored.state != ResultState::Red
            || self.at >= stored.at
            || stored.state == ResultState::Green && self.state == ResultState::Flaky
    }
}
