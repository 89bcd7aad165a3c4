//! Limits a shard to the checks that its plan gives it.

use downwind_core::decide::Decision;
use downwind_schema::decisions::Cause;

use super::ties::is_part_of_full_run;
use crate::checks::{Check, Reuse, UnitChecks};
use crate::failure::Failure;
use crate::request::Assignment;

/// Gives the shard's checks what the plan says of them. Of the others, it keeps those that the shard may
/// have to take on.
pub(super) fn keep_assigned(
    assignment: &Assignment,
    workspace: Option<usize>,
    units: &mut Vec<UnitChecks>,
) -> Result<(), Failure> {
    for unit in units.iter_mut() {
        for check in &mut unit.checks {
            check.planned = assignment.check(&check.full_id).cloned();
        }
        unit.checks.retain(|check| {
            check.planned.is_some() || check.is_watched && is_part_of_full_run(&check.id)
        });
    }
    units.retain(|unit| !unit.checks.is_empty());
    let checks = units.iter().flat_map(|unit| &unit.checks);
    assignment.verify_count(workspace, checks.filter(|check| check.planned.is_some()).count())
}

/// The plan's decision, where a shard cannot make it again: it has no base to find a proof by, and
/// does not ask the build tool's cache. Otherwise it decides anew, so that a retry skips what its
/// first attempt has passed.
pub(crate) fn planned_decision(check: &Check) -> Option<Decision> {
    let planned = check.planned.as_ref()?;
    let is_final = planned.proof.is_some()
        || planned.cause == Some(Cause::SharedFile)
        || check.reuse == Reuse::ByBuildTool;
    is_final.then(|| Decision::as_planned(planned))
}
