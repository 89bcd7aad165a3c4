//! Digests of inputs that git does not track.

use std::path::{Path, PathBuf};
use std::{fs, io};

use downwind_core::key::NoKeyReason;
use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;

use super::revision::Repository;

/// Past these, hashing would cost more than a green saves.
const MOST_FILES: usize = 10_000;
const MOST_BYTES: u64 = 256 << 20;

/// Covers the names and contents of all that is at or below a path.
pub(crate) fn untracked_digest(
    repository: &dyn Repository,
    path: &RepoPath,
) -> Result<Digest, NoKeyReason> {
    let top = repository.on_disk(path);
    let hash = || {
        let mut encoder = Encoder::new("untracked");
        for file in untracked_files(&top)? {
            let name = file.strip_prefix(&top).unwrap_or(&file).as_os_str().as_encoded_bytes();
            encoder.bytes(name).digest(&Digest::of("content", fs::read(&file)?));
        }
        Ok(encoder.finish())
    };
    hash().map_err(|error: io::Error| {
        NoKeyReason(format!("cannot hash the untracked input {path}: {error}").into())
    })
}

/// The plain files at or below a path, sorted, with links followed.
pub(crate) fn untracked_files(top: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    let mut bytes = 0;
    for (seen, entry) in walkdir::WalkDir::new(top).follow_links(true).into_iter().enumerate() {
        let entry = entry?;
        bytes += entry.metadata()?.len();
        if seen >= MOST_FILES || bytes > MOST_BYTES {
            return Err(io::Error::other(format!(
                "it has over {MOST_FILES} files or {} MiB",
                MOST_BYTES >> 20
            )));
        }
        if entry.file_type().is_file() {
            found.push(entry.into_path());
        }
    }
    found.sort();
    Ok(found)
}
