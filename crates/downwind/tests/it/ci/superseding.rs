//! A run gives way to a newer one of its pull request.

use std::fs::File;
use std::process::Stdio;

use downwind_testkit::{Crate, Repo, Runner, Workspace};

use super::{Planned, pull_request};
use crate::blocking::{blocking, wait_until};
use crate::fixtures::{switched, trusting, with_each_runner};

fn run_number(repo: &Repo, number: &str) -> Repo {
    let repo = pull_request(repo, "acme/app", "fix", "main");
    repo.with_env("GITHUB_RUN_ID", number).with_env("GITHUB_RUN_NUMBER", number)
}

with_each_runner!(a_superseded_shard_ends_its_children_and_keeps_its_finished_greens);

fn a_superseded_shard_ends_its_children_and_keeps_its_finished_greens(runner: Runner) {
    let workspace = Workspace::new().with(switched("a")).with(Crate::lib("z").test(&blocking()));
    let repo = trusting(workspace, "").build().with_runner(runner);
    let lock_path = repo.scratch_folder().join("lock");
    let scratch = repo.scratch_folder();
    let lock = File::create(&lock_path).unwrap();
    // With one test at a time, that of `a` is over once the other blocks.
    let repo = repo
        .with_env("LOCK", lock_path)
        .with_env("TMPDIR", &scratch)
        .with_env("NEXTEST_TEST_THREADS", "1");

    let old = run_number(&repo, "2");
    let planned = Planned::new(&old, "--all");
    let mut shard = old.downwind_command(format!("test {} --shard 1", planned.files()));
    let mut shard =
        shard.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the fixture blocks", || repo.journal().len() == 2);
    planned.gate(&old, "").assert_code(1).assert_stderr_has("was cancelled");

    Planned::new(&run_number(&repo, "3"), "--all");
    wait_until("the shard ends", || shard.try_wait().unwrap().is_some());
    assert_eq!(shard.wait().unwrap().code(), Some(1));
    wait_until("its children end", || lock.try_lock().is_ok());
    planned.gate(&old, "").assert_code(1).assert_stderr_has("superseded");
    assert_eq!(Planned::new(&run_number(&repo, "4"), "--all").shards(), ["z"]);
    assert_eq!(std::fs::read_dir(scratch).unwrap().count(), 0);
}

#[test]
fn a_run_does_not_give_way_to_an_older_one_or_to_its_own_pipeline() {
    let repo = trusting(Workspace::new().with(switched("a")), "").build();
    let planned = Planned::new(&run_number(&repo, "2"), "--all");
    for number in ["1", "2"] {
        Planned::new(&run_number(&repo, number), "--all");
    }
    planned.run_all(&run_number(&repo, "2"));
}
