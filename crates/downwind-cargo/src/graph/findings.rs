//! Turns what discovery has found into files, edges and untracked inputs.

use downwind_core::graph::{EdgeKind, NodeId, Site, SnapshotBuilder};
use downwind_schema::path::RepoPath;

use super::file_sets::FileSets;
use super::{programs, untracked};
use crate::discover::{Finding, Findings, Input};
use crate::inventory::Inventory;

pub(super) fn add(
    findings: Findings,
    graph: &mut SnapshotBuilder,
    sets: &mut FileSets<'_>,
    inventory: &Inventory<'_>,
) {
    for Finding { method, reader, input } in findings {
        tracing::debug!(?method, reader = %graph[reader].key, ?input, "found an input");
        match input {
            Input::Owned(files) => sets.add_files(graph, reader, files),
            Input::Submodules(folder) => sets.add_submodules(graph, reader, &folder),
            Input::Named { path, links, edge } => {
                sets.add_without_following(graph, reader, links);
                untracked::add_if_unversioned(graph, inventory, Some(reader), &path);
                if inventory.exists(&path) {
                    let set = sets.link(graph, reader, &path, edge);
                    sets.claim_set(graph, set);
                }
            }
            Input::Guessed { path, links, edge } => {
                graph[reader].files.extend(links);
                sets.link(graph, reader, &path, edge);
            }
            Input::Library(library, site) => graph.link(reader, library, EdgeKind::NamedPath(site)),
            Input::Program(program, site) => {
                programs::link(graph, inventory, reader, &program, site)
            }
            Input::Variable(name) => untracked::add_variable(graph, reader, &name),
            Input::Unversioned(path) => untracked::add(graph, Some(reader), path),
            Input::Ignored(path) => untracked::add_ignored(graph, inventory, reader, &path),
            Input::Unscanned(site) => add_unscanned(graph, sets, inventory, reader, site),
            Input::Unmodelled(reason) => graph[reader].unmodelled = Some(reason),
        }
    }
}

fn add_unscanned(
    graph: &mut SnapshotBuilder,
    sets: &mut FileSets<'_>,
    inventory: &Inventory<'_>,
    reader: NodeId,
    site: Site,
) {
    let note = format!(
        "{} is too large to scan, so every file counts as its input; `inputs` in config narrows that",
        site.path
    );
    if !graph.notes.contains(&note) {
        graph.notes.push(note);
    }
    sets.link(graph, reader, &RepoPath::root(), EdgeKind::Folder(site));
    for path in inventory.disk.ignored_below(&RepoPath::root()).iter() {
        untracked::add_ignored(graph, inventory, reader, path);
    }
}
