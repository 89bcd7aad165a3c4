//! Models the two sides of a comparison, computing no more than the comparison needs.

mod declared_names;
mod prefetch;
mod side;
mod third_party;

use std::collections::BTreeSet;

use downwind_core::graph::SnapshotBuilder;
use downwind_engine::backend::{GraphRequest, Graphs, Modelling};
use downwind_engine::failure::Failure;
use downwind_engine::repository::{Checkout, Revision};
use downwind_schema::learned::LearnedInput;

use crate::cargo::Cargo;
use crate::error::Error;
use crate::graph::{self, Evidence};
use prefetch::prefetch;
use side::Network;
use third_party::ThirdParty;

pub(crate) use side::Side;

/// The graphs of the head and the base. If the base cannot be modelled, the head's still lists
/// the targets.
pub(crate) fn graphs(cargo: &Cargo<'_>, request: GraphRequest<'_>) -> Result<Graphs, Error> {
    let GraphRequest { head, base, learned_inputs, modelling, .. } = request;
    let head = if modelling == Modelling::Declared {
        Side::load(cargo, head)?
    } else if head.checkout == Checkout::Full {
        // Cargo reads the manifests from the disk while the sources are scanned.
        let ((), side) =
            downwind_os::join(|| prefetch(cargo, head, base), || Side::load(cargo, head));
        side?
    } else {
        prefetch(cargo, head, base);
        Side::load(cargo, head)?
    };
    if !cargo.settings.is_for_history {
        declared_names::check(&cargo.settings, &head.workspace)?;
    }
    let error = match base.map(|base| compare(&head, base, learned_inputs, modelling)) {
        Some(Ok(graphs)) => return Ok(graphs),
        Some(Err(error)) => Some(error),
        None => None,
    };
    let lockfile = third_party::lockfile_for_stand_ins(&head);
    let subject = head.subject(learned_inputs, Evidence::Unchanged(lockfile.as_ref()));
    let (head, error) = match graph::build(subject, modelling) {
        Ok(graph) => (graph, error),
        Err(error) => (graph::targets_only(subject, &error.to_string()), Some(error)),
    };
    Ok(Graphs { head, base: error.map_or(Ok(None), |error| Err(base_failure(error))) })
}

/// The graph of the working tree alone, with third-party crates and features resolved.
pub(crate) fn key_graph(
    cargo: &Cargo<'_>,
    head: &Revision,
    learned_inputs: &BTreeSet<LearnedInput>,
    modelling: Modelling,
) -> Result<SnapshotBuilder, Error> {
    if modelling == Modelling::Complete {
        prefetch(cargo, head, None);
    }
    let head = Side::load(cargo, head)?;
    let resolutions = head.resolve_units(&head, &head.cargo_version()?, Network::Allowed)?;
    graph::build(head.subject(learned_inputs, Evidence::Resolved(&resolutions)), modelling)
}

fn compare(
    head: &Side<'_>,
    base: &Revision,
    learned_inputs: &BTreeSet<LearnedInput>,
    modelling: Modelling,
) -> Result<Graphs, Error> {
    let base = head.load_base(base)?;
    let third_party = ThirdParty::compare(head, &base);
    let [of_head, of_base] = third_party.evidence();
    let (head, base) = downwind_os::join(
        || graph::build(head.subject(learned_inputs, of_head), modelling),
        || graph::build(base.subject(learned_inputs, of_base), modelling),
    );
    Ok(Graphs { head: head?, base: Ok(Some(base?)) })
}

fn base_failure(error: Error) -> Failure {
    let failure = Failure::from(error);
    let fix = "a base that Cargo and git can read narrows the selection; name one with `--base`"
        .to_owned();
    Failure { cause: format!("cannot compare with the base: {}", failure.cause), fix, ..failure }
}
