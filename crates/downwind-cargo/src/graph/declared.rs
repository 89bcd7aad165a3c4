//! What config declares about crates: their inputs, their variables and the programs that they start.

use downwind_core::graph::{EdgeKind, External, NodeId, SnapshotBuilder};

use super::file_sets::FileSets;
use super::programs::{self, Artifact};
use super::untracked;
use crate::inventory::{DeclaredFiles, Inventory};

pub(super) fn add(graph: &mut SnapshotBuilder, sets: &mut FileSets<'_>, inventory: &Inventory<'_>) {
    for krate in &inventory.crates {
        let Some(declared) =
            inventory.settings.declared(&krate.package.name, krate.package.is_member)
        else {
            continue;
        };
        let library = krate.nodes.library;
        for (reader, files) in [(library, &krate.inputs), (krate.nodes.tests, &krate.test_inputs)] {
            if let Some(files) = files {
                add_files(graph, sets, inventory, reader, files);
            }
        }
        for name in &declared.env {
            untracked::add_variable(graph, library, name);
        }
        let names = declared.depends_on.iter().flatten();
        for provider in names.filter_map(|name| inventory.crate_named(name)) {
            let artifact = programs::artifact_node(graph, provider, Artifact::Programs);
            graph.link(library, artifact, EdgeKind::Declared);
        }
    }
}

fn add_files(
    graph: &mut SnapshotBuilder,
    sets: &mut FileSets<'_>,
    inventory: &Inventory<'_>,
    reader: NodeId,
    files: &DeclaredFiles<'_>,
) {
    let (node, _) = graph.node(&format!("declared for {}", graph[reader].key));
    graph[node].origin = inventory.settings.config_file.clone().unwrap_or_default();
    sets.add_files(graph, node, files.direct.iter().copied());
    sets.add_without_following(graph, node, files.linked.files.iter().copied());
    graph.link(reader, node, EdgeKind::Declared);

    for folder in files.globs.plain_starts() {
        let ignored = inventory.disk.ignored_below(&folder);
        for path in ignored.iter().filter(|path| files.globs.matches(path)) {
            untracked::add_ignored(graph, inventory, node, path);
        }
    }
    for path in &files.linked.untracked {
        untracked::add_if_unversioned(graph, inventory, Some(node), path);
    }
    for pattern in &files.mistaken {
        graph.notes.push(format!("`{pattern}` in config matches no file"));
    }
    for pattern in &files.linked.unmatched {
        if inventory.disk.is_unversioned(pattern) {
            untracked::add(graph, Some(node), pattern.clone());
        } else {
            graph.externals.push((Some(node), External::NoMatch(pattern.clone())));
        }
    }
}
