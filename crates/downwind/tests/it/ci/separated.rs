//! Tests that begin to meet in one change, and that a plan has put into different shards.

use downwind_testkit::{Crate, Repo, Run, Workspace};

use super::Planned;
use crate::fixtures::trusting;

const WRITES: &str = r#"#[test] fn it() { std::fs::write("../../shared.log", "").unwrap() }"#;
const MINDS: &str = r#"#[test] fn it() { assert!(std::fs::read("../../shared.log").is_err()) }"#;
const TOLERATES: &str = r#"#[test] fn it() { let _ = std::fs::read("../../shared.log"); }"#;

fn two_crates() -> Repo {
    let crates = Workspace::new().with(Crate::lib("a").test("")).with(Crate::lib("b").test(""));
    trusting(crates.file(".gitignore", "/target\n*.log"), "").build()
}

fn add_tests(repo: &Repo, reader: &str) {
    repo.write("crates/a/tests/new.rs", WRITES);
    repo.write("crates/b/tests/new.rs", reader);
    repo.commit();
}

/// Runs the shards as if at once: each starts from the plan's records, in a fresh checkout.
fn pipeline(repo: &Repo) -> Run {
    let planned = Planned::new(repo, "--all --shards 2");
    let export = |repo: &Repo| {
        let file = repo.scratch_folder().join("records");
        std::fs::write(&file, &repo.downwind("store export").assert_success().stdout).unwrap();
        file
    };
    let import = |repo: &Repo, file: &std::path::Path| {
        repo.downwind(format!("store import {}", file.display())).assert_success();
    };
    let at_plan = export(repo);
    for shard in 1..=planned.shards().len() {
        let job = repo.with_env("XDG_CACHE_HOME", repo.scratch_folder());
        import(&job, &at_plan);
        planned.run(&job, shard);
        import(repo, &export(&job));
        repo.git("clean -fxq -e target");
    }
    planned.gate(repo, "")
}

#[test]
fn the_gate_is_red_until_they_have_passed_together() {
    for (reader, code) in [(MINDS, 1), (TOLERATES, 0)] {
        let repo = two_crates();
        pipeline(&repo).assert_success();
        add_tests(&repo, reader);
        pipeline(&repo)
            .assert_code(1)
            .assert_stderr_has("error: a (test/new) and b (test/new) meet at shared.log")
            .assert_stdout_has("Not tested together");
        pipeline(&repo).assert_code(code);
    }
}

#[test]
fn with_no_records_the_gate_warns_and_the_next_plan_has_them_together() {
    let repo = two_crates();
    add_tests(&repo, MINDS);
    pipeline(&repo)
        .assert_success()
        .assert_stderr_has("warning: a (test/new) and b (test/new) meet");
    pipeline(&repo).assert_code(1).assert_stdout_has("`b`: failed");
}

#[test]
fn a_test_gets_the_files_that_the_build_of_another_shard_leaves() {
    let script = r#"fn main() { std::fs::write("../../shared.log", "").unwrap() }"#;
    for is_script_known in [true, false] {
        let repo = two_crates();
        if is_script_known {
            repo.write("crates/a/build.rs", script);
            repo.commit();
        }
        pipeline(&repo).assert_success();
        repo.write("crates/a/build.rs", script);
        repo.write("crates/b/tests/new.rs", MINDS);
        repo.commit();
        let gate = pipeline(&repo);
        gate.assert_code(1).assert_stdout_has(if is_script_known {
            "`b`: failed"
        } else {
            "Not tested together"
        });
        pipeline(&repo).assert_code(1).assert_stdout_has("`b`: failed");
    }
}
