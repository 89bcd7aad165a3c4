//! Each command works for a build system that the command line knows nothing of.

use downwind_testkit::Run;
use serde_json::Value;

use crate::fixture::{toy, workspace};

/// Each target of `test --format json`, with its result or else its proof.
fn results(run: &Run) -> Vec<String> {
    let document: Value = run.json();
    let describe = |target: &Value| {
        let outcome = target["result"].as_str().or(target["proof"].as_str());
        format!("{} {}", target["id"].as_str().unwrap(), outcome.unwrap())
    };
    document["targets"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn test_runs_what_is_affected_and_then_skips_it() {
    let repo = workspace("");
    let test = || toy(&repo, "test --base main --format json");
    assert_eq!(results(test().assert_success()), ["app passed", "core passed", "other passed"]);
    repo.edit("core/code");
    toy(&repo, "affected --base main").assert_success().assert_lines(&["app", "core"]);
    assert_eq!(results(test().assert_success()), ["app passed", "core passed", "other unchanged"]);
    assert_eq!(results(test().assert_success()), ["app green", "core green", "other unchanged"]);

    repo.append("app/code", "FAIL");
    assert_eq!(results(test().assert_code(1)), ["app failed", "core green", "other unchanged"]);
}

#[test]
fn the_gate_passes_only_when_every_shard_has() {
    let repo = workspace("");
    let gate = || toy(&repo, "gate --plan downwind-plan.json");
    let shard =
        |index: usize| toy(&repo, format!("test --plan downwind-plan.json --shard {index}"));
    toy(&repo, "plan --all --shards 2 --plan downwind-plan.json").assert_success();
    shard(1).assert_success();
    gate().assert_code(1);
    shard(2).assert_success();
    gate().assert_success();

    repo.append("other/code", "FAIL");
    toy(&repo, "plan --all --shards 2 --plan downwind-plan.json").assert_success();
    shard(1).assert_code(1);
    gate().assert_code(1).assert_stdout_has("other");
}

#[test]
fn why_follows_the_change_to_the_target() {
    let repo = workspace("");
    repo.edit("core/code");
    toy(&repo, "why app --base main").assert_success().assert_stdout_has("core/code");
    toy(&repo, "why other --base main").assert_success().assert_stdout_has("unchanged");
}

#[test]
fn doctor_prints_the_findings_of_the_build_system() {
    let repo = workspace("");
    toy(&repo, "doctor").assert_success();
    repo.write("stray.bin", "data");
    toy(&repo, "doctor").assert_stdout_has("a change to stray.bin selects every target");
}

#[test]
fn replay_verifies_the_skips_of_past_commits() {
    let repo = workspace("");
    repo.edit("app/code");
    repo.commit();
    let replayed: Value = toy(&repo, "replay --verify --format json").assert_success().json();
    assert!(replayed.to_string().contains(r#""skips_verified":2"#), "{replayed}");
}

#[test]
fn a_flag_or_a_manifest_that_cannot_work_is_refused() {
    let repo = workspace("");
    toy(&repo, "test --all --mode precise").assert_code(2).assert_stderr_has("`--mode precise`");
    repo.append("toy.toml", r#"new = { deps = ["nothing"] }"#);
    toy(&repo, "test --all").assert_code(2).assert_stderr_has("new depends on nothing");
}
