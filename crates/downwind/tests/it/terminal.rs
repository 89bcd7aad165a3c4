//! Terminals, logs, closed pipes and missing tools.

use std::fs;

use downwind_testkit::{Crate, Repo, Run, Runner, Workspace};

use crate::fixtures::{A_LIB, chain, switched, table, trusting, with_a_green, with_each_runner};

const ESCAPE: char = '\u{1b}';

fn on_a_terminal(repo: &Repo, args: &str) -> Run {
    let line = format!("stty cols 200 rows 50; '{}' {args}", env!("CARGO_BIN_EXE_downwind"));
    Run::of(repo.with_env("TERM", "xterm").command("script").args(["-qec", &line, "/dev/null"]))
}

/// A repository in which `cargo metadata` takes this long, and says what it is doing.
fn with_slow_cargo(seconds: u32) -> Repo {
    let script = format!(
        "#!/bin/sh\n[ \"$1\" = metadata ] && printf '  Updating https://me:hunter2@example.invalid?sig=hunter2\\nhunter2\\n' >&2 && sleep {seconds}\nexec 'PROGRAM' \"$@\"\n"
    );
    chain().build().with_stand_in("cargo", &script)
}

#[test]
fn a_long_step_is_drawn_on_a_terminal() {
    let run = on_a_terminal(&with_slow_cargo(3), "affected --all");
    run.assert_success().assert_stdout_has("Waiting for `cargo metadata`");
    assert!(run.stdout.contains(ESCAPE) && !run.stdout.contains("hunter2"), "{run}");
}

#[test]
fn a_long_step_is_a_plain_line_in_ci_even_on_a_terminal() {
    let run = on_a_terminal(&with_slow_cargo(7).with_env("CI", "true"), "affected --all");
    run.assert_success().assert_stdout_has(" s: Updating https://***@example.invalid?sig=***\r\n");
    assert!(!run.stdout.contains(ESCAPE) && !run.stdout.contains("hunter2"), "{run}");
}

#[test]
fn no_color_holds_for_downwind_and_the_tools() {
    let repo = Workspace::new().with(Crate::lib("a").code("fn unused() {}")).unverified().build();
    let is_coloured =
        |run: Run| run.stdout.split(ESCAPE).any(|sequence| sequence.starts_with("[1m"));
    for args in ["--help", "bogus", "test --all --no-cache"] {
        assert!(is_coloured(on_a_terminal(&repo, args)), "{args}");
        assert!(!is_coloured(on_a_terminal(&repo.with_env("NO_COLOR", "1"), args)), "{args}");
    }
}

#[test]
fn nextest_still_draws_on_a_terminal() {
    let repo = Workspace::new().with(switched("a")).unverified().build();
    let run = on_a_terminal(&repo.with_runner(Runner::Nextest), "test --all");
    let coloured_pass = format!("PASS{ESCAPE}[0m");
    run.assert_success().assert_stdout_has(&coloured_pass);
    assert!(!run.stdout.contains("\r\r\n"), "{run}");
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_device_is() {
    let repo = chain().build();
    repo.edit(A_LIB);
    for args in [
        "affected",
        "why a",
        "plan",
        "store export",
        "report",
        "generate man",
        "generate completions zsh",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = repo.downwind_command(args);
        Run::of(command.stdout(writer.try_clone().unwrap()).stderr(writer)).assert_success();
        let full = fs::File::create("/dev/full").unwrap();
        let run = Run::of(repo.downwind_command(args).stdout(full));
        run.assert_code(2).assert_stderr_has("No space left");
    }
}

fn a_closed_pipe_stops_a_run_and_blames_no_test(runner: Runner) {
    let repo = with_a_green(switched("a"), "").with_runner(runner);
    for closes_stderr in [true, false] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = repo.downwind_command("test --all --no-cache");
        if closes_stderr {
            command.stderr(writer.try_clone().unwrap());
        }
        // A runner may not mind, or may have nothing to write there.
        let run = Run::of(command.stdout(writer));
        assert!(matches!(run.code, Some(0 | 141)), "{run}");
        assert!(repo.records("mark").iter().all(|result| result["state"] == "green"));
    }
}

with_each_runner!(a_closed_pipe_stops_a_run_and_blames_no_test);

#[test]
fn a_command_that_a_closed_pipe_ends_is_no_success() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let repo = chain().build();
    Run::of(repo.downwind_command("affected --all --exec echo").stdout(writer)).assert_code(141);
}

fn is_named_with_the_fix(present: &[&str], args: &str, fix: &str) {
    let repo = chain().file("MODULE.bazel", "").build();
    let folder = repo.scratch_folder();
    for program in present {
        downwind_os::symlink(repo.found(program), folder.join(program)).unwrap();
    }
    repo.with_env("PATH", folder).downwind(args).assert_code(2).assert_stderr_has(fix);
}

table!(is_named_with_the_fix {
    missing_git: &["cargo"], "test", "install git";
    missing_cargo: &["git"], "test", "install Rust";
    missing_tool_for_a_graph: &["git"], "test --build-system bazel", "install Bazel";
    missing_tool_for_a_probe: &["git"], "affected --via cache", "install Bazel";
});

#[test]
fn only_a_test_that_asks_for_the_terminal_runs_again_on_one() {
    let asks = "assert!(!std::io::IsTerminal::is_terminal(&std::io::stdin()));";
    let crates = Workspace::new().with(Crate::lib("a").test(asks));
    let repo = trusting(crates.with(Crate::lib("b").test("").doctest("")), "").build();
    let repo = repo.with_runner(Runner::Cargo);
    on_a_terminal(&repo, "test < /dev/null").assert_success();
    on_a_terminal(&repo, "test").assert_code(1).assert_stdout_has("1 of 2 targets");
}
