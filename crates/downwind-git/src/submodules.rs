//! Repositories inside the checkout: submodules and untracked clones.

use std::collections::BTreeMap;
use std::fs;
use std::sync::{Arc, Mutex, PoisonError};

use downwind_core::repo::ObjectId;
use downwind_schema::path::RepoPath;

use crate::discover::discover;
use crate::error::{self, Result};
use crate::repository::GitFolder;

/// The inner repositories met so far, kept so that their blobs can be read later.
#[derive(Default)]
pub(crate) struct Submodules(Mutex<BTreeMap<RepoPath, Arc<GitFolder>>>);

impl Submodules {
    /// The repository that is checked out at `path` and its current commit, if it is initialised.
    pub fn open(
        &self,
        outer: &GitFolder,
        path: &RepoPath,
    ) -> Result<Option<(Arc<GitFolder>, Option<ObjectId>)>> {
        let folder = outer.on_disk(path);
        let marker = folder.join(".git");
        if crate::disk::inspect(&marker)?.is_none() {
            return Ok(None);
        }
        // Behind a link is some other place's repository, perhaps this very one.
        if fs::canonicalize(&folder).map_err(|error| error::unreadable(&folder, &error))? != folder
        {
            return Ok(None);
        }
        let broken = |detail: &str| {
            error::unavailable(
                format!("the repository at {path} cannot be opened: {detail}"),
                "repair it with `git submodule update --init`, or remove it",
            )
        };
        let (inner, head) =
            discover(&folder, path.clone()).map_err(|error| broken(&error.cause))?;
        if inner.root != folder {
            return Err(broken(&format!("git takes {} for its top folder", inner.root.display())));
        }
        let inner = Arc::new(inner);
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.insert(path.clone(), Arc::clone(&inner));
        Ok(Some((inner, head)))
    }

    /// Each one comes before any that holds it.
    pub fn innermost_first(&self) -> Vec<Arc<GitFolder>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).values().rev().cloned().collect()
    }
}
