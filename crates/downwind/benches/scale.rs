//! How downwind's own time and memory grow with a Cargo workspace.
//!
//!     cargo bench -p downwind --bench scale -- [--crates 10000]

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[allow(dead_code)]
#[path = "common/invocation.rs"]
mod invocation;
#[allow(dead_code)]
#[path = "common/subject.rs"]
mod subject;
#[allow(dead_code)]
#[path = "common/timing.rs"]
mod timing;

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::{env, fs};

use clap::Parser;
use downwind_testkit::{Run, Selection, write_program};
use wait4::Wait4;

use subject::Subject;
use timing::Measurement;

/// Gives Cargo's first answer to each question again, so that its own work is not measured.
const RECORDER: &str = r#"#!/bin/sh
answer=$0.$(echo "$@" | cksum | tr -d ' ')
[ -f "$answer" ] || 'CARGO' "$@" > "$answer" || exit
exec cat "$answer"
"#;

/// Times selection after one edit in a generated workspace, and in one of a tenth of its size.
#[derive(Parser)]
struct Options {
    /// How many crates the larger has
    #[arg(long, default_value_t = 10_000)]
    crates: usize,
    /// How many times each command is timed
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
    repetitions: u16,
    /// Only run this command, and print its peak memory
    #[arg(last = true, hide = true)]
    metered: Vec<OsString>,
}

fn main() {
    let Some(options) = invocation::options::<Options>() else { return };
    if let [program, arguments @ ..] = &options.metered[..] {
        let mut command = Command::new(program);
        let usage = command.args(arguments).stdout(Stdio::null()).spawn().unwrap().wait4().unwrap();
        assert!(usage.status.success());
        return println!("{}", usage.rusage.maxrss);
    }
    let subjects = [options.crates / 10, options.crates].map(Subject::generated);
    println!("| Cache | Smaller | Larger | Growth in time | In memory |\n|---|--:|--:|--:|--:|");
    for (name, is_cold) in [("Empty", true), ("Warm", false)] {
        let measurements = subjects.each_ref().map(|subject| affected(subject, is_cold));
        let summaries = timing::interleaved(&measurements, options.repetitions);
        let [small_peak, large_peak] = measurements.each_ref().map(peak_bytes);
        let time = summaries[1].median.div_duration_f64(summaries[0].median);
        let memory = large_peak as f64 / small_peak as f64;
        let small =
            format!("{} ms, {} MB", summaries[0].median.as_millis(), small_peak / 1_000_000);
        let large =
            format!("{} ms, {} MB", summaries[1].median.as_millis(), large_peak / 1_000_000);
        println!("| {name} | {small} | {large} | {time:.1}× | {memory:.1}× |");
    }
}

/// A child's peak is never less than its parent's, and generating has made this process large.
/// So a new copy of it starts the command.
fn peak_bytes(measurement: &Measurement) -> u64 {
    let command = (measurement.prepare)();
    let mut meter = Command::new(env::current_exe().unwrap());
    meter.args(["--bench", "--"]).arg(command.get_program()).args(command.get_args());
    meter.current_dir(command.get_current_dir().unwrap());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => meter.env(name, value),
            None => meter.env_remove(name),
        };
    }
    Run::of(&mut meter).assert_success().stdout.trim().parse().unwrap()
}

fn affected(subject: &Subject, is_cold: bool) -> Measurement<'_> {
    let folder = subject.scratch_path("bin");
    let cache = subject.scratch_path("cache");
    write_program(&folder.join("cargo"), RECORDER.replace("CARGO", env!("CARGO")));
    let inherited = env::var_os("PATH").unwrap();
    let path = env::join_paths([folder].into_iter().chain(env::split_paths(&inherited))).unwrap();
    let prepare = move || {
        if is_cold && cache.exists() {
            fs::remove_dir_all(&cache).unwrap();
        }
        let mut command = subject.command(env!("CARGO_BIN_EXE_downwind"));
        command.args(["affected", "--base", "HEAD", "--format", "json"]);
        command.env("XDG_CACHE_HOME", &cache).env("PATH", &path);
        command
    };
    let check = |stdout: &[u8]| {
        let Selection { outcome, affected, .. } = serde_json::from_slice(stdout).unwrap();
        assert!(outcome == "mapped" && !affected.is_empty());
        affected.len().to_string()
    };
    Measurement { name: subject.name.clone(), prepare: Box::new(prepare), check }
}
