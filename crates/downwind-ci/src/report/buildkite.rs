//! Buildkite.

use super::fields::Report;
use super::source::Source;
use super::values::{commit, number};
use crate::context::{Context, Event};
use crate::environment::Environment;

pub(super) fn read(variable: Environment<'_>) -> Report {
    let request = number(variable("BUILDKITE_PULL_REQUEST"));
    let is_request = variable("BUILDKITE_PULL_REQUEST").is_some_and(|value| value != "false");
    let (event, source) = queue(variable, is_request).unwrap_or_else(|| {
        if is_request { pull_request(variable) } else { branch_or_tag(variable) }
    });
    let default_branch = variable("BUILDKITE_PIPELINE_DEFAULT_BRANCH");
    // While a pull request from the default branch is open, its builds are also that branch's.
    let can_be_superseded = matches!(event, Event::PullRequest { .. })
        && default_branch.clone().is_none_or(|name| source != Source::PullRequest(name));
    let pipeline =
        variable("BUILDKITE_PIPELINE_ID").or_else(|| variable("BUILDKITE_PIPELINE_SLUG"));
    let series = match (pipeline, request) {
        (Some(pipeline), Some(request)) if can_be_superseded => {
            Some(format!("buildkite:{pipeline}:{request}"))
        }
        _ => None,
    };
    Report {
        context: Context {
            event: Some(event),
            default_branch,
            series,
            order: number(variable("BUILDKITE_BUILD_NUMBER")),
            pipeline: variable("BUILDKITE_BUILD_ID"),
        },
        source,
        link: variable("BUILDKITE_BUILD_URL"),
        head: if is_request { commit(variable("BUILDKITE_COMMIT")) } else { None },
        attempt: number(variable("BUILDKITE_RETRY_COUNT")).map(|retries| retries.saturating_add(1)),
    }
}

/// Unless the pipeline is set to build merge queues, an entry arrives as a push to GitHub's
/// temporary branch, `gh-readonly-queue/TARGET/pr-NUMBER-BASE`.
fn queue(variable: Environment<'_>, is_request: bool) -> Option<(Event, Source)> {
    let (target, base) = match variable("BUILDKITE_MERGE_QUEUE_BASE_BRANCH") {
        Some(target) => (target, variable("BUILDKITE_MERGE_QUEUE_BASE_COMMIT")),
        None if is_request || variable("BUILDKITE_TAG").is_some() => return None,
        None => {
            let branch = variable("BUILDKITE_BRANCH")?;
            let (target, entry) = branch.strip_prefix("gh-readonly-queue/")?.rsplit_once("/pr-")?;
            (target.to_owned(), entry.split_once('-').map(|(_, base)| base.to_owned()))
        }
    };
    let base = commit(base).unwrap_or_else(|| target.clone());
    Some((Event::Queue { base: Some(base) }, Source::Queue { target: Some(target) }))
}

fn pull_request(variable: Environment<'_>) -> (Event, Source) {
    let [from, to] = ["BUILDKITE_PULL_REQUEST_REPO", "BUILDKITE_REPO"]
        .map(|name| host_and_path(&variable(name)?));
    let is_own = from.is_some() && from == to;
    // A pipeline can be set to put `OWNER:` before a fork's branch.
    let branch = variable("BUILDKITE_BRANCH").map(|branch| match branch.split_once(':') {
        Some((_, name)) if !is_own => name.to_owned(),
        _ => branch,
    });
    let base = variable("BUILDKITE_PULL_REQUEST_BASE_BRANCH");
    (
        base.map_or(Event::Other, |base| Event::PullRequest { base }),
        Source::pull_request(is_own, from.map(|(_, path)| path), branch),
    )
}

fn branch_or_tag(variable: Environment<'_>) -> (Event, Source) {
    let cause = variable("BUILDKITE_SOURCE").unwrap_or_default();
    let source = match (variable("BUILDKITE_TAG"), variable("BUILDKITE_BRANCH")) {
        (Some(tag), _) => Source::Tag(tag),
        // A trigger step can hand on a fork's branch and commit, and leave out the pull request.
        (None, Some(name)) if cause != "trigger_job" && !name.contains(':') => Source::Branch(name),
        (None, branch) => Source::unproven(branch),
    };
    let event = match (&*cause, &source) {
        ("schedule", _) => Event::Schedule,
        // No variable holds the branch's earlier commit.
        ("webhook", Source::Branch(_)) => Event::Push { before: None },
        _ => Event::Other,
    };
    (event, source)
}

/// What the URLs of one repository have in common, whatever their scheme, user and port.
fn host_and_path(url: &str) -> Option<(String, String)> {
    let (authority, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => url.split_once(':')?,
    };
    let host = authority.rsplit('@').next()?.split(':').next()?;
    let path = path.trim_matches('/');
    // With an `@` here, a slash in a password has split the URL in the wrong place.
    if path.contains('@') {
        return None;
    }
    let path = path.strip_suffix(".git").unwrap_or(path);
    Some((host.to_lowercase(), path.to_lowercase()))
}
