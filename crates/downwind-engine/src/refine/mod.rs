//! The third stage: improves decisions by what a build shows. Only precise mode and `--hermetic`
//! have work here.

mod precise;

use std::collections::BTreeSet;

use downwind_schema::ids::CheckKind;

use crate::context::Context;
use crate::decide::{Plan, run_tied_checks};
use crate::failure::Failure;
use crate::keys::key_graph;
use crate::ports::Event;
use crate::request::Request;
use crate::selected::Selected;
use precise::PreciseDecider;

/// Finds out which units can be traced and, in precise mode, decides their binaries anew.
#[tracing::instrument(level = "info", skip_all)]
pub(crate) fn refine(
    context: &Context<'_>,
    selected: &Selected,
    mut plan: Plan,
) -> Result<Plan, Failure> {
    let Request { precise, hermetic, .. } = *context.request;
    let Some(observer) = context.observer() else { return Ok(plan) };
    if !precise && !hermetic {
        return Ok(plan);
    }
    let mut obstacles = BTreeSet::new();
    for unit in &mut plan.units {
        let has_tests_to_consider = unit.checks.iter().any(|check| {
            check.id().kind() == CheckKind::Test
                && (check.check.verdict.is_affected() || check.runs())
        });
        let may_skip = precise && !unit.unit.is_exempt();
        if !has_tests_to_consider || !(may_skip || hermetic) {
            continue;
        }
        let unavailable = downwind_trace::check().err().map(|cause| cause.to_string());
        match unavailable.or(observer.obstacle(&selected.head, &unit.unit)?) {
            None => unit.is_traced = true,
            Some(obstacle) if hermetic => {
                let cause = format!("`--hermetic` cannot see what tests read here: {obstacle}");
                return Err(Failure::usage(cause, "run it on another machine, or leave it out"));
            }
            Some(obstacle) => {
                obstacles.insert(obstacle);
            }
        }
        if may_skip
            && unit.is_traced
            && let Ok(graph) = key_graph(context, selected)
        {
            let precise = PreciseDecider { context, selected, observer, graph };
            precise.decide(unit, &mut plan.new_inputs)?;
        }
    }
    // A binary that is the same still leaves its files.
    run_tied_checks(context, &mut plan.units, |_| None, &BTreeSet::new());
    for obstacle in obstacles {
        context.emit(Event::CannotTrace(&obstacle));
    }
    Ok(plan)
}
