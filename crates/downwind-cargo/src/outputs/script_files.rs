//! What Cargo keeps of the last run of a build script.
//!
//! Cargo never empties an `OUT_DIR`, so a crate goes on compiling with a file that its script no
//! longer writes.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use super::disk::{change_time, modified, remove_tree};

const SCRIPT_MARKER: &str = "root-output";
/// The times of files come from a coarse clock, so they can be this far out of order.
pub(crate) const CLOCK_TICK: Duration = Duration::from_millis(10);

pub(crate) struct ScriptFiles {
    pub(crate) out_dir: PathBuf,
    /// Cargo writes it in each run.
    pub(crate) marker: PathBuf,
    /// Without it, Cargo runs the script again.
    pub(crate) stdout: PathBuf,
}

impl ScriptFiles {
    pub(crate) fn of(out_dir: &Path) -> Self {
        let run = out_dir.with_file_name("run");
        let (marker, stdout) = if run.is_dir() {
            (run.join(SCRIPT_MARKER), run.join("stdout"))
        } else {
            (out_dir.with_file_name(SCRIPT_MARKER), out_dir.with_file_name("output"))
        };
        Self { out_dir: out_dir.to_owned(), marker, stdout }
    }

    /// Whether the script was running at this time, or may have been.
    pub(crate) fn was_running_at(&self, time: SystemTime) -> bool {
        let start = modified(&self.marker.with_file_name("invoked.timestamp"));
        modified(&self.marker).is_some_and(|end| time <= end + CLOCK_TICK)
            && start.is_none_or(|start| start <= time + CLOCK_TICK)
    }

    /// `None` if the file is no marker.
    pub(crate) fn of_marker(file: &Path) -> Option<Self> {
        let folder = file.parent()?;
        let unit = if folder.ends_with("run") { folder.parent()? } else { folder };
        let files = Self::of(&unit.join("out"));
        if files.marker == file { Some(files) } else { None }
    }

    /// Whether the run, or anything in its folder, is from before `start` or cannot be examined.
    pub(crate) fn is_older_than(&self, start: SystemTime) -> bool {
        let is_older = |entry: walkdir::Result<walkdir::DirEntry>| {
            entry.and_then(|entry| entry.metadata()).map_or(true, |file| change_time(&file) < start)
        };
        fs::metadata(&self.marker).is_ok_and(|marker| change_time(&marker) < start)
            || self.out_dir.exists()
                && WalkDir::new(&self.out_dir).min_depth(1).into_iter().any(is_older)
    }

    /// Takes away all that the script has written, and makes Cargo run it again. If some of it stays,
    /// so does the run, and Cargo is then told to clean the package.
    pub(crate) fn remove(&self) {
        remove_tree(&self.out_dir);
        if !self.out_dir.exists() {
            let _ = fs::remove_file(&self.stdout);
            let _ = fs::remove_file(&self.marker);
        }
    }
}
