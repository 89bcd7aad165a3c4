//! What a run is about to do, and why, target by target.

use std::collections::BTreeMap;

use downwind_core::select::Reason;
use downwind_schema::decisions::{Cause, InputEvidence};
use downwind_schema::ids::{CheckKind, TargetId};
use downwind_schema::records::Mismatch;
use downwind_schema::steps::Input;

use super::plan::{DecidedCheck, Plan};
use crate::context::Context;

/// The decisions of one workspace, summed up.
#[derive(Debug)]
pub struct Overview<'a> {
    /// For each kind of check that there is. Tests are counted by target.
    pub counts: Vec<KindCount>,
    /// Each target of which something runs, sorted by id.
    pub running: Vec<Running<'a>>,
    /// How long the skipped checks took when they last ran, without compiling.
    pub saved_ms: u64,
    /// Whether the store has no pass of anything under these arguments.
    pub is_first_run: bool,
    /// Whether everything runs because of shadow mode.
    pub is_shadow: bool,
}

/// How many checks of one kind run.
#[derive(Debug)]
pub struct KindCount {
    /// The kind.
    pub kind: CheckKind,
    /// How many run.
    pub running: usize,
    /// How many there are.
    pub total: usize,
}

/// A target that runs, at least in part.
#[derive(Debug)]
pub struct Running<'a> {
    /// Its id in its workspace.
    pub target: &'a TargetId,
    /// The weightiest reason.
    pub reason: RunReason<'a>,
}

/// Why a target runs.
#[derive(Debug)]
pub enum RunReason<'a> {
    /// It has no pass, and selection has this reason for it.
    Selected(&'a Reason),
    /// Its last pass was with another state of this input, which is outside the checkout.
    OtherInput(Input),
    /// Any other.
    Cause(Cause),
}

impl<'a> Overview<'a> {
    pub(crate) fn of(context: &Context<'_>, plan: &'a Plan) -> Self {
        let count = |kind| {
            let targets = plan.by_target(kind).into_values();
            let runs: Vec<bool> = match kind {
                CheckKind::Test => {
                    targets.map(|checks| checks.iter().any(|check| check.runs())).collect()
                }
                _ => targets.flatten().map(DecidedCheck::runs).collect(),
            };
            KindCount {
                kind,
                running: runs.iter().filter(|runs| **runs).count(),
                total: runs.len(),
            }
        };
        let kinds = [CheckKind::Test, CheckKind::Command, CheckKind::Compile, CheckKind::Task];

        let mut weightiest: BTreeMap<&TargetId, &DecidedCheck> = BTreeMap::new();
        let rank =
            |check: &DecidedCheck| (check.decision.cause(), !check.check.verdict.is_affected());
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
        Self {
            counts: kinds.into_iter().map(count).filter(|count| count.total > 0).collect(),
            running: weightiest
                .into_iter()
                .map(|(target, check)| Running { target, reason: reason(check) })
                .collect(),
            saved_ms: skipped.filter_map(|check| context.times().of_check(check.id())).sum(),
            is_first_run: context.evidence() == InputEvidence::Observed
                && plan.checks().all(is_unwatched)
                && plan.checks().any(|check| check.check.is_watched),
            is_shadow: context.options().trust.shadow,
        }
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
