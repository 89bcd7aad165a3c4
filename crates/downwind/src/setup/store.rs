//! Where results and caches are kept.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use downwind_engine::failure::Failure;
use downwind_engine::ports::{Events, Store, StoreLocation};
use downwind_engine::repository::with_real_folder;
use downwind_engine::storage::{GuardedStore, Outbox};
use downwind_git::Git;
use downwind_schema::digest::Digest;
use downwind_store::Address;
use etcetera::BaseStrategy;

use super::signals::ProcessSignals;
use crate::args::Global;

/// The store that the user has named, or else the repository's own.
#[derive(Clone)]
pub(crate) struct ChosenStore {
    /// An error if none is named, and there is no repository or no cache folder.
    pub(crate) address: Result<Address, Failure>,
    is_named: bool,
}

impl ChosenStore {
    pub(crate) fn new(global: &Global, git: Result<&Git, &Failure>) -> Result<Self, Failure> {
        Ok(match named_store(global)? {
            Some(address) => Self { address: Ok(address), is_named: true },
            None => Self {
                address: git.map_err(Failure::clone).and_then(default_store),
                is_named: false,
            },
        })
    }

    /// The file that the user has named, if it is not there.
    pub(crate) fn missing_file(&self) -> Option<&Path> {
        match &self.address {
            Ok(Address::File(path)) if self.is_named && !path.exists() => Some(path),
            _ => None,
        }
    }

    pub(crate) fn guarded(&self, limit: Duration, events: Arc<dyn Events>) -> GuardedStore {
        let outbox = self.address.as_ref().ok().and_then(outbox);
        GuardedStore::new(Arc::new(self.clone()), outbox, limit, events, Arc::new(ProcessSignals))
    }
}

impl StoreLocation for ChosenStore {
    fn open(&self) -> Result<Box<dyn Store>, Failure> {
        self.address.as_ref().map_err(Failure::clone)?.open()
    }

    fn may_hold_records(&self) -> bool {
        match &self.address {
            Ok(Address::File(path)) => path.exists(),
            address => address.is_ok(),
        }
    }

    fn is_shared(&self) -> bool {
        self.is_named
    }
}

/// The store that an argument or the environment names.
pub(crate) fn named_store(global: &Global) -> Result<Option<Address>, Failure> {
    match &global.store {
        Some(text) if !text.is_empty() => Ok(Some(Address::new(text, &global.starting_folder()?))),
        _ => Ok(None),
    }
}

fn default_store(git: &Git) -> Result<Address, Failure> {
    let folder = repository_cache_folder(git).ok_or_else(|| {
        Failure::usage(
            "there is no cache folder for the store",
            "set HOME, or name a file with `--store`",
        )
    })?;
    Ok(Address::File(folder.join("store.sqlite")))
}

/// Where the failures that a store has not taken yet are kept. All checkouts share it.
fn outbox(address: &Address) -> Option<Outbox> {
    let name = match address {
        Address::File(path) => {
            with_real_folder(path).unwrap_or_else(|| path.clone()).display().to_string()
        }
        Address::Unusable(..) => return None,
        _ => address.to_string(),
    };
    let name = Digest::of("store", name);
    Some(Outbox::new(user_cache_folder()?.join(format!("undelivered/{name:.16}"))))
}

/// One folder for all worktrees of a repository.
pub(super) fn repository_cache_folder(git: &Git) -> Option<PathBuf> {
    let name = Digest::of("repository", git.common_dir().as_os_str().as_encoded_bytes());
    Some(user_cache_folder()?.join(format!("{name:.16}")))
}

pub(super) fn user_cache_folder() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("downwind"))
}
