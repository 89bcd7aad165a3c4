//! Keeps what widened targets really read, so that later selections can be narrowed by it.

use downwind_schema::reads::{Observed, Reads};
use downwind_schema::records::{ResultState, StoredResult};

use super::recorder::Recorder;
use crate::checks::Check;
use crate::context::Context;
use crate::decide::{Built, Plan};
use crate::keys::KeyFactory;
use crate::selected::Selected;

/// The result that keeps a check's reads, if its target is widened.
pub(super) fn reads_result(
    recorder: &Recorder<'_>,
    factory: &KeyFactory<'_>,
    check: &Check,
    state: ResultState,
    reads: Option<&Reads>,
) -> Option<StoredResult> {
    let (key, parts) = factory.reads_key(check)?;
    // The build's output follows from the sources, which the parts cover.
    let observed = reads.map(|reads| Observed::Reads(reads.in_repository()));
    Some(StoredResult { parts, observed, ..recorder.result(key, state) })
}

/// Records for today's sources the reads that are known already, since the build has given a binary
/// that has passed. They keep the age of that pass.
pub(crate) fn carry_reads(
    context: &Context<'_>,
    recorder: &Recorder<'_>,
    selected: &Selected,
    plan: &Plan,
) {
    // Once the graph is known to lack inputs, no later run will have its keys.
    let Some(graph) = plan.key_graph.loaded() else { return };
    if !plan.new_inputs.is_empty() {
        return;
    }
    let no_reads = Reads::default();
    let mut results = Vec::new();
    for unit in plan.units.iter().filter(|unit| unit.early_build.is_some()) {
        let factory = KeyFactory::new(context, &selected.head, graph, &unit.unit, unit.purpose());
        let Ok(factory) = factory else { continue };
        for check in &unit.checks {
            let green = |reads| {
                reads_result(recorder, &factory, &check.check, ResultState::Green, Some(reads))
            };
            if let Some((reads, pass)) = check.same_reads().zip(check.proving_pass()) {
                results.extend(green(reads).map(|result| StoredResult { at: pass.at, ..result }));
            } else if matches!(check.built, Some(Built::Empty(_))) {
                results.extend(green(&no_reads));
            }
        }
    }
    recorder.write(results);
}
