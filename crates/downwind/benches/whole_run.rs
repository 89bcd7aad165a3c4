//! What a whole run costs beside `cargo test --workspace`, on the last commits of a repository.
//!
//!     cargo bench -p downwind --bench whole_run -- PATH [--commits N] [--head REV] [--setting kept|hosted]

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "whole_run/cost.rs"]
mod cost;
#[path = "common/invocation.rs"]
mod invocation;
#[path = "whole_run/runner.rs"]
mod runner;

use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Parser;
use downwind_testkit::Run;
use tempfile::TempDir;

use crate::cost::{Cost, Phase};
use crate::runner::{Runner, Setting, Tool};

/// Tests each commit in turn with Cargo and with downwind.
#[derive(Parser)]
struct Options {
    /// A repository with a Cargo workspace at its top
    #[arg(value_parser = invocation::existing_path)]
    path: Option<PathBuf>,
    /// How many first-parent commits to measure
    #[arg(long, value_name = "N", default_value_t = 20)]
    commits: usize,
    /// The last of them
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    head: String,
    /// What becomes of the target folder between commits
    #[arg(long, default_values = ["kept", "hosted"])]
    setting: Vec<Setting>,
}

fn main() {
    let Some(options) = invocation::options::<Options>() else { return };
    let Some(path) = &options.path else {
        return eprintln!("whole_run: skipped, since it needs the PATH of a repository");
    };
    let commits = first_parents(path, &options.head, options.commits + 1);
    let scratch = TempDir::new().unwrap();
    let mut seed = None;
    let mut disagreements = 0;
    println!(
        "| Setting | Tool | Processor | Ratio | Wall | rustc calls | Compiling | Tests | Doctests | downwind | Gates, apart |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    for &setting in &options.setting {
        let runners = [Tool::Cargo, Tool::Downwind].map(|tool| {
            let runner = Runner::new(path, scratch.path(), setting, tool, &commits[0]);
            runner.warm_up(&mut seed);
            runner
        });
        disagreements += compare(&runners, &commits);
    }
    assert_eq!(disagreements, 0, "the two tools have given different verdicts");
}

/// The oldest first.
fn first_parents(path: &Path, head: &str, count: usize) -> Vec<String> {
    let mut git = Command::new("git");
    git.current_dir(path).args(["rev-list", "--first-parent", "--reverse"]);
    let run = Run::of(git.arg(format!("--max-count={count}")).arg(head));
    run.assert_success().lines().into_iter().map(str::to_owned).collect()
}

/// Prints a row for each tool, and gives on how many commits their verdicts differ.
fn compare(runners: &[Runner; 2], commits: &[String]) -> usize {
    let mut totals = [Cost::default(), Cost::default()];
    let mut disagreements = 0;
    let mut with_more_calls = 0;
    for [parent, commit] in commits.array_windows() {
        let [(cargo, has_cargo_passed), (downwind, has_downwind_passed)] =
            runners.each_ref().map(|runner| runner.test(parent, commit));
        eprintln!(
            "{commit:.10}: {:5.1} s and {:3} calls with Cargo ({}), {:5.1} s and {:3} calls with downwind ({})",
            cargo.processor_seconds(),
            cargo.rustc_calls,
            verdict(has_cargo_passed),
            downwind.processor_seconds(),
            downwind.rustc_calls,
            verdict(has_downwind_passed),
        );
        disagreements += usize::from(has_cargo_passed != has_downwind_passed);
        with_more_calls += usize::from(downwind.rustc_calls > cargo.rustc_calls);
        totals[0].add(&cargo);
        totals[1].add(&downwind);
    }

    for (runner, total) in runners.iter().zip(&totals) {
        let phases =
            [Phase::Compiling, Phase::Tests, Phase::Doctests, Phase::Downwind, Phase::Gates];
        println!(
            "| {:?} | {:?} | {:.0} s | {:.2} | {:.0} s | {} | {} |",
            runner.setting,
            runner.tool,
            total.processor_seconds(),
            total.processor_seconds() / totals[0].processor_seconds(),
            total.wall.as_secs_f64(),
            total.rustc_calls,
            phases.map(|phase| format!("{:.0} s", total.seconds_in(phase))).join(" | "),
        );
    }
    eprintln!(
        "commits with more calls of rustc: {with_more_calls}; with another verdict: {disagreements}"
    );
    disagreements
}

fn verdict(has_passed: bool) -> &'static str {
    if has_passed { "passed" } else { "FAILED" }
}
