//! Each CI system's account of a run, in one form.

mod buildkite;
mod fields;
mod github;
mod gitlab;
mod source;
mod values;

use crate::environment::Environment;

pub(crate) use fields::Report;
pub(crate) use github::is_gitea;
pub(crate) use gitlab::PARENT_PIPELINE;
pub(crate) use source::Source;
pub(crate) use values::commit;

/// What GitHub Actions, Gitea, GitLab or Buildkite says, if this is a job of one of them.
pub(crate) fn read(variable: Environment<'_>) -> Option<Report> {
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
