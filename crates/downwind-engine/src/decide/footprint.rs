//! What a shard tells the gate of a check, so that it can find those which meet and have run apart.

use std::collections::BTreeSet;

use downwind_core::step::{Step, StepGraph};
use downwind_schema::digest::Encoder;
use downwind_schema::plan_file::Footprint;
use downwind_schema::steps::{Input, InputKind, StepId};

use super::plan::DecidedCheck;
use super::signs::{signs, signs_of_build};
use super::ties::is_part_of_full_run;
use crate::context::Context;

/// `step` has just been watched, and `recorded` is from before that.
pub(crate) fn footprint(
    context: &Context<'_>,
    decided: &DecidedCheck,
    step: &Step,
    recorded: &StepGraph,
) -> Footprint {
    let check = &decided.check;
    let mut footprint = Footprint::default();
    if context.assignment().is_none() || !is_part_of_full_run(&check.id) {
        return footprint;
    }
    let signs_of = |step: &Step| {
        let mut signs = signs(step, |_, _| true);
        if check.id.is_build_of_tests() {
            // What a build leaves among its outputs, each shard that needs it has built itself.
            signs.retain(|sign, _| matches!(sign.kind(), Some(InputKind::Library(_))));
            signs.extend(signs_of_build(step));
        }
        signs
    };
    let known = recorded.runs_of(&StepId::of_check(&check.id));
    let known_signs: BTreeSet<Input> =
        known.iter().flat_map(|(_, run)| signs_of(run).into_keys()).collect();
    // What is new may concern any check of the workspace. No shard takes on another part of its own suite,
    // so for those even the rest counts.
    let of_workspace = format!("{:?}", check.workspace);
    let has_run_whole = check.part().is_none()
        || decided.result.as_ref().is_some_and(|result| result.shares_process);
    let of_suite = (!has_run_whole && !context.config.shards.has_independent_tests)
        .then(|| format!("{} {}", check.id.unit, StepId::of_check(&check.full_id).as_str()));
    let hashes = |input: &Input, is_new: bool| -> Vec<String> {
        let audiences = is_new.then_some(&of_workspace).into_iter().chain(&of_suite);
        audiences.map(|audience| short_hash(audience, input)).collect()
    };

    for (sign, name) in signs_of(step) {
        let place = downwind_os::redact_output(&String::from_utf8_lossy(&name));
        let hashes = hashes(&sign, !known_signs.contains(&sign));
        footprint.signs.extend(hashes.into_iter().map(|hash| (hash, place.clone())));
    }
    for (input, _) in
        step.inputs().filter(|(input, _)| !check.id.is_build_of_tests() && can_be_sign(input))
    {
        let is_new = known.iter().all(|(_, run)| run.state_of(input).is_none());
        footprint.inputs.extend(hashes(input, is_new));
    }
    footprint
}

fn can_be_sign(input: &Input) -> bool {
    matches!(
        input.kind(),
        Some(
            InputKind::Path(..)
                | InputKind::Library(_)
                | InputKind::Claim(_)
                | InputKind::Port(_)
                | InputKind::Provided(_)
        )
    )
}

fn short_hash(audience: &str, input: &Input) -> String {
    let mut hash =
        Encoder::new("footprint").bytes(audience).bytes(input.as_str()).finish().to_string();
    hash.truncate(16);
    hash
}
