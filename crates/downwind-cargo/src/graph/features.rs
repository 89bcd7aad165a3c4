//! The features that each crate is built with.
//!
//! They are a graph of their own, since one library can be built twice with different features.

use downwind_core::graph::{EdgeKind, Fact, NodeId, SnapshotBuilder};
use downwind_schema::digest::Digest;
use downwind_schema::path::RepoPath;
use foldhash::HashMap;

use super::nodes::labelled_node;
use crate::inventory::{CrateNodes, Evidence, Inventory};
use crate::resolve::BuildUnits;

pub(super) fn add(graph: &mut SnapshotBuilder, inventory: &Inventory<'_>) {
    let Evidence::Resolved(resolutions) = inventory.evidence else { return };
    let manifest = inventory.workspace.manifest();
    for (call, resolution) in resolutions {
        let nodes = add_nodes(graph, &manifest, call, &resolution.units);
        link_members(graph, inventory, &resolution.units, &nodes);
    }
}

/// Returns the node of each of Cargo's units. `call` names the unit of config that builds them.
fn add_nodes(
    graph: &mut SnapshotBuilder,
    manifest: &RepoPath,
    call: &str,
    units: &BuildUnits,
) -> Vec<NodeId> {
    let mut nodes = Vec::new();
    let mut copies: HashMap<(&str, bool), usize> = HashMap::default();
    for unit in &units.all {
        let mut key = format!("features in {call} of {} {}", unit.package, unit.on_host);
        // An artifact dependency for a platform of its own is one more copy on the same side.
        let count = copies.entry((&unit.package, unit.on_host)).or_default();
        *count += 1;
        if *count > 1 {
            key = format!("{key}, copy {count}");
        }
        let (node, _) = labelled_node(graph, &key, unit.name(), manifest);
        graph[node].facts.push(Fact {
            name: format!("the features of {}", unit.title()).into(),
            path: manifest.clone(),
            digest: Digest::of("features", &unit.features),
        });
        nodes.push(node);
    }
    for (unit, &node) in units.all.iter().zip(&nodes) {
        for &dependency in &unit.dependencies {
            graph.link(node, nodes[dependency], EdgeKind::Dependency);
        }
    }
    nodes
}

fn link_members(
    graph: &mut SnapshotBuilder,
    inventory: &Inventory<'_>,
    units: &BuildUnits,
    nodes: &[NodeId],
) {
    let members: HashMap<&str, CrateNodes> = inventory
        .crates
        .iter()
        .filter(|krate| krate.package.is_member)
        .map(|krate| (&*krate.package.name, krate.nodes))
        .collect();
    let host_copies: HashMap<&str, NodeId> = units
        .all
        .iter()
        .zip(nodes)
        .filter(|(unit, _)| unit.on_host)
        .map(|(unit, &node)| (&*unit.package, node))
        .collect();
    for (name, root) in &units.roots {
        let Some(member) = members.get(&**name) else { continue };
        let unit = &units.all[*root];
        // A member is affected if any build of it is, also the one for others' build scripts.
        if let Some(&copy) = host_copies.get(&*unit.package) {
            graph.link(member.tests, copy, EdgeKind::Part);
        }
        graph.link(member.binaries, nodes[*root], EdgeKind::Part);
        for &dependency in &unit.dev_dependencies {
            graph.link(member.tests, nodes[dependency], EdgeKind::DevDependency);
        }
    }
}
