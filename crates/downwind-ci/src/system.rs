//! The CI systems that downwind writes pipelines for.

use std::fmt;

/// A CI system that downwind writes pipelines for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    /// GitHub Actions.
    GitHub,
    /// Buildkite.
    Buildkite,
    /// GitLab CI/CD.
    GitLab,
}

impl System {
    /// Why its own cache cannot hold a store, if it cannot.
    pub fn flaw_of_cache(self) -> Option<&'static str> {
        match self {
            Self::GitHub => None,
            Self::GitLab => Some(
                "a merge request can write GitLab's cache of the default branch, and runners need not share it",
            ),
            Self::Buildkite => {
                Some("all branches write the same cache on Buildkite, where there is one")
            }
        }
    }

    /// How many shards one pipeline can hold, under the system's default limits.
    pub fn most_jobs(self) -> usize {
        match self {
            Self::GitHub => 256,
            // A pipeline takes 500 steps, and the gate is one.
            Self::Buildkite => 499,
            // The free plan allows 500 active jobs. Planning, triggering, relaying and gating take four.
            Self::GitLab => 496,
        }
    }
}

impl fmt::Display for System {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::GitHub => "GitHub Actions",
            Self::Buildkite => "Buildkite",
            Self::GitLab => "GitLab",
        })
    }
}
