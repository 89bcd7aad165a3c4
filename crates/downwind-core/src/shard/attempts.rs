//! The order of a shard's attempts. No clock has a say, since runners' clocks differ.

use downwind_schema::ids::CheckId;
use downwind_schema::plan_file::{FinishedCheck, ShardResult};
use downwind_schema::results::Status;
use foldhash::HashMap;

/// Every result of one shard of one plan.
#[derive(Debug)]
pub struct Attempts<'a>(pub Vec<&'a ShardResult>);

/// A check that failed in one attempt.
#[derive(Debug)]
pub struct FailedCheck<'a> {
    /// That attempt.
    pub attempt: &'a ShardResult,
    /// The check, as it failed there.
    pub failed: &'a FinishedCheck,
    /// The same check in each later attempt that ran it to its end.
    pub reruns: Vec<&'a FinishedCheck>,
}

impl<'a> Attempts<'a> {
    /// The attempts that count: those that no other is known to follow, and those with a failure
    /// that no later one ran again. A later skip may rest on the green that the failure revokes.
    pub fn open(&self) -> impl Iterator<Item = &'a ShardResult> {
        self.0.iter().copied().filter(|attempt| {
            self.after(attempt).next().is_none()
                || self.failures_of(attempt).iter().any(|failure| failure.reruns.is_empty())
        })
    }

    /// The failed checks of every attempt.
    pub fn failures(&self) -> impl Iterator<Item = FailedCheck<'a>> {
        self.0.iter().flat_map(|attempt| self.failures_of(attempt))
    }

    /// The attempts that are known to have come after this one.
    pub fn after(&self, earlier: &ShardResult) -> impl Iterator<Item = &'a ShardResult> {
        self.0.iter().copied().filter(move |later| follows(later, earlier))
    }

    fn failures_of(&self, attempt: &'a ShardResult) -> Vec<FailedCheck<'a>> {
        let mut reruns = HashMap::<&CheckId, Vec<&FinishedCheck>>::default();
        for finished in self.after(attempt).flat_map(|later| &later.checks) {
            if finished.status().is_some_and(|status| status != Status::NotRun) {
                reruns.entry(&finished.check.id).or_default().push(finished);
            }
        }
        let failed = attempt.checks.iter().filter(|check| check.status() == Some(Status::Failed));
        let failure = |failed: &'a FinishedCheck| FailedCheck {
            attempt,
            failed,
            reruns: reruns.remove(&failed.check.id).unwrap_or_default(),
        };
        failed.map(failure).collect()
    }
}

/// Either the CI system numbered both, or `later` found a stored result that `earlier` had left.
fn follows(later: &ShardResult, earlier: &ShardResult) -> bool {
    match later.attempt.zip(earlier.attempt) {
        Some((later, earlier)) if later != earlier => later > earlier,
        _ => has_seen(later, earlier) && !has_seen(earlier, later),
    }
}

fn has_seen(reader: &ShardResult, writer: &ShardResult) -> bool {
    writer.run.is_some()
        && reader.checks.iter().any(|finished| finished.check.earlier_run == writer.run)
}
