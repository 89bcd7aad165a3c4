//! Inputs that builds and runs have shown.
//!
//! They claim no file, since a test that was never traced may read the same one.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use downwind_core::graph::{EdgeKind, External, Fact, NodeId, SnapshotBuilder};
use downwind_core::repo::Tree;
use downwind_schema::digest::Encoder;
use downwind_schema::learned::{LearnedInput, LearnedKind};
use downwind_schema::path::RepoPath;

use super::dependencies::ThirdPartyNodes;
use super::file_sets::FileSets;
use super::{programs, untracked};
use crate::inventory::Inventory;

/// Starts the key of the node that holds the names in a folder.
pub(super) const NAMES_IN: &str = "names in ";

/// Adds the learned inputs in config, and then those that only the store has.
pub(super) fn add(
    graph: &mut SnapshotBuilder,
    sets: &mut FileSets<'_>,
    inventory: &Inventory<'_>,
    stored: &BTreeSet<LearnedInput>,
    third_party: &ThirdPartyNodes<'_>,
) {
    let in_config = &inventory.settings.learned_inputs;
    for learned in in_config {
        add_one(graph, sets, inventory, third_party, learned, true);
    }
    let mut used = Vec::new();
    for learned in stored.difference(in_config) {
        if add_one(graph, sets, inventory, third_party, learned, false) {
            used.push(learned);
        }
    }
    graph.notes.extend(LearnedInput::reminder(used));
}

/// Returns false if the input is that of a package which this revision lacks.
fn add_one(
    graph: &mut SnapshotBuilder,
    sets: &mut FileSets<'_>,
    inventory: &Inventory<'_>,
    third_party: &ThirdPartyNodes<'_>,
    learned: &LearnedInput,
    is_in_config: bool,
) -> bool {
    let nodes = inventory.crate_named(&learned.package).map(|krate| krate.nodes);
    let reader = match (&learned.input, nodes) {
        (LearnedKind::Variable(name), _) => {
            if inventory.evidence.is_resolved() {
                let library = nodes.map(|nodes| nodes.library);
                let third_party = third_party.get(&*learned.package).into_iter().flatten();
                for &reader in library.iter().chain(third_party) {
                    untracked::add_variable(graph, reader, name);
                }
            }
            return true;
        }
        (_, None) => return false,
        (LearnedKind::Input(_), Some(nodes)) => nodes.library,
        (LearnedKind::TestInput(_) | LearnedKind::Program(_), Some(nodes)) => nodes.tests,
    };
    let node = learned_node(graph, reader, is_in_config);
    match (&learned.input, learned.input.path()) {
        (LearnedKind::Program(name), _) => {
            if let Some(provider) = inventory.crate_named(name) {
                programs::link_all_artifacts(graph, node, provider);
            }
        }
        (_, Some((folder, true))) => {
            let names = names_node(graph, inventory.tree, &folder);
            graph.link(node, names, EdgeKind::Part);
        }
        (_, Some((path, false))) => {
            // A test may make such a file where it is missing, so it counts as an ignored one.
            if inventory.disk.is_unversioned(&path) {
                graph.unversioned.push(path.clone());
                graph.externals.push((Some(node), External::Ignored(path.clone())));
            }
            sets.link(graph, node, &path, EdgeKind::Part);
        }
        (_, None) => {}
    }
    true
}

/// A node of their own keeps learned edges apart from any that the scan has to the same files.
fn learned_node(graph: &mut SnapshotBuilder, reader: NodeId, is_in_config: bool) -> NodeId {
    let place = if is_in_config { "config" } else { "the store" };
    let (node, is_new) = graph.node(&format!("learned in {place} for {}", graph[reader].key));
    if is_new {
        graph[node].origin = graph[reader].origin.clone();
        graph.link(reader, node, EdgeKind::Learned { is_in_config });
    }
    node
}

/// The node that changes when a folder's listing does.
fn names_node(graph: &mut SnapshotBuilder, tree: &Tree, folder: &RepoPath) -> NodeId {
    let (node, is_new) = graph.node(&format!("{NAMES_IN}{folder}"));
    if is_new {
        let names: BTreeSet<&[u8]> = tree
            .below(folder)
            .filter_map(|file| tree[file].path.relative_to(folder))
            // A folder keeps its `/`, and so differs from a file of its name.
            .map(|path| path.find_byte(b'/').map_or(path, |slash| &path[..=slash]))
            .collect();
        let digest = Encoder::new("names").list(&names.into_iter().collect::<Vec<_>>()).finish();
        let fact = Fact { name: "the list of files".into(), path: folder.clone(), digest };
        graph[node].facts.push(fact);
        graph[node].origin = folder.clone();
    }
    node
}
