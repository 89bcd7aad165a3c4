//! What tells one CI job from another, also on systems whose events are not read.

use crate::Environment;
use crate::context::is_ci;
use crate::report::{Report, commit};

/// Set by systems that may not set `CI`.
const SYSTEMS: &[&str] = &[
    "JENKINS_URL",
    "HUDSON_URL",
    // Jenkins sets this one even if it does not know its own address.
    "JENKINS_SERVER_COOKIE",
    "TF_BUILD",
    "TEAMCITY_VERSION",
    "CODEBUILD_BUILD_ID",
    "bamboo_buildKey",
    "bamboo_planKey",
    "GO_PIPELINE_LABEL",
    "BUDDY_WORKSPACE_ID",
    "TASKCLUSTER_ROOT_URL",
    "AGOLA_GIT_REF",
    "CONTINUOUS_INTEGRATION",
];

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
