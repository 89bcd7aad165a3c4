//! Carries the pass of a test binary over to new sources that give the same binary. Without that,
//! every later run would have to build the binary again to find its proof.

use std::collections::BTreeSet;

use downwind_core::key::ResultKey;
use downwind_schema::records::{ResultState, StoredResult};
use downwind_schema::steps::StepId;

use super::recorder::Recorder;
use super::steps::record_steps;
use crate::context::Context;
use crate::decide::{Built, Plan};
use crate::selected::Selected;

/// Writes a green for each watched check that a build has proved. It keeps the age of its pass.
pub(crate) fn carry_passes(
    context: &Context<'_>,
    recorder: &Recorder<'_>,
    selected: &Selected,
    plan: &mut Plan,
) {
    for unit in &mut plan.units {
        let Some((build, known)) = unit.early_build.as_mut().zip(unit.steps.as_ref()) else {
            continue;
        };
        let mut steps = std::mem::take(&mut build.steps);
        let mut proved = BTreeSet::new();
        for check in unit.checks.iter().filter(|check| check.check.is_watched && !check.runs()) {
            let id = StepId::of_check(check.id());
            match (&check.built, steps.get_mut(&id), known.graph.get(&id)) {
                (Some(Built::Empty(_)), Some(_), _) => {}
                // The same binary uses what it used before.
                (Some(Built::Binary { .. }), Some(built), Some(earlier))
                    if check.same_reads().is_some() =>
                {
                    built.include(earlier)
                }
                _ => continue,
            }
            proved.insert(check.id().clone());
        }
        record_steps(context, recorder, selected, unit, &proved, &steps);

        let mut greens = Vec::new();
        for check in
            unit.checks.iter().filter(|check| proved.contains(check.id()) && check.gap().is_none())
        {
            let Some(key) = check.key() else { continue };
            let green =
                recorder.result(ResultKey::Source(check.id(), key.digest), ResultState::Green);
            let parts = key.abbreviated();
            greens.push(match check.proving_pass() {
                Some(pass) => StoredResult {
                    at: pass.at,
                    run: pass.run.clone(),
                    commit: pass.commit.clone(),
                    link: pass.link.clone(),
                    parts,
                    ..green
                },
                None => StoredResult { parts, ..green },
            });
        }
        recorder.write(greens);
    }
}
