//! `precise` and `fresh`.

use crate::stage::{FRESH, PRECISE, Stage, affected, causes};

pub fn precise_builds_and_runs_no_test(stage: &Stage) {
    let repo = &stage.repo;
    let blobs = stage.cache.blobs();
    repo.append("app/api.txt", "# gives the same output");
    repo.edit("app/db.txt");
    let probe = stage.probe_with("--noremote_upload_local_results", PRECISE);
    assert_eq!(causes(&probe), ["//app:db_test: Miss //app:db_test TestRunner"]);
    assert_eq!(repo.journal(), ["build //app:api", "build //app:db"]);
    assert_eq!(stage.cache.blobs(), blobs);

    // With uploads on, a server that remembers nothing finds the outputs in the cache.
    repo.discard_changes();
    repo.append("app/api.txt", "# and so does this");
    assert_eq!(affected(&stage.probe_with("", PRECISE)), [""; 0]);
    assert_eq!(affected(&stage.probe_with("", FRESH)), [""; 0]);
}

pub fn a_failed_build_blocks_its_tests(stage: &Stage) {
    stage.repo.append("app/db.txt", "does not build");
    let found = causes(&stage.probe_with("", PRECISE));
    assert_eq!(found.len(), 1, "{found:?}");
    assert!(found[0].starts_with("//app:db_test: Broken //app:db Strip"), "{found:?}");
}

pub fn fresh_looks_everything_up(stage: &Stage) {
    let fresh = stage.probe_with("", FRESH);
    let warm = stage.probe("");
    assert_eq!((affected(&fresh), affected(&warm)), (vec![], vec![]));
    // Four shards have two lookups each, and there are three libraries.
    assert_eq!((fresh.lookups.hits, warm.lookups.hits), (11, 8));
    let next = stage.repo.bazel("test //...");
    next.assert_success().assert_stderr_has("(0 packages loaded, 0 targets configured)");
    assert_eq!(stage.repo.journal(), [""; 0]);
}
