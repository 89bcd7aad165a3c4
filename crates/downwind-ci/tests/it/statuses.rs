//! The requests that GitHub and GitLab document, and forges that misbehave.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use downwind_ci::Error;
use serde_json::json;

use crate::listener::Listener;
use crate::variables::{HEAD, MERGE, Variables};
use crate::{buildkite_events, github_events, gitlab_events};

const TOKEN: &str = "s3cret-t0ken";
const CREATED: (&str, &str) = ("201 Created", "{}");
const LINK: &str = "https://ci.example/runs/1";

fn explicit(kind: &str, url: &str) -> Variables {
    Variables::of(&[
        ("DOWNWIND_FORGE", kind),
        ("DOWNWIND_FORGE_URL", url),
        ("DOWNWIND_FORGE_REPOSITORY", "acme/app"),
        ("DOWNWIND_FORGE_TOKEN", TOKEN),
    ])
}

/// Whatever happens, nothing that can be printed holds the token.
fn post(variables: &Variables) -> Result<(), Error> {
    let forge = variables.forge().unwrap();
    let result = forge.post_skipped(MERGE, "api", Some(LINK), "Passed before");
    let message = result.as_ref().err().map(|error| format!("{error}; {}", error.fix()));
    let printed = format!("{forge:?} {result:?} {message:?}");
    assert!(!printed.contains(TOKEN), "{printed}");
    result
}

#[test]
fn github_gets_a_success_on_the_pull_requests_head() {
    let server = Listener::answering(&[CREATED, CREATED]);
    let api = [("GITHUB_API_URL", &*format!("{}/api/v3", server.url)), ("GITHUB_TOKEN", TOKEN)];
    let payload = github_events::request_payload(Some("acme/app"), "fix");
    post(&github_events::job("pull_request", "refs/pull/7/merge", payload).with(&api)).unwrap();
    post(&github_events::job("push", "refs/heads/main", "{}").with(&api)).unwrap();
    let [request, push] = &server.requests()[..] else { panic!() };
    assert_eq!(request.line, format!("POST /api/v3/repos/acme/app/statuses/{HEAD}"));
    assert_eq!(push.line, format!("POST /api/v3/repos/acme/app/statuses/{MERGE}"));
    assert_eq!(request.headers["authorization"], format!("Bearer {TOKEN}"));
    assert_eq!(request.headers["accept"], "application/vnd.github+json");
    assert!(request.headers["user-agent"].starts_with("downwind/"));
    let expected = json!({
        "state": "success",
        "context": "downwind/skipped/api",
        "description": "Passed before",
        "target_url": LINK,
    });
    assert_eq!(request.body, expected);
}

#[test]
fn gitlab_gets_the_status_in_the_pipeline_that_planned() {
    let server = Listener::answering(&[CREATED]);
    let api = [("CI_API_V4_URL", &*format!("{}/api/v4", server.url)), ("GITLAB_TOKEN", TOKEN)];
    post(&gitlab_events::child_of(&gitlab_events::merge_request()).with(&api)).unwrap();
    let [request] = &server.requests()[..] else { panic!() };
    assert_eq!(request.line, format!("POST /api/v4/projects/1/statuses/{MERGE}"));
    assert_eq!(request.headers["private-token"], TOKEN);
    assert_eq!(request.headers["content-type"], "application/json");
    assert_eq!(
        (&request.body["state"], &request.body["pipeline_id"]),
        (&json!("success"), &json!(500))
    );
}

#[test]
fn from_another_ci_gitlab_gets_a_status_only_in_a_pipeline_that_exists() {
    let server =
        Listener::answering(&[("200 OK", r#"[{"id": 31}]"#), CREATED, ("200 OK", "[]"), CREATED]);
    let build = buildkite_events::request("", "fix").with(&[
        ("DOWNWIND_FORGE", "gitlab"),
        ("DOWNWIND_FORGE_URL", &server.url),
        ("DOWNWIND_FORGE_REPOSITORY", "acme/team/app"),
        ("DOWNWIND_FORGE_TOKEN", TOKEN),
    ]);
    post(&build).unwrap();
    assert_eq!(post(&build), Err(Error::NoPipeline));
    let [search, status, _] = &server.requests()[..] else { panic!() };
    let project = "/api/v4/projects/acme%2Fteam%2Fapp";
    assert_eq!(search.line, format!("GET {project}/pipelines?sha={HEAD}&per_page=1"));
    assert_eq!(status.line, format!("POST {project}/statuses/{HEAD}"));
    assert_eq!(status.body["pipeline_id"], 31);
}

#[test]
fn text_is_cut_to_what_forges_store_and_only_web_links_are_sent() {
    let server = Listener::answering(&[CREATED, CREATED]);
    let forge = explicit("github", &server.url).forge().unwrap();
    let long = "é\n🦀\"".repeat(200);
    forge.post_skipped(MERGE, &long, Some("javascript:alert(1)"), &long).unwrap();
    forge.post_skipped(MERGE, "a", Some("https://me:pw@ci.example/runs/1"), "").unwrap();
    let [first, second] = &server.requests()[..] else { panic!() };
    for field in ["context", "description"] {
        let text = first.body[field].as_str().unwrap();
        assert_eq!(text.chars().count(), 140);
        assert!(
            text.chars().all(|character| character.len_utf8() < 4 && !character.is_control()),
            "{text}"
        );
    }
    assert_eq!((first.body.get("target_url"), &second.body["target_url"]), (None, &json!(LINK)));
}

#[test]
fn there_is_no_forge_without_a_token_and_no_default_host() {
    let actions = Variables::of(&[("GITHUB_ACTIONS", "true"), ("GITHUB_REPOSITORY", "acme/app")]);
    let with_token = actions.with(&[("GITHUB_TOKEN", TOKEN)]);
    assert!(actions.forge().is_none());
    assert!(with_token.with(&[("DOWNWIND_FORGE", "off")]).forge().is_none());
    assert!(Variables::of(&[("BUILDKITE", "true"), ("GITHUB_TOKEN", TOKEN)]).forge().is_none());
    assert!(Variables::of(&[("GITLAB_CI", "true"), ("CI_JOB_TOKEN", TOKEN)]).forge().is_none());
    for variables in [with_token, explicit("github", "")] {
        assert!(matches!(
            post(&variables),
            Err(Error::Setting { variable: "DOWNWIND_FORGE_URL", .. })
        ));
    }
}

#[test]
fn a_wrong_setting_is_named_and_nothing_is_sent() {
    let server = Listener::answering(&[CREATED]);
    let good = explicit("github", &server.url);
    for (name, value) in [
        ("DOWNWIND_FORGE", "svn"),
        ("DOWNWIND_FORGE_URL", "not a url"),
        ("DOWNWIND_FORGE_URL", &server.url.replace("http:", "ftp:")),
        ("DOWNWIND_FORGE_URL", &server.url.replace("//", &format!("//me:{TOKEN}@"))),
        ("DOWNWIND_FORGE_URL", &format!("{}/?token={TOKEN}", server.url)),
        ("DOWNWIND_FORGE_REPOSITORY", ""),
        ("DOWNWIND_FORGE_REPOSITORY", "app"),
        ("DOWNWIND_FORGE_REPOSITORY", "../app"),
        ("DOWNWIND_FORGE_TOKEN", &format!("{TOKEN}\nhost: x")),
    ] {
        let error = post(&good.with(&[(name, value)])).unwrap_err();
        assert!(matches!(error, Error::Setting { variable, .. } if variable == name), "{error}");
    }
    let error = good.forge().unwrap().post_skipped("../x", "a", None, "").unwrap_err();
    assert_eq!(error, Error::Commit("../x".to_owned()));
    assert!(server.requests().is_empty());
}

#[test]
fn a_redirect_is_not_followed_and_an_echo_is_not_repeated() {
    let elsewhere = Listener::answering(&[CREATED]);
    let redirect = format!("307 Temporary Redirect\r\nlocation: {}/{TOKEN}", elsewhere.url);
    let server = Listener::answering(&[(&redirect, ""), ("401 Unauthorized", TOKEN)]);
    for status in [307, 401] {
        let expected = Error::Refused { host: "127.0.0.1".to_owned(), status };
        assert_eq!(post(&explicit("gitea", &server.url)), Err(expected));
    }
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_silent_forge_is_given_up_on() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let start = Instant::now();
    let error = post(&explicit("github", &format!("http://{}", silent.local_addr().unwrap())));
    assert_eq!(
        error.unwrap_err().to_string(),
        "127.0.0.1 cannot be reached: no answer within 5 seconds"
    );
    assert!(start.elapsed() < Duration::from_secs(15));
}
