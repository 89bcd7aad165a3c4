//! What a gate writes into the store.
//!
//! A shard whose store was down leaves its failures only in its result. Until they are delivered,
//! an older green at the same key would skip the check.

use crate::storage::update_test_times;
use downwind_core::shard::TestTimes;
use downwind_schema::plan_file::FinishedCheck;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use downwind_core::decide::job_scope;
use downwind_core::shard::GateVerdict;
use downwind_schema::plan_file::{PlanFile, ShardResult};
use downwind_schema::records::{Record, ResultState, RunPart, StoredResult};
use jiff::{SignedDuration, Timestamp};

use crate::storage::{GuardedStore, Lookup};

/// How long before its plan a retry may seem to have begun. One whose clock is further behind is
/// not found, and loses its pass.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(1);

/// The results that a gate leaves.
#[derive(Debug)]
pub struct GateResults<'a> {
    plan: &'a PlanFile,
    scope: &'a str,
    reds: Vec<Red<'a>>,
    commits: Vec<StoredResult>,
    /// Those of the suites that have run in parts.
    greens: Vec<StoredResult>,
    checks: Vec<FinishedCheck>,
    now: Timestamp,
}

/// A failure at one key.
#[derive(Debug)]
struct Red<'a> {
    result: StoredResult,
    attempt: &'a ShardResult,
}

impl<'a> GateResults<'a> {
    /// `own_scope` is that of the gate's job. `None` if there is nothing to write.
    pub fn of(verdict: &GateVerdict<'a>, own_scope: &'a str, now: Timestamp) -> Option<Self> {
        // The failures of a plan that is left over may have been put right long ago.
        if verdict.is_left_over {
            return None;
        }
        let plan = verdict.plan;
        let scope = job_scope(&plan.origin.scope, own_scope);
        let reds = reds(verdict, scope, now);
        let in_scope = |result| StoredResult { scope: scope.to_owned(), ..result };
        let commits: Vec<StoredResult> =
            verdict.commit_results().into_iter().map(in_scope).collect();
        let greens = verdict.part_greens(scope);
        let checks: Vec<FinishedCheck> = verdict.checks().collect();
        if reds.is_empty() && commits.is_empty() && !TestTimes::is_outdated_by(&checks) {
            return None;
        }
        Some(Self { plan, scope, reds, commits, greens, checks, now })
    }

    /// Writes them.
    pub fn deliver(mut self, store: &GuardedStore) {
        self.spare_recorded_retries(store);
        if !self.reds.is_empty() {
            store.append(self.reds.into_iter().map(|red| Record::Result(red.result)).collect());
        }
        let dated = |result: StoredResult| {
            let at = if result.state == ResultState::Green { result.at } else { self.now };
            StoredResult { at, ..result }
        };
        let results = self.greens.into_iter().chain(self.commits.into_iter().map(dated));
        store.append(results.map(Record::Result).collect());
        update_test_times(store, &self.checks, self.now);
    }

    /// A retry may have recorded a pass although its result has not reached this gate.
    fn spare_recorded_retries(&mut self, store: &GuardedStore) {
        if self.reds.iter().all(|red| red.attempt.attempt.is_none()) {
            return;
        }
        let since = self.plan.at.checked_sub(CLOCK_SKEW).unwrap_or(self.plan.at);
        let mut attempt_of_run = HashMap::new();
        let keys = self.reds.iter().map(|red| red.result.key).collect();
        // If the store cannot say which retries have passed, it is given every red.
        let (Lookup::Found(starts), Lookup::Found(stored)) =
            (store.starts(self.scope, since), store.results(keys, None))
        else {
            return;
        };
        for start in starts {
            if let Some(RunPart::Shard { plan, attempt: Some(attempt), .. }) = start.part
                && plan == self.plan.id
            {
                attempt_of_run.insert(start.run, attempt);
            }
        }
        // Only a check that a plan gives to one shard leaves a pass, so the key and the suite tell the shard.
        let mut passing_attempts = HashMap::new();
        for result in stored {
            if let Some(&attempt) = attempt_of_run.get(&result.run)
                && result.state != ResultState::Red
            {
                passing_attempts.insert((result.key, result.suite), attempt);
            }
        }
        self.reds.retain(|red| {
            let passed_in = passing_attempts.get(&(red.result.key, red.result.suite.clone()));
            passed_in.zip(red.attempt.attempt).is_none_or(|(&passed, failed)| passed <= failed)
        });
    }
}

/// A red replaces any green, so none is written at a key where a later attempt has had its say.
fn reds<'a>(verdict: &GateVerdict<'a>, scope: &str, now: Timestamp) -> Vec<Red<'a>> {
    let plan = verdict.plan;
    let mut reds = Vec::new();
    for outcome in &verdict.shards {
        let planned_keys: HashMap<_, _> =
            outcome.shard.checks.iter().map(|check| (&check.id, check.key)).collect();
        for failure in outcome.attempts.failures() {
            let check = &failure.failed.check;
            let planned_key = planned_keys.get(&check.id).copied().flatten();
            let mut keys: BTreeSet<_> = check.key.into_iter().chain(planned_key).collect();
            keys.retain(|&key| failure.reruns.iter().all(|rerun| rerun.check.key != Some(key)));
            // With the gate's own time, the red would outlast the pass of a retry that has begun.
            let ended = failure.attempt.at.checked_add(Duration::from_millis(failure.attempt.ms));
            let at = ended.map_or(now, |ended| ended.min(now));
            let results = keys.into_iter().map(|key| StoredResult {
                key,
                suite: check.id.suite.to_string(),
                scope: scope.to_owned(),
                target: check.id.target.to_string(),
                unit: check.id.unit.to_string(),
                state: ResultState::Red,
                at,
                run: failure.attempt.run.clone().unwrap_or_else(|| plan.id.clone()),
                commit: plan.origin.commit.clone(),
                link: plan.origin.link.clone(),
                parts: BTreeMap::new(),
                observed: None,
                step: None,
                failed_tests: Vec::new(),
            });
            reds.extend(results.map(|result| Red { result, attempt: failure.attempt }));
        }
    }
    reds
}
