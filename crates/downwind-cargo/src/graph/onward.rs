//! Files that a source names, and that may name others in turn.

use downwind_core::graph::EdgeKind;
use downwind_core::repo::{FileId, Mode};
use downwind_schema::path::RepoPath;

use super::mentions::Reader;
use super::readings::Reading;
use super::sources::{Source, Visit};
use super::{Builder, Role};
use crate::scan::{Anchor, Confidence, Language, Mention, Program, Word, foreign_language};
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
        let tree = self.files.tree;
        let role = reader.role;
        if let Some(file) = tree.find(path) {
            let language = self.language_of(file, mention);
            return language
                .map(|language| reading.visit(role, language))
                .into_iter()
                .collect::<Vec<_>>();
        }
        if self.crates[reader.index].folder.is_within(path) {
            return Vec::new();
        }
        // A crate's own files are read anyway, and other crates' folders are mostly data.
        let in_folder = |file: FileId| {
            let folder = tree[file].path.parent();
            let name = tree[file].path.file_name();
            let is_unowned = self.owners[file].is_none();
            let is_own = self.owners[file] == Some(reader.index);
            let language = match foreign_language(name) {
                _ if name.ends_with(b".rs") => (is_unowned
                    || mention.anchor == Anchor::IncludedSource)
                    .then_some(Language::Rust)?,
                _ if name.ends_with(b".md") => {
                    (mention.anchor == Anchor::SourceFolder).then_some(Language::Markdown)?
                }
                language if is_manifest(&tree[file].path) => {
                    language.filter(|_| self.is_fixtures_manifest(file))?
                }
                Some(Language::Shell) if role == Role::Test && !is_own => Language::Shell,
                language => language.filter(|_| is_unowned && role != Role::Test)?,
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
        tree.below(path).filter_map(in_folder).collect()
    }

    /// The scripts and other sources in its crate's folder that a test or build script names by one word.
    pub(super) fn visits_by_word(&self, index: usize, source: &Source) -> Vec<Visit> {
        let folder = &self.crates[index].folder;
        let visit = |word: &Word| {
            let role =
                Some(source.role_at(word.place)).filter(|&it| !self.is_shipped(index, it))?;
            let name = if &*word.text == "make" { "Makefile" } else { &word.text };
            let language = foreign_language(name.as_bytes()).filter(|_| name != MANIFEST)?;
            self.files.tree.find(&folder.child(name))?;
            Some(
                Reading { folder: folder.clone(), path: name.to_owned(), is_guess: true }
                    .visit(role, language),
            )
        };
        source.facts.words.iter().filter_map(visit).collect()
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
            _ if !name.contains(&b'.') && self.files.tree[file].mode == Mode::Executable => {
                Some(Language::Shell)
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
            self.draft.link(
                own.node(reader.role),
                built.library,
                EdgeKind::NamedPath(reader.site.clone()),
            );
        }
    }
}

fn is_manifest(path: &RepoPath) -> bool {
    path.file_name() == MANIFEST.as_bytes()
}
