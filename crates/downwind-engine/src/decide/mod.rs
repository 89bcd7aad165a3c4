//! The second stage: decides for every check whether it runs.

mod footprint;
mod from_plan;
mod lookup;
mod missing_pass;
mod overview;
mod plan;
mod shared_files;
mod signs;
mod summary;
mod ties;

use std::collections::{BTreeMap, BTreeSet};

use downwind_core::decide::{CompileCap, Decision, DecisionInput, Ruling, Trust};
use downwind_core::graph::{CompileCheck, Snapshot, Unit};
use downwind_schema::decisions::{Cause, InputEvidence};
use downwind_schema::digest::Digest;
use downwind_schema::ids::{CheckId, Suite, UnitName};

use crate::checks::{Reuse, UnitChecks, list_checks};
use crate::context::Context;
use crate::failure::Failure;
use crate::keys::{CommitKeys, unit_keys};
use crate::selected::{Selected, UnitKeys};
use crate::shell::check_ready;
use from_plan::keep_assigned;

pub(crate) use footprint::footprint;
pub(crate) use from_plan::planned_decision;
pub(crate) use lookup::{StoredResults, red_targets, trust_for};
pub use missing_pass::{MissingPass, missing_pass};
pub(crate) use overview::overview;
pub(crate) use plan::UnitOutcome;
pub use plan::{Built, DecidedCheck, Plan, UnitPlan};
pub(crate) use shared_files::{Tied, place_shared_by_tests, run_tied_checks, tied_checks};
pub(crate) use signs::minds;
pub use summary::CheckSummary;

/// Decides every check that is in scope. It runs nothing but the `ready` commands of units.
#[tracing::instrument(level = "info", skip_all)]
pub(crate) fn decide(context: &Context<'_>, selected: &Selected) -> Result<Plan, Failure> {
    let mut units = list_checks(context, selected)?;
    if let Some(assignment) = context.assignment() {
        keep_assigned(assignment, context.config.position(), &mut units)?;
    }

    let mut keys = needed_keys(context, selected, &units);
    let tree = selected.head.tree.digest();
    let undecided = |unit: UnitChecks| {
        let keys = keys.remove(&unit.unit.name).unwrap_or_default();
        let mut plan = UnitPlan::undecided(unit, keys, tree);
        if context.assignment().is_some() {
            plan.elsewhere =
                plan.checks.extract_if(.., |check| check.check.planned.is_none()).collect();
        }
        plan
    };
    let mut plan =
        Plan { units: units.into_iter().map(undecided).collect(), new_inputs: BTreeSet::new() };

    let keys: Vec<Digest> =
        plan.checks().filter_map(DecidedCheck::key).map(|key| key.digest).collect();
    let stored =
        if keys.is_empty() { StoredResults::none() } else { StoredResults::fetch(context, keys) };
    let mut trust = trust_for(context, selected);
    decide_checks(context, &trust, &stored, &mut plan);
    let could_use_base = |check: &DecidedCheck| {
        check.decision.cause() == Some(Cause::Expired) && !check.check.verdict.is_affected()
    };
    if plan.checks().any(could_use_base) && has_base_passed(context, selected) {
        trust.has_base_passed = true;
        decide_checks(context, &trust, &stored, &mut plan);
    }

    run_tied_checks(context, &mut plan.units, |_| None, &BTreeSet::new());
    for unit_plan in &mut plan.units {
        missing_pass::note_differing_inputs(unit_plan);
        let UnitPlan { unit, checks, .. } = unit_plan;
        drop_keys_unless_ready(context, unit, checks);
        run_what_is_needed(checks);
        // A plan has applied the cap for its shards.
        if unit.name == UnitName::COMPILE_CHECKS && context.assignment().is_none() {
            cap(&context.config.compile_checks.cap, &selected.snapshot, checks);
        }
    }
    Ok(plan)
}

/// The fingerprints that the decisions need, unless selection has made them already.
fn needed_keys(
    context: &Context<'_>,
    selected: &Selected,
    units: &[UnitChecks],
) -> BTreeMap<UnitName, UnitKeys> {
    let known = selected.known.keys.take();
    if selected.probe().is_some() || !known.is_empty() {
        return known;
    } else if context.evidence() == InputEvidence::Observed {
        return unit_keys(context, selected, units, &|_| true);
    }
    // With the base taken as passed, an unchanged target needs a key only to see whether a red
    // stands at it, or to be run anyway.
    let reds = red_targets(context);
    unit_keys(context, selected, units, &|check| {
        check.verdict.is_affected()
            || context.options().trust.shadow
            || reds.contains(&*check.id.target)
    })
}

fn has_base_passed(context: &Context<'_>, selected: &Selected) -> bool {
    let base = selected.base.as_ref().and_then(|base| base.commit);
    let keys = CommitKeys::new(context, &selected.head);
    base.zip(keys).is_some_and(|(base, keys)| keys.first_passed(context, vec![base]).is_some())
}

/// Without its service a unit's tests may pass by doing nothing, so they neither use a green nor
/// leave one. What is as in the base has passed while the service was up, and needs no asking.
fn drop_keys_unless_ready(context: &Context<'_>, unit: &Unit, checks: &mut [DecidedCheck]) {
    let needs_service = |check: &&mut DecidedCheck| {
        check.key().is_some() && (check.runs() || check.check.verdict.is_affected())
    };
    let checks: Vec<&mut DecidedCheck> = checks.iter_mut().filter(needs_service).collect();
    if checks.is_empty() {
        return;
    }
    let Err(reason) = check_ready(context, unit) else { return };
    for check in checks {
        check.key = Some(Err(reason.clone()));
        if planned_decision(&check.check).is_none()
            && !matches!(check.decision.cause(), Some(Cause::Red | Cause::Shadow))
        {
            check.decision = Decision::run(Cause::NoKey);
            check.earlier = None;
        }
    }
}

fn decide_checks(context: &Context<'_>, trust: &Trust, stored: &StoredResults, plan: &mut Plan) {
    let now = context.now();
    for decided in plan.units.iter_mut().flat_map(|unit| &mut unit.checks) {
        let check = &decided.check;
        let Ruling { decision, earlier } = match (planned_decision(check), &check.reuse) {
            (Some(decision), _) => decision.into(),
            (None, Reuse::ByBuildTool) => trust.decide_by_cache(&check.id, &check.verdict).into(),
            (None, Reuse::ByKey(_) | Reuse::Never(_)) => {
                let key = decided.key().map(|key| key.digest);
                let input = DecisionInput {
                    check: &check.id,
                    verdict: &check.verdict,
                    key,
                    gap: decided.gap(),
                    stored: stored.at(key),
                    is_exempt: matches!(check.reuse, Reuse::Never(_)),
                };
                trust.decide(input, now)
            }
        };
        let CheckId { unit, target, suite } = &check.id;
        tracing::debug!(%unit, %target, %suite, cause = ?decision.cause(), proof = ?decision.proof_kind(), "decided");
        decided.decision = decision;
        decided.earlier = earlier;
    }
}

/// A check that runs makes the one that it needs run too.
pub(crate) fn run_what_is_needed(checks: &mut [DecidedCheck]) {
    let needs =
        checks.iter().filter_map(|check| check.check.needs.clone().zip(check.decision.cause()));
    for (needed, cause) in needs.collect::<Vec<_>>() {
        if let Some(check) = checks.iter_mut().find(|check| *check.id() == needed) {
            check.decision.override_skip(cause);
        }
    }
    // What checks the work of another runs whenever that does.
    let running: Vec<(CheckId, Cause)> = checks
        .iter()
        .filter(|check| check.id().is_build_command())
        .filter_map(|check| Some((check.id().clone(), check.decision.cause()?)))
        .collect();
    for (build, cause) in running {
        for check in checks.iter_mut().filter(|check| check.check.needs.as_ref() == Some(&build)) {
            check.decision.override_skip(cause);
        }
    }
}

fn cap(cap: &CompileCap, snapshot: &Snapshot, checks: &mut [DecidedCheck]) {
    let binaries = snapshot.compile_checks().iter();
    let binaries: BTreeMap<&Suite, &CompileCheck> =
        binaries.map(|binary| (&binary.suite, binary)).collect();
    let decisions = checks
        .iter_mut()
        .filter_map(|check| Some((*binaries.get(&check.id().to_suite())?, &mut check.decision)));
    cap.apply(snapshot, decisions.collect());
}
