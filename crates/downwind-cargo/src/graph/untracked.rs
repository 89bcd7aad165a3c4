//! Inputs that no revision holds, and that only fingerprints can cover.

use downwind_core::graph::{External, NodeId, SnapshotBuilder};
use downwind_schema::path::RepoPath;

use crate::inventory::Inventory;

/// With no reader, the path is an input of every target.
pub(super) fn add(graph: &mut SnapshotBuilder, reader: Option<NodeId>, path: RepoPath) {
    graph.unversioned.push(path.clone());
    graph.externals.push((reader, External::File(path)));
}

/// Adds a path if it is on disk and not in git.
pub(super) fn add_if_unversioned(
    graph: &mut SnapshotBuilder,
    inventory: &Inventory<'_>,
    reader: Option<NodeId>,
    path: &RepoPath,
) {
    if inventory.disk.is_unversioned(path) {
        add(graph, reader, path.clone());
    }
}

/// Adds a file that git ignores, unless config declares it inert. A test may have written it, so it
/// counts only if it is there before the run.
pub(super) fn add_ignored(
    graph: &mut SnapshotBuilder,
    inventory: &Inventory<'_>,
    reader: NodeId,
    path: &RepoPath,
) {
    if !inventory.settings.inert.matches(path) {
        graph.unversioned.push(path.clone());
        graph.externals.push((Some(reader), External::Ignored(path.clone())));
    }
}

pub(super) fn add_variable(graph: &mut SnapshotBuilder, reader: NodeId, name: &str) {
    graph.externals.push((Some(reader), External::Variable(name.into())));
}
