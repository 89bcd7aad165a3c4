//! What it costs to hash test binaries.

use std::process::Command;
use std::time::{Duration, Instant};

use downwind_testkit::Run;
use tempfile::TempDir;

use crate::checkout::{Checkout, DOWNWIND};

pub fn measure(checkout: &Checkout, repetitions: usize) {
    checkout.start_at(&checkout.tip);
    let call = |args: &str| checkout.with_args(checkout.command(DOWNWIND), args, &[]);
    let mut samples = [const { Vec::new() }; 3];
    for _ in 0..repetitions {
        let empty_cache = TempDir::new().unwrap();
        let known = call("affected --all --mode precise");
        let mut unknown = call("affected --all --mode precise");
        unknown.env("XDG_CACHE_HOME", empty_cache.path());
        let commands = [call("test --all --no-cache"), known, unknown];
        for (samples, command) in samples.iter_mut().zip(commands) {
            samples.push(time(command));
        }
    }
    let [tests, known, unknown] = samples.map(|mut times| {
        times.sort();
        times[times.len() / 2].as_secs_f64()
    });
    println!("| Repository | All tests | Deciding on known binaries | On new ones |");
    println!("|---|--:|--:|--:|");
    println!(
        "| {} | {tests:.1} s | {known:.1} s | {unknown:.1} s |
",
        checkout.name
    );
}

fn time(mut command: Command) -> Duration {
    let start = Instant::now();
    let run = Run::of(&mut command);
    assert!(matches!(run.code, Some(0 | 1)), "{run}");
    start.elapsed()
}
