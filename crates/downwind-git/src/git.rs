//! A checkout as a [`Repository`].

use std::collections::BTreeSet;
use std::path::Path;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use downwind_core::repo::limits::Limit;
use downwind_core::repo::{Entry, ObjectId, Tree};
use downwind_engine::failure::Failure;
use downwind_engine::repository::StateReads;
use downwind_engine::repository::{Base, Checkout, Repository, Revision, Visit};
use downwind_schema::digest::Digest;
use downwind_schema::path::RepoPath;

use crate::discover::discover;
use crate::disk::Listing;
use crate::repository::GitFolder;
use crate::shared_history;
use crate::submodules::Submodules;
use crate::untracked::{self, Exclusions};
use crate::{base, blobs, commit, error, index, names, worktree};
use crate::{state, state_reads};

/// Past this many blobs, listing the working tree to read them from disk beats inflating them.
const WORTH_LISTING: usize = 200;

/// A git checkout.
pub struct Git {
    repository: GitFolder,
    submodules: Submodules,
    exclusions: Option<Exclusions>,
    latest: Mutex<Latest>,
}

/// What was last seen of the things that can change during a run.
struct Latest {
    checked_out: Option<ObjectId>,
    listing: Option<Arc<Listing>>,
}

impl Git {
    /// Opens the checkout that holds the folder `start`. `GIT_DIR` and its kin are disregarded.
    pub fn open(start: &Path) -> Result<Git, Failure> {
        let (repository, checked_out) = discover(start, RepoPath::root())?;
        let latest = Mutex::new(Latest { checked_out, listing: None });
        Ok(Git { repository, submodules: Submodules::default(), exclusions: None, latest })
    }

    /// Leaves untracked files out of the working tree, as if git ignored them: all below `folders`,
    /// any called one of `names`, and all below a folder that holds an untracked `CACHEDIR.TAG`.
    /// Tracked files always stay, and the root never counts as such a folder.
    #[must_use]
    pub fn without_untracked(self, folders: Vec<RepoPath>, names: Vec<String>) -> Git {
        Git { exclusions: Some(Exclusions { folders, names }), ..self }
    }

    /// The canonical path of the git folder that all linked worktrees share.
    pub fn common_dir(&self) -> &Path {
        &self.repository.common_dir
    }

    fn latest(&self) -> MutexGuard<'_, Latest> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn commit_of_checkout(&self) -> Result<ObjectId, Failure> {
        self.checked_out().ok_or_else(|| {
            error::unavailable(
                "this branch has no commits yet, so there is nothing to compare with",
                "make a first commit",
            )
        })
    }

    fn list_working_tree(&self, repository: &GitFolder) -> Result<Arc<Listing>, Failure> {
        let listing = worktree::list(repository, &self.submodules, self.exclusions.as_ref())?;
        Ok(Arc::clone(self.latest().listing.insert(Arc::new(listing))))
    }

    fn working_tree(&self) -> Result<Revision, Failure> {
        // The first listing follows `open` at once. By a later one, there may be a new commit.
        if self.latest().listing.is_some() {
            let [commit] = names::resolve(&self.repository, ["HEAD"])?;
            self.latest().checked_out = commit;
        }
        let (listing, evidence_lost) = match self.list_working_tree(&self.repository) {
            // The disk alone still shows the targets, so that all of them can run.
            Err(failure) if index::list(&self.repository).is_err() => {
                let unindexed = GitFolder { ignores_index: true, ..self.repository.clone() };
                (self.list_working_tree(&unindexed).map_err(|_| failure.clone())?, Some(failure))
            }
            listing => (listing?, None),
        };
        let checkout = if listing.absent.is_empty() { Checkout::Full } else { Checkout::Sparse };
        Ok(Revision {
            tree: Arc::clone(&listing.tree),
            commit: self.checked_out(),
            checkout,
            evidence_lost,
        })
    }

    fn revision(&self, commit: ObjectId) -> Result<Revision, Failure> {
        let tree = Tree::new(commit::list(&self.repository, &self.submodules, commit)?);
        Ok(Revision {
            tree: Arc::new(tree),
            commit: Some(commit),
            checkout: Checkout::Absent,
            evidence_lost: None,
        })
    }

    fn read_entries(
        &self,
        limit: Option<Limit>,
        entries: &[&Entry],
        visit: &Visit<'_>,
    ) -> Result<(), Failure> {
        let mut listing = self.latest().listing.clone();
        if listing.is_none() && entries.len() > WORTH_LISTING {
            // Only a short cut: without it, the object store serves everything.
            listing = self.list_working_tree(&self.repository).ok();
        }
        let not_on_disk = match listing {
            Some(listing) => listing.read(&self.repository, entries, visit),
            None => (0..entries.len()).collect(),
        };
        let inner = self.submodules.innermost_first();
        let repositories: Vec<_> =
            inner.iter().map(Arc::as_ref).chain([&self.repository]).collect();
        blobs::read(&repositories, entries, not_on_disk, limit, visit)
    }
}

impl Repository for Git {
    fn state_folders(&self) -> Vec<PathBuf> {
        state::folders(&self.repository)
    }

    fn state_parts(&self, reads: &StateReads<'_>) -> BTreeSet<Vec<u8>> {
        state_reads::parts(reads, self.branch().as_deref())
    }

    fn state(&self, part: &[u8]) -> Result<Digest, Failure> {
        state::value(&self.repository, part)
    }

    fn files_named(&self, name: &str) -> Result<Vec<RepoPath>, Failure> {
        let repository = &self.repository;
        let exclusions = self.exclusions.as_ref();
        let (candidates, tracked) = downwind_os::join(
            || untracked::list(repository, exclusions),
            || index::list(repository),
        );
        let mut paths: Vec<_> = tracked?.into_iter().map(|tracked| tracked.entry.path).collect();
        let is_tracked = |path: &RepoPath| paths.binary_search(path).is_ok();
        paths.extend(candidates?.confirm(repository, exclusions, is_tracked)?);
        paths.retain(|path| path.file_name() == name.as_bytes());
        paths.sort();
        Ok(paths)
    }

    fn branch(&self) -> Option<String> {
        let output = self.repository.git(&["symbolic-ref", "--quiet", "HEAD"]).stdout().ok()?;
        Some(String::from_utf8_lossy(&output).strip_prefix("refs/heads/")?.trim_end().to_owned())
    }

    fn default_branch(&self) -> Option<String> {
        let name = names::default_branch(&self.repository).ok()?.name;
        Some(name.split_once('/').map_or(&*name, |(_, branch)| branch).to_owned())
    }

    fn root(&self) -> &Path {
        &self.repository.root
    }

    fn checked_out(&self) -> Option<ObjectId> {
        self.latest().checked_out
    }

    fn head(&self, name: Option<&str>) -> Result<Revision, Failure> {
        match name {
            Some(name) => self.revision(names::head(&self.repository, name)?),
            None => self.working_tree(),
        }
    }

    fn base(&self, name: Option<&str>, head: Option<&str>) -> Result<Base, Failure> {
        let head = match head {
            Some(name) => names::head(&self.repository, name)?,
            None => self.commit_of_checkout()?,
        };
        let (base, deepened) = base::find(&self.repository, name, head)?;
        Ok(Base { name: base.name, revision: self.revision(base.commit)?, deepened })
    }

    fn exact_base(&self, name: &str) -> Result<Base, Failure> {
        let (base, deepened) =
            base::find_exact(&self.repository, name, self.commit_of_checkout()?)?;
        Ok(Base { name: base.name, revision: self.revision(base.commit)?, deepened })
    }

    fn share_history(&self, folder: &Path, commit: Option<ObjectId>) -> Result<(), Failure> {
        shared_history::init(&self.repository, folder, commit)
    }

    fn first_parents(&self, commit: ObjectId, most: usize) -> Result<Vec<ObjectId>, Failure> {
        let call = self.repository.git(&["rev-list", "--first-parent"]);
        call.args([format!("--max-count={most}"), commit.to_string()]).ids()
    }

    fn read(&self, entries: &[&Entry], visit: &Visit<'_>) -> Result<(), Failure> {
        self.read_entries(None, entries, visit)
    }

    fn read_within(
        &self,
        limit: Limit,
        entries: &[&Entry],
        visit: &Visit<'_>,
    ) -> Result<(), Failure> {
        self.read_entries(Some(limit), entries, visit)
    }
}
