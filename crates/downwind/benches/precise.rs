//! What `--mode precise` skips in a real workspace, held against plain runs of nextest.
//!
//!     cargo bench -p downwind --bench precise -- PATH [--commits 20] [--edits 100] [-- ARGS]

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "precise/checkout.rs"]
mod checkout;
#[path = "precise/commits.rs"]
mod commits;
#[path = "precise/edits.rs"]
mod edits;
#[path = "common/invocation.rs"]
mod invocation;
#[path = "precise/overhead.rs"]
mod overhead;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use checkout::Checkout;

/// Measures precise mode in a scratch clone.
#[derive(Parser)]
struct Options {
    /// A repository with a Cargo workspace at its root
    #[arg(value_parser = invocation::existing_path)]
    path: Option<PathBuf>,
    /// How many first-parent commits to test in turn
    #[arg(long, default_value_t = 20)]
    commits: usize,
    /// How many random edits must break a test
    #[arg(long, default_value_t = 0)]
    edits: usize,
    /// The seed of the edits
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How often to time the tests, and the decision on their binaries
    #[arg(long, default_value_t = 5)]
    repetitions: usize,
    /// Fail a test after this many seconds, since an edit can make it loop for ever
    #[arg(long, default_value_t = 20)]
    time_limit: u32,
    /// Work in this folder and leave it, so that a later call builds less
    #[arg(long)]
    scratch: Option<PathBuf>,
    /// Arguments for nextest, such as features
    #[arg(last = true)]
    args: Vec<String>,
}

fn main() -> ExitCode {
    let Some(options) = invocation::options::<Options>() else { return ExitCode::SUCCESS };
    let Some(path) = options.path else {
        eprintln!("precise: skipped, since it needs the PATH of a repository");
        return ExitCode::SUCCESS;
    };
    let temporary = tempfile::TempDir::new().unwrap();
    let scratch = options.scratch.as_deref().unwrap_or(temporary.path());
    let checkout = Checkout::of(&path, scratch, options.time_limit, options.args);
    let mut misses = 0;
    if options.commits > 0 {
        misses += commits::measure(&checkout, options.commits);
    }
    if options.repetitions > 0 {
        overhead::measure(&checkout, options.repetitions);
    }
    if options.edits > 0 {
        misses += edits::measure(&checkout, options.edits, options.seed);
    }
    if misses == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
