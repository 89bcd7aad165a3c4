//! A suite may pass only because a check with which it shares a file was skipped.

use std::collections::BTreeSet;
use std::fs;

use downwind_core::step::Step;
use downwind_schema::ids::CheckId;
use downwind_schema::path::RepoPath;
use downwind_schema::results::Status;
use downwind_schema::steps::{InputKind, Place, StepId};

use crate::backend::JobReport;
use crate::context::Context;
use crate::decide::{UnitPlan, run_tied_checks};
use crate::ports::Event;
use crate::selected::Selected;

/// The suites that have passed without such a check. They must run again with it.
pub(super) fn passes_without_partner(
    context: &Context<'_>,
    selected: &Selected,
    plan: &mut UnitPlan,
    report: &JobReport,
) -> BTreeSet<CheckId> {
    let tied = run_tied_checks(context, std::slice::from_mut(plan), |id| report.steps.get(id));
    let mut unproven = tied.partners;
    unproven.retain(|id| {
        report.results.get(&id.to_suite()).is_some_and(|result| result.status == Status::Passed)
    });
    if tied.added.is_empty() {
        return unproven;
    }
    context.emit(Event::SharedFiles(&(&tied.added | &unproven)));

    let graph = plan.steps.iter().map(|steps| &steps.graph);
    let added = graph
        .flat_map(|graph| tied.added.iter().flat_map(|id| graph.runs_of(&StepId::of_check(id))));
    let of_added: BTreeSet<(Place, RepoPath)> =
        added.flat_map(|(_, step)| step.left_files()).collect();
    let discarded = unproven.iter().filter_map(|id| report.steps.get(&StepId::of_check(id)));
    for file in discarded.flat_map(made_files).filter(|file| of_added.contains(file)) {
        remove(context, selected, plan, file);
    }
    unproven
}

/// What a step has left where nothing was before.
fn made_files(step: &Step) -> impl Iterator<Item = (Place, RepoPath)> {
    step.left_files().filter(|(_, path)| {
        step.state_of(&InputKind::Claim(path.as_bytes().to_vec()).into()).is_some()
    })
}

/// Both checks make this path, and the one that comes first in a full run must get to make it.
fn remove(
    context: &Context<'_>,
    selected: &Selected,
    plan: &UnitPlan,
    (place, name): (Place, RepoPath),
) {
    let folder = match place {
        Place::Machine => Some("/".into()),
        Place::Checkout => context.repository().ok().map(|repository| repository.root().to_owned()),
        Place::Output => {
            let watcher = context.watcher(&selected.head, &plan.unit, plan.purpose());
            watcher.ok().and_then(|watcher| watcher.tools().outputs.first().cloned())
        }
    };
    if let Some(folder) = folder.filter(|_| !name.as_bytes().is_empty()) {
        let path = folder.join(downwind_os::path_of_bytes(name.as_bytes()));
        let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
    }
}
