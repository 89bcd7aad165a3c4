//! Files that the assembler reads. rustc's incremental cache does not know of them: it would keep
//! the old code, and the watch would not see them read.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use downwind_core::graph::NodeId;
use foldhash::{HashMap, HashSet};

use super::{source_search, stale_programs};
use crate::graph::Part;
use crate::outputs::{build_reads, disk, layout};
use crate::run::call::context::JobContext;
use crate::workspace::Package;

/// The only two directives that read a file, in both cases. The second also as a string literal may go on.
const DIRECTIVES: [&str; 10] = [
    ".incbin",
    ".include ",
    ".include\t",
    ".include\"",
    ".include\\",
    ".INCBIN",
    ".INCLUDE ",
    ".INCLUDE\t",
    ".INCLUDE\"",
    ".INCLUDE\\",
];

/// Removes the incremental caches of the crates whose assembly may read a file, and of those that could
/// inline it.
pub(crate) fn remove_incremental_caches(context: &JobContext<'_>) {
    let profiles = stale_programs::profile_folders(&context.folders);
    let caches: Vec<_> =
        profiles.iter().flat_map(|profile| disk::entries(&profile.join("incremental"))).collect();
    if caches.is_empty() {
        return;
    }
    if has_library_with_directive(context, &profiles) {
        return caches.iter().for_each(|cache| disk::remove_tree(cache));
    }
    let mut sources: Vec<NodeId> =
        source_search::files_with(context, &DIRECTIVES).map(|(node, _)| node).collect();
    sources.extend(with_directive_elsewhere(context, &profiles, &caches));
    let snapshot = context.job.snapshot;
    let mut crates = HashSet::default();
    for package in &context.workspace.packages {
        let parts = [Part::Library, Part::Tests].map(|part| snapshot.find(&part.key(package)));
        let reaches_source = || {
            let reached = snapshot.reachable(parts.into_iter().flatten());
            sources.iter().any(|node| reached.contains(node))
        };
        if !sources.is_empty() && reaches_source() {
            crates.extend(package.targets.iter().map(|target| target.name.replace('-', "_")));
        }
    }
    for cache in caches {
        if crates.contains(&crate_name(&cache)) {
            disk::remove_tree(&cache);
        }
    }
}

/// The nodes of the packages that were last compiled from a file with a directive, other than a tracked
/// `.rs` file. That may be any that `include!` takes, or one that a script has written.
fn with_directive_elsewhere(
    context: &JobContext<'_>,
    profiles: &BTreeSet<PathBuf>,
    caches: &[PathBuf],
) -> Vec<NodeId> {
    let cached: HashSet<String> = caches.iter().map(|cache| crate_name(cache)).collect();
    let folders = profiles.iter().flat_map(|profile| {
        disk::entries(&profile.join("build"))
            .chain(["deps", "examples"].map(|name| profile.join(name)))
    });
    let mut dep_infos: Vec<PathBuf> = folders.flat_map(|folder| disk::entries(&folder)).collect();
    dep_infos.retain(|file| {
        file.extension().is_some_and(|ending| ending == "d") && cached.contains(&crate_name(file))
    });

    let snapshot = context.job.snapshot;
    let is_searched = |file: &Path| {
        file.extension().is_some_and(|ending| ending == "rs")
            && context.places().source(file).is_some_and(|path| snapshot.tree().contains(&path))
    };
    let mut verdicts: HashMap<PathBuf, bool> = HashMap::default();
    let mut has_unsearched_directive = |source: PathBuf| {
        *verdicts
            .entry(context.folder.join(source))
            .or_insert_with_key(|file| !is_searched(file) && has_directive(file))
    };
    dep_infos.retain(|file| {
        build_reads::of_dep_info(file).paths.into_iter().any(&mut has_unsearched_directive)
    });
    let crates: HashSet<String> = dep_infos.iter().map(|file| crate_name(file)).collect();

    let has_crate = |package: &&Package| {
        package.targets.iter().any(|target| crates.contains(&target.name.replace('-', "_")))
    };
    let packages = context.workspace.packages.iter().filter(has_crate);
    let keys =
        packages.flat_map(|package| [Part::Library, Part::Tests].map(|part| part.key(package)));
    keys.filter_map(|key| snapshot.find(&key)).collect()
}

/// Of a cache, a dep-info file or a library, whose name goes on with a hash.
fn crate_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.rsplit_once('-').map_or(&*name, |(name, _)| name).to_owned()
}

/// Whether any third-party crate may have a macro that writes a directive. Other crates can pass such a macro
/// on, and very few have one.
fn has_library_with_directive(context: &JobContext<'_>, profiles: &BTreeSet<PathBuf>) -> bool {
    let targets = context.workspace.packages.iter().flat_map(|package| &package.targets);
    let own: HashSet<String> =
        targets.map(|target| format!("lib{}", target.name.replace('-', "_"))).collect();
    let is_third_party = |file: &PathBuf| {
        file.extension().is_some_and(|ending| ending == "rmeta" || ending == "so")
            && layout::hash(file).is_some()
            && !own.contains(&crate_name(file))
    };
    let files = profiles.iter().flat_map(|profile| disk::entries(&profile.join("deps")));
    files.filter(is_third_party).any(|file| {
        // The hash in its name stands for its content.
        let key = [b"has a directive ", file.as_os_str().as_encoded_bytes()].concat();
        context.memo.get_or_make(&key, || Some(has_directive(&file))) == Some(true)
    })
}

fn has_directive(file: &Path) -> bool {
    fs::read(file).is_ok_and(|bytes| DIRECTIVES.iter().any(|word| bytes.contains_str(word)))
}
