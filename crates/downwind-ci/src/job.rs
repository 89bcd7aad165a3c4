//! What tells one CI job from another, also on systems whose events are not read.

use crate::context::{Context, Event};
use crate::environment::Environment;
use crate::report;
use crate::report::commit;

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
        None => report::read(variable)?.attempt,
    }
}

/// Whether this is a job of any CI system.
pub fn is_job(variable: Environment<'_>) -> bool {
    is_ci(variable)
        || SYSTEMS.iter().any(|name| variable(name).is_some())
        || report::read(variable).is_some()
}

/// The commit that the CI system says the run is for. The checkout may be a merge of it.
pub fn reported_commit(variable: Environment<'_>) -> Option<String> {
    if !is_job(variable) {
        return None;
    }
    COMMITS.iter().find_map(|name| commit(variable(name)))
}

/// Reads the run's context from the variables of GitHub Actions, Gitea, GitLab or Buildkite.
pub fn context(variable: Environment<'_>) -> Context {
    let mut context = report::read(variable).map(|report| report.context).unwrap_or_default();
    if context.event.is_none() && is_ci(variable) {
        context.event = Some(Event::Unreported);
    }
    context.pipeline = context.pipeline.or_else(|| variable("DOWNWIND_RUN_ID"));
    context.series = variable("DOWNWIND_SERIES").or(context.series);
    context
}

/// Nearly every CI system sets `CI`.
fn is_ci(variable: Environment<'_>) -> bool {
    variable("CI").is_some_and(|value| !["0", "false"].contains(&&*value.to_lowercase()))
}
