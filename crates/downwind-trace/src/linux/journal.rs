//! What one binary's processes have found, apart from what they made themselves.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use downwind_schema::reads::PathState;
use foldhash::{HashMap, HashSet};

use super::calls::Access;
use crate::disk;
use crate::disk::Stamp;
use crate::observation::{Seen, Trace};

/// For each path that has been written, the binary that did; `None` if there were several.
pub(super) type Writers = HashMap<PathBuf, Option<usize>>;

#[derive(Default)]
pub(super) struct Journal {
    position: usize,
    pub(super) trace: Trace,
    /// All that is now at or below these paths is the processes' own work.
    made: HashSet<PathBuf>,
    /// Folders that the processes may have removed.
    maybe_removed: HashSet<PathBuf>,
    /// How each file was before the processes appended to it. That counts only if they read it later.
    appended: HashMap<PathBuf, Seen>,
}

impl Journal {
    /// For the binary at this position.
    pub(super) fn new(position: usize) -> Self {
        Self { position, ..Self::default() }
    }

    pub(super) fn note_blind_spot(&mut self, cause: impl FnOnce() -> String) {
        self.trace.blind_spot.get_or_insert_with(cause);
    }

    pub(super) fn has_missed(&self, path: &Path) -> bool {
        self.trace.seen.get(path) == Some(&Seen::Whole(PathState::Absent))
    }

    /// Takes in an access that is about to happen, given what is at its path.
    pub(super) fn note(
        &mut self,
        path: &Path,
        metadata: Option<&Metadata>,
        access: Access,
        writers: &mut Writers,
    ) -> io::Result<()> {
        let is_shared =
            |place: &Path| writers.get(place).is_some_and(|writer| *writer != Some(self.position));
        let maker = path.ancestors().find(|place| self.made.contains(*place) || is_shared(place));
        let is_own = maker.is_some_and(|place| !is_shared(place));
        let is_folder = metadata.is_some_and(Metadata::is_dir);
        if !is_own {
            self.look(path, metadata, access)?;
            if access == Access::Move && is_folder {
                self.note_blind_spot(|| format!("it moves the folder {}", path.display()));
            }
        }
        if access == Access::Replace && is_folder {
            self.maybe_removed.insert(path.to_owned());
        }
        let writes = match access {
            Access::Inspect | Access::Execute | Access::Read | Access::List => false,
            // Making a folder that exists is no more than a question.
            _ => !is_folder,
        };
        if writes {
            let writer = writers.entry(path.to_owned()).or_insert(Some(self.position));
            *writer = writer.filter(|&earlier| earlier == self.position);
            if !is_own {
                self.trace.written.insert(path.to_owned());
            }
            // Making a file that exists may fail, and leave it as it was.
            if !is_own
                && (metadata.is_none() && access != Access::Append || access == Access::Overwrite)
            {
                self.made.insert(path.to_owned());
            }
        }
        Ok(())
    }

    fn look(&mut self, path: &Path, metadata: Option<&Metadata>, access: Access) -> io::Result<()> {
        let earlier = self.trace.seen.get(path).copied();
        let is_opened = !matches!(access, Access::Inspect | Access::Execute);
        let seen = match metadata {
            None => Seen::Whole(PathState::Absent),
            Some(file) if file.is_dir() && access == Access::List => match earlier {
                None | Some(Seen::Whole(PathState::Folder)) => Seen::Whole(disk::listing(path)?),
                Some(earlier) => earlier,
            },
            Some(file) if file.is_dir() => Seen::Whole(PathState::Folder),
            Some(_) if access == Access::Replace => Seen::Whole(PathState::Present),
            Some(file) if file.is_symlink() => Seen::Whole(disk::link(&fs::read_link(path)?)),
            Some(file) if file.is_file() => Seen::File { stamp: Stamp::of(file), is_opened },
            Some(_) => Seen::Whole(PathState::Present),
        };
        let may_create =
            matches!(access, Access::Update | Access::Replace | Access::Append | Access::Overwrite);
        if may_create && let Some(folder) = path.parent() {
            self.trace.seen.entry(folder.to_owned()).or_insert(Seen::Whole(PathState::Folder));
        }
        match (access, seen) {
            (Access::Overwrite, Seen::File { .. } | Seen::Whole(PathState::Absent)) => {}
            (Access::Append, Seen::File { .. } | Seen::Whole(PathState::Absent)) => {
                self.appended.entry(path.to_owned()).or_insert(seen);
            }
            _ => {
                let seen = self.appended.get(path).copied().unwrap_or(seen);
                let Some(merged) =
                    earlier.map_or(Some(seen), |earlier| self.merged(path, earlier, seen))
                else {
                    self.note_blind_spot(|| format!("{} changed while it ran", path.display()));
                    return Ok(());
                };
                self.trace.seen.insert(path.to_owned(), merged);
            }
        }
        Ok(())
    }

    /// The closer of two sights of one path. `None` if somebody else has changed it in between.
    fn merged(&self, path: &Path, first: Seen, second: Seen) -> Option<Seen> {
        use PathState::{Absent, Folder, Link, Listing, Present};
        Some(match (first, second) {
            _ if first == second => first,
            (Seen::File { stamp, is_opened }, Seen::File { stamp: later, .. })
                if stamp == later =>
            {
                Seen::File { stamp, is_opened: is_opened || first != second }
            }
            (Seen::Whole(Folder), Seen::Whole(Listing(_))) => second,
            (Seen::Whole(Listing(_)), Seen::Whole(Folder)) => first,
            (Seen::File { .. } | Seen::Whole(Link(_)), Seen::Whole(Present)) => first,
            // Whether an attempt to remove or make it has worked is not known.
            (Seen::Whole(Present), Seen::File { .. } | Seen::Whole(Link(_))) => second,
            (Seen::Whole(Folder | Listing(_)), Seen::Whole(Absent))
                if self.maybe_removed.contains(path) =>
            {
                first
            }
            _ if self.trace.written.contains(path) => first,
            _ => return None,
        })
    }
}
