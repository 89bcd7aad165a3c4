//! Reading content from the checkout, which is far faster than inflating it from a pack.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use downwind_core::repo::{Entry, Mode, Tree};
use downwind_engine::repository::{Blob, Visit};
use downwind_os::FileTime;
use downwind_schema::path::RepoPath;

use crate::error::{self, Result};
use crate::repository::GitFolder;

/// The smallest batch that is worth a second thread.
pub(crate) const SHARED_BATCH: usize = 16;
/// File times come from a clock that lags by up to a scheduler tick.
const CLOCK_LAG: Duration = Duration::from_millis(20);
/// The step of the coarsest file systems.
const COARSE_STEP: Duration = Duration::from_secs(2);

/// The working tree at one moment.
pub(crate) struct Listing {
    pub tree: Arc<Tree>,
    /// The entries that are known from the index alone.
    pub absent: HashSet<RepoPath>,
    pub began: SystemTime,
}

impl Listing {
    /// Visits the entries that are on disk, and returns the positions of the others.
    pub fn read(&self, top: &GitFolder, entries: &[&Entry], visit: &Visit<'_>) -> Vec<usize> {
        let next = AtomicUsize::new(0);
        let work = || {
            let mut buffer = Vec::new();
            let mut others = Vec::new();
            loop {
                let position = next.fetch_add(1, Ordering::Relaxed);
                let Some(entry) = entries.get(position) else { return others };
                match self.load(top, entry, &mut buffer) {
                    Some(matches_id) => visit(position, Blob { bytes: &buffer, matches_id }),
                    None => others.push(position),
                }
            }
        };
        if entries.len() < SHARED_BATCH {
            return work();
        }
        let (some, more) = downwind_os::join(work, work);
        [some, more].concat()
    }

    /// Fills the buffer and tells whether the content is sure to match its id. A file that cannot
    /// be read is left to the object store, which has it or gives the error.
    fn load(&self, top: &GitFolder, entry: &Entry, buffer: &mut Vec<u8>) -> Option<bool> {
        let listed = self.tree.get(&entry.path).filter(|listed| listed.id == entry.id)?;
        if listed.mode == Mode::Submodule || self.absent.contains(&entry.path) {
            return None;
        }
        let path = top.on_disk(&entry.path);
        buffer.clear();
        // The times are taken after the content, so that they cover an edit made meanwhile.
        let metadata = if listed.mode == Mode::Symlink && path.is_symlink() {
            buffer.extend(fs::read_link(&path).ok()?.as_os_str().as_encoded_bytes());
            fs::symlink_metadata(&path).ok()?
        } else {
            let file = downwind_os::open_without_following(&path).ok()?;
            // `take` spares the two system calls with which a bare file would guess its size.
            (&file).take(u64::MAX).read_to_end(buffer).ok()?;
            file.metadata().ok().filter(Metadata::is_file)?
        };
        Some(
            [FileTime::changed(&metadata), FileTime::modified(&metadata)]
                .into_iter()
                .all(|time| is_safely_before(time.seconds, time.nanoseconds, self.began)),
        )
    }
}

fn is_safely_before(seconds: i64, nanoseconds: i64, moment: SystemTime) -> bool {
    let margin = if nanoseconds == 0 { COARSE_STEP + CLOCK_LAG } else { CLOCK_LAG };
    let stamp = Duration::new(seconds.try_into().unwrap_or(0), nanoseconds.try_into().unwrap_or(0));
    moment.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|moment| stamp + margin < moment)
}

/// What is at a path, without following a link there; `None` if nothing is.
pub(crate) fn inspect(path: &Path) -> Result<Option<Metadata>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match fs::symlink_metadata(path) {
        Ok(metadata) => Ok(Some(metadata)),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        Err(error) => Err(error::unreadable(path, &error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_in_whole_seconds_needs_a_wider_margin() {
        let moment = SystemTime::UNIX_EPOCH + Duration::from_millis(100_500);
        assert!(is_safely_before(100, 470_000_000, moment));
        assert!(!is_safely_before(100, 490_000_000, moment));
        assert!(!is_safely_before(99, 0, moment));
        assert!(is_safely_before(98, 0, moment));
    }
}
