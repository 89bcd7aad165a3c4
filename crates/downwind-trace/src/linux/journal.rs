//! What one step's processes have found, apart from what they made themselves.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use downwind_schema::digest::Digest;
use downwind_schema::reads::PathState;
use foldhash::{HashMap, HashSet};
use memchr::memmem::Finder;

use super::calls::Access;
use super::paths::Found;
use crate::disk::{self, Stamp};
use crate::observation::{Seen, Trace};
use crate::scope::Scope;

/// For each path that has been written, the journal whose step did; `None` if there were several.
pub(super) type Writers = HashMap<OsString, Option<usize>>;

#[derive(Default)]
pub(super) struct Journal {
    position: usize,
    pub(super) trace: Trace,
    /// Whether its step begins with a call of rustc or rustdoc.
    pub(super) is_of_compiler: bool,
    /// Whether that builds, and runs no doctests. It then lists the variables that `env!` has read.
    pub(super) is_of_build: bool,
    /// The libraries that its programs are linked to, if one of those can load others.
    pub(super) beside_plugins: Option<HashSet<OsString>>,
    /// All that is now at or below these paths is the processes' own work.
    made: HashSet<OsString>,
    /// How each file was before the processes appended to it. That counts only if they read it later.
    pub(super) appended: HashMap<PathBuf, Seen>,
    /// The looks that are on record, by the path as it was spelt and whether a link at its end was
    /// followed. The loader takes the same ones in every process.
    repeated: HashMap<OsString, Vec<(Access, bool)>>,
}

impl Journal {
    pub(super) fn new(position: usize) -> Self {
        Self { position, ..Self::default() }
    }

    pub(super) fn note_blind_spot(&mut self, cause: impl FnOnce() -> String) {
        self.trace.blind_spot.get_or_insert_with(cause);
    }

    /// Whether the same look has been taken before. What changes in between shows when the step ends.
    pub(super) fn is_repeated(&self, spelling: &OsStr, look: (Access, bool)) -> bool {
        self.repeated.get(spelling).is_some_and(|looks| looks.contains(&look))
    }

    pub(super) fn expect_repeats(&mut self, spelling: &OsStr, look: (Access, bool)) {
        self.repeated.entry(spelling.to_owned()).or_default().push(look);
    }

    /// Takes in an access that is about to happen, given what is at its path. It says whether the
    /// path is the step's own work.
    pub(super) fn note(
        &mut self,
        (path, found): (&Path, &Found),
        access: Access,
        scope: &Scope,
        writers: &mut Writers,
    ) -> io::Result<bool> {
        let position = self.position;
        let is_shared = |place: &Path| {
            writers.get(place.as_os_str()).is_some_and(|writer| *writer != Some(position))
        };
        let is_own = !self.made.is_empty() && {
            let mut places = path.ancestors();
            let maker =
                places.find(|place| self.made.contains(place.as_os_str()) || is_shared(place));
            maker.is_some_and(|place| !is_shared(place))
        };
        if !is_own {
            self.look(path, found, access, scope)?;
        }
        let is_first_change = !access.only_looks() && !self.trace.written.contains(path);
        if is_first_change && !matches!(found, Found::Nothing) && is_shared(path) {
            self.trace.handed_on.insert(path.to_owned());
        }
        match (access, found) {
            (Access::Touch, Found::File(_)) if !is_own => self.keep_state(path, found, scope),
            _ if access.only_looks() => {}
            (Access::Permit, Found::Folder) if !is_own => {
                self.trace.permitted.insert(path.to_owned());
            }
            (Access::Permit, Found::Nothing) => {}
            (Access::Remove | Access::Move, Found::Nothing) => {}
            (_, Found::Folder) if is_own => {}
            (Access::Move, Found::Folder) => {
                self.note_blind_spot(|| format!("it moves the folder {}", path.display()));
            }
            (Access::Remove, Found::Folder) => drop(self.trace.removed.insert(path.to_owned())),
            (_, Found::Folder) => drop(self.trace.ensured.insert(path.to_owned())),
            _ => {
                let writer = writers.entry(path.into()).or_insert(Some(self.position));
                *writer = writer.filter(|&earlier| earlier == self.position);
                if !is_own {
                    self.note_write(path, found, access, scope);
                }
            }
        }
        Ok(is_own)
    }

    fn note_write(&mut self, path: &Path, found: &Found, access: Access, scope: &Scope) {
        // A link may now stand where one of those looks has found nothing.
        if access == Access::Replace {
            let name = Finder::new(path.file_name().unwrap_or_default().as_encoded_bytes());
            self.repeated.retain(|spelling, _| name.find(spelling.as_encoded_bytes()).is_none());
        }
        if self.trace.written.insert(path.to_owned()) {
            self.keep_state(path, found, scope);
        }
        if matches!(found, Found::Nothing) {
            self.trace.created.insert(path.to_owned());
        }
        // Making a file that exists may fail, and leave it as it was.
        if matches!(found, Found::Nothing) && access != Access::Append
            || access == Access::Overwrite
        {
            self.made.insert(path.into());
            self.trace.made.insert(path.to_owned());
        }
    }

    /// Keeps what is at a path of the checkout, before its stamp changes.
    fn keep_state(&mut self, path: &Path, found: &Found, scope: &Scope) {
        let is_source = path.starts_with(&scope.checkout)
            && !scope.unlisted.iter().any(|folder| path.starts_with(folder));
        if is_source && !self.trace.overwritten.contains_key(path) {
            let before = match found {
                Found::Nothing => Some(PathState::Absent),
                Found::Link(target) => Some(disk::link(target)),
                Found::File(file) if file.is_file() => {
                    let time = file.modified().map(|time| (path.to_owned(), time));
                    self.trace.modified_before.extend(time);
                    disk::file_state(path, file).ok()
                }
                _ => None,
            };
            self.trace.overwritten.extend(before.map(|state| (path.to_owned(), state)));
        }
    }

    fn look(
        &mut self,
        path: &Path,
        found: &Found,
        access: Access,
        scope: &Scope,
    ) -> io::Result<()> {
        let earlier = self.trace.seen.get(path).copied();
        let is_opened = !matches!(access, Access::Inspect | Access::Execute);
        let learns_content = !matches!(access, Access::Probe | Access::Replace | Access::Remove);
        let seen = match found {
            Found::Nothing => Seen::Whole(PathState::Absent),
            Found::Folder if access == Access::List => match earlier {
                // Each call of rustc lists all libraries, and the build system knows what is among them.
                _ if self.is_of_compiler && scope.outputs.iter().any(|it| path.starts_with(it)) => {
                    Seen::Whole(PathState::Listing(Digest([0; 32])))
                }
                None | Some(Seen::Whole(PathState::Folder)) => {
                    let is_new = |(file, before): &(&PathBuf, &PathState)| {
                        **before == PathState::Absent && file.parent() == Some(path)
                    };
                    let own = self.trace.overwritten.iter().filter(is_new).map(|(file, _)| file);
                    let unlisted: Vec<PathBuf> = own.chain(&scope.unlisted).cloned().collect();
                    Seen::Whole(disk::listing(path, &unlisted)?)
                }
                Some(earlier) => earlier,
            },
            Found::Folder => Seen::Whole(PathState::Folder),
            Found::Link(target) => Seen::Whole(disk::link(target)),
            Found::File(file) if file.is_file() && learns_content => {
                Seen::File { stamp: Stamp::of(file), is_opened }
            }
            Found::File(_) => Seen::Whole(PathState::Present),
        };
        let may_create =
            matches!(access, Access::Update | Access::Replace | Access::Append | Access::Overwrite);
        if may_create
            && let Some(folder) = path.parent()
            && !self.trace.seen.contains_key(folder)
        {
            self.trace.seen.insert(folder.to_owned(), Seen::Whole(PathState::Folder));
            // A call that makes a folder may be one of several that make those above it too.
            self.trace.presumed.extend((access != Access::Replace).then(|| folder.to_owned()));
        }
        match (access, seen) {
            (Access::Overwrite, Seen::File { .. } | Seen::Whole(PathState::Absent)) => {}
            (Access::Append, Seen::File { .. } | Seen::Whole(PathState::Absent)) => {
                self.appended.entry(path.to_owned()).or_insert(seen);
            }
            _ => {
                let seen = self.appended.get(path).copied().unwrap_or(seen);
                let merged = earlier.map_or(Some(seen), |earlier| self.merged(path, earlier, seen));
                match merged {
                    Some(merged) => drop(self.trace.seen.insert(path.to_owned(), merged)),
                    None => {
                        self.note_blind_spot(|| format!("{} changed while it ran", path.display()))
                    }
                }
            }
        }
        Ok(())
    }

    /// The closer of two sights of one path. `None` if somebody else has changed it in between.
    fn merged(&self, path: &Path, first: Seen, second: Seen) -> Option<Seen> {
        use PathState::{Absent, Folder, Listing, Present};
        Some(match (first, second) {
            _ if first == second => first,
            (Seen::File { stamp, is_opened }, Seen::File { stamp: later, .. })
                if stamp == later =>
            {
                Seen::File { stamp, is_opened: is_opened || first != second }
            }
            (Seen::Whole(Folder), Seen::Whole(Listing(_))) => second,
            (Seen::Whole(Listing(_)), Seen::Whole(Folder)) => first,
            (Seen::File { .. }, Seen::Whole(Present)) => first,
            // Whether an attempt to remove or make it has worked is not known.
            (Seen::Whole(Present), Seen::File { .. }) => second,
            // Who has written it, and whether that matters, is judged when all steps have ended.
            (Seen::File { .. }, Seen::File { .. }) | (Seen::Whole(Absent), Seen::Whole(Folder)) => {
                first
            }
            (Seen::Whole(Folder | Listing(_)), Seen::Whole(Absent))
                if self.trace.removed.contains(path) =>
            {
                first
            }
            _ if self.trace.written.contains(path) => first,
            _ => return None,
        })
    }
}
