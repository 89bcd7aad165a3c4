//! The store through the command line: upkeep, failures, concurrent runs and kills.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Instant;
use std::{fs, thread};

use downwind_testkit::{Repo, Workspace};
use rusqlite::Connection;
use serde_json::Value;

use crate::fixtures::{A_LIB, switched, table, trusting, with_a_green};

fn with_named_store(config: &str) -> (Repo, PathBuf) {
    let repo = trusting(Workspace::new().with(switched("a")).with(switched("b")), config).build();
    let store = repo.scratch_folder().join("store");
    (repo.with_env("DOWNWIND_STORE", &store), store)
}

#[test]
fn a_mistyped_store_is_named_and_not_created() {
    let (repo, store) = with_named_store("");
    for (command, code) in [("stats", 0), ("prune", 0), ("export", 0), ("forget a", 2)] {
        repo.downwind(format!("store {command}"))
            .assert_code(code)
            .assert_stderr_has("no store at");
    }
    assert!(!store.exists());
}

fn count(repo: &Repo, name: &str) -> u64 {
    repo.downwind("store stats --format json").assert_success().json::<Value>()[name]
        .as_u64()
        .unwrap()
}

/// `spoil` gets a store with a green for `a`, and gives something to hold while it is used.
fn is_a_miss_with_one_warning(spoil: fn(&Path) -> Option<Connection>, cause: &str) {
    let (repo, store) = with_named_store("[store]\ntimeout = '3s'");
    repo.edit(A_LIB);
    repo.test().assert_code(0);
    let _held = spoil(&store);
    let results = repo.test();
    results.assert_code(0).assert_journal(&["a:unit", "b:unit"]).run.assert_stderr_has(cause);
    assert_eq!(results.run.stderr.matches("warning:").count(), 1, "{}", results.run);
}

fn after(store: &Path, statement: &str) -> Option<Connection> {
    let connection = Connection::open(store).unwrap();
    connection.execute_batch(statement).unwrap();
    Some(connection)
}

table!(is_a_miss_with_one_warning {
    a_store_that_is_no_database: |store| fs::write(store, [7; 9000]).map(|()| None).unwrap(), "not a database";
    a_store_that_is_a_folder: |store| fs::remove_file(store).and_then(|()| fs::create_dir(store)).map(|()| None).unwrap(), "cannot use";
    a_store_that_stays_locked: |store| after(store, "BEGIN IMMEDIATE"), "did not answer within 3s";
    a_store_of_a_newer_format: |store| after(store, "PRAGMA user_version = 99"), "upgrade downwind";
    a_store_with_a_damaged_record: |store| after(store, "UPDATE marks SET record = '{'"), "damaged";
});

#[test]
fn an_unknown_kind_of_store_is_a_miss_that_shows_no_password() {
    let results =
        with_a_green(switched("a"), "").test_with("--all --store gopher://me:hunter2@127.0.0.1/x");
    results.assert_code(0).assert_journal(&["a:unit"]).run.assert_stderr_has("gopher://");
    assert!(!results.run.stderr.contains("hunter2"));
}

#[test]
fn upkeep_refuses_a_newer_store_and_leaves_it_as_it_is() {
    let (repo, store) = with_named_store("");
    repo.test_with("--all").assert_code(0);
    drop(after(&store, "PRAGMA user_version = 99"));
    let before = fs::read(&store).unwrap();
    for command in ["stats", "prune", "forget --all", "export"] {
        repo.downwind(format!("store {command}")).assert_code(2).assert_stderr_has("format 99");
    }
    assert_eq!(fs::read(&store).unwrap(), before);
}

#[test]
fn a_store_inside_the_checkout_is_no_input() {
    let repo = trusting(Workspace::new().with(switched("a")), "").build();
    repo.test_with("--all --store results.db").assert_journal(&["a:unit"]);
    repo.test_with("--all --store results.db").assert_skipped("a", "green");
    repo.affected_with("--base main --store results.db").assert_mapped(&[]);
}

#[test]
fn an_export_does_not_replace_the_store() {
    let (repo, store) = with_named_store("");
    repo.test_with("--all").assert_code(0);
    let run = repo.downwind(["store", "export", store.to_str().unwrap()]);
    run.assert_code(2).assert_stderr_has("is the store itself");
    assert_eq!(count(&repo, "greens"), 4);
}

#[test]
fn greens_can_be_moved_forgotten_and_pruned() {
    let (repo, _) = with_named_store("");
    repo.test_with("--all").assert_code(0);
    let export = repo.scratch_folder().join("export.jsonl");
    repo.downwind(["store", "export", export.to_str().unwrap()]).assert_success();

    let repo = repo.with_env("DOWNWIND_STORE", repo.scratch_folder().join("second"));
    for _ in 0..2 {
        repo.downwind(["store", "import", export.to_str().unwrap()]).assert_success();
    }
    assert_eq!([count(&repo, "greens"), count(&repo, "runs"), count(&repo, "checks")], [4, 1, 4]);
    repo.downwind("store forget a").assert_stderr_has("Removed 2 greens");
    repo.test_with("--all").assert_journal(&["a:unit"]).assert_skipped("b", "green");

    repo.downwind("store prune").assert_stderr_has("Removed 0 records");
    let later = repo.with_env("DOWNWIND_CLOCK", "2100-01-01T00:00:00Z");
    later.downwind("store prune --keep 5000w").assert_success();
    assert_eq!([count(&repo, "greens"), count(&repo, "runs")], [0, 2]);
    later.downwind("store prune").assert_success();
    assert_eq!(count(&repo, "runs"), 0);
}

/// A unit of one quick command, so that a run spends its time on the store.
fn with_quick_runs() -> (Repo, PathBuf) {
    with_named_store("[units.quick]\npaths = ['crates']\ntest = 'true'\n[store]\ntimeout = '60s'")
}

pub fn assert_whole(store: &Path) {
    let verdict: String = Connection::open(store)
        .unwrap()
        .query_row("PRAGMA integrity_check", [], |row| row.get(0))
        .unwrap();
    assert_eq!(verdict, "ok");
}

#[test]
fn eight_concurrent_runs_lose_no_record() {
    let (repo, store) = with_quick_runs();
    thread::scope(|scope| {
        for salt in 0..8 {
            let repo = repo.with_env("DOWNWIND_SALT", salt.to_string());
            scope.spawn(move || {
                let results = repo.test_with("quick --all");
                assert!(!results.assert_code(0).run.stderr.contains("warning"), "{}", results.run);
            });
        }
    });
    assert_whole(&store);
    assert_eq!(["start", "check", "end"].map(|kind| repo.records(kind).len()), [8; 3]);
    assert_eq!(repo.records("mark").iter().filter(|result| result["step"].is_null()).count(), 8);
}

#[test]
fn fifty_random_kills_leave_the_store_whole() {
    let (repo, store) = with_quick_runs();
    let run = |salt: u32| {
        let mut command =
            repo.with_env("DOWNWIND_SALT", salt.to_string()).downwind_command("test quick --all");
        command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    };
    let mut rng = fastrand::Rng::with_seed(1);
    for round in 0..5 {
        let start = Instant::now();
        assert!(run(1000 + round).wait().unwrap().success());
        let length = start.elapsed();
        for kill in 0..10 {
            let mut victim = run(round * 10 + kill);
            thread::sleep(length.mul_f64(rng.f64()));
            victim.kill().unwrap();
            victim.wait().unwrap();
        }
        assert_whole(&store);
    }
    let [starts, results, ends] = ["start", "mark", "end"].map(|kind| repo.records(kind).len());
    assert!(
        starts > ends && results >= ends && ends >= 5,
        "{starts} starts, {results} results, {ends} ends"
    );
    let finished = repo.with_env("DOWNWIND_SALT", "1000").test_with("quick --all");
    finished.assert_field("/units/0/commands/0/proof", "green");
}
