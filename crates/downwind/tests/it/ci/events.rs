//! The base that each CI event gives.

use downwind_testkit::{Crate, Repo, Workspace};
use serde_json::json;

use super::{Planned, crates, on_github, pull_request, push_to_main, with_named_store};
use crate::fixtures::{A_LIB, B_LIB, switched, trusting};

const NO_COMMIT: &str = "0000000000000000000000000000000000000000";

/// A repository on `main`, whose first push has passed, and that commit.
fn passed_main() -> (Repo, String) {
    let repo = with_named_store(&crates("a b c", ""));
    repo.git("checkout --quiet main");
    push_to_main(&repo, NO_COMMIT).test_with("").assert_journal(&["a:unit", "b:unit", "c:unit"]);
    let commit = repo.git("rev-parse HEAD").trim().to_owned();
    (repo, commit)
}

fn queued(repo: &Repo, base: &str, target: &str) -> Repo {
    let group = json!({ "base_sha": base, "base_ref": format!("refs/heads/{target}") });
    on_github(
        repo,
        "merge_group",
        "refs/heads/gh-readonly-queue/main/pr-2",
        json!({ "merge_group": group }),
    )
}

fn edited(repo: &Repo, path: &str) -> String {
    repo.edit(path);
    repo.commit()
}

#[test]
fn a_queue_entry_answers_for_the_untested_entry_below_it() {
    let (repo, _) = passed_main();
    repo.git("checkout --quiet --detach");
    let below = edited(&repo, A_LIB);
    edited(&repo, B_LIB);
    repo.set_switch("a", true);
    let results = queued(&repo, &below, "main").test_with("");
    results.assert_code(1).assert_journal(&["a:unit", "b:unit"]).assert_skipped("c", "unchanged");
}

#[test]
fn a_release_branch_is_the_base_of_what_targets_it() {
    let (repo, _) = passed_main();
    repo.git("checkout --quiet -b release");
    let tip = edited(&repo, A_LIB);
    repo.git("checkout --quiet -b fix");
    edited(&repo, B_LIB);
    let clone = repo.cloned("");
    pull_request(&clone, "acme/app", "fix", "release").affected_with("").assert_mapped(&["b"]);
    pull_request(&clone, "acme/app", "fix", "release")
        .affected_with("--base main")
        .assert_mapped(&["a", "b"]);

    queued(&clone, &tip, "release").affected_with("").assert_mapped(&["a", "b"]);
    clone.git(["checkout", "--quiet", &tip]);
    queued(&clone, NO_COMMIT, "release").test_with("").assert_code(0);
    clone.git("checkout --quiet fix");
    queued(&clone, &tip, "release").affected_with("").assert_mapped(&["b"]);
}

#[test]
fn a_force_push_falls_back_on_its_own_history() {
    let (repo, _) = passed_main();
    edited(&repo, A_LIB);
    let forced = push_to_main(&repo, &"1".repeat(40));
    forced.affected_with("").assert_mapped(&["a"]);
    with_named_store(&forced).affected_with("").assert_unknown();
}

#[test]
fn only_a_green_gate_makes_a_sharded_commit_a_base() {
    let (repo, first) = passed_main();
    let second = edited(&repo, A_LIB);
    let pushed = push_to_main(&repo, &first).with_env("GITHUB_RUN_ID", "1");
    let planned = Planned::new(&pushed, "");
    planned.gate(&pushed, "").assert_code(1);
    planned.run_all(&pushed);
    edited(&repo, B_LIB);
    push_to_main(&repo, &second).affected_with("").assert_mapped(&["a", "b"]);
    planned.gate(&pushed, "").assert_success();
    push_to_main(&repo, &second).affected_with("").assert_mapped(&["b"]);
}

#[test]
fn a_schedule_runs_everything() {
    let (repo, _) = passed_main();
    let nightly = on_github(&repo, "schedule", "refs/heads/main", json!({}));
    nightly.test_with("").assert_journal(&["a:unit", "b:unit", "c:unit"]);
}

#[test]
fn a_pass_with_another_config_or_value_of_a_variable_that_a_test_reads_is_no_base() {
    let reader = Crate::lib("a").test(r#"let _ = std::env::var("BACKEND");"#);
    let repo =
        with_named_store(&trusting(Workspace::new().with(reader).with(switched("b")), "").build())
            .scanning();
    repo.git("checkout --quiet main");
    push_to_main(&repo, NO_COMMIT).with_env("BACKEND", "sqlite").test_with("").assert_code(0);
    let pushed = push_to_main(&repo, repo.git("rev-parse HEAD").trim());
    edited(&repo, B_LIB);
    pushed.with_env("BACKEND", "postgres").affected_with("").assert_everything();
    let pushed = pushed.with_env("BACKEND", "sqlite");
    pushed.affected_with("").assert_mapped(&["b"]);
    let config = repo.scratch_folder().join("full.toml");
    std::fs::write(&config, "[units.all]\ncrates = ['a']\nenv = { FULL = '1' }").unwrap();
    pushed.affected_with(format!("--config {}", config.display())).assert_everything();
}

#[test]
fn a_shard_in_another_environment_makes_no_base_and_its_reds_reach_the_next_plan() {
    let (repo, first) = passed_main();
    let second = edited(&repo, A_LIB);
    let pushed = push_to_main(&repo, &first);
    let gpu = repo.with_env("DOWNWIND_IMAGE", "gpu");
    Planned::new(&pushed, "").run_all(&gpu).gate(&pushed, "").assert_success();
    edited(&repo, B_LIB);
    push_to_main(&repo, &second).affected_with("").assert_mapped(&["a", "b"]);

    repo.set_switch("c", true);
    Planned::new(&repo, "c --all --no-cache").run(&gpu, 1).assert_code(1);
    assert_eq!(Planned::new(&repo, "c --base HEAD").shards(), ["c"]);
}

#[test]
fn in_ci_the_head_is_never_its_own_base() {
    let repo = crates("a b", "");
    repo.git("checkout --quiet -b fix");
    edited(&repo, A_LIB);
    let clone = repo.cloned("");
    clone.git("tag origin/main");
    pull_request(&clone, "acme/app", "fix", "main").affected_with("").assert_mapped(&["a"]);

    repo.git("branch --force main");
    pull_request(&repo, "other/app", "main", "main").affected_with("").assert_everything();
    repo.write("notes.md", "A stray file.");
    repo.affected_with("").assert_mapped(&[]);
    repo.with_env("CI", "true").affected_with("").assert_everything();
}
