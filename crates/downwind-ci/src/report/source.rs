//! Whose code a run tests.

use downwind_core::decide::{FORK_SCOPE, PULL_REQUEST_SCOPE};

/// Where the code under test comes from.
#[derive(Debug, PartialEq)]
pub(crate) enum Source {
    /// A branch of the repository itself.
    Branch(String),
    /// A pull request from this branch of the repository itself.
    PullRequest(String),
    /// A pull request of which only the number is known.
    NumberedPullRequest(String),
    /// A fork's branch, or one that cannot be shown to be anything else.
    Fork {
        repository: Option<String>,
        branch: Option<String>,
    },
    Tag(String),
    Queue {
        target: Option<String>,
    },
}

impl Source {
    pub(super) fn unproven(branch: Option<String>) -> Self {
        Self::Fork { repository: None, branch }
    }

    pub(super) fn pull_request(
        is_own: bool,
        repository: Option<String>,
        branch: Option<String>,
    ) -> Self {
        match branch {
            Some(branch) if is_own => Self::PullRequest(branch),
            branch => Self::Fork { repository, branch },
        }
    }

    /// git allows no colon in a branch's name, so no branch has the scope of another kind of source.
    pub(crate) fn scope(&self) -> String {
        fn known(name: &Option<String>) -> &str {
            name.as_deref().unwrap_or("unknown")
        }
        match self {
            Self::Branch(name) => name.clone(),
            Self::PullRequest(branch) => format!("{PULL_REQUEST_SCOPE}{branch}"),
            Self::NumberedPullRequest(number) => format!("{PULL_REQUEST_SCOPE}number:{number}"),
            Self::Fork { repository, branch } => {
                format!("{FORK_SCOPE}{}:{}", known(repository), known(branch))
            }
            Self::Tag(name) => format!("tag:{name}"),
            Self::Queue { target } => format!("queue:{}", known(target)),
        }
    }

    pub(crate) fn into_branch(self) -> Option<String> {
        match self {
            Self::Branch(name) | Self::PullRequest(name) => Some(name),
            Self::Fork { branch, .. } => branch,
            Self::NumberedPullRequest(_) | Self::Tag(_) | Self::Queue { .. } => None,
        }
    }
}
