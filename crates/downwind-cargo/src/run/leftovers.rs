//! What earlier runs of a build script have left in its `OUT_DIR`.
//!
//! Cargo never empties that folder, so a crate goes on compiling with a file that its script no
//! longer writes.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// A larger folder most likely holds a native build, which would lose its own increments.
const LARGEST_EMPTIED: u64 = 16 << 20;
/// Cargo writes this beside the folder in each run of the script.
const MARKER: &str = "root-output";

/// The file that stands for the last run of the script, and whether the folder holds anything from
/// before `start`. `None` if it is empty, or is never emptied.
pub(super) fn examine(out_dir: &Path, start: SystemTime) -> Option<(PathBuf, bool)> {
    let (mut pending, mut bytes, mut oldest) = (vec![out_dir.to_owned()], 0, None);
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder).ok()?.flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            pending.extend(metadata.is_dir().then(|| entry.path()));
            bytes += metadata.len();
            (bytes <= LARGEST_EMPTIED).then_some(())?;
            // Unlike the time of modification, a script cannot set this one.
            let changed =
                Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec() as u32);
            oldest = Some(oldest.map_or(changed, |oldest| changed.min(oldest)));
        }
    }
    Some((out_dir.with_file_name(MARKER), SystemTime::UNIX_EPOCH + oldest? < start))
}

/// If `file` stands for a run of a script, takes away all that it wrote. Cargo then runs it again.
pub(super) fn remove_with(file: &Path) {
    if file.ends_with(MARKER) && fs::remove_file(file.with_file_name("output")).is_ok() {
        let _ = fs::remove_dir_all(file.with_file_name("out"));
    }
}
