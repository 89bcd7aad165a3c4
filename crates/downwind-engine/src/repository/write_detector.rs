//! Notices files that are written during a run, even if their content is then put back.

use std::fs;
use std::path::PathBuf;

use downwind_core::graph::Snapshot;
use downwind_os::FileStamp;
use downwind_schema::path::RepoPath;

use super::revision::Repository;
use super::untracked::untracked_files;

/// A file's change time, which no program can set, and its identity.
type Stamp = Option<FileStamp>;

/// What each input was when a run began.
#[derive(Default)]
pub(crate) struct WriteDetector {
    files: Vec<(RepoPath, PathBuf, Stamp)>,
    /// What changed between the snapshot and the stamps.
    early: Vec<RepoPath>,
}

impl WriteDetector {
    pub(crate) fn start(repository: &dyn Repository, snapshot: &Snapshot) -> Self {
        let tree = snapshot.tree();
        let tracked = tree
            .entries()
            .iter()
            .map(|entry| (entry.path.clone(), repository.on_disk(&entry.path)));
        let untracked = snapshot.unversioned().iter().flat_map(|path| {
            untracked_files(&repository.on_disk(path))
                .unwrap_or_default()
                .into_iter()
                .map(|file| (path.clone(), file))
        });
        let stamped = |(path, file): (RepoPath, PathBuf)| {
            let stamp = stamp(&file);
            (path, file, stamp)
        };
        let files = tracked.chain(untracked).map(stamped).collect();
        let early = match repository.head(None) {
            Ok(now) => {
                now.tree.changes_since(tree).into_iter().map(|(path, _)| path.clone()).collect()
            }
            Err(_) => tree.entries().iter().map(|entry| entry.path.clone()).collect(),
        };
        Self { files, early }
    }

    /// The files that have been written since the snapshot.
    pub(crate) fn written(&self) -> Vec<RepoPath> {
        let changed = self.files.iter().filter(|(_, file, before)| stamp(file) != *before);
        changed.map(|(path, ..)| path).chain(&self.early).cloned().collect()
    }
}

fn stamp(file: &std::path::Path) -> Stamp {
    // A submodule's folder changes whenever something is built in it.
    let metadata = fs::symlink_metadata(file).ok().filter(|metadata| !metadata.is_dir())?;
    Some(FileStamp::of(&metadata))
}
