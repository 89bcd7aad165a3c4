//! A check may write a file that a later one reads. The later one's proof is then out of date.

use downwind_core::decide::Decision;
use downwind_core::step::{InputProbe, InputSet, StepGraph};
use downwind_schema::decisions::Cause;
use downwind_schema::steps::StepId;
use foldhash::{HashMap, HashSet};

use crate::context::Context;
use crate::decide::UnitPlan;
use crate::ports::Event;
use crate::selected::Selected;

/// Makes those of a unit's skipped checks run whose inputs are no longer as they were when that was decided.
pub(super) fn run_checks_with_changed_reads(
    context: &Context<'_>,
    selected: &Selected,
    plan: &mut UnitPlan,
) {
    let Some(steps) = &plan.steps else { return };
    if plan.checks.iter().all(|check| check.runs()) {
        return;
    }
    let Ok(watcher) = context.watcher(&selected.head, &plan.unit, plan.purpose()) else { return };
    let changed = steps_with_changed_reads(&steps.graph, &watcher.remembering());
    drop(watcher);
    let mut revived = Vec::new();
    for check in &mut plan.checks {
        if matches!(check.decision, Decision::Skip(_))
            && changed.contains(&StepId::of_check(check.id()))
        {
            check.decision = Decision::run(Cause::NoGreen);
            check.earlier = None;
            revived.push(check.id().clone());
        }
    }
    if !revived.is_empty() {
        context.emit(Event::ReadsChangedByRun(&revived));
    }
}

fn steps_with_changed_reads(graph: &StepGraph, probe: &InputProbe<'_>) -> HashSet<StepId> {
    let mut changed = HashSet::default();
    let mut of_shared = HashMap::default();
    let differs =
        |set: &InputSet| set.states().iter().any(|(input, state)| probe(input) != Some(*state));
    for (id, step) in graph.in_order() {
        let is_changed = step.after.iter().any(|earlier| changed.contains(earlier))
            || differs(&step.own)
            || *of_shared.entry(step.shared.digest()).or_insert_with(|| differs(&step.shared));
        if is_changed {
            changed.insert(id.clone());
        }
    }
    changed
}
