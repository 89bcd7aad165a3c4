//! Whatever happens to the store or the process after a failure, the old green does not come back.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use downwind_testkit::{Crate, Repo, Run, Runner, Workspace, journal_entry, switch};
use rusqlite::Connection;

use crate::blocking::wait_until;
use crate::fixtures::{switched, trusting, with_each_runner};

/// With their switches on, `a` fails, and `b`, which runs after it, hangs.
fn with_greens(runner: Runner) -> (Repo, PathBuf) {
    let hang = format!(
        "#[test]\nfn hangs() {{ if {} {{ {} std::thread::sleep(std::time::Duration::from_secs(120)); }} }}",
        switch("b"),
        journal_entry("hanging")
    );
    let hanging = Crate::lib("b").manifest("[lib]\ndoctest = false").code(&hang);
    let repo = trusting(Workspace::new().with(switched("a")).with(hanging), "").build();
    let store = repo.scratch_folder().join("store");
    let repo = repo.with_runner(runner).with_env("DOWNWIND_STORE", &store);
    repo.test_with("--all").assert_code(0);
    (repo, store)
}

fn start_in_own_group(repo: &Repo, args: &str) -> Child {
    let mut command = repo.downwind_command(args);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command.process_group(0).spawn().unwrap()
}

fn shell(repo: &Repo, script: &str) {
    Run::of(repo.command("bash").args(["-c", script])).assert_success();
}

fn reds(repo: &Repo) -> usize {
    repo.records("mark").iter().filter(|mark| mark["state"] == "red").count()
}

fn a_failure_reaches_the_store_while_its_unit_still_runs(runner: Runner) {
    let (repo, _) = with_greens(runner);
    repo.set_switch("a", true);
    repo.set_switch("b", true);
    let mut run = start_in_own_group(&repo, "test --all --no-cache");
    wait_until("the other test hangs", || repo.journal().contains(&"hanging".to_owned()));
    wait_until("the red is stored", || reds(&repo) > 0);
    // nextest gives each test a process group of its own, and ends them when it is told to stop.
    let signal = if runner == Runner::Nextest { "TERM" } else { "KILL" };
    shell(&repo, &format!("kill -s {signal} -- -{}", run.id()));
    run.wait().unwrap();

    repo.clear_cache();
    repo.test_with("--all a").assert_code(1).assert_cause("a", "red");
}

with_each_runner!(a_failure_reaches_the_store_while_its_unit_still_runs);

#[test]
fn a_compile_error_reaches_the_store_while_other_crates_are_tested() {
    let (repo, _) = with_greens(Runner::Cargo);
    repo.append("crates/a/src/lib.rs", "compile_error!(\"broken\");");
    repo.set_switch("b", true);
    let mut run = start_in_own_group(&repo, "test --all --no-cache");
    wait_until("the other test hangs", || repo.journal().contains(&"hanging".to_owned()));
    wait_until("the red is stored", || reds(&repo) > 0);
    shell(&repo, &format!("kill -s KILL -- -{}", run.id()));
    assert!(!run.wait().unwrap().success());
}

/// The unit's command fails once the test has locked the store, and its next command hangs.
#[test]
fn a_failure_that_a_busy_store_misses_is_obeyed_and_delivered_by_the_next_run() {
    let config = r#"
        [store]
        timeout = '2s'
        [units.u]
        paths = ['crates']
        test = 'test -e ~/broken || exit 0; touch ~/started; until test -e ~/locked; do sleep 0.05; done; exit 1'
        build = 'test -e ~/hang || exit 0; touch ~/hanging; sleep 120'
    "#;
    let repo = trusting(Workspace::new().with(switched("a")), config).build();
    let exists = |name: &str| {
        Run::of(repo.command("sh").args(["-c", &format!("test -e ~/{name}")])).succeeded()
    };
    for signal in [None, Some("TERM"), Some("KILL")] {
        let store = repo.scratch_folder().join("store");
        let repo = repo.with_env("DOWNWIND_STORE", &store);
        shell(&repo, "rm -f ~/{broken,started,locked,hanging}");
        repo.downwind("test u --all").assert_success();

        shell(&repo, if signal.is_some() { "touch ~/{broken,hang}" } else { "touch ~/broken" });
        let mut run = start_in_own_group(&repo, "test u --all --no-cache");
        wait_until("the command starts", || exists("started"));
        let lock = Connection::open(&store).unwrap();
        lock.execute_batch("BEGIN EXCLUSIVE").unwrap();
        shell(&repo, "touch ~/locked");
        if let Some(signal) = signal {
            wait_until("the next command hangs", || exists("hanging"));
            shell(&repo, &format!("kill -s {signal} -- -{}", run.id()));
        }
        assert!(!run.wait().unwrap().success());
        drop(lock);
        assert_eq!(reds(&repo), 0, "the store was to miss the failure");

        shell(&repo, "rm -f ~/hang");
        repo.downwind("why u --all").assert_stdout_has("it failed with these inputs");
        assert_eq!(reds(&repo), 1, "after {signal:?}");
        repo.downwind("test u --all").assert_code(1);
        shell(&repo, "rm ~/broken");
        repo.downwind("test u --all").assert_success();
        repo.downwind("why u --all").assert_stdout_has("it passed with these inputs");
    }
}
