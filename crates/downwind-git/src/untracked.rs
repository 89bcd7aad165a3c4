//! The files that git neither tracks nor ignores.

use std::ffi::OsString;
use std::fs;

use bstr::ByteSlice;
use downwind_schema::path::RepoPath;

use crate::error::{self, Result};
use crate::repository::{GitFolder, records};

/// Marks a folder as a cache. Cargo puts one in each target folder.
const CACHE_TAG: &str = "CACHEDIR.TAG";

/// Untracked files to treat as ignored, besides those in tagged cache folders.
pub(crate) struct Exclusions {
    pub folders: Vec<RepoPath>,
    pub names: Vec<String>,
}

/// Untracked paths, listed before the index is known.
pub(crate) struct Candidates {
    /// Files, links, and the top folders of nested repositories.
    paths: Vec<RepoPath>,
    /// Folders that were not entered, on the guess that their cache tag is untracked.
    presumed_caches: Vec<RepoPath>,
}

pub(crate) fn list(repository: &GitFolder, exclusions: Option<&Exclusions>) -> Result<Candidates> {
    let presumed_caches =
        if exclusions.is_some() { top_level_caches(repository) } else { Vec::new() };
    Ok(Candidates { paths: walk(repository, exclusions, &presumed_caches)?, presumed_caches })
}

impl Candidates {
    /// The paths that are not excluded.
    pub fn confirm(
        self,
        repository: &GitFolder,
        exclusions: Option<&Exclusions>,
        is_tracked: impl Fn(&RepoPath) -> bool,
    ) -> Result<Vec<RepoPath>> {
        let Self { mut paths, presumed_caches: mut caches } = self;
        let Some(Exclusions { names, .. }) = exclusions else { return Ok(paths) };
        if caches.extract_if(.., |folder| is_tracked(&folder.child(CACHE_TAG))).count() > 0 {
            paths = walk(repository, exclusions, &caches)?;
        }
        let tags = paths.iter().filter(|path| path.file_name() == CACHE_TAG.as_bytes());
        // A stray tag at the top must not hide every new file.
        caches.extend(tags.map(RepoPath::parent).filter(|folder| *folder != repository.prefix));
        paths.retain(|path| {
            !names.iter().any(|name| path.file_name() == name.as_bytes())
                && !caches.iter().any(|folder| path.is_within(folder))
        });
        Ok(paths)
    }
}

/// Tagged folders at the top, where the huge ones usually are. Deeper ones are filtered afterwards.
fn top_level_caches(repository: &GitFolder) -> Vec<RepoPath> {
    let children = fs::read_dir(&repository.root).into_iter().flatten().flatten();
    children
        .filter(|child| child.file_type().is_ok_and(|kind| kind.is_dir()))
        .filter(|child| child.path().join(CACHE_TAG).is_file())
        .map(|child| repository.qualify(child.file_name().as_encoded_bytes()))
        .collect()
}

fn walk(
    repository: &GitFolder,
    exclusions: Option<&Exclusions>,
    caches: &[RepoPath],
) -> Result<Vec<RepoPath>> {
    let folders = exclusions.iter().flat_map(|exclusions| &exclusions.folders).chain(caches);
    let mut patterns = Vec::new();
    for folder in folders.filter(|folder| !folder.is_root()) {
        if repository.prefix.is_within(folder) {
            return Ok(Vec::new());
        }
        patterns.extend(folder.relative_to(&repository.prefix).map(exclude_argument));
    }
    let arguments = ["ls-files", "-z", "--others", "--exclude-standard"];
    let output = repository.git(&arguments).args(patterns).output()?;
    if !output.status.success() {
        return Err(error::failed("ls-files", &output));
    }
    // git only warns about this, and lists the rest.
    if output.stderr.contains_str("could not open directory") {
        return Err(error::unavailable(
            format!("git cannot list the untracked files: {}", error::message(&output)),
            "make the folder readable, or have git ignore it",
        ));
    }
    let path = |record: &[u8]| repository.qualify(record.strip_suffix(b"/").unwrap_or(record));
    Ok(records("ls-files", &output.stdout, 0)?.map(path).collect())
}

/// An ignore pattern for exactly this path, be it a folder or a link to one.
fn exclude_argument(folder: &[u8]) -> OsString {
    let mut argument = b"--exclude=/".to_vec();
    for &byte in folder {
        if b"\\*?[ ".contains(&byte) {
            argument.push(b'\\');
        }
        argument.push(byte);
    }
    downwind_os::path_of_bytes(&argument).into()
}
