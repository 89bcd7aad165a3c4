//! What a gate writes into the store.
//!
//! A shard whose store was down leaves its failures only in its result. Until they are delivered,
//! an older green at the same key would skip the check.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use downwind_core::plan_file::{PlanFile, ShardResult};
use downwind_core::records::{Mark, Part, Record, State};
use downwind_core::{Judgement, job_scope};
use jiff::{SignedDuration, Timestamp};

use crate::{GuardedStore, record_commit};

/// How long before its plan a retry may seem to have begun. One whose clock is further behind is
/// not found, and loses its pass.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(1);

/// The marks that a gate leaves.
#[derive(Debug)]
pub struct GateMarks<'a> {
    plan: &'a PlanFile,
    scope: &'a str,
    reds: Vec<Red<'a>>,
    commit: Option<Mark>,
    now: Timestamp,
}

/// A failure at one key.
#[derive(Debug)]
struct Red<'a> {
    mark: Mark,
    attempt: &'a ShardResult,
}

impl<'a> GateMarks<'a> {
    /// `own_scope` is that of the gate's job. `None` if there is nothing to write.
    pub fn of(judgement: &Judgement<'a>, own_scope: &'a str, now: Timestamp) -> Option<Self> {
        // The failures of a plan that is left over may have been put right long ago.
        if judgement.is_left_over {
            return None;
        }
        let plan = judgement.plan;
        let scope = job_scope(&plan.origin.scope, own_scope);
        let reds = reds(judgement, scope, now);
        let commit = judgement.commit_mark().map(|mark| Mark { scope: scope.to_owned(), ..mark });
        if reds.is_empty() && commit.is_none() {
            return None;
        }
        Some(Self { plan, scope, reds, commit, now })
    }

    /// Writes them.
    pub fn deliver(mut self, store: &GuardedStore<'_>) {
        self.spare_recorded_retries(store);
        if !self.reds.is_empty() {
            store.append(self.reds.into_iter().map(|red| Record::Mark(red.mark)).collect());
        }
        if let Some(mark) = self.commit {
            record_commit(store, mark, self.now);
        }
    }

    /// A retry may have recorded a pass although its result has not reached this gate.
    fn spare_recorded_retries(&mut self, store: &GuardedStore<'_>) {
        if self.reds.iter().all(|red| red.attempt.attempt.is_none()) {
            return;
        }
        let since = self.plan.at.checked_sub(CLOCK_SKEW).unwrap_or(self.plan.at);
        let mut attempt_of_run = HashMap::new();
        for start in store.starts(self.scope, since) {
            if let Some(Part::Shard { plan, attempt: Some(attempt), .. }) = start.part
                && plan == self.plan.id
            {
                attempt_of_run.insert(start.run, attempt);
            }
        }
        // A plan gives each check to one shard, so the key and the suite tell the shard.
        let mut passing_attempts = HashMap::new();
        for mark in store.marks(self.reds.iter().map(|red| red.mark.key).collect()) {
            if let Some(&attempt) = attempt_of_run.get(&mark.run)
                && mark.state != State::Red
            {
                passing_attempts.insert((mark.key, mark.suite), attempt);
            }
        }
        self.reds.retain(|red| {
            let passed_in = passing_attempts.get(&(red.mark.key, red.mark.suite.clone()));
            passed_in.zip(red.attempt.attempt).is_none_or(|(&passed, failed)| passed <= failed)
        });
    }
}

/// A red replaces any green, so none is written at a key where a later attempt has had its say.
fn reds<'a>(judgement: &Judgement<'a>, scope: &str, now: Timestamp) -> Vec<Red<'a>> {
    let plan = judgement.plan;
    let mut reds = Vec::new();
    for judged in &judgement.shards {
        let planned_keys: HashMap<_, _> =
            judged.shard.checks.iter().map(|check| (&check.id, check.key)).collect();
        for failure in judged.attempts.failures() {
            let check = &failure.failed.check;
            let planned_key = planned_keys.get(&check.id).copied().flatten();
            let mut keys: BTreeSet<_> = check.key.into_iter().chain(planned_key).collect();
            keys.retain(|&key| failure.reruns.iter().all(|rerun| rerun.check.key != Some(key)));
            // With the gate's own time, the red would outlast the pass of a retry that has begun.
            let ended = failure.attempt.at.checked_add(Duration::from_millis(failure.attempt.ms));
            let at = ended.map_or(now, |ended| ended.min(now));
            let marks = keys.into_iter().map(|key| Mark {
                key,
                suite: check.id.suite.to_string(),
                scope: scope.to_owned(),
                target: check.id.target.to_string(),
                unit: check.id.unit.to_string(),
                state: State::Red,
                at,
                run: failure.attempt.run.clone().unwrap_or_else(|| plan.id.clone()),
                commit: plan.origin.commit.clone(),
                link: plan.origin.link.clone(),
                parts: BTreeMap::new(),
                observed: None,
            });
            reds.extend(marks.map(|mark| Red { mark, attempt: failure.attempt }));
        }
    }
    reds
}
