//! What is known of a test before its binary has ended, and what is kept of a failure.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use downwind_testkit::{Crate, Repo, Run, Runner, Workspace, switch};

use crate::blocking::wait_until;
use crate::ci::{Planned, with_named_store};
use crate::fixtures::{trusting, with_each_runner};

with_each_runner!(
    a_failure_is_recorded_while_another_test_of_its_binary_hangs,
    a_failed_tests_output_reaches_the_results_with_no_secret,
);

/// Code that waits while the switch `hang` is on.
fn hang() -> String {
    format!(
        "while {} {{ std::thread::sleep(std::time::Duration::from_millis(50)); }}",
        switch("hang")
    )
}

/// Its test `fails` fails while the switch of that name is on, and `hangs` can hang.
fn two_tests() -> Repo {
    let code = format!(
        "#[test] fn fails() {{ assert!(!{}); }}\n#[test] fn hangs() {{ {} }}",
        switch("fails"),
        hang()
    );
    let a = Crate::lib("a").manifest("[lib]\ndoctest = false").code(&code);
    trusting(Workspace::new().with(a), "").build()
}

/// A run in a process group of its own, which is killed on drop.
struct Background<'a> {
    repo: &'a Repo,
    downwind: Child,
    log: PathBuf,
}

impl<'a> Background<'a> {
    fn start(repo: &'a Repo, args: &str) -> Self {
        let log = repo.scratch_folder().join("log");
        let file = File::create(&log).unwrap();
        let mut command = repo.downwind_command(args);
        command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file);
        Self { repo, downwind: command.process_group(0).spawn().unwrap(), log }
    }

    fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    fn signal(&mut self, signal: &str, target: String) {
        Run::of(self.repo.command("sh").args(["-c", &format!("kill -s {signal} -- {target}")]));
        self.downwind.wait().unwrap();
    }
}

impl Drop for Background<'_> {
    fn drop(&mut self) {
        if self.downwind.try_wait().unwrap().is_none() {
            self.signal("KILL", format!("-{}", self.downwind.id()));
        }
        self.repo.set_switch("hang", false);
    }
}

fn assert_failure_outlives_sigkill(repo: &Repo) {
    let repo = repo.with_env("RUST_TEST_THREADS", "2").with_env("NEXTEST_TEST_THREADS", "2");
    repo.test_with("--all").assert_code(0);
    repo.set_switch("fails", true);
    repo.set_switch("hang", true);
    let run = Background::start(&repo, "test --all --no-cache");
    wait_until("the failure is recorded", || {
        repo.records("mark").iter().any(|result| result["state"] == "red")
    });
    drop(run);
    repo.test_with("--all").assert_code(1).assert_result("a", "failed");
}

fn a_failure_is_recorded_while_another_test_of_its_binary_hangs(runner: Runner) {
    assert_failure_outlives_sigkill(&two_tests().with_runner(runner));
}

#[test]
fn the_gate_delivers_the_failure_of_a_shard_that_was_killed_far_from_the_store() {
    let repo = with_named_store(&two_tests().with_env("RUST_TEST_THREADS", "2"));
    repo.test_with("--all").assert_code(0);
    let planned = Planned::new(&repo, "--all --no-cache");
    repo.set_switch("fails", true);
    repo.set_switch("hang", true);
    let cut_off = with_named_store(&repo);
    let shard = Background::start(&cut_off, &format!("test {} --shard 1", planned.files()));
    let result = planned.path("results/shard-1.json");
    wait_until("the failure is in the shard's result", || {
        fs::read_to_string(&result).is_ok_and(|text| text.contains("\"failed\""))
    });
    drop(shard);

    planned.gate(&repo, "").assert_code(1);
    repo.test_with("--all").assert_code(1).assert_result("a", "failed");
}

#[test]
fn a_failed_doctest_is_recorded_while_another_hangs() {
    let block = |code: String| format!("/// ```\n/// {code}\n/// ```\n");
    let docs = block(format!("assert!(!{});", switch("fails"))) + &block(hang());
    let a = Crate::lib("a").manifest("[lib]\ntest = false").code(&format!("{docs}pub fn f() {{}}"));
    assert_failure_outlives_sigkill(&trusting(Workspace::new().with(a), "").build());
}

#[test]
fn a_stopped_binary_names_the_test_that_hung() {
    let repo = two_tests();
    for (threads, last_output) in [(1, "test hangs ... "), (2, "test fails ... ok")] {
        repo.set_switch("hang", true);
        let mut run =
            Background::start(&repo, &format!("test --all -- -- --test-threads={threads}"));
        wait_until("the output shows", || run.log().contains(last_output));
        run.signal("TERM", run.downwind.id().to_string());
        assert!(run.log().contains("in which they start:\n    hangs\n"), "{}", run.log());
    }
}

fn a_failed_tests_output_reaches_the_results_with_no_secret(runner: Runner) {
    let leak = r#"panic!("it is {}", std::env::var("DB_PASSWORD").unwrap());"#;
    let a = Crate::lib("a").unit_test(leak).doctest(r#"panic!("in the {}", "docs");"#);
    let repo = trusting(Workspace::new().with(a), "").build();
    let repo = repo.with_runner(runner).with_env("DB_PASSWORD", "s3cret<1>");
    let results = repo.scratch_folder();
    let plan = repo.scratch_folder().join("plan.json");
    fs::write(&plan, &repo.downwind("plan --all --shards 1").assert_success().stdout).unwrap();
    let args = format!("test --plan {} --shard 1 --results {}", plan.display(), results.display());
    repo.downwind(args).assert_code(1);
    for file in ["shard-1.json", "shard-1.xml"] {
        let text = fs::read_to_string(results.join(file)).unwrap();
        assert!(text.contains("it is ***") && !text.contains("s3cret"), "{text}");
        assert!(text.contains("in the docs"), "{text}");
    }
}
