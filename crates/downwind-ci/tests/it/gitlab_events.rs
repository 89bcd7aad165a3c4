//! What GitLab says.

use downwind_ci::{Context, Event};

use crate::variables::{BASE, HEAD, Variables, ZEROS, pull_request, queue};

fn job(cause: &str) -> Variables {
    Variables::of(&[
        ("GITLAB_CI", "true"),
        ("CI_PIPELINE_SOURCE", cause),
        ("CI_PIPELINE_ID", "500"),
        ("CI_PROJECT_ID", "1"),
        ("CI_PROJECT_PATH", "acme/app"),
        ("CI_DEFAULT_BRANCH", "main"),
        ("CI_COMMIT_REF_NAME", "main"),
    ])
}

pub fn merge_request() -> Variables {
    job("merge_request_event").with(&[
        ("CI_MERGE_REQUEST_ID", "7007"),
        ("CI_MERGE_REQUEST_IID", "7"),
        ("CI_MERGE_REQUEST_EVENT_TYPE", "merged_result"),
        ("CI_MERGE_REQUEST_PROJECT_ID", "1"),
        ("CI_MERGE_REQUEST_SOURCE_PROJECT_ID", "1"),
        ("CI_MERGE_REQUEST_SOURCE_PROJECT_PATH", "acme/app"),
        ("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "fix"),
        ("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA", HEAD),
        ("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "release/1"),
        ("CI_MERGE_REQUEST_TARGET_BRANCH_SHA", BASE),
    ])
}

pub fn child_of(parent: &Variables) -> Variables {
    parent.with(&[
        ("CI_PIPELINE_SOURCE", "parent_pipeline"),
        ("CI_PIPELINE_ID", "777"),
        ("DOWNWIND_PARENT_PIPELINE", "500"),
    ])
}

#[test]
fn a_merge_request_and_its_child_pipeline_have_one_context() {
    let expected = Context {
        event: Some(pull_request("release/1")),
        default_branch: Some("main".to_owned()),
        series: Some("gitlab:acme/app:7007".to_owned()),
        order: Some(500),
        pipeline: Some("500".to_owned()),
    };
    for job in [merge_request(), child_of(&merge_request())] {
        assert_eq!((job.context(), &*job.scope()), (expected.clone(), "pr:fix"));
    }
    let orphan = child_of(&merge_request()).with(&[("DOWNWIND_PARENT_PIPELINE", "")]);
    assert_eq!(orphan.context().order, None);
}

#[test]
fn nothing_but_the_branch_gets_the_scope_main() {
    let fork = merge_request().with(&[
        ("CI_MERGE_REQUEST_SOURCE_PROJECT_ID", "2"),
        ("CI_MERGE_REQUEST_SOURCE_PROJECT_PATH", "eve/app"),
        ("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "main"),
    ]);
    let no_ids = [("CI_MERGE_REQUEST_PROJECT_ID", ""), ("CI_MERGE_REQUEST_SOURCE_PROJECT_ID", "")];
    let external = job("external_pull_request_event").with(&[
        ("CI_COMMIT_BRANCH", "main"),
        ("CI_EXTERNAL_PULL_REQUEST_SOURCE_REPOSITORY", "eve/app"),
        ("CI_EXTERNAL_PULL_REQUEST_TARGET_REPOSITORY", "acme/app"),
        ("CI_EXTERNAL_PULL_REQUEST_SOURCE_BRANCH_NAME", "main"),
    ]);
    let push = job("push").with(&[("CI_COMMIT_BRANCH", "main")]);
    for (job, scope) in [
        (child_of(&fork), "fork:eve/app:main"),
        (fork.with(&no_ids), "fork:eve/app:main"),
        (fork, "fork:eve/app:main"),
        (merge_request().with(&[("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "main")]), "pr:main"),
        (external.with(&[("CI_EXTERNAL_PULL_REQUEST_SOURCE_REPOSITORY", "acme/app")]), "pr:main"),
        (external, "fork:eve/app:main"),
        (job("merge_request_event"), "fork:unknown:unknown"),
        (job("push").with(&[("CI_COMMIT_TAG", "main")]), "tag:main"),
        (job("push"), "fork:unknown:main"),
        (child_of(&push), "main"),
        (push, "main"),
    ] {
        assert_eq!(job.scope(), scope, "{job:?}");
    }
}

#[test]
fn a_pipeline_in_the_fork_does_not_take_the_forks_branch_for_the_target() {
    let job = merge_request().with(&[("CI_MERGE_REQUEST_SOURCE_PROJECT_ID", "2")]);
    assert_eq!(job.event(), pull_request("release/1"));
    assert_eq!(job.with(&[("CI_PROJECT_ID", "2")]).event(), Event::Other);
}

#[test]
fn a_merge_train_is_a_queue_and_is_never_superseded() {
    let job = merge_request().with(&[("CI_MERGE_REQUEST_EVENT_TYPE", "merge_train")]);
    assert_eq!((job.event(), job.context().series), (queue(BASE), None));
    assert_eq!(job.scope(), "queue:release/1");
    assert_eq!(job.with(&[("CI_MERGE_REQUEST_TARGET_BRANCH_SHA", "")]).event(), queue("release/1"));
}

#[test]
fn only_a_push_to_a_branch_has_an_earlier_commit() {
    let on_main = |cause, before| {
        job(cause).with(&[("CI_COMMIT_BRANCH", "main"), ("CI_COMMIT_BEFORE_SHA", before)]).event()
    };
    assert_eq!(on_main("push", BASE), Event::Push { before: Some(BASE.to_owned()) });
    assert_eq!(on_main("push", ZEROS), Event::Push { before: None });
    assert_eq!(on_main("schedule", ZEROS), Event::Schedule);
    assert_eq!(on_main("web", BASE), Event::Other);
    assert_eq!(job("push").with(&[("CI_COMMIT_TAG", "v1")]).event(), Event::Other);
}
