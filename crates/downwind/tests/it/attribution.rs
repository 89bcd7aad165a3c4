//! Naming the crate behind a red unit.

use downwind_testkit::{Crate, Runner, Workspace, switch, switch_path};
use serde_json::json;

use crate::fixtures::{switched, trusting, with_each_runner};

with_each_runner!(
    bad_arguments_blame_no_crate,
    structured_results_name_the_crate_with_no_rerun,
    a_timeout_is_traced_to_the_crate_that_hangs
);

fn structured_results_name_the_crate_with_no_rerun(runner: Runner) {
    let crash = Crate::lib("c").unit_test("std::process::abort();");
    let repo = trusting(Workspace::new().with(switched("a")).with(switched("b")).with(crash), "")
        .build()
        .with_runner(runner);
    repo.set_switch("b", true);
    let results = repo.test_with("--all");
    results
        .assert_code(1)
        .assert_field("/units/0/blamed", json!(["b", "c"]))
        .assert_field("/units/0/reruns", 0);
    results.assert_field("/targets/1/suites/1/failed_tests", json!(["unit"]));
}

fn a_timeout_is_traced_to_the_crate_that_hangs(runner: Runner) {
    let hang = format!(
        "while {} {{ std::thread::sleep(std::time::Duration::from_millis(50)); }}",
        switch("hang")
    );
    let b = Crate::lib("b").manifest("[lib]\ndoctest = false").unit_test(&hang);
    let repo = trusting(Workspace::new().with(switched("a")).with(b), "[units.u]\ncrates = ['*']")
        .build()
        .with_runner(runner);
    repo.test_with("--all").assert_code(0);
    repo.append("downwind.toml", "timeout = '8s'");
    repo.set_switch("hang", true);
    let results = repo.test_with("--all");
    results.assert_code(1).assert_result("b", "failed").assert_field("/units/0/timed_out", true);
    results.assert_field("/units/0/blamed", json!(["b"]));
}

#[test]
fn a_failed_build_script_is_found_by_bisection_and_the_passing_reruns_leave_no_green() {
    let workspace = Workspace::new()
        .with(switched("a"))
        .with(switched("above").dep("c"))
        .with(switched("b"))
        .with(switched("c").build_script("panic!();"));
    let repo = trusting(workspace, "").build();
    let results = repo.test_with("--all");
    results
        .assert_code(1)
        .assert_field("/units/0/blamed", json!(["c"]))
        .assert_result("c", "failed")
        .assert_result("a", "not-run");
    assert!(
        results.journal.contains(&"a:unit".to_owned()),
        "a diagnostic rerun passed\n{}",
        results.run
    );
    assert!(
        repo.records("mark")
            .iter()
            .all(|result| result["target"] == "c" && result["state"] == "red")
    );
}

#[test]
fn a_failure_that_does_not_repeat_stays_red_and_revokes_the_greens() {
    let once = format!("assert!(std::fs::remove_file({}).is_err());", switch_path("once"));
    let repo =
        trusting(Workspace::new().with(switched("a").build_script(&once)).with(switched("b")), "")
            .build();
    repo.test_with("--all").assert_code(0);
    repo.cargo("clean");
    repo.set_switch("once", true);
    let results = repo.test_with("--all --no-cache");
    results
        .assert_code(1)
        .assert_field("/units/0/blamed", json!([]))
        .run
        .assert_stderr_has("no single target could be shown");
    repo.test_with("--all").assert_code(0).assert_cause("a", "red").assert_cause("b", "red");
}

fn bad_arguments_blame_no_crate(runner: Runner) {
    let repo = trusting(Workspace::new().with(switched("a")), "").build().with_runner(runner);
    let results = repo.test_with("--all -- --no-such-flag");
    results
        .assert_code(1)
        .assert_field("/units/0/blamed", json!([]))
        .assert_field("/units/0/reruns", 0);
}
