//! A check may write a file that a later one reads. The later one's proof is then out of date.

use downwind_core::decide::Decision;
use downwind_core::step::{InputProbe, InputSet, Step};
use downwind_schema::decisions::Cause;
use downwind_schema::ids::CheckId;
use downwind_schema::steps::StepId;
use foldhash::{HashMap, HashSet};

use crate::context::Context;
use crate::decide::{DecidedCheck, UnitPlan, run_what_is_needed};
use crate::ports::Event;
use crate::selected::{Selected, UnitSteps};

/// Makes those of a unit's skipped checks run whose inputs are no longer as they were when that
/// was decided, and gives whether there are any. No other job sees what a shard has changed, so the
/// shard takes on their checks too.
pub(super) fn run_checks_with_changed_reads(
    context: &Context<'_>,
    selected: &Selected,
    plan: &mut UnitPlan,
) -> bool {
    let Some(steps) = &plan.steps else { return false };
    if plan.elsewhere.is_empty() && plan.checks.iter().all(|check| check.runs()) {
        return false;
    }
    let Ok(watcher) = context.watcher(&selected.head, &plan.unit, plan.purpose()) else {
        return false;
    };
    let probe = watcher.remembering();
    let changed = steps_with_changed_reads(steps, &probe);
    let is_skipped = |check: &&DecidedCheck| matches!(check.decision, Decision::Skip(_));
    let mut revived = with_steps(plan.checks.iter().filter(is_skipped), &changed);
    if !changed.is_empty() && !plan.elsewhere.is_empty() {
        revived.extend(with_steps(plan.elsewhere.iter(), &steps_unlike_records(steps, &probe)));
    }
    drop(probe);
    drop(watcher);
    for id in &revived {
        plan.run_after_all(id, Cause::NoGreen);
        plan.revived.insert(id.clone());
    }
    if !revived.is_empty() {
        context.emit(Event::ReadsChangedByRun(&revived));
        run_what_is_needed(&mut plan.checks);
    }
    !revived.is_empty()
}

fn with_steps<'c>(
    checks: impl Iterator<Item = &'c DecidedCheck>,
    steps: &HashSet<StepId>,
) -> Vec<CheckId> {
    checks
        .map(DecidedCheck::id)
        .filter(|id| steps.contains(&StepId::of_check(id)))
        .cloned()
        .collect()
}

fn steps_with_changed_reads(steps: &UnitSteps, probe: &InputProbe<'_>) -> HashSet<StepId> {
    let mut of_shared = HashMap::default();
    let differs =
        |set: &InputSet| set.states().iter().any(|(input, state)| probe(input) != Some(*state));
    steps.graph.reaching(|_, step| {
        differs(&step.own)
            || *of_shared.entry(step.shared.digest()).or_insert_with(|| differs(&step.shared))
    })
}

/// The same, less the inputs that have only become what their records have. A shard's build makes
/// files that were missing when it began.
fn steps_unlike_records(steps: &UnitSteps, probe: &InputProbe<'_>) -> HashSet<StepId> {
    steps.graph.reaching(|id, step| {
        let changed = step.inputs().filter(|(input, state)| probe(input) != Some(**state));
        let now = changed.filter_map(|(input, _)| Some((input.clone(), probe(input)?)));
        let now = Step::new(now.collect(), None);
        steps.records.differences(id, &now).into_iter().any(|input| now.state_of(input).is_some())
    })
}
