//! Which crate a file belongs to by its place alone.

use bstr::ByteSlice;
use downwind_core::repo::{FileId, Tree, inert};
use downwind_schema::path::RepoPath;

use super::crates::Crate;
use super::role::Role;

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
pub(crate) const ROOT_PATHS: &[&str] =
    &["src", "tests", "benches", "examples", "build.rs", "proptest-regressions"];

/// For each file, the position of the crate that owns it.
pub(super) struct Owners(Vec<Option<usize>>);

impl Owners {
    /// Gives each file to the innermost crate around it, and sets the outer ones' `shares_folder`.
    pub(super) fn assign(tree: &Tree, crates: &mut [Crate<'_>]) -> Self {
        let mut areas: Vec<(RepoPath, usize)> = Vec::new();
        for krate in &*crates {
            if krate.is_root {
                areas.extend(areas_of_root(krate).map(|area| (area, krate.index)));
            } else {
                areas.push((krate.folder.clone(), krate.index));
            }
        }
        // Later areas win. A root package's come first, so that its target in another crate's
        // folder does not take that folder over.
        areas.sort_by_key(|(area, index)| (!crates[*index].is_root, area.as_bytes().len()));
        let mut owners = vec![None; tree.entries().len()];
        for (area, index) in areas {
            for file in tree.at_or_below(&area) {
                if let Some(outer) = owners[file].replace(index)
                    && outer != index
                {
                    crates[outer].shares_folder = true;
                }
            }
        }
        Self(owners)
    }

    pub(super) fn of(&self, file: FileId) -> Option<usize> {
        self.0[file]
    }
}

fn areas_of_root(root: &Crate<'_>) -> impl Iterator<Item = RepoPath> {
    root.package
        .targets
        .iter()
        .filter_map(|target| target.source.as_ref())
        .map(RepoPath::parent)
        .filter(|folder| folder.is_within(&root.folder) && *folder != root.folder)
        .chain(ROOT_PATHS.iter().map(|path| root.folder.child(path)))
}

/// What an owned file is for, unless code shows that something earlier uses it. Any other file is
/// the library's, since macros read files that no source names.
pub(crate) fn conventional_role(krate: &Crate<'_>, path: &RepoPath) -> Role {
    let inside = path.relative_to(&krate.folder).unwrap_or_default();
    let is_test_folder = |name: &[u8]| TEST_FOLDERS.iter().any(|folder| folder.as_bytes() == name);
    match inside.split_once_str("/") {
        Some((top, _)) if is_test_folder(top) => Role::Test,
        Some((b"src", rest)) if rest == b"main.rs" || rest.starts_with(b"bin/") => Role::Binary,
        Some(_) if inside.ends_with(b".snap") && inside.contains_str("snapshots/") => Role::Test,
        None if is_test_folder(inside) || inert::is_prose(path) => Role::Test,
        _ => Role::Library,
    }
}
