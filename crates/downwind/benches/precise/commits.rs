//! Tests real commits in their order, as the CI of a trunk would.

use std::time::Duration;

use crate::checkout::{self, Checkout};

/// Binaries that hold tests, and the time that those take in the full run.
#[derive(Default)]
struct Work {
    binaries: usize,
    time: Duration,
}

/// Returns how many binaries were wrongly skipped.
pub fn measure(checkout: &Checkout, count: usize) -> usize {
    let most = format!("--max-count={}", count + 1);
    let commits = checkout.git(&["rev-list", "--first-parent", "--reverse", &most, &checkout.tip]);
    let commits: Vec<_> = commits.lines().collect();
    checkout.start_at(commits[0]);
    let mut full = Work::default();
    let mut overreport = Work::default();
    let mut precise = Work::default();

    let mut misses = 0;
    let mut failures = 0;
    for [base, commit] in commits.array_windows() {
        checkout.git(&["checkout", "--force", "--detach", commit]);
        let overreported = checkout.overreported(base);
        let decided = checkout.test(&format!("--base {base}"), &[]);
        assert!(decided.has_built, "{commit} does not build");
        let truth = checkout.truth(None);
        misses += checkout::misses(&decided, &truth);
        failures += truth.values().filter(|result| result.has_failed).count();
        let add = |work: &mut Work, runs: &dyn Fn(&String) -> bool| {
            let run: Vec<_> = truth.iter().filter(|(name, _)| runs(name)).collect();
            work.time += run.iter().map(|(_, result)| result.time).sum();
            work.binaries += run.len();
            run.len()
        };
        eprintln!(
            "{commit:.10}: {} binaries, overreport {}, precise {}: {}",
            add(&mut full, &|_| true),
            add(&mut overreport, &|name| overreported.contains(name)),
            add(&mut precise, &|name| !decided.skipped.contains(name)),
            checkout.git(&["log", "-1", "--format=%s"]),
        );
    }
    let fewer = 100.0 - 100.0 * precise.binaries as f64 / overreport.binaries as f64;
    let saved = 100.0 - 100.0 * precise.time.div_duration_f64(overreport.time);
    let [full, overreport, precise] = [full, overreport, precise]
        .map(|work| format!("{} in {:.0} s", work.binaries, work.time.as_secs_f64()));
    println!(
        "| Repository | Commits | Full | Overreport | Precise | Fewer binaries | Test time saved | Failures | Misses |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    println!(
        "| {} `{:.10}` | {} | {full} | {overreport} | {precise} | {fewer:.0}% | {saved:.0}% | {failures} | {misses} |\n",
        checkout.name,
        checkout.tip,
        commits.len() - 1,
    );
    misses
}
