//! Where in a store each kind of result is kept.

use downwind_schema::digest::Digest;
use downwind_schema::ids::CheckId;

/// Stands where the result of a whole commit names its unit and its target. No target has this id.
const WHOLE_COMMIT: &str = "(commit)";

/// Where a result is stored, and what it says.
///
/// A stored result has no field for its kind. The kind is written into its unit and its suite, and
/// stores of earlier releases hold these very strings.
#[derive(Clone, Copy, Debug)]
pub enum ResultKey<'a> {
    /// A check, by the fingerprint of its sources.
    Source(&'a CheckId, Digest),
    /// A check, by the fingerprint of its test binary. A pass counts only with its reads.
    Binary(&'a CheckId, Digest),
    /// Every check of a commit.
    Commit {
        /// Covers the commit, and how it was tested.
        key: Digest,
        /// The values of the variables that the commit's sources read.
        variables: Digest,
    },
}

impl ResultKey<'_> {
    /// What the result is looked up by.
    pub fn digest(&self) -> Digest {
        match *self {
            Self::Source(_, key) | Self::Binary(_, key) | Self::Commit { key, .. } => key,
        }
    }

    /// The result's `unit`. It differs by kind, so that `why` finds the last green of each.
    pub fn unit(&self) -> String {
        match self {
            Self::Source(check, _) => check.unit.to_string(),
            Self::Binary(check, _) => format!("{} {}", check.unit, check.suite),
            Self::Commit { .. } => WHOLE_COMMIT.to_owned(),
        }
    }

    /// The result's `target`.
    pub fn target(&self) -> String {
        match self {
            Self::Source(check, _) | Self::Binary(check, _) => check.target.to_string(),
            Self::Commit { .. } => WHOLE_COMMIT.to_owned(),
        }
    }

    /// The result's `suite`.
    pub fn suite(&self) -> String {
        match self {
            Self::Source(check, _) | Self::Binary(check, _) => check.suite.to_string(),
            Self::Commit { variables, .. } => format!("{variables:.16}"),
        }
    }
}
