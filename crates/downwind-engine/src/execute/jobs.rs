//! Hands suites to the build system.

use std::time::Instant;

use downwind_core::graph::{Dependents, Snapshot, Unit};
use downwind_schema::ids::Suite;

use crate::backend::{Job, Purpose, RunMode};
use crate::context::Context;
use crate::keys::KeyFactory;
use crate::repository::WriteDetector;
use crate::selected::Selected;

/// The parts of a [`Job`] that differ within a run.
pub(crate) struct JobSpec<'a> {
    pub(crate) unit: &'a Unit,
    pub(crate) purpose: Purpose<'a>,
    pub(crate) mode: RunMode,
    pub(crate) suites: &'a [Suite],
    pub(crate) deadline: Option<Instant>,
    pub(crate) on_failure: &'a (dyn Fn(&Suite) + Sync),
}

/// Makes the job, with what lets the build system tell stale outputs, and lends it to `work`.
pub(crate) fn with_job<T>(
    context: &Context<'_>,
    selected: &Selected,
    graph: &Snapshot,
    writes: &WriteDetector,
    spec: JobSpec<'_>,
    work: impl FnOnce(Job<'_>) -> T,
) -> T {
    let head = &selected.head;
    let factory = KeyFactory::for_builds(context, head, graph, spec.unit).ok();
    work(Job {
        head,
        snapshot: graph,
        learned_inputs: &selected.learned_inputs,
        purpose: spec.purpose,
        mode: spec.mode,
        suites: spec.suites,
        deadline: spec.deadline,
        forces_execution: context.options().trust.forces_execution(),
        content: &|node| factory.as_ref()?.content(node),
        disturbed: &|| Dependents::new(graph).of_files(&writes.written()),
        on_failure: spec.on_failure,
        quiet_stdout: context.request.quiet_stdout,
        progress: &|line| context.services.progress(line),
    })
}

/// When a unit that starts now must end.
pub(crate) fn deadline_of(unit: &Unit) -> Option<Instant> {
    Instant::now().checked_add(unit.timeout?)
}
