//! Builds the input graph of one revision.
//!
//! Each package is three nodes. `library` holds what dependents see, `binaries` adds the package's
//! programs, and `tests` adds everything else. Dependencies point at `library`, so neither a test
//! file nor a dev-dependency spreads.

mod compile_checks;
mod coverage;
mod declared;
mod dependencies;
mod features;
mod file_sets;
mod findings;
mod invalidators;
mod learned_inputs;
mod nodes;
mod programs;
mod targets;
mod untracked;

use downwind_core::graph::{RULES_VERSION, SnapshotBuilder};
use downwind_engine::backend::Modelling;
use downwind_schema::abridge::abridged_list;
use downwind_schema::digest::Digest;

use crate::discover::Discovery;
use crate::error::Error;
use crate::inventory::Inventory;
use file_sets::FileSets;

pub(crate) use crate::discover::is_replaced_for_children;
pub(crate) use crate::inventory::{Evidence, Part, Subject, is_tools_own};
pub(crate) use compile_checks::is_always_checked;
pub(crate) use coverage::{Coverage, OwnershipIndex, StoredInputs};
pub(crate) use dependencies::{LOCKFILE_NODE, is_locked};
pub(crate) use programs::{Artifact, started_artifacts};
pub(crate) use targets::{all_targets_key, targets_key};

/// The graph of a revision.
pub(crate) fn build(subject: Subject<'_>, modelling: Modelling) -> Result<SnapshotBuilder, Error> {
    match modelling {
        Modelling::Complete => build_by_scan(subject),
        Modelling::Declared => Ok(build_declared(subject)),
    }
}

/// What Cargo itself goes by, and what config declares. No source is read, and none is in the graph.
fn build_declared(subject: Subject<'_>) -> SnapshotBuilder {
    let (mut graph, inventory) = start(subject);
    graph.identity = Digest::of("declared", graph.identity.0);
    graph.facts_suffice = true;
    let mut sets = FileSets::new(&inventory);
    nodes::add_manifests(&mut graph, &mut sets, &inventory);
    targets::add(&mut graph, &inventory);
    dependencies::add(&mut graph, &mut sets, &inventory);
    dependencies::add_lockfile_node(&mut graph, &inventory);
    features::add(&mut graph, &inventory);
    declared::add(&mut graph, &mut sets, &inventory);
    compile_checks::add(&mut graph, &inventory);
    invalidators::add(&mut graph, &mut sets, &inventory);
    graph
}

fn build_by_scan(subject: Subject<'_>) -> Result<SnapshotBuilder, Error> {
    let (mut graph, inventory) = start(subject);
    let mut sets = FileSets::new(&inventory);
    nodes::add_manifests(&mut graph, &mut sets, &inventory);
    let third_party = dependencies::add(&mut graph, &mut sets, &inventory);
    features::add(&mut graph, &inventory);

    let mut discovery = Discovery::new(&inventory);
    for krate in &inventory.crates {
        findings::add(discovery.read_crate(krate)?, &mut graph, &mut sets, &inventory);
    }
    declared::add(&mut graph, &mut sets, &inventory);
    findings::add(discovery.sibling_files(), &mut graph, &mut sets, &inventory);
    // This follows the edges between crates, so it comes after all that sources and config give.
    let of_callers = discovery.caller_relative_paths(graph.nodes());
    findings::add(of_callers, &mut graph, &mut sets, &inventory);
    findings::add(discovery.parent_traversals(), &mut graph, &mut sets, &inventory);

    learned_inputs::add(&mut graph, &mut sets, &inventory, subject.learned_inputs, &third_party);
    compile_checks::add(&mut graph, &inventory);
    findings::add(discovery.dotenv_files(), &mut graph, &mut sets, &inventory);
    invalidators::add(&mut graph, &mut sets, &inventory);
    invalidators::add_sqlx_data(&mut graph, &mut sets, &inventory);
    graph.unowned_files = sets.into_unclaimed();
    Ok(graph)
}

/// A graph that lists the targets and can prove nothing about them.
pub(crate) fn targets_only(subject: Subject<'_>, cause: &str) -> SnapshotBuilder {
    let (mut graph, inventory) = start(subject);
    nodes::add_manifests(&mut graph, &mut FileSets::new(&inventory), &inventory);
    for krate in &inventory.crates {
        graph[krate.nodes.library].unmodelled = Some(cause.to_owned());
    }
    graph
}

/// A graph with the three nodes of each package.
fn start(subject: Subject<'_>) -> (SnapshotBuilder, Inventory<'_>) {
    let mut graph = SnapshotBuilder::default();
    // Graphs are comparable only if they were built by the same rules from the same evidence.
    let is_resolved = subject.evidence.is_resolved();
    graph.identity = Digest::of("cargo snapshot", format!("{RULES_VERSION} {is_resolved}"));
    let beyond = subject.workspace.beyond_default_members();
    if !beyond.is_empty() {
        graph.notes.push(format!(
            "`default-members` leaves out {}; downwind tests every member, as `--workspace` does, \
             unless `exclude` under `[cargo]` names it",
            abridged_list(beyond, 5)
        ));
    }
    let packages = subject.workspace.packages.iter();
    let nodes = packages.map(|package| nodes::add_package(&mut graph, package)).collect();
    (graph, Inventory::new(subject, nodes))
}
