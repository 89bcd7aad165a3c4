//! A check may leave a file that another one looks for. If the first were skipped, the second
//! would find nothing on a fresh checkout, and elsewhere what any earlier run has left. So both run.
//! Two that make the same folder meet there in a full run, so one does not run without the other.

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
        let left: BTreeSet<(Place, RepoPath)> = left.flat_map(Step::left_files).collect();
        for file in &left {
            if is_missing(file) {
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
            let meets = |step: &Step| other.runs() && makes_a_folder_of(step, &left);
            if other.result.is_none() && runs.into_iter().any(|step| looks(step) || meets(step)) {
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

/// Whether one of these checks looks for a file that another of them leaves, or makes the same folder.
pub(crate) fn share_a_file(graph: &StepGraph, checks: &[&CheckId]) -> bool {
    let runs =
        |id: &CheckId| graph.runs_of(&StepId::of_check(id)).into_iter().map(|(_, step)| step);
    checks.iter().any(|writer| {
        let left: BTreeSet<(Place, RepoPath)> = runs(writer).flat_map(Step::left_files).collect();
        let inputs: Vec<Input> =
            left.iter().flat_map(|(place, path)| Input::showing(*place, path)).collect();
        let mut others =
            checks.iter().filter(|other| *other != writer).flat_map(|other| runs(other));
        others.any(|step| {
            inputs.iter().any(|input| step.state_of(input).is_some())
                || makes_a_folder_of(step, &left)
        })
    })
}

/// Many tests add to one log, and none minds the others. A folder is another matter.
fn makes_a_folder_of(step: &Step, left: &BTreeSet<(Place, RepoPath)>) -> bool {
    step.left_files().any(|file| file.1.as_bytes().ends_with(b"/") && left.contains(&file))
}
