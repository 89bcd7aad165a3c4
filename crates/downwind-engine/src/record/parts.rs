//! Hands the pass of a part of a suite on to the gate, which alone can see that every part has passed.

use std::collections::BTreeMap;

use downwind_core::key::READS_PART;
use downwind_core::step::Step;
use downwind_schema::ids::CheckId;
use downwind_schema::parts::{PartPass, PartReads};
use downwind_schema::records::StoredResult;
use downwind_schema::steps::StepId;

use super::recorder::Recorder;
use crate::context::Context;
use crate::decide::UnitPlan;
use crate::keys::key_graph;
use crate::selected::Selected;

/// `greens` has what each part would have left, had it been the whole suite.
pub(crate) fn keep_part_passes(
    context: &Context<'_>,
    recorder: &Recorder<'_>,
    selected: &Selected,
    plan: &mut UnitPlan,
    mut greens: BTreeMap<CheckId, StoredResult>,
) {
    for check in &mut plan.checks {
        let Some(green) = greens.remove(check.id()) else { continue };
        let Some((part, key)) = check.check.part().zip(check.check_key()) else { continue };
        let mut pass = PartPass { green, reads: None, steps: Vec::new() };
        if let Some(&digest) = key.whole.parts.get(READS_PART) {
            let Some((steps, declared)) =
                plan.steps.as_mut().zip(key_graph(context, selected).ok())
            else {
                continue;
            };
            let whole_step = StepId::of_check(check.id());
            let after =
                (1..=part.count).map(|index| StepId::of_part(check.id(), index, part.count));
            let whole = Step { after: after.collect(), ..Step::default() };
            let mut rows = Vec::new();
            let chosen = steps.graph.get(&whole_step);
            steps.records.update(
                (&whole_step, &whole),
                chosen,
                (declared, context.now()),
                &mut rows,
            );
            pass.steps = recorder.step_results(&plan.unit.name, steps.records.own_scope(), rows);
            pass.green.key = key.declared.digest;
            pass.reads = Some(PartReads { whole_step, step: check.check.step(), digest });
        }
        check.part_pass = Some(Box::new(pass));
    }
}
