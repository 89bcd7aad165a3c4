//! Files that the assembler reads. rustc's incremental cache does not know of them: it would keep
//! the old code, and the watch would not see them read.

use bstr::ByteSlice;
use foldhash::HashSet;

use super::{source_search, stale_programs};
use crate::graph::Part;
use crate::outputs::disk;
use crate::run::call::context::JobContext;

/// The only two directives that read a file, and the macros that bring in assembly which may have them.
const SIGNS_OF_READS: [&str; 4] = [".incbin", ".include ", "include_str!", "include!"];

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
    if sources.is_empty() {
        return;
    }
    let snapshot = context.job.snapshot;
    let mut crates = HashSet::default();
    for package in &context.workspace.packages {
        let parts = [Part::Library, Part::Tests].map(|part| snapshot.find(&part.key(package)));
        let reached = snapshot.reachable(parts.into_iter().flatten());
        if sources.iter().any(|(node, _)| reached.contains(node)) {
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
