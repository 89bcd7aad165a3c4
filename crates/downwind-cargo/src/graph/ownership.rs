//! Which crate a file belongs to by its place alone.

use bstr::ByteSlice;
use downwind_core::repo::{FileId, Mode, inert};
use downwind_schema::path::RepoPath;

use super::{Builder, Role};
use crate::workspace::MANIFEST;

/// Folders of a crate that, by convention, only its tests read.
const TEST_FOLDERS: &[&str] = &[
    "benches",
    "examples",
    "fixtures",
    "proptest-regressions",
    "test-data",
    "test-fixtures",
    "test_data",
    "test_fixtures",
    "testdata",
    "tests",
];

/// What a root package owns besides the folders of its targets.
pub(super) const ROOT_PATHS: &[&str] =
    &["src", "tests", "benches", "examples", "build.rs", "proptest-regressions"];

impl Builder<'_> {
    /// Gives each file to the innermost crate around it.
    pub(super) fn assign_owners(&mut self) {
        let tree = self.files.tree;
        let is_submodule = |&file: &FileId| tree[file].mode == Mode::Submodule;
        self.file_sets.submodules = (0..tree.entries().len()).filter(is_submodule).collect();

        let mut areas: Vec<(RepoPath, usize)> = Vec::new();
        for (index, krate) in self.crates.iter().enumerate() {
            if !krate.is_root {
                areas.push((krate.folder.clone(), index));
                continue;
            }
            let sources = krate.package.targets.iter().filter_map(|target| target.source.as_ref());
            let folders = sources
                .map(RepoPath::parent)
                .filter(|folder| folder.is_within(&krate.folder) && *folder != krate.folder);
            areas.extend(
                folders
                    .chain(ROOT_PATHS.iter().map(|path| krate.folder.child(path)))
                    .map(|area| (area, index)),
            );
        }
        // A root package's target in another crate's folder does not take that folder over.
        areas.sort_by_key(|(area, index)| (!self.crates[*index].is_root, area.as_bytes().len()));
        for (area, index) in areas {
            for file in tree.at_or_below(&area) {
                if let Some(outer) =
                    self.owners[file].replace(index).filter(|outer| *outer != index)
                {
                    self.crates[outer].shares_folder = true;
                }
            }
        }
    }

    /// The files in a crate's folders, but for those that are compared by meaning or declared inert.
    pub(super) fn owned_files(&self, index: usize) -> Vec<FileId> {
        let tree = self.files.tree;
        let folder = &self.crates[index].folder;
        let manifest = folder.child(MANIFEST);
        let workspace = &self.subject.workspace.folder;
        let modelled = [manifest, workspace.child(MANIFEST), self.subject.workspace.lockfile()];
        let counts = |path: &RepoPath| {
            !modelled.contains(path) && !self.subject.settings.inert.matches(path)
        };
        tree.at_or_below(folder)
            .filter(|&file| self.owners[file] == Some(index) && counts(&tree[file].path))
            .collect()
    }

    /// What an owned file is for, unless code shows that something earlier uses it. In doubt it is
    /// the library's, since macros read files that no source names.
    pub(super) fn conventional_role(&self, index: usize, path: &RepoPath) -> Role {
        let inside = path.relative_to(&self.crates[index].folder).unwrap_or_default();
        let is_test_folder =
            |name: &[u8]| TEST_FOLDERS.iter().any(|folder| folder.as_bytes() == name);
        match inside.split_once_str("/") {
            Some((top, _)) if is_test_folder(top) => Role::Test,
            Some((b"src", rest)) if rest == b"main.rs" || rest.starts_with(b"bin/") => Role::Binary,
            Some(_) if inside.ends_with(b".snap") && inside.contains_str("snapshots/") => {
                Role::Test
            }
            None if is_test_folder(inside) || inert::is_prose(path) => Role::Test,
            _ => Role::Library,
        }
    }
}
