//! Asks the build system for graphs, adds the declared inputs, and computes the digests.

use std::collections::BTreeSet;

use downwind_core::graph::Snapshot;
use downwind_schema::learned::LearnedInput;
use downwind_schema::path::RepoPath;

use super::declared::DeclaredFiles;
use crate::backend::{GraphRequest, Modelling};
use crate::context::Context;
use crate::failure::Failure;
use crate::repository::Revision;

/// The two sides of a comparison.
pub(crate) struct Snapshots {
    pub(crate) head: Snapshot,
    /// The base, if one was given. An error here is lost evidence, on either side.
    pub(crate) base: Result<Option<Snapshot>, Failure>,
}

/// It is an error only if not even the head's targets can be listed.
#[tracing::instrument(level = "info", name = "model revisions", skip_all)]
pub(crate) fn load_snapshots(
    context: &Context<'_>,
    head: &Revision,
    base: Option<&Revision>,
    learned_inputs: &BTreeSet<LearnedInput>,
    modelling: Modelling,
) -> Result<Snapshots, Failure> {
    let source = context.graph_source()?;
    let declared = base.map(|base| declared_in_both(context, head, base, modelling)).transpose();
    let both_sides = declared.as_ref().ok().and_then(Option::as_ref);
    let graphs = source.graphs(GraphRequest {
        head,
        base: both_sides.and(base),
        learned_inputs,
        modelling,
        is_everything_affected: both_sides.is_some_and(|(head, base)| head.differs_globally(base)),
    })?;
    let lost = match (declared, graphs.base) {
        (Ok(Some((in_head, in_base))), Ok(Some(base_graph))) => {
            let (head, base) = downwind_os::join(
                || in_head.complete(graphs.head),
                || in_base.complete(base_graph),
            );
            return Ok(Snapshots { head, base: Ok(Some(base)) });
        }
        (Err(failure), _) | (_, Err(failure)) => Err(failure),
        _ => Ok(None),
    };
    Ok(Snapshots {
        head: DeclaredFiles::for_listing(context, head, modelling)?.complete(graphs.head),
        base: lost,
    })
}

/// The graph that fingerprints are made from.
#[tracing::instrument(level = "info", name = "model for fingerprints", skip_all)]
pub(crate) fn load_key_graph(
    context: &Context<'_>,
    head: &Revision,
    learned_inputs: &BTreeSet<LearnedInput>,
    modelling: Modelling,
) -> Result<Snapshot, Failure> {
    if let Some(lost) = &head.evidence_lost {
        return Err(lost.clone());
    }
    let graph = context.graph_source()?.key_graph(head, learned_inputs, modelling)?;
    Ok(DeclaredFiles::for_keys(context, head, modelling)?.complete(graph))
}

fn declared_in_both<'a>(
    context: &Context<'a>,
    head: &Revision,
    base: &Revision,
    modelling: Modelling,
) -> Result<(DeclaredFiles<'a>, DeclaredFiles<'a>), Failure> {
    let changes = head.tree.changes_since(&base.tree);
    let changed: BTreeSet<&RepoPath> = changes.into_iter().map(|(path, _)| path).collect();
    let side = |revision| {
        DeclaredFiles::for_comparison(context, revision, &changed, modelling).map_err(|failure| {
            Failure { cause: format!("cannot compare with the base: {}", failure.cause), ..failure }
        })
    };
    Ok((side(head)?, side(base)?))
}
