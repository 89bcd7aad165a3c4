//! What a list of patterns in config stands for in one revision.

use std::collections::BTreeSet;

use downwind_core::graph::{External, NodeId, SnapshotBuilder, Unit};
use downwind_core::repo::{FileId, Links, PathGlobs, Reached};
use downwind_schema::path::RepoPath;

use crate::backend::{Location, Modelling};
use crate::repository::{Checkout, Repository, Revision, ignored_below};

/// The inputs that some patterns or commands name.
#[derive(Default)]
pub(super) struct InputSet {
    /// The files in git, and each link on the way to one.
    pub(super) files: BTreeSet<FileId>,
    /// What git does not have, and only a fingerprint can cover.
    externals: Vec<External>,
    /// The patterns that match nothing at all.
    mistaken: Vec<RepoPath>,
}

/// Works out [`InputSet`]s for one revision.
pub(super) struct InputFinder<'a> {
    pub(super) repository: &'a dyn Repository,
    pub(super) revision: &'a Revision,
    pub(super) links: &'a Links,
    pub(super) location: &'a Location,
    pub(super) inert: &'a PathGlobs,
    /// Whether to search the disk for ignored files that match. Only fingerprints cover them.
    pub(super) finds_ignored: bool,
}

impl InputFinder<'_> {
    pub(super) fn matching(&self, globs: &PathGlobs) -> InputSet {
        let mut set = self.of_reached(self.links.matching(globs));
        if self.finds_ignored && self.revision.checkout != Checkout::Absent {
            let Location { generated_names, outputs, .. } = self.location;
            let is_input = |path: &RepoPath| {
                globs.matches(path)
                    && !self.inert.matches(path)
                    && !outputs.contains(&self.repository.on_disk(path))
            };
            for folder in globs.plain_starts() {
                let ignored =
                    ignored_below(self.repository, &self.revision.tree, &folder, generated_names);
                set.externals.extend(ignored.into_iter().filter(is_input).map(External::Ignored));
            }
        }
        set
    }

    /// No watch shows which variables a shell expands, so those are always taken from the text.
    pub(super) fn named_by_commands(&self, unit: &Unit, modelling: Modelling) -> InputSet {
        let mut set = match modelling {
            Modelling::Complete => self.of_reached(unit.command_files(self.links)),
            Modelling::Declared => InputSet::default(),
        };
        set.externals.extend(unit.command_variables());
        set
    }

    /// A pattern that matches nothing in git names an ignored file, or else is a mistake. The disk
    /// tells which for the base too, so that both sides agree.
    fn of_reached(&self, reached: Reached) -> InputSet {
        let exists = |path: &RepoPath| self.repository.on_disk(path).exists();
        let is_hashed = |path: &RepoPath| {
            let on_disk = self.repository.on_disk(path);
            let is_output = self.location.outputs.iter().any(|output| on_disk.starts_with(output));
            let is_gits = path.ancestors().any(|part| part.file_name() == b".git");
            self.revision.checkout != Checkout::Absent && !is_output && !is_gits && exists(path)
        };
        let mut set = InputSet { files: reached.files, ..InputSet::default() };
        set.externals.extend(reached.untracked.into_iter().filter(is_hashed).map(External::File));
        for pattern in reached.unmatched {
            if !exists(&pattern) {
                set.mistaken.push(pattern.clone());
            }
            let external = if is_hashed(&pattern) { External::File } else { External::NoMatch };
            set.externals.push(external(pattern));
        }
        set
    }
}

impl InputSet {
    /// Adds what git does not have to a graph, as inputs of `reader` or else of every target.
    pub(super) fn add_externals(&self, graph: &mut SnapshotBuilder, reader: Option<NodeId>) {
        for external in &self.externals {
            if let External::File(path) | External::Ignored(path) = external {
                graph.unversioned.push(path.clone());
            }
            graph.externals.push((reader, external.clone()));
        }
        for pattern in &self.mistaken {
            graph.notes.push(format!("`{pattern}` in config matches no file"));
        }
    }
}
