//! From decisions to the shards that other jobs run.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use downwind_core::graph::{Snapshot, TargetInfo};
use downwind_core::select::{Reason, Verdict};
use downwind_core::shard::{Divisibility, ShardHints, ShardPolicy, TestTimes, Times, build_order};
use downwind_schema::ids::{CheckId, CheckKind, TargetId};
use downwind_schema::plan_file::{PlannedCheck, Shard, by_target};

use crate::context::Context;
use crate::decide::{DecidedCheck, Plan, place_shared_by_tests, tied_checks};
use crate::failure::Failure;
use crate::ports::Event;
use crate::request::Request;
use crate::selected::Selected;
use crate::storage::{GuardedStore, read_test_times};

/// How to write a plan.
#[derive(Clone, Copy)]
pub struct Planning<'a> {
    /// What the user has asked of all workspaces together.
    pub request: &'a Request,
    /// How to split it.
    pub policy: &'a ShardPolicy,
    /// The config file, if an argument has named one.
    pub named_config: Option<&'a Path>,
    /// Puts into words why a target is affected.
    pub describe: &'a dyn Fn(&str, &Reason) -> String,
}

/// One workspace, with a decision for each of its checks.
pub(crate) struct Decided<'a> {
    pub(crate) context: &'a Context<'a>,
    pub(crate) selected: Selected,
    pub(crate) plan: Plan,
}

/// A plan's checks, sorted into those that each job runs and those that none does.
pub(crate) struct Split {
    pub(crate) groups: BTreeSet<String>,
    pub(crate) shards: Vec<Shard>,
    pub(crate) skipped: Vec<PlannedCheck>,
    pub(crate) full_run_ms: Option<u64>,
}

/// A target of one of the workspaces.
struct Located<'a> {
    workspace: &'a Decided<'a>,
    /// Its id there.
    id: &'a TargetId,
    rank: usize,
    /// Whether one of its checks shares a file with another check.
    is_tied: bool,
}

/// Puts every check that is to run into a shard, by the times on record.
#[tracing::instrument(level = "info", skip_all)]
pub(crate) fn split(
    store: &GuardedStore,
    workspaces: &[Decided<'_>],
    planning: Planning<'_>,
) -> Result<Split, Failure> {
    let all = workspaces.iter().flat_map(|workspace| workspace.planned_checks(planning));
    let (running, skipped): (Vec<_>, Vec<_>) = all.partition(PlannedCheck::runs);
    let targets = locate_targets(workspaces);
    let target_info = |id: &str| targets.get(id).map(Located::info).unwrap_or_default();
    let rank = |id: &str| targets.get(id).map_or(usize::MAX, |target| target.rank);

    let times = &if running.is_empty() {
        Times::new(Vec::new())
    } else {
        Times::new(store.timings().to_vec()).with_tests(read_test_times(store))
    };
    let divisibility = |id: &CheckId| {
        let target = targets.get(&*id.target);
        target.map_or(Divisibility::WithTarget, |target| target.divisibility(id, times.of_tests()))
    };
    let checks_of_targets = by_target(running.iter().chain(&skipped), |check| check).into_values();
    let full_run_ms =
        (!times.is_empty()).then(|| checks_of_targets.map(|checks| times.estimate(&checks)).sum());

    let hints =
        ShardHints { times, target_info: &target_info, rank: &rank, divisibility: &divisibility };
    let shards = planning.policy.split(running, hints).map_err(|error| {
        Failure::usage(error.to_string(), "group by a shorter prefix, or list the groups")
    })?;
    let mut groups =
        planning.policy.group_by.names(skipped.iter().map(|check| &check.id), &target_info);
    groups.extend(shards.iter().map(|shard| shard.group.clone()));
    Ok(Split { groups, shards, skipped, full_run_ms })
}

/// By their full ids. Each workspace's ranks come after those of the one before.
fn locate_targets<'a>(workspaces: &'a [Decided<'a>]) -> HashMap<&'a str, Located<'a>> {
    let mut targets = HashMap::new();
    let mut first_rank = 0;
    for workspace in workspaces {
        let snapshot = &workspace.selected.snapshot;
        let order = build_order(snapshot);
        let tied: BTreeSet<TargetId> =
            tied_checks(&workspace.plan.units).into_iter().map(|check| check.target).collect();
        for DecidedCheck { check, .. } in workspace.plan.checks() {
            let id = &check.id.target;
            let rank =
                snapshot.target(id).map_or(usize::MAX, |target| first_rank + order[target.node]);
            targets.insert(
                &*check.full_id.target,
                Located { workspace, id, rank, is_tied: tied.contains(id) },
            );
        }
        first_rank += order.len();
    }
    targets
}

impl Decided<'_> {
    /// Each that is to run has its reason.
    fn planned_checks(&self, planning: Planning<'_>) -> Vec<PlannedCheck> {
        // A package has a verdict as a target and one for its compile checks. The first says more.
        let verdicts: HashMap<&TargetId, &Verdict> =
            self.selected.verdicts().rev().map(|(target, verdict)| (&target.id, verdict)).collect();
        let planned = |check: &DecidedCheck| {
            let target = &check.id().target;
            let verdict = verdicts.get(target).filter(|_| check.runs());
            let first_reason = verdict.and_then(|verdict| verdict.reasons().first());
            let reason = first_reason.map(|reason| (planning.describe)(target, reason));
            PlannedCheck { reason, ..check.finished().check }
        };
        self.plan.checks().map(planned).collect()
    }
}

impl Located<'_> {
    fn info(&self) -> TargetInfo {
        let Decided { context, selected, .. } = self.workspace;
        match selected.snapshot.target(self.id) {
            Some(target) => context.workspace.target_info(selected, target),
            None => commands_info(&selected.snapshot, self.id),
        }
    }

    /// `check` is one of the target's.
    fn divisibility(&self, check: &CheckId, times: &TestTimes) -> Divisibility {
        let Decided { context, selected, plan } = self.workspace;
        let Some(unit) = plan.units.iter().find(|unit| unit.unit.name == check.unit) else {
            return Divisibility::WithTarget;
        };
        let own_id = CheckId { target: self.id.clone(), ..check.clone() };
        let can_split = || {
            times.has(check)
                && context.workspace.can_split(&selected.head, &unit.unit, &own_id.to_suite())
        };
        match check.kind() {
            CheckKind::Command => Divisibility::WithTarget,
            _ if self.is_tied => Divisibility::WithTarget,
            CheckKind::Test if can_split() => {
                let place = place_shared_by_tests(unit, &own_id);
                let may_meet = place.is_some() || times.shares_process(check);
                if !may_meet || context.config.shards.has_independent_tests {
                    return Divisibility::ByTest;
                }
                context.emit(Event::SuiteKeptWhole { check, place: place.as_deref() });
                Divisibility::BySuite
            }
            CheckKind::Test | CheckKind::Compile | CheckKind::Task => Divisibility::BySuite,
        }
    }
}

fn commands_info(snapshot: &Snapshot, id: &str) -> TargetInfo {
    let placed = snapshot.units().iter().find(|placed| placed.target.id == id);
    let folder = placed.map(|placed| placed.unit.folder.clone()).unwrap_or_default();
    TargetInfo { folder, kind: "shell".into(), ..TargetInfo::default() }
}
