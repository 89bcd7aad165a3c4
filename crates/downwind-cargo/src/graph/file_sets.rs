//! Puts files into nodes, and keeps track of the files that are accounted for.
//!
//! A file is claimed if the graph is known to hold all its readers. A change to any other file
//! selects everything. A set is a node of all the files at or below a path, shared by all who name it.

use downwind_core::graph::{EdgeKind, NodeId, Site, SnapshotBuilder};
use downwind_core::repo::{FileId, Mode};
use downwind_schema::path::RepoPath;
use foldhash::HashSet;

use super::untracked;
use crate::inventory::Inventory;

/// Starts the key of a set.
pub(super) const FILES_AT: &str = "files at ";

pub(super) struct FileSets<'a> {
    inventory: &'a Inventory<'a>,
    /// For each file.
    is_claimed: Vec<bool>,
    claimed_sets: HashSet<NodeId>,
}

impl<'a> FileSets<'a> {
    pub(super) fn new(inventory: &'a Inventory<'a>) -> Self {
        let is_claimed = vec![false; inventory.tree.entries().len()];
        Self { inventory, is_claimed, claimed_sets: HashSet::default() }
    }

    /// Makes files inputs of a node, with all that the symbolic links among them lead to, and claims them.
    pub(super) fn add_files(
        &mut self,
        graph: &mut SnapshotBuilder,
        node: NodeId,
        files: impl IntoIterator<Item = FileId>,
    ) {
        let old_edges = graph[node].edges.len();
        let mut unfilled = Vec::new();
        for file in files {
            self.claim_file(file);
            self.insert(graph, node, file, &mut unfilled);
        }
        self.fill(graph, unfilled);
        self.claim_edges_after(graph, node, old_edges);
    }

    /// The same, but a symbolic link counts only as a step on the way to a file. A link to a folder
    /// does not bring in that folder.
    pub(super) fn add_without_following(
        &mut self,
        graph: &mut SnapshotBuilder,
        node: NodeId,
        files: impl IntoIterator<Item = FileId>,
    ) {
        for file in files {
            self.claim_file(file);
            graph[node].files.push(file);
        }
    }

    /// The set at a path. It is empty if there is nothing.
    pub(super) fn set_at(&mut self, graph: &mut SnapshotBuilder, path: &RepoPath) -> NodeId {
        let mut unfilled = Vec::new();
        let set = set_node(graph, path, &mut unfilled);
        self.fill(graph, unfilled);
        set
    }

    /// Makes a node depend on the set at a path, and returns the set.
    pub(super) fn link(
        &mut self,
        graph: &mut SnapshotBuilder,
        node: NodeId,
        path: &RepoPath,
        edge: EdgeKind,
    ) -> NodeId {
        let set = self.set_at(graph, path);
        graph.link(node, set, edge);
        set
    }

    /// Makes a crate's library depend on the submodules at or around the crate's folder, and claims them.
    pub(super) fn add_submodules(
        &mut self,
        graph: &mut SnapshotBuilder,
        library: NodeId,
        folder: &RepoPath,
    ) {
        let old_edges = graph[library].edges.len();
        self.link_submodules_around(graph, library, &folder.child("*"));
        self.claim_edges_after(graph, library, old_edges);
    }

    pub(super) fn claim_file(&mut self, file: FileId) {
        self.is_claimed[file] = true;
    }

    /// Claims a set's files, and those that its symbolic links lead to.
    pub(super) fn claim_set(&mut self, graph: &SnapshotBuilder, set: NodeId) {
        let mut pending = vec![set];
        while let Some(set) = pending.pop() {
            if self.claimed_sets.insert(set) {
                for &file in &graph[set].files {
                    self.claim_file(file);
                }
                pending.extend(graph[set].edges.iter().map(|edge| edge.to));
            }
        }
    }

    pub(super) fn into_unclaimed(self) -> Vec<FileId> {
        (0..self.is_claimed.len()).filter(|&file| !self.is_claimed[file]).collect()
    }

    fn claim_edges_after(&mut self, graph: &SnapshotBuilder, node: NodeId, old_edges: usize) {
        for edge in &graph[node].edges[old_edges..] {
            self.claim_set(graph, edge.to);
        }
    }

    /// Symbolic links can form cycles, so a new set waits in a list and is not filled by recursion.
    fn fill(&mut self, graph: &mut SnapshotBuilder, mut unfilled: Vec<NodeId>) {
        while let Some(set) = unfilled.pop() {
            let path = graph[set].origin.clone();
            for file in self.inventory.tree.at_or_below(&path) {
                self.insert(graph, set, file, &mut unfilled);
            }
            self.link_submodules_around(graph, set, &path);
        }
    }

    /// A symbolic link brings in what it leads to, and the links on the way there.
    fn insert(
        &mut self,
        graph: &mut SnapshotBuilder,
        node: NodeId,
        file: FileId,
        unfilled: &mut Vec<NodeId>,
    ) {
        let inventory = self.inventory;
        graph[node].files.push(file);
        let entry = &inventory.tree[file];
        if entry.mode != Mode::Symlink {
            return;
        }
        let destination = inventory.files.follow(&entry.path.parent(), entry.path.file_name());
        self.add_without_following(graph, node, destination.links);
        if let Some(path) = destination.path {
            untracked::add_if_unversioned(graph, inventory, Some(node), &path);
            let set = set_node(graph, &path, unfilled);
            graph.link(node, set, EdgeKind::NamedPath(Site { path: entry.path.clone(), line: 0 }));
        } else if inventory.disk.has(&entry.path) {
            // The link leads to something outside the repository.
            untracked::add(graph, Some(node), entry.path.clone());
        }
    }

    /// A submodule moves as a whole, so whoever uses a path in it depends on its commit and on its
    /// files that no crate owns.
    fn link_submodules_around(&self, graph: &mut SnapshotBuilder, node: NodeId, path: &RepoPath) {
        let inventory = self.inventory;
        for &submodule in &inventory.submodules {
            let folder = &inventory.tree[submodule].path;
            if !path.is_within(folder) || path == folder {
                continue;
            }
            let (set, is_new) = graph.node(&format!("submodule {folder}"));
            if is_new {
                let unowned =
                    inventory.tree.below(folder).filter(|&file| inventory.owner(file).is_none());
                graph[set].files = unowned.chain([submodule]).collect();
                graph[set].origin = folder.clone();
            }
            graph.link(node, set, EdgeKind::Part);
        }
    }
}

/// The node of the set at a path. A new one is added to `unfilled`.
fn set_node(graph: &mut SnapshotBuilder, path: &RepoPath, unfilled: &mut Vec<NodeId>) -> NodeId {
    let (set, is_new) = graph.node(&format!("{FILES_AT}{path}"));
    if is_new {
        graph[set].origin = path.clone();
        unfilled.push(set);
    }
    set
}
