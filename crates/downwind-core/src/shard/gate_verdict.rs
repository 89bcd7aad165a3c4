//! Whether the results of a plan's shards add up to a pass. Whatever is not shown to pass is red.

use downwind_schema::decisions::Cause;
use downwind_schema::ids::CheckId;
use downwind_schema::parts::SuitePart;
use downwind_schema::plan_file::{FinishedCheck, PlanFile, PlannedCheck, Shard, ShardResult};
use downwind_schema::records::{Ending, ResultState, StoredResult};
use downwind_schema::results::Status;
use foldhash::{HashMap, HashSet};

use super::attempts::Attempts;
use super::part_greens::part_greens;
use super::separated::{SeparatedChecks, separated_checks};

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
    pub status: ShardStatus,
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
    /// The checks that meet, and that have only passed in different shards.
    pub separated: Vec<SeparatedChecks<'a>>,
}

impl<'a> GateVerdict<'a> {
    /// Judges the plan, or one group of it, for the `job` that is asking.
    pub fn of(
        plan: &'a PlanFile,
        results: &'a [ShardResult],
        group: Option<&'a str>,
        job: &GateJob,
    ) -> Self {
        Self::among(plan, &[], results, group, job)
    }

    /// The same for one of several `plans`, whose results are all in one list.
    pub fn among(
        plan: &'a PlanFile,
        plans: &[&PlanFile],
        results: &'a [ShardResult],
        group: Option<&'a str>,
        job: &GateJob,
    ) -> Self {
        let is_anothers = |id: &str| id != plan.id && plans.iter().any(|other| other.id == id);
        let mut by_shard = HashMap::<usize, Vec<&ShardResult>>::default();
        for result in results.iter().filter(|result| !is_anothers(&result.plan)) {
            by_shard.entry(result.shard).or_default().push(result);
        }
        let is_meant = |shard: &&Shard| group.is_none_or(|group| shard.group == group);
        let judge = |shard: &'a Shard| {
            ShardVerdict::of(plan, shard, by_shard.get(&shard.index).map_or(&[], Vec::as_slice))
        };
        let shards: Vec<ShardVerdict<'a>> =
            plan.shards.iter().filter(is_meant).map(judge).collect();
        let attempts: Vec<&ShardResult> =
            shards.iter().flat_map(|shard| shard.attempts.0.clone()).collect();
        let separated = separated_checks(&attempts);
        let mismatch = job.mismatch(plan);
        let flaw = mismatch.or_else(|| flaw(plan));
        Self { plan, group, shards, flaw, is_left_over: mismatch.is_some(), separated }
    }

    /// For when a result could not be read. It may be the latest attempt of any shard.
    #[must_use]
    pub fn with_damaged_result(self) -> Self {
        let flaw = self.passed().then_some("a result is damaged");
        Self { flaw: self.flaw.or(flaw), ..self }
    }

    /// Whether the check is green.
    pub fn passed(&self) -> bool {
        self.flaw.is_none()
            && self.shards.iter().all(|shard| shard.status == ShardStatus::Passed)
            && !self.separated.iter().any(|pair| self.fails_for(pair))
    }

    /// Whether two checks make it red by having run apart. With no records, no plan can do better: if the
    /// store is dead, the next one would part them again.
    pub fn fails_for(&self, pair: &SeparatedChecks<'_>) -> bool {
        ![pair.writer, pair.reader].iter().all(|id| self.plan.unrecorded_units.contains(&id.unit))
    }

    /// What became of each check. One that its shard does not report has not run.
    pub fn checks(&self) -> impl Iterator<Item = FinishedCheck> {
        let of_shard = |verdict: &ShardVerdict<'a>| {
            let reported = verdict.result.iter().flat_map(|result| &result.checks);
            let reported: HashMap<_, _> =
                reported.map(|finished| (&finished.check.id, finished)).collect();
            verdict.shard.checks.iter().map(move |planned| match reported.get(&planned.id) {
                // Only the plan knows why it was affected.
                Some(&finished) => {
                    let check =
                        PlannedCheck { reason: planned.reason.clone(), ..finished.check.clone() };
                    FinishedCheck { check, ..finished.clone() }
                }
                None => FinishedCheck::new(planned.clone(), Some(Status::NotRun.into())),
            })
        };
        // What is skipped is in no group.
        let skipped = if self.group.is_none() { &self.plan.skipped[..] } else { &[] };
        let skipped = skipped.iter().map(|check| FinishedCheck::new(check.clone(), None));
        // A shard also runs the checks whose inputs it has changed. The worst result stands.
        let results = self.shards.iter().filter_map(|verdict| verdict.result);
        let mut worst: HashMap<&CheckId, &FinishedCheck> = HashMap::default();
        let reported = results.flat_map(|result| &result.checks);
        for finished in reported.filter(|finished| finished.check.part.is_none()) {
            let known = worst.entry(&finished.check.id).or_insert(finished);
            if status_of(finished) > status_of(known) {
                *known = finished;
            }
        }
        self.shards.iter().flat_map(of_shard).chain(skipped).map(move |planned| {
            match worst.get(&planned.check.id) {
                Some(&other) if status_of(other) > status_of(&planned) => other.clone(),
                _ => planned,
            }
        })
    }

    /// The greens that the gate, in `scope`, can give the suites which have run in parts.
    pub fn part_greens(&self, scope: &str) -> Vec<StoredResult> {
        let checks: Vec<FinishedCheck> = self.checks().collect();
        if self.flaw.is_some() { Vec::new() } else { part_greens(&checks, &self.separated, scope) }
    }

    /// What this shows about the whole commit, for each workspace. Lost results show nothing.
    pub fn commit_results(&self) -> Vec<StoredResult> {
        let is_whole_pass = || {
            self.passed()
                && self.group.is_none()
                && self.separated.is_empty()
                && self.shards.iter().all(ShardVerdict::ran_as_planned)
                && self.checks().all(|check| check.counts_for_commit())
        };
        let state = if self.shards.iter().any(|shard| shard.status == ShardStatus::Failed) {
            ResultState::Red
        } else if is_whole_pass() {
            ResultState::Green
        } else {
            return Vec::new();
        };
        let of_listed = self.plan.workspaces.iter().flat_map(|listed| &listed.commit_result);
        let pending = self.plan.commit_result.iter().chain(of_listed);
        pending.map(|result| StoredResult { state, ..result.clone() }).collect()
    }
}

impl<'a> ShardVerdict<'a> {
    /// `found` has every result with the shard's index, of any plan.
    fn of(plan: &PlanFile, shard: &'a Shard, found: &[&'a ShardResult]) -> Self {
        let attempts =
            Attempts(found.iter().copied().filter(|result| result.plan == plan.id).collect());
        let open = attempts.open().map(|result| (result, status(shard, result)));
        let worst = open.max_by_key(|&(result, status)| {
            let is_clean = result.checks.iter().all(FinishedCheck::counts_for_commit);
            (status == ShardStatus::Failed, status != ShardStatus::Passed, !is_clean)
        });
        let status = match worst {
            Some((_, status)) => status,
            None if found.is_empty() => ShardStatus::Missing,
            None => ShardStatus::Stale,
        };
        Self { shard, attempts, result: worst.map(|(result, _)| result), status }
    }

    /// Whether each check had the plan's key. A commit's result is for the planning job's
    /// environment, of which a pass in another shows nothing.
    fn ran_as_planned(&self) -> bool {
        let planned: HashMap<_, _> =
            self.shard.checks.iter().map(|check| (&check.id, check.comparable_key())).collect();
        let mut finished = self.result.iter().flat_map(|result| &result.checks);
        finished.all(|FinishedCheck { check, .. }| {
            match planned.get(&check.id) {
                Some(key) => *key == check.comparable_key(),
                // It has come along with one of the shard's own, and changes nothing in the commit.
                None => check.cause == Some(Cause::SharedFile),
            }
        })
    }

    /// Whether some attempt passed. That need not be one that counts.
    pub fn has_passed_once(&self) -> bool {
        self.attempts.0.iter().any(|result| status(self.shard, result) == ShardStatus::Passed)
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
    let lacks_proof =
        |check: &PlannedCheck| check.runs() || check.proof.is_none() && !check.unchecked;
    if plan.skipped.iter().any(lacks_proof) {
        Some("the plan leaves out a check that has no proof")
    } else if !plan.shards.iter().map(|shard| shard.index).eq(1..=plan.shards.len()) {
        Some("the plan has lost a shard")
    } else if !has_whole_suites(plan) {
        Some("the plan has lost a part of a suite")
    } else {
        None
    }
}

fn has_whole_suites(plan: &PlanFile) -> bool {
    let mut suites = HashMap::<&CheckId, Vec<&SuitePart>>::default();
    for check in plan.checks() {
        if let Some(part) = &check.part {
            suites.entry(&check.id).or_default().push(part);
        }
    }
    suites.values().all(|parts| SuitePart::are_whole(parts))
}

/// `None`, which is the least, if it was skipped.
fn status_of(check: &FinishedCheck) -> Option<Status> {
    check.result.as_ref().map(|result| result.status)
}

/// What one attempt shows.
fn status(shard: &Shard, result: &ShardResult) -> ShardStatus {
    let has_pass_or_proof = |finished: &&FinishedCheck| match &finished.result {
        Some(result) => result.status <= Status::Flaky,
        None => finished.check.cause.is_none() && finished.check.proof.is_some(),
    };
    let passed: HashSet<_> =
        result.checks.iter().filter(has_pass_or_proof).map(|finished| &finished.check.id).collect();
    let is_whole = passed.len() == result.checks.len()
        && shard.checks.iter().all(|check| passed.contains(&check.id));
    match result.ending {
        Ending::Passed if is_whole => ShardStatus::Passed,
        Ending::Passed => ShardStatus::Incomplete,
        Ending::Failed => ShardStatus::Failed,
        Ending::Cancelled => ShardStatus::Cancelled,
        Ending::Superseded => ShardStatus::Superseded,
    }
}
