//! Runs measurements in turn, so that a change in the machine's load reaches all of them alike.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;
use wait4::Wait4;

use crate::subject::Subject;

pub struct Measurement<'a> {
    pub name: String,
    /// Sets up one repetition, untimed, and returns the command to time.
    pub prepare: Box<dyn Fn() -> Command + 'a>,
    /// Panics unless the output shows that the work was done, and describes it.
    pub check: fn(&[u8]) -> String,
}

pub struct Summary {
    pub median: Duration,
    /// Of the largest single process, children included. Linux reports no less than this
    /// process's own peak, so a small figure is an upper bound.
    pub peak_bytes: u64,
    pub result: String,
}

struct Sample {
    wall: Duration,
    peak_bytes: u64,
    stdout: NamedTempFile,
}

/// One summary per measurement. An untimed round first fills the caches.
pub fn interleaved(measurements: &[Measurement], repetitions: u16) -> Vec<Summary> {
    let mut samples: Vec<Vec<Sample>> = measurements.iter().map(|_| Vec::new()).collect();
    for round in 0..=repetitions {
        for (measurement, samples) in measurements.iter().zip(&mut samples) {
            let sample = sample(measurement);
            if round > 0 {
                samples.push(sample);
            }
        }
    }
    measurements.iter().zip(samples).map(summarise).collect()
}

fn sample(measurement: &Measurement) -> Sample {
    // Files, unlike pipes, need no reader to compete for a core.
    let stdout = NamedTempFile::new().unwrap();
    let stderr = NamedTempFile::new().unwrap();
    let mut command = (measurement.prepare)();
    command.stdin(Stdio::null()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());

    let start = Instant::now();
    let usage = command.spawn().unwrap().wait4().unwrap();
    let wall = start.elapsed();

    let errors = fs::read(stderr.path()).unwrap();
    assert!(usage.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&errors));
    Sample { wall, peak_bytes: usage.rusage.maxrss, stdout }
}

fn summarise((measurement, mut samples): (&Measurement, Vec<Sample>)) -> Summary {
    let check = |sample: &Sample| (measurement.check)(&fs::read(sample.stdout.path()).unwrap());
    let mut results: Vec<_> = samples.iter().map(check).collect();
    results.dedup();
    assert!(results.len() == 1, "{} gave different results: {results:?}", measurement.name);
    samples.sort_by_key(|sample| sample.wall);
    Summary {
        median: samples[samples.len() / 2].wall,
        peak_bytes: samples.iter().map(|sample| sample.peak_bytes).max().unwrap(),
        result: results.remove(0),
    }
}

/// A table row for each measurement. The first is the unit of the ratios.
pub fn rows(subject: &Subject, measurements: &[Measurement], repetitions: u16) -> Vec<String> {
    let summaries = interleaved(measurements, repetitions);
    measurements
        .iter()
        .zip(&summaries)
        .map(|(measurement, summary)| row(subject, measurement, summary, &summaries[0]))
        .collect()
}

pub fn print(rows: &[String]) {
    println!("| Workspace | Command | Median wall time | Ratio | Peak memory | Result |");
    println!("|---|---|--:|--:|--:|---|");
    println!("{}", rows.join("\n"));
}

fn row(subject: &Subject, measurement: &Measurement, summary: &Summary, unit: &Summary) -> String {
    format!(
        "| {} | {} | {:.0} ms | {:.2}× | {:.0} MB | {} |",
        subject.name,
        measurement.name,
        summary.median.as_secs_f64() * 1e3,
        summary.median.div_duration_f64(unit.median),
        summary.peak_bytes as f64 / 1e6,
        summary.result,
    )
}
