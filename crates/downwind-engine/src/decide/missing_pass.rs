//! Finds out why no pass matches a check, for `why`.

use std::collections::BTreeSet;

use downwind_core::decide::ReadsMatch;
use downwind_core::key::{READS_PART, ResultKey, TREE_PART};
use downwind_schema::decisions::Cause;
use downwind_schema::records::StoredResult;
use downwind_schema::steps::{Input, StepId};
use foldhash::HashMap;

use super::plan::UnitPlan;
use super::plan::{Built, DecidedCheck, Plan};
use crate::context::Context;
use crate::storage::Lookup;

/// Why a check has no green.
pub enum MissingPass<'a> {
    /// Its binary has passed, and would now find something else at this path.
    ReadChanged(&'a str),
    /// These inputs are not as they were when it, or a step before it, was last watched.
    InputsDiffer(Vec<Input>),
    /// Its binary did not build, or its sources were written meanwhile.
    NotBuilt,
    /// It has no pass at any key, as far as the store says.
    NoneOnRecord,
    /// Its last pass had the same parts, and is gone from this key.
    NoneAtKey,
    /// Its last pass had the same parts, and is in a scope that this run does not trust.
    Untrusted(StoredResult),
    /// Its last pass differs only in the binary.
    BinaryDiffers(StoredResult),
    /// Its last pass differs in these parts.
    PartsDiffer(StoredResult, Vec<String>),
}

/// Compares a check that runs for lack of a green with its last pass.
pub fn missing_pass<'a>(
    context: &Context<'_>,
    plan: &Plan,
    check: &'a DecidedCheck,
) -> MissingPass<'a> {
    let id = check.id();
    let inputs = changed_inputs(plan, check);
    if !inputs.is_empty() {
        return MissingPass::InputsDiffer(inputs);
    }
    let is_binary =
        || context.observer().is_some_and(|observer| observer.is_binary(&id.to_suite()));
    let (key, result_key) = match (&check.built, check.key()) {
        (Some(Built::Binary { reads: ReadsMatch::OtherReads(path), .. }), _) => {
            return MissingPass::ReadChanged(path);
        }
        (Some(Built::Binary { key, .. }), _) => (key, ResultKey::Binary(id, key.digest)),
        (Some(Built::Nothing), _) if check.earlier.is_none() && is_binary() => {
            return MissingPass::NotBuilt;
        }
        (_, Some(key)) => (key, ResultKey::Source(id, key.digest)),
        (_, None) => return MissingPass::NoneOnRecord,
    };
    let Lookup::Found(Some(pass)) =
        context.store().last_green(result_key, &context.config.prefix())
    else {
        return MissingPass::NoneOnRecord;
    };
    let mut parts = key.differences(&pass.parts);
    // The last green may be of another suite of the target, which has read other things.
    parts.retain(|part| part != READS_PART && part != TREE_PART);
    match &parts[..] {
        [part] if part == "binary" => MissingPass::BinaryDiffers(pass),
        [] if context.options().trust.trusted_scopes.reads(&pass.scope) => MissingPass::NoneAtKey,
        [] => MissingPass::Untrusted(pass),
        _ => MissingPass::PartsDiffer(pass, parts),
    }
}

/// Those of its own step if its binary has been built, since the others then make no difference.
fn changed_inputs(plan: &Plan, check: &DecidedCheck) -> Vec<Input> {
    let unit = plan.units.iter().find(|unit| unit.unit.name == check.id().unit);
    let Some(steps) = unit.and_then(|unit| unit.steps.as_ref()) else { return Vec::new() };
    let own = StepId::of_check(check.id());
    let ids = if check.binary_key().is_some() { vec![&own] } else { steps.graph.closure([&own]) };
    let mut inputs = Vec::new();
    for (id, step) in ids.into_iter().filter_map(|id| Some((id, steps.graph.get(id)?))) {
        inputs.extend(steps.records.differences(id, step).into_iter().cloned());
    }
    let mut seen = BTreeSet::new();
    inputs.retain(|input| seen.insert(input.clone()));
    inputs
}

/// Notes for each check that lacks a pass whether only something outside the checkout is to blame.
pub(super) fn note_differing_inputs(unit: &mut UnitPlan) {
    let lacks_pass = |check: &DecidedCheck| check.decision.cause() == Some(Cause::NoGreen);
    let Some(steps) = unit.steps.as_ref().filter(|_| unit.checks.iter().any(lacks_pass)) else {
        return;
    };
    // For each step, an input that differs in it or before it. One in the checkout comes first.
    let mut differing: HashMap<&StepId, &Input> = HashMap::default();
    for (id, step) in steps.graph.in_order() {
        let inherited = step.after.iter().filter_map(|earlier| differing.get(earlier).copied());
        let inputs = steps.records.differences(id, step).into_iter().chain(inherited);
        if let Some(input) = inputs.min_by_key(|input| !input.is_in_checkout()) {
            differing.insert(id, input);
        }
    }
    for check in unit.checks.iter_mut().filter(|check| lacks_pass(check)) {
        let input =
            differing.get(&StepId::of_check(check.id())).filter(|input| !input.is_in_checkout());
        check.differing_input = input.map(|&input| input.clone());
    }
}
