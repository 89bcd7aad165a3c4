//! A check may leave a file that another one looks for. On a fresh checkout, skipping
//! the first would change what the second finds, so both run.

use std::collections::BTreeSet;

use downwind_core::decide::Decision;
use downwind_core::step::Step;
use downwind_schema::ids::CheckId;
use downwind_schema::path::RepoPath;
use downwind_schema::steps::{Input, Place, StepId};

use super::plan::UnitPlan;
use crate::context::Context;

/// Makes each skipped check run whose file is missing and is looked for, and each check that looks for
/// it. It gives the latter. `seen` has the steps that have just been watched.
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
        let left = steps.graph.get(&StepId::of_check(writer.id())).into_iter();
        // What an earlier run's checks have left in the build's output is hidden from this one's.
        let is_missing = |(place, path): &(Place, RepoPath)| {
            *place == Place::Output || repository.on_disk(path).symlink_metadata().is_err()
        };
        let missing = left.flat_map(Step::left_files).filter(is_missing);
        let inputs: Vec<Input> =
            missing.flat_map(|(place, path)| Input::showing(place, &path)).collect();
        if inputs.is_empty() {
            continue;
        }
        for other in plan.checks.iter().filter(|other| other.id() != writer.id()) {
            let id = StepId::of_check(other.id());
            let step = seen(&id).or_else(|| steps.graph.get(&id));
            let looks = |step: &Step| inputs.iter().any(|input| step.state_of(input).is_some());
            if other.result.is_none() && step.is_some_and(looks) {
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
