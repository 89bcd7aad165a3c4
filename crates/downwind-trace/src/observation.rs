//! What was observed.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use downwind_schema::reads::PathState;

use crate::disk::Stamp;

/// What came of one trace.
#[derive(Clone, Debug, Default)]
pub struct Traces {
    /// By name. Each includes what was done for every step.
    pub steps: BTreeMap<String, Trace>,
    /// The paths that were written or removed for every step.
    pub prepared: BTreeSet<PathBuf>,
    /// What any process has tried, in a step or not, that cannot work under a trace.
    pub disturbance: Option<String>,
}

/// What the processes of one step did.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The arguments of its first program.
    pub arguments: Vec<OsString>,
    /// What was at each path before the processes changed it. Their own files are left out.
    pub seen: BTreeMap<PathBuf, Seen>,
    /// The paths that the processes made, wrote or removed. Of a folder that they made, only the top.
    pub written: BTreeSet<PathBuf>,
    /// Those of them at which all is their own work. Of the others, they may have changed a part, or nothing.
    pub made: BTreeSet<PathBuf>,
    /// Those of them at which nothing was before.
    pub created: BTreeSet<PathBuf>,
    /// Those of them that one step has left, and that another has then changed or removed.
    pub handed_on: BTreeSet<PathBuf>,
    /// The folders that were there, and that they tried to make.
    pub ensured: BTreeSet<PathBuf>,
    /// The folders that were there, and whose permissions they have set.
    pub permitted: BTreeSet<PathBuf>,
    /// The folders that they made a file in, without making sure first that they were there.
    pub presumed: BTreeSet<PathBuf>,
    /// The folders that were there, and that they tried to remove.
    pub removed: BTreeSet<PathBuf>,
    /// What each file of the checkout held before they first wrote or touched it.
    pub overwritten: BTreeMap<PathBuf, PathState>,
    /// The modification time that each of those had, if it was a plain file.
    pub modified_before: BTreeMap<PathBuf, SystemTime>,
    /// The programs that have readied a path or a port for every step, if they have used that. Each
    /// has its whole command line, and the name of one such thing.
    pub preparers: BTreeMap<Vec<OsString>, String>,
    /// The variables that they asked for by name.
    pub variables: BTreeSet<OsString>,
    /// Those that the C library may have read for them.
    pub libc_variables: BTreeSet<&'static str>,
    /// One of their programs or libraries that can read variables without naming them.
    pub lister: Option<PathBuf>,
    /// Whether any has asked if it has a terminal, or how large that is.
    pub asks_for_terminal: bool,
    /// Whether any has asked where its own program is.
    pub asks_for_own_path: bool,
    /// Their calls of git.
    pub git_calls: BTreeSet<Call>,
    /// Whether any other program has read from a `.git` folder.
    pub reads_git_itself: bool,
    /// The ports of this machine that they tried or opened by number, and how each was served before.
    pub ports: BTreeMap<u16, Served>,
    /// Those that they opened.
    pub bound_ports: BTreeSet<u16>,
    /// The names of the abstract sockets that they opened, and whether each was taken before.
    pub abstract_sockets: BTreeMap<Vec<u8>, bool>,
    /// The services on this machine that they talked to, and that were not observed.
    pub services: BTreeSet<String>,
    /// Why they may have used other files that were not seen.
    pub blind_spot: Option<String>,
    /// What they tried that cannot work under a trace. Their result then says nothing.
    pub disturbance: Option<String>,
}

/// The protocols by which something listens on a port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Served {
    /// It takes connections.
    pub tcp: bool,
    /// It takes datagrams.
    pub udp: bool,
}

/// The arguments of a program, after its own name.
pub type Call = Vec<OsString>;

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

impl Trace {
    /// Whether something may have been at a path that they have written, when they ended.
    pub fn has_left(&self, path: &Path) -> bool {
        self.handed_on.contains(path) || path.symlink_metadata().is_ok()
    }

    /// Adds what was done for every step. What that made, this step need not find.
    #[cfg(target_os = "linux")]
    pub(crate) fn include(&mut self, common: &Self) {
        let is_prepared =
            |path: &PathBuf| path.ancestors().any(|place| common.written.contains(place));
        self.seen.retain(|path, _| !is_prepared(path));
        let bound_ports = std::mem::take(&mut self.bound_ports);
        self.merge(common);
        // A server that was started for every step is no step's own.
        self.bound_ports = bound_ports;
    }

    /// Adds what other processes have done for the same step.
    pub fn merge(&mut self, other: &Self) {
        for (path, &seen) in &other.seen {
            let own = self.seen.entry(path.clone()).or_insert(seen);
            if matches!(own, Seen::Whole(PathState::Folder | PathState::Present)) {
                *own = seen;
            }
        }
        self.written.extend(other.written.iter().cloned());
        self.made.extend(other.made.iter().cloned());
        self.created.extend(other.created.iter().cloned());
        self.handed_on.extend(other.handed_on.iter().cloned());
        self.ensured.extend(other.ensured.iter().cloned());
        self.permitted.extend(other.permitted.iter().cloned());
        self.removed.extend(other.removed.iter().cloned());
        self.overwritten.extend(other.overwritten.clone());
        self.modified_before.extend(other.modified_before.clone());
        self.variables.extend(other.variables.iter().cloned());
        self.libc_variables.extend(&other.libc_variables);
        self.git_calls.extend(other.git_calls.iter().cloned());
        self.asks_for_terminal |= other.asks_for_terminal;
        self.asks_for_own_path |= other.asks_for_own_path;
        self.reads_git_itself |= other.reads_git_itself;
        self.ports.extend(&other.ports);
        self.abstract_sockets.extend(other.abstract_sockets.clone());
        self.bound_ports.extend(&other.bound_ports);
        self.presumed.extend(other.presumed.iter().cloned());
        self.services.extend(other.services.iter().cloned());
        self.preparers.extend(other.preparers.clone());
        self.lister = self.lister.take().or_else(|| other.lister.clone());
        self.blind_spot = self.blind_spot.take().or_else(|| other.blind_spot.clone());
        self.disturbance = self.disturbance.take().or_else(|| other.disturbance.clone());
    }
}
