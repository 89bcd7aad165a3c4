//! The files that the compiler reads: the root of each target, and its modules.

use downwind_core::graph::Site;
use downwind_schema::path::RepoPath;

use crate::discover::finding::{Findings, Input, Method};
use crate::discover::source::{Source, Visit};
use crate::inventory::{Crate, Inventory, Role};
use crate::scan::{Language, Module};
use crate::workspace::{MANIFEST, TargetKind};

pub(in crate::discover) fn target_roots(krate: &Crate<'_>, findings: &mut Findings) -> Vec<Visit> {
    let mut roots = Vec::new();
    for target in &krate.package.targets {
        let role = match target.kind {
            TargetKind::BuildScript => Role::BuildScript,
            TargetKind::Library | TargetKind::SharedLibrary | TargetKind::ProcMacro => {
                Role::Library
            }
            TargetKind::Binary => Role::Binary,
            TargetKind::Example | TargetKind::Test | TargetKind::Bench => Role::Test,
        };
        let Some(source) = &target.source else {
            let reason = format!("the source of `{}` is outside the repository", target.name);
            findings.add(Method::CompiledSource, krate.node(role), Input::Unmodelled(reason));
            continue;
        };
        let site = Some(Site { path: krate.package.folder.child(MANIFEST), line: 0 });
        let path = source.as_bytes().to_vec();
        roots.push(Visit { site, ..Visit::new(RepoPath::root(), path, role, Language::Rust) });
    }
    roots
}

/// Queues each file that a `mod` declaration can mean. `stem` is the folder, below the source's
/// own, that holds its modules.
///
/// Returns the module's path, without `.rs`, if library or binary code declares it for tests alone.
pub(in crate::discover) fn queue(
    inventory: &Inventory<'_>,
    source: &Source,
    stem: &[u8],
    module: &Module,
    pending: &mut Vec<Visit>,
) -> Option<RepoPath> {
    let tree = inventory.tree;
    let role = source.role_at(module.place);
    let mut queue = |path: Vec<u8>, owns_folder| {
        let folder = source.folder.clone();
        let site = Some(source.site(module.place));
        pending.push(Visit { folder, path, role, language: Language::Rust, owns_folder, site });
    };
    let home = [stem, module.nesting.as_bytes()].join(&b'/');
    for path in &module.paths {
        if module.nesting.is_empty() {
            queue(path.as_bytes().to_vec(), true);
        } else {
            queue([&home, path.as_bytes()].join(&b'/'), true);
            // A `path` on the inline module is relative to the file's own folder.
            queue([module.nesting.as_bytes(), path.as_bytes()].join(&b'/'), true);
        }
    }
    if !module.by_name {
        return None;
    }
    let folder = inventory.files.follow(&source.folder, &home).path?;
    // A macro supplies the name, so any source in the folder may be the module.
    if &*module.name == "*" {
        for path in tree.below(&folder).map(|file| &tree[file].path) {
            let below = path.relative_to(&folder).unwrap_or_default();
            if below.ends_with(b".rs") && !below.starts_with(b"bin/") && below != b"main.rs" {
                queue([&home, below].join(&b'/'), path.file_name() == b"mod.rs");
            }
        }
        return None;
    }
    let written = [&home, module.name.as_bytes()].join(&b'/');
    let module_path = folder.child(&*module.name);
    let is_single_file = tree.find(&folder.child(format!("{}.rs", module.name))).is_some();
    let has_folder = !is_single_file && tree.contains(&module_path);
    if has_folder {
        queue([&written[..], b"/mod.rs"].concat(), true);
    } else {
        queue([&written[..], b".rs"].concat(), false);
    }
    // The inline module's folder may come from a `path`, which starts at the file's own folder.
    if !module.nesting.is_empty() && !is_single_file && !has_folder {
        for (ending, owns_folder) in [(".rs", false), ("/mod.rs", true)] {
            queue(format!("{}/{}{ending}", module.nesting, module.name).into_bytes(), owns_folder);
        }
    }
    (role == Role::Test && source.role < Role::Test).then_some(module_path)
}
