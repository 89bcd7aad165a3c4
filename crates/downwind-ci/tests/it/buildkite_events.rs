//! What Buildkite says.

use downwind_ci::{Context, Event};

use crate::variables::{BASE, HEAD, Variables, pull_request, queue};

fn build(cause: &str, branch: &str) -> Variables {
    Variables::of(&[
        ("BUILDKITE", "true"),
        ("BUILDKITE_SOURCE", cause),
        ("BUILDKITE_BRANCH", branch),
        ("BUILDKITE_COMMIT", HEAD),
        ("BUILDKITE_PULL_REQUEST", "false"),
        ("BUILDKITE_REPO", "git@forge.example:Acme/app.git"),
        ("BUILDKITE_PIPELINE_ID", "p-1"),
        ("BUILDKITE_PIPELINE_DEFAULT_BRANCH", "main"),
        ("BUILDKITE_BUILD_ID", "b-1"),
        ("BUILDKITE_BUILD_NUMBER", "42"),
    ])
}

pub fn request(repository: &str, branch: &str) -> Variables {
    build("webhook", branch).with(&[
        ("BUILDKITE_PULL_REQUEST", "7"),
        ("BUILDKITE_PULL_REQUEST_REPO", repository),
        ("BUILDKITE_PULL_REQUEST_BASE_BRANCH", "release/1"),
    ])
}

#[test]
fn a_pull_request_is_the_repositorys_own_in_every_spelling_of_its_url() {
    let expected = Context {
        event: Some(pull_request("release/1")),
        default_branch: Some("main".to_owned()),
        series: Some("buildkite:p-1:7".to_owned()),
        order: Some(42),
        pipeline: Some("b-1".to_owned()),
    };
    for url in [
        "git://forge.example/acme/app.git",
        "https://me:pw@forge.example/acme/app/",
        "ssh://git@forge.example:22/acme/app",
    ] {
        let build = request(url, "fix");
        assert_eq!((build.context(), &*build.scope()), (expected.clone(), "pr:fix"), "{url}");
    }
}

#[test]
fn nothing_but_the_branch_gets_the_scope_main() {
    let fork = "https://forge.example/eve/app.git";
    for (build, scope) in [
        (request(fork, "main"), "fork:eve/app:main"),
        (request("https://forge.example/acme/app.git", "main"), "pr:main"),
        (request(fork, "eve:main"), "fork:eve/app:main"),
        (
            request(fork, "gh-readonly-queue/main/pr-1-2"),
            "fork:eve/app:gh-readonly-queue/main/pr-1-2",
        ),
        (request("https://other.example/acme/app.git", "main"), "fork:acme/app:main"),
        (request("https://me:a/b@forge.example/acme/app.git", "main"), "fork:unknown:main"),
        (request("", "main").with(&[("BUILDKITE_REPO", "")]), "fork:unknown:main"),
        (build("trigger_job", "main"), "fork:unknown:main"),
        (build("webhook", "main").with(&[("BUILDKITE_TAG", "main")]), "tag:main"),
        (build("webhook", "main"), "main"),
        (build("schedule", "main"), "main"),
    ] {
        assert_eq!(build.scope(), scope, "{build:?}");
    }
}

#[test]
fn builds_of_the_default_branch_are_never_superseded() {
    assert_eq!(build("webhook", "main").context().series, None);
    assert_eq!(request("git://forge.example/acme/app.git", "main").context().series, None);
    assert!(request("git://forge.example/eve/app.git", "main").context().series.is_some());
}

#[test]
fn a_merge_queue_is_known_by_its_variables_or_its_branch() {
    let by_branch = build("webhook", &format!("gh-readonly-queue/release/1/pr-7-{BASE}"));
    let by_variables = build("webhook", "anything").with(&[
        ("BUILDKITE_MERGE_QUEUE_BASE_BRANCH", "release/1"),
        ("BUILDKITE_MERGE_QUEUE_BASE_COMMIT", BASE),
    ]);
    for build in [&by_branch, &by_variables] {
        assert_eq!((build.event(), &*build.scope()), (queue(BASE), "queue:release/1"));
    }
    let no_commit = by_variables.with(&[("BUILDKITE_MERGE_QUEUE_BASE_COMMIT", "")]);
    assert_eq!(no_commit.event(), queue("release/1"));
}

#[test]
fn a_push_has_no_earlier_commit_and_other_builds_test_everything() {
    assert_eq!(build("webhook", "main").event(), Event::Push { before: None });
    assert_eq!(build("schedule", "main").event(), Event::Schedule);
    assert_eq!(build("ui", "main").event(), Event::Other);
    assert_eq!(build("webhook", "v1").with(&[("BUILDKITE_TAG", "v1")]).event(), Event::Other);
    let no_base = request("", "fix").with(&[("BUILDKITE_PULL_REQUEST_BASE_BRANCH", "")]);
    assert_eq!(no_base.event(), Event::Other);
}
