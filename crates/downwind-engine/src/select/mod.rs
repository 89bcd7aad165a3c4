//! The first stage: finds the targets that the change can affect.

mod by_cache;
mod by_graphs;
mod narrow;
mod revisions;

use crate::backend::EvidenceSource;
use crate::context::Context;
use crate::failure::Failure;
use crate::selected::Selected;
use by_cache::select_by_cache;
use by_graphs::select_by_graphs;
use narrow::narrow_by_reads;

/// Selects by the workspace's evidence, with at most `max_reasons` reasons for each target.
///
/// Whatever goes wrong with the base makes the outcome unknown, and is no error.
#[tracing::instrument(level = "info", skip_all)]
pub fn select(context: &Context<'_>, max_reasons: usize) -> Result<Selected, Failure> {
    match context.workspace.evidence() {
        EvidenceSource::Cache(cache) => select_by_cache(context, cache),
        EvidenceSource::Graphs(_) => {
            let mut selected = select_by_graphs(context, max_reasons)?;
            narrow_by_reads(context, &mut selected)?;
            Ok(selected)
        }
    }
}
