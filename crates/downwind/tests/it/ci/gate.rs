//! The gate is green only on a pass of every planned shard.

use std::fs;

use downwind_testkit::{Crate, Repo, Runner, Workspace};
use serde_json::json;

use super::{Planned, crates, with_named_store};
use crate::fixtures::{A_LIB, B_LIB, table, trusting};

/// Two shards that have passed, and a skipped crate.
fn passed() -> (Repo, Planned) {
    let repo = crates("a b c", "").passed();
    repo.edit(A_LIB);
    repo.edit(B_LIB);
    let planned = Planned::new(&repo, "--base main --shards 2");
    planned.run_all(&repo);
    (repo, planned)
}

#[test]
fn the_gate_needs_no_store_or_checkout_and_says_what_ran_and_why() {
    let (repo, planned) = passed();
    let elsewhere = repo.at(repo.scratch_folder()).with_env("DOWNWIND_STORE", "/dev/null/store");
    fs::create_dir(planned.path("results/deep")).unwrap();
    fs::rename(planned.path("results/shard-1.json"), planned.path("results/deep/any.json"))
        .unwrap();
    planned
        .gate(&elsewhere, "--summary summary.md --junit junit.xml")
        .assert_success()
        .assert_lines(&[]);
    let summary = elsewhere.read("summary.md");
    for line in [
        "## downwind: passed",
        "- `a`: passed; `crates/a/src/lib.rs changed`",
        "- `c`: unchanged since the base",
    ] {
        assert!(summary.lines().any(|written| written == line), "{line} in {summary}");
    }
    let junit = elsewhere.read("junit.xml");
    for part in [
        "failures=\"0\" errors=\"0\"",
        "classname=\"a::lib\"",
        "classname=\"b::lib\"",
        "<skipped message=\"unchanged\"",
    ] {
        assert!(junit.contains(part), "{part} in {junit}");
    }
}

table!(is_red {
    a_missing_result_is_red: |planned| fs::remove_file(planned.path(RESULT)).unwrap(), "Shard 2 is missing";
    a_cut_result_is_red: |planned| fs::write(planned.path(RESULT), "{\"schema\":1,\"pl").unwrap(), "is no result";
    a_damaged_result_beside_a_pass_is_red: |planned| fs::write(planned.path("results/shard-2.retry.json"), "{").unwrap(), "is damaged";
    a_copy_of_another_shards_result_is_red: |planned| { fs::copy(planned.path("results/shard-1.json"), planned.path(RESULT)).unwrap(); }, "Shard 2 is missing";
    a_cancelled_result_is_red: |planned| planned.edit(RESULT, |result| result["ending"] = json!("cancelled")), "was cancelled";
    a_pass_of_nothing_is_red: |planned| planned.edit(RESULT, |result| result["checks"] = json!([])), "no pass for some";
    a_plan_that_lost_a_shard_is_red: |planned| planned.edit("plan.json", |plan| { plan["shards"].as_array_mut().unwrap().remove(0); }), "lost a shard";
    a_skip_with_no_proof_is_red: |planned| planned.edit("plan.json", |plan| plan["skipped"][0]["proof"] = json!(null)), "has no proof";
    an_empty_plan_file_is_red: |planned| fs::write(planned.path("plan.json"), "").unwrap(), "cannot read the plan";
});

const RESULT: &str = "results/shard-2.json";

/// Like [`passed`], but the shards run commands, so nothing is compiled.
fn passed_commands() -> (Repo, Planned) {
    let unit = |name| format!("[units.{name}]\npaths = ['web']\ntest = 'true'\n");
    let repo = crates("a", &(unit("one") + &unit("two"))).passed();
    repo.write("web/app.js", "");
    let planned = Planned::new(&repo, "--base main --shards 2");
    planned.run_all(&repo);
    (repo, planned)
}

fn is_red(damage: fn(&Planned), cause: &str) {
    let (repo, planned) = passed_commands();
    damage(&planned);
    let junit = planned.path("junit.xml");
    let gate = planned.gate(&repo, &format!("--junit {}", junit.display()));
    gate.assert_code(1).assert_stderr_has(cause).assert_stdout_has("## downwind: failed");
    assert!(fs::read_to_string(junit).unwrap().contains("<error"));
}

#[test]
fn the_results_of_an_earlier_plan_of_the_same_content_are_stale() {
    let (repo, planned) = passed_commands();
    let again = Planned::new(&repo, "--base main --shards 2 --no-cache");
    fs::rename(planned.path("results"), again.path("results")).unwrap();
    again.gate(&repo, "").assert_code(1).assert_stderr_has("stale");
}

#[test]
fn a_failed_planning_job_leaves_no_plan_to_pass() {
    let repo = crates("a", "").passed();
    repo.downwind("plan --base main --format github").assert_success();
    repo.downwind("gate").assert_success();
    repo.write("Cargo.toml", "[workspace");
    repo.downwind("plan --base main --format github").assert_code(3).assert_lines(&[]);
    repo.downwind("gate").assert_code(1);
}

#[test]
fn a_plan_from_another_ci_run_is_red() {
    let repo = crates("a", "").passed();
    let planned = Planned::new(&repo.with_env("DOWNWIND_RUN_ID", "1"), "--base main");
    planned.gate(&repo.with_env("DOWNWIND_RUN_ID", "1"), "").assert_success();
    planned.gate(&repo.with_env("DOWNWIND_RUN_ID", "2"), "").assert_code(1);
    let from_outside_ci = Planned::new(&repo, "--base main");
    from_outside_ci.gate(&repo.with_env("DOWNWIND_RUN_ID", "2"), "").assert_code(1);
}

#[test]
fn with_no_run_id_the_plan_of_another_commit_is_red() {
    let repo = crates("a", "").with_env("CI", "true").passed();
    let planned = Planned::new(&repo, "--base main");
    planned.gate(&repo, "").assert_success();
    let elsewhere = repo.at(repo.scratch_folder());
    planned.gate(&elsewhere, "").assert_code(1).assert_stderr_has("DOWNWIND_RUN_ID");
    let told = elsewhere.with_env("CIRCLE_SHA1", repo.git("rev-parse HEAD").trim());
    planned.gate(&told, "").assert_success();
    repo.edit(A_LIB);
    repo.commit();
    planned.gate(&repo, "").assert_code(1).assert_stderr_has("for another commit");
}

#[test]
fn the_gate_delivers_a_red_that_missed_the_store_until_a_retry_passes() {
    let repo = with_named_store(&crates("a", ""));
    let is_green =
        || repo.downwind("why a --all").stdout.contains("lib): it passed with these inputs");
    repo.test_with("--all").assert_code(0);
    let planned = Planned::new(&repo, "--all --no-cache");

    repo.set_switch("a", true);
    let cut_off = with_named_store(&repo).with_env("DOWNWIND_ATTEMPT", "1");
    planned.run(&cut_off, 1).assert_code(1);
    fs::rename(planned.path("results/shard-1.json"), planned.path("results/first.json")).unwrap();
    assert!(is_green());
    planned.gate(&repo, "").assert_code(1);
    assert!(!is_green());

    repo.set_switch("a", false);
    planned.run(&repo.with_env("DOWNWIND_ATTEMPT", "2"), 1).assert_success();
    planned.gate(&repo, "").assert_success().assert_stderr_has("after an attempt that failed");
    assert!(is_green());
    fs::remove_file(planned.path("results/shard-1.json")).unwrap();
    planned.gate(&repo, "").assert_code(1);
    assert!(is_green());
}

#[test]
fn a_failure_under_nextest_is_its_groups_alone_until_a_retry_passes() {
    let repo = crates("a b", "").with_runner(Runner::Nextest);
    let planned = Planned::new(&repo, "--all --group-by label");
    repo.set_switch("a", true);
    planned.run(&repo, 1).assert_code(1);
    planned.run(&repo, 2).assert_success();
    let junit = planned.path("junit.xml");
    let gate = planned.gate(&repo, &format!("--junit {}", junit.display()));
    gate.assert_code(1).assert_stderr_has("Shard 1 failed: a").assert_stdout_has("- `b`: passed");
    assert!(fs::read_to_string(junit).unwrap().contains("assertion failed"));
    assert!(!repo.downwind("store export").stdout.contains("assertion failed"));
    planned.gate(&repo, "--group a").assert_code(1);
    planned.gate(&repo, "--group b").assert_success();

    repo.set_switch("a", false);
    planned.run_all(&repo).gate(&repo, "").assert_success();
    assert_eq!(repo.journal(), ["a:unit", "a:unit", "b:unit"]);
}

#[test]
fn a_group_with_nothing_to_run_passes_and_a_mistyped_one_does_not() {
    let repo = crates("a b", "").passed();
    let run = repo.downwind("plan --base main --group-by label --runner A=gpu");
    let planned = Planned::of(&repo, run.assert_stderr_has("\"A\", which is no group"));
    planned.gate(&repo, "--group a").assert_success();
    planned.gate(&repo, "--group A").assert_code(2).assert_stderr_has("[\"a\", \"b\"]");
}

#[test]
fn a_secret_that_a_test_prints_under_nextest_reaches_no_result_file() {
    let leak = r#"let value = |name| std::env::var(name).unwrap();
        panic!("it is {} {:?} {}", value("GH_PAT"), value("PEM"), value("OF_UNIT"));"#;
    let workspace = Workspace::new().with(Crate::lib("a").test(leak)).unverified();
    let config = "[units.u]\ncrates = ['a']\nenv = { OF_UNIT = 'hunter2' }";
    let repo = trusting(workspace, config).build().with_runner(Runner::Nextest);
    let repo = repo.with_env("GH_PAT", "s3cret<1>").with_env("PEM", "a\ns3cret\"2\nz");
    let planned = Planned::new(&repo, "--all");
    planned.run(&repo, 1).assert_code(1);
    for file in ["results/shard-1.json", "results/shard-1.xml"] {
        let text = fs::read_to_string(planned.path(file)).unwrap();
        assert!(text.contains("it is ***"), "{text}");
        assert!(!text.contains("s3cret") && !text.contains("hunter2"), "{text}");
    }
}

#[test]
fn one_gate_judges_several_plans() {
    let a = downwind_testkit::Crate::lib("a")
        .feature("odd", &[])
        .unit_test(r#"assert!(!cfg!(feature = "odd"));"#);
    let repo = downwind_testkit::Workspace::new().with(a).build();
    let files = repo.scratch_folder().display().to_string();
    for (name, args) in
        [("plain", "--locked"), ("release", "--offline --lib"), ("odd", "--features odd")]
    {
        repo.downwind(format!("plan --all --plan {files}/{name}.json -- {args}")).assert_success();
        repo.downwind(format!(
            "test --plan {files}/{name}.json --shard 1 --results {files}/results/{name}"
        ));
    }
    let gate = |other: &str| {
        repo.downwind(format!(
            "gate --results {files}/results --plan {files}/plain.json --plan {files}/{other}.json"
        ))
    };
    gate("release").assert_success().assert_stderr_has("Passed: 2 of 2 plans passed");
    gate("odd").assert_code(1).assert_stderr_has("odd.json:\nShard 1 failed: a");
    gate("absent").assert_code(1).assert_stderr_has("FAILED: 1 of 2 plans passed");
}

#[test]
fn a_shard_names_the_part_in_which_its_keys_differ_from_the_plans() {
    let repo = downwind_testkit::Workspace::new().with(downwind_testkit::Crate::lib("a")).build();
    repo.downwind("plan --all --plan downwind-plan.json").assert_success();
    let shard = repo
        .with_env("RUSTFLAGS", "--cfg odd")
        .downwind("test --plan downwind-plan.json --shard 1");
    shard.assert_success().assert_stderr_has("differ from the plan's in variable RUSTFLAGS,");
}
