//! What Cargo has built from sources that can change.

use std::fs;
use std::path::{Path, PathBuf};

use downwind_os::{FileIdentity, FileTime};
use downwind_schema::ids::Suite;
use downwind_schema::steps::StepId;

use crate::graph::Part;
use crate::workspace::Package;

/// One thing that Cargo built, or found built, for a package of the repository.
pub(crate) struct Output<'a> {
    pub(crate) package: &'a Package,
    pub(crate) package_id: String,
    pub(crate) part: Part,
    pub(crate) files: Vec<PathBuf>,
}

/// The files of one call of rustc or of a build script, for any package whose sources are local.
#[derive(Clone)]
pub(crate) struct Product {
    pub(crate) package_id: String,
    pub(crate) source: Source,
    pub(crate) kind: ProductKind,
    /// The step that makes it.
    pub(crate) step: StepId,
    pub(crate) is_macro: bool,
    /// As they were when Cargo announced them.
    pub(crate) files: Vec<(PathBuf, Option<FileVersion>)>,
    pub(crate) is_fresh: bool,
}

/// One thing that Cargo built, or found built, from its own copy of a release or a commit.
pub(crate) struct Download {
    pub(crate) package_id: String,
    pub(crate) files: Vec<PathBuf>,
    pub(crate) is_macro: bool,
    pub(crate) is_fresh: bool,
}

/// What a product is made from.
#[derive(Clone, PartialEq)]
pub(crate) enum Source {
    /// The key of a node of the snapshot.
    Node(String),
    /// The folder of a crate that is vendored, or that the repository does not hold.
    Folder(PathBuf),
}

#[derive(Clone, PartialEq)]
pub(crate) enum ProductKind {
    BuildScript,
    /// Its one file is the marker of the run.
    ScriptRun,
    Library,
    /// A library that any test can load.
    SharedLibrary,
    /// A binary or an example, which any test can start.
    Program,
    Test(Suite),
}

/// Tells one build of a file from another. Unlike the change time, it survives a new hard link.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct FileVersion {
    pub(super) inode: u64,
    pub(crate) modified: FileTime,
    pub(crate) size: u64,
}

impl FileVersion {
    pub(crate) fn at(file: &Path) -> Option<Self> {
        let metadata = fs::metadata(file).ok()?;
        let modified = FileTime::modified(&metadata);
        Some(Self { inode: FileIdentity::of(&metadata).inode, modified, size: metadata.len() })
    }
}

impl Product {
    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        self.files.iter().map(|(path, _)| path.clone()).collect()
    }
}

/// A package's name and version, as the graph labels a third-party crate.
pub(crate) fn title(package_id: &str) -> String {
    let (name, version) = name_and_version(package_id);
    format!("{name} {version}")
}

/// The name and version in a package id. That is `URL#NAME@VERSION`, or `URL#VERSION` if the URL's
/// path ends in the name, or before Cargo 1.77 `NAME VERSION (URL)`.
pub(crate) fn name_and_version(id: &str) -> (&str, &str) {
    let mut words = id.split(' ');
    if let (Some(name), Some(version)) = (words.next(), words.next()) {
        return (name, version);
    }
    let (url, fragment) = id.rsplit_once('#').unwrap_or_default();
    let in_url = url.split('?').next().and_then(|path| path.rsplit('/').next());
    fragment.split_once('@').unwrap_or((in_url.unwrap_or_default(), fragment))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_package_id_gives_name_and_version() {
        for id in [
            "path+file:///w/other#a@1.2.3",
            "git+https://example.test/a?branch=b#1.2.3",
            "a 1.2.3 (path+file:///w/other)",
        ] {
            assert_eq!(name_and_version(id), ("a", "1.2.3"));
        }
    }
}
