//! GitLab CI/CD.

use super::fields::Report;
use super::source::Source;
use super::values::{commit, number};
use crate::context::{Context, Event};
use crate::environment::Environment;

/// The variable in which the trigger job tells the child pipeline the id of the one that planned.
pub(crate) const PARENT_PIPELINE: &str = "DOWNWIND_PARENT_PIPELINE";

pub(super) fn read(variable: Environment<'_>) -> Report {
    let cause = variable("CI_PIPELINE_SOURCE").unwrap_or_default();
    let (event, source, request) = merge_request(variable, &cause)
        .or_else(|| external_pull_request(variable, &cause))
        .unwrap_or_else(|| branch_or_tag(variable, &cause));
    let parent = variable(PARENT_PIPELINE);
    // A child can be younger than the next pipeline, so its own id does not order it.
    let is_ordered = parent.is_some() || cause != "parent_pipeline";
    let pipeline = parent.or_else(|| variable("CI_PIPELINE_ID"));
    let project = variable("CI_PROJECT_PATH").or_else(|| variable("CI_PROJECT_ID"));
    Report {
        context: Context {
            event: Some(event),
            default_branch: variable("CI_DEFAULT_BRANCH"),
            series: project.zip(request).map(|(project, id)| format!("gitlab:{project}:{id}")),
            order: if is_ordered { number(pipeline.clone()) } else { None },
            pipeline,
        },
        source,
        link: variable("CI_JOB_URL"),
        head: commit(variable("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA"))
            .or_else(|| commit(variable("CI_EXTERNAL_PULL_REQUEST_SOURCE_BRANCH_SHA"))),
        // A retry is a new job, and ids rise.
        attempt: number(variable("CI_JOB_ID")),
    }
}

/// The event, the source, and the id of the request whose newer pipelines supersede this one.
type Trigger = (Event, Source, Option<String>);

/// Child pipelines have another cause, but inherit the merge request's variables.
fn merge_request(variable: Environment<'_>, cause: &str) -> Option<Trigger> {
    let part = |name: &str| variable(&format!("CI_MERGE_REQUEST_{name}"));
    let id = part("ID").or_else(|| part("IID"));
    if id.is_none() && cause != "merge_request_event" {
        return None;
    }
    let target = part("TARGET_BRANCH_NAME");
    if part("EVENT_TYPE").is_some_and(|kind| kind == "merge_train") {
        let base = commit(part("TARGET_BRANCH_SHA")).or_else(|| target.clone());
        return Some((Event::Queue { base }, Source::Queue { target }, None));
    }
    let project = part("PROJECT_ID");
    let is_own = project.is_some() && project == part("SOURCE_PROJECT_ID");
    // There `origin` is the fork, whose branch of the target's name may already hold the change.
    let runs_in_fork = project.zip(variable("CI_PROJECT_ID")).is_some_and(|(to, here)| to != here);
    let event = match target {
        Some(base) if !runs_in_fork => Event::PullRequest { base },
        _ => Event::Other,
    };
    let source =
        Source::pull_request(is_own, part("SOURCE_PROJECT_PATH"), part("SOURCE_BRANCH_NAME"));
    Some((event, source, id))
}

fn external_pull_request(variable: Environment<'_>, cause: &str) -> Option<Trigger> {
    let part = |name: &str| variable(&format!("CI_EXTERNAL_PULL_REQUEST_{name}"));
    let id = part("IID").map(|id| format!("external-{id}"));
    if id.is_none() && cause != "external_pull_request_event" {
        return None;
    }
    let repository = part("SOURCE_REPOSITORY");
    let is_own = repository.is_some() && repository == part("TARGET_REPOSITORY");
    let event = part("TARGET_BRANCH_NAME").map_or(Event::Other, |base| Event::PullRequest { base });
    Some((event, Source::pull_request(is_own, repository, part("SOURCE_BRANCH_NAME")), id))
}

fn branch_or_tag(variable: Environment<'_>, cause: &str) -> Trigger {
    let source = (variable("CI_COMMIT_TAG").map(Source::Tag))
        .or_else(|| variable("CI_COMMIT_BRANCH").map(Source::Branch))
        .unwrap_or_else(|| Source::unproven(variable("CI_COMMIT_REF_NAME")));
    let event = match (cause, &source) {
        ("schedule", _) => Event::Schedule,
        ("push", Source::Branch(_)) => {
            Event::Push { before: commit(variable("CI_COMMIT_BEFORE_SHA")) }
        }
        _ => Event::Other,
    };
    (event, source, None)
}
