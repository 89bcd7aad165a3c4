//! Copies the log entries of downloaded crates into Cargo's own folders for those crates.
//!
//! A CI cache such as rust-cache keeps only those folders. With no entry, a crate whose macros read
//! would be built again in each run, and what a build script has used would be forgotten.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::stale_programs;
use crate::outputs::disk;
use crate::outputs::fingerprints::UnitFolders;
use crate::outputs::folders::Folders;

/// The log with this path from the target folder, or the copies of its entries if it is gone. What
/// cannot be read only costs a rebuild.
pub(crate) fn read_log<T: DeserializeOwned>(folders: &Folders, log: &str) -> Vec<T> {
    let read = |file: PathBuf| serde_json::from_slice(&fs::read(file).ok()?).ok();
    match read(folders.target.join(log)) {
        Some(whole) => vec![whole],
        None => {
            let units = stale_programs::all_units(folders);
            units.iter().filter_map(|unit| read(place_of_copy(unit, log))).collect()
        }
    }
}

/// `part` is a log that has only the entry of this unit.
pub(crate) fn write(unit: &UnitFolders, log: &str, part: &impl Serialize) {
    let _ = disk::replace_file(&place_of_copy(unit, log), part);
}

/// It has no ending, since the one JSON file in the folder is Cargo's.
fn place_of_copy(unit: &UnitFolders, log: &str) -> PathBuf {
    unit.fingerprint.join(Path::new(&log.replace('/', "-")).with_extension(""))
}
