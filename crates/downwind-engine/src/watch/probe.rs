//! Tells what an input is now.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bstr::ByteSlice;
use downwind_core::repo::{Entry, Mode, Tree};
use downwind_core::step::ABSENT;
use downwind_os::Terminals;
use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;
use downwind_schema::reads::PathState;
use downwind_schema::steps::{InputKind, Look};
use downwind_trace::{Served, Stamp};
use foldhash::{HashMap, HashSet};
use walkdir::WalkDir;

use super::places::LOADER_CACHE;
use super::variables::{Variables, without_checkout};
use crate::ports::CiJob;
use crate::repository::Repository;
use crate::storage::Memo;

/// Past this, hashing a file would cost more than a skip saves.
const LARGEST_FILE: u64 = 2 << 30;
/// The same for what a step leaves in a temporary folder.
const LARGEST_SCRATCH_FILE: u64 = 16 << 20;
const MOST_SCRATCH_FILES: usize = 10_000;
/// Within this time of a write, a file system may give the next write the same change time.
const COARSEST_CLOCK: Duration = Duration::from_secs(2);

/// Looks at the disk, the repository and the variables.
pub(super) struct Probe<'a> {
    pub(super) repository: &'a dyn Repository,
    pub(super) tree: &'a Tree,
    pub(super) ci: &'a dyn CiJob,
    pub(super) variables: Variables,
    pub(super) terminals: Terminals,
    /// What is left out of listings, since it comes and goes with builds and clones.
    pub(super) unlisted: Vec<PathBuf>,
    /// The hashes of files, from earlier runs.
    pub(super) memo: &'a Memo,
    /// Those of this run, which also has files that were written a moment ago.
    pub(super) hashed: RefCell<HashMap<(PathBuf, Stamp), PathState>>,
    /// The links among the repository's files.
    pub(super) links: OnceCell<HashSet<PathBuf>>,
    pub(super) loader_cache: OnceCell<Vec<u8>>,
    pub(super) served_ports: OnceCell<BTreeMap<u16, Served>>,
}

/// The state of an input at which a trace has found this.
pub(super) fn state_of(found: PathState) -> Digest {
    match found {
        PathState::Absent => ABSENT,
        PathState::Folder => Digest::of("kind", "folder"),
        PathState::Present => Digest::of("kind", "file"),
        PathState::Listing(digest)
        | PathState::Link(digest)
        | PathState::File(digest)
        | PathState::Program(digest) => digest,
    }
}

/// The state of an input that is only true or false.
pub(super) fn state_of_fact(is_true: bool) -> Digest {
    state_of(if is_true { PathState::Present } else { PathState::Absent })
}

pub(super) fn state_of_port(served: Served) -> Digest {
    match served {
        Served { tcp: false, udp: false } => ABSENT,
        Served { tcp, udp } => Digest::of("served", [u8::from(tcp), u8::from(udp)]),
    }
}

impl Probe<'_> {
    /// Of anything that needs no folder of the build system. `None` if it cannot be told.
    pub(super) fn state(&self, input: &InputKind) -> Option<Digest> {
        match input {
            InputKind::Path(..) | InputKind::OutputPlaces | InputKind::Products(_) => None,
            InputKind::Above(name) => {
                let above = self.repository.root().ancestors().skip(1);
                let places = above.map(|folder| folder.join(downwind_os::path_of_bytes(name)));
                Some(self.of_places(places.filter(|place| place.symlink_metadata().is_ok())))
            }
            InputKind::Program(name) => {
                // A relative folder holds other programs for each working folder.
                let is_hit = |place: &PathBuf| {
                    place.is_relative()
                        || place
                            .metadata()
                            .is_ok_and(|file| file.is_file() && downwind_os::is_executable(&file))
                };
                let folders = self.variables.paths("PATH").into_iter();
                let hits: Vec<PathBuf> = folders
                    .map(|folder| folder.join(downwind_os::path_of_bytes(name)))
                    .filter(is_hit)
                    .collect();
                let count = hits
                    .iter()
                    .position(|hit| hit.is_absolute())
                    .map_or(hits.len(), |first| first + 1);
                Some(self.of_places(hits.into_iter().take(count)))
            }
            InputKind::Library(name) => {
                // The cache ends with the path of every library, each as a C string.
                let cache =
                    self.loader_cache.get_or_init(|| fs::read(LOADER_CACHE).unwrap_or_default());
                let ending = [b"/", &name[..], b"\0"].concat();
                let paths = cache.find_iter(&ending).map(|at| {
                    let start = cache[..at].rfind_byte(0).map_or(0, |end| end + 1);
                    downwind_os::path_of_bytes(&cache[start..at]).to_owned()
                });
                Some(self.of_places(paths))
            }
            InputKind::Generated(path) => {
                Some(state_of_fact(self.tree.contains(&RepoPath::new(path))))
            }
            InputKind::LeftOutput(_)
            | InputKind::Claim(_)
            | InputKind::OfferedLibrary(_)
            | InputKind::Provided(_)
            | InputKind::Borrowed(_) => Some(ABSENT),
            InputKind::Vacancy(name) => {
                let (left, path) = name.split_once_str(" ")?;
                let now = self.tree_digest(downwind_os::path_of_bytes(path));
                Some(state_of_fact(
                    now.is_some_and(|now| now == ABSENT || now.to_string().as_bytes() == left),
                ))
            }
            InputKind::Writable(path) => {
                let path = downwind_os::path_of_bytes(path);
                let can_open = || fs::File::options().write(true).open(path).is_ok();
                Some(state_of_fact(
                    path.metadata().map_or(true, |found| found.is_file() && can_open()),
                ))
            }
            InputKind::Port(name) if let Some(name) = name.strip_prefix(b"@") => {
                Some(state_of_fact(downwind_trace::is_abstract_socket_bound(name)))
            }
            InputKind::Port(number) => {
                let port = number.to_str().ok()?.parse().ok()?;
                let ports = self.served_ports.get_or_init(downwind_trace::served_ports);
                Some(state_of_port(ports.get(&port).copied().unwrap_or_default()))
            }
            InputKind::Terminal => {
                let Terminals { input, output, errors } = self.terminals;
                let mut encoder = Encoder::new("terminals");
                for width in [input, output, errors] {
                    encoder.list(width.map(u16::to_le_bytes).as_slice());
                }
                Some(encoder.finish())
            }
            InputKind::Permissions(name) => {
                let folder = self.repository.root().join(downwind_os::path_of_bytes(name));
                Some(folder.metadata().map_or(ABSENT, |folder| {
                    Digest::of("permissions", [downwind_os::notable_permissions(&folder)])
                }))
            }
            InputKind::Repository(part) => self.repository.state(part).ok(),
            InputKind::Variable(name) => {
                Some(self.variables.digests.get(&*name.to_str_lossy()).copied().unwrap_or(ABSENT))
            }
            InputKind::VariableNames => Some(
                Encoder::new("variables")
                    .list(&self.listed_variables().collect::<Vec<_>>())
                    .finish(),
            ),
        }
    }

    /// Covers the names at and below a path, and the content of its small files. `None` if there are too many.
    pub(super) fn tree_digest(&self, path: &Path) -> Option<Digest> {
        if path.symlink_metadata().is_err() {
            return Some(ABSENT);
        }
        let mut encoder = Encoder::new("tree");
        let entries = WalkDir::new(path).follow_root_links(false).sort_by_file_name();
        for (count, entry) in entries.into_iter().flatten().enumerate() {
            if count == MOST_SCRATCH_FILES {
                return None;
            }
            encoder.bytes(entry.path().as_os_str().as_encoded_bytes());
            match entry.metadata().ok().filter(|file| file.is_file()).map(|file| file.len()) {
                Some(size) if size > LARGEST_SCRATCH_FILE => encoder.number(size),
                _ => encoder.digest(&self.state_at(entry.path(), Look::Content)?),
            };
        }
        Some(encoder.finish())
    }

    /// The variables on which code depends that can list them all.
    pub(super) fn listed_variables(&self) -> impl Iterator<Item = &String> {
        self.variables.digests.keys().filter(|name| !self.ci.is_per_job(name))
    }

    fn of_places(&self, places: impl Iterator<Item = PathBuf>) -> Digest {
        let mut places = places.peekable();
        if places.peek().is_none() {
            return ABSENT;
        }
        let mut encoder = Encoder::new("places");
        for place in places {
            encoder.list(&without_checkout(
                place.as_os_str().as_encoded_bytes(),
                self.repository.root(),
            ));
        }
        encoder.finish()
    }

    /// Of a path. What this user may not look at is as good as absent to a step.
    pub(super) fn state_at(&self, path: &Path, look: Look) -> Option<Digest> {
        let state = self.state_of_end(path, look)?;
        // A watch gives real paths. A step that comes through a link finds other folders above its own.
        Some(if self.is_behind_link(path) {
            Encoder::new("behind a link").digest(&state).finish()
        } else {
            state
        })
    }

    /// Whether a path leads through a link of the repository.
    fn is_behind_link(&self, path: &Path) -> bool {
        let links = self.links.get_or_init(|| {
            let links = self.tree.entries().iter().filter(|entry| entry.mode == Mode::Symlink);
            let on_disk = |entry: &Entry| {
                self.repository.root().join(downwind_os::path_of_bytes(entry.path.as_bytes()))
            };
            links.map(on_disk).collect()
        });
        !links.is_empty() && path.ancestors().skip(1).any(|folder| links.contains(folder))
    }

    fn state_of_end(&self, path: &Path, look: Look) -> Option<Digest> {
        let metadata = match fs::symlink_metadata(path) {
            Ok(metadata) => metadata,
            Err(error) => {
                return match error.kind() {
                    ErrorKind::NotFound | ErrorKind::PermissionDenied => Some(ABSENT),
                    ErrorKind::NotADirectory => Some(Digest::of("kind", "below a file")),
                    _ => None,
                };
            }
        };
        let found = match look {
            Look::Entries if metadata.is_dir() => downwind_trace::listing(path, &self.unlisted),
            Look::Content if metadata.is_file() => self.content(path, &metadata),
            _ if metadata.is_file() && downwind_os::is_executable(&metadata) => {
                return Some(Digest::of("kind", "program"));
            }
            _ => downwind_trace::found_at(path, &PathState::Link(ABSENT)),
        };
        match found {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                Some(Digest::of("kind", "unreadable"))
            }
            found => found.ok().map(state_of),
        }
    }

    fn content(&self, path: &Path, metadata: &Metadata) -> io::Result<PathState> {
        let stamp = Stamp::of(metadata);
        let key =
            [path.as_os_str().as_encoded_bytes(), &stamp.0.map(u64::to_le_bytes).concat()].concat();
        let known = self
            .memo
            .get(&key)
            .or_else(|| self.hashed.borrow().get(&(path.to_owned(), stamp)).copied());
        if let Some(state) = known {
            return Ok(state);
        } else if metadata.len() > LARGEST_FILE {
            return Err(ErrorKind::FileTooLarge.into());
        }
        let changed = Duration::from_secs(
            downwind_os::FileTime::changed(metadata).seconds.try_into().unwrap_or_default(),
        );
        let is_settled = SystemTime::UNIX_EPOCH + changed + COARSEST_CLOCK < SystemTime::now();
        let state = downwind_trace::file_state(path, metadata)?;
        if Stamp::at(path) != Some(stamp) {
            return Err(ErrorKind::Interrupted.into());
        } else if is_settled {
            self.memo.put(&key, &state);
        } else {
            self.hashed.borrow_mut().insert((path.to_owned(), stamp), state);
        }
        Ok(state)
    }
}
