//! What the checkout has and git does not. Only fingerprints can cover such files.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use downwind_core::repo::{Tree, inert};
use downwind_engine::repository::{self, Checkout, Repository};
use downwind_schema::path::RepoPath;
use foldhash::HashMap;

use super::subject::Subject;
use crate::bounded;
use crate::scan::{Facts, Language, scan};
use crate::workspace::LOCKFILE;

pub(crate) struct Disk<'a> {
    repository: &'a dyn Repository,
    tree: &'a Tree,
    is_checked_out: bool,
    /// Only a resolved graph of the working tree is ever fingerprinted, and so worth the search.
    finds_ignored: bool,
    /// The ignored entries below each folder that has been searched.
    searched: RefCell<HashMap<RepoPath, Rc<[RepoPath]>>>,
}

impl<'a> Disk<'a> {
    pub(super) fn new(subject: Subject<'a>) -> Self {
        let is_checked_out = subject.checkout != Checkout::Absent;
        Self {
            repository: subject.files.contents.source,
            tree: subject.files.tree,
            is_checked_out,
            finds_ignored: is_checked_out && subject.evidence.is_resolved(),
            searched: RefCell::default(),
        }
    }

    pub(crate) fn has(&self, path: &RepoPath) -> bool {
        self.repository.on_disk(path).exists()
    }

    pub(crate) fn has_file(&self, path: &RepoPath) -> bool {
        self.repository.on_disk(path).is_file()
    }

    /// Whether a path is on disk, not in git, and no output of git or Cargo.
    pub(crate) fn is_unversioned(&self, path: &RepoPath) -> bool {
        let is_output = |name: &[u8]| matches!(name, b".git" | b"target");
        self.is_checked_out
            && !self.tree.contains(path)
            && !path.as_bytes().split(|&byte| byte == b'/').any(is_output)
            && self.has(path)
    }

    pub(crate) fn ignored_below(&self, folder: &RepoPath) -> Rc<[RepoPath]> {
        if !self.finds_ignored {
            return Rc::default();
        }
        let search =
            || repository::ignored_below(self.repository, self.tree, folder, &[LOCKFILE]).into();
        self.searched.borrow_mut().entry(folder.clone()).or_insert_with(search).clone()
    }

    /// Scans a source that git ignores, since a generated source can name tracked files. The disk
    /// serves the base too, so that both sides agree.
    pub(crate) fn scan_ignored(&self, language: Language, path: &RepoPath) -> Option<Arc<Facts>> {
        if is_tools_own(path) || !self.has_file(path) {
            return None;
        }
        let content = bounded::read_start(&self.repository.on_disk(path)).ok()?;
        Some(Arc::new(scan(language, &content)))
    }
}

/// Whether an ignored path is in what a tool keeps for itself.
pub(crate) fn is_tools_own(path: &RepoPath) -> bool {
    path.ancestors().any(|place| {
        inert::is_tool_output(place.file_name()) || place.file_name() == LOCKFILE.as_bytes()
    })
}
