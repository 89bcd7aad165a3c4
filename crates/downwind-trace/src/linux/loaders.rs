//! What the loader of each starting program is told to preload.
//!
//! Cargo puts four folders on the loader's path, and glibc tries each, and up to fourteen folders in
//! each, before it takes the system's library. Those calls are most of what a short process is held
//! up for. So a program that starts again in the same step is given the libraries that its first
//! loader found, in the same order. That search is on record already.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::lineage::Owner;
use super::programs::is_c_library;
use crate::scope::Launch;

/// The loader itself, which is never searched for.
const LOADER: &str = "ld-linux";
const UNWINDER: &str = "libgcc_s.so.1";
const SYSTEM_FOLDERS: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];

/// All that decides what a loader finds.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Start {
    owner: Owner,
    program: PathBuf,
    variables: Vec<Vec<u8>>,
}

struct Search {
    start: Start,
    /// By name, each with its path once the loader has opened one.
    libraries: Vec<(String, Option<PathBuf>)>,
}

#[derive(Default)]
pub(super) struct Loaders {
    /// The processes whose loader is to be given the recorder, each with its libraries.
    waiting: HashMap<u32, Vec<PathBuf>>,
    /// By process.
    searches: HashMap<u32, Search>,
    found: HashMap<Start, HashMap<String, PathBuf>>,
}

impl Loaders {
    /// The process is about to become another program.
    pub(super) fn forget(&mut self, process: u32) {
        self.waiting.remove(&process);
        self.searches.remove(&process);
    }

    /// The process is about to start a program that takes the recorder, and needs these libraries.
    pub(super) fn expect(
        &mut self,
        process: u32,
        owner: Owner,
        launch: &dyn Launch,
        needed: &[String],
    ) {
        let names: Vec<&String> = needed.iter().filter(|name| !name.starts_with(LOADER)).collect();
        // A test may put any other library in its path between two starts.
        let is_runtime = |name: &&String| *name == UNWINDER || is_c_library(name.as_bytes());
        let mut paths = None;
        if !names.is_empty() && names.iter().all(is_runtime) {
            let is_for_loader =
                |entry: &&Vec<u8>| entry.starts_with(b"LD_") || entry.starts_with(b"GLIBC_");
            let variables = launch.variables().iter().filter(is_for_loader).cloned().collect();
            let start = Start { owner, program: launch.program().to_owned(), variables };
            paths = self.found.get(&start).and_then(|found| {
                names.iter().map(|name| found.get(*name).cloned()).collect::<Option<Vec<_>>>()
            });
            if paths.is_none() {
                let libraries = names.into_iter().map(|name| (name.clone(), None)).collect();
                self.searches.insert(process, Search { start, libraries });
            }
        }
        self.waiting.insert(process, paths.unwrap_or_default());
    }

    /// Whether the loader of a process has yet to read its list.
    pub(super) fn is_waiting(&self, process: u32) -> bool {
        self.waiting.contains_key(&process)
    }

    /// The libraries for the list that a loader is about to read. `None` if it gets no list.
    pub(super) fn take_libraries(&mut self, process: u32) -> Option<Vec<PathBuf>> {
        self.waiting.remove(&process)
    }

    /// Whether the loader of a process is searching for a library with this path's name.
    pub(super) fn is_sought(&self, process: u32, path: &Path) -> bool {
        let mut libraries = self.searches.get(&process).into_iter().flat_map(|it| &it.libraries);
        libraries.any(|(name, _)| path.ends_with(name))
    }

    /// The loader is about to open such a file, and it is there.
    pub(super) fn note_opened(&mut self, process: u32, path: &Path) {
        let Some(search) = self.searches.get_mut(&process) else { return };
        for (name, found) in &mut search.libraries {
            if found.is_none() && path.ends_with(&*name) {
                *found = Some(path.to_owned());
                if SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder)) {
                    let known = self.found.entry(search.start.clone()).or_default();
                    known.insert(name.clone(), path.to_owned());
                }
            }
        }
        if search.libraries.iter().all(|(_, found)| found.is_some()) {
            self.searches.remove(&process);
        }
    }
}
