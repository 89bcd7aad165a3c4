//! A shard may write a file of the checkout. No other job sees that, so the shard takes on the
//! checks that read it.

use downwind_core::step::Step;
use downwind_schema::path::RepoPath;
use downwind_schema::steps::{Input, Place, StepId};
use foldhash::HashSet;

use super::plan::UnitPlan;
use crate::checks::list_checks;
use crate::context::Context;
use crate::failure::Failure;
use crate::keys::unit_keys;
use crate::selected::{Selected, UnitSteps};

/// The checks that are not this shard's, and that have read other content at one of the `written` paths.
pub(crate) fn readers_outside_shard(
    context: &Context<'_>,
    selected: &Selected,
    written: &[RepoPath],
) -> Result<Vec<UnitPlan>, Failure> {
    let Some(assignment) = context.assignment().filter(|_| !written.is_empty()) else {
        return Ok(Vec::new());
    };
    let mut units = list_checks(context, selected)?;
    for unit in &mut units {
        unit.checks.retain(|check| check.is_watched && assignment.check(&check.full_id).is_none());
    }
    let mut keys = unit_keys(context, selected, &units, &|_| true);
    let inputs: HashSet<Input> =
        written.iter().flat_map(|path| Input::showing(Place::Checkout, path)).collect();

    let mut plans = Vec::new();
    for mut unit in units {
        let keys = keys.remove(&unit.unit.name).unwrap_or_default();
        let readers = keys.steps.as_ref().map(|steps| readers(steps, &inputs)).unwrap_or_default();
        unit.checks.retain(|check| readers.contains(&StepId::of_check(&check.id)));
        if !unit.checks.is_empty() {
            plans.push(UnitPlan::undecided(unit, keys, selected.head.tree.digest()));
        }
    }
    Ok(plans)
}

/// The steps whose records have one of these inputs in another state, and all that come after them.
fn readers(steps: &UnitSteps, inputs: &HashSet<Input>) -> HashSet<StepId> {
    steps.graph.reaching(|id: &StepId, step: &Step| {
        steps.records.differences(id, step).into_iter().any(|input| inputs.contains(input))
    })
}
