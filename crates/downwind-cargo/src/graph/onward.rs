//! Files that a source names, and that may name others in turn.

use downwind_core::{FileId, Link, RepoPath};

use super::mentions::Reader;
use super::readings::Reading;
use super::sources::{Source, Visit};
use super::{Builder, Role};
use crate::scan::{Anchor, Confidence, Language, Mention, Program, foreign_language};
use crate::workspace::MANIFEST;

impl Builder<'_> {
    /// What to read next, given that `reading` of a mention leads to `path`.
    pub(super) fn onward_visits(
        &self,
        reader: &Reader,
        reading: Reading,
        path: &RepoPath,
        mention: &Mention,
    ) -> Vec<Visit> {
        let (tree, role) = (self.files.tree, reader.role);
        if let Some(file) = tree.find(path) {
            let language = self.language_of(file, mention);
            return Vec::from_iter(language.map(|language| reading.visit(role, language)));
        }
        if self.crates[reader.index].folder.is_within(path) {
            return Vec::new();
        }
        // A crate's own files are read anyway, and a test's folders are mostly data.
        let is_unread =
            |&file: &FileId| self.owners[file].is_none() || self.is_fixtures_manifest(file);
        let in_folder = |file: FileId| {
            let (folder, name) = (tree[file].path.parent(), tree[file].path.file_name());
            let language = match name {
                _ if name.ends_with(b".rs") => Language::Rust,
                _ if role != Role::Test || name == MANIFEST.as_bytes() => foreign_language(name)?,
                _ => return None,
            };
            Some(Visit {
                folder,
                path: name.to_vec(),
                role,
                language,
                owns_folder: true,
                site: None,
            })
        };
        tree.below(path).filter(is_unread).filter_map(in_folder).collect()
    }

    fn language_of(&self, file: FileId, mention: &Mention) -> Option<Language> {
        let name = self.files.tree[file].path.file_name();
        let is_compiled = match mention.anchor {
            Anchor::IncludedSource => return Some(Language::Rust),
            Anchor::MacroArgument => true,
            // `include!` with a computed path, or a file that a test compiles.
            Anchor::Package | Anchor::Workspace | Anchor::Variable(_) => true,
            _ => self.owners[file].is_none(),
        };
        let is_meant =
            mention.confidence == Confidence::Sure || mention.anchor == Anchor::MacroArgument;
        let is_modelled = name == MANIFEST.as_bytes() && !self.is_fixtures_manifest(file);
        match name {
            _ if name.ends_with(b".md") => is_meant.then_some(Language::Markdown),
            _ if name.ends_with(b".rs") || name.ends_with(b".in") => {
                is_compiled.then_some(Language::Rust)
            }
            _ => foreign_language(name).filter(|_| !is_modelled),
        }
    }

    /// The paths in any other manifest are Cargo's to follow.
    fn is_fixtures_manifest(&self, file: FileId) -> bool {
        let path = &self.files.tree[file].path;
        is_manifest(path)
            && self.owners[file].is_none_or(|owner| self.crates[owner].folder != path.parent())
            && *path != self.subject.workspace.manifest()
    }

    /// A package whose folder is named by a fixture's manifest, or by code that runs Cargo, is
    /// built, and so brings in all that it is made of.
    pub(super) fn link_built_package(&mut self, reader: &Reader, source: &Source, path: &RepoPath) {
        let runs_cargo =
            || source.facts.starts.iter().any(|start| start.program == Program::unclear());
        if is_manifest(&source.path) || runs_cargo() {
            self.link_package_at(reader, path);
        }
    }

    pub(super) fn link_package_at(&mut self, reader: &Reader, path: &RepoPath) {
        let folder = if is_manifest(path) { path.parent() } else { path.clone() };
        let own = &self.crates[reader.index];
        if let Some(built) = self.crates.iter().find(|krate| krate.folder == folder)
            && built.folder != own.folder
        {
            self.draft.link(own.node(reader.role), built.library, Link::Names(reader.site.clone()));
        }
    }
}

fn is_manifest(path: &RepoPath) -> bool {
    path.file_name() == MANIFEST.as_bytes()
}
