//! Finds the CI files that run downwind. They set the flags and the environment of every test.

use std::collections::BTreeSet;

use downwind_core::repo::{Entry, FileId, Links, Mode, PathGlobs, Tree, ci_scripts, inert};
use downwind_schema::path::RepoPath;

use crate::failure::Failure;
use crate::repository::{Repository, read_file};

/// The CI files of one revision.
pub(super) struct CiFiles<'a> {
    pub(super) repository: &'a dyn Repository,
    pub(super) tree: &'a Tree,
    pub(super) links: &'a Links,
    pub(super) inert: &'a PathGlobs,
}

impl CiFiles<'_> {
    /// Those that run downwind, with the links that lead to them. Only a file that `is_wanted`
    /// accepts is read, since in a partial clone each read is a fetch.
    pub(super) fn that_run_downwind(
        &self,
        is_wanted: &dyn Fn(&RepoPath) -> bool,
    ) -> Result<BTreeSet<FileId>, Failure> {
        let starts = self.tree.entries().iter().filter(|entry| may_lead_to_ci_files(entry));
        let counts = |path: &RepoPath| {
            inert::is_ci_file(path) && !inert::is_prose(path) && !self.inert.matches(path)
        };
        let mut found = BTreeSet::new();
        for path in self.links.find(starts.map(|entry| entry.path.clone()), &counts) {
            let files = self.links.reach([path]).files;
            if files.iter().any(|&file| is_wanted(&self.tree[file].path))
                && self.runs_downwind(&files)?
            {
                found.extend(files);
            }
        }
        Ok(found)
    }

    /// Whether one of these files runs it, itself or through the scripts that it names.
    fn runs_downwind(&self, files: &BTreeSet<FileId>) -> Result<bool, Failure> {
        let mut seen = files.clone();
        let mut pending: Vec<FileId> = files.iter().copied().collect();
        while let Some(file) = pending.pop() {
            let text = read_file(self.repository, &self.tree[file])?;
            if ci_scripts::runs_downwind(&text) {
                return Ok(true);
            }
            let called = ci_scripts::named_paths(&text).flat_map(|word| self.called(word));
            pending.extend(called.filter(|file| seen.insert(*file)));
        }
        Ok(false)
    }

    /// The scripts at a path that a CI file names, by that name or by the one that links lead to.
    fn called(&self, word: &[u8]) -> BTreeSet<FileId> {
        let mut files = ci_scripts::called(self.tree, word);
        let real = RepoPath::root().join(word).and_then(|path| self.links.follow(&path).path);
        if let Some(real) = real {
            files.extend(ci_scripts::called(self.tree, real.as_bytes()));
        }
        self.links.reach(files.into_iter().map(|file| self.tree[file].path.clone())).files
    }
}

/// Whether an entry is a CI file, or a link that stands for a folder of them, such as `.github`.
pub(super) fn may_lead_to_ci_files(entry: &Entry) -> bool {
    inert::is_ci_file(&entry.path)
        || entry.mode == Mode::Symlink && inert::holds_ci_files(&entry.path)
}
