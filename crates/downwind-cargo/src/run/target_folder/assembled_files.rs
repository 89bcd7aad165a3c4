//! Files that the assembler reads. rustc's incremental cache does not know of them: it would keep
//! the old code, and the watch would not see them read.

use std::fs;
use std::path::PathBuf;

use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};

use super::{source_search, stale_programs};
use crate::graph::Part;
use crate::outputs::disk;
use crate::run::call::context::JobContext;
use crate::workspace::Origin;

const EMBEDS: &str = ".incbin";
/// The only two directives that read a file, and the macros that bring in assembly which may have them.
const SIGNS_OF_READS: [&str; 4] = [EMBEDS, ".include ", "include_str!", "include!"];

/// Removes the incremental caches of the crates whose assembly may read a file, and of those that could
/// inline it.
pub(crate) fn remove_incremental_caches(context: &JobContext<'_>) {
    let profiles = stale_programs::profile_folders(&context.folders);
    let caches: Vec<_> =
        profiles.iter().flat_map(|profile| disk::entries(&profile.join("incremental"))).collect();
    if caches.is_empty() {
        return;
    }
    let mut sources: Vec<_> = source_search::files_with(context, &["asm!"]).collect();
    sources.retain(|(_, text)| SIGNS_OF_READS.iter().any(|sign| text.contains_str(sign)));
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
            sources.iter().any(|(node, _)| reached.contains(node))
        };
        if has_macro || !sources.is_empty() && reaches_source() {
            crates.extend(package.targets.iter().map(|target| target.name.replace('-', "_")));
        }
    }
    for cache in caches {
        let name = cache.file_name().unwrap_or_default().to_string_lossy();
        if name.rsplit_once('-').is_some_and(|(name, _)| crates.contains(name)) {
            disk::remove_tree(&cache);
        }
    }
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
