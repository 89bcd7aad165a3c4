//! How long checks have taken. The time of a target's build is that of compiling it.

use super::test_times::TestTimes;
use std::borrow::Borrow;

use downwind_schema::ids::{CheckId, SuiteName, TargetId};
use downwind_schema::plan_file::PlannedCheck;
use downwind_schema::records::Timing;
use foldhash::HashMap;

/// The guess for a target when no time at all is on record.
const FIRST_GUESS_MS: u64 = 10_000;
/// A month. It keeps sums of damaged times from overflowing.
const LONGEST_MS: u64 = 30 * 24 * 3_600_000;

/// Recorded times in milliseconds, and a guess for the targets that have none.
#[derive(Debug)]
pub struct Times {
    checks: HashMap<CheckId, u64>,
    targets: HashMap<TargetId, u64>,
    /// The median over the targets on record.
    guess: u64,
    tests: TestTimes,
}

impl Times {
    /// From the latest time of each check.
    pub fn new(timings: Vec<Timing>) -> Self {
        let mut checks = HashMap::default();
        let mut targets = HashMap::<TargetId, u64>::default();
        for Timing { unit, target, suite, ms } in timings {
            let id = CheckId { unit: unit.into(), target: target.into(), suite: suite.into() };
            let ms = ms.min(LONGEST_MS);
            *targets.entry(id.target.clone()).or_default() += ms;
            checks.insert(id, ms);
        }
        let mut totals: Vec<u64> = targets.values().copied().collect();
        let middle = totals.len() / 2;
        let guess =
            if totals.is_empty() { FIRST_GUESS_MS } else { *totals.select_nth_unstable(middle).1 };
        Self { checks, targets, guess, tests: TestTimes::default() }
    }

    /// Adds the times of single tests. They alone know how long a suite takes that runs in parts.
    #[must_use]
    pub fn with_tests(mut self, tests: TestTimes) -> Self {
        self.checks.extend(tests.totals().map(|(id, ms)| (id.clone(), ms.min(LONGEST_MS))));
        Self { tests, ..self }
    }

    /// Those of single tests.
    pub fn of_tests(&self) -> &TestTimes {
        &self.tests
    }

    /// Whether no time is on record.
    pub fn is_empty(&self) -> bool {
        self.checks.is_empty()
    }

    /// `None` if it has none on record.
    pub fn of_check(&self, id: &CheckId) -> Option<u64> {
        self.checks.get(id).copied()
    }

    /// Of all checks of a target, or else the guess.
    pub fn of_target(&self, id: &str) -> u64 {
        self.targets.get(id).copied().unwrap_or(self.guess)
    }

    /// Of some checks of one target, with a share of the guess for each that has no time.
    pub fn estimate(&self, checks: &[impl Borrow<PlannedCheck>]) -> u64 {
        let share_of_guess = self.guess / checks.len().max(1) as u64;
        let time = |PlannedCheck { id, .. }: &PlannedCheck| {
            // A target that has run, and has no time for its build, was found compiled.
            let was_compiled =
                id.suite == SuiteName::BUILD && self.targets.contains_key(&id.target);
            self.of_check(id).unwrap_or(if was_compiled { 0 } else { share_of_guess })
        };
        checks.iter().map(|check| time(check.borrow())).sum::<u64>().max(1)
    }
}
