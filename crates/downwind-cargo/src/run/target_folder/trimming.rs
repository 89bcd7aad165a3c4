//! Removes from Cargo's folders what the next build would not use.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use downwind_core::graph::Unit;
use downwind_engine::backend::{Purpose, Trimmed};
use downwind_engine::repository::Revision;
use downwind_os::FileIdentity;
use foldhash::HashSet;
use walkdir::WalkDir;

use super::{locking, stale_programs, used_units};
use crate::cargo::Cargo;
use crate::error::Error;
use crate::model::Side;
use crate::outputs::disk::{self, entries};
use crate::outputs::fingerprints::UnitFolders;
use crate::outputs::folders::Folders;
use crate::outputs::layout::{self, Originals};
use crate::resolve::Lockfile;

/// Only what is provably Cargo's goes, and only in the profiles that downwind has built in.
pub(crate) fn trim(cargo: &Cargo<'_>, head: &Revision) -> Result<Trimmed, Error> {
    let side = Side::load(cargo, head)?;
    let workspace = &side.workspace;
    let unit = cargo.settings.call(workspace, Purpose::Tests(&Unit::catch_all()))?;
    let Ok(lock) = locking::lock_for_builds(cargo, workspace, &unit)? else {
        return Err(downwind_os::Error::Cancelled.into());
    };
    let folders = &lock.folders;
    let before = size(folders);
    let locked = locked_crates(&side)?;
    let used =
        used_units::hashes(folders, |title| locked.as_ref().is_none_or(|all| all.contains(title)));
    let is_built_in = |profile: &PathBuf| {
        let profile = folders.in_build_folder(profile).unwrap_or_else(|| profile.clone());
        UnitFolders::all(&profile).iter().any(|unit| used.contains(&unit.hash))
    };
    let mut originals = Originals::new(folders);
    let mut unused = Vec::new();
    for profile in stale_programs::profile_folders(folders).into_iter().filter(is_built_in) {
        unused.extend(unused_in(&profile, &used));
        // Cargo links these again, and an archive may hold each link as a file of its own.
        let plainly_named = entries(&profile).chain(entries(&profile.join("examples")));
        unused.extend(plainly_named.filter(|file| originals.of(file).is_some()));
        unused.push(profile.join("incremental"));
    }
    unused.iter().for_each(|path| disk::remove(path));

    let kept_bytes = size(folders);
    Ok(Trimmed {
        folder: folders.target.clone(),
        removed_bytes: before.saturating_sub(kept_bytes),
        kept_bytes,
    })
}

/// The name and version of each crate in the lockfile, if there is one.
fn locked_crates(side: &Side<'_>) -> Result<Option<HashSet<String>>, Error> {
    let Some(text) = side.lockfile_text(side)? else { return Ok(None) };
    let packages = Lockfile::parse(&side.workspace.lockfile(), &text)?.packages;
    Ok(Some(
        packages.iter().map(|package| format!("{} {}", package.name, package.version)).collect(),
    ))
}

/// The files and folders of the units that are not `used`.
fn unused_in(profile: &Path, used: &BTreeSet<String>) -> Vec<PathBuf> {
    let of_packages =
        entries(&profile.join("build")).filter(|folder| layout::hash(folder).is_none());
    let places = [".fingerprint", "build", "deps", "examples"].map(|name| profile.join(name));
    let is_unused = |path: &PathBuf| {
        let hash = layout::unit_hash(Path::new(layout::file_name(path)));
        hash.is_some_and(|hash| !used.contains(hash))
    };
    places
        .into_iter()
        .chain(of_packages)
        .flat_map(|place| entries(&place))
        .filter(is_unused)
        .collect()
}

/// A file with several names counts once.
fn size(folders: &Folders) -> u64 {
    let mut seen = HashSet::default();
    let entries = folders.all().into_iter().flat_map(WalkDir::new).flatten();
    let files = entries.filter_map(|entry| entry.metadata().ok()).filter(|file| file.is_file());
    files.filter(|file| seen.insert(FileIdentity::of(file))).map(|file| file.len()).sum()
}
