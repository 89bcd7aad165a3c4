//! Finds the files that are on disk and not in git.

use std::fs;

use downwind_core::repo::{Tree, inert};
use downwind_schema::path::RepoPath;

use super::revision::Repository;

/// The outermost ignored files and folders below `top`, less those that tools keep for themselves.
/// `generated_names` adds the names of the build tool's own files to those.
pub fn ignored_below(
    repository: &dyn Repository,
    tree: &Tree,
    top: &RepoPath,
    generated_names: &[impl AsRef<str>],
) -> Vec<RepoPath> {
    let mut found = Vec::new();
    let mut pending = vec![top.clone()];
    while let Some(folder) = pending.pop() {
        if tree.below(&folder).is_empty() {
            continue;
        }
        for entry in fs::read_dir(repository.on_disk(&folder)).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let Some(path) = folder.join(name.as_encoded_bytes()) else { continue };
            let is_generated = inert::is_tool_output(name.as_encoded_bytes())
                || generated_names.iter().any(|generated| name == generated.as_ref());
            if tree.contains(&path) {
                pending.push(path);
            } else if !is_generated {
                found.push(path);
            }
        }
    }
    found
}
