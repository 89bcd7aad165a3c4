//! Hides from one call of Cargo the outputs that no watch has seen being built.
//!
//! They must be built again in any case. Were that found out only from Cargo's messages, all that
//! depends on them would be built twice. Those that the call does not need are put back.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use downwind_engine::watch::Watcher;
use foldhash::HashSet;

use super::outside_files::OutsideFiles;
use super::{reading_macros, stale_programs};
use crate::outputs::disk;
use crate::outputs::fingerprints::{UnitFolders, profile_of};
use crate::outputs::script_files::ScriptFiles;
use crate::run::call::build_call::BuildCall;

/// Starts the name of a hidden file. If a killed run leaves one, Cargo only builds its unit again.
const HIDDEN: &str = "downwind-";

/// Puts the outputs back when it is dropped.
#[derive(Default)]
pub(crate) struct UnwatchedOutputs {
    /// For each unit, the paths that are empty now.
    units: Vec<Vec<PathBuf>>,
}

impl UnwatchedOutputs {
    /// `watched` has the hashes of the units that may stay, and `once_watched` those of the downloaded
    /// crates' units that the log has in any version.
    pub(crate) fn hide(
        call: &BuildCall<'_>,
        watcher: &Watcher<'_>,
        watched: &HashSet<&str>,
        once_watched: &HashSet<&str>,
    ) -> Self {
        let mut units = stale_programs::all_units(&call.folders);
        let macro_users = reading_macros::users(call, &units);
        let outside = OutsideFiles::new(call, watcher, &units);
        units.retain(|unit| {
            profile_of(&unit.fingerprint).is_some_and(|it| it.ends_with(call.profile_folder()))
        });
        let is_first_build = units.iter().all(|unit| !watched.contains(&*unit.hash));
        let mut editable: HashSet<String> =
            call.workspace.packages.iter().map(|package| package.name.clone()).collect();
        // Later builds find vendored crates in the log, and need not read every list of sources.
        if is_first_build {
            let others = units.iter().filter(|unit| unit.is_downloaded() == Some(false));
            editable.extend(others.map(|unit| unit.package.clone()));
        }
        units.retain(|unit| !watched.contains(&*unit.hash));
        let libraries =
            units.iter().filter(|it| is_first_build && it.is_downloaded() == Some(true));
        let new_downloads: HashSet<String> = libraries.map(|unit| unit.package.clone()).collect();
        let is_stale_download = |unit: &UnitFolders| {
            let is_new = new_downloads.contains(&unit.package);
            let was_watched = once_watched.contains(&*unit.hash);
            let has_macro = macro_users.contains(&unit.package) && !call.has_compiler_cache();
            if unit.is_run() {
                // Cargo runs a script again once its program is rebuilt, and would not empty its folder.
                return was_watched
                    || is_new && (has_macro || outside.are_named_by_script(&unit.out_dir));
            }
            has_macro && unit.is_downloaded() == Some(true)
                || !call.has_compiler_cache()
                    && (was_watched || is_new && outside.are_used_by_compiler(unit))
        };
        let (downloads, mut units): (Vec<UnitFolders>, Vec<UnitFolders>) =
            units.into_iter().partition(is_stale_download);
        units.retain(|unit| editable.contains(&unit.package));
        // A downloaded crate can have the name of one in the workspace.
        let namesakes = units.iter().filter(|unit| unit.is_downloaded() == Some(true));
        let namesakes: HashSet<String> = namesakes.map(|unit| unit.package.clone()).collect();
        units.retain(|unit| !namesakes.contains(&unit.package));
        units.extend(downloads);

        let hidden = Self::of(&units);
        if is_first_build && hidden.units.iter().any(|paths| !paths.is_empty()) {
            (call.job.progress)("Rebuilding what the target folder holds from unknown sources");
        }
        hidden
    }

    /// Hides these units.
    pub(crate) fn of(units: &[UnitFolders]) -> Self {
        Self { units: units.iter().map(hide_unit).collect() }
    }
}

impl Drop for UnwatchedOutputs {
    fn drop(&mut self) {
        for paths in &self.units {
            let is_remade = paths.iter().any(|path| disk::is_present(path));
            for path in paths {
                if is_remade {
                    disk::remove(&hidden_name(path));
                } else {
                    let _ = fs::rename(hidden_name(path), path);
                }
            }
        }
    }
}

/// What cannot be hidden is still found among Cargo's messages.
fn hide_unit(unit: &UnitFolders) -> Vec<PathBuf> {
    let mut paths = match unit.source_list() {
        Some(list) => vec![list],
        None => {
            let ScriptFiles { stdout, out_dir, .. } = ScriptFiles::of(&unit.out_dir);
            // rustdoc has no list of sources.
            if stdout.exists() { vec![stdout, out_dir] } else { Vec::from_iter(unit.hash_file()) }
        }
    };
    paths.retain(|path| {
        disk::remove(&hidden_name(path));
        fs::rename(path, hidden_name(path)).is_ok()
    });
    paths
}

fn hidden_name(path: &Path) -> PathBuf {
    path.with_file_name(OsString::from_iter([
        HIDDEN.as_ref(),
        path.file_name().unwrap_or_default(),
    ]))
}
