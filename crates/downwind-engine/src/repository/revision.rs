//! Where trees and file contents come from.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use downwind_core::repo::limits::Limit;
use downwind_core::repo::{Entry, ObjectId, Tree};
use downwind_schema::digest::Digest;
use downwind_schema::path::RepoPath;

use crate::failure::Failure;

/// A version-controlled repository. No method changes its checkout, index or branches.
pub trait Repository: Sync {
    /// The canonical path of the checkout's top folder.
    fn root(&self) -> &Path;

    /// The commit that is checked out, unless the repository has none yet.
    fn checked_out(&self) -> Option<ObjectId>;

    /// The files of the revision `name`, or of the working tree as it is now.
    fn head(&self, name: Option<&str>) -> Result<Revision, Failure>;

    /// The merge base of `name`, or of the default branch, and the head.
    fn base(&self, name: Option<&str>, head: Option<&str>) -> Result<Base, Failure>;

    /// The revision `name` as a base, whether or not the head descends from it.
    fn exact_base(&self, name: &str) -> Result<Base, Failure>;

    /// Makes a folder that holds the files of `commit` a repository of its own, with this one's
    /// history and names. The scripts there can then ask about it.
    fn share_history(&self, folder: &Path, commit: Option<ObjectId>) -> Result<(), Failure>;

    /// A commit and its first parents, newest first, as far as the clone has them.
    fn first_parents(&self, commit: ObjectId, most: usize) -> Result<Vec<ObjectId>, Failure>;

    /// Hands the content of each entry to `visit`, with its index in `entries`, in any order and
    /// from several threads. A link's content is its target. It is an error if one is missing.
    fn read(&self, entries: &[&Entry], visit: &Visit<'_>) -> Result<(), Failure>;

    /// Like [`Repository::read`], but it may fail rather than hold stored content that is past `limit`.
    fn read_within(
        &self,
        limit: Limit,
        entries: &[&Entry],
        visit: &Visit<'_>,
    ) -> Result<(), Failure>;

    /// The branch that is checked out, such as `main`; `None` if the head is detached.
    fn branch(&self) -> Option<String>;

    /// The name of the default branch, such as `main`, without that of its remote.
    fn default_branch(&self) -> Option<String>;

    /// The tracked and untracked files with this file name, sorted, outside submodules.
    fn files_named(&self, name: &str) -> Result<Vec<RepoPath>, Failure>;

    /// The folders in which the repository keeps its own state. The checkout's own comes first.
    fn state_folders(&self) -> Vec<PathBuf>;

    /// The parts of that state on which a step depends that has looked into those folders.
    fn state_parts(&self, reads: &StateReads<'_>) -> BTreeSet<Vec<u8>>;

    /// The value of such a part now. It is the same in every clone that would tell a step the same.
    fn state(&self, part: &[u8]) -> Result<Digest, Failure>;

    /// The repository path of a place on disk, if that is in the checkout.
    fn inside(&self, path: &Path) -> Option<RepoPath> {
        RepoPath::root().join(path.strip_prefix(self.root()).ok()?.as_os_str().as_encoded_bytes())
    }

    /// Where a repository path is on disk.
    fn on_disk(&self, path: &RepoPath) -> PathBuf {
        self.root().join(bstr::ByteSlice::to_path_lossy(path.as_bytes()))
    }
}

/// A step's looks into the folders of the repository's own state.
#[derive(Debug)]
pub struct StateReads<'a> {
    /// Each path from the top of its folder, and whether more was learned than that something is there.
    pub paths: Vec<(&'a [u8], bool)>,
    /// The arguments of each of the step's calls of git.
    pub calls: &'a BTreeSet<Vec<OsString>>,
    /// Whether another program has looked too.
    pub has_other_reader: bool,
}

/// Receives file contents from [`Repository::read`].
pub type Visit<'a> = dyn Fn(usize, Blob<'_>) + Sync + 'a;

/// The content of one entry.
#[derive(Clone, Copy, Debug)]
pub struct Blob<'a> {
    /// The content. A checkout's filters, such as line-ending conversion, may have been applied.
    pub bytes: &'a [u8],
    /// False if the file may have been edited since it was listed. Nothing derived from such
    /// content may be remembered under the entry's id.
    pub matches_id: bool,
}

/// The files of a commit or of the working tree.
#[derive(Clone, Debug)]
pub struct Revision {
    /// The files.
    pub tree: Arc<Tree>,
    /// The commit; for the working tree, the one that is checked out.
    pub commit: Option<ObjectId>,
    /// How much of the tree is on disk.
    pub checkout: Checkout,
    /// Why the tree may lack files. Nothing can then be proved about it.
    pub evidence_lost: Option<Failure>,
}

/// How much of a revision is on disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checkout {
    /// It is the working tree, with every file present.
    Full,
    /// It is the working tree, and some files are known from the index alone.
    Sparse,
    /// It is a commit.
    Absent,
}

/// The revision that the head is compared with.
#[derive(Clone, Debug)]
pub struct Base {
    /// The name that resolved, such as `origin/main`.
    pub name: String,
    /// The merge base of that name and the head.
    pub revision: Revision,
    /// Whether history had to be fetched to find it.
    pub deepened: bool,
}
