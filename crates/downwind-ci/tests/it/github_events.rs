//! What GitHub Actions and Gitea Actions say.

use std::fs;

use downwind_ci::{Context, Event};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::variables::{BASE, HEAD, Variables, ZEROS, pull_request, queue};

/// A job, and the file that holds its event.
pub struct Job {
    pub variables: Variables,
    _payload: NamedTempFile,
}

impl std::ops::Deref for Job {
    type Target = Variables;

    fn deref(&self) -> &Variables {
        &self.variables
    }
}

pub fn job(event: &str, full_ref: &str, payload: impl ToString) -> Job {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, payload.to_string()).unwrap();
    let variables = Variables::of(&[
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_EVENT_NAME", event),
        ("GITHUB_EVENT_PATH", file.path().to_str().unwrap()),
        ("GITHUB_REF", full_ref),
        ("GITHUB_REF_NAME", full_ref.splitn(3, '/').last().unwrap()),
        ("GITHUB_REPOSITORY", "acme/app"),
        ("GITHUB_SERVER_URL", "https://forge.example"),
        ("GITHUB_RUN_ID", "9001"),
        ("GITHUB_RUN_NUMBER", "42"),
        ("GITHUB_WORKFLOW", "CI"),
    ]);
    Job { variables, _payload: file }
}

pub fn request_payload(repository: Option<&str>, branch: &str) -> Value {
    let repository = repository.map(|name| json!({ "full_name": name }));
    json!({
        "action": "synchronize",
        "repository": { "default_branch": "main" },
        "pull_request": {
            "number": 7,
            "base": { "ref": "release/1", "sha": BASE, "repo": { "full_name": "acme/app" } },
            "head": { "ref": branch, "sha": HEAD, "repo": repository },
        },
    })
}

fn request(event: &str, repository: Option<&str>, branch: &str) -> Job {
    job(event, "refs/pull/7/merge", request_payload(repository, branch))
}

#[test]
fn a_pull_request_has_its_target_as_the_base_and_a_scope_of_its_own() {
    let job = request("pull_request", Some("acme/app"), "fix");
    let expected = Context {
        event: Some(pull_request("release/1")),
        default_branch: Some("main".to_owned()),
        series: Some("github:acme/app:CI:pull_request:7".to_owned()),
        order: Some(42),
        pipeline: Some("9001".to_owned()),
    };
    assert_eq!(job.context(), expected);
    assert_eq!(job.with(&[("GITHUB_RUN_ATTEMPT", "2"), ("GITHUB_JOB", "x")]).context(), expected);
    let origin = job.origin();
    assert_eq!((&*origin.scope, origin.ci_run.as_deref()), ("pr:fix", Some("9001")));
    assert_eq!(origin.link.as_deref(), Some("https://forge.example/acme/app/actions/runs/9001"));
}

#[test]
fn workflows_of_one_name_have_a_series_each() {
    let job = request("pull_request", Some("acme/app"), "fix");
    let series = |file: &str| {
        let place = format!("acme/app/.github/workflows/{file}@refs/pull/7/merge");
        job.with(&[("GITHUB_WORKFLOW_REF", &place)]).context().series.unwrap()
    };
    assert_ne!(series("a.yml"), series("b.yml"));
}

#[test]
fn nothing_but_the_branch_gets_the_scope_main() {
    let from_fork = json!({
        "workflow_run": { "head_branch": "main", "head_repository": { "full_name": "eve/app" } },
    });
    let on_main = |event, payload: Value| job(event, "refs/heads/main", payload);
    for (job, scope) in [
        (request("pull_request", Some("eve/app"), "main"), "fork:eve/app:main"),
        (request("pull_request", Some("acme/app"), "main"), "pr:main"),
        (request("pull_request_review", Some("acme/app"), "stable"), "pr:stable"),
        (request("pull_request", None, "main"), "fork:unknown:main"),
        (request("pull_request_review", Some("eve/app"), "main"), "fork:eve/app:main"),
        (
            on_main("pull_request_target", request_payload(Some("eve/app"), "main")),
            "fork:eve/app:main",
        ),
        (
            on_main("pull_request_target", request_payload(Some("acme/app"), "fix")),
            "fork:acme/app:fix",
        ),
        (on_main("workflow_run", from_fork), "fork:eve/app:main"),
        (on_main("issue_comment", json!({})), "fork:unknown:main"),
        (on_main("", json!({})), "fork:unknown:main"),
        (job("push", "refs/tags/main", json!({ "before": BASE })), "tag:main"),
        (job("workflow_dispatch", "refs/tags/main", json!({})), "tag:main"),
        (on_main("push", json!({ "before": BASE })), "main"),
        (on_main("schedule", json!({})), "main"),
    ] {
        assert_eq!(job.scope(), scope, "{:?}", job.variables);
    }
}

#[test]
fn a_queue_entry_has_the_commit_below_it_as_the_base() {
    let entry = |base: &str| {
        let group = json!({ "base_sha": base, "base_ref": "refs/heads/release/1" });
        job(
            "merge_group",
            "refs/heads/gh-readonly-queue/release/1/pr-7-1",
            json!({ "merge_group": group }),
        )
    };
    assert_eq!(entry(BASE).event(), queue(BASE));
    assert_eq!(entry("").event(), queue("release/1"));
    assert_eq!((&*entry(BASE).scope(), entry(BASE).context().series), ("queue:release/1", None));
}

#[test]
fn a_push_has_its_earlier_commit_only_if_that_is_one() {
    let push = |full_ref, before| job("push", full_ref, json!({ "before": before })).context();
    let main = "refs/heads/main";
    assert_eq!(push(main, BASE).event, Some(Event::Push { before: Some(BASE.to_owned()) }));
    assert_eq!(push(main, BASE).series, None);
    for before in [ZEROS, "HEAD", "--upload-pack=x"] {
        assert_eq!(push(main, before).event, Some(Event::Push { before: None }));
    }
    assert_eq!(push("refs/tags/v1", BASE).event, Some(Event::Other));
}

#[test]
fn an_unreadable_payload_makes_everything_a_candidate_and_trusts_no_pull_request() {
    for payload in ["", "{", "[]", "null", r#"{"pull_request": 1, "merge_group": [], "before": 2}"#]
    {
        for event in ["pull_request", "merge_group", "push"] {
            assert_eq!(job(event, "refs/heads/main", payload).event(), Event::Other, "{payload}");
        }
        assert_eq!(job("schedule", "refs/heads/main", payload).event(), Event::Schedule);
    }
    let lost = request("pull_request", Some("acme/app"), "main").with(&[
        ("GITHUB_EVENT_PATH", "/no/such/file"),
        ("GITHUB_HEAD_REF", "main"),
        ("GITHUB_BASE_REF", "main"),
    ]);
    assert_eq!((lost.event(), &*lost.scope()), (Event::Other, "fork:unknown:main"));
}

#[test]
fn a_merged_pull_request_is_not_compared_with_itself() {
    let mut payload = request_payload(Some("acme/app"), "fix");
    payload["action"] = json!("closed");
    let context = job("pull_request", "refs/heads/main", payload).context();
    assert_eq!((context.event, context.series), (Some(Event::Other), None));
}

#[test]
fn gitea_links_by_run_number_and_a_pull_request_without_a_branch_is_a_forks() {
    let job = request("pull_request", Some("acme/app"), "refs/pull/7/head");
    let job = job.with(&[("GITEA_ACTIONS", "true"), ("GITHUB_SERVER_URL", "https://tea.example/")]);
    assert_eq!(job.scope(), "fork:acme/app:refs/pull/7/head");
    assert_eq!(
        job.origin().link.unwrap(),
        "https://tea.example/acme/app/actions/runs/42?by_index=1"
    );
}

#[test]
fn no_variable_gives_a_pull_request_the_scope_of_a_branch() {
    let job = request("pull_request", Some("acme/app"), "fix");
    for (named, scope) in [("main", "pr:main"), ("pr:7", "pr:7"), ("fork:x", "fork:x")] {
        assert_eq!(job.with(&[("DOWNWIND_SCOPE", named)]).scope(), scope);
    }
}
