//! Each CI system's account of a run, in one form.

mod buildkite;
mod github;
mod gitlab;

use downwind_core::decide::PULL_REQUEST_SCOPE;
use downwind_core::repo::ObjectId;

use crate::{Context, Environment};

pub(crate) use github::is_gitea;
pub(crate) use gitlab::PARENT_PIPELINE;

/// All that a CI system says about the run.
pub(crate) struct Report {
    pub context: Context,
    pub source: Source,
    /// The run's page.
    pub link: Option<String>,
    /// The last commit of the pull request. The checkout may be a merge of it.
    pub head: Option<String>,
    /// Is higher in each retry of the job.
    pub attempt: Option<u64>,
}

impl Report {
    pub(crate) fn read(variable: Environment<'_>) -> Option<Self> {
        let is_set = |names: [&str; 2]| names.iter().any(|name| variable(name).is_some());
        // Other systems imitate GitHub's variables in order to run its actions, so it comes last.
        if is_set(["BUILDKITE", "BUILDKITE_BRANCH"]) {
            Some(buildkite::read(variable))
        } else if is_set(["GITLAB_CI", "CI_PIPELINE_SOURCE"]) {
            Some(gitlab::read(variable))
        } else if is_set(["GITHUB_ACTIONS", "GITHUB_EVENT_NAME"]) {
            Some(github::read(variable))
        } else {
            None
        }
    }
}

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
    fn unproven(branch: Option<String>) -> Self {
        Self::Fork { repository: None, branch }
    }

    fn pull_request(is_own: bool, repository: Option<String>, branch: Option<String>) -> Self {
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
                format!("fork:{}:{}", known(repository), known(branch))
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

/// A full commit id. CI systems write zeros, or a name such as `HEAD`, where they have none.
pub(crate) fn commit(text: Option<String>) -> Option<String> {
    text.filter(|text| {
        ObjectId::from_hex(text).is_some_and(|id| id.as_bytes().iter().any(|&byte| byte != 0))
    })
}

fn number(text: Option<String>) -> Option<u64> {
    text?.parse().ok()
}
