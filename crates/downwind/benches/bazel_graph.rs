//! Selection by Bazel's graph on generated targets, as ratios to Bazel's own work.
//!
//!     cargo bench -p downwind --bench bazel_graph -- [--targets N,…] [--bazel VERSION]

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[allow(dead_code)]
#[path = "common/invocation.rs"]
mod invocation;

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use clap::Parser;
use downwind_testkit::{BazelRepo, synthetic_packages, write_program};
use serde_json::Value;
use wait4::Wait4;

/// Fixtures hold the JIT compiler back so as to start sooner. Users do not.
const FULL_JIT: &str = "--host_jvm_args=-XX:TieredStopAtLevel=4";

/// Notes how long each call takes. Bazel writes to a file, so that it never waits for downwind.
const STOPWATCH: &str = r#"#!/bin/sh
start=$(date +%s%N)
'BAZEL' "$@" > "$0.out"
code=$?
echo $(($(date +%s%N) - start)) >> "$0.times"
cat "$0.out"
exit $code
"#;

/// Times selection after a source edit and after a BUILD edit, each with a stored base.
#[derive(Parser)]
struct Options {
    /// How many rules to generate. With several sizes, it also gives the growth of downwind's share
    #[arg(long, default_value = "20000", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(100..))]
    targets: Vec<u32>,
    /// A version that `scripts/test` has installed
    #[arg(long, default_value = "9.0.0")]
    bazel: String,
    /// How many times each command is timed
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    repetitions: u16,
}

struct Bench {
    repo: BazelRepo,
    stopwatch: PathBuf,
}

#[derive(Clone, Copy)]
struct Sample {
    wall: Duration,
    /// The part of it that Bazel took, and in how many calls.
    in_bazel: (Duration, usize),
    peak_bytes: u64,
}

fn main() {
    let Some(options) = invocation::options::<Options>() else { return };
    let sizes: Vec<_> =
        options.targets.iter().map(|&size| (size, measure(&options, size))).collect();
    for [(from, small), (to, large)] in sizes.array_windows() {
        for (index, name) in ["Source", "BUILD"].into_iter().enumerate() {
            let [small, large] = [small[index], large[index]];
            let [before, after] = [small, large].map(|figures| figures.wall - figures.in_bazel.0);
            println!(
                "{name} edit, {from} to {to} targets: {before:.2?} to {after:.2?} outside Bazel, {:.1} times the time and {:.1} times the memory",
                after.div_duration_f64(before),
                large.peak_bytes as f64 / small.peak_bytes as f64,
            );
        }
    }
}

/// Prints the figures for one size, and gives those of the source edit and the BUILD edit.
fn measure(options: &Options, targets: u32) -> [Sample; 2] {
    let bench = Bench::new(&options.bazel, targets);
    eprintln!("modelling the base");
    bench.select(0);
    let mut queries = Vec::new();
    let mut sources = Vec::new();
    let mut builds = Vec::new();
    // The first round only warms the server up.
    for round in 0..=options.repetitions {
        eprintln!("round {round}");
        bench.repo.append("p1/BUILD", &format!("script_test(name = 'new{round}')"));
        builds.push(bench.select(1));
        bench.repo.git("checkout p1/BUILD");
        bench.query();
        queries.push(bench.query());
        bench.repo.edit("p1/0.txt");
        sources.push(bench.select(2));
        bench.repo.git("checkout p1/0.txt");
    }
    let [query, source, build] = [queries, sources, builds].map(|samples| median(&samples[1..]));
    assert_eq!(source.in_bazel.1, 0, "a source edit started Bazel");

    println!("Bazel {}, {targets} targets", options.bazel);
    println!("Warm `bazel query 'deps(//...)'`: {:.2?}", query.wall);
    println!(
        "Source edit: {:.2?} in {} MB, {:.1} times as fast as the query",
        source.wall,
        source.peak_bytes / 1_000_000,
        query.wall.div_duration_f64(source.wall),
    );
    println!(
        "BUILD edit: {:.2?} in {} MB, {:.2} times the {:.2?} of its {} Bazel calls",
        build.wall,
        build.peak_bytes / 1_000_000,
        build.wall.div_duration_f64(build.in_bazel.0),
        build.in_bazel.0,
        build.in_bazel.1,
    );
    [source, build]
}

/// The sample with the median time, and the largest peak of all.
fn median(samples: &[Sample]) -> Sample {
    let mut samples = samples.to_vec();
    samples.sort_by_key(|sample| sample.wall);
    let peak_bytes = samples.iter().map(|sample| sample.peak_bytes).max().unwrap();
    Sample { peak_bytes, ..samples[samples.len() / 2] }
}

impl Bench {
    fn new(version: &str, targets: u32) -> Self {
        let repo = BazelRepo::new(version);
        synthetic_packages(&repo, targets as usize, 1);
        repo.write("downwind.toml", format!("[bazel]\nstartup_args = ['{FULL_JIT}']\n"));
        repo.commit();
        let stopwatch = repo.scratch_folder().join("bazel");
        write_program(&stopwatch, STOPWATCH.replace("BAZEL", repo.launcher().to_str().unwrap()));
        Self { repo, stopwatch }
    }

    fn query(&self) -> Sample {
        self.time(self.repo.command(self.repo.launcher()).args([FULL_JIT, "query", "deps(//...)"]))
            .0
    }

    /// It must select at least `least` tests, and not all.
    fn select(&self, least: usize) -> Sample {
        let mut command = self.repo.command(env!("CARGO_BIN_EXE_downwind"));
        command.args(["affected", "--base", "main", "--format", "json", "--bazel"]);
        let (sample, stdout) = self.time(command.arg(&self.stopwatch));
        let selection: Value = serde_json::from_slice(&stdout).unwrap();
        let affected = selection["affected"].as_array().unwrap().len();
        let total = &selection["total"];
        assert!(selection["outcome"] == "mapped" && affected >= least && *total != affected);
        sample
    }

    fn time(&self, command: &mut Command) -> (Sample, Vec<u8>) {
        let [stdout, stderr, times] =
            ["stdout", "stderr", "times"].map(|extension| self.stopwatch.with_extension(extension));
        fs::write(&times, "").unwrap();
        command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        let start = Instant::now();
        let usage = command.spawn().unwrap().wait4().unwrap();
        let wall = start.elapsed();
        assert!(usage.status.success(), "{}", fs::read_to_string(stderr).unwrap());
        let times = fs::read_to_string(times).unwrap();
        let calls: Vec<_> =
            times.lines().map(|line| Duration::from_nanos(line.parse().unwrap())).collect();
        let in_bazel = (calls.iter().sum(), calls.len());
        (Sample { wall, in_bazel, peak_bytes: usage.rusage.maxrss }, fs::read(stdout).unwrap())
    }
}
