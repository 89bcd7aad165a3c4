//! Whatever goes wrong during a run, no test is wrongly skipped, then or later, and the store lives.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use downwind_testkit::{Crate, Repo, Run, Runner, Workspace, journal_entry};
use fastrand::Rng;

use crate::fixtures::{A_LIB, switched, trusting, with_a_green, with_each_runner};
use crate::properties::seeds;
use crate::stores::assert_whole;

const TEST: &str = "test --base main";

/// A workspace whose one test says which version of its dependency it was built with.
struct Victim {
    repo: Repo,
    store: PathBuf,
    version: u32,
}

impl Victim {
    fn new(runner: Runner) -> Self {
        let without_doctests = |name| Crate::lib(name).manifest("[lib]\ndoctest = false");
        let user = without_doctests("b").dep("a").code("#[test]\nfn unit() { a::check(); }");
        let workspace = trusting(Workspace::new().with(without_doctests("a")).with(user), "");
        let repo = workspace.build().with_runner(runner);
        let store = repo.scratch_folder().join("store");
        Self { repo: repo.with_env("DOWNWIND_STORE", &store), store, version: 0 }
    }

    /// Every other version is broken. Cargo alone would not see the edit, which is dated long ago.
    fn survives(&mut self, fault: &str, run: impl FnOnce(&Repo) -> Option<i32>) {
        self.version += 1;
        let repo = &self.repo;
        let is_broken = self.version.is_multiple_of(2);
        let entry = self.version.to_string();
        let code = format!("pub fn check() {{ {} assert!(!{is_broken}); }}", journal_entry(&entry));
        repo.write(A_LIB, code);
        let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(1000 + u64::from(self.version));
        File::open(repo.path(A_LIB)).unwrap().set_modified(long_ago).unwrap();

        let code = run(repo);
        assert!(code != Some(70), "{fault} is taken for a bug");
        assert!(code != Some(0) || !is_broken && !repo.journal().is_empty(), "a pass with {fault}");
        let after = repo.downwind(TEST);
        let mut seen = repo.take_journal();
        seen.dedup();
        let is_right = after.code == Some(is_broken.into()) && seen == [entry];
        assert!(
            is_right && !after.stderr.contains("warning: going on"),
            "{fault}: {seen:?}\n{after}"
        );
        assert_whole(&self.store);
    }
}

fn under_shell(repo: &Repo, prelude: &str) -> Run {
    let script = format!("{prelude} '{}' {TEST}", env!("CARGO_BIN_EXE_downwind"));
    Run::of(repo.command("sh").args(["-c", &script]))
}

/// Past a limit on the size of files, writes fail as they do on a full disk.
#[test]
fn a_full_disk_causes_no_wrong_skip() {
    let mut victim = Victim::new(Runner::Cargo);
    for blocks in [200, 0, 1, 1, 8, 70, 70, 2000] {
        let prelude = format!("trap '' XFSZ; ulimit -f {blocks}; exec");
        victim.survives(&prelude, |repo| under_shell(repo, &prelude).code);
    }
}

#[test]
fn a_read_only_cache_folder_gives_no_green() {
    let repo = with_a_green(switched("a"), "");
    let chmod =
        |mode| Run::of(repo.command("sh").args(["-c", &format!("chmod -R {mode} ~/.cache")]));
    let is_root = Run::of(repo.command("id").arg("-u")).stdout.trim() == "0";
    let prelude = if is_root { "setpriv --bounding-set=-dac_override" } else { "" };
    repo.edit(A_LIB);
    repo.test().assert_code(0);
    chmod("a-w").assert_success();
    // The failure could not be recorded, so the green must not be used either.
    repo.set_switch("a", true);
    let run = under_shell(&repo, prelude);
    chmod("u+w").assert_success();
    run.assert_code(1).assert_stderr_has("warning: going on without earlier results");
    assert_eq!(repo.records("end").len(), 2);
}

/// The call whose number is in `VICTIM` gives half of its output, and is then killed.
const DOOMED: &str = r#"#!/bin/sh
number=0
until [ ! -d "$CALLS/$number" ] && mkdir "$CALLS/$number" 2>/dev/null; do number=$((number + 1)); done
[ "$number" = "$VICTIM" ] || exec 'PROGRAM' "$@"
'PROGRAM' "$@" > "$CALLS/$number/output"
head -c $(($(wc -c < "$CALLS/$number/output") / 2)) "$CALLS/$number/output"
kill -s KILL $$
"#;

fn a_killed_child(runner: Runner) {
    let mut victim = Victim::new(runner);
    for program in ["git", "cargo", "rustc"] {
        victim.repo = victim.repo.with_stand_in(program, DOOMED);
    }
    victim.repo = victim.repo.with_env("CALLS", victim.repo.scratch_folder());
    let mut calls_when_killing = |number: usize| {
        let calls = victim.repo.scratch_folder();
        victim.survives(&format!("call {number} killed"), |repo| {
            let view = repo.with_env("CALLS", &calls).with_env("VICTIM", number.to_string());
            view.downwind(TEST).code
        });
        fs::read_dir(calls).unwrap().count()
    };
    let mut count = calls_when_killing(usize::MAX);
    for seed in seeds(4) {
        count = count.max(calls_when_killing(Rng::with_seed(seed).usize(..count)));
    }
}

fn sigterm_at_a_random_point(runner: Runner) {
    let mut victim = Victim::new(runner);
    let mut length = Duration::ZERO;
    victim.survives("no signal", |repo| {
        let start = Instant::now();
        let code = repo.downwind(TEST).code;
        length = start.elapsed();
        code
    });
    for seed in seeds(6) {
        let delay = length.mul_f64(Rng::with_seed(seed).f64());
        victim.survives(&format!("SIGTERM after {delay:?}"), |repo| {
            let mut command = repo.downwind_command(TEST);
            let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            thread::sleep(delay);
            Run::of(Command::new("sh").args(["-c", &format!("kill -s TERM {}", child.id())]));
            child.wait().unwrap().code()
        });
    }
}

with_each_runner!(a_killed_child, sigterm_at_a_random_point);

/// The content stays the same, so only the order of the runs can say which result stands.
#[test]
fn no_jump_of_the_clock_lets_a_pass_hide_a_later_failure() {
    const MINUTES: [i64; 7] = [-600_000, -60, -2, 0, 2, 60, 600_000];
    let config = "[units.quick]\npaths = ['crates']\ntest = 'test ! -e ~/broken'";
    let repo = trusting(Workspace::new().with(switched("a")), config).build();
    let shell = |script| Run::of(repo.command("sh").args(["-c", script])).assert_success().code;
    for seed in seeds(6) {
        let mut random = Rng::with_seed(seed);
        let store = repo.scratch_folder().join("store");
        let mut run = |args: &str| {
            let minutes = MINUTES[random.usize(..MINUTES.len())];
            let now = jiff::Timestamp::from_second(1_900_000_000 + 60 * minutes).unwrap();
            let view = repo.with_env("DOWNWIND_CLOCK", now.to_string());
            view.with_env("DOWNWIND_STORE", &store).downwind(format!("test quick --all {args}"))
        };
        for _ in 0..2 {
            shell("rm -f ~/broken");
            run("").assert_success();
            run("--no-cache").assert_success();
            shell("touch ~/broken");
            for args in ["--no-cache", "", ""] {
                run(args).assert_code(1);
            }
        }
        assert_whole(&store);
    }
}
