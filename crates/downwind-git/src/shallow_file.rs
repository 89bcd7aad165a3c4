//! The list of commits whose parents are cut off. No git command prints or edits it, but
//! `gitrepository-layout` names the file, which holds one id on each line.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};

use downwind_core::repo::ObjectId;

use crate::error::{self, Result};
use crate::repository::{GitFolder, parse_ids};

/// Empty unless the clone is shallow.
pub(crate) fn read(repository: &GitFolder) -> Result<BTreeSet<ObjectId>> {
    let file = repository.common_dir.join("shallow");
    match fs::read(&file) {
        Ok(lines) => Ok(parse_ids("fetch", &lines)?.into_iter().collect()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(BTreeSet::new()),
        Err(error) => Err(error::unreadable(&file, &error)),
    }
}

/// Takes commits whose parents are in the clone off the list, under git's own lock.
pub(crate) fn remove(repository: &GitFolder, commits: &[ObjectId]) -> Result<()> {
    let listed = read(repository)?;
    if !commits.iter().any(|commit| listed.contains(commit)) {
        return Ok(());
    }
    let file = repository.common_dir.join("shallow");
    let lock = file.with_extension("lock");
    let not_written = |error: io::Error| {
        error::unavailable(
            format!("cannot update {}: {error}", file.display()),
            "run `git fetch --unshallow`",
        )
    };
    let mut locked = File::create_new(&lock).map_err(not_written)?;
    // Read again, since another git may have changed the list before the lock was taken.
    let replaced = read(repository).and_then(|mut listed| {
        for commit in commits {
            listed.remove(commit);
        }
        let lines: String = listed.iter().map(|commit| format!("{commit}\n")).collect();
        // Even an empty file marks the clone as shallow.
        let written = if lines.is_empty() {
            fs::remove_file(&file).and_then(|()| fs::remove_file(&lock))
        } else {
            locked.write_all(lines.as_bytes()).and_then(|()| fs::rename(&lock, &file))
        };
        written.map_err(not_written)
    });
    if replaced.is_err() {
        let _ = fs::remove_file(&lock);
    }
    replaced
}
