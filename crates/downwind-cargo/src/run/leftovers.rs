//! What earlier runs of a build script have left in its `OUT_DIR`.
//!
//! Cargo never empties that folder, so a crate goes on compiling with a file that its script no
//! longer writes.

use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use downwind_os::FileTime;
use walkdir::WalkDir;

use super::layout::{self, ScriptFiles};

/// Whether the run, or anything in its folder, is from before `start` or cannot be examined.
pub(super) fn is_older(run: &ScriptFiles, start: SystemTime) -> bool {
    let is_older = |entry: walkdir::Result<walkdir::DirEntry>| {
        entry.and_then(|entry| entry.metadata()).map_or(true, |file| change_time(&file) < start)
    };
    fs::metadata(&run.marker).is_ok_and(|marker| change_time(&marker) < start)
        || run.out_dir.exists() && WalkDir::new(&run.out_dir).min_depth(1).into_iter().any(is_older)
}

/// Unlike the time of modification, no program can set this one.
pub(super) fn change_time(file: &Metadata) -> SystemTime {
    let FileTime { seconds, nanoseconds } = FileTime::changed(file);
    SystemTime::UNIX_EPOCH
        + Duration::new(seconds.try_into().unwrap_or_default(), nanoseconds as u32)
}

/// Takes away all that a script has written, and makes Cargo run it again. If some of it stays, so
/// does the run, and Cargo is then told to clean the package.
pub(super) fn remove_run(run: &ScriptFiles) {
    remove_tree(&run.out_dir);
    if !run.out_dir.exists() {
        let _ = fs::remove_file(&run.stdout);
        let _ = fs::remove_file(&run.marker);
    }
}

/// Also removes folders that their owner may not write to, as some package managers leave them.
pub(super) fn remove_tree(folder: &Path) {
    if fs::remove_dir_all(folder).is_ok() {
        return;
    }
    let mut pending = vec![folder.to_owned()];
    while let Some(path) = pending.pop() {
        if fs::symlink_metadata(&path).is_ok_and(|file| file.is_dir()) {
            let _ = downwind_os::make_folder_writable(&path);
            pending.extend(layout::entries(&path));
        }
    }
    let _ = fs::remove_dir_all(folder);
}

/// Writes one of downwind's own records as JSON, so that no reader sees half of it.
pub(super) fn replace_file(path: &Path, record: &impl serde::Serialize) -> io::Result<()> {
    let folder = path.with_file_name("");
    fs::create_dir_all(&folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(record)?)?;
    file.persist(path)?;
    Ok(())
}
