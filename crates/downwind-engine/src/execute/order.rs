//! Which targets to build and run before the others, so that a run which ends red shows it early.

use std::collections::BTreeSet;

use downwind_schema::ids::{CheckKind, TargetId};

use crate::context::Context;
use crate::decide::{DecidedCheck, UnitPlan, red_targets};

/// A second job has costs of its own. It pays only if what it puts off takes at least this long.
const LEAST_PUT_OFF_MS: u64 = 10_000;

/// The targets that have failed lately and those that hold a change, or as many of these two kinds as
/// leave enough for later. It is empty where the order does not matter.
pub(super) fn likely_failures(context: &Context<'_>, plan: &UnitPlan) -> BTreeSet<TargetId> {
    let is_meant =
        |check: &&DecidedCheck| check.is_pending() && check.id().kind() == CheckKind::Test;
    let pending: Vec<&DecidedCheck> = plan.checks.iter().filter(is_meant).collect();
    let targets: BTreeSet<&TargetId> = pending.iter().map(|check| &check.id().target).collect();
    // A check with a gap may need a file that another check makes, and only one job shows that.
    if targets.len() < 2 || pending.iter().any(|check| check.gap().is_some()) {
        return BTreeSet::new();
    }
    let leaves_enough = |first: &BTreeSet<TargetId>| {
        let later = pending.iter().map(|check| check.id()).filter(|id| !first.contains(&id.target));
        later.filter_map(|id| context.times().of_check(id)).sum::<u64>() >= LEAST_PUT_OFF_MS
    };
    if !leaves_enough(&BTreeSet::new()) {
        return BTreeSet::new();
    }

    let reds = red_targets(context);
    let failed: BTreeSet<TargetId> =
        targets.into_iter().filter(|target| reds.contains(&***target)).cloned().collect();
    let holds_change = |check: &&&DecidedCheck| {
        check.finished().check.changed_in.as_deref() == Some(&*check.check.full_id.target)
    };
    let changed: BTreeSet<TargetId> =
        pending.iter().filter(holds_change).map(|check| check.id().target.clone()).collect();
    let choices = [&failed | &changed, failed, changed].into_iter();
    choices.filter(|first| !first.is_empty()).find(leaves_enough).unwrap_or_default()
}
