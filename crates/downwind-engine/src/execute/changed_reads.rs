//! A check may write a file that a later one reads. The later one's proof is then out of date.

use downwind_core::decide::Decision;
use downwind_core::step::{InputProbe, InputSet, StepGraph};
use downwind_schema::steps::StepId;
use foldhash::{HashMap, HashSet};

use crate::context::Context;
use crate::decide::{UnitPlan, run_what_is_needed};
use crate::ports::Event;
use crate::selected::Selected;

/// Makes those of a unit's skipped checks run whose inputs are no longer as they were when that
/// was decided, and gives whether there are any.
pub(super) fn run_checks_with_changed_reads(
    context: &Context<'_>,
    selected: &Selected,
    plan: &mut UnitPlan,
) -> bool {
    let Some(steps) = &plan.steps else { return false };
    if plan.checks.iter().all(|check| check.runs()) {
        return false;
    }
    let Ok(watcher) = context.watcher(&selected.head, &plan.unit, plan.purpose()) else {
        return false;
    };
    let changed = steps_with_changed_reads(&steps.graph, &watcher.remembering());
    drop(watcher);
    let mut revived = Vec::new();
    for check in &mut plan.checks {
        if matches!(check.decision, Decision::Skip(_))
            && changed.contains(&StepId::of_check(check.id()))
        {
            check.run_after_all();
            revived.push(check.id().clone());
        }
    }
    if !revived.is_empty() {
        context.emit(Event::ReadsChangedByRun(&revived));
        run_what_is_needed(&mut plan.checks);
    }
    !revived.is_empty()
}

fn steps_with_changed_reads(graph: &StepGraph, probe: &InputProbe<'_>) -> HashSet<StepId> {
    let mut of_shared = HashMap::default();
    let differs =
        |set: &InputSet| set.states().iter().any(|(input, state)| probe(input) != Some(*state));
    graph.reaching(|_, step| {
        differs(&step.own)
            || *of_shared.entry(step.shared.digest()).or_insert_with(|| differs(&step.shared))
    })
}
