//! Observes which files each test binary and its children use, on Linux and without privileges.
//!
//! This crate is internal to downwind and has no stable interface.
//!
//! A seccomp filter holds up each system call that names a path until a thread here has seen what
//! is at that path. The call then goes on unchanged.

mod disk;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod unsupported;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use downwind_core::repo::NamePatterns;
use downwind_schema::reads::PathState;

pub use disk::{Stamp, found_at};
#[cfg(target_os = "linux")]
pub use linux::{check, run_as_keeper, trace};
#[cfg(not(target_os = "linux"))]
pub use unsupported::{check, run_as_keeper, trace};

/// What to observe. No path has a link in it.
#[derive(Clone, Debug, Default)]
pub struct Watched {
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
    /// What was at each path before they changed it. What they made themselves is left out.
    pub seen: BTreeMap<PathBuf, Seen>,
    /// What they made, wrote or removed.
    pub written: BTreeSet<PathBuf>,
    /// Why they may have used more than that.
    pub blind_spot: Option<String>,
}

/// The first sight of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seen {
    /// This is all that matters of it.
    Whole(PathState),
    /// A file, whose content is too costly to hash while a test waits.
    File {
        /// Tells whether it is still the same.
        stamp: Stamp,
        /// Whether it was opened, and not only asked about or executed.
        is_opened: bool,
    },
}

/// Why nothing can be observed here.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(String);
