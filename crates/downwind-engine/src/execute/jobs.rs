//! Hands suites to the build system.

use downwind_schema::parts::SuitePart;
use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use downwind_core::graph::{Dependents, Unit};
use downwind_schema::ids::{CheckId, Suite, TargetId};
use downwind_schema::steps::StepId;

use crate::backend::{Job, JobWatch, Modelling, Purpose, RunMode};
use crate::context::Context;
use crate::keys::{KeyFactory, complete_graph};
use crate::repository::WriteDetector;
use crate::selected::{Selected, UnitSteps};

/// The parts of a [`Job`] that differ within a run.
pub(crate) struct JobSpec<'a> {
    pub(crate) unit: &'a Unit,
    pub(crate) purpose: Purpose<'a>,
    pub(crate) mode: RunMode,
    pub(crate) suites: &'a [Suite],
    pub(crate) parts: &'a BTreeMap<Suite, SuitePart>,
    pub(crate) first: &'a BTreeSet<TargetId>,
    pub(crate) steps: Option<&'a UnitSteps>,
    pub(crate) deadline: Option<Instant>,
    pub(crate) on_failure: &'a (dyn Fn(&Suite) + Sync),
}

/// Makes the job, with what lets the build system tell stale outputs, and lends it to `work`.
pub(crate) fn with_job<T>(
    context: &Context<'_>,
    selected: &Selected,
    writes: &WriteDetector,
    spec: JobSpec<'_>,
    work: impl FnOnce(Job<'_>) -> T,
) -> T {
    let head = &selected.head;
    let graph = complete_graph(context, selected);
    let factory = LazyCell::new(|| KeyFactory::for_builds(context, head, graph, spec.unit).ok());
    let covers_build = context.key_modelling() == Modelling::Declared;
    let is_watched =
        (covers_build || spec.mode == RunMode::Trace) && downwind_trace::check().is_ok();
    let watcher =
        is_watched.then(|| context.watcher(head, spec.unit, Some(spec.purpose)).ok()).flatten();
    let mut unwatchable = BTreeSet::new();
    let mut needed: BTreeMap<TargetId, BTreeSet<StepId>> = BTreeMap::new();
    for suite in spec.suites {
        let id = StepId::of_run(&suite.target, &suite.name);
        let runs = spec.steps.map(|steps| steps.graph.runs_of(&id)).unwrap_or_default();
        let earlier = runs.into_iter().flat_map(|(_, step)| step.after.clone());
        needed.entry(suite.target.clone()).or_default().extend(earlier);
        if is_unwatchable(context, spec.steps, &id) {
            unwatchable.insert(suite.clone());
        }
    }
    work(Job {
        head,
        snapshot: graph,
        learned_inputs: &selected.learned_inputs,
        purpose: spec.purpose,
        mode: spec.mode,
        watch: watcher.as_ref().map(|watcher| JobWatch {
            watcher,
            covers_build,
            unwatchable: &unwatchable,
            needed: &needed,
        }),
        suites: spec.suites,
        parts: spec.parts,
        first: spec.first,
        recorded_ms: &|suite| {
            context.times().of_check(&CheckId::new(&spec.unit.name, suite.clone()))
        },
        deadline: spec.deadline,
        forces_execution: context.options().trust.forces_execution(),
        content: &|node| factory.as_ref()?.content(node),
        disturbed: &|| Dependents::new(graph).of_files(&writes.written()),
        on_failure: spec.on_failure,
        quiet_stdout: context.request.quiet_stdout,
        progress: &|line| context.services.progress(line),
    })
}

/// Whether a watch has lately got in the way of a step. Once that is as old as a green may be, the
/// step gets another try.
pub(super) fn is_unwatchable(
    context: &Context<'_>,
    steps: Option<&UnitSteps>,
    id: &StepId,
) -> bool {
    let Some(steps) = steps else { return false };
    let is_recent =
        |at| context.now().duration_since(at).unsigned_abs() < context.options().trust.ttl;
    steps.graph.runs_of(id).into_iter().any(|(id, step)| {
        step.hole.as_ref().is_some_and(|hole| hole.is_unwatchable)
            && steps.records.written_at(id).is_some_and(is_recent)
    })
}

/// When a unit that starts now must end.
pub(crate) fn deadline_of(unit: &Unit) -> Option<Instant> {
    Instant::now().checked_add(unit.timeout?)
}
