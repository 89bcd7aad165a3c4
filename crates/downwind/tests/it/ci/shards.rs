//! What a shard takes from its plan, and what it refuses.

use std::fs;

use downwind_testkit::{Workspace, write_program};
use serde_json::{Value, json};

use super::{Planned, crates};
use crate::fixtures::{A_LIB, switched, trusting};

#[test]
fn a_shard_runs_only_its_own_targets_and_needs_no_base() {
    let repo = crates("a b", "");
    let planned = Planned::new(&repo, "--all --shards 2");
    let shallow = repo.cloned("--depth 1");
    let index = planned.shard_of("b");
    let result: Value =
        shallow.downwind(format!("test {} --shard {index} --format json", planned.files())).json();
    assert_eq!(repo.journal(), ["b:unit"]);
    assert_eq!((&result["ending"], &result["shard"]), (&json!("passed"), &json!(index)));
    assert_eq!(result["targets"].as_array().unwrap().len(), 1);
    let file = fs::read(planned.path(&format!("results/shard-{index}.json"))).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&file).unwrap(), result);
}

#[test]
fn a_shard_refuses_other_files_another_commit_or_another_toolchain() {
    let repo = crates("a", "");
    let planned = Planned::new(&repo, "--all");
    let refuses = |repo, cause| {
        planned.run(repo, 1).assert_code(2).assert_stderr_has(cause);
        planned.gate(repo, "").assert_code(1).assert_stderr_has(cause);
    };
    let rustc = repo.scratch_folder().join("rustc");
    write_program(
        &rustc,
        "#!/bin/sh\nrustc \"$@\" || exit\n[ \"$1\" != -vV ] || echo 'patched: yes'\n",
    );
    let other_toolchain = repo.with_env("RUSTC", &rustc);
    refuses(&other_toolchain, "the toolchain differs");
    repo.edit(A_LIB);
    refuses(&repo, "files in this checkout differ");
    repo.commit();
    refuses(&repo, "the plan is for the commit");
    assert_eq!(repo.journal(), [""; 0]);
}

#[test]
fn a_shard_repeats_the_plans_folder_arguments_and_mode() {
    let a = switched("a").feature("x", &[]).test("assert!(cfg!(feature = \"x\"));");
    let repo = trusting(Workspace::new().with(a).below("rust"), "").build().scanning();
    let top = repo.at(repo.git("rev-parse --show-toplevel").trim());
    let planned = Planned::new(&top.at("rust"), "--base main --shadow -- --features x");
    let other = top.downwind(format!("test {} --shard 1 -- --all-features", planned.files()));
    other.assert_code(2).assert_stderr_has("differ from those that the plan");
    planned.run_all(&top).gate(&top, "").assert_success().assert_stdout_has("but for shadow mode");
    let checks = repo.records("check");
    assert!(
        checks
            .iter()
            .all(|check| check["proof"] == "unchanged" && check["result"]["status"] == "passed")
    );
    assert_eq!(repo.journal(), ["a:unit"]);
}

#[test]
fn a_shard_names_the_flags_that_its_plan_overrules() {
    let repo = crates("a", "");
    let planned = Planned::new(&repo, "--all");
    let run =
        repo.downwind(format!("test {} --shard 1 --mode precise --base gone", planned.files()));
    run.assert_success()
        .assert_stderr_has("`--mode` has no effect")
        .assert_stderr_has("`--base` has");
}

#[test]
fn a_plan_keeps_no_credentials_so_its_shards_need_them_again() {
    let repo = crates("a", "");
    let args = "-- --config env.API_TOKEN='s3cret'";
    let planned = Planned::new(&repo, format!("--all {args}"));
    assert!(!planned.plan.to_string().contains("s3cret"));
    planned.run(&repo, 1).assert_code(2).assert_stderr_has("repeat them after `--`");
    repo.downwind(format!("test {} --shard 1 {args}", planned.files())).assert_success();

    let plan_file = planned.path("pipeline-plan.json");
    let pipeline = format!("plan --all --format gitlab --plan {} {args}", plan_file.display());
    repo.downwind(pipeline.as_str()).assert_code(2).assert_stderr_has("set DOWNWIND_SHARD_ARGS");
    let job = repo.with_env("DOWNWIND_SHARD_ARGS", r#"--config "env.API_TOKEN='s3cret'""#);
    job.downwind(pipeline.as_str()).assert_success();
    planned.run(&job, 1).assert_success();
}

#[test]
fn commands_and_gates_are_planned_too() {
    let workspace =
        Workspace::new().with(downwind_testkit::Crate::bin("tool")).file("web/app.js", "");
    let config = "[units.ui]\npaths = ['web']\ntest = 'echo ui >> \"$FIXTURE_JOURNAL\"'";
    let repo = trusting(workspace, config).build();
    let planned = Planned::new(&repo, "--all --group-by unit");
    assert_eq!(planned.groups(), ["default: tool", "gates: tool", "ui: unit:ui"]);
    planned.run_all(&repo).gate(&repo, "").assert_success();
    assert_eq!(repo.journal(), ["ui"]);
    assert_eq!(Planned::new(&repo, "--all").shards(), [""; 0]);
}

#[test]
fn a_plan_as_windows_saves_it_works_and_a_newer_one_is_refused() {
    let repo = crates("a", "");
    let planned = Planned::new(&repo, "--all");
    let saved = format!("\u{feff}{:#} \n", planned.plan).replace('\n', "\r\n");
    fs::write(planned.path("plan.json"), saved).unwrap();
    planned.run_all(&repo);
    fs::write(planned.path("plan.json"), "{\"schema\": 2}").unwrap();
    planned.run(&repo, 1).assert_code(2).assert_stderr_has("it has schema 2");
}

#[test]
fn the_artifacts_that_gitlab_brings_into_a_shards_checkout_are_no_change() {
    let repo = crates("a", "");
    let pipeline = repo.downwind("plan --all --format gitlab").assert_success().stdout.clone();
    repo.write("downwind-pipeline.yml", pipeline);
    repo.downwind("test --plan downwind-plan.json --shard 1").assert_success();
}

#[test]
fn a_cargo_home_in_the_checkout_is_no_change_and_no_input() {
    let a = switched("a").manifest("[dependencies]\nthird = '1'");
    let repo =
        trusting(Workspace::new().published(downwind_testkit::Crate::lib("third")).with(a), "")
            .build();
    let in_job = || {
        let job = repo.cloned("");
        let copy = ["-c", "mkdir .cargo && cp \"$CARGO_HOME/config.toml\" .cargo"];
        downwind_testkit::Run::of(job.command("sh").args(copy)).assert_success();
        job.with_env("CARGO_HOME", job.path(".cargo"))
            .with_env("DOWNWIND_STORE", repo.path("../store"))
    };
    let planned = Planned::new(&in_job(), "--all");
    let run = planned.run(&in_job(), 1);
    assert!(!run.assert_success().stderr.contains("warning"), "{run}");
    assert_eq!(Planned::new(&in_job(), "--all").shards(), [""; 0]);
}
