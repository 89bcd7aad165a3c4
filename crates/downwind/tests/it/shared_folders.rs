//! Other runs, and plain Cargo, build in the same target folder.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use downwind_testkit::{Crate, Repo, Run, Runner, Workspace};

use crate::fixtures::{B_LIB, switched, trusting, with_each_runner};

/// `a`, whose test runs the shell command in `MEANWHILE`.
fn hook() -> Crate {
    let body = r#"if let Ok(line) = std::env::var("MEANWHILE") {
        assert!(std::process::Command::new("sh").args(["-c", &line]).status().unwrap().success());
    }"#;
    Crate::lib("a").manifest("[lib]\ndoctest = false").unit_test(body)
}

/// Gives a repository in which all but `a` are broken, and a command that builds the sound code
/// into its target folder.
fn broken_beside_sound(others: Workspace, broken: &[&str]) -> (Repo, String) {
    let repo = trusting(others.with(hook()), "").build();
    let sound = repo.cloned("");
    for path in broken {
        repo.write(path, repo.read(path).replacen('1', "2", 1));
    }
    let build = format!(
        "(cd {} && touch {} && cargo build -q --all-targets --target-dir {})",
        sound.folder().display(),
        broken.join(" "),
        repo.path("target").display()
    );
    (repo.with_env("NEXTEST_TEST_THREADS", "1"), build)
}

fn self_checking_b() -> Crate {
    Crate::lib("b").manifest("[lib]\ndoctest = false").unit_test("assert_eq!(value(), 1);")
}

fn a_pass_on_another_builds_output_does_not_count(runner: Runner) {
    let starts_program = r#"let output = std::process::Command::new(env!("CARGO_BIN_EXE_c")).output();
        assert_eq!(output.unwrap().stdout, b"1");"#;
    let others = Workspace::new()
        .with(self_checking_b())
        .with(Crate::bin("c").test(starts_program))
        .with(Crate::lib("d").doctest("assert_eq!(d::value(), 1);"));
    let (repo, build) =
        broken_beside_sound(others, &[B_LIB, "crates/c/src/main.rs", "crates/d/src/lib.rs"]);
    let once = format!("! mkdir {}/done || {build}", repo.scratch_folder().display());
    let results = repo.with_runner(runner).with_env("MEANWHILE", once).test_with("--all");
    results.assert_code(1).run.assert_stderr_has("Another build replaced");
    for name in ["b", "c", "d"] {
        results.assert_result(name, "failed");
    }
}

with_each_runner!(a_pass_on_another_builds_output_does_not_count);

#[test]
fn outputs_that_are_replaced_again_fail_the_run_and_leave_no_green() {
    let (repo, build) = broken_beside_sound(Workspace::new().with(self_checking_b()), &[B_LIB]);
    let repo = repo.with_runner(Runner::Cargo);
    let build = build.replace("touch crates", "touch crates/a/src/lib.rs crates");
    let disturbed = repo.with_env("MEANWHILE", build);
    disturbed.test_with("--all").assert_code(1).run.assert_stderr_has("passes do not count");
    disturbed.test_with("b --all").assert_code(1).assert_result("b", "failed");
}

#[test]
fn an_output_that_is_replaced_before_the_first_look_is_built_again() {
    let (repo, build) = broken_beside_sound(Workspace::new().with(self_checking_b()), &[B_LIB]);
    let scratch = repo.scratch_folder();
    let script = format!(
        "#!/bin/sh\ncase \"$*\" in *--no-run*) if mkdir {0}/done; then\n\
         PROGRAM \"$@\" > {0}/messages; {build}; exec cat {0}/messages\nfi;; esac\nexec PROGRAM \"$@\"\n",
        scratch.display()
    );
    let repo = repo.with_runner(Runner::Cargo).with_stand_in("cargo", &script);
    repo.test_with("--all").assert_code(1).assert_result("b", "failed");
}

#[test]
fn a_crate_that_cargo_builds_in_every_call_gets_its_green() {
    let script = r#"println!("cargo:rerun-if-changed=absent");"#;
    let a = Crate::lib("a").build_script(script).unit_test("").doctest("");
    let repo = trusting(Workspace::new().with(a), "").build();
    repo.test_with("--all").assert_code(0).assert_journal(&["a:doc", "a:unit"]);
    repo.test_with("--all").assert_code(0).assert_journal(&[]);
}

#[test]
fn a_test_may_build_a_program_with_other_features() {
    let body = r#"let status = std::process::Command::new(env!("CARGO"))
        .args(["run", "--features=extra"]).status();
        assert!(status.unwrap().success());"#;
    let tool = Crate::bin("tool").feature("extra", &[]).test(body);
    let repo = trusting(Workspace::new().with(tool), "").build();
    let first = repo.test_with("--all");
    assert!(!first.assert_code(0).run.stderr.contains("Another build"), "{}", first.run);
    assert!(!repo.test_with("--all").assert_code(0).run.stderr.contains("Running tests/"));
}

#[test]
fn a_run_that_a_test_starts_does_not_wait_for_the_outer_one() {
    let repo = trusting(Workspace::new().with(hook()), "").build();
    let inner = trusting(Workspace::new().with(switched("inner")), "").build();
    let line = format!(
        "{} -C {} test --all -- --target-dir {}",
        repo.downwind_command("").get_program().display(),
        inner.folder().display(),
        repo.path("target").display()
    );
    repo.scanning()
        .with_env("MEANWHILE", line)
        .test_with("--all")
        .assert_journal(&["a:unit", "inner:unit"]);
}

#[test]
fn a_run_waits_for_the_folder_until_it_is_free_or_a_signal_comes() {
    let repo = trusting(Workspace::new().with(switched("a")), "").build();
    fs::create_dir_all(repo.path("target/downwind")).unwrap();
    let lock = File::create(repo.path("target/downwind/lock-0")).unwrap();
    lock.lock().unwrap();
    let start_waiting = || {
        let mut command = repo.downwind_command("test --all");
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains("Waiting for another run")));
        child
    };
    let stopped = start_waiting();
    let patient = start_waiting();

    Run::of(Command::new("sh").arg("-c").arg(format!("kill {}", stopped.id()))).assert_success();
    assert!(!stopped.wait_with_output().unwrap().status.success());
    assert!(repo.journal().is_empty());
    lock.unlock().unwrap();
    assert!(patient.wait_with_output().unwrap().status.success());
    assert_eq!(repo.journal(), ["a:unit"]);
}

#[test]
fn the_commands_of_a_unit_run_under_the_lock() {
    let config = "[units.app]\ncrates = ['a']\nbuild = 'test -s target/downwind/lock-0'\n\
                  [units.web]\npaths = ['crates']\ntest = 'test -s target/downwind/lock-0'";
    let repo = trusting(Workspace::new().with(switched("a")), config).build();
    repo.test_with("--all").assert_code(0);
}
