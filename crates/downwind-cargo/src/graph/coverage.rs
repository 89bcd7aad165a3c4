//! Whether a change at a path would select a node.

use std::collections::BTreeMap;

use downwind_core::graph::{EdgeKind, External, NodeId, Snapshot, UNOWNED_FILE};
use downwind_core::repo::inert;
use downwind_schema::path::RepoPath;
use foldhash::HashSet;

use super::file_sets::FILES_AT;
use super::learned_inputs::NAMES_IN;
use crate::inventory::{Part, ROOT_PATHS};
use crate::settings::Settings;
use crate::workspace::{Package, Workspace};

/// Whether to follow the edges to learned inputs that only the store has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StoredInputs {
    Followed,
    Disregarded,
}

/// A snapshot, with what it takes to tell which package would own a path.
pub(crate) struct OwnershipIndex<'a> {
    snapshot: &'a Snapshot,
    settings: &'a Settings,
    owners: BTreeMap<RepoPath, &'a Package>,
    /// The files that select everything by a rule of their own.
    global: HashSet<&'a RepoPath>,
}

/// The inputs of one node.
pub(crate) struct Coverage<'a> {
    ownership: &'a OwnershipIndex<'a>,
    nodes: HashSet<NodeId>,
    files: HashSet<usize>,
}

impl<'a> OwnershipIndex<'a> {
    pub(crate) fn new(
        snapshot: &'a Snapshot,
        workspace: &'a Workspace,
        settings: &'a Settings,
    ) -> Self {
        let mut owners = BTreeMap::new();
        for package in &workspace.packages {
            if package.folder == workspace.folder {
                owners.extend(ROOT_PATHS.iter().map(|path| (package.folder.child(path), package)));
            } else {
                owners.insert(package.folder.clone(), package);
            }
        }
        let global = snapshot
            .invalidators()
            .iter()
            .filter(|invalidator| *invalidator.rule != UNOWNED_FILE && invalidator.detail.is_none())
            .map(|invalidator| &invalidator.path)
            .collect();
        Self { snapshot, settings, owners, global }
    }

    pub(crate) fn coverage(&self, root: NodeId, stored_inputs: StoredInputs) -> Coverage<'_> {
        let is_followed = |edge: &EdgeKind| {
            stored_inputs == StoredInputs::Followed
                || *edge != EdgeKind::Learned { is_in_config: false }
        };
        let nodes = self.snapshot.reachable_by([root], is_followed);
        let files =
            nodes.iter().flat_map(|&node| &self.snapshot.nodes()[node].files).copied().collect();
        Coverage { ownership: self, nodes: nodes.into_iter().collect(), files }
    }

    fn owner(&self, path: &RepoPath) -> Option<&Package> {
        path.ancestors().find_map(|folder| self.owners.get(&folder).copied())
    }
}

impl Coverage<'_> {
    pub(crate) fn has_node(&self, key: &str) -> bool {
        self.ownership.snapshot.find(key).is_some_and(|node| self.nodes.contains(&node))
    }

    /// Whether a change to a file selects the node. The file may be one that git ignores.
    pub(crate) fn has_file(&self, path: &RepoPath) -> bool {
        let snapshot = self.ownership.snapshot;
        let is_named = |(reader, external): &(Option<NodeId>, External)| {
            matches!(external, External::File(place) | External::Ignored(place) if path.is_within(place))
                && reader.is_none_or(|node| self.nodes.contains(&node))
        };
        match snapshot.tree().find(path) {
            Some(file) => self.files.contains(&file) || self.ownership.global.contains(path),
            None => snapshot.externals().iter().any(is_named),
        }
    }

    /// Whether a new file at or below a path selects the node. `part` is what its owner would use
    /// the file for.
    pub(crate) fn has_place(&self, path: &RepoPath, part: Part) -> bool {
        let is_owned =
            self.ownership.owner(path).is_some_and(|owner| self.has_node(&part.key(owner)));
        is_owned && !self.ownership.settings.inert.matches(path)
            || path.ancestors().any(|folder| self.has_node(&format!("{FILES_AT}{folder}")))
    }

    /// Whether the node is selected once something appears at a path that is now empty. A new file that nothing owns selects everything.
    pub(crate) fn has_absence(&self, path: &RepoPath, part: Part) -> bool {
        let is_inert = inert::is_inert(path) || self.ownership.settings.inert.matches(path);
        self.has_place(path, part) || self.ownership.owner(path).is_none() && !is_inert
    }

    pub(crate) fn has_names(&self, folder: &RepoPath) -> bool {
        self.has_place(folder, Part::Tests) || self.has_node(&format!("{NAMES_IN}{folder}"))
    }
}
