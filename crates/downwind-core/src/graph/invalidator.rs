//! Inputs that widen the selection when they change.

use std::fmt;

use downwind_schema::digest::Digest;
use downwind_schema::path::RepoPath;

use super::rule::Rule;

/// An input whose change widens the selection, by some [`Rule`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalidator {
    /// The rule that recognised it.
    pub rule: &'static Rule,
    /// The file.
    pub path: RepoPath,
    /// The part of the file, or what went wrong with it.
    pub detail: Option<String>,
    /// Its value.
    pub digest: Digest,
    /// How far a change reaches.
    pub boundary: Boundary,
}

impl Invalidator {
    pub(crate) fn key(&self) -> (&'static str, &RepoPath, Option<&str>) {
        (self.rule.id, &self.path, self.detail.as_deref())
    }
}

/// The targets that an [`Invalidator`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boundary {
    /// Every target.
    All,
    /// Those that have an edge to the file, described in words.
    Linked(&'static str),
}

impl fmt::Display for Boundary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::All => "all",
            Self::Linked(targets) => targets,
        })
    }
}
