//! Several workspaces in one selection, plan and gate.

use downwind_testkit::{Repo, Workspace, journal_entry};
use serde_json::{Value, json};

use crate::ci::Planned;
use crate::fixtures::{A_LIB, switched};

const FUZZ_LIB: &str = "fuzz/b/src/lib.rs";

/// The first workspace has `a` and `b`. That in `fuzz` has another `b`, which depends on `a`.
fn two_workspaces(config: &str) -> Repo {
    let config = format!("workspaces = ['.', 'fuzz']\n[trust]\nrecheck_percent = 0\n{config}");
    let manifest = "[package]\nname = 'b'\nversion = '1.0.0'\nedition = '2021'\n[lib]\ndoctest = false\n\
        [dependencies]\na = { path = '../../crates/a' }";
    let test = format!(
        "#[test]\nfn unit() {{ {} assert_eq!(a::value(), 1); }}\n",
        journal_entry("fuzz:b")
    );
    let repo = Workspace::new()
        .with(switched("a"))
        .with(switched("b"))
        .file("downwind.toml", &config)
        .file("fuzz/.gitignore", "/target")
        .file("fuzz/Cargo.toml", "[workspace]\nresolver = '2'\nmembers = ['b']")
        .file("fuzz/b/Cargo.toml", manifest)
        .file(FUZZ_LIB, &test)
        .unverified()
        .build();
    repo.at("fuzz").update_lockfile("--workspace");
    repo.commit_to_base();
    repo
}

#[test]
fn a_change_is_followed_through_a_path_into_another_workspace() {
    let repo = two_workspaces("");
    repo.test().assert_code(0).assert_journal(&["a:unit", "b:unit", "fuzz:b"]);
    repo.at("fuzz").test().assert_journal(&[]).assert_skipped("fuzz:b", "unchanged");

    repo.edit(FUZZ_LIB);
    repo.test().assert_code(0).assert_journal(&["fuzz:b"]).assert_skipped("b", "unchanged");
    repo.replace(A_LIB, "{ 1 }", "{ 2 }");
    repo.downwind("affected --base main").assert_lines(&["a", "fuzz:b"]);
    let results = repo.test();
    results.assert_code(1).assert_result("a", "passed").assert_result("fuzz:b", "failed");
    results.assert_field("/units/0/blamed", json!(["fuzz:b"])).assert_field("/total", 3);
    repo.why("fuzz:b")
        .assert_stdout_has("fuzz:b is affected")
        .assert_stdout_has("it failed with these inputs");
    assert_eq!(repo.records("start").len(), 4);
}

#[test]
fn the_scan_gives_each_workspace_its_own_files_and_its_own_failures() {
    let repo = two_workspaces("").scanning();
    repo.edit(FUZZ_LIB);
    repo.write("fuzz/corpus.bin", "");
    repo.downwind("affected --base main").assert_lines(&["fuzz:b"]);
    repo.discard_changes();
    repo.edit("crates/b/src/lib.rs");
    repo.downwind("affected --base main").assert_lines(&["b"]);

    repo.replace(A_LIB, "{ 1 }", "{ 2 }");
    repo.test().assert_code(1);
    repo.commit_to_base();
    repo.test().assert_code(1).assert_cause("fuzz:b", "red").assert_skipped("b", "unchanged");
}

#[test]
fn patterns_units_and_tasks_name_a_workspace_by_its_folder() {
    let repo = two_workspaces(
        "[units.slow]\ncrates = ['fuzz:*']\ntest = 'true'\n[tasks.list]\nrun = 'echo \"${PWD##*/}\"'",
    );
    repo.test_with("--all b").assert_code(0).assert_journal(&["b:unit"]);
    repo.test_with("--all slow")
        .assert_journal(&["fuzz:b"])
        .assert_field("/units/0/commands/0/id", "unit:slow");
    repo.downwind("run --all").assert_lines(&["repo -p a -p b", "fuzz -p b"]);
    repo.downwind("affected --all --exclude fuzz:b").assert_lines(&["a", "b"]);
    repo.downwind(["affected", "--all", "--exclude", "b", "--exec", "echo ${PWD##*/}"])
        .assert_lines(&["repo -p a", "fuzz -p b"]);
    repo.downwind("affected --all --format args").assert_code(2).assert_stderr_has("--exec");
    repo.downwind("affected --all --format args fuzz:*").assert_lines(&["-p b"]);
    repo.downwind("test --all fuzz:c").assert_code(2).assert_stderr_has("no target matches");
}

#[test]
fn one_plan_and_one_gate_cover_them_all() {
    let repo = two_workspaces("");
    let planned = Planned::new(&repo, "--all --shards 3");
    let mut shards = planned.shards();
    shards.sort();
    assert_eq!(shards, ["a", "b", "fuzz:b"]);
    planned.run_all(&repo).gate(&repo, "").assert_success();
    assert_eq!(repo.take_journal(), ["a:unit", "b:unit", "fuzz:b"]);
    assert_eq!(Planned::new(&repo, "--all").shards(), [""; 0]);

    repo.replace(A_LIB, "{ 1 }", "{ 2 }");
    let planned = Planned::new(&repo, "--base main");
    assert_eq!(planned.shards(), ["a fuzz:b"]);
    let result: Value =
        repo.downwind(format!("test {} --shard 1 --format json", planned.files())).json();
    assert_eq!(result["targets"][1]["id"], "fuzz:b");
    planned.gate(&repo, "").assert_code(1).assert_stderr_has("Shard 1 failed: fuzz:b");
}

#[test]
fn a_list_that_cannot_be_followed_is_refused_at_its_line() {
    let repo = two_workspaces("");
    for (list, cause) in [
        ("'.', 'fuz'", "there is no workspace in this folder"),
        ("'.', '../elsewhere'", "no folder in the repository"),
        ("'.', 'fuzz', './fuzz/'", "listed twice"),
    ] {
        repo.write("downwind.toml", format!("workspaces = [{list}]"));
        repo.downwind("affected --all")
            .assert_code(2)
            .assert_stderr_has(cause)
            .assert_stderr_has("downwind.toml:1");
    }
    repo.write(
        "downwind.toml",
        "workspaces = ['.', 'fuzz']\n[units.both]\ncrates = ['a', 'fuzz:b']",
    );
    repo.downwind("affected --all").assert_code(2).assert_stderr_has("one unit for each workspace");
}

#[test]
fn a_workspace_that_is_not_listed_answers_for_itself() {
    let repo = two_workspaces("");
    repo.write("downwind.toml", "workspaces = ['.']");
    repo.downwind("affected --all").assert_lines(&["a", "b"]);
    repo.at("fuzz/b").downwind("affected --all").assert_lines(&["b"]);
}

#[test]
fn a_second_build_system_in_the_folder_is_never_left_out_in_silence() {
    let repo = Workspace::new().with(switched("a")).file("MODULE.bazel", "").unverified().build();
    repo.downwind("affected --all")
        .assert_lines(&["a"])
        .assert_stderr_has("leaves out the bazel workspace");
    repo.write("downwind.toml", "build_system = 'cargo'");
    assert!(!repo.downwind("affected --all").assert_lines(&["a"]).stderr.contains("leaves out"));
    repo.write("downwind.toml", "build_system = 'make'");
    repo.downwind("affected --all").assert_code(2).assert_stderr_has("one of cargo, bazel");
}
