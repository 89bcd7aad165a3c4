//! Where a run takes place, for its records.

use downwind_core::decide::{FORK_SCOPE, PULL_REQUEST_SCOPE};
use downwind_schema::records::Origin;

use crate::Environment;
use crate::context::is_ci;
use crate::job::is_other_pull_request;
use crate::report::{Report, Source};

const IMAGE: &[&str] = &[
    "DOWNWIND_IMAGE",
    "CI_JOB_IMAGE",
    "BUILDKITE_PLUGIN_DOCKER_IMAGE",
    "CODEBUILD_BUILD_IMAGE",
    "ImageOS",
    "ImageVersion",
];

/// Where a run takes place, but for its commit and tree. CI checkouts are often on no branch.
///
/// Only the scope says whose code this is: a fork can give its branch any name.
pub fn origin(
    variable: Environment<'_>,
    checked_out: impl FnOnce() -> Option<String>,
    commit: impl FnOnce() -> Option<String>,
) -> Origin {
    let report = Report::read(variable);
    let is_pull_request = match &report {
        Some(report) => matches!(report.source, Source::PullRequest(_)),
        None => is_other_pull_request(variable),
    };
    let (source, pipeline, link) = match report {
        Some(report) => (Some(report.source), report.context.pipeline, report.link),
        None => (checked_out().map(Source::Branch), None, None),
    };
    let link = variable("DOWNWIND_RUN_URL").or(link);
    // Otherwise every pull request would share a scope with the trusted branch.
    let detached = || match is_ci(variable).then(commit).flatten() {
        Some(commit) => format!("commit:{commit}"),
        None => "HEAD".to_owned(),
    };
    let found = source.as_ref().map_or_else(detached, Source::scope);
    let named = variable("DOWNWIND_SCOPE").filter(|_| !found.starts_with(FORK_SCOPE));
    let mut scope = named.unwrap_or(found);
    if is_pull_request && !scope.starts_with(FORK_SCOPE) && !scope.starts_with(PULL_REQUEST_SCOPE) {
        scope.insert_str(0, PULL_REQUEST_SCOPE);
    }
    Origin {
        scope,
        branch: source.and_then(Source::into_branch),
        ci_run: variable("DOWNWIND_RUN_ID").or(pipeline),
        link: link.map(|link| downwind_os::redact_link(&link)),
        ..Origin::default()
    }
}

/// All that the environment says about the machine's image, and nothing about the job on it.
pub fn image(variable: Environment<'_>) -> Option<String> {
    let known: Vec<_> = IMAGE.iter().filter_map(|name| variable(name)).collect();
    (!known.is_empty()).then(|| known.join("\n"))
}
