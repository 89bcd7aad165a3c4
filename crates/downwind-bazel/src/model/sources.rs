//! From the label of a source file to its content: paths of the tree where it leads there, and a
//! hash of what is on disk where it does not.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use downwind_core::repo::{Entry, Mode};
use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;
use foldhash::HashSet;

use super::disk::{hash_file, sorted_names};
use super::graph::Sources;
use crate::error::Error;
use crate::label::Label;
use crate::query::layout::{DiskLayout, WorkTree};

/// A file up to this size may be a script that a repository rule wrote, with paths in it.
const LARGEST_SCRIPT: u64 = 256 << 10;

/// Follows one source through links and folders.
struct Walk<'a> {
    layout: &'a DiskLayout<'a>,
    sources: Sources,
    outside: Encoder,
    has_left_tree: bool,
    /// Ends a loop of links.
    folders: HashSet<PathBuf>,
    visited_outside: &'a mut Vec<PathBuf>,
}

/// Adds each file and folder that it hashes, and that Bazel did not make, to `visited_outside`.
pub(crate) fn locate(
    layout: &DiskLayout<'_>,
    label: &str,
    visited_outside: &mut Vec<PathBuf>,
) -> Result<Sources, Error> {
    let work_tree = layout.work_tree;
    let Label { repository, package, name } = Label::parse(label);
    let mut sources = Sources::default();
    let path = if repository.is_empty() {
        let path = work_tree.workspace.child(package).join(name).unwrap_or_default();
        // Above it there may be a link, or a submodule that is not checked out.
        let entry = path.ancestors().find_map(|path| work_tree.tree.get(&path));
        sources.tracked.extend(entry.map(|entry| entry.path.clone()));
        if entry.is_some_and(Entry::is_file) {
            return Ok(sources);
        }
        work_tree.on_disk(&path)
    } else {
        let folder = layout.repository(repository).join(package);
        if !folder.is_dir() {
            return Err(Error::Unsupported(format!("the files of {label} are not on disk")));
        }
        folder.join(name)
    };
    let outside = Encoder::new("bazel source");
    let folders = HashSet::default();
    let mut walk =
        Walk { layout, sources, outside, has_left_tree: false, folders, visited_outside };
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
        if self.layout.reaches_checkout(&real) {
            return Err(io::Error::other("it names the checkout by an absolute path"));
        }
        if real.is_dir() && !self.folders.insert(real.clone()) {
            return Ok(());
        }
        let WorkTree { tree, hashes_untracked, .. } = self.layout.work_tree;
        let inside =
            self.layout.inside(&real).filter(|path| !hashes_untracked || tree.contains(path));
        if inside.is_none() && !self.layout.is_made_by_bazel(&real) {
            self.visited_outside.push(real.clone());
        }
        match inside {
            Some(inside) => {
                if real != path {
                    self.hash_outside(inside.as_bytes());
                }
                self.visit_checkout(inside)
            }
            None if real.is_dir() => {
                let names = sorted_names(&real)?;
                self.hash_outside(&names.len().to_le_bytes());
                names.iter().try_for_each(|name| {
                    self.hash_outside(name.as_encoded_bytes());
                    self.visit(&real.join(name))
                })
            }
            None => content(self.layout, &real).map(|digest| self.hash_outside(&digest.0)),
        }
    }

    fn visit_checkout(&mut self, path: RepoPath) -> io::Result<()> {
        let work_tree = self.layout.work_tree;
        if !work_tree.tree.contains(&path) {
            self.visit_links_back(&work_tree.on_disk(&path))?;
            self.sources.untracked.push(path);
            return Ok(());
        }
        let below = &work_tree.tree.entries()[work_tree.tree.below(&path)];
        self.visit_ignored(&path)?;
        self.sources.tracked.push(path);
        let mut links = below.iter().filter(|entry| entry.mode == Mode::Symlink);
        links.try_for_each(|link| self.visit(&work_tree.on_disk(&link.path)))
    }

    /// An ignored folder can link to tracked files, as `node_modules` does to a workspace's packages.
    fn visit_links_back(&mut self, folder: &Path) -> io::Result<()> {
        for name in sorted_names(folder).unwrap_or_default() {
            let path = folder.join(name);
            let Ok(kind) = path.symlink_metadata().map(|metadata| metadata.file_type()) else {
                continue;
            };
            let leads_back = || {
                let inside = path.canonicalize().ok().and_then(|real| self.layout.inside(&real));
                inside.is_some_and(|target| self.layout.work_tree.tree.contains(&target))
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
        let work_tree = self.layout.work_tree;
        if work_tree.tree.get(folder).is_some_and(|entry| entry.mode != Mode::Submodule) {
            return Ok(());
        }
        for name in sorted_names(&work_tree.on_disk(folder)).unwrap_or_default() {
            let child = folder.child(name.as_encoded_bytes());
            let path = work_tree.on_disk(&child);
            let is_output =
                || path.canonicalize().is_ok_and(|real| self.layout.is_made_by_bazel(&real));
            if work_tree.tree.contains(&child) {
                self.visit_ignored(&child)?;
            } else if name != ".git" && !is_output() {
                self.visit(&path)?;
            }
        }
        Ok(())
    }

    fn hash_outside(&mut self, value: &[u8]) {
        self.has_left_tree = true;
        self.outside.bytes(value);
    }
}

fn content(layout: &DiskLayout<'_>, path: &Path) -> io::Result<Digest> {
    let metadata = fs::metadata(path)?;
    let mut encoder = Encoder::new("file");
    encoder.number(downwind_os::is_executable(&metadata).into());
    if metadata.is_file() && metadata.len() <= LARGEST_SCRIPT {
        encoder.bytes(layout.portable(&fs::read(path)?));
    } else if metadata.is_file() {
        encoder.digest(&hash_file(path)?);
    }
    Ok(encoder.finish())
}
