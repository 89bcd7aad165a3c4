//! A check may leave a file that another one looks for. If the first were skipped, the second
//! would find nothing on a fresh checkout, and elsewhere what any earlier run has left. So both run.

use downwind_core::step::StepGraph;
use std::collections::BTreeSet;

use downwind_core::decide::Decision;
use downwind_core::step::Step;
use downwind_schema::ids::CheckId;
use downwind_schema::path::RepoPath;
use downwind_schema::steps::{Input, Look, Place, StepId};

use super::plan::UnitPlan;
use crate::context::Context;

/// Makes each skipped check run whose file is read, or is missing and looked for, and each check that
/// does so. It gives the latter. `seen` has the steps that have just been watched.
pub(crate) fn run_writers_of_missing_files<'s>(
    context: &Context<'_>,
    plan: &mut UnitPlan,
    seen: impl Fn(&StepId) -> Option<&'s Step>,
) -> BTreeSet<CheckId> {
    let (Some(steps), Ok(repository)) = (&plan.steps, context.repository()) else {
        return BTreeSet::new();
    };
    let mut writers = BTreeSet::new();
    let mut readers = BTreeSet::new();
    for writer in plan.checks.iter().filter(|check| matches!(check.decision, Decision::Skip(_))) {
        let left =
            steps.graph.runs_of(&StepId::of_check(writer.id())).into_iter().map(|(_, step)| step);
        // What an earlier run's checks have left in the build's output is hidden from this one's.
        let is_missing = |(place, path): &(Place, RepoPath)| {
            let on_disk = repository.root().join(downwind_os::path_of_bytes(path.as_bytes()));
            *place == Place::Output || on_disk.symlink_metadata().is_err()
        };
        let mut inputs = Vec::new();
        for file in left.flat_map(Step::left_files) {
            if is_missing(&file) {
                inputs.extend(Input::showing(file.0, &file.1));
            } else {
                inputs.push(Input::path(file.0, Look::Content, file.1.as_bytes()));
            }
        }
        if inputs.is_empty() {
            continue;
        }
        for other in plan.checks.iter().filter(|other| other.id() != writer.id()) {
            let id = StepId::of_check(other.id());
            let recorded = || steps.graph.runs_of(&id).into_iter().map(|(_, step)| step).collect();
            let runs: Vec<&Step> = seen(&id).map_or_else(recorded, |step| vec![step]);
            let looks = |step: &Step| inputs.iter().any(|input| step.state_of(input).is_some());
            if other.result.is_none() && runs.into_iter().any(looks) {
                writers.insert(writer.id().clone());
                readers.insert(other.id().clone());
            }
        }
    }
    for check in &mut plan.checks {
        let is_meant = writers.contains(check.id()) || readers.contains(check.id());
        if is_meant && matches!(check.decision, Decision::Skip(_)) {
            check.run_after_all();
        }
    }
    readers
}

/// Whether one of these checks looks for a file that another of them leaves.
pub(crate) fn share_a_file(graph: &StepGraph, checks: &[&CheckId]) -> bool {
    let runs =
        |id: &CheckId| graph.runs_of(&StepId::of_check(id)).into_iter().map(|(_, step)| step);
    checks.iter().any(|writer| {
        let left = runs(writer).flat_map(Step::left_files);
        let inputs: Vec<Input> =
            left.flat_map(|(place, path)| Input::showing(place, &path)).collect();
        let mut others =
            checks.iter().filter(|other| *other != writer).flat_map(|other| runs(other));
        others.any(|step| inputs.iter().any(|input| step.state_of(input).is_some()))
    })
}
