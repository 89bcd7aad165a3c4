//! Selects the tests for which the build tool's own cache holds no pass. It needs no base.

use std::collections::BTreeSet;
use std::sync::Arc;

use downwind_core::graph::{PlacedUnit, SnapshotBuilder, Target, Unit};
use downwind_core::select::{CacheAnswer, Probe, Selection};
use foldhash::HashMap;

use super::revisions::check_head_is_checked_out;
use crate::backend::ResultCache;
use crate::config::Config;
use crate::context::Context;
use crate::failure::Failure;
use crate::ports::Event;
use crate::repository::{Checkout, Revision};
use crate::request::{Against, Usage};
use crate::selected::{Evidence, Known, Selected};

pub(super) fn select_by_cache(
    context: &Context<'_>,
    cache: &dyn ResultCache,
) -> Result<Selected, Failure> {
    check_head_is_checked_out(context)?;
    if let Some(Against::Revision(_) | Against::Exactly(_)) = context.request.against {
        context.emit(Event::BaseIgnored);
    }
    let head = head(context);
    let probe = match context.assignment() {
        // The plan has asked the cache, and gives this shard only what is to run.
        Some(assignment) => {
            let checks = assignment.shard().checks.iter();
            let own = checks.filter(|check| check.workspace == context.config.position());
            let targets: BTreeSet<&str> =
                own.filter_map(|check| context.config.own_name(&check.id.target)).collect();
            let targets = targets.into_iter().map(Into::into);
            Probe { answers: targets.map(CacheAnswer::none).collect(), ..Probe::default() }
        }
        None => cache.probe()?,
    };
    let mut graph = probe.graph();
    add_time_limits(&mut graph, context.config);
    let snapshot = graph.build(head.tree.clone());
    Ok(Selected {
        selection: Selection::of_probe(&probe, &snapshot),
        evidence: Evidence::Cache(probe),
        head,
        snapshot,
        base: None,
        covers_whole_commit: false,
        units: Vec::new(),
        compile_checks: Vec::new(),
        tasks: Vec::new(),
        check_verdicts: HashMap::default(),
        scanned: BTreeSet::new(),
        known: Known::default(),
        left_out: BTreeSet::new(),
        learned_inputs: BTreeSet::new(),
        notes: Vec::new(),
    })
}

/// The working tree only names a run in its records. It decides nothing, and may be missing.
fn head(context: &Context<'_>) -> Revision {
    if context.request.usage == Usage::Testing
        && let Ok(head) = context.repository().and_then(|repository| repository.head(None))
    {
        return head;
    }
    Revision { tree: Arc::default(), commit: None, checkout: Checkout::Absent, evidence_lost: None }
}

/// Of a unit, only its time limit applies here. Its variables would change the cache's keys after
/// the probe, and with no base nothing could select its paths or its commands.
fn add_time_limits(graph: &mut SnapshotBuilder, config: &Config) {
    for unit in config.units.iter().filter(|unit| unit.timeout.is_some()) {
        let targets = graph.targets.iter().map(|target| &target.id);
        let members = targets.filter(|id| unit.targets.matches(id)).cloned().collect();
        let id = unit.name.commands_target();
        let (node, _) = graph.node(&id);
        let unit = Unit { name: unit.name.clone(), timeout: unit.timeout, ..Unit::default() };
        graph.units.push(PlacedUnit { unit: Arc::new(unit), target: Target { id, node }, members });
    }
}
