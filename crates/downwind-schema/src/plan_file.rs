//! The files that pass between CI jobs: a plan, and the result of each of its shards.
//!
//! Their fields are part of the public contract, so they are only ever added, with defaults.

use crate::parts::{PartPass, SuitePart};
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::decisions::{Cause, InputEvidence, Outcome, ProofKind};
use crate::digest::Digest;
use crate::ids::{CheckId, TargetId, UnitName};
use crate::records::{Ending, Origin, StoredResult};
use crate::results::{Status, SuiteResult};

/// The version of both files.
pub const SCHEMA: u32 = 1;

/// What is to run, split over jobs, and what need not.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PlanFile {
    /// The version of the file.
    pub schema: u32,
    /// The id of the planning run. It is new every time, so that no earlier result fits.
    pub id: String,
    /// When it was made.
    pub at: Timestamp,
    /// How well the changes were understood.
    pub outcome: Outcome,
    /// What its decisions rest on, and what its shards go by.
    #[serde(default = "evidence_of_first_release")]
    pub evidence: InputEvidence,
    /// The commit that the head was compared with.
    pub base: Option<String>,
    /// Where and on what it was made.
    pub origin: Origin,
    /// What each shard must repeat.
    pub call: PlanArguments,
    /// The versions of the build tools.
    pub toolchain: Digest,
    /// What the gate records, if a pass of every shard shows that the whole commit passed.
    #[serde(rename = "commit_mark")]
    pub commit_result: Option<StoredResult>,
    /// The name of every group, also of those that have nothing to run.
    pub groups: BTreeSet<String>,
    /// In the order of their indexes.
    pub shards: Vec<Shard>,
    /// What has a proof, and the gates that the cap leaves out.
    pub skipped: Vec<PlannedCheck>,
    /// How long the store may take, if config says. The gate may have no checkout to read that from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub store_timeout_ms: Option<u64>,
    /// For each unit, short hashes of the parts that all its fingerprints share. They only explain.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub key_parts: BTreeMap<UnitName, BTreeMap<String, String>>,
    /// How long compiling and running everything would take, if anything is to run and times are on record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub full_run_ms: Option<u64>,
    /// Each workspace that it covers, if config lists some.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workspaces: Vec<PlannedWorkspace>,
    /// The units of which the store had no watched run, so that nothing was known of their tests.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unrecorded_units: BTreeSet<UnitName>,
}

/// What a plan says of one among several workspaces. It replaces the plan's fields of the same names.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PlannedWorkspace {
    /// Its place among all that config lists, counted from 0.
    pub position: usize,
    /// Whether the build tool's cache was the evidence.
    pub via_cache: bool,
    /// Test binaries are keyed on what they are and what they read.
    pub precise: bool,
    /// The versions of its build tools.
    pub toolchain: Digest,
    /// What the gate records, if a pass of every shard shows that all of it passed.
    #[serde(rename = "commit_mark")]
    pub commit_result: Option<StoredResult>,
    /// For each unit, short hashes of the parts that all its fingerprints share.
    pub key_parts: BTreeMap<UnitName, BTreeMap<String, String>>,
}

fn evidence_of_first_release() -> InputEvidence {
    InputEvidence::Scanned
}

/// The arguments that a plan was made with.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Call")]
pub struct PlanArguments {
    /// `cargo` or `bazel`.
    pub build_system: String,
    /// Whether the build tool's cache was the evidence.
    pub via_cache: bool,
    /// Where in the repository it started.
    pub folder: String,
    /// Where in the repository the config is, if an argument named it.
    pub config: Option<String>,
    /// The config's keys and values.
    pub config_digest: Digest,
    /// The target patterns.
    pub patterns: Vec<String>,
    /// The patterns of the packages that are left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excluded: Vec<String>,
    /// The toolchain that `+NAME` has named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub toolchain: Option<String>,
    /// The arguments for the build tool, with every value masked that may be a credential.
    pub args: Vec<String>,
    /// Some were masked, so each shard must be given the arguments again.
    pub has_credentials: bool,
    /// Targets that are no tests are candidates too.
    pub all_kinds: bool,
    /// The declared configurations that it was limited to.
    pub configurations: Vec<String>,
    /// Everything runs, whatever is decided.
    pub shadow: bool,
    /// Greens are not used.
    pub no_cache: bool,
    /// Test binaries are keyed on what they are and what they read.
    #[serde(default)]
    pub precise: bool,
    /// A test that reads a file outside its inputs fails.
    #[serde(default)]
    pub hermetic: bool,
    /// The commit that the CI system said the run was for, if it gave the run no id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reported_commit: Option<String>,
}

/// The work of one job.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Shard {
    /// Counted from 1, over all groups.
    pub index: usize,
    /// The group that it passes or fails for.
    pub group: String,
    /// The kind of machine that it needs.
    pub runner: Option<String>,
    /// The sum of the recorded or guessed times of its checks.
    pub estimate_ms: u64,
    /// The ids of its targets.
    pub targets: Vec<TargetId>,
    /// What it runs.
    pub checks: Vec<PlannedCheck>,
}

/// What was decided for one check.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PlannedCheck {
    /// Which it is.
    #[serde(flatten)]
    pub id: CheckId,
    /// The position of its workspace, if the plan has `workspaces`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<usize>,
    /// Which of the suite's tests this shard runs, if others run the rest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<SuitePart>,
    /// Why it is to run. With none, it is skipped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// The proof on which it is skipped, or would have been.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub proof: Option<ProofKind>,
    /// It has a cause, and the cap on gates leaves it out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unchecked: bool,
    /// The target's fingerprint, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Digest>,
    /// That fingerprint without what the check was seen to read, which a run can change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declared_key: Option<Digest>,
    /// Why its target is affected, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The nearest changed file among its inputs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed: Option<String>,
    /// The package or label that has that change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_in: Option<String>,
    /// The run that left the result at its key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_run: Option<String>,
    /// That run's page.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
}

/// What came of one shard.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ShardResult {
    /// The version of the file.
    pub schema: u32,
    /// The plan's id.
    pub plan: String,
    /// The shard's index.
    pub shard: usize,
    /// The CI system's number for this attempt. A retry has a higher one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u64>,
    /// The id under which this attempt is recorded, once it has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// When this attempt began, by its runner's clock.
    pub at: Timestamp,
    /// How it ended.
    pub ending: Ending,
    /// How many milliseconds it took.
    pub ms: u64,
    /// Why it could not run, if it could not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    /// What it decided and ran.
    pub checks: Vec<FinishedCheck>,
}

/// A check, with what came of it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FinishedCheck {
    /// The decision.
    #[serde(flatten)]
    pub check: PlannedCheck,
    /// A check that was not to run has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<SuiteResult>,
    /// If it is a part of a suite that has passed, and may count towards a green.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part_pass: Option<Box<PartPass>>,
    /// Where it may meet a check of another shard.
    #[serde(default, skip_serializing_if = "Footprint::is_empty")]
    pub footprint: Footprint,
}

/// What a check has done and used that the other shards could not know of. Each input is a short hash.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Footprint {
    /// The inputs that would show what it has done, each with the file or the port in question.
    pub signs: BTreeMap<String, String>,
    /// Its own inputs.
    pub inputs: BTreeSet<String>,
}

impl Footprint {
    /// Whether it cannot meet any other.
    pub fn is_empty(&self) -> bool {
        self.signs.is_empty() && self.inputs.is_empty()
    }
}

impl PlannedCheck {
    /// Whether it is to run.
    pub fn runs(&self) -> bool {
        self.cause.is_some() && !self.unchecked
    }

    /// What a plan and its shard must agree on, for a later plan to find the shard's passes.
    pub fn comparable_key(&self) -> Option<Digest> {
        self.declared_key.or(self.key)
    }

    /// The proof on which these count as skipped together, if every one is.
    pub fn proof_for_all(checks: &[&Self]) -> Option<ProofKind> {
        if checks.iter().any(|check| check.cause.is_some()) {
            return None;
        }
        checks.iter().map(|check| check.proof).min()?
    }
}

impl FinishedCheck {
    /// One that tells the gate no more than its result.
    pub fn new(check: PlannedCheck, result: Option<SuiteResult>) -> Self {
        Self { check, result, part_pass: None, footprint: Footprint::default() }
    }

    /// Whether, in a run that passed, it may count towards a pass of the whole commit.
    pub fn counts_for_commit(&self) -> bool {
        !self.check.unchecked && self.status() != Some(Status::Flaky)
    }

    /// `None` if it was not to run.
    pub fn status(&self) -> Option<Status> {
        self.result.as_ref().map(|result| result.status)
    }
}

/// Sorts anything that has a check by that check's target.
pub fn by_target<'a, T>(
    items: impl Iterator<Item = &'a T>,
    check: impl Fn(&'a T) -> &'a PlannedCheck,
) -> BTreeMap<&'a str, Vec<&'a T>> {
    let mut targets = BTreeMap::<_, Vec<_>>::new();
    for item in items {
        targets.entry(&*check(item).id.target).or_default().push(item);
    }
    targets
}

impl PlanFile {
    /// The shard with this index.
    pub fn shard(&self, index: usize) -> Option<&Shard> {
        self.shards.iter().find(|shard| shard.index == index)
    }

    /// What it says of the workspace at a position, or of the only one.
    pub fn workspace(&self, position: Option<usize>) -> PlannedWorkspace {
        let listed = self.workspaces.iter().find(|listed| Some(listed.position) == position);
        listed.cloned().unwrap_or_else(|| PlannedWorkspace {
            position: 0,
            via_cache: self.call.via_cache,
            precise: self.call.precise,
            toolchain: self.toolchain,
            commit_result: self.commit_result.clone(),
            key_parts: self.key_parts.clone(),
        })
    }

    /// Every check, whether it runs or not.
    pub fn checks(&self) -> impl Iterator<Item = &PlannedCheck> + Clone {
        self.shards.iter().flat_map(|shard| &shard.checks).chain(&self.skipped)
    }
}

impl ShardResult {
    /// What stands for an attempt until it has ended, so that a killed one leaves no earlier pass.
    pub fn unfinished(plan: &PlanFile, shard: usize, at: Timestamp) -> Self {
        Self {
            schema: SCHEMA,
            plan: plan.id.clone(),
            shard,
            attempt: None,
            run: None,
            at,
            ending: Ending::Cancelled,
            ms: 0,
            refusal: None,
            checks: Vec::new(),
        }
    }
}

/// The units that ran nothing and have a green to thank for it, each with one such check.
pub fn units_skipped_on_greens<'a>(
    checks: impl Iterator<Item = &'a PlannedCheck>,
) -> Vec<&'a PlannedCheck> {
    let mut units = BTreeMap::<&str, (bool, Option<&PlannedCheck>)>::new();
    for check in checks {
        let (has_work, green) = units.entry(&check.id.unit).or_default();
        *has_work |= check.cause.is_some() && !check.id.is_build_command();
        let is_green = check.cause.is_none() && check.proof == Some(ProofKind::Green);
        // Run ids are ordered by time.
        if is_green && green.is_none_or(|known| known.earlier_run < check.earlier_run) {
            *green = Some(check);
        }
    }
    units.into_values().filter(|(has_work, _)| !has_work).filter_map(|(_, green)| green).collect()
}
