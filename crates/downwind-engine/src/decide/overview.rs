//! Sums up a plan for the user.

use std::collections::BTreeMap;

use downwind_core::select::Reason;
use downwind_schema::decisions::{Cause, InputEvidence};
use downwind_schema::ids::{CheckKind, TargetId};
use downwind_schema::records::Mismatch;

use super::plan::{DecidedCheck, Plan};
use crate::context::Context;
use crate::ports::{KindCount, Overview, RunReason, Running};

pub(crate) fn overview<'a>(context: &Context<'_>, plan: &'a Plan) -> Overview<'a> {
    let count = |kind| {
        let targets = plan.by_target(kind).into_values();
        let runs: Vec<bool> = match kind {
            CheckKind::Test => {
                targets.map(|checks| checks.iter().any(|check| check.runs())).collect()
            }
            _ => targets.flatten().map(DecidedCheck::runs).collect(),
        };
        KindCount { kind, running: runs.iter().filter(|runs| **runs).count(), total: runs.len() }
    };
    let kinds = [CheckKind::Test, CheckKind::Command, CheckKind::Compile, CheckKind::Task];

    let mut weightiest: BTreeMap<&TargetId, &DecidedCheck> = BTreeMap::new();
    let rank = |check: &DecidedCheck| (check.decision.cause(), !check.check.verdict.is_affected());
    for check in plan.checks().filter(|check| check.runs()) {
        let known = weightiest.entry(&check.id().target).or_insert(check);
        if rank(check) < rank(known) {
            *known = check;
        }
    }

    let skipped = plan
        .checks()
        .filter(|check| check.decision.cause().is_none() && !check.id().is_build_of_tests());
    let is_unwatched = |check: &DecidedCheck| {
        check.decision.cause() == Some(Cause::NoGreen)
            && (check.gap().is_some() || !check.check.is_watched)
    };
    Overview {
        counts: kinds.into_iter().map(count).filter(|count| count.total > 0).collect(),
        running: weightiest
            .into_iter()
            .map(|(target, check)| Running { target, reason: reason(check) })
            .collect(),
        saved_ms: skipped.filter_map(|check| context.times().of_check(check.id())).sum(),
        is_first_run: context.evidence() == InputEvidence::Observed
            && plan.checks().all(is_unwatched)
            // Without a watch, a change that reaches every target looks the same.
&& plan.checks().any(|check| check.check.is_watched || !check.check.verdict.is_affected()),
        is_shadow: context.options().trust.shadow,
    }
}

fn reason(check: &DecidedCheck) -> RunReason<'_> {
    let cause = check.decision.cause().unwrap_or(Cause::NoGreen);
    if !matches!(cause, Cause::NoGreen | Cause::NoHit) {
        return RunReason::Cause(cause);
    }
    match (check.check.verdict.reasons().first(), check.mismatch()) {
        (Some(Reason::All(_) | Reason::Unknown(_)) | None, Some(Mismatch::Input(input))) => {
            RunReason::OtherInput(input)
        }
        (Some(Reason::All(_) | Reason::Unknown(_)) | None, _) => RunReason::Cause(cause),
        (Some(reason), _) => RunReason::Selected(reason),
    }
}
