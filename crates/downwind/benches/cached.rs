//! How long a fully cached `downwind test --all` takes beside a large store, as a ratio to
//! `cargo metadata --no-deps`.
//!
//!     cargo bench -p downwind --bench cached -- [PATH] [--generate N] [--records N]

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "common/invocation.rs"]
mod invocation;
#[path = "common/subject.rs"]
mod subject;
#[path = "common/timing.rs"]
mod timing;

use std::fs;
use std::path::Path;
use std::process::Command;

use clap::Parser;
use downwind_engine::ports::Store;
use downwind_schema::digest::Digest;
use downwind_schema::records::{CheckRecord, Record, ResultState, StoredResult};
use downwind_store::Address;
use downwind_testkit::Run;
use serde_json::Value;

use crate::subject::Subject;
use crate::timing::Measurement;

/// Times a run in which every target is green.
#[derive(Parser)]
struct Options {
    /// Measure this workspace instead of a generated one
    #[arg(value_parser = invocation::existing_path)]
    path: Option<std::path::PathBuf>,
    /// How many crates to generate
    #[arg(long, value_name = "N", default_value_t = 1000)]
    generate: usize,
    /// How many other records the store holds: half results, half history
    #[arg(long, value_name = "N", default_value_t = 1_000_000)]
    records: usize,
    /// How many times each command is timed
    #[arg(long, default_value_t = 11, value_parser = clap::value_parser!(u16).range(1..))]
    repetitions: u16,
}

fn main() {
    let Some(options) = invocation::options::<Options>() else { return };
    let subject = options
        .path
        .map_or_else(|| Subject::generated(options.generate), |path| Subject::clone_of(&path));
    fs::write(
        subject.scratch_path("downwind.toml"),
        "[trust]\nrecheck_percent = 0\nbranch = 'main'\n",
    )
    .unwrap();
    let store = subject.scratch_path("store");
    let results = greens(&subject, &store);
    fill(&mut *Address::File(store.clone()).open().unwrap(), &results, options.records);

    let cached = Measurement {
        name: format!("`downwind test --all`, all green, {} records", options.records),
        prepare: Box::new(|| downwind(&subject, &store, &["test", "--all", "--format", "json"])),
        check: |stdout| {
            let document: Value = serde_json::from_slice(stdout).unwrap();
            let targets = document["targets"].as_array().unwrap();
            assert!(
                targets.iter().all(|target| target["proof"] == "green"),
                "not every target is green"
            );
            format!("{} skipped", targets.len())
        },
    };
    let rows = timing::rows(&subject, &[subject.cargo_metadata(), cached], options.repetitions);
    assert!(!subject.scratch_path("target").exists(), "something was compiled");
    timing::print(&rows);
}

fn downwind(subject: &Subject, store: &Path, args: &[&str]) -> Command {
    let mut command = subject.command(env!("CARGO_BIN_EXE_downwind"));
    command
        .arg("--config")
        .arg(subject.scratch_path("downwind.toml"))
        .arg("--store")
        .arg(store)
        .args(args);
    command
        .env("XDG_CACHE_HOME", subject.scratch_path("cache"))
        .env("CARGO_TARGET_DIR", subject.scratch_path("target"));
    command
}

/// Builds and tests everything once, since only a watched pass counts, and gives the greens of that.
fn greens(subject: &Subject, store: &Path) -> Vec<StoredResult> {
    Run::of(&mut downwind(subject, store, &["test", "--all"])).assert_success();
    fs::remove_dir_all(subject.scratch_path("target")).unwrap();
    let export = Run::of(&mut downwind(subject, store, &["store", "export"]));
    let lines = export.assert_success().lines();
    let green = |line: &str| match serde_json::from_str(line) {
        Ok(Record::Result(result)) if result.step.is_none() => Some(result),
        _ => None,
    };
    lines.into_iter().filter_map(green).collect()
}

/// Stores earlier runs of the same suites at other keys. One in fifty was red.
fn fill(store: &mut dyn Store, greens: &[StoredResult], count: usize) {
    let earlier = |number: usize| {
        let green = &greens[number % greens.len()];
        let run = format!("{:036}", number / greens.len());
        let key = Digest::of(&run, &green.target);
        let state = if number.is_multiple_of(50) { ResultState::Red } else { ResultState::Green };
        let StoredResult { at, unit, target, suite, .. } = green.clone();
        let check = CheckRecord {
            is_part: false,
            mismatch: None,
            run: run.clone(),
            at,
            unit,
            target,
            suite,
            key: Some(key),
            proof: None,
            cause: None,
            earlier_run: None,
            changed: None,
            changed_in: None,
            result: None,
        };
        [Record::Result(StoredResult { key, run, state, ..green.clone() }), Record::Check(check)]
    };
    let numbers: Vec<_> = (0..count / 2).collect();
    for batch in numbers.chunks(25_000) {
        store.append(&batch.iter().copied().flat_map(earlier).collect::<Vec<_>>()).unwrap();
    }
    eprintln!("{:?}", store.stats().unwrap());
}
