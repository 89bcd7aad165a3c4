//! What is to be observed, and what was.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use downwind_core::repo::NamePatterns;
use downwind_schema::reads::PathState;

use crate::disk::Stamp;

/// What to observe. No path has a link in it.
#[derive(Clone, Debug, Default)]
pub struct TracedPaths {
    /// Only what is in these folders is recorded.
    pub folders: Vec<PathBuf>,
    /// Of those, these are git's own.
    pub git_folders: Vec<PathBuf>,
    /// A process belongs to the first of these that it, or an ancestor, executes.
    pub binaries: Vec<PathBuf>,
    /// The ports and sockets of the services that read none of the folders.
    pub harmless_services: NamePatterns,
}

/// What the processes of one binary did.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The binary as it was when it first started. `None` if it never did.
    pub binary: Option<Stamp>,
    /// What was at each path before the processes changed it. Their own files are left out.
    pub seen: BTreeMap<PathBuf, Seen>,
    /// The paths that the processes made, wrote or removed.
    pub written: BTreeSet<PathBuf>,
    /// Why the processes may have used files that were not seen.
    pub blind_spot: Option<String>,
}

/// The first sight of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seen {
    /// A state that needs no later hashing, such as a listing or an absence.
    Whole(PathState),
    /// A file, whose content is too costly to hash while a test waits.
    File {
        /// Tells later whether the file is still the same.
        stamp: Stamp,
        /// Whether it was opened, and not only asked about or executed.
        is_opened: bool,
    },
}

/// Why nothing can be observed here.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub(crate) String);
