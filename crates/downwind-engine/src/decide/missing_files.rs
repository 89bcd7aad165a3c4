//! A check may leave a file that another one looks for. If the first were skipped, the second
//! would find nothing on a fresh checkout, and elsewhere what any earlier run has left. So both run.
//! Two that make the same path meet there in a full run, so one does not run without the other.

use std::collections::BTreeSet;

use downwind_core::decide::Decision;
use downwind_core::step::{Step, StepGraph};
use downwind_schema::ids::CheckId;
use downwind_schema::path::RepoPath;
use downwind_schema::steps::{Input, InputKind, Look, Place, StepId};

use super::plan::UnitPlan;
use crate::context::Context;

/// What one check leaves behind.
struct LeftFiles<'s> {
    runs: Vec<&'s Step>,
    files: BTreeSet<(Place, RepoPath)>,
    /// The inputs of a step that would notice one of them.
    signs: Vec<Input>,
}

impl<'s> LeftFiles<'s> {
    /// Of a file that is there whether or not the check runs, only the content can differ.
    fn of(runs: Vec<&'s Step>, is_missing: impl Fn(Place, &RepoPath) -> bool) -> Self {
        let files: BTreeSet<_> = runs.iter().flat_map(|step| step.left_files()).collect();
        let mut signs = Vec::new();
        for (place, path) in &files {
            if is_missing(*place, path) {
                signs.extend(Input::showing(*place, path));
            } else {
                signs.push(Input::path(*place, Look::Content, path.as_bytes()));
            }
        }
        Self { runs, files, signs }
    }

    fn are_sought_by(&self, step: &Step) -> bool {
        self.signs.iter().any(|input| step.state_of(input).is_some())
    }

    /// Many tests add to one log, and none minds the others. So one of the two must claim the path.
    fn collide_with(&self, step: &Step) -> bool {
        step.left_files().filter(|file| self.files.contains(file)).any(|(_, path)| {
            let claim = InputKind::Claim(path.as_bytes().to_vec()).into();
            self.runs.iter().chain([&step]).any(|step| step.state_of(&claim).is_some())
        })
    }
}

fn recorded_runs<'s>(graph: &'s StepGraph, check: &CheckId) -> Vec<&'s Step> {
    graph.runs_of(&StepId::of_check(check)).into_iter().map(|(_, step)| step).collect()
}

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
    // What an earlier run's checks have left in the build's output is hidden from this one's.
    let is_missing = |place: Place, path: &RepoPath| {
        let on_disk = repository.root().join(downwind_os::path_of_bytes(path.as_bytes()));
        place == Place::Output || on_disk.symlink_metadata().is_err()
    };
    let mut writers = BTreeSet::new();
    let mut readers = BTreeSet::new();
    for writer in plan.checks.iter().filter(|check| matches!(check.decision, Decision::Skip(_))) {
        let left = LeftFiles::of(recorded_runs(&steps.graph, writer.id()), is_missing);
        if left.files.is_empty() {
            continue;
        }
        for other in plan.checks.iter().filter(|other| other.id() != writer.id()) {
            let runs = match seen(&StepId::of_check(other.id())) {
                Some(step) => vec![step],
                None => recorded_runs(&steps.graph, other.id()),
            };
            let meets =
                |step: &Step| left.are_sought_by(step) || other.runs() && left.collide_with(step);
            if other.result.is_none() && runs.into_iter().any(meets) {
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

/// Whether one of these checks looks for a file that another of them leaves, or makes the same one.
pub(crate) fn share_a_file(graph: &StepGraph, checks: &[&CheckId]) -> bool {
    checks.iter().any(|writer| {
        let left = LeftFiles::of(recorded_runs(graph, writer), |_, _| true);
        let others = checks.iter().filter(|other| *other != writer);
        others
            .flat_map(|other| recorded_runs(graph, other))
            .any(|step| left.are_sought_by(step) || left.collide_with(step))
    })
}
