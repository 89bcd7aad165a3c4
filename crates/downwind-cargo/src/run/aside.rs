//! Keeps files out of the tests' sight for the length of a job.
//!
//! They may be another project's or the user's, so they are moved and put back, never deleted.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use downwind_trace::Trace;

use super::folders::Folders;
use super::places::Places;
use super::{layout, leftovers};

const ASIDE: &str = "downwind/aside";

/// Puts everything back when it is dropped. Needs the lock on the folders.
pub(super) struct Aside<'a> {
    folders: &'a Folders,
    /// Where each file was.
    pub(super) moved: Vec<PathBuf>,
}

impl<'a> Aside<'a> {
    /// First puts back what a killed run has left aside.
    pub(super) fn new(folders: &'a Folders) -> Self {
        put_back(folders);
        Self { folders, moved: Vec::new() }
    }

    pub(super) fn take(&mut self, path: &Path) -> io::Result<()> {
        let mut roots = self.folders.all().into_iter();
        let place =
            roots.find_map(|root| Some(root.join(ASIDE).join(path.strip_prefix(root).ok()?)));
        let place = place.ok_or(io::ErrorKind::InvalidInput)?;
        fs::create_dir_all(place.with_file_name(""))?;
        fs::rename(path, place)?;
        self.moved.push(path.to_owned());
        Ok(())
    }
}

impl Drop for Aside<'_> {
    fn drop(&mut self) {
        put_back(self.folders);
    }
}

/// A later job will not find the temporary files of this one. So a binary that writes one which
/// another binary uses must not be skipped for its reads.
pub(super) fn mark_providers(places: &Places, traces: &mut [Trace]) {
    let is_temporary = |path: &&PathBuf| {
        places.name(path).is_some_and(|(prefix, inside)| {
            !prefix.is_empty() && inside.iter().take(2).any(|name| name == "tmp")
        })
    };
    for writer in 0..traces.len() {
        let is_used_by_another = |path: &PathBuf| {
            let mut others = traces.iter().enumerate().filter(|(reader, _)| *reader != writer);
            others.any(|(_, other)| other.seen.contains_key(path) && !other.written.contains(path))
        };
        if traces[writer].written.iter().filter(is_temporary).any(is_used_by_another) {
            let cause = "another test binary uses what it leaves in CARGO_TARGET_TMPDIR";
            traces[writer].blind_spot.get_or_insert_with(|| cause.to_owned());
        }
    }
}

fn put_back(folders: &Folders) {
    for root in folders.all() {
        merge(&root.join(ASIDE), root);
    }
}

/// A file that has been written anew stays, as it would have replaced the old one.
fn merge(from: &Path, to: &Path) {
    for old in layout::entries(from) {
        let place = to.join(old.file_name().unwrap_or_default());
        let is_folder = fs::symlink_metadata(&old).is_ok_and(|old| old.is_dir());
        if fs::symlink_metadata(&place).is_err() {
            let _ = fs::rename(&old, &place);
        } else if !is_folder {
            let _ = fs::remove_file(&old);
        } else if place.is_dir() {
            merge(&old, &place);
        } else {
            leftovers::remove_tree(&old);
        }
    }
    let _ = fs::remove_dir(from);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_killed_run_left_aside_is_put_back_under_what_is_newer() {
        let root = tempfile::tempdir().unwrap();
        let folders = Folders { target: root.path().into(), build: root.path().into() };
        let out = root.path().join("tmp/out");
        fs::create_dir_all(&out).unwrap();
        fs::write(out.join("notes"), "mine").unwrap();
        fs::write(out.join("report"), "old").unwrap();

        let mut aside = Aside::new(&folders);
        aside.take(&out).unwrap();
        fs::create_dir(&out).unwrap();
        fs::write(out.join("report"), "new").unwrap();
        std::mem::forget(aside);
        let _next = Aside::new(&folders);

        assert_eq!(fs::read_to_string(out.join("notes")).unwrap(), "mine");
        assert_eq!(fs::read_to_string(out.join("report")).unwrap(), "new");
        assert!(!root.path().join(ASIDE).exists());
    }
}
