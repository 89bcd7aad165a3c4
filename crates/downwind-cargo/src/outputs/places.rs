//! Gives the paths that tests and builds use names that are the same in every checkout.

use std::path::{Path, PathBuf};

use downwind_schema::path::RepoPath;
use downwind_schema::reads::Reads;

use super::folders::Folders;

/// The folders that hold a test's inputs, with no links in their paths.
pub(crate) struct Places {
    pub(crate) checkout: PathBuf,
    pub(crate) output: PathBuf,
    /// Where Cargo keeps what it builds on the way, if config sets that apart.
    pub(crate) intermediate: PathBuf,
}

/// Starts the names of the files in a separate folder of intermediate builds.
const INTERMEDIATE: &str = "//";

impl Places {
    pub(crate) fn new(checkout: &Path, folders: &Folders) -> Self {
        let real = |folder: &PathBuf| folder.canonicalize().unwrap_or_else(|_| folder.clone());
        let output = real(&folders.target);
        let intermediate = real(&folders.build);
        Self { checkout: checkout.to_owned(), output, intermediate }
    }

    /// The most specific comes first.
    fn prefixes(&self) -> Vec<(&'static str, &Path)> {
        let mut prefixes = vec![(Reads::OUTPUT, &*self.output), ("", &self.checkout)];
        if self.intermediate != self.output {
            prefixes.insert(0, (INTERMEDIATE, &self.intermediate));
        }
        prefixes
    }

    /// What [`Reads`] calls a path. `None` if it is in none of the folders.
    pub(crate) fn name<'p>(&self, path: &'p Path) -> Option<(&'static str, &'p Path)> {
        self.prefixes()
            .into_iter()
            .find_map(|(prefix, folder)| Some((prefix, path.strip_prefix(folder).ok()?)))
    }

    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        self.prefixes()
            .into_iter()
            .find_map(|(prefix, folder)| Some(folder.join(name.strip_prefix(prefix)?)))
    }

    /// `None` outside the repository, and for git's and Cargo's own files.
    pub(crate) fn source(&self, path: &Path) -> Option<RepoPath> {
        let ("", inside) = self.name(path)? else { return None };
        if inside.iter().any(|name| name == ".git") {
            return None;
        }
        Some(RepoPath::new(inside.to_str()?))
    }

    /// git's own folder, which for a linked worktree is elsewhere.
    pub(crate) fn git_folders(&self) -> Vec<PathBuf> {
        let own = self.checkout.join(".git");
        let link = std::fs::read_to_string(&own).unwrap_or_default();
        let linked = link.strip_prefix("gitdir:").map(|path| self.checkout.join(path.trim()));
        linked.and_then(|path| path.canonicalize().ok()).into_iter().chain([own]).collect()
    }
}
