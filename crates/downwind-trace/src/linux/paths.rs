//! Follows a path as the kernel will for a thread.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock};

use foldhash::HashSet;

use crate::disk;

/// The kernel's own limit.
const MOST_LINKS: usize = 40;

/// What is at a path.
#[derive(Clone)]
pub(super) enum Found {
    Nothing,
    Folder,
    /// A symbolic link with this target.
    Link(PathBuf),
    /// A plain file, a device, a socket or a pipe.
    File(Metadata),
}

/// Where a path ends, and what else decides that.
pub(super) struct Route {
    /// The links that it follows, and the folders that it leaves by `..`.
    pub(super) turns: Vec<(PathBuf, Found)>,
    /// Where it ends, or the first place that it cannot get past.
    pub(super) end: PathBuf,
    pub(super) found: Found,
    /// Whether it got to its last name.
    pub(super) is_complete: bool,
}

/// Remembers the folders that paths have led through, so that a path costs one call and not one
/// for each of its names.
#[derive(Default)]
pub(super) struct PathFollower {
    folders: RwLock<HashSet<OsString>>,
}

impl Route {
    /// Of the plain file at its end, if there is one.
    pub(super) fn file(&self) -> Option<&Metadata> {
        match &self.found {
            Found::File(metadata) if self.is_complete && metadata.is_file() => Some(metadata),
            _ => None,
        }
    }
}

impl PathFollower {
    /// `path` is absolute.
    pub(super) fn follow(&self, thread: u32, path: &Path, follows_last: bool) -> io::Result<Route> {
        let text = path.as_os_str().as_bytes();
        let follows_last = follows_last || text.ends_with(b"/") || text.ends_with(b"/.");
        let mut pending = names_backwards(path);
        let mut links = 0;
        let mut route =
            Route { turns: Vec::new(), end: "/".into(), found: Found::Folder, is_complete: true };
        while let Some(name) = pending.pop() {
            if name == ".." {
                route.turns.push((route.end.clone(), Found::Folder));
                route.end.pop();
                continue;
            }
            if (name == "self" || name == "thread-self") && route.end.as_os_str() == "/proc" {
                route.end.push(thread.to_string());
            } else {
                route.end.push(name);
            }
            let is_last = pending.is_empty();
            match self.look(&route.end, is_last)? {
                Found::Folder => {}
                Found::Link(target) if links < MOST_LINKS && (follows_last || !is_last) => {
                    pending.extend(names_backwards(&target));
                    let link = route.end.clone();
                    if target.is_absolute() {
                        route.end = "/".into();
                    } else {
                        route.end.pop();
                    }
                    route.turns.push((link, Found::Link(target)));
                    links += 1;
                }
                found => {
                    route.found = found;
                    route.is_complete = is_last;
                    break;
                }
            }
        }
        Ok(route)
    }

    /// Must be called before a folder is removed or moved, since a link may take its place.
    pub(super) fn forget(&self, folder: &Path) {
        let mut folders = self.folders.write().unwrap_or_else(PoisonError::into_inner);
        if folders.remove(folder.as_os_str())
            && fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
        {
            folders.retain(|known| !Path::new(known).starts_with(folder));
        }
    }

    fn look(&self, path: &Path, is_last: bool) -> io::Result<Found> {
        let is_known = || {
            self.folders.read().unwrap_or_else(PoisonError::into_inner).contains(path.as_os_str())
        };
        if !is_last && is_known() {
            return Ok(Found::Folder);
        }
        let metadata = match disk::metadata(path) {
            // The caller cannot get past the folder above either.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => None,
            metadata => metadata?,
        };
        let found = match metadata {
            None => Found::Nothing,
            Some(metadata) if metadata.is_dir() => Found::Folder,
            Some(metadata) if metadata.is_symlink() => match fs::read_link(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Found::Nothing,
                target => Found::Link(target?),
            },
            Some(metadata) => Found::File(metadata),
        };
        if matches!(found, Found::Folder) != is_known() {
            let mut folders = self.folders.write().unwrap_or_else(PoisonError::into_inner);
            if matches!(found, Found::Folder) {
                folders.insert(path.into());
            } else {
                folders.remove(path.as_os_str());
            }
        }
        Ok(found)
    }
}

fn names_backwards(path: &Path) -> Vec<OsString> {
    let names = path.as_os_str().as_bytes().rsplit(|&byte| byte == b'/');
    names
        .filter(|name| !matches!(*name, b"" | b"."))
        .map(|name| OsStr::from_bytes(name).into())
        .collect()
}
