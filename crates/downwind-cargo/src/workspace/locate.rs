//! Finds a workspace on disk, without a call to Cargo.

use super::package::LOCKFILE;
use bstr::ByteSlice;
use downwind_engine::failure::Failure;
use downwind_engine::repository::Repository;
use downwind_schema::abridge::abridged_list;
use downwind_schema::path::RepoPath;

use super::package::MANIFEST;

/// How many workspaces an error names.
const MOST_NAMED: usize = 10;

/// The folder of the manifest at or above `here`, or else of the only outermost one below it.
pub(crate) fn nearest_manifest(
    repository: &dyn Repository,
    here: &RepoPath,
) -> Result<RepoPath, Failure> {
    let has_manifest = |folder: &RepoPath| repository.on_disk(&folder.child(MANIFEST)).is_file();
    if let Some(folder) = here.ancestors().find(has_manifest) {
        return Ok(folder);
    }
    // A sparse checkout may have a manifest only in the index.
    let all: Vec<RepoPath> =
        repository.files_named(MANIFEST)?.iter().map(RepoPath::parent).collect();
    if let Some(folder) = here.ancestors().find(|folder| all.contains(folder)) {
        return Ok(folder);
    }
    let is_outermost =
        |folder: &&RepoPath| !folder.ancestors().skip(1).any(|outer| all.contains(&outer));
    let (below, beside): (Vec<_>, Vec<_>) =
        all.iter().filter(is_outermost).partition(|folder| folder.is_within(here));
    let candidates = if below.is_empty() { beside } else { below };
    let cause = match &candidates[..] {
        [only] => return Ok((*only).clone()),
        [] => format!("this repository has no {MANIFEST}"),
        several => format!("there are several workspaces: {}", abridged_list(several, MOST_NAMED)),
    };
    Err(Failure::usage(cause, "start in a Cargo workspace, or name its folder with `-C`"))
}

/// The folder of the `[workspace]` table above a package, so that every package finds the same config.
pub(crate) fn top_folder(repository: &dyn Repository, start: &RepoPath) -> RepoPath {
    let is_top = |folder: &RepoPath| {
        let manifest = std::fs::read(repository.on_disk(&folder.child(MANIFEST)));
        manifest.is_ok_and(|text| text.contains_str("[workspace"))
    };
    start.ancestors().find(is_top).unwrap_or_else(|| start.clone())
}

/// The folders whose manifest starts a workspace, has a lockfile beside it, or has no other above it.
pub(crate) fn top_folders(repository: &dyn Repository) -> Result<Vec<RepoPath>, Failure> {
    let folders_with = |name| -> Result<Vec<RepoPath>, Failure> {
        Ok(repository.files_named(name)?.iter().map(RepoPath::parent).collect())
    };
    let (all, locked) = (folders_with(MANIFEST)?, folders_with(LOCKFILE)?);
    let is_top = |folder: &&RepoPath| {
        let text = std::fs::read_to_string(repository.on_disk(&folder.child(MANIFEST)));
        let manifest = text.ok().and_then(|text| text.parse::<toml::Table>().ok());
        manifest.is_some_and(|manifest| {
            manifest.contains_key("workspace")
                || locked.contains(folder)
                || !folder.ancestors().skip(1).any(|outer| all.contains(&outer))
        })
    };
    Ok(all.iter().filter(is_top).cloned().collect())
}
