//! The second stage: decides for every check whether it runs.

mod from_plan;
mod lookup;
mod missing_pass;
mod plan;
mod summary;

use std::collections::{BTreeMap, BTreeSet};

use downwind_core::decide::{CompileCap, DecisionInput, Ruling, Trust};
use downwind_core::graph::{CompileCheck, Snapshot};
use downwind_schema::ids::{CheckId, Suite, UnitName};
use jiff::Timestamp;

use crate::checks::{Check, KeySubject, Reuse, UnitChecks, list_checks};
use crate::context::Context;
use crate::failure::Failure;
use crate::keys::{KeyFactory, Keyed, source_keys};
use crate::selected::Selected;
use crate::shell::check_ready;
use from_plan::keep_assigned;
use lookup::red_targets;

pub(crate) use from_plan::planned_decision;
pub(crate) use lookup::{StoredResults, trust_for};
pub use missing_pass::{MissingPass, missing_pass};
pub use plan::{Built, DecidedCheck, Plan, UnitPlan};
pub(crate) use plan::{KeyGraph, UnitOutcome};
pub use summary::CheckSummary;

/// Decides every check that is in scope. It runs nothing but the `ready` commands of units.
#[tracing::instrument(level = "info", skip_all)]
pub(crate) fn decide(context: &Context<'_>, selected: &Selected) -> Result<Plan, Failure> {
    let mut units = list_checks(context, selected)?;
    if let Some(assignment) = context.assignment() {
        keep_assigned(assignment, &mut units)?;
    }

    let key_graph = KeyGraph::default();
    let mut keys = vec![BTreeMap::new(); units.len()];
    let mut stored = StoredResults::none();
    if selected.probe().is_none() {
        let reds = red_targets(context);
        keys = units
            .iter()
            .map(|unit| unit_keys(context, selected, &key_graph, unit, &reds))
            .collect();
        let made = keys.iter().flat_map(|keys| keys.values().flatten());
        stored = StoredResults::fetch(context, made.map(|key| key.digest).collect());
    }

    let trust = trust_for(context, selected);
    let now = context.now();
    let mut plans = Vec::new();
    for (UnitChecks { unit, checks }, keys) in units.into_iter().zip(keys) {
        let decide = |check: Check| {
            let key = check.key_subject().and_then(|subject| keys.get(subject)).cloned();
            decide_check(&trust, check, key, &stored, now)
        };
        let mut checks: Vec<DecidedCheck> = checks.into_iter().map(decide).collect();
        run_what_is_needed(&mut checks);
        // A plan has applied the cap for its shards.
        if unit.name == UnitName::COMPILE_CHECKS && context.assignment().is_none() {
            cap(&context.config.compile_checks.cap, &selected.snapshot, &mut checks);
        }
        plans.push(UnitPlan { unit, checks, is_traced: false, early_build: None });
    }
    Ok(Plan { units: plans, key_graph, new_inputs: BTreeSet::new() })
}

/// The fingerprints that the decisions about one unit need.
fn unit_keys(
    context: &Context<'_>,
    selected: &Selected,
    key_graph: &KeyGraph,
    UnitChecks { unit, checks }: &UnitChecks,
    red_targets: &BTreeSet<String>,
) -> BTreeMap<KeySubject, Keyed> {
    // An unchanged target needs a key only to see whether a red stands at it, or to be run anyway.
    let needs_key = |check: &&Check| {
        check.verdict.is_affected()
            || context.options().trust.shadow
            || red_targets.contains(&*check.id.target)
    };
    let keyed: Vec<&Check> = checks.iter().filter(needs_key).collect();
    if keyed.is_empty() {
        return BTreeMap::new();
    }
    let purpose = checks.first().and_then(|first| first.purpose(unit));
    let factory = check_ready(context, unit)
        .and_then(|()| key_graph.load(context, selected))
        .and_then(|graph| KeyFactory::new(context, &selected.head, graph, unit, purpose));
    source_keys(&factory, keyed)
}

fn decide_check(
    trust: &Trust,
    check: Check,
    key: Option<Keyed>,
    stored: &StoredResults,
    now: Timestamp,
) -> DecidedCheck {
    let Ruling { decision, earlier } = match (planned_decision(&check), &check.reuse) {
        (Some(decision), _) => decision.into(),
        (None, Reuse::ByBuildTool) => trust.decide_by_cache(&check.id, &check.verdict).into(),
        (None, Reuse::ByKey(_) | Reuse::Never(_)) => {
            let digest = key.as_ref().and_then(|key| key.as_ref().ok()).map(|key| key.digest);
            let input = DecisionInput {
                check: &check.id,
                verdict: &check.verdict,
                key: digest,
                stored: stored.at(digest),
                is_exempt: matches!(check.reuse, Reuse::Never(_)),
            };
            trust.decide(input, now)
        }
    };
    let CheckId { unit, target, suite } = &check.id;
    tracing::debug!(%unit, %target, %suite, cause = ?decision.cause(), proof = ?decision.proof_kind(), "decided");
    DecidedCheck { check, decision, earlier, built: None, result: None, key }
}

/// A check that runs makes the one that it needs run too.
fn run_what_is_needed(checks: &mut [DecidedCheck]) {
    let needs =
        checks.iter().filter_map(|check| check.check.needs.clone().zip(check.decision.cause()));
    for (needed, cause) in needs.collect::<Vec<_>>() {
        if let Some(check) = checks.iter_mut().find(|check| *check.id() == needed) {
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
