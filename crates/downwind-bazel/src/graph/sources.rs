//! From the label of a source file to its content: paths of the tree where it leads there, and a
//! hash of what is on disk where it does not.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use downwind_core::repo::{Entry, Mode};
use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;
use foldhash::HashSet;

use super::label::Label;
use super::model::Sources;
use super::place::{Place, Site};
use crate::error::Error;

/// A file up to this size may be a script that a repository rule wrote, with paths in it.
const LARGEST_SCRIPT: u64 = 256 << 10;

/// Follows one source through links and folders.
struct Walk<'a> {
    place: &'a Place<'a>,
    sources: Sources,
    outside: Encoder,
    has_left_tree: bool,
    /// Ends a loop of links.
    folders: HashSet<PathBuf>,
    visited_outside: &'a mut Vec<PathBuf>,
}

/// Adds each file and folder that it hashes, and that Bazel did not make, to `visited_outside`.
pub(super) fn locate(
    place: &Place<'_>,
    label: &str,
    visited_outside: &mut Vec<PathBuf>,
) -> Result<Sources, Error> {
    let site = place.site;
    let Label { repository, package, name } = Label::parse(label);
    let mut sources = Sources::default();
    let path = if repository.is_empty() {
        let path = site.workspace.child(package).join(name).unwrap_or_default();
        // Above it there may be a link, or a submodule that is not checked out.
        let entry = path.ancestors().find_map(|path| site.tree.get(&path));
        sources.tracked.extend(entry.map(|entry| entry.path.clone()));
        if entry.is_some_and(Entry::is_file) {
            return Ok(sources);
        }
        site.on_disk(&path)
    } else {
        let folder = place.repository(repository).join(package);
        if !folder.is_dir() {
            return Err(Error::Unsupported(format!("the files of {label} are not on disk")));
        }
        folder.join(name)
    };
    let outside = Encoder::new("bazel source");
    let folders = HashSet::default();
    let mut walk = Walk { place, sources, outside, has_left_tree: false, folders, visited_outside };
    walk.visit(&path)
        .map_err(|error| Error::Unsupported(format!("cannot follow {label}: {error}")))?;
    Ok(Sources { outside: walk.has_left_tree.then(|| walk.outside.finish()), ..walk.sources })
}

impl Walk<'_> {
    fn visit(&mut self, path: &Path) -> io::Result<()> {
        let real = match path.canonicalize() {
            Ok(real) => real,
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(error),
            // It is missing, and its digest changes when it appears.
            Err(_) => return Ok(()),
        };
        if self.place.is_trespass(&real) {
            return Err(io::Error::other("it names the checkout by an absolute path"));
        }
        if real.is_dir() && !self.folders.insert(real.clone()) {
            return Ok(());
        }
        let Site { tree, hashes_untracked, .. } = self.place.site;
        let inside =
            self.place.inside(&real).filter(|path| !hashes_untracked || tree.contains(path));
        if inside.is_none() && !self.place.is_bazels(&real) {
            self.visited_outside.push(real.clone());
        }
        match inside {
            Some(inside) => {
                if real != path {
                    self.note(inside.as_bytes());
                }
                self.visit_checkout(inside)
            }
            None if real.is_dir() => {
                let names = sorted_names(&real)?;
                self.note(&names.len().to_le_bytes());
                names.iter().try_for_each(|name| {
                    self.note(name.as_encoded_bytes());
                    self.visit(&real.join(name))
                })
            }
            None => content(self.place, &real).map(|digest| self.note(&digest.0)),
        }
    }

    fn visit_checkout(&mut self, path: RepoPath) -> io::Result<()> {
        let site = self.place.site;
        if !site.tree.contains(&path) {
            self.visit_links_back(&site.on_disk(&path))?;
            self.sources.untracked.push(path);
            return Ok(());
        }
        let below = &site.tree.entries()[site.tree.below(&path)];
        self.visit_ignored(&path)?;
        self.sources.tracked.push(path);
        let mut links = below.iter().filter(|entry| entry.mode == Mode::Symlink);
        links.try_for_each(|link| self.visit(&site.on_disk(&link.path)))
    }

    /// An ignored folder can link to tracked files, as `node_modules` does to a workspace's packages.
    fn visit_links_back(&mut self, folder: &Path) -> io::Result<()> {
        for name in sorted_names(folder).unwrap_or_default() {
            let path = folder.join(name);
            let Ok(kind) = path.symlink_metadata().map(|it| it.file_type()) else { continue };
            let leads_back = || {
                let inside = path.canonicalize().ok().and_then(|real| self.place.inside(&real));
                inside.is_some_and(|it| self.place.site.tree.contains(&it))
            };
            if kind.is_dir() {
                self.visit_links_back(&path)?;
            } else if kind.is_symlink() && leads_back() {
                self.visit(&path)?;
            }
        }
        Ok(())
    }

    /// Bazel takes all that is in a folder, whatever git thinks of it.
    fn visit_ignored(&mut self, folder: &RepoPath) -> io::Result<()> {
        let site = self.place.site;
        if site.tree.get(folder).is_some_and(|entry| entry.mode != Mode::Submodule) {
            return Ok(());
        }
        for name in sorted_names(&site.on_disk(folder)).unwrap_or_default() {
            let child = folder.child(name.as_encoded_bytes());
            let path = site.on_disk(&child);
            let is_output = || path.canonicalize().is_ok_and(|real| self.place.is_bazels(&real));
            if site.tree.contains(&child) {
                self.visit_ignored(&child)?;
            } else if name != ".git" && !is_output() {
                self.visit(&path)?;
            }
        }
        Ok(())
    }

    fn note(&mut self, value: &[u8]) {
        self.has_left_tree = true;
        self.outside.bytes(value);
    }
}

pub(super) fn sorted_names(folder: &Path) -> io::Result<Vec<OsString>> {
    let names = fs::read_dir(folder)?.map(|child| Ok(child?.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

fn content(place: &Place<'_>, path: &Path) -> io::Result<Digest> {
    let metadata = fs::metadata(path)?;
    let mut encoder = Encoder::new("file");
    encoder.number(downwind_os::is_executable(&metadata).into());
    if metadata.is_file() && metadata.len() <= LARGEST_SCRIPT {
        encoder.bytes(place.portable(&fs::read(path)?));
    } else if metadata.is_file() {
        encoder.digest(&hash_file(path)?);
    }
    Ok(encoder.finish())
}

pub(super) fn hash_file(path: &Path) -> io::Result<Digest> {
    let mut hasher = blake3::Hasher::new();
    Ok(Digest(hasher.update_reader(File::open(path)?)?.finalize().into()))
}

impl Sources {
    pub(super) fn add(&mut self, other: &Self) {
        self.tracked.extend_from_slice(&other.tracked);
        self.untracked.extend_from_slice(&other.untracked);
        other.outside.iter().for_each(|digest| self.add_outside(digest));
    }

    pub(super) fn add_outside(&mut self, digest: &Digest) {
        let earlier = self.outside.unwrap_or_default();
        self.outside = Some(Encoder::new("outside").digest(&earlier).digest(digest).finish());
    }
}
