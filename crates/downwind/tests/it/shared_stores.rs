//! ClickHouse and S3 through the command line: upkeep, and servers that let a run down.

use std::time::{Duration, Instant};
use std::{fs, thread};

use downwind_testkit::{Relay, Repo, Run, SharedStore, TestResults, Workspace};
use serde_json::Value;

use crate::fixtures::{A_LIB, switched, trusting};

macro_rules! with_each_server {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn clickhouse() {
                super::$test(&downwind_testkit::ClickHouse::start());
            }

            #[test]
            fn minio() {
                super::$test(&downwind_testkit::Minio::start());
            }
        }
    )+};
}

with_each_server!(
    greens_are_shared_moved_forgotten_and_pruned,
    a_read_only_slow_or_dead_store_changes_no_verdict,
    a_store_that_is_killed_mid_run_changes_no_verdict,
);

const PATIENT: &str = "[store]\ntimeout = '60s'";

/// `a` and `b` have passed, and the store knows.
fn with_greens(server: &impl SharedStore) -> Repo {
    let workspace = Workspace::new().with(switched("a")).with(switched("b"));
    let repo = trusting(workspace, PATIENT).build().with_store(&server.access());
    assert_warnings(&repo.test_with("--all").assert_code(0).run, 0);
    repo
}

#[track_caller]
fn assert_warnings(run: &Run, count: usize) {
    assert_eq!(run.stderr.matches("warning:").count(), count, "{run}");
    assert!(!format!("{}{}", run.stdout, run.stderr).contains("hunter2"), "{run}");
}

fn greens_are_shared_moved_forgotten_and_pruned(server: &impl SharedStore) {
    let repo = with_greens(server);
    let store = |arguments: &str| {
        let run = repo.downwind(format!("store {arguments}"));
        assert_warnings(run.assert_success(), 0);
        run
    };
    let counts = || {
        let stats = store("stats --format json").json::<Value>();
        ["greens", "runs"].map(|name| stats[name].as_u64().unwrap())
    };
    let clone = repo.cloned("").with_env("XDG_CACHE_HOME", repo.scratch_folder());
    clone.test_with("--all").assert_journal(&[]).assert_skipped("a", "green");
    store("stats").assert_stdout_has(&server.url());
    let [greens, _] = counts();

    let export = repo.scratch_folder().join("export.jsonl");
    fs::write(&export, store("export").stdout).unwrap();
    store("forget a").assert_stderr_has("Removed 2 greens");
    repo.test_with("--all").assert_journal(&["a:unit"]).assert_skipped("b", "green");
    store("prune").assert_stderr_has("Removed 0 records");
    assert_eq!(counts(), [greens, 3]);

    repo.with_env("DOWNWIND_CLOCK", "2100-01-01T00:00:00Z")
        .downwind("store prune")
        .assert_success();
    assert_eq!(counts(), [0, 0]);
    store(&format!("import {}", export.display()));
    assert_eq!(counts(), [greens, 2]);
    repo.test_with("--all").assert_journal(&[]).assert_skipped("a", "green");
}

/// Tests a change to `a` that passes, and then fails on the same content.
fn both_verdicts(repo: &Repo, arguments: &str, check: impl Fn(&TestResults)) {
    for (fails, result) in [(false, "passed"), (true, "failed")] {
        if fails {
            repo.set_switch("a", true);
        }
        check(repo.test_with(arguments).assert_code(fails.into()).assert_result("a", result));
    }
    repo.set_switch("a", false);
}

fn a_read_only_slow_or_dead_store_changes_no_verdict(server: &impl SharedStore) {
    let repo = with_greens(server);
    repo.edit(A_LIB);
    let before = repo.records("mark");
    let reader = repo.with_store(&server.reader());
    both_verdicts(&reader, "--all", |results| {
        let run = &results.assert_skipped("b", "green").run;
        assert_warnings(run.assert_stderr_has("note: using earlier results, and saving none"), 0);
    });
    reader.downwind("store forget --all").assert_code(2).assert_stderr_has("cannot write to");
    assert_eq!(repo.records("mark"), before);

    let config = repo.scratch_folder().join("impatient.toml");
    fs::write(&config, "[trust]\nrecheck_percent = 0\n[store]\ntimeout = '300ms'").unwrap();
    let impatient = format!("--all --config {}", config.display());
    let misses = |cause: &'static str| {
        move |results: &TestResults| {
            assert_warnings(results.assert_cause("b", "no-green").run.assert_stderr_has(cause), 1);
        }
    };
    let relay = Relay::to(server);
    relay.delay(Duration::from_millis(400));
    let slow = repo.with_store(&relay.access());
    both_verdicts(&slow, &impatient, misses("did not answer within 300ms"));
    server.freeze();
    both_verdicts(&repo, &impatient, misses("did not answer within 300ms"));
    server.kill();
    both_verdicts(&repo, "--all", misses("Connection refused"));
    repo.test().assert_code(0).assert_journal(&["a:unit", "b:unit"]);
    assert_warnings(repo.downwind("store stats").assert_code(2), 0);
}

fn a_store_that_is_killed_mid_run_changes_no_verdict(server: &impl SharedStore) {
    let script = "touch $SIGNS/$CODE; until [ -e $SIGNS/go ]; do sleep 0.05; done; exit $CODE";
    let config = format!("[units.waiting]\npaths = ['crates']\ntest = 'sh wait.sh'\n{PATIENT}");
    let repo =
        trusting(Workspace::new().with(switched("a")).file("wait.sh", script), &config).build();
    let signs = repo.scratch_folder();
    let repo = repo.with_store(&server.access()).with_env("SIGNS", &signs);
    thread::scope(|scope| {
        let runs = [0, 1].map(|code| {
            let repo = repo.with_env("CODE", code.to_string());
            (code, scope.spawn(move || repo.downwind("test waiting --all")))
        });
        let began = Instant::now();
        let have_begun = || ["0", "1"].iter().all(|code| signs.join(code).exists());
        while !have_begun() && began.elapsed() < Duration::from_secs(120) {
            thread::sleep(Duration::from_millis(20));
        }
        let starts = repo.downwind("store stats --format json");
        server.kill();
        fs::write(signs.join("go"), "").unwrap();
        for (code, run) in runs {
            assert_warnings(run.join().unwrap().assert_code(code), 1);
        }
        assert_eq!(starts.json::<Value>()["runs"], 2);
    });
}
