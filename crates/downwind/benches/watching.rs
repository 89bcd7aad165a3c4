//! What a watch costs: each run beside the same run with `--evidence scanned`, which has none.
//!
//!     cargo bench -p downwind --bench watching -- PATH [--repetitions N]

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "common/invocation.rs"]
mod invocation;
#[allow(dead_code, reason = "it also serves the benchmarks that generate a workspace")]
#[path = "common/subject.rs"]
mod subject;
#[path = "common/timing.rs"]
mod timing;

use std::path::PathBuf;
use std::process::Command;

use clap::Parser;
use downwind_testkit::Run;
use serde_json::Value;

use crate::subject::Subject;
use crate::timing::Measurement;

/// Times a build and the tests of a workspace, unwatched and watched.
#[derive(Parser)]
struct Options {
    /// A repository with a Cargo workspace whose tests pass
    #[arg(value_parser = invocation::existing_path)]
    path: Option<PathBuf>,
    /// How many times each command is timed
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    repetitions: u16,
}

#[derive(Clone, Copy, PartialEq)]
enum Work {
    /// Third-party crates stay built. They are barely watched, and would flatter the ratio.
    Build,
    TestsWithCargo,
    TestsWithNextest,
}

fn main() {
    let Some(options) = invocation::options::<Options>() else { return };
    let Some(path) = options.path else {
        return eprintln!("watching: skipped, since it needs the PATH of a repository");
    };
    let subject = Subject::clone_of(&path);
    let mut rows = Vec::new();
    for work in [Work::Build, Work::TestsWithCargo, Work::TestsWithNextest] {
        let pair = ["scanned", "observed"].map(|evidence| measurement(&subject, work, evidence));
        rows.extend(timing::rows(&subject, &pair, options.repetitions));
    }
    timing::print(&rows);
}

fn measurement<'a>(subject: &'a Subject, work: Work, evidence: &'static str) -> Measurement<'a> {
    let name = match work {
        Work::Build => "Building the workspace's crates",
        Work::TestsWithCargo => "Tests with `cargo test`",
        Work::TestsWithNextest => "Tests with nextest",
    };
    Measurement {
        name: format!("{name}, {evidence}"),
        prepare: Box::new(move || prepare(subject, work, evidence)),
        check: |stdout| {
            let document: Value = serde_json::from_slice(stdout).unwrap();
            let targets = document["targets"].as_array().unwrap();
            assert!(
                targets.iter().all(|target| target["decision"] == "run"),
                "a target was skipped"
            );
            format!("{} run", targets.len())
        },
    }
}

fn prepare(subject: &Subject, work: Work, evidence: &str) -> Command {
    // Each kind of evidence would rebuild what the other has built.
    let target = subject.scratch_path(&format!("target-{evidence}"));
    if work == Work::Build {
        let mut clean = subject.command("cargo");
        Run::of(clean.args(["clean", "--workspace"]).env("CARGO_TARGET_DIR", &target))
            .assert_success();
    }
    let runner = if work == Work::TestsWithNextest { "nextest" } else { "cargo" };
    let config = subject.scratch_path("downwind.toml");
    std::fs::write(&config, format!("[cargo]\nrunner = '{runner}'\n[gates]\nmax = 0\n")).unwrap();

    let mut command = subject.command(env!("CARGO_BIN_EXE_downwind"));
    command.arg("--config").arg(config).arg("--store").arg(subject.scratch_path("store"));
    command.args(["test", "--all", "--no-cache", "--format", "json", "--evidence", evidence, "--"]);
    command.arg(if work == Work::Build { "--no-run" } else { "--tests" });
    // A test that fails by chance must not end the benchmark.
    command.env("NEXTEST_RETRIES", "3");
    command.env("XDG_CACHE_HOME", subject.scratch_path("cache")).env("CARGO_TARGET_DIR", target);
    command
}
