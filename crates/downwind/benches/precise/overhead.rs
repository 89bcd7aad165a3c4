//! What it costs to trace tests, and to hash their binaries.

use std::process::Command;
use std::time::{Duration, Instant};

use downwind_testkit::Run;
use tempfile::TempDir;

use crate::checkout::{Checkout, DOWNWIND};

const EVERYTHING: &str = "test --all --no-cache";
/// The other way to see the same calls: ptrace, behind a filter.
const STRACE: [&str; 6] = [
    "-f",
    "--seccomp-bpf",
    "-qq",
    "--trace=%file,getdents64,bind,connect",
    "--output=/dev/null",
    DOWNWIND,
];

pub fn measure(checkout: &Checkout, repetitions: usize) {
    checkout.start_at(&checkout.tip);
    let call = |args: &str| checkout.with_args(checkout.command(DOWNWIND), args, &[]);
    let under_strace = || {
        let mut strace = checkout.command("strace");
        strace.args(STRACE);
        checkout.with_args(strace, EVERYTHING, &[])
    };
    let mut samples = [const { Vec::new() }; 5];
    for _ in 0..repetitions {
        let empty_cache = TempDir::new().unwrap();
        let known = call("affected --all --mode precise");
        let mut unknown = call("affected --all --mode precise");
        unknown.env("XDG_CACHE_HOME", empty_cache.path());
        let traced = call(&format!("{EVERYTHING} --mode precise"));
        let commands = [call(EVERYTHING), traced, under_strace(), known, unknown];
        for (samples, command) in samples.iter_mut().zip(commands) {
            samples.push(time(command));
        }
    }
    let [plain, traced, straced, known, unknown] = samples.map(|mut times| {
        times.sort();
        times[times.len() / 2].as_secs_f64()
    });
    let [traced, straced] = [traced, straced].map(|time| 100.0 * (time / plain - 1.0));
    println!(
        "| Repository | All tests | Traced | Under `strace` | Deciding on known binaries | On new ones |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    println!(
        "| {} | {plain:.1} s | {traced:+.1}% | {straced:+.0}% | {known:.1} s | {unknown:.1} s |\n",
        checkout.name
    );
}

fn time(mut command: Command) -> Duration {
    let start = Instant::now();
    let run = Run::of(&mut command);
    assert!(matches!(run.code, Some(0 | 1)), "{run}");
    start.elapsed()
}
