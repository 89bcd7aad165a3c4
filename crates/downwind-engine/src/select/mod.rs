//! The first stage: finds the targets that the change can affect.

mod by_cache;
mod by_file;
mod by_graphs;
mod by_reads;
mod revisions;

pub use by_file::FileUsers;
pub(crate) use by_file::users_of_file;
pub(crate) use by_reads::RecordedReads;

use downwind_schema::decisions::InputEvidence;

use crate::backend::{EvidenceSource, Modelling};
use crate::context::Context;
use crate::failure::Failure;
use crate::options::requested_tasks;
use crate::request::Usage;
use crate::selected::Selected;
use by_cache::select_by_cache;
use by_graphs::Comparison;
use by_reads::select_by_reads;

/// Selects by the workspace's evidence, with at most `max_reasons` reasons for each target.
///
/// Whatever goes wrong with the base makes the outcome unknown, and is no error.
pub fn select(context: &Context<'_>, max_reasons: usize) -> Result<Selected, Failure> {
    select_with(context, max_reasons, None)
}

/// The same, with reads that have been looked up for an earlier selection.
#[tracing::instrument(level = "info", name = "select", skip_all)]
pub(crate) fn select_with(
    context: &Context<'_>,
    max_reasons: usize,
    reads: Option<&RecordedReads>,
) -> Result<Selected, Failure> {
    check_tasks(context)?;
    if let EvidenceSource::Cache(cache) = context.workspace.evidence() {
        return select_by_cache(context, cache);
    }
    let comparison = Comparison::new(context, max_reasons)?;
    let has_watched_checks = context.observer().is_some()
        || context.config.units.iter().any(|unit| unit.commands().next().is_some());
    let may_have_reads =
        context.store().may_hold_records() || context.request.usage == Usage::Testing;
    if context.evidence() == InputEvidence::Observed && has_watched_checks && may_have_reads {
        select_by_reads(context, &comparison, reads)
    } else {
        Ok(comparison.select(context, Modelling::Complete)?.0)
    }
}

/// Selects by the complete graphs alone, for those who ask what a scan makes of the sources.
pub(crate) fn select_by_scan(context: &Context<'_>) -> Result<Selected, Failure> {
    Ok(Comparison::new(context, 1)?.select(context, Modelling::Complete)?.0)
}

/// It is an error if a task that was asked for cannot run.
fn check_tasks(context: &Context<'_>) -> Result<(), Failure> {
    let has_tasks = requested_tasks(context.request, context.config).next().is_some();
    if has_tasks && context.graph_source().is_err() {
        let fix = "use `--via graph`, or give `plan` and `why` the flag `--no-tasks`";
        return Err(Failure::usage("the build tool's cache knows nothing of tasks", fix));
    }
    Ok(())
}
