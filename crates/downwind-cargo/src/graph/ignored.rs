//! Ignored files that sources may name, or that are in the folders which sources or config name.
//!
//! They may as well be what a test wrote there, so they count only if they are there before the run.

use std::rc::Rc;
use std::sync::Arc;

use downwind_core::graph::{External, NodeId};
use downwind_core::repo::{PathGlobs, inert};
use downwind_engine::repository::Checkout;
use downwind_schema::path::RepoPath;
use foldhash::{HashMap, HashSet};

use super::floating::Floating;
use super::sources::Source;
use super::{Builder, Evidence, Role};
use crate::bounded;
use crate::scan::{Facts, Language, scan};
use crate::workspace::LOCKFILE;

/// Whether an ignored path is in what a tool keeps for itself.
pub(crate) fn is_tools_own(path: &RepoPath) -> bool {
    path.ancestors().any(|place| {
        inert::is_tool_output(place.file_name()) || place.file_name() == LOCKFILE.as_bytes()
    })
}

/// The ignored entries below each folder that has been searched.
pub(super) type Searched = HashMap<RepoPath, Rc<[RepoPath]>>;

impl Builder<'_> {
    pub(super) fn note_ignored_below(&mut self, reader: Option<NodeId>, folder: &RepoPath) {
        self.note_ignored(reader, folder, |_| true);
    }

    pub(super) fn note_ignored_matches(&mut self, reader: Option<NodeId>, globs: &PathGlobs) {
        for folder in globs.plain_starts() {
            self.note_ignored(reader, &folder, |path| globs.matches(path));
        }
    }

    /// A generated source can name tracked files. The disk serves the base too, so that both sides agree.
    pub(super) fn ignored_facts(&self, language: Language, path: &RepoPath) -> Option<Arc<Facts>> {
        let file = self.files.contents.source.on_disk(path);
        let content =
            (!is_tools_own(path) && file.is_file()).then(|| bounded::read_start(&file))?.ok()?;
        Some(Arc::new(scan(language, &content)))
    }

    /// A string that is not seen to be opened may still name an ignored file of the crate.
    pub(super) fn note_named_ignored(&mut self, index: usize, sources: &[Source]) {
        let names = sources.iter().flat_map(|source| {
            let words = source.facts.words.iter().map(|it| (&*it.text, it.place));
            let paths = source.facts.mentions.iter().map(|it| (&*it.path, it.place));
            words.chain(paths).map(|(name, place)| (name, source.role_at(place)))
        });
        self.note_ignored_among(index, names);
    }

    /// The same for the strings of libraries, which run in the folders of their users.
    pub(super) fn note_floating_ignored(&mut self, floating: &[Floating]) {
        let names = floating.iter().flat_map(|item| {
            let (words, path) = match item {
                Floating::Words { facts, .. } => (&facts.words[..], None),
                Floating::Path { mention, .. } => (&[][..], Some(&*mention.path)),
            };
            words.iter().map(|word| &*word.text).chain(path).map(|name| (name, Role::Test))
        });
        (0..self.crates.len()).for_each(|index| self.note_ignored_among(index, names.clone()));
    }

    fn note_ignored_among<'n>(
        &mut self,
        index: usize,
        names: impl Iterator<Item = (&'n str, Role)>,
    ) {
        let folder = self.crates[index].folder.clone();
        let ignored = self.ignored_below(&folder);
        if ignored.is_empty() {
            return;
        }
        let inside: HashSet<_> =
            ignored.iter().filter_map(|path| path.relative_to(&folder)).collect();
        for (name, role) in names {
            let starts = name.match_indices('/').map(|(end, _)| &name[..end]);
            if starts.chain([name]).any(|start| inside.contains(start.as_bytes()))
                && let Some(path) = folder.join(name)
                && self.files.contents.source.on_disk(&path).is_file()
            {
                self.add_ignored(Some(self.crates[index].node(role)), &path);
            }
        }
    }

    fn note_ignored(
        &mut self,
        reader: Option<NodeId>,
        folder: &RepoPath,
        is_meant: impl Fn(&RepoPath) -> bool,
    ) {
        for path in self.ignored_below(folder).iter().filter(|it| is_meant(it)) {
            self.add_ignored(reader, path);
        }
    }

    fn add_ignored(&mut self, reader: Option<NodeId>, path: &RepoPath) {
        if !self.subject.settings.inert.matches(path) {
            self.draft.unversioned.push(path.clone());
            self.draft.externals.push((reader, External::Ignored(path.clone())));
        }
    }

    fn ignored_below(&mut self, folder: &RepoPath) -> Rc<[RepoPath]> {
        // Only a resolved snapshot of the working tree is ever fingerprinted.
        let is_resolved = matches!(self.subject.evidence, Evidence::Resolved(_));
        if !is_resolved || self.subject.checkout == Checkout::Absent {
            return Rc::default();
        }
        if !self.searched.contains_key(folder) {
            let ignored = downwind_engine::repository::ignored_below(
                self.files.contents.source,
                self.files.tree,
                folder,
                &[LOCKFILE],
            );
            self.searched.insert(folder.clone(), ignored.into());
        }
        self.searched[folder].clone()
    }
}
