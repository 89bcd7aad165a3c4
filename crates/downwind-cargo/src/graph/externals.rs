//! Inputs that no revision holds, and that only fingerprints can cover.

use downwind_core::graph::{External, NodeId};
use downwind_core::repo::PathGlobs;
use downwind_engine::repository::Checkout;
use downwind_schema::path::RepoPath;

use super::sources::Source;
use super::{Builder, Evidence};

impl Builder<'_> {
    /// Records a path if it is on disk and not in git. With no reader, it is an input of every target.
    pub(super) fn note_if_unversioned(&mut self, reader: Option<NodeId>, path: &RepoPath) {
        if self.is_unversioned(path) {
            self.note_unversioned(reader, path);
        }
    }

    pub(super) fn note_unversioned(&mut self, reader: Option<NodeId>, path: &RepoPath) {
        self.draft.unversioned.push(path.clone());
        self.draft.externals.push((reader, External::File(path.clone())));
    }

    pub(super) fn is_unversioned(&self, path: &RepoPath) -> bool {
        let is_output = |name: &[u8]| matches!(name, b".git" | b"target");
        self.subject.checkout != Checkout::Absent
            && !self.files.tree.contains(path)
            && !path.as_bytes().split(|&byte| byte == b'/').any(is_output)
            && self.files.contents.source.on_disk(path).exists()
    }

    /// A pattern that matches nothing in git names an ignored file, or else is a mistake. The disk
    /// tells which for the base too, so that both sides agree.
    pub(super) fn is_mistaken(&self, unmatched: &RepoPath) -> bool {
        !self.files.contents.source.on_disk(unmatched).exists()
    }

    pub(super) fn note_unmatched(&mut self, reader: Option<NodeId>, globs: &PathGlobs) {
        self.note_ignored_matches(reader, globs);
        for pattern in globs.unmatched(self.files.tree) {
            if self.is_mistaken(pattern) {
                self.draft.notes.push(format!("`{pattern}` in config matches no file"));
            }
            match self.is_unversioned(pattern) {
                true => self.note_unversioned(reader, pattern),
                false => self.draft.externals.push((reader, External::NoMatch(pattern.clone()))),
            }
        }
    }

    /// Only a resolved snapshot is ever fingerprinted.
    pub(super) fn add_variables(&mut self, index: usize, source: &Source) {
        if !matches!(self.subject.evidence, Evidence::Resolved(_)) || source.is_for_people() {
            return;
        }
        for variable in source
            .facts
            .variables
            .iter()
            .filter(|variable| !is_replaced_for_children(&variable.text))
        {
            let reader = self.crates[index].node(source.role_at(variable.place));
            self.draft.externals.push((Some(reader), External::Variable((*variable.text).into())));
        }
    }

    /// These libraries look for `.env` from the working folder upwards, without being told.
    pub(super) fn add_dotenv_files(&mut self) {
        for index in 0..self.crates.len() {
            let mut names =
                self.crates[index].package.dependencies.iter().map(|dependency| &dependency.name);
            if names.any(|name| name.starts_with("dotenv") || name.starts_with("sqlx")) {
                for folder in self.crates[index].folder.ancestors() {
                    self.note_if_unversioned(
                        Some(self.crates[index].library),
                        &folder.child(".env"),
                    );
                }
            }
        }
    }
}

/// Whether downwind's own value of a variable says nothing about the one that code will see.
pub(crate) fn is_replaced_for_children(name: &str) -> bool {
    matches!(name, "CARGO" | "OUT_DIR" | "PWD")
        || name.starts_with("CARGO_MANIFEST_")
        || name.starts_with("CARGO_PKG_")
}
