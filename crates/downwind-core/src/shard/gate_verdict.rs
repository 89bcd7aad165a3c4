//! Whether the results of a plan's shards add up to a pass. Whatever is not shown to pass is red.

use downwind_schema::plan_file::{FinishedCheck, PlanFile, PlannedCheck, Shard, ShardResult};
use downwind_schema::records::{Ending, ResultState, StoredResult};
use downwind_schema::results::Status;
use foldhash::{HashMap, HashSet};

use super::attempts::Attempts;

/// What the results say about one shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShardStatus {
    /// Every check of it passed, or has a proof.
    Passed,
    /// Something failed.
    Failed,
    /// It began and did not end, or a signal ended it.
    Cancelled,
    /// A newer run ended it.
    Superseded,
    /// It claims a pass, and has none for some of its checks.
    Incomplete,
    /// Its only results are for another plan.
    Stale,
    /// It has no result.
    Missing,
}

/// One shard of a [`GateVerdict`].
#[derive(Debug)]
pub struct ShardVerdict<'a> {
    /// What was planned.
    pub shard: &'a Shard,
    /// Its results for this plan.
    pub attempts: Attempts<'a>,
    /// The worst of the attempts that count.
    pub result: Option<&'a ShardResult>,
    /// What that amounts to.
    pub standing: ShardStatus,
}

/// What the gate's job knows about the run that it is in.
#[derive(Clone, Debug, Default)]
pub struct GateJob {
    /// The CI run's id.
    pub pipeline: Option<String>,
    /// The commit that is checked out.
    pub checked_out: Option<String>,
    /// The commit that the CI system says the run is for.
    pub reported_commit: Option<String>,
    /// Whether it runs in a CI system, where nobody sees which plan it is given.
    pub is_ci: bool,
}

/// The verdict on a plan, or on one of its groups.
#[derive(Debug)]
pub struct GateVerdict<'a> {
    /// What was judged.
    pub plan: &'a PlanFile,
    /// The only group that was, if one was named.
    pub group: Option<&'a str>,
    /// Each shard that counts.
    pub shards: Vec<ShardVerdict<'a>>,
    /// Why the files cannot be believed, if that is so.
    pub flaw: Option<&'static str>,
    /// Whether the flaw is that the plan is not shown to be this run's.
    pub is_left_over: bool,
}

impl<'a> GateVerdict<'a> {
    /// Judges the plan, or one group of it, for the `job` that is asking.
    pub fn of(
        plan: &'a PlanFile,
        results: &'a [ShardResult],
        group: Option<&'a str>,
        job: &GateJob,
    ) -> Self {
        let mut by_shard = HashMap::<usize, Vec<&ShardResult>>::default();
        results.iter().for_each(|result| by_shard.entry(result.shard).or_default().push(result));
        let judge = |shard: &'a Shard| {
            let found = by_shard.get(&shard.index).map_or(&[][..], Vec::as_slice);
            let attempts =
                Attempts(found.iter().copied().filter(|result| result.plan == plan.id).collect());
            let open = attempts.open().map(|result| (result, standing(shard, result)));
            let worst = open.max_by_key(|&(result, standing)| {
                let is_clean = result.checks.iter().all(FinishedCheck::counts_for_commit);
                (standing == ShardStatus::Failed, standing != ShardStatus::Passed, !is_clean)
            });
            let absent = if found.is_empty() { ShardStatus::Missing } else { ShardStatus::Stale };
            ShardVerdict {
                shard,
                attempts,
                result: worst.map(|(result, _)| result),
                standing: worst.map_or(absent, |(_, standing)| standing),
            }
        };
        let is_meant = |shard: &&Shard| group.is_none_or(|group| shard.group == group);
        let shards = plan.shards.iter().filter(is_meant).map(judge).collect();
        let mismatch = job.mismatch(plan);
        let flaw = mismatch.or_else(|| flaw(plan));
        Self { plan, group, shards, flaw, is_left_over: mismatch.is_some() }
    }

    /// For when a result could not be read. It may be the latest attempt of any shard.
    #[must_use]
    pub fn with_damaged_result(self) -> Self {
        let flaw = self.passed().then_some("a result is damaged");
        Self { flaw: self.flaw.or(flaw), ..self }
    }

    /// Whether the check is green.
    pub fn passed(&self) -> bool {
        self.flaw.is_none() && self.shards.iter().all(|it| it.standing == ShardStatus::Passed)
    }

    /// What became of each check. One that its shard does not report has not run.
    pub fn checks(&self) -> impl Iterator<Item = FinishedCheck> {
        let of_shard = |judged: &ShardVerdict<'a>| {
            let reported = judged.result.iter().flat_map(|result| &result.checks);
            let reported: HashMap<_, _> = reported.map(|it| (&it.check.id, it)).collect();
            judged.shard.checks.iter().map(move |planned| match reported.get(&planned.id) {
                // Only the plan knows why it was affected.
                Some(&finished) => {
                    let check =
                        PlannedCheck { reason: planned.reason.clone(), ..finished.check.clone() };
                    FinishedCheck { check, result: finished.result.clone() }
                }
                None => {
                    FinishedCheck { check: planned.clone(), result: Some(Status::NotRun.into()) }
                }
            })
        };
        // What is skipped is in no group.
        let skipped = self.plan.skipped.iter().filter(|_| self.group.is_none());
        let skipped = skipped.map(|check| FinishedCheck { check: check.clone(), result: None });
        self.shards.iter().flat_map(of_shard).chain(skipped)
    }

    /// What this shows about the whole commit. Lost results show nothing.
    pub fn commit_mark(&self) -> Option<StoredResult> {
        let has_failure = self.shards.iter().any(|it| it.standing == ShardStatus::Failed);
        // The mark is for the planning job's conditions, of which a pass under others shows nothing.
        let ran_as_planned = |judged: &ShardVerdict<'_>| {
            let planned: HashMap<_, _> =
                judged.shard.checks.iter().map(|it| (&it.id, it.key)).collect();
            let mut finished = judged.result.iter().flat_map(|result| &result.checks);
            finished.all(|it| planned.get(&it.check.id) == Some(&it.check.key))
        };
        let is_whole_pass = self.passed()
            && self.group.is_none()
            && self.shards.iter().all(ran_as_planned)
            && self.checks().all(|check| check.counts_for_commit());
        let state = has_failure
            .then_some(ResultState::Red)
            .or(is_whole_pass.then_some(ResultState::Green))?;
        Some(StoredResult { state, ..self.plan.commit_mark.clone()? })
    }
}

impl ShardVerdict<'_> {
    /// Whether some attempt passed. That need not be one that counts.
    pub fn has_passed_once(&self) -> bool {
        self.attempts.0.iter().any(|result| standing(self.shard, result) == ShardStatus::Passed)
    }

    /// Whether some attempt failed. That need not be one that counts.
    pub fn has_failed_once(&self) -> bool {
        self.attempts.0.iter().any(|result| result.ending == Ending::Failed)
    }
}

impl GateJob {
    /// Why the plan is not shown to be this run's. With no run id, only the commit can show it.
    fn mismatch(&self, plan: &PlanFile) -> Option<&'static str> {
        if self.pipeline.is_some() {
            let is_other_run = plan.origin.pipeline != self.pipeline;
            return is_other_run.then_some("the plan is left over from another CI run");
        }
        let planned = &plan.origin.commit;
        let is_other_checkout = self.checked_out.is_some() && self.checked_out != *planned;
        let is_other_report = self.reported_commit.is_some()
            && self.reported_commit != *planned
            && self.reported_commit != plan.call.reported_commit;
        if is_other_checkout || is_other_report {
            Some("the plan is for another commit than this job; plan again")
        } else if self.is_ci && self.checked_out.is_none() && self.reported_commit.is_none() {
            Some(
                "nothing shows that the plan is this run's; run the gate in a checkout, or give every job the same DOWNWIND_RUN_ID",
            )
        } else {
            None
        }
    }
}

fn flaw(plan: &PlanFile) -> Option<&'static str> {
    if plan.skipped.iter().any(|it| it.runs() || it.proof.is_none() && !it.unchecked) {
        Some("the plan leaves out a check that has no proof")
    } else if !plan.shards.iter().map(|shard| shard.index).eq(1..=plan.shards.len()) {
        Some("the plan has lost a shard")
    } else {
        None
    }
}

fn standing(shard: &Shard, result: &ShardResult) -> ShardStatus {
    let is_settled = |it: &&FinishedCheck| match &it.result {
        Some(result) => result.status <= Status::Flaky,
        None => it.check.cause.is_none() && it.check.proof.is_some(),
    };
    let settled: HashSet<_> =
        result.checks.iter().filter(is_settled).map(|it| &it.check.id).collect();
    let is_whole = settled.len() == result.checks.len()
        && shard.checks.iter().all(|check| settled.contains(&check.id));
    match result.ending {
        Ending::Passed if is_whole => ShardStatus::Passed,
        Ending::Passed => ShardStatus::Incomplete,
        Ending::Failed => ShardStatus::Failed,
        Ending::Cancelled => ShardStatus::Cancelled,
        Ending::Superseded => ShardStatus::Superseded,
    }
}
