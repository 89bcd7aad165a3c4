//! Locks Cargo's folders for a whole unit, and lets the unit's jobs share that lock.

use std::any::Any;
use std::sync::{Arc, PoisonError};

use downwind_engine::backend::{Purpose, Stop};
use downwind_engine::repository::Revision;

use crate::args::CargoArgs;
use crate::cargo::Cargo;
use crate::error::Error;
use crate::model::Side;
use crate::outputs::folder_lock::FolderLock;
use crate::outputs::folders::Folders;
use crate::tool;
use crate::unit_call::UnitCall;
use crate::workspace::Workspace;

/// `None` if there is nothing to lock, or if Cargo cannot say where its folders are. The unit's
/// first job then meets the same problem, and reports it.
pub(crate) fn lock_outputs(
    cargo: &Cargo<'_>,
    head: &Revision,
    purpose: Purpose<'_>,
) -> Result<Option<Box<dyn Any>>, Error> {
    let workspace = Side::load(cargo, head)?.workspace;
    let unit = cargo.settings.call(&workspace, purpose)?;
    let lock = if matches!(purpose, Purpose::Tests(_)) && unit.members.is_empty() {
        let lock = lock_for_commands(cargo, &workspace, &unit).map(Arc::new);
        let mut held = cargo.commands_lock.lock().unwrap_or_else(PoisonError::into_inner);
        *held = lock.as_ref().map(Arc::downgrade).unwrap_or_default();
        lock
    } else {
        match lock_for_builds(cargo, &workspace, &unit) {
            Ok(lock) => lock.ok(),
            Err(Error::Cargo { .. } | Error::Process(_)) => None,
            Err(error) => return Err(error),
        }
    };
    Ok(lock.map(|lock| Box::new(lock) as Box<dyn Any>))
}

/// The lock that the engine holds for the current unit, or else a new one.
pub(crate) fn lock_for_builds(
    cargo: &Cargo<'_>,
    workspace: &Workspace,
    unit: &UnitCall<'_>,
) -> Result<Result<Arc<FolderLock>, Stop>, Error> {
    let mut held = cargo.held_lock.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(lock) = held.upgrade() {
        return Ok(Ok(lock));
    }
    let folders = Folders::ask(&cargo.folder(workspace), &unit.args, &unit.env)?;
    let of_commands = cargo.commands_lock.lock().unwrap_or_else(PoisonError::into_inner).upgrade();
    let progress = |line: &str| cargo.progress(line);
    let lock = FolderLock::acquire_beside(of_commands.as_deref(), folders, &progress).map(Arc::new);
    if let Ok(lock) = &lock {
        *held = Arc::downgrade(lock);
    }
    Ok(lock)
}

/// A unit without crates may still build and start programs in its commands. Those do not get
/// downwind's arguments for Cargo, so config alone tells their target folder.
fn lock_for_commands(
    cargo: &Cargo<'_>,
    workspace: &Workspace,
    unit: &UnitCall<'_>,
) -> Option<FolderLock> {
    let folder = cargo.folder(workspace);
    let config = tool::config(&folder, &unit.env, &CargoArgs::default()).ok()?;
    // No other checkout shares a default folder that is not there, so none is made just for a lock.
    let target = match config.build.target_dir {
        Some(configured) => folder.join(configured),
        None => folder.join("target").canonicalize().ok()?,
    };
    let folders = Folders { build: target.clone(), target };
    FolderLock::acquire(folders, &|line| cargo.progress(line)).ok()
}

/// Cargo's folders. It is asked for them only if no lock has them already.
pub(crate) fn folders(
    cargo: &Cargo<'_>,
    workspace: &Workspace,
    unit: &UnitCall<'_>,
) -> Result<Folders, Error> {
    match cargo.held_lock.lock().unwrap_or_else(PoisonError::into_inner).upgrade() {
        Some(lock) => Ok(lock.folders.clone()),
        None => Folders::ask(&cargo.folder(workspace), &unit.args, &unit.env),
    }
}
