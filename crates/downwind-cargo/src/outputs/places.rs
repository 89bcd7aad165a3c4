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
    named: Folders,
}

/// Starts the names of the files in a separate folder of intermediate builds.
const INTERMEDIATE: &str = "//";

impl Places {
    pub(crate) fn new(checkout: &Path, folders: &Folders) -> Self {
        let real = |folder: &PathBuf| folder.canonicalize().unwrap_or_else(|_| folder.clone());
        let output = real(&folders.target);
        let intermediate = real(&folders.build);
        Self { checkout: checkout.to_owned(), output, intermediate, named: folders.clone() }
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

    /// A path as Cargo names it, without the links on the way to Cargo's folders.
    pub(crate) fn real(&self, path: &Path) -> PathBuf {
        let renamed =
            |(named, real): (&PathBuf, &PathBuf)| Some(real.join(path.strip_prefix(named).ok()?));
        let folders = [(&self.named.build, &self.intermediate), (&self.named.target, &self.output)];
        folders.into_iter().find_map(renamed).unwrap_or_else(|| path.to_owned())
    }
}
