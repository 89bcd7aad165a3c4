//! Stores what the steps of a job were seen to use, and gives their checks the keys that follow.

use std::collections::{BTreeMap, BTreeSet};

use downwind_core::step::{Gap, Step, StepGraph, StepRow};
use downwind_schema::ids::{CheckId, CheckKind};
use downwind_schema::plan_file::Footprint;
use downwind_schema::results::Status;
use downwind_schema::steps::{Hole, StepId};

use super::recorder::Recorder;
use crate::context::Context;
use crate::decide::{DecidedCheck, UnitPlan, footprint};
use crate::keys::{CheckKey, key_graph};
use crate::ports::Event;
use crate::selected::Selected;

/// Takes in the steps of the `finished` checks, and those before them.
#[tracing::instrument(level = "info", name = "record steps", skip_all)]
pub(crate) fn record_steps(
    context: &Context<'_>,
    recorder: &Recorder<'_>,
    selected: &Selected,
    plan: &mut UnitPlan,
    finished: &BTreeSet<CheckId>,
    seen: &BTreeMap<StepId, Step>,
) {
    let Some(steps) = &mut plan.steps else { return };
    let Ok(declared) = key_graph(context, selected) else { return };
    let has_ended = |check: &DecidedCheck| {
        check.result.as_ref().is_none_or(|result| result.status != Status::NotRun)
    };
    let mut checks: Vec<&mut DecidedCheck> = plan
        .checks
        .iter_mut()
        .filter(|check| finished.contains(check.id()) && check.key().is_some())
        .collect();
    let roots: Vec<StepId> =
        checks.iter().filter(|check| has_ended(check)).map(|check| check.check.step()).collect();
    let mut seen = seen.clone();
    // What one part has used says nothing of the suite's other tests.
    for check in checks.iter().filter(|check| check.check.part().is_some()) {
        let step = seen.remove(&StepId::of_check(check.id()));
        seen.extend(step.map(|step| (check.check.step(), step)));
    }
    let seen = StepGraph::new(seen, declared);
    for check in checks.iter_mut().filter(|check| check.status() <= Status::Flaky) {
        if let Some(step) = seen.get(&check.check.step()) {
            let Footprint { signs, inputs } = footprint(context, check, step, &steps.graph);
            check.footprint.signs.extend(signs);
            check.footprint.inputs.extend(inputs);
        }
    }
    // A test that fails reads more, if only to report that. Its record would hide the earlier passes.
    let failed = checks.iter().filter(|check| check.status() == Status::Failed);
    let failed: BTreeSet<StepId> = failed.map(|check| check.check.step()).collect();
    let is_kept = |(id, step): &(&StepId, &Step)| {
        !failed.contains(id) || step.hole.as_ref().is_some_and(|hole| hole.is_unwatchable)
    };
    let now = context.now();
    let mut rows: Vec<StepRow> = Vec::new();
    let mut updated = BTreeMap::new();
    for (id, step) in
        seen.closure(&roots).into_iter().filter_map(|id| Some((id, seen.get(id)?))).filter(is_kept)
    {
        updated.insert(
            id.clone(),
            steps.records.update((id, step), steps.graph.get(id), (declared, now), &mut rows),
        );
    }
    steps.graph = std::mem::take(&mut steps.graph).with(updated, declared);
    rows.iter_mut().for_each(|row| row.note_earlier_steps(&steps.graph));
    recorder.write(recorder.step_results(&plan.unit.name, steps.records.own_scope(), rows));

    let tree = selected.head.tree.digest();
    for check in checks.iter_mut().filter(|check| check.check.is_watched && has_ended(check)) {
        let Some(old) = check.check_key().cloned() else { continue };
        let id = check.check.step();
        // The records of earlier runs say nothing about a step that this job has not watched. The
        // builds that a command is declared to depend on are no part of its own job.
        let is_seen = match check.id().kind() {
            CheckKind::Command => seen.get(&id).is_some(),
            CheckKind::Test | CheckKind::Compile | CheckKind::Task => {
                seen.digest(&id) != Err(Gap::Unrecorded)
            }
        };
        let reads = steps
            .graph
            .digest(&id)
            .and_then(|reads| if is_seen { Ok(reads) } else { Err(Gap::Unrecorded) });
        let new = CheckKey::watched(old.declared, reads, tree);
        check.former_key = Some(old.whole.digest);
        check.key = Some(Ok(new));
    }
    report_holes(
        context,
        checks.into_iter().map(|check| &*check).filter(|check| check.status() <= Status::Flaky),
    );
}

fn report_holes<'c>(context: &Context<'_>, checks: impl Iterator<Item = &'c DecidedCheck>) {
    let mut by_hole: BTreeMap<(&Hole, Option<&StepId>), Vec<&CheckId>> = BTreeMap::new();
    for check in checks {
        if let Some(Gap::Hole(step, hole)) = check.gap() {
            let other = Some(step).filter(|step| !step.is_of_run());
            by_hole.entry((hole, other)).or_default().push(check.id());
        }
    }
    for ((hole, step), checks) in by_hole {
        context.emit(Event::HoleInWatch { checks: &checks, step, hole });
    }
}
