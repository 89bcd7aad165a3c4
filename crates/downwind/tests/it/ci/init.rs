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
        ("", "--share true"),
        ("--share true", "--store s3://"),
        ("--store s3://results/ci", "--share false"),
        ("--store results.db --share true", "does not outlive"),
        ("--store clickhouse+https://me:s3cret@db.test/ci --share true", "holds credentials"),
    ] {
        let run = repo.downwind(format!("init --ci github {args}"));
        assert!(!run.assert_code(2).assert_stderr_has(hint).stderr.contains("s3cret"));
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
        let plan = Planned::new(&repo, "--base main").plan;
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
    for part in ["branch = 'stable'", "# ours\n[units.api]", "shadow = true", "share = true"] {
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
