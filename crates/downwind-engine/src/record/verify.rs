//! Checks after a run that a pass is of the inputs that its key names.

use std::collections::{BTreeMap, BTreeSet};

use downwind_core::graph::{Dependents, Snapshot};
use downwind_schema::ids::{Suite, TargetId};
use downwind_schema::learned::LearnedInput;
use downwind_schema::results::Status;

use crate::backend::JobReport;
use crate::checks::KeySubject;
use crate::context::Context;
use crate::decide::{DecidedCheck, UnitPlan};
use crate::graphs::load_key_graph;
use crate::keys::{KeyFactory, key_graph, source_keys};
use crate::ports::Event;
use crate::repository::WriteDetector;
use crate::selected::Selected;
use crate::shell::check_ready;

/// A pass whose inputs were the same before, during and after its run.
///
/// Only [`verify_passes`] makes one, and nothing else yields a green for a check.
pub(super) struct VerifiedPass<'a> {
    check: &'a DecidedCheck,
}

/// Some checks of one unit that have just run, and the state of the run around them.
#[derive(Clone, Copy)]
pub(crate) struct FinishedJob<'a> {
    pub(crate) selected: &'a Selected,
    /// The inputs that the scan has turned out to lack.
    pub(crate) new_inputs: &'a BTreeSet<LearnedInput>,
    pub(crate) writes: &'a WriteDetector,
    pub(crate) unit: &'a UnitPlan,
    /// Whether the unit's service was up when the unit began.
    pub(crate) was_ready: bool,
    pub(crate) checks: &'a [&'a DecidedCheck],
    pub(crate) report: &'a JobReport,
    /// The suites that count as failed whatever their result, since they may be behind a failure.
    pub(crate) revoked: &'a BTreeSet<Suite>,
}

impl<'a> VerifiedPass<'a> {
    pub(super) fn check(&self) -> &'a DecidedCheck {
        self.check
    }
}

/// The passes that may be stored. The user hears of the others.
///
/// `amended` is the graph with the newly learned inputs, if there are any.
pub(super) fn verify_passes<'a>(
    context: &Context<'_>,
    job: FinishedJob<'a>,
    amended: Option<&Snapshot>,
) -> Vec<VerifiedPass<'a>> {
    let mut passed = Vec::new();
    let mut unverified: BTreeMap<&str, BTreeSet<&TargetId>> = BTreeMap::new();
    for &check in job.checks {
        // Where not all inputs are known, a pass is stored only to take the place of a failure.
        let is_of_use =
            check.gap().is_none() || check.earlier.is_some() || check.status() == Status::Flaky;
        if check.key().is_none() || check.status() > Status::Flaky || !is_of_use {
            continue;
        }
        match job.report.unverified.get(&check.id().to_suite()) {
            Some(reason) => {
                unverified.entry(reason).or_default().insert(&check.id().target);
            }
            None => passed.push(check),
        }
    }
    for (reason, targets) in &unverified {
        context.emit(Event::PassUnverified { targets, reason });
    }
    if passed.is_empty() {
        return Vec::new();
    }

    let unchanged = verify_inputs_unchanged(context, job, &passed, amended);
    let (held, moved): (Vec<&DecidedCheck>, Vec<&DecidedCheck>) =
        passed.into_iter().partition(|check| {
            check.check.key_subject().is_some_and(|subject| unchanged.contains(subject))
        });
    if !moved.is_empty() && !context.services.signals.is_interrupted() {
        let targets = &moved.iter().map(|check| &check.id().target).collect();
        let needs_service = job.unit.unit.ready.is_some();
        context.emit(Event::InputsChanged { targets, needs_service });
    }
    held.into_iter().map(|check| VerifiedPass { check }).collect()
}

/// The subjects whose inputs are still the same, and were not changed and put back meanwhile.
fn verify_inputs_unchanged<'a>(
    context: &Context<'_>,
    job: FinishedJob<'_>,
    passed: &[&'a DecidedCheck],
    amended: Option<&Snapshot>,
) -> BTreeSet<&'a KeySubject> {
    let unit = &job.unit.unit;
    if !job.was_ready || check_ready(context, unit).is_err() {
        return BTreeSet::new();
    }
    let Ok(now) = context.repository().and_then(|repository| repository.head(None)) else {
        return BTreeSet::new();
    };
    let graph_now =
        load_key_graph(context, &now, &job.selected.learned_inputs, context.key_modelling());
    let (Ok(graph), Ok(graph_now)) = (key_graph(context, job.selected), graph_now) else {
        return BTreeSet::new();
    };
    let factory = KeyFactory::new(context, &now, &graph_now, unit, job.unit.purpose());
    let keys_now = source_keys(&factory, passed.iter().map(|check| &check.check));

    // A file that differs now shows in the key, if its change means anything. One that was written
    // and put back does not, and neither does an input that has only just been learned.
    let written = job.writes.written();
    let mut restored = written.clone();
    restored.retain(|path| now.tree.get(path) == graph.tree().get(path));
    let mut disturbances = vec![(graph, Dependents::new(graph).of_files(&restored))];
    disturbances.extend(amended.map(|graph| (graph, Dependents::new(graph).of_files(&written))));

    let mut unchanged = BTreeSet::new();
    for check in passed {
        let Some((subject, key)) = check.check.key_subject().zip(check.check_key()) else {
            continue;
        };
        let has_same_key =
            matches!(keys_now.get(subject), Some(Ok(now)) if key.declared.still_holds(now));
        let is_undisturbed = disturbances.iter().all(|(graph, is_disturbed)| {
            graph.find(&subject.node).is_some_and(|node| !is_disturbed[node])
        });
        if has_same_key && is_undisturbed {
            unchanged.insert(subject);
        }
    }
    unchanged
}
