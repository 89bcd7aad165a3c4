//! The words in which decisions are written down.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How well the changes were understood.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// Every change was followed to its targets.
    Mapped,
    /// An invalidator widened the selection to a boundary that holds every effect.
    Broadened,
    /// No such boundary can be shown, so everything is selected.
    Unknown,
}

/// Why a suite runs.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// It failed at this key.
    Red,
    /// Its last pass at this key needed a retry.
    Flaky,
    /// It has no fingerprint, or not all that it uses can be watched.
    NoKey,
    /// It has not passed at this key.
    NoGreen,
    /// It shares a file or a port with another check, and so runs with that one.
    SharedFile,
    /// The build tool's cache holds no pass for it.
    NoHit,
    /// Its green is too old, or from the future.
    Expired,
    /// It has a green, and never skips on one.
    Exempt,
    /// It has a green or a cache hit, and those are turned off.
    NoCache,
    /// It has a green, and the outcome is unknown.
    Unknown,
    /// It has a green, and is among the share that is checked again.
    Recheck,
    /// It has a proof, and this is shadow mode.
    Shadow,
}

/// The kind of proof on which a check is skipped. It only describes: nothing is skipped on it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum ProofKind {
    /// It has passed on the same inputs.
    Green,
    /// The build tool's cache holds a pass.
    RemoteHit,
    /// Its inputs are those of the base, and it has passed on them.
    Unchanged,
}

impl ProofKind {
    /// The name that output uses.
    pub fn name(self) -> &'static str {
        match self {
            Self::Green => "green",
            Self::RemoteHit => "remote-hit",
            Self::Unchanged => "unchanged",
        }
    }
}

impl fmt::Display for ProofKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// How the inputs of a check are known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Evidence")]
pub enum InputEvidence {
    /// From watching its build and its run, or from a build system that declares them all. A skip
    /// needs a pass on the same inputs.
    #[default]
    Observed,
    /// From reading its sources. The base is taken to have passed.
    Scanned,
}

impl InputEvidence {
    /// The name that output uses.
    pub fn name(self) -> &'static str {
        match self {
            Self::Observed => "observed",
            Self::Scanned => "scanned",
        }
    }
}
