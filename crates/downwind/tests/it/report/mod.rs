//! `downwind report`, on imported histories and on real runs.

mod history;

use downwind_testkit::{ClickHouse, Crate, Minio, Repo, Workspace};
use serde_json::{Value, json};

use crate::fixtures::{switched, trusting};
use crate::precise::{b_with, hidden};
use history::{MARKUP, Run, assert_known_figures, export, known};

fn empty() -> Repo {
    trusting(Workspace::new().with(Crate::lib("a")), "").build()
}

fn importing(repo: Repo, records: &str) -> Repo {
    let file = repo.scratch_folder().join("export");
    std::fs::write(&file, records).unwrap();
    repo.downwind(["store", "import", file.to_str().unwrap()]).assert_success();
    repo
}

fn report(repo: &Repo, args: &str) -> Value {
    repo.downwind(format!("report --format json {args}")).assert_success().json()
}

#[test]
fn known_figures_in_sqlite_in_any_order() {
    assert_known_figures(&report(&importing(empty(), &known()), ""));
    let known = known();
    let mut lines: Vec<_> = known.split_inclusive('\n').collect();
    lines[1..].reverse();
    assert_known_figures(&report(&importing(empty(), &lines.concat()), ""));
}

#[test]
fn known_figures_in_clickhouse() {
    let server = ClickHouse::start();
    assert_known_figures(&report(&importing(empty().with_store(&server.access()), &known()), ""));
}

#[test]
fn known_figures_in_minio() {
    let server = Minio::start();
    assert_known_figures(&report(&importing(empty().with_store(&server.access()), &known()), ""));
}

#[test]
fn a_window_holds_the_runs_that_began_in_it() {
    let repo = importing(empty(), &known()).with_env("DOWNWIND_CLOCK", "2030-01-08T00:00:00Z");
    let fourth = report(&repo, "--since 2030-01-04 --until 2030-01-05T12:00:00Z");
    assert_eq!([&fourth["runs"], &fourth["cost"]["ms"]], [2, 12_000]);
    assert_eq!(fourth["cost"]["sccache"], Value::Null);
    assert_eq!(report(&repo, "--since 1d")["runs"], 2);
    repo.downwind("report --check").assert_code(4).assert_stdout_has("Do not go live");
    repo.downwind("report --check --since 4d")
        .assert_success()
        .assert_stdout_has("sccache: no telemetry");
    repo.downwind("report --since yesterday").assert_code(2).assert_stderr_has("is no time");
    repo.downwind("report --since 1d --until 2d").assert_code(2);
}

#[test]
fn a_store_that_is_not_there_passes_no_check() {
    let repo = empty();
    repo.downwind("report").assert_success().assert_stdout_has("0 runs");
    repo.downwind("report --check --store mistyped.db").assert_code(2);
    assert!(!repo.path("mistyped.db").exists());
}

#[test]
fn markup_in_a_name_stays_text() {
    let repo = importing(empty(), &known());
    let page = repo.downwind("report --format html").assert_success().stdout.clone();
    assert!(page.contains("&lt;script&gt;alert(1)&lt;/script&gt;") && page.contains("<svg"));
    for unwanted in ["<script", "javascript:", "src=", "url(", "<link"] {
        assert!(!page.contains(unwanted), "{unwanted}");
    }
    repo.downwind("report").assert_stdout_has(&MARKUP.replace('\u{1b}', "?"));
}

#[test]
fn shadow_mode_has_seen_enough_after_so_many_different_trees() {
    let shadow = |(name, files): (usize, usize)| {
        Run::new(&name.to_string(), 1, files).with("shadow", true).check(
            "a",
            ["green", "shadow", "passed"],
            1,
        )
    };
    let repo = importing(empty(), &export((1..=58).chain([1; 9]).enumerate().map(shadow)));
    let verdict = |repo: &Repo| report(repo, "--tolerance 5")["audit"]["verdict"].clone();
    // 0.95 to the 59th is the first power below 0.05.
    assert_eq!(
        [&verdict(&repo)["status"], &verdict(&repo)["changes"]],
        [&json!("not-enough-evidence"), &json!(58)]
    );
    let repo = importing(repo, &export([shadow((100, 59))]));
    assert_eq!(
        [&verdict(&repo)["status"], &verdict(&repo)["upper_bound_percent"]],
        [&json!("ready"), &json!(4.951)]
    );
}

#[test]
fn a_planted_missing_input_is_found_and_a_planted_flake_is_told_apart() {
    const FIXTURE: &str = "crates/other/data/x.txt";
    let b = b_with(&format!("assert_eq!(std::fs::read({}).unwrap(), b\"1\");", hidden(FIXTURE)));
    let other = Crate::lib("other").file("data/x.txt", "1");
    let workspace = Workspace::new().with(switched("a")).with(b).with(other);
    let repo = trusting(workspace, "shadow = true").build().scanning();
    repo.test_with("--all").assert_code(0);
    repo.set_switch("a", true);
    repo.test_with("--all").assert_code(1);
    repo.set_switch("a", false);
    repo.downwind("report --check").assert_success().assert_stdout_has("suspected flake");

    repo.write(FIXTURE, "2");
    repo.test().assert_code(1).assert_result("b", "failed");
    let expected = format!("these differ: {FIXTURE}");
    repo.downwind("report --check").assert_code(4).assert_stdout_has(&expected);
    repo.commit();
    repo.test().assert_code(1);
    let figures = report(&repo, "");
    assert_eq!(
        [&figures["audit"]["unexplained"], &figures["flakes"]["caught_by"]["full_run"]],
        [1, 1]
    );
    assert_eq!(figures["cost"]["files"][0]["name"], FIXTURE);
    assert_eq!(figures["cost"]["targets"][0]["name"], "other");
    assert_eq!(figures["cost"]["first_party"].as_array().unwrap().len(), 3);
}

#[test]
fn a_pass_that_left_the_failed_test_out_excuses_nothing() {
    let repo = trusting(Workspace::new().with(switched("a")), "shadow = true").build().scanning();
    repo.set_switch("a", true);
    repo.test().assert_code(1);
    repo.test_with("--all -- no_such_test").assert_code(0);
    repo.downwind("report --check").assert_code(4);
}
