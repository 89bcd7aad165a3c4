//! Runs the `downwind` binary in a fixture.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use crate::{Args, Repo, Run, Selection, TestResults};

/// Cargo and nextest name the binary to the integration tests of the package that builds it.
fn binary() -> PathBuf {
    let path = ["CARGO_BIN_EXE_downwind", "NEXTEST_BIN_EXE_downwind"].iter().find_map(env::var_os);
    path.expect("run this test through Cargo or nextest, or set CARGO_BIN_EXE_downwind").into()
}

impl Repo {
    /// A downwind command that has not started yet.
    pub fn downwind_command(&self, args: impl Args) -> Command {
        let mut command = self.command(binary());
        command.args(args.words());
        command
    }

    /// A view in which downwind takes the base as passed, and finds inputs by its scan.
    pub fn scanning(&self) -> Self {
        self.with_env("DOWNWIND_EVIDENCE", "scanned")
    }

    /// Runs every test, so that the base has passes to skip on.
    #[track_caller]
    pub fn passed(self) -> Self {
        self.test_with("--all").assert_code(0);
        self
    }

    /// Runs downwind.
    pub fn downwind(&self, args: impl Args) -> Run {
        Run::of(&mut self.downwind_command(args))
    }

    /// What is affected since `main`.
    #[track_caller]
    pub fn affected(&self) -> Selection {
        self.affected_with("--base main")
    }

    /// Runs `affected`, which must succeed, with exactly these selection arguments.
    #[track_caller]
    pub fn affected_with(&self, args: impl Args) -> Selection {
        Selection::of(Run::of(self.downwind_command("affected --format json").args(args.words())))
    }

    /// Runs `why`, which must succeed, against `main`.
    #[track_caller]
    pub fn why(&self, target: &str) -> Run {
        self.downwind(["why", target, "--base", "main"]).assert_success().clone()
    }

    /// Tests what is affected since `main`.
    #[track_caller]
    pub fn test(&self) -> TestResults {
        self.test_with("--base main")
    }

    /// Runs `test` with exactly these selection arguments.
    #[track_caller]
    pub fn test_with(&self, args: impl Args) -> TestResults {
        let run = Run::of(self.downwind_command("test --format json").args(args.words()));
        TestResults::of(run, self.take_journal())
    }

    /// Runs `run` with exactly these arguments.
    #[track_caller]
    pub fn run_tasks(&self, args: impl Args) -> TestResults {
        let run = Run::of(self.downwind_command("run --format json").args(args.words()));
        TestResults::of(run, self.take_journal())
    }

    /// The records of one kind in the store, oldest first.
    #[track_caller]
    pub fn records(&self, kind: &str) -> Vec<Value> {
        let export = self.downwind("store export");
        let records = export
            .assert_success()
            .lines()
            .into_iter()
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        records.filter(|record| record["kind"] == kind).collect()
    }

    /// Deletes all that downwind has cached.
    pub fn clear_cache(&self) {
        if self.sandbox.cache().exists() {
            fs::remove_dir_all(self.sandbox.cache()).unwrap();
        }
    }

    /// Applies `damage` to the content of every cached file, of which there must be some.
    #[track_caller]
    pub fn damage_cache(&self, damage: impl Fn(&mut Vec<u8>)) {
        let cache = self.sandbox.cache();
        let files = if cache.exists() { self.at(cache).files() } else { Vec::new() };
        assert!(!files.is_empty(), "nothing is cached, so nothing can be damaged");
        for file in files {
            let mut content = fs::read(&file).unwrap();
            damage(&mut content);
            fs::write(file, content).unwrap();
        }
    }
}
