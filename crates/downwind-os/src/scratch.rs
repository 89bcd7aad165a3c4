//! Temporary folders that do not outlive a killed run for long.
//!
//! A folder is removed when its value is dropped, which never happens after SIGKILL. So its owner
//! holds a lock on it, and the next process that needs a scratch folder removes the unlocked ones.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Once;

const PREFIX: &str = "downwind-";
/// Tells a scratch folder from a folder of the user's with a similar name. It is made only once
/// the lock is held, so a folder that is being set up is never taken for an abandoned one.
const MARKER: &str = ".downwind-scratch";
const OWNER_ONLY: u32 = 0o700;

/// A folder that no other user can enter, and that is removed when this is dropped.
#[derive(Debug)]
pub struct ScratchFolder {
    path: PathBuf,
    _lock: File,
}

impl ScratchFolder {
    /// A new folder among the system's temporary files.
    pub fn new() -> io::Result<Self> {
        Self::new_in(&std::env::temp_dir())
    }

    /// A new folder in `parent`.
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        static SWEEP: Once = Once::new();
        let parent = std::path::absolute(parent)?;
        let temporary = std::env::temp_dir();
        SWEEP.call_once(|| remove_abandoned(&temporary));
        if parent != temporary {
            remove_abandoned(&parent);
        }

        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(Permissions::from_mode(OWNER_ONLY))
            .tempdir_in(parent)?;
        let lock = File::open(folder.path())?;
        // On a file system with no locks the folder stays unmarked, so nobody else removes it.
        if lock.try_lock().is_ok() {
            File::create(folder.path().join(MARKER))?;
        }
        Ok(Self { path: folder.keep(), _lock: lock })
    }

    /// Its absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for ScratchFolder {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

/// Removes this user's scratch folders in `parent` whose process has ended.
fn remove_abandoned(parent: &Path) {
    let user = rustix::process::geteuid().as_raw();
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if !entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
            continue;
        }
        let path = entry.path();
        let is_ours = entry.metadata().is_ok_and(|folder| folder.is_dir() && folder.uid() == user);
        if is_ours
            && path.join(MARKER).exists()
            && let Ok(lock) = File::open(&path)
            && lock.try_lock().is_ok()
        {
            remove(&path);
        }
    }
}

fn remove(folder: &Path) {
    if fs::remove_dir_all(folder).is_ok() {
        return;
    }
    // Bazel leaves folders that their owner cannot write to, and so cannot empty.
    let mut pending = vec![folder.to_owned()];
    while let Some(next) = pending.pop() {
        let _ = fs::set_permissions(&next, Permissions::from_mode(OWNER_ONLY));
        for child in fs::read_dir(&next).into_iter().flatten().flatten() {
            if child.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(child.path());
            }
        }
    }
    let _ = fs::remove_dir_all(folder);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_abandoned_scratch_folders_are_removed() {
        let parent = tempfile::tempdir().unwrap();
        let in_use = ScratchFolder::new_in(parent.path()).unwrap();
        let abandoned = parent.path().join("downwind-killed");
        let users_own = parent.path().join("downwind-source");
        fs::create_dir_all(abandoned.join("results")).unwrap();
        File::create(abandoned.join(MARKER)).unwrap();
        fs::create_dir(&users_own).unwrap();

        let next = ScratchFolder::new_in(parent.path()).unwrap();

        assert!(!abandoned.exists());
        assert!(in_use.path().exists() && users_own.exists());
        let path = next.path().to_owned();
        drop(next);
        assert!(!path.exists());
    }
}
