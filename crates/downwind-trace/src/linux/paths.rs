//! Follows a path as the kernel will for a thread.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use rustix::io::Errno;

use crate::disk;

/// The kernel's own limit.
const MOST_LINKS: usize = 40;

/// Where a path ends, and what else decides that.
pub(super) struct Route {
    /// The links that it follows, and the folders that it leaves by `..`.
    pub(super) turns: Vec<(PathBuf, Metadata)>,
    /// Where it ends, or the first place that it cannot get past.
    pub(super) end: PathBuf,
    /// What is there.
    pub(super) metadata: Option<Metadata>,
    /// Whether it got to its last name.
    pub(super) is_complete: bool,
}

/// What one call tells of an absolute path, where following it takes one for each name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum QuickCheck {
    /// It leads where its text says, and something is there.
    Present,
    /// It meets no link before one of its names is missing.
    Missing,
    /// It may lead anywhere.
    Unsure,
}

pub(super) fn quick_check(path: &Path) -> QuickCheck {
    let text = path.as_os_str().as_encoded_bytes();
    if text.split(|&byte| byte == b'/').any(|name| name == b".." || name == b"proc") {
        return QuickCheck::Unsure;
    }
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    match openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
        Ok(_) => QuickCheck::Present,
        Err(Errno::NOENT) => QuickCheck::Missing,
        Err(_) => QuickCheck::Unsure,
    }
}

/// The route of a path that [`quick_check`] has found.
pub(super) fn straight(path: &Path) -> io::Result<Route> {
    let end: PathBuf = path.components().collect();
    Ok(Route { turns: Vec::new(), metadata: disk::metadata(&end)?, end, is_complete: true })
}

pub(super) fn follow(thread: u32, path: &Path, follows_last: bool) -> io::Result<Route> {
    let names = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
    let ending = path.as_os_str().as_encoded_bytes();
    let follows_last = follows_last || ending.ends_with(b"/") || ending.ends_with(b"/.");
    let mut pending = names(path);
    let mut links = 0;
    let mut route = Route { turns: Vec::new(), end: "/".into(), metadata: None, is_complete: true };
    while let Some(name) = pending.pop() {
        if name == ".." {
            route
                .turns
                .extend(disk::metadata(&route.end)?.map(|metadata| (route.end.clone(), metadata)));
            route.end.pop();
            route.metadata = disk::metadata(&route.end)?;
            continue;
        }
        if route.end == Path::new("/proc") && (name == "self" || name == "thread-self") {
            route.end.push(thread.to_string());
        } else if name != "." {
            route.end.push(name);
        }
        route.metadata = disk::metadata(&route.end)?;
        let is_followed = |metadata: &mut Metadata| {
            metadata.is_symlink() && (follows_last || !pending.is_empty())
        };
        if let Some(link) =
            route.metadata.take_if(|metadata| links < MOST_LINKS && is_followed(metadata))
        {
            pending.extend(names(&fs::read_link(&route.end)?));
            route.turns.push((route.end.clone(), link));
            route.end.pop();
            links += 1;
        } else if !route.metadata.as_ref().is_some_and(Metadata::is_dir) {
            route.is_complete = pending.is_empty();
            break;
        }
    }
    Ok(route)
}
