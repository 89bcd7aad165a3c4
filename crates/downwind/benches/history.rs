//! What downwind selects for each of a repository's recent commits. It only reads the repository.
//!
//!     cargo bench -p downwind --bench history -- PATH [--commits 50] [--verbose]

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "common/invocation.rs"]
mod invocation;
#[path = "history/report.rs"]
mod report;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::Parser;
use downwind_testkit::{Run, Selection};
use tempfile::TempDir;

/// Replays selection over recent first-parent commits.
#[derive(Parser)]
struct Options {
    /// A Cargo workspace under git
    #[arg(value_parser = invocation::existing_path)]
    path: Option<PathBuf>,
    /// How many commits to replay
    #[arg(long, default_value_t = 50)]
    commits: usize,
    /// Print each commit's result and main causes
    #[arg(long)]
    verbose: bool,
}

fn main() -> ExitCode {
    let Some(options) = invocation::options::<Options>() else { return ExitCode::SUCCESS };
    let Some(path) = options.path else {
        // A plain `cargo bench` starts every benchmark with no arguments.
        eprintln!("history: skipped, since it needs the PATH of a repository");
        return ExitCode::SUCCESS;
    };
    let cache = TempDir::new().unwrap();
    let mut selections = Vec::new();
    let mut errors = 0;
    for line in recent_commits(&path, options.commits).lines() {
        let (commit, subject) = line.split_once(' ').unwrap_or((line, ""));
        let run = affected(&path, commit, cache.path());
        if !run.succeeded() {
            eprintln!("{commit:.10} failed: {subject}\n{run}");
            errors += 1;
            continue;
        }
        let selection = Selection::of(run);
        if options.verbose {
            eprintln!("{commit:.10} {subject}\n{}", report::describe(&selection));
        }
        selections.push(selection);
    }
    report::print(&path.file_name().unwrap_or_default().to_string_lossy(), &selections, errors);
    if errors == 0 && !selections.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// A line of id and subject for each commit that has a parent.
fn recent_commits(repository: &Path, count: usize) -> String {
    let mut git = Command::new("git");
    git.current_dir(repository).args(["log", "--first-parent", "--min-parents=1"]);
    git.args(["--no-show-signature", "--format=%H %s", &format!("--max-count={count}")]);
    Run::of(&mut git).assert_success().stdout.clone()
}

fn affected(repository: &Path, commit: &str, cache: &Path) -> Run {
    let mut downwind = Command::new(env!("CARGO_BIN_EXE_downwind"));
    downwind.current_dir(repository).env("XDG_CACHE_HOME", cache).env_remove("DOWNWIND_STORE");
    downwind.args(["affected", "--format", "json"]);
    Run::of(downwind.args(["--base", &format!("{commit}^"), "--head", commit]))
}
