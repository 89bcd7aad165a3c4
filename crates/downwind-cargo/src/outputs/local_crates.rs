//! The sources of crates that are not packages of the repository, and that can still be edited.
//!
//! Cargo never looks at a vendored crate again once it is built, and judges a path dependency
//! outside the repository by modification time.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use downwind_engine::storage::Memo;
use downwind_schema::digest::{Digest, Encoder};
use walkdir::{DirEntry, WalkDir};

use super::disk::change_time;

/// Whether the package in this folder is Cargo's own copy of a release or a commit. What comes
/// from a local registry, whose folder names no host, can change under one version.
pub(crate) fn is_downloaded(folder: &Path) -> bool {
    let from_registry = folder.parent().is_some_and(|registry| {
        registry.parent().is_some_and(|sources| sources.ends_with("registry/src"))
            && registry.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"-"))
    });
    let is_checkout = |top: &Path| top.join(".cargo-ok").exists();
    from_registry
        || folder.ancestors().any(|top| {
            top.ancestors().nth(2).is_some_and(|all| all.ends_with("git/checkouts"))
                && is_checkout(top)
        })
}

/// A digest of the files in a crate's folder, without those below the folders in `skipped`.
/// `None` if one has changed since `start`, so that a build may have seen either content.
pub(crate) fn digest(
    memo: &Memo,
    folder: &Path,
    skipped: &[&Path],
    start: SystemTime,
) -> Option<Digest> {
    let is_source = |entry: &DirEntry| {
        entry.depth() == 0
            || entry.file_name() != ".git"
                && !skipped.contains(&entry.path())
                && !(entry.file_type().is_dir() && entry.path().join("CACHEDIR.TAG").exists())
    };
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let mut files: Vec<PathBuf> = Vec::new();
    let mut listing = Encoder::new("listing of a local crate");
    // What cannot be reached, such as a dangling link, rustc cannot read either.
    for entry in walk.into_iter().filter_entry(is_source).flatten() {
        if !entry.file_type().is_file() {
            continue;
        }
        let metadata = fs::metadata(entry.path()).ok()?;
        if change_time(&metadata) >= start {
            return None;
        }
        listing.bytes(entry.path().as_os_str().as_encoded_bytes());
        for number in downwind_os::FileStamp::of(&metadata).numbers() {
            listing.number(number);
        }
        files.push(entry.into_path());
    }
    let key = listing.finish().0;
    if let Some(known) = memo.get(&key) {
        return Some(known);
    }
    let mut content = Encoder::new("local crate");
    for file in &files {
        content.bytes(file.strip_prefix(folder).ok()?.as_os_str().as_encoded_bytes());
        content.digest(&Digest::of_stream(File::open(file).ok()?).ok()?);
    }
    let content = content.finish();
    memo.put(&key, &content);
    Some(content)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_remote_registrys_crates_are_taken_for_constant() {
        assert!(is_downloaded(Path::new("/h/registry/src/example.test-0123/a-1.0.0")));
        assert!(!is_downloaded(Path::new("/h/registry/src/-0123/a-1.0.0")));
        assert!(!is_downloaded(Path::new("/w/vendor/a")));
        assert!(!is_downloaded(Path::new("/h/git/checkouts/mine/crates/a")));
    }
}
