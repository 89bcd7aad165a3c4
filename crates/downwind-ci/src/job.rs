//! What tells one CI job from another, also on systems whose events are not read.

use crate::Environment;
use crate::context::is_ci;
use crate::report::{Report, commit};

/// Set by systems that may not set `CI`: Jenkins, Azure Pipelines, TeamCity, CodeBuild and Bamboo.
const SYSTEMS: &[&str] =
    &["JENKINS_URL", "TF_BUILD", "TEAMCITY_VERSION", "CODEBUILD_BUILD_ID", "bamboo_buildKey"];

/// The commit that a run is for. Jenkins comes last, since scripts also use its name for others.
const COMMITS: &[&str] = &[
    "CIRCLE_SHA1",
    "BUILD_SOURCEVERSION",
    "BITBUCKET_COMMIT",
    "TRAVIS_COMMIT",
    "DRONE_COMMIT_SHA",
    "CI_COMMIT_SHA",
    "CODEBUILD_RESOLVED_SOURCE_VERSION",
    "BUILD_VCS_NUMBER",
    "GIT_COMMIT",
];

/// Set, and not to `false`, in the run of a pull request.
const PULL_REQUESTS: &[&str] = &[
    "CHANGE_ID",
    "ghprbPullId",
    "GERRIT_CHANGE_NUMBER",
    "CIRCLE_PULL_REQUEST",
    "CIRCLE_PR_NUMBER",
    "SYSTEM_PULLREQUEST_PULLREQUESTID",
    "BITBUCKET_PR_ID",
    "TRAVIS_PULL_REQUEST",
    "DRONE_PULL_REQUEST",
    "CI_COMMIT_PULL_REQUEST",
    "CODEBUILD_WEBHOOK_BASE_REF",
];

/// A number that is higher in each retry of this job, if the CI system has one.
pub fn attempt(variable: Environment<'_>) -> Option<u64> {
    match variable("DOWNWIND_ATTEMPT") {
        Some(named) => named.parse().ok(),
        None => Report::read(variable)?.attempt,
    }
}

/// Whether this is a job of any CI system.
pub fn is_job(variable: Environment<'_>) -> bool {
    is_ci(variable)
        || SYSTEMS.iter().any(|name| variable(name).is_some())
        || Report::read(variable).is_some()
}

/// The commit that the CI system says the run is for. The checkout may be a merge of it.
pub fn reported_commit(variable: Environment<'_>) -> Option<String> {
    if !is_job(variable) {
        return None;
    }
    COMMITS.iter().find_map(|name| commit(variable(name)))
}

/// Whether a system whose events are not read says that this is a pull request.
pub(crate) fn is_other_pull_request(variable: Environment<'_>) -> bool {
    is_job(variable)
        && PULL_REQUESTS.iter().any(|name| variable(name).is_some_and(|value| value != "false"))
}
