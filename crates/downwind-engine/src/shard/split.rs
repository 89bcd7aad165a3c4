//! From decisions to the shards that other jobs run.

use std::collections::BTreeSet;
use std::path::Path;

use downwind_core::graph::{Snapshot, TargetInfo};
use downwind_core::select::{Reason, Verdict};
use downwind_core::shard::{ShardHints, ShardPolicy, Times, build_order};
use downwind_schema::ids::TargetId;
use downwind_schema::plan_file::{PlannedCheck, Shard, by_target};
use foldhash::HashMap;

use crate::context::Context;
use crate::decide::Plan;
use crate::failure::Failure;
use crate::selected::Selected;

/// How to write a plan.
#[derive(Clone, Copy)]
pub struct Planning<'a> {
    /// How to split it.
    pub policy: &'a ShardPolicy,
    /// The config file, if an argument has named one.
    pub named_config: Option<&'a Path>,
    /// Puts into words why a target is affected.
    pub describe: &'a dyn Fn(&str, &Reason) -> String,
}

/// A plan's checks, sorted into those that each job runs and those that none does.
pub(crate) struct Split {
    pub(crate) groups: BTreeSet<String>,
    pub(crate) shards: Vec<Shard>,
    pub(crate) skipped: Vec<PlannedCheck>,
    pub(crate) full_run_ms: Option<u64>,
}

/// Puts every check that is to run into one shard, by the times on record.
#[tracing::instrument(level = "info", skip_all)]
pub(crate) fn split(
    context: &Context<'_>,
    selected: &Selected,
    plan: &Plan,
    planning: Planning<'_>,
) -> Result<Split, Failure> {
    // A package has a verdict as a target and one for its compile checks. The first says more.
    let verdicts: HashMap<&TargetId, &Verdict> =
        selected.verdicts().rev().map(|(target, verdict)| (&target.id, verdict)).collect();
    let (mut running, skipped): (Vec<_>, Vec<_>) =
        plan.checks().map(|check| check.finished().check).partition(PlannedCheck::runs);
    for check in &mut running {
        let target = &check.id.target;
        let first_reason = verdicts.get(target).and_then(|verdict| verdict.reasons().first());
        check.reason = first_reason.map(|reason| (planning.describe)(target, reason));
    }

    let snapshot = &selected.snapshot;
    let target_info = |id: &str| match snapshot.target(id) {
        Some(target) => context.workspace.target_info(selected, target),
        None => commands_info(snapshot, id),
    };
    let order = build_order(snapshot);
    let rank = |id: &str| snapshot.target(id).map_or(usize::MAX, |target| order[target.node]);
    let times = if running.is_empty() { &Times::new(Vec::new()) } else { context.times() };
    let checks_of_targets = by_target(running.iter().chain(&skipped), |check| check).into_values();
    let full_run_ms =
        (!times.is_empty()).then(|| checks_of_targets.map(|checks| times.estimate(&checks)).sum());
    let hints = ShardHints { times, target_info: &target_info, rank: &rank };
    let shards = planning.policy.split(running, hints).map_err(|error| {
        Failure::usage(error.to_string(), "group by a shorter prefix, or list the groups")
    })?;

    let mut groups =
        planning.policy.group_by.names(skipped.iter().map(|check| &check.id), &target_info);
    groups.extend(shards.iter().map(|shard| shard.group.clone()));
    Ok(Split { groups, shards, skipped, full_run_ms })
}

fn commands_info(snapshot: &Snapshot, id: &str) -> TargetInfo {
    let placed = snapshot.units().iter().find(|placed| placed.target.id == id);
    let folder = placed.map(|placed| placed.unit.folder.clone()).unwrap_or_default();
    TargetInfo { folder, kind: "shell".into(), ..TargetInfo::default() }
}
