//! Properties that hold for random workspaces and edits.
//!
//! `DOWNWIND_TEST_SEED` sets the first seed, and `DOWNWIND_TEST_CASES` the number of workspaces.
//! To repeat a failure, give the seed that it printed and one case.

mod computed_reads;
mod edits;
mod lost_evidence;
mod model;
mod rebuilds;
mod shared_files;

use std::env;

/// The seeds to try, each announced so that a failure shows its own last.
pub fn seeds(default_cases: u64) -> impl Iterator<Item = u64> {
    let first = setting("DOWNWIND_TEST_SEED").unwrap_or(1);
    let cases = setting("DOWNWIND_TEST_CASES").unwrap_or(default_cases);
    (first..first + cases).inspect(|seed| eprintln!("DOWNWIND_TEST_SEED={seed}"))
}

/// A few cases may well all be trivial, so only a full run must show that it was not.
fn is_full_run(default_cases: u64) -> bool {
    setting("DOWNWIND_TEST_CASES").is_none_or(|cases| cases >= default_cases)
}

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|value| value.parse().expect(name))
}
