//! `init`. The CI crate's tests check the pipelines themselves.

use downwind_testkit::{Repo, Workspace};

use super::{Planned, crates};
use crate::fixtures::switched;

const CHOICES: &str = "--store s3://results/ci --share true";
const WORKFLOW: &str = ".github/workflows/downwind.yml";

fn is_untouched(repo: &Repo) -> bool {
    repo.git("status --porcelain").is_empty()
}

#[test]
fn init_makes_the_user_choose_a_lasting_store_and_whom_to_trust() {
    let repo = crates("a", "");
    for (args, hint) in [
        ("--store s3://results/ci", "--share false"),
        ("--store results.db --share true", "does not outlive"),
        ("--store clickhouse+https://me:s3cret@db.test/ci --share true", "holds credentials"),
    ] {
        let run = repo.downwind(format!("init --ci github {args}"));
        assert!(!run.assert_code(2).assert_stderr_has(hint).stderr.contains("s3cret"));
    }
    for system in ["gitlab", "buildkite"] {
        let run = repo.downwind(format!("init --ci {system}"));
        run.assert_code(2)
            .assert_stderr_has("cache")
            .assert_stderr_has("--store s3://")
            .assert_stderr_has("--share true");
    }
    assert!(is_untouched(&repo));
}

#[test]
fn the_config_that_init_writes_plans_in_shadow_mode() {
    for (system, file) in [
        ("github", WORKFLOW),
        ("gitlab", ".gitlab/downwind.yml"),
        ("buildkite", ".buildkite/downwind.sh"),
    ] {
        let repo = Workspace::new().with(switched("a")).unverified().build();
        repo.at("crates/a").downwind(format!("init --ci {system} {CHOICES}")).assert_success();
        assert!(repo.read(file).contains("s3://results/ci"));
        repo.commit_to_base();
        repo.test_with("--all").assert_code(0);
        let plan = Planned::new(&repo, "--base main --no-tasks").plan;
        assert_eq!(plan["shards"][0]["checks"][0]["cause"], "shadow");
    }
}

#[test]
fn init_keeps_the_users_config_and_replaces_no_pipeline_unasked() {
    let repo = crates("a", "branch = 'stable'\n# ours\n[units.api]\ncrates = ['a']");
    repo.write(WORKFLOW, "name: ours\n");
    repo.commit();
    repo.downwind(format!("init --ci github {CHOICES}"))
        .assert_code(2)
        .assert_stderr_has("--force");
    let out = repo.scratch_folder();
    repo.downwind(format!("init --ci github {CHOICES} --out {}", out.display())).assert_success();
    assert!(is_untouched(&repo) && out.join(WORKFLOW).exists());

    repo.downwind(format!("init --ci github {CHOICES} --force")).assert_success();
    let config = repo.read("downwind.toml");
    for part in
        ["branch = 'stable'", "# ours\n[units.api]", "shadow = true", "share = true", "[tasks.fmt]"]
    {
        assert!(config.contains(part), "{part} in {config}");
    }
    repo.downwind("plan").assert_success();
}

#[test]
fn init_does_not_guess_the_default_branch() {
    let repo = crates("a", "");
    repo.git("branch --move main trunk");
    let init = format!("init --ci github {CHOICES}");
    repo.downwind(&*init).assert_code(2).assert_stderr_has("--branch NAME");
    repo.downwind(format!("{init} --branch trunk")).assert_success();
    assert!(repo.read(WORKFLOW).contains("branches: [\"trunk\"]"));
}

#[test]
fn init_finds_the_workspaces_and_what_they_need() {
    let alone = "[package]\nname = 'x'\nversion = '1.0.0'\n[lib]\npath = 'lib.rs'\n[workspace]";
    let repo = Workspace::new().with(switched("a")).below("rust").unverified().build();
    for folder in ["fuzz", "crates/a/tests/fixtures/app"] {
        repo.write(format!("{folder}/Cargo.toml"), alone);
        repo.write(format!("{folder}/lib.rs"), "");
    }
    repo.write(".config/nextest.toml", "");
    repo.write(".gitattributes", "*.png filter=lfs\n");
    repo.commit();
    repo.at("crates/a").downwind("init --ci github").assert_success();

    let top = repo.at(repo.git("rev-parse --show-toplevel"));
    let workflow = top.read(WORKFLOW);
    for part in ["downwind -C './rust' plan", "./rust/fuzz/target", "get.nexte.st", "lfs: true"] {
        assert!(workflow.contains(part), "{part} in {workflow}");
    }
    top.downwind("-C rust affected --all").assert_lines(&["a", "fuzz:x"]);
}
