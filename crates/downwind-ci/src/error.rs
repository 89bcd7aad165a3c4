//! Why a pipeline cannot be written or a status cannot be posted.

use downwind_engine::failure::Failure;

use crate::system::System;

/// A failure. It displays its cause, and holds no credential and nothing that a server sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// One of downwind's own templates is wrong.
    #[error("cannot fill in the pipeline: {0}")]
    Template(String),
    /// More jobs than [`System::most_jobs`].
    #[error("{system} takes at most {} shards, and the plan has {jobs}", system.most_jobs())]
    TooManyJobs {
        /// Whose limit it is.
        system: System,
        /// How many were asked for.
        jobs: usize,
    },
    /// A shard's number is zero or not unique.
    #[error("the shard number {0} is zero or is used twice")]
    Shard(usize),
    /// A runner label that a CI system would not take literally.
    #[error("{0:?} cannot be a runner label")]
    Runner(String),
    /// A path that a CI system would not take literally.
    #[error("the plan file {0:?} cannot be passed as an artifact")]
    PlanFile(String),
    /// A variable that describes the forge is missing or wrong.
    #[error("{variable} is not {expected}")]
    Setting {
        /// Its name.
        variable: &'static str,
        /// What it should hold.
        expected: &'static str,
    },
    /// A status was asked for on something other than a full commit id.
    #[error("{0:?} is not a commit id")]
    Commit(String),
    /// The forge gave no answer.
    #[error("{host} cannot be reached: {reason}")]
    Unreachable {
        /// Its host name.
        host: String,
        /// What the connection met with.
        reason: String,
    },
    /// The forge answered with something other than success.
    #[error("{host} answered with HTTP status {status}")]
    Refused {
        /// Its host name.
        host: String,
        /// The HTTP status.
        status: u16,
    },
    /// GitLab would have made a pipeline of the status alone, and that one would have passed.
    #[error("GitLab has no pipeline for this commit to add the status to")]
    NoPipeline,
}

impl Error {
    /// What the user can do about it.
    pub fn fix(&self) -> &'static str {
        match self {
            Self::Template(_) => "this is a bug in downwind; report it",
            Self::TooManyJobs { .. } => "ask for fewer shards, or group by something coarser",
            Self::Shard(_) => "make the plan again",
            Self::Runner(_) => {
                "use 1 to 255 characters, without `$`, `%`, backslashes or control characters"
            }
            Self::PlanFile(_) => "name it with letters, digits, spaces, `.`, `_`, `-` and `/`",
            Self::Setting { .. } => "correct it, or turn statuses off with DOWNWIND_FORGE=off",
            Self::Commit(_) => "run downwind in a checkout of a commit",
            Self::Unreachable { .. } => "check the forge's address, the network and the proxy",
            Self::Refused { status: 300..=399, .. } => {
                "redirects are not followed, so put the final address in DOWNWIND_FORGE_URL"
            }
            Self::Refused { status: 401 | 403, .. } => {
                "give DOWNWIND_FORGE_TOKEN a token that may write commit statuses"
            }
            Self::Refused { status: 429 | 500.., .. } => "try again later",
            Self::Refused { .. } => {
                "check the forge's address, the repository's name and that the commit is pushed"
            }
            Self::NoPipeline => "have the CI system report to GitLab when a build starts",
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::usage(error.to_string(), error.fix())
    }
}
