//! Sorts the files in a crate's folder by what they are compiled into.

use downwind_core::repo::{FileId, Mode};
use downwind_schema::path::RepoPath;
use foldhash::HashMap;

use crate::discover::source::{Source, Visit};
use crate::inventory::{Crate, Inventory, Role, conventional_role};
use crate::scan::{Language, foreign_language, is_foreign};
use crate::workspace::TargetKind;

#[derive(Default)]
pub(in crate::discover) struct OwnedFiles {
    /// In the order of [`Role::ALL`].
    pub(in crate::discover) by_role: [Vec<FileId>; 4],
    /// The sources that no target leads to. They are read all the same, since macros declare
    /// modules that the walk cannot see, and tests compile files of their own.
    pub(in crate::discover) unreached: Vec<Visit>,
}

/// `sources` are those that the targets lead to, and `compiled` has the earliest role of each.
pub(in crate::discover) fn sort(
    inventory: &Inventory<'_>,
    krate: &Crate<'_>,
    sources: &[Source],
    compiled: &HashMap<FileId, Role>,
    test_modules: &[RepoPath],
) -> OwnedFiles {
    let all_affect_library = reruns_on_any_change(krate, sources);
    let mut owned = OwnedFiles::default();
    for file in inventory.owned_files(krate) {
        let path = &inventory.tree[file].path;
        let is_in_module = |module: &RepoPath| {
            path.is_within(module)
                || path.as_bytes().strip_suffix(b".rs") == Some(module.as_bytes())
        };
        let by_place = if test_modules.iter().any(is_in_module) {
            Role::Test
        } else {
            conventional_role(krate, path)
        };
        let compiled_as = compiled.get(&file).copied();
        let role = compiled_as.map_or(by_place, |compiled_as| compiled_as.min(by_place));
        let affected = if all_affect_library { Role::Library } else { role };
        owned.by_role[affected as usize].push(file);

        // Of a crate that is no member, Cargo builds no tests.
        let is_built = krate.package.is_member
            || role < Role::Binary
            || role == Role::Binary && krate.package.has(TargetKind::Binary);
        if compiled_as.is_none() && is_built {
            queue_unreached(inventory, file, role, &mut owned.unreached);
        }
    }
    owned
}

/// Cargo reruns a build script on any change in its package, unless the script says otherwise.
fn reruns_on_any_change(krate: &Crate<'_>, sources: &[Source]) -> bool {
    let mut script = sources.iter().filter(|source| source.role == Role::BuildScript).peekable();
    !krate.is_root && script.peek().is_some() && !script.any(|source| source.facts.limits_reruns)
}

/// Queues an entry if it is a source or, if it is a link to a folder, the sources in that folder.
fn queue_unreached(inventory: &Inventory<'_>, file: FileId, role: Role, pending: &mut Vec<Visit>) {
    let mut queue = |path: &RepoPath| {
        let name = path.file_name();
        if name.ends_with(b".rs") || is_foreign(name) {
            let language = foreign_language(name).unwrap_or(Language::Rust);
            let owns_folder = matches!(name, b"mod.rs" | b"main.rs" | b"lib.rs");
            let visit = Visit::new(path.parent(), name.to_vec(), role, language);
            pending.push(Visit { owns_folder, ..visit });
        }
    };
    let entry = &inventory.tree[file];
    queue(&entry.path);
    if entry.mode == Mode::Symlink
        && let Some(folder) = inventory.files.follow(&RepoPath::root(), entry.path.as_bytes()).path
        && !entry.path.is_within(&folder)
    {
        for file in inventory.tree.below(&folder) {
            queue(&inventory.tree[file].path);
        }
    }
}
