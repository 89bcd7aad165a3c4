//! The graphs of the working tree that have all its dependencies resolved. Each is loaded once.

use downwind_core::graph::Snapshot;
use downwind_core::key::NoKeyReason;

use super::factory::no_key;
use crate::backend::Modelling;
use crate::context::Context;
use crate::graphs::load_key_graph;
use crate::selected::Selected;

/// The graph that fingerprints are made from.
pub(crate) fn key_graph<'s>(
    context: &Context<'_>,
    selected: &'s Selected,
) -> Result<&'s Snapshot, NoKeyReason> {
    graph(context, selected, context.key_modelling())
}

/// The graph that tells a job most about what to build.
pub(crate) fn complete_graph<'s>(context: &Context<'_>, selected: &'s Selected) -> &'s Snapshot {
    // A cache's tests have no other graph.
    let resolved =
        selected.probe().is_none().then(|| graph(context, selected, Modelling::Complete).ok());
    resolved.flatten().unwrap_or(&selected.snapshot)
}

fn graph<'s>(
    context: &Context<'_>,
    selected: &'s Selected,
    modelling: Modelling,
) -> Result<&'s Snapshot, NoKeyReason> {
    let cell = match modelling {
        Modelling::Declared => &selected.known.declared_graph,
        Modelling::Complete => &selected.known.complete_graph,
    };
    let load = || {
        load_key_graph(context, &selected.head, &selected.learned_inputs, modelling).map_err(no_key)
    };
    cell.get_or_init(load).as_ref().map_err(NoKeyReason::clone)
}
