//! The JSON that `affected` and `test` print.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::decisions::{Cause, InputEvidence, Outcome, ProofKind};
use crate::digest::Digest;
use crate::results::Status;

/// The version of these documents, and of those that [`Versioned`] wraps.
pub const DOCUMENT_SCHEMA: u32 = 1;

/// What every document about a selection has.
#[derive(Serialize, JsonSchema)]
pub struct Document<'a, Body> {
    /// The version of the document.
    pub schema: u32,
    /// How well the changes were understood.
    pub outcome: Outcome,
    /// What the answer rests on. It is `scanned` if the scan has answered for any target.
    pub evidence: InputEvidence,
    /// How many targets were considered.
    pub total: usize,
    /// The fields of the command.
    #[serde(flatten)]
    pub body: Body,
    /// The changed inputs that widened the selection.
    pub invalidators: Vec<InvalidatorEntry<'a>>,
    /// Rises with every change to the rules for invalidators.
    pub registry_version: u32,
    /// `null` with `--all` or `--via cache`, or if none was found.
    pub base: Option<BaseEntry<'a>>,
    /// What limits the evidence.
    pub notes: Vec<String>,
    /// With `--via cache`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lookups: Option<&'a Lookups>,
}

/// A document that has only its version in common with the others.
#[derive(Serialize, JsonSchema)]
pub struct Versioned<Body> {
    schema: u32,
    #[serde(flatten)]
    body: Body,
}

impl<Body> Versioned<Body> {
    /// Adds the version.
    pub fn new(body: Body) -> Self {
        Self { schema: DOCUMENT_SCHEMA, body }
    }
}

/// The revision that the head was compared with.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Base")]
pub struct BaseEntry<'a> {
    /// The name that resolved, such as `origin/main`.
    pub name: &'a str,
    /// The merge base.
    pub commit: Option<String>,
}

/// A changed input that widened the selection.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Invalidator")]
pub struct InvalidatorEntry<'a> {
    /// The rule that recognised it.
    pub id: &'a str,
    /// The file.
    pub path: Cow<'a, str>,
    /// How far the change reaches.
    pub boundary: String,
    /// The part of the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<&'a str>,
    /// The config that would narrow it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

/// The fields of `affected`.
#[derive(Serialize, JsonSchema)]
pub struct AffectedBody<'a> {
    /// The targets.
    pub affected: Vec<AffectedEntry<'a>>,
    /// The units whose commands are affected.
    pub units: Vec<AffectedEntry<'a>>,
}

/// An affected target or unit.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Affected")]
pub struct AffectedEntry<'a> {
    /// Its id.
    pub id: &'a str,
    /// Why, the nearest reason first.
    pub reasons: Vec<ReasonEntry<'a>>,
    /// What that rests on.
    pub evidence: InputEvidence,
    /// The declared configurations in which it is affected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub configurations: Option<&'a Vec<Arc<str>>>,
    /// Present if the change reaches it only through branches of a `select` that are not taken here.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub only_other_branches: bool,
}

/// Why a target is affected.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Cause")]
pub struct ReasonEntry<'a> {
    /// The kind of reason.
    pub kind: &'static str,
    /// The file that changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<Cow<'a, str>>,
    /// The targets on the way to it.
    pub via: Vec<&'a str>,
    /// The target whose action is not in the cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<&'a str>,
    /// The kind of that action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mnemonic: Option<&'a str>,
    /// The part of the file, the rule or the message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<&'a str>,
}

/// The fields of `test`.
#[derive(Serialize, JsonSchema)]
pub struct TestedBody<'a> {
    /// The id under which the run was recorded.
    pub run: &'a str,
    /// Whether everything that was to run passed.
    pub succeeded: bool,
    /// Every target in scope.
    pub targets: Vec<TargetEntry<'a>>,
    /// Every unit in scope.
    pub units: Vec<UnitEntry<'a>>,
    /// Every gate in scope.
    pub gates: Vec<CheckEntry<'a>>,
    /// How much was built for the tests.
    pub built: Option<BuiltShare>,
    /// How many milliseconds had passed when the first failure was known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_failure_ms: Option<u64>,
}

/// How much of a full run's build was needed.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "Share")]
pub struct BuiltShare {
    /// How many packages were built.
    pub packages: usize,
    /// How many a full run builds.
    pub total: usize,
}

/// What was decided, and what came of it.
#[derive(Default, Serialize, JsonSchema)]
pub struct DecisionEntry {
    /// `run`, `skip` or `unchecked`.
    pub decision: &'static str,
    /// The worst result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Status>,
    /// It passed, and needed a retry.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub flaky: bool,
    /// The proof on which it is skipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub proof: Option<ProofKind>,
    /// Why it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// The proof on which it would have been skipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub would_skip: Option<ProofKind>,
}

/// A target, with its suites rolled up.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "DecidedTarget")]
pub struct TargetEntry<'a> {
    /// Its id.
    pub id: &'a str,
    /// Its decision and result.
    #[serde(flatten)]
    pub decided: DecisionEntry,
    /// Why it is affected, if it is.
    pub reasons: Vec<ReasonEntry<'a>>,
    /// Empty with `--via cache`.
    pub suites: Vec<CheckEntry<'a>>,
    /// With `--via cache`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_tests: Option<Vec<&'a str>>,
}

/// A suite, a command or a gate.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "DecidedCheck")]
pub struct CheckEntry<'a> {
    /// The id of its target.
    pub id: &'a str,
    /// Its name in the target.
    pub name: &'a str,
    /// The unit that it runs in.
    pub unit: &'a str,
    /// Its decision and result.
    #[serde(flatten)]
    pub decided: DecisionEntry,
    /// Its fingerprint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Digest>,
    /// The fingerprint of its binary, in precise mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub binary_key: Option<Digest>,
    /// How many files its binary read in the pass that stands for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub same_reads: Option<usize>,
    /// The run that left the result at its key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier_run: Option<&'a str>,
    /// Why no pass of it can stand for a run, and what would change that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unwatched: Option<String>,
    /// The names of its tests that failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_tests: Vec<&'a str>,
}

/// What came of a unit.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "UnitReport")]
pub struct UnitEntry<'a> {
    /// Its name.
    pub name: &'a str,
    /// `passed`, `failed` or `not-run`.
    pub result: &'static str,
    /// Whether it reached its time limit.
    pub timed_out: bool,
    /// The targets behind its failure.
    pub blamed: &'a [String],
    /// How many diagnostic reruns that took.
    pub reruns: usize,
    /// Its commands.
    pub commands: Vec<CheckEntry<'a>>,
}

/// Counts of the questions put to the cache.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Lookups {
    /// How many found an entry.
    pub hits: u64,
    /// How many found none, by the kind of action.
    pub misses: BTreeMap<String, u64>,
}
