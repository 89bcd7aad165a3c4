//! Small operations on the files in Cargo's folders.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use downwind_os::FileTime;
use walkdir::WalkDir;

/// When a file's inode last changed. Unlike the time of modification, no program can set it.
pub(crate) fn change_time(file: &Metadata) -> SystemTime {
    let FileTime { seconds, nanoseconds } = FileTime::changed(file);
    SystemTime::UNIX_EPOCH
        + Duration::new(seconds.try_into().unwrap_or_default(), nanoseconds as u32)
}

/// `None` if there is no such file.
pub(crate) fn modified(file: &Path) -> Option<SystemTime> {
    fs::metadata(file).and_then(|file| file.modified()).ok()
}

/// Writes one of downwind's own records as JSON, so that no reader sees half of it.
pub(crate) fn replace_file(path: &Path, record: &impl serde::Serialize) -> io::Result<()> {
    let folder = path.with_file_name("");
    fs::create_dir_all(&folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(record)?)?;
    file.persist(path)?;
    Ok(())
}

/// The paths in a folder. There are none if it cannot be read.
pub(crate) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Unlike `Path::exists`, it is also true of a link that leads nowhere.
pub(crate) fn is_present(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok()
}

/// Removes a file, a link or a whole folder, as far as that can be done.
pub(crate) fn remove(path: &Path) {
    if fs::remove_file(path).is_err() && is_present(path) {
        remove_tree(path);
    }
}

/// Also removes folders that their owner may not write to, as some package managers leave them.
pub(crate) fn remove_tree(folder: &Path) {
    let mut opened = BTreeSet::new();
    // A folder that could not be read shows what it holds only in the next walk.
    while fs::remove_dir_all(folder).is_err() {
        let count = opened.len();
        for entry in WalkDir::new(folder).follow_root_links(false).into_iter().flatten() {
            if entry.file_type().is_dir() && opened.insert(entry.path().to_owned()) {
                let _ = downwind_os::make_folder_writable(entry.path());
            }
        }
        if opened.len() == count {
            return;
        }
    }
}
