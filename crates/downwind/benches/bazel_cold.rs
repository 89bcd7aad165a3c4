//! Selection after a BUILD edit on a runner that has no Bazel server, as a ratio to one cold query.
//!
//!     cargo bench -p downwind --bench bazel_cold -- PATH --edit FILE [--bazel PROGRAM]

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "common/invocation.rs"]
mod invocation;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Parser;
use downwind_testkit::Run;
use serde_json::Value;
use tempfile::TempDir;

/// Compares the processor time of `downwind affected` with that of `bazel query 'deps(//...)'`.
/// The time is the whole machine's, which includes Bazel's servers, so nothing else may run.
#[derive(Parser)]
struct Options {
    /// A repository with a Bazel workspace at its root
    #[arg(value_parser = invocation::existing_path, requires = "edit")]
    path: Option<PathBuf>,
    /// The BUILD file that gains a target, from the root
    #[arg(long)]
    edit: Option<PathBuf>,
    /// The program that starts Bazel
    #[arg(long, default_value = "bazel")]
    bazel: PathBuf,
    /// How many times each command is timed
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    repetitions: u16,
}

/// A fresh clone with an edit. Its path is new, so it has no output base, server or cache.
struct Runner<'a> {
    bazel: &'a Path,
    scratch: TempDir,
}

fn main() {
    let Some(options) = invocation::options::<Options>() else { return };
    let (Some(path), Some(edit)) = (&options.path, &options.edit) else {
        return eprintln!("bazel_cold: skipped, since it needs the PATH of a repository");
    };
    let runner = |name: &str| Runner::new(&options.bazel, path, edit, name);
    let mut rounds = Vec::new();
    for _ in 0..options.repetitions {
        let stores = TempDir::new().unwrap();
        let store = stores.path().join("store");
        // The first selection stores the base. The second has another edit, as another branch would.
        rounds.push([
            runner("first").query(),
            runner("first").select(&store),
            runner("second").select(&store),
        ]);
    }
    let [query, alone, with_base] = [0, 1, 2].map(|column| {
        let mut ticks: Vec<u64> = rounds.iter().map(|round| round[column]).collect();
        ticks.sort_unstable();
        ticks[ticks.len() / 2] as f64
    });
    println!("One cold query: {:.1} s", query / 100.0);
    println!("With no stored base: {:.2} times that", alone / query);
    println!("With a stored base: {:.2} times that", with_base / query);
}

impl<'a> Runner<'a> {
    fn new(bazel: &'a Path, original: &Path, edit: &Path, new_target: &str) -> Self {
        let scratch = TempDir::new().unwrap();
        let clone = scratch.path().join("clone");
        Run::of(Command::new("git").arg("clone").args([original, &clone])).assert_success();
        let text = fs::read_to_string(clone.join(edit)).unwrap();
        fs::write(clone.join(edit), format!("{text}\nfilegroup(name = \"{new_target}\")\n"))
            .unwrap();
        Self { bazel, scratch }
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.scratch.path().join("clone"));
        command
    }

    fn query(&self) -> u64 {
        ticks_of(self.command(self.bazel).args(["query", "deps(//...)"])).0
    }

    fn select(&self, store: &Path) -> u64 {
        let mut command = self.command(Path::new(env!("CARGO_BIN_EXE_downwind")));
        command.args(["affected", "--base", "HEAD", "--format", "json", "--build-system", "bazel"]);
        let (ticks, run) =
            ticks_of(command.arg("--bazel").arg(self.bazel).arg("--store").arg(store));
        assert_eq!(run.json::<Value>()["outcome"], "mapped", "{run}");
        ticks
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        let _ = self.command(self.bazel).args(["clean", "--expunge"]).output();
    }
}

/// The hundredths of a second for which the machine's processors were busy during a command.
fn ticks_of(command: &mut Command) -> (u64, Run) {
    let busy = || {
        let text = fs::read_to_string("/proc/stat").unwrap();
        // The time in user code, in user code of low priority, and in the kernel.
        let times = text.split_whitespace().skip(1).take(3);
        times.map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>()
    };
    let before = busy();
    let run = Run::of(command);
    run.assert_success();
    (busy() - before, run)
}
