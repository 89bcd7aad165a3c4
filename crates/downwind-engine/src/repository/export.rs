//! Writes the files of a revision to a folder that is no checkout.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use downwind_core::repo::{Entry, Mode};
use downwind_schema::path::RepoPath;

use super::revision::Repository;
use crate::failure::{Failure, FailureKind};

/// Writes entries that are not there yet. `borrowed` has files to copy from the checkout as well.
pub fn export(
    repository: &dyn Repository,
    entries: &[&Entry],
    borrowed: &[RepoPath],
    root: &Path,
) -> Result<(), Failure> {
    let (submodules, entries): (Vec<&Entry>, Vec<&Entry>) =
        entries.iter().partition(|entry| entry.mode == Mode::Submodule);
    let links = Mutex::new(Vec::new());
    let trouble = Mutex::new(Ok(()));
    let write = |entry: &Entry, bytes: &[u8]| {
        let place = prepared(root, &entry.path)?;
        if entry.mode == Mode::Symlink {
            links.lock().unwrap_or_else(PoisonError::into_inner).push((place, bytes.to_vec()));
            return Ok(());
        }
        downwind_os::create_new(&place, entry.mode == Mode::Executable)?.write_all(bytes)
    };
    repository.read(&entries, &|index, blob| {
        if let Err(error) = write(entries[index], blob.bytes) {
            *trouble.lock().unwrap_or_else(PoisonError::into_inner) = Err(error);
        }
    })?;
    let rest = || {
        trouble.into_inner().unwrap_or_else(PoisonError::into_inner)?;
        for entry in submodules {
            fs::create_dir_all(prepared(root, &entry.path)?)?;
        }
        for path in borrowed.iter().filter(|path| repository.on_disk(path).is_file()) {
            fs::copy(repository.on_disk(path), prepared(root, path)?)?;
        }
        // Last, so that nothing is written through one.
        let links = links.into_inner().unwrap_or_else(PoisonError::into_inner);
        links.iter().try_for_each(|(place, target)| {
            downwind_os::symlink(downwind_os::path_of_bytes(target), place)
        })
    };
    rest().map_err(scratch_failure)
}

/// Makes an empty folder below `top` for a copy of the checkout. A path such as `../library` leads
/// from there to where it does from the checkout.
pub fn scratch_root(top: &Path, checkout: &Path) -> Result<PathBuf, Failure> {
    let root = top.join("tree").join(checkout.file_name().unwrap_or(OsStr::new("checkout")));
    fs::create_dir_all(&root).map_err(scratch_failure)?;
    let siblings = checkout.parent().and_then(|parent| fs::read_dir(parent).ok());
    for sibling in siblings.into_iter().flatten().flatten().filter(|entry| entry.path().is_dir()) {
        // Without the link, the copy does not load, and that is reported.
        let _ = downwind_os::symlink(sibling.path(), root.with_file_name(sibling.file_name()));
    }
    Ok(root)
}

/// For an error with files that are only downwind's own.
pub fn scratch_failure(error: io::Error) -> Failure {
    let cause = format!("cannot use scratch files: {error}");
    let fix = "free some space, or set TMPDIR to a writable folder".to_owned();
    Failure { kind: FailureKind::Unavailable, cause, fix }
}

/// The place of a file, with the folders above it made. A damaged commit can hold any path.
fn prepared(root: &Path, path: &RepoPath) -> io::Result<PathBuf> {
    let is_gits = path.as_bytes().split(|&byte| byte == b'/').any(|name| name == b".git");
    if is_gits || RepoPath::root().join(path.as_bytes()).as_ref() != Some(path) {
        return Err(io::Error::other(format!("the commit has a file at {path}")));
    }
    let on_disk = |path: &RepoPath| root.join(downwind_os::path_of_bytes(path.as_bytes()));
    fs::create_dir_all(on_disk(&path.parent()))?;
    Ok(on_disk(path))
}
