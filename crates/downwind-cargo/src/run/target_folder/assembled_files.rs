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
use crate::outputs::{build_reads, disk};
use crate::run::call::context::JobContext;
use crate::workspace::{Origin, Package};

const EMBEDS: &str = ".incbin";
/// The only two directives that read a file. The second also as a string literal may go on.
const DIRECTIVES: [&str; 5] = [EMBEDS, ".include ", ".include\t", ".include\"", ".include\\"];

/// Removes the incremental caches of the crates whose assembly may read a file, and of those that could
/// inline it.
pub(crate) fn remove_incremental_caches(context: &JobContext<'_>) {
    let profiles = stale_programs::profile_folders(&context.folders);
    let caches: Vec<_> =
        profiles.iter().flat_map(|profile| disk::entries(&profile.join("incremental"))).collect();
    if caches.is_empty() {
        return;
    }
    let mut sources: Vec<NodeId> =
        source_search::files_with(context, &DIRECTIVES).map(|(node, _)| node).collect();
    sources.extend(with_directive_elsewhere(context, &profiles, &caches));
    let mut libraries: Vec<PathBuf> =
        profiles.iter().flat_map(|profile| disk::entries(&profile.join("deps"))).collect();
    libraries
        .retain(|file| file.extension().is_some_and(|ending| ending == "rmeta" || ending == "so"));
    let mut dependencies = HashMap::default();
    let snapshot = context.job.snapshot;
    let mut crates = HashSet::default();
    for package in &context.workspace.packages {
        let mut third_party =
            package.dependencies.iter().filter(|it| it.origin == Origin::ThirdParty);
        let has_macro = third_party.any(|it| {
            *dependencies
                .entry(&it.name)
                .or_insert_with(|| may_embed(context, &libraries, &it.name))
        });
        let parts = [Part::Library, Part::Tests].map(|part| snapshot.find(&part.key(package)));
        let reaches_source = || {
            let reached = snapshot.reachable(parts.into_iter().flatten());
            sources.iter().any(|node| reached.contains(node))
        };
        if has_macro || !sources.is_empty() && reaches_source() {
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
    let mut has_directive = |source: PathBuf| {
        *verdicts.entry(context.folder.join(source)).or_insert_with_key(|file| {
            !is_searched(file)
                && fs::read(file)
                    .is_ok_and(|text| DIRECTIVES.iter().any(|word| text.contains_str(word)))
        })
    };
    dep_infos
        .retain(|file| build_reads::of_dep_info(file).paths.into_iter().any(&mut has_directive));
    let crates: HashSet<String> = dep_infos.iter().map(|file| crate_name(file)).collect();

    let has_crate = |package: &&Package| {
        package.targets.iter().any(|target| crates.contains(&target.name.replace('-', "_")))
    };
    let packages = context.workspace.packages.iter().filter(has_crate);
    let keys =
        packages.flat_map(|package| [Part::Library, Part::Tests].map(|part| part.key(package)));
    keys.filter_map(|key| snapshot.find(&key)).collect()
}

/// Of a cache or a dep-info file, whose name goes on with a hash.
fn crate_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.rsplit_once('-').map_or(&*name, |(name, _)| name).to_owned()
}

/// Whether a third-party crate, or one whose name starts alike, may have a macro that writes the directive.
fn may_embed(context: &JobContext<'_>, libraries: &[PathBuf], package: &str) -> bool {
    let start = format!("lib{}", package.replace('-', "_"));
    let is_its = |file: &&PathBuf| {
        let name = file.file_name().unwrap_or_default().as_encoded_bytes();
        name.starts_with_str(&start)
    };
    libraries.iter().filter(is_its).any(|file| {
        // The hash in its name stands for its content.
        let key = [b"embeds ", file.as_os_str().as_encoded_bytes()].concat();
        context.memo.get(&key).unwrap_or_else(|| {
            let embeds = fs::read(file).is_ok_and(|bytes| bytes.contains_str(EMBEDS));
            context.memo.put(&key, &embeds);
            embeds
        })
    })
}
