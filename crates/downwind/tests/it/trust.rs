//! The rules under which a green stands for a run.

use downwind_testkit::{Crate, Repo, Runner, Workspace, switch};

use crate::fixtures::{A_LIB, switched, trusting, with_a_green};

fn on_day(repo: &Repo, day: u32) -> Repo {
    repo.with_env("DOWNWIND_CLOCK", format!("2030-01-{day:02}T12:00:00Z"))
}

#[test]
fn a_green_expires_after_seven_days_and_a_skip_does_not_renew_it() {
    let repo = trusting(Workspace::new().with(switched("a")), "").build();
    on_day(&repo, 1).test_with("--all").assert_journal(&["a:unit"]);
    on_day(&repo, 7).test_with("--all").assert_skipped("a", "green");
    on_day(&repo, 9).test_with("--all").assert_journal(&["a:unit"]).assert_cause("a", "expired");
    on_day(&repo, 15).test_with("--all").assert_skipped("a", "green");
    repo.append("downwind.toml", "ttl = '5d'");
    on_day(&repo, 15).downwind("why a --all").assert_stdout_has("its last pass is too old");
}

#[test]
fn a_pass_that_nextest_retried_is_flaky_and_no_green() {
    let first_try = r#"std::env::var("NEXTEST_ATTEMPT").unwrap() == "1""#;
    let a = Crate::lib("a").unit_test(&format!("assert!(!({} && {first_try}));", switch("a")));
    let workspace = Workspace::new()
        .with(a)
        .file(".config/nextest.toml", "[profile.default]\nretries = 1\njunit.path = 'own.xml'\n");
    let repo = trusting(workspace, "").build().with_runner(Runner::Nextest);
    repo.set_switch("a", true);
    repo.test_with("--all")
        .assert_code(0)
        .assert_result("a", "passed")
        .assert_field("/targets/0/flaky", true);
    assert!(
        repo.records("mark")
            .iter()
            .any(|result| result["state"] == "flaky" && result["suite"] == "lib")
    );
    assert!(
        repo.path("target/nextest/default/own.xml").exists(),
        "the user's own report is still written"
    );
    repo.set_switch("a", false);
    repo.test_with("--all").assert_journal(&["a:unit"]).assert_cause("a", "flaky");
}

#[test]
fn a_recheck_runs_a_hit_and_finds_a_failure() {
    let repo = with_a_green(switched("a"), "recheck_percent = 100");
    repo.set_switch("a", true);
    let results = repo.test_with("--all");
    results
        .assert_code(1)
        .assert_cause("a", "recheck")
        .assert_field("/targets/0/would_skip", "green");
}

#[test]
fn no_cache_stops_greens_from_being_used_and_still_records() {
    let repo = trusting(Workspace::new().with(switched("a")), "").build();
    repo.test_with("--all --no-cache").assert_journal(&["a:unit"]);
    repo.test_with("--all --no-cache").assert_journal(&["a:unit"]);
    repo.with_env("DOWNWIND_NO_CACHE", "1")
        .test_with("--all")
        .assert_journal(&["a:unit"])
        .assert_cause("a", "no-cache");
    repo.with_env("DOWNWIND_NO_CACHE", "0").test_with("--all").assert_skipped("a", "green");
    repo.test_with("--base main --no-cache").assert_cause("a", "no-cache");
}

#[test]
fn shadow_mode_decides_as_usual_and_runs_everything() {
    let repo =
        trusting(Workspace::new().with(switched("a")).with(switched("b")), "").build().passed();
    repo.edit(A_LIB);
    repo.test().assert_journal(&["a:unit"]);
    let results = repo.test_with("--base main --shadow");
    results.assert_code(0).assert_journal(&["a:unit", "b:unit"]).assert_cause("a", "shadow");
    results
        .assert_field("/targets/0/would_skip", "green")
        .assert_field("/targets/1/would_skip", "unchanged");

    repo.discard_changes();
    repo.append("downwind.toml", "shadow = true");
    repo.commit_to_base();
    repo.set_switch("b", true);
    repo.test().assert_code(1).assert_journal(&["a:unit", "b:unit"]);
    let is_false_skip = |check: &&serde_json::Value| {
        check["proof"] == "unchanged" && check["result"]["status"] == "failed"
    };
    assert_eq!(
        repo.records("check")
            .iter()
            .filter(is_false_skip)
            .map(|check| &check["target"])
            .collect::<Vec<_>>(),
        ["b"]
    );
}

#[test]
fn why_says_that_no_green_counts_on_an_unknown_outcome() {
    let repo = with_a_green(switched("a"), "");
    repo.downwind("why a --base gone").assert_stdout_has("no pass counts");
    repo.test_with("--base gone").assert_journal(&["a:unit"]).assert_field("/outcome", "unknown");
}
