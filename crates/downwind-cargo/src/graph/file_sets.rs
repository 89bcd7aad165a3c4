//! Nodes that are plain sets of files, shared by all who name them.

use downwind_core::graph::{EdgeKind, NodeId, Site};
use downwind_core::repo::{FileId, Mode};
use downwind_schema::path::RepoPath;
use foldhash::HashSet;

use super::Builder;

/// Starts the key of the node that holds all at or below a path.
pub(super) const FILES_AT: &str = "files at ";

#[derive(Default)]
pub(super) struct FileSets {
    claimed: HashSet<NodeId>,
    pub(super) submodules: Vec<FileId>,
}

impl Builder<'_> {
    /// Makes files inputs of a node, and so accounted for.
    pub(super) fn add_files(&mut self, node: NodeId, files: impl IntoIterator<Item = FileId>) {
        let start = self.draft[node].edges.len();
        let mut pending = Vec::new();
        for file in files {
            self.is_claimed[file] = true;
            self.insert(node, file, &mut pending);
        }
        self.fill(pending);
        for edge in start..self.draft[node].edges.len() {
            self.claim(self.draft[node].edges[edge].to);
        }
    }

    /// A new node of these files.
    pub(super) fn claimed_set(
        &mut self,
        key: &str,
        origin: &RepoPath,
        files: Vec<FileId>,
    ) -> NodeId {
        let (node, is_new) = self.draft.node(key);
        if is_new {
            self.draft[node].origin = origin.clone();
            self.add_files(node, files);
        }
        node
    }

    /// The node of everything at or below a path. It is empty if there is nothing.
    pub(super) fn set_at(&mut self, path: &RepoPath) -> NodeId {
        let mut pending = Vec::new();
        let node = self.unfilled_set(path, &mut pending);
        self.fill(pending);
        node
    }

    /// Marks a set's files as accounted for, and those that its links lead to.
    pub(super) fn claim(&mut self, set: NodeId) {
        let mut pending = vec![set];
        while let Some(set) = pending.pop() {
            if self.file_sets.claimed.insert(set) {
                self.draft[set].files.iter().for_each(|&file| self.is_claimed[file] = true);
                pending.extend(self.draft[set].edges.iter().map(|edge| edge.to));
            }
        }
    }

    fn unfilled_set(&mut self, path: &RepoPath, pending: &mut Vec<NodeId>) -> NodeId {
        let (node, is_new) = self.draft.node(&format!("{FILES_AT}{path}"));
        if is_new {
            self.draft[node].origin = path.clone();
            pending.push(node);
        }
        node
    }

    fn fill(&mut self, mut pending: Vec<NodeId>) {
        while let Some(set) = pending.pop() {
            let path = self.draft[set].origin.clone();
            for file in self.files.tree.at_or_below(&path) {
                self.insert(set, file, &mut pending);
            }
            self.depend_on_submodules(set, &path);
        }
    }

    /// A link brings in what it leads to, and the links on the way there.
    fn insert(&mut self, node: NodeId, file: FileId, pending: &mut Vec<NodeId>) {
        self.draft[node].files.push(file);
        let entry = &self.files.tree[file];
        if entry.mode != Mode::Symlink {
            return;
        }
        let destination = self.files.follow(&entry.path.parent(), entry.path.file_name());
        destination.links.iter().for_each(|&link| self.is_claimed[link] = true);
        self.draft[node].files.extend(destination.links);
        match destination.path {
            Some(path) => {
                self.note_if_unversioned(Some(node), &path);
                let set = self.unfilled_set(&path, pending);
                self.draft.link(
                    node,
                    set,
                    EdgeKind::NamedPath(Site { path: entry.path.clone(), line: 0 }),
                );
            }
            None => self.note_outside(node, &entry.path),
        }
    }

    fn note_outside(&mut self, node: NodeId, link: &RepoPath) {
        if self.files.contents.source.on_disk(link).exists() {
            self.note_unversioned(Some(node), link);
        }
    }

    /// A submodule moves as a whole, so whoever uses a path in it depends on its commit and on its
    /// files that no crate owns.
    pub(super) fn depend_on_submodules(&mut self, node: NodeId, path: &RepoPath) {
        let tree = self.files.tree;
        for submodule in self.file_sets.submodules.clone() {
            let folder = &tree[submodule].path;
            if path.is_within(folder) && path != folder {
                let (set, is_new) = self.draft.node(&format!("submodule {folder}"));
                if is_new {
                    let unowned = tree.below(folder).filter(|&file| self.owners[file].is_none());
                    self.draft[set].files = unowned.chain([submodule]).collect();
                    self.draft[set].origin = folder.clone();
                }
                self.draft.link(node, set, EdgeKind::Part);
            }
        }
    }
}
