//! What is most likely to fail is built and run first, and compiling counts in every estimate.

use downwind_testkit::{Crate, Repo, Workspace};
use serde_json::Value;

use super::{compiled, counting};

const Z_LIB: &str = "crates/z/src/lib.rs";

/// `slow` depends on `z`, and comes first in Cargo's own order. The store takes a minute for its tests.
fn with_a_slow_dependent() -> Repo {
    let z = Crate::lib("z").unit_test("assert_eq!(value(), 1);");
    let repo = counting(Workspace::new().with(z).with(Crate::lib("slow").dep("z").unit_test("")));
    let folder = repo.scratch_folder();
    let repo = repo.with_env("DOWNWIND_STORE", folder.join("first")).passed();
    let export = repo.downwind("store export");
    let slowed = |line: &str| {
        let mut record: Value = serde_json::from_str(line).unwrap();
        if record["kind"] == "check" && record["target"] == "slow" && record["suite"] == "lib" {
            record["result"]["ms"] = 60_000.into();
        }
        format!("{record}\n")
    };
    repo.write(folder.join("export"), export.lines().into_iter().map(slowed).collect::<String>());
    let repo = repo.with_env("DOWNWIND_STORE", folder.join("store"));
    repo.downwind(["store", "import", folder.join("export").to_str().unwrap()]).assert_success();
    repo
}

#[test]
fn the_changed_crate_fails_before_its_dependents_are_compiled() {
    let repo = with_a_slow_dependent();
    repo.replace(Z_LIB, "{ 1 }", "{ 2 }");
    let results = repo.test_with("--base main -- --fail-fast");
    results
        .assert_code(1)
        .assert_journal(&["z:unit"])
        .run
        .assert_stderr_has("first failure after ");
    assert_eq!(compiled(&results.run), ["z", "z tests"]);
    assert!(results.run.json::<Value>()["first_failure_ms"].as_u64().is_some());
    repo.downwind("report").assert_stdout_has("A job that fails shows its first failure after");
}

#[test]
fn without_fail_fast_the_rest_follows_and_nothing_is_built_twice() {
    let repo = with_a_slow_dependent();
    repo.replace(Z_LIB, "{ 1 }", "{ 2 }");
    let results = repo.test();
    results.assert_code(1).assert_result("z", "failed").assert_result("slow", "passed");
    results.run.assert_stderr_has("Starting with z,");
    assert_eq!(compiled(&results.run), ["slow", "slow tests", "z", "z tests"]);
    repo.test().assert_code(1).assert_skipped("slow", "green");
}

#[test]
fn plans_and_replays_count_the_time_of_compiling() {
    let repo = counting(Workspace::new().with(Crate::lib("a")).with(Crate::lib("b"))).passed();
    let export = repo.downwind("store export");
    let records =
        export.lines().into_iter().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let of_a: Vec<Value> =
        records.filter(|record| record["kind"] == "check" && record["target"] == "a").collect();
    let time = |check: &Value| check["result"]["ms"].as_u64().unwrap();
    assert!(time(of_a.iter().find(|check| check["suite"] == "build").unwrap()) > 0);

    repo.edit("crates/a/src/lib.rs");
    let run = repo.downwind("plan --base main");
    let plan: Value = run.assert_stderr_has("in a full run").json();
    let estimate = plan["shards"][0]["estimate_ms"].as_u64().unwrap();
    assert_eq!(estimate, of_a.iter().map(time).sum::<u64>());
    assert!(plan["full_run_ms"].as_u64().unwrap() > estimate);

    repo.commit();
    let replay: Value = repo.downwind("replay --commits 1 --format json").assert_success().json();
    let share = replay["mean_percent_of_time"].as_f64().unwrap();
    assert!(0.0 < share && share < 100.0, "{share}");
}
