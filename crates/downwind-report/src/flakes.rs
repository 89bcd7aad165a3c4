//! Tests that have both failed and passed on the same files, and what made them show.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use downwind_schema::decisions::Cause;
use downwind_schema::results::Status;
use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::history::{History, Id, Passes, Row};

#[derive(Serialize, JsonSchema)]
pub(crate) struct Flakes {
    /// The most frequent first.
    pub(crate) tests: Vec<Flake>,
    /// How many of them each way of running has caught.
    pub(crate) caught_by: Caught,
    /// The time of the runs in which nothing else failed.
    pub(crate) red_ms: u64,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Flake {
    pub(crate) target: String,
    pub(crate) suite: String,
    /// `None` if the runner named no test.
    pub(crate) test: Option<String>,
    /// How often it failed, or needed a retry.
    pub(crate) times: u64,
    pub(crate) caught_by: Caught,
}

/// By why the suite was running.
#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
pub(crate) struct Caught {
    pub(crate) expiry: u64,
    pub(crate) recheck: u64,
    pub(crate) full_run: u64,
    pub(crate) change: u64,
}

impl Caught {
    fn add(&mut self, row: &Row, is_full_run: bool) {
        let count = match row.cause {
            Some(Cause::Expired) => &mut self.expiry,
            Some(Cause::Recheck) => &mut self.recheck,
            Some(Cause::NoCache | Cause::Unknown | Cause::Shadow | Cause::Exempt) => {
                &mut self.full_run
            }
            _ if is_full_run => &mut self.full_run,
            _ => &mut self.change,
        };
        *count += 1;
    }

    pub(crate) fn all(self) -> [u64; 4] {
        [self.expiry, self.recheck, self.full_run, self.change]
    }
}

pub(crate) fn of(history: &History, passes: &Passes) -> Flakes {
    let mut found = BTreeMap::<_, Caught>::new();
    let mut only_flaked = HashMap::<Id, bool>::default();
    for (position, row) in history.reported_rows() {
        let is_flake = row.has_failed() && passes.run_with_same_files(history, row).is_some();
        if row.has_failed() {
            *only_flaked.entry(history.plan_or_run(row.run)).or_insert(true) &= is_flake;
        }
        let failed_or_flaky = history.failed_or_flaky.get(&position).into_iter().flatten();
        let flaky = failed_or_flaky.filter(|(_, status)| is_flake || *status == Status::Flaky);
        let mut tests: Vec<_> = flaky.map(|(name, _)| Some(history.text(*name))).collect();
        if tests.is_empty() && (is_flake || row.status == Some(Status::Flaky)) {
            tests.push(None);
        }
        for test in tests {
            let [_, target, suite] = history.suite(row.suite).map(|id| history.text(id));
            found.entry((target, suite, test)).or_default().add(row, history.run(row).is_full);
        }
    }
    let flake = |((target, suite, test), caught_by): ((&str, &str, Option<&str>), Caught)| Flake {
        target: target.to_owned(),
        suite: suite.to_owned(),
        test: test.map(str::to_owned),
        times: caught_by.all().iter().sum(),
        caught_by,
    };
    let mut tests: Vec<_> = found.into_iter().map(flake).collect();
    tests.sort_by_key(|test| Reverse(test.times));
    let caught =
        |way: usize| tests.iter().filter(|test| test.caught_by.all()[way] > 0).count() as u64;
    let [expiry, recheck, full_run, change] = [0, 1, 2, 3].map(caught);
    let wasted = history.runs.iter().zip(0..).filter(|(run, id)| {
        history.is_reported(run) && only_flaked.get(&history.plan_or_run(*id)) == Some(&true)
    });
    let red_ms = wasted.filter_map(|(run, _)| Some(run.end?.1)).fold(0, u64::saturating_add);
    Flakes { tests, caught_by: Caught { expiry, recheck, full_run, change }, red_ms }
}
