//! Where in the slowest suites the time goes, so that they can be split evenly.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use downwind_schema::ids::CheckId;
use downwind_schema::parts::test_position;
use downwind_schema::plan_file::FinishedCheck;
use downwind_schema::results::{Status, SuiteResult};
use serde::{Deserialize, Serialize};

/// Splitting a faster suite saves less than another job costs.
pub const LEAST_GAIN_MS: u64 = 1000;
/// How many suites are remembered. Only the slowest are ever split.
const MOST_SUITES: usize = 64;
/// Neighbouring tests share a slice up to this fraction of their suite's time.
const SLICES_PER_SUITE: u64 = 64;
/// A shard names its tests on a command line, which holds about this many.
const MOST_TESTS: usize = 10_000;

/// The tests from one position up to that of the next slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Slice {
    pub(super) first: u32,
    pub(super) ms: u32,
}

/// The slices of each slow suite. They only balance shards, and decide nothing.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TestTimes {
    slices: BTreeMap<CheckId, Vec<Slice>>,
    /// Those whose tests can affect each other in their process.
    sharing_process: BTreeSet<CheckId>,
}

impl TestTimes {
    /// Whether [`Self::update`] would take anything from these checks.
    pub fn is_outdated_by(checks: &[FinishedCheck]) -> bool {
        let is_slow = |result: &SuiteResult| result.ms >= LEAST_GAIN_MS && result.tests.len() > 1;
        checks.iter().any(|finished| {
            finished.check.part.is_some() || finished.result.as_ref().is_some_and(is_slow)
        })
    }

    /// Takes in each suite of which every test has run, in one check or in all of its parts.
    pub fn update(&mut self, checks: &[FinishedCheck]) {
        let mut suites: BTreeMap<&CheckId, Vec<Option<&SuiteResult>>> = BTreeMap::new();
        for finished in checks {
            let result = finished.result.as_ref().filter(|result| result.status <= Status::Flaky);
            suites.entry(&finished.check.id).or_default().push(result);
        }
        for (id, results) in suites {
            let Some(results) = results.into_iter().collect::<Option<Vec<_>>>() else { continue };
            if results.iter().any(|result| result.shares_process) {
                self.sharing_process.insert(id.clone());
            } else {
                self.sharing_process.remove(id);
            }
            let tests: Vec<Slice> = results.into_iter().flat_map(slice_for_each_test).collect();
            if total_ms(&tests) >= LEAST_GAIN_MS && (2..=MOST_TESTS).contains(&tests.len()) {
                self.slices.insert(id.clone(), joined(tests));
            } else {
                self.slices.remove(id);
            }
        }
        let mut suites: Vec<_> = std::mem::take(&mut self.slices).into_iter().collect();
        suites.sort_by_key(|(_, slices)| Reverse(total_ms(slices)));
        self.slices.extend(suites.into_iter().take(MOST_SUITES));
        self.sharing_process.retain(|id| self.slices.contains_key(id));
    }

    /// Whether a suite is slow enough to be split.
    pub fn has(&self, id: &CheckId) -> bool {
        self.slices.contains_key(id)
    }

    /// Whether a suite's tests could affect each other in their process when they last ran.
    pub fn shares_process(&self, id: &CheckId) -> bool {
        self.sharing_process.contains(id)
    }

    /// The time of all tests of each suite.
    pub(super) fn totals(&self) -> impl Iterator<Item = (&CheckId, u64)> {
        self.slices.iter().map(|(id, slices)| (id, total_ms(slices)))
    }

    /// The first and last position of each slice, with its time. They hold every position once,
    /// whatever the store has given.
    pub(super) fn ranges(&self, id: &CheckId) -> Option<Vec<((u32, u32), u64)>> {
        let mut slices = self.slices.get(id)?.clone();
        slices.sort_by_key(|slice| slice.first);
        slices.dedup_by_key(|slice| slice.first);
        slices.first_mut()?.first = 0;
        let ends = slices.iter().skip(1).map(|next| next.first - 1).chain([u32::MAX]);
        Some(
            slices
                .iter()
                .zip(ends)
                .map(|(slice, last)| ((slice.first, last), slice.ms.into()))
                .collect(),
        )
    }
}

/// Where a runner gives no time for a test, it gets an even share of its suite's.
fn slice_for_each_test(result: &SuiteResult) -> impl Iterator<Item = Slice> {
    let share = result.ms.div_ceil(result.tests.len().max(1) as u64);
    result.tests.iter().map(move |test| Slice {
        first: test_position(&test.name),
        ms: test.ms.unwrap_or(share).try_into().unwrap_or(u32::MAX),
    })
}

fn joined(mut tests: Vec<Slice>) -> Vec<Slice> {
    tests.sort_by_key(|test| test.first);
    let most_ms = total_ms(&tests) / SLICES_PER_SUITE;
    let mut slices: Vec<Slice> = Vec::new();
    for test in tests {
        match slices.last_mut() {
            Some(last) if last.first == test.first || total_ms(&[*last, test]) <= most_ms => {
                last.ms = last.ms.saturating_add(test.ms);
            }
            _ => slices.push(test),
        }
    }
    slices
}

fn total_ms(slices: &[Slice]) -> u64 {
    slices.iter().map(|slice| u64::from(slice.ms)).sum()
}
