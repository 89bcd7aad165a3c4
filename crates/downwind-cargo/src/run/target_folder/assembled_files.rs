//! Files that the assembler reads. rustc's incremental cache does not know of them: it would keep
//! the old code, and the watch would not see them read.

use foldhash::HashSet;

use super::{source_search, stale_programs};
use crate::graph::Part;
use crate::outputs::disk;
use crate::run::call::context::JobContext;

/// The only directives that read a file, as they are spelt in a string.
const DIRECTIVES: [&str; 3] = [".incbin", ".include \\\"", ".include \""];

/// Removes the incremental caches of the crates that have such a directive, or could inline one.
pub(crate) fn remove_incremental_caches(context: &JobContext<'_>) {
    let profiles = stale_programs::profile_folders(&context.folders);
    let caches: Vec<_> =
        profiles.iter().flat_map(|profile| disk::entries(&profile.join("incremental"))).collect();
    if caches.is_empty() {
        return;
    }
    let sources: Vec<_> = source_search::files_with(context, &DIRECTIVES).collect();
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
