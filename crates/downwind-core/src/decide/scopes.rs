//! Whose greens a run may skip on.

use std::collections::BTreeSet;

/// Starts the scope of a pull request from a fork. No branch can have a colon in its name.
pub const FORK_SCOPE: &str = "fork:";

/// Starts the scope of any other pull request. It tests its target branch's code and pipeline too,
/// so it never writes in the scope of the branch that it comes from.
pub const PULL_REQUEST_SCOPE: &str = "pr:";

/// The scope of what all branches share.
const COMMON_SCOPE: &str = "all:";

/// The scope in which a shard or a gate writes: its plan's, unless the job's `own` is less trusted.
pub fn job_scope<'a>(planned: &'a str, own: &'a str) -> &'a str {
    let is_confined = own.starts_with(FORK_SCOPE)
        || own.starts_with(PULL_REQUEST_SCOPE) && !planned.starts_with(FORK_SCOPE);
    if is_confined { own } else { planned }
}

/// The scopes whose greens are trusted. A failure counts from any scope.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum TrustedScopes {
    /// All but those of forks.
    #[default]
    Repository,
    /// Only these two, and for a pull request the branch that it comes from.
    Branch {
        /// The run's own scope.
        own: String,
        /// The branch that everything is merged into.
        trusted: String,
    },
}

impl TrustedScopes {
    /// The scope in which a run of the scope `own` keeps what its steps have used, and the scopes
    /// in which it looks for that. Where all branches trust each other, they share one.
    pub fn for_steps(&self, own: &str) -> (String, BTreeSet<String>) {
        let (written, read) = match self {
            Self::Repository if own.starts_with(FORK_SCOPE) => (own, vec![COMMON_SCOPE]),
            Self::Repository => (COMMON_SCOPE, vec![COMMON_SCOPE]),
            Self::Branch { own, trusted } => {
                let source = own.strip_prefix(PULL_REQUEST_SCOPE).unwrap_or(own);
                (&**own, vec![&**own, source, trusted])
            }
        };
        let read = read.into_iter().filter(|scope| self.reads(scope));
        (written.to_owned(), read.map(str::to_owned).collect())
    }

    /// Whether a green of this scope may be used.
    pub fn reads(&self, scope: &str) -> bool {
        let is_listed = match self {
            Self::Repository => true,
            Self::Branch { own, trusted } => {
                scope == own
                    || scope == trusted
                    || own.strip_prefix(PULL_REQUEST_SCOPE) == Some(scope)
            }
        };
        is_listed && !scope.starts_with(FORK_SCOPE)
    }
}
