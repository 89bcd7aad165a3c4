//! A pull request's whole life, over four runners and a shared store.

use std::thread;

use downwind_testkit::{ClickHouse, Minio, Repo, SharedStore};

use super::{Planned, crates, pull_request, push_to_main};

fn four_shards_pass_and_are_skipped_after_a_rebase<S: SharedStore>() {
    let store = S::start();
    let repo = crates("a b c d e", "share = true").with_store(&store.access());
    let job = |repo: &Repo| pull_request(&repo.cloned(""), "acme/app", "fix", "main");
    repo.git("checkout --quiet main");
    let start = repo.git("rev-parse HEAD");
    push_to_main(&repo.cloned(""), &start).downwind("test").assert_success();
    assert_eq!(repo.take_journal().len(), 5);

    repo.git("checkout --quiet feature");
    for name in ["a", "b", "c", "d"] {
        repo.edit(&format!("crates/{name}/src/lib.rs"));
    }
    repo.commit();

    let planned = Planned::new(&job(&repo), "--shards 4");
    // Their order goes by the recorded times.
    let mut shards = planned.shards();
    shards.sort();
    assert_eq!(shards, ["a", "b", "c", "d"]);
    thread::scope(|scope| {
        for (shard, runner) in (1..=4).map(|shard| (shard, job(&repo))) {
            let planned = &planned;
            scope.spawn(move || {
                let run = planned.run(&runner, shard);
                assert!(!run.assert_success().stderr.contains("warning"), "{}", run.stderr);
            });
        }
    });
    planned.gate(&job(&repo), "").assert_success();
    assert_eq!(repo.take_journal(), ["a:unit", "b:unit", "c:unit", "d:unit"]);

    repo.git("checkout --quiet main");
    repo.write("README.md", "Upstream moved on.\n");
    let before = repo.commit();
    repo.git("checkout --quiet -");
    repo.git("rebase --quiet main");
    let again = Planned::new(&job(&repo), "--shards 4");
    assert_eq!(again.shards(), [""; 0]);
    again
        .gate(&job(&repo), "")
        .assert_success()
        .assert_stdout_has("- `a`: passed with these inputs in run");

    // After the merge, the pull request's passes count for `main` too.
    repo.git("checkout --quiet -B main");
    repo.edit("crates/e/src/lib.rs");
    repo.commit();
    let merged = push_to_main(&repo.cloned(""), &before);
    let planned = Planned::new(&merged, "--shards 4");
    assert_eq!(planned.shards(), ["e"]);
    store.kill();
    planned.run_all(&merged).gate(&merged, "").assert_success();
    assert_eq!(repo.journal(), ["e:unit"]);
}

#[test]
fn on_clickhouse() {
    four_shards_pass_and_are_skipped_after_a_rebase::<ClickHouse>();
}

#[test]
fn on_minio() {
    four_shards_pass_and_are_skipped_after_a_rebase::<Minio>();
}
