//! The three nodes of each package, and its manifest.

use std::sync::Arc;

use downwind_core::graph::{EdgeKind, Fact, NodeId, SnapshotBuilder, Target};
use downwind_schema::path::RepoPath;

use super::file_sets::FileSets;
use crate::inventory::{CrateNodes, Inventory, Part};
use crate::workspace::{MANIFEST, Package};

pub(super) fn add_package(graph: &mut SnapshotBuilder, package: &Package) -> CrateNodes {
    let name = Arc::<str>::from(&*package.name);
    let manifest = package.folder.child(MANIFEST);
    let [library, binaries, tests] = [Part::Library, Part::Binaries, Part::Tests]
        .map(|part| labelled_node(graph, &part.key(package), &name, &manifest).0);
    graph.link(binaries, library, EdgeKind::Part);
    graph.link(tests, binaries, EdgeKind::Part);
    let fact = |name: &str, digest| Fact { name: name.into(), path: manifest.clone(), digest };
    graph[library].facts.push(fact("settings, features or dependencies", package.library_meaning));
    graph[binaries].facts.push(fact("targets or dev-dependencies", package.test_meaning));
    if package.is_member {
        graph.targets.push(Target { id: name.into(), node: tests });
    }
    CrateNodes { library, binaries, tests }
}

/// A manifest counts by its meaning, which its nodes have as facts. So the file is accounted for
/// without being an input. The symbolic links that lead to it are inputs.
pub(super) fn add_manifests(
    graph: &mut SnapshotBuilder,
    sets: &mut FileSets<'_>,
    inventory: &Inventory<'_>,
) {
    for krate in &inventory.crates {
        let library = krate.nodes.library;
        let manifest = krate.package.folder.child(MANIFEST);
        let destination = inventory.files.follow(&RepoPath::root(), manifest.as_bytes());
        match destination.path.and_then(|path| inventory.tree.find(&path)) {
            Some(file) => sets.claim_file(file),
            None => graph[library].unmodelled = Some(format!("git does not track {manifest}")),
        }
        sets.add_files(graph, library, destination.links);
    }
}

/// The node with this key, and whether it is new.
pub(super) fn labelled_node(
    graph: &mut SnapshotBuilder,
    key: &str,
    label: &str,
    origin: &RepoPath,
) -> (NodeId, bool) {
    let (node, is_new) = graph.node(key);
    if is_new {
        graph[node].label = Some(label.into());
        graph[node].origin = origin.clone();
    }
    (node, is_new)
}
