//! How the time and memory of `downwind report` grow with the store.
//!
//!     cargo bench -p downwind --bench report -- [--records 1000000] [--checks-per-run 200]

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "common/invocation.rs"]
#[allow(dead_code)]
mod invocation;

use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use clap::Parser;
use downwind_schema::digest::Digest;
use serde_json::{Value, json};
use wait4::Wait4;

const REPETITIONS: usize = 3;

/// Times a report over a store, and over one of a tenth of its size.
#[derive(Parser)]
struct Options {
    /// How many records the larger store holds
    #[arg(long, default_value_t = 1_000_000)]
    records: usize,
    /// Fewer make more runs, each of which costs more memory than a check
    #[arg(long, default_value_t = 200)]
    checks_per_run: usize,
}

fn main() {
    let Some(options) = invocation::options::<Options>() else { return };
    let folder = tempfile::TempDir::new().unwrap();
    let stores = [options.records / 10, options.records].map(|records| {
        let store = folder.path().join(records.to_string());
        let runs = records / (options.checks_per_run + 2);
        fill(&store, runs, options.checks_per_run);
        (store, runs)
    });
    let mut samples = [const { Vec::new() }; 2];
    for _ in 0..REPETITIONS {
        for ((store, runs), samples) in stores.iter().zip(&mut samples) {
            samples.push(sample(store, *runs));
        }
    }
    samples.iter_mut().for_each(|samples| samples.sort());
    println!("| Records | Runs | Median wall time | Ratio | Peak memory |\n|--:|--:|--:|--:|--:|");
    for ((_, runs), own) in stores.iter().zip(&samples) {
        let time = own[REPETITIONS / 2].0.as_secs_f64();
        let unit = samples[0][REPETITIONS / 2].0.as_secs_f64();
        let records = runs * (options.checks_per_run + 2);
        let peak = own.iter().map(|&(_, peak)| peak).max().unwrap();
        println!(
            "| {records} | {runs} | {time:.2} s | {:.1}× | {} MB |",
            time / unit,
            peak / 1_000_000
        );
    }
}

fn downwind(store: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_downwind"));
    command.current_dir(store.parent().unwrap()).arg("--store").arg(store);
    command
}

fn sample(store: &Path, runs: usize) -> (Duration, u64) {
    let output = tempfile::NamedTempFile::new().unwrap();
    let start = Instant::now();
    let mut report = downwind(store);
    report.args(["report", "--format", "json"]).stdout(output.reopen().unwrap());
    let usage = report.spawn().unwrap().wait4().unwrap();
    let time = start.elapsed();
    assert!(usage.status.success());
    assert_eq!(
        serde_json::from_reader::<_, Value>(std::io::BufReader::new(output)).unwrap()["runs"],
        runs
    );
    (time, usage.rusage.maxrss)
}

/// A third of the suites run, with five tests each, and one in fifty of those fails.
fn fill(store: &Path, runs: usize, checks: usize) {
    let mut import =
        downwind(store).args(["store", "import"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut input = BufWriter::new(import.stdin.take().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let mut write = |record: Value| writeln!(input, "{record}").unwrap();
    write(json!({"downwind_export": 1}));
    for number in 0..runs {
        let run = format!("{number:036}");
        let at = jiff::Timestamp::from_second(1_800_000_000 + 60 * number as i64).unwrap();
        let link = format!("https://ci.example.com/an-organisation/a-repository/runs/{number}");
        let origin = json!({"commit": format!("{number:040x}"), "tree": Digest::of("tree", &run), "scope": "main", "link": link});
        write(json!({
            "kind": "start", "run": run, "at": at, "origin": origin, "base": format!("{:040x}", number / 2),
            "outcome": "mapped", "invalidators": [], "shadow": false, "no_cache": false,
        }));
        let changed = format!("crates/c{}/src/lib.rs", random.usize(..5000));
        let mut compiled = Vec::new();
        for target in (0..checks).map(|index| format!("crate-{index}")) {
            let mut check = json!({"kind": "check", "run": run, "at": at, "unit": "default", "target": target, "suite": "lib"});
            if random.usize(..3) == 0 {
                let status = if random.usize(..50) == 0 { "failed" } else { "passed" };
                let tests: Vec<_> = (0..5)
                    .map(|index| json!({"name": format!("tests::test_{index}"), "status": status}))
                    .collect();
                check["result"] =
                    json!({"status": status, "ms": random.u64(..60_000), "tests": tests});
                check["cause"] = json!("no-green");
                check["changed"] = json!(changed);
                check["changed_in"] = json!("c");
                compiled.push(
                    json!({"package": target, "version": "1.0.0", "first_party": true, "ms": 900}),
                );
            } else {
                check["proof"] = json!("unchanged");
            }
            write(check);
        }
        let unit = json!({"name": "default", "failed": false, "timed_out": false, "blamed": [], "reruns": 0, "ms": 5000, "compiled": compiled});
        write(
            json!({"kind": "end", "run": run, "at": at, "origin": origin, "ending": "passed", "ms": 6000, "units": [unit]}),
        );
    }
    drop(input);
    assert!(import.wait().unwrap().success());
}
