//! Where a run takes place, for its records.

use downwind_core::decide::{FORK_SCOPE, PULL_REQUEST_SCOPE};
use downwind_schema::records::Origin;

use crate::environment::Environment;
use crate::job::{is_job, reported_commit};
use crate::report::Source;
use crate::{other_systems, report};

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
    let mut origin = Origin::default();
    let source = if let Some(report) = report::read(variable) {
        origin.ci_run = report.context.pipeline;
        origin.link = report.link;
        Some(report.source)
    } else {
        origin.branch = checked_out();
        if is_job(variable) {
            other_systems::source(variable)
        } else {
            origin.branch.clone().map(Source::Branch)
        }
    };
    let found = source.as_ref().map_or_else(|| unproven_scope(variable, commit), Source::scope);
    let link = variable("DOWNWIND_RUN_URL").or(origin.link);
    Origin {
        scope: with_named_scope(found, variable("DOWNWIND_SCOPE")),
        branch: source.and_then(Source::into_branch).or(origin.branch),
        ci_run: variable("DOWNWIND_RUN_ID").or(origin.ci_run),
        link: link.map(|link| downwind_os::redact_link(&link)),
        ..origin
    }
}

/// The scope of code whose source nothing names. In CI it may be any pull request's, so it shares a
/// scope only with the runs of its own series or commit.
fn unproven_scope(variable: Environment<'_>, commit: impl FnOnce() -> Option<String>) -> String {
    if !is_job(variable) {
        return "HEAD".to_owned();
    }
    // A run looks for a newer one of its series in its own scope.
    if let Some(series) = variable("DOWNWIND_SERIES") {
        return format!("series:{series}");
    }
    let commit = commit().or_else(|| reported_commit(variable));
    format!("commit:{}", commit.as_deref().unwrap_or("unknown"))
}

/// The user's name for the scope replaces the one that was `found`, but frees no fork or pull request.
fn with_named_scope(found: String, named: Option<String>) -> String {
    let Some(named) = named else { return found };
    let is_confined = named.starts_with(FORK_SCOPE) || named.starts_with(PULL_REQUEST_SCOPE);
    if found.starts_with(FORK_SCOPE) {
        found
    } else if found.starts_with(PULL_REQUEST_SCOPE) && !is_confined {
        format!("{PULL_REQUEST_SCOPE}{named}")
    } else {
        named
    }
}

/// All that the environment says about the machine's image, and nothing about the job on it.
pub fn image(variable: Environment<'_>) -> Option<String> {
    let known: Vec<_> = IMAGE.iter().filter_map(|name| variable(name)).collect();
    (!known.is_empty()).then(|| known.join("\n"))
}
