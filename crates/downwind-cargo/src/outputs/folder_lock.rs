//! Keeps other runs of downwind out of Cargo's folders while a unit uses what is in them.
//!
//! Cargo's own lock ends with the build, before any test has run.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use downwind_engine::backend::Stop;
use downwind_os::FileIdentity;

use super::folders::Folders;

/// A blocking call could not be ended by a signal.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const CACHE_TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n\
    # This file is a cache directory tag for Cargo's output.\n";

/// Held until it is dropped, or until the process ends.
pub(crate) struct FolderLock {
    pub(crate) folders: Folders,
    files: Vec<File>,
    /// This run was started by a test of the run that holds the folders.
    pub(crate) is_nested: bool,
}

enum Attempt {
    Locked { file: File, is_nested: bool },
    Busy,
}

impl FolderLock {
    pub(crate) fn acquire(folders: Folders, progress: &dyn Fn(&str)) -> Result<Self, Stop> {
        Self::acquire_beside(None, folders, progress)
    }

    /// The same, for a run that may hold some of the folders already, and would wait for itself.
    pub(crate) fn acquire_beside(
        held: Option<&Self>,
        folders: Folders,
        progress: &dyn Fn(&str),
    ) -> Result<Self, Stop> {
        let lineage = downwind_os::lineage();
        // All runs lock in the same order, so that no two wait for each other.
        let mut sorted: BTreeSet<PathBuf> = folders.all().into_iter().map(create).collect();
        for folder in held.into_iter().flat_map(|held| held.folders.all()) {
            sorted.remove(&create(folder));
        }
        let is_nested = held.is_some_and(|held| held.is_nested);
        let mut lock = Self { folders, files: Vec::new(), is_nested };
        for folder in sorted {
            let mut is_announced = false;
            loop {
                match try_lock(&folder, &lineage) {
                    Ok(Attempt::Locked { file, is_nested }) => {
                        lock.files.push(file);
                        lock.is_nested |= is_nested;
                        break;
                    }
                    Ok(Attempt::Busy) if is_announced => pause()?,
                    Ok(Attempt::Busy) => {
                        progress(&format!(
                            "Waiting for another run that uses {}",
                            folder.display()
                        ));
                        is_announced = true;
                    }
                    // The check of the outputs still notices another build.
                    Err(error) => {
                        progress(&format!("warning: cannot lock {}: {error}", folder.display()));
                        break;
                    }
                }
            }
        }
        Ok(lock)
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        for file in &self.files {
            let _ = file.set_len(0);
            // A child that is between fork and exec shares the descriptor.
            let _ = file.unlock();
        }
    }
}

/// Makes the folder as Cargo would, and gives its real path.
fn create(folder: &Path) -> PathBuf {
    if !folder.exists() && fs::create_dir_all(folder).is_ok() {
        let _ = fs::write(folder.join("CACHEDIR.TAG"), CACHE_TAG);
    }
    folder.canonicalize().unwrap_or_else(|_| folder.to_owned())
}

/// A lock file names its holder. A run below the holder would wait for ever, so it takes the next
/// file, which keeps out only the other runs at its own depth.
fn try_lock(folder: &Path, lineage: &[String]) -> io::Result<Attempt> {
    let own_folder = create(folder).join("downwind");
    let mut depth = 0;
    loop {
        fs::create_dir_all(&own_folder)?;
        let path = own_folder.join(format!("lock-{depth}"));
        let mut file = File::options().append(true).create(true).open(&path)?;
        match file.try_lock() {
            Ok(()) => {
                // `cargo clean` may have deleted the file since it was opened.
                let locked = FileIdentity::of(&file.metadata()?);
                if fs::metadata(&path).is_ok_and(|current| FileIdentity::of(&current) == locked) {
                    file.set_len(0)?;
                    file.write_all(lineage[0].as_bytes())?;
                    return Ok(Attempt::Locked { file, is_nested: depth > 0 });
                }
            }
            Err(TryLockError::WouldBlock) => {
                let holder = fs::read_to_string(&path).unwrap_or_default();
                if !lineage[1..].contains(&holder) {
                    return Ok(Attempt::Busy);
                }
                depth += 1;
            }
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}

fn pause() -> Result<(), Stop> {
    if downwind_os::interrupted().is_some() || downwind_os::is_cancelled() {
        return Err(Stop::Interrupted);
    }

    std::thread::sleep(POLL_INTERVAL);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_build_folder_is_locked_along_with_the_target_folder() {
        let root = tempfile::tempdir().unwrap();
        let build = root.path().join("build");
        let folders = Folders { target: root.path().join("target"), build: build.clone() };
        let is_busy = || matches!(try_lock(&build, &["other".to_owned()]), Ok(Attempt::Busy));

        let lock = FolderLock::acquire(folders, &|_| {}).unwrap();
        assert!(is_busy() && !lock.is_nested);
        drop(lock);
        assert!(!is_busy());
    }

    #[test]
    fn runs_below_the_holder_wait_only_for_each_other() {
        let root = tempfile::tempdir().unwrap();
        let attempt = |lineage: &[&str]| {
            let lineage: Vec<String> = lineage.iter().map(|name| name.to_string()).collect();
            try_lock(root.path(), &lineage).unwrap()
        };
        let _outer = attempt(&["outer", "shell"]);
        let inner = attempt(&["inner", "test", "outer", "shell"]);
        assert!(matches!(inner, Attempt::Locked { is_nested: true, .. }));
        assert!(matches!(attempt(&["sibling", "test", "outer", "shell"]), Attempt::Busy));
        assert!(matches!(attempt(&["stranger", "shell"]), Attempt::Busy));
    }
}
