//! Cargo's timing report, which is also its only account of what a call compiled.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use downwind_os::FileIdentity;
use serde::Deserialize;

use super::folders::Folders;
use super::leftovers::change_time;
use super::product::{Kind, Product, Version, name_and_version};

/// Asks for the report. Cargo fails if it then has nothing at all to build.
pub(super) const TIMINGS: &str = "--timings";
/// Times are rounded, so a script that ran before this many seconds can look as if it had not.
const ROUNDED_AWAY: f64 = 0.02;

/// Cargo writes it at the end of a build, while it still holds its lock.
pub(super) struct Timings {
    pub(super) version: Option<Version>,
    file: Metadata,
    /// Without those that were fresh.
    pub(super) units: Vec<TimedUnit>,
}

#[derive(Deserialize)]
pub(super) struct TimedUnit {
    pub(super) name: String,
    pub(super) version: String,
    /// Empty for a library.
    target: String,
    mode: String,
    start: f64,
    pub(super) duration: f64,
}

impl Timings {
    pub(super) fn path(folders: &Folders) -> PathBuf {
        folders.target.join("cargo-timings/cargo-timing.html")
    }

    /// Stable Cargo gives timings only as a page, which holds them as a JSON array in its script.
    pub(super) fn read(folders: &Folders) -> Option<Self> {
        let path = Self::path(folders);
        let page = fs::read_to_string(&path).ok()?;
        let (_, data) = page.split_once("const UNIT_DATA = ")?;
        let mut units =
            Vec::<TimedUnit>::deserialize(&mut serde_json::Deserializer::from_str(data)).ok()?;
        units.retain(|unit| unit.duration > 0.0 || unit.start > 0.0);
        Some(Self { version: Version::at(&path), file: fs::metadata(&path).ok()?, units })
    }

    /// Whether a file has been written or linked since the build ended. The times of another file
    /// system say nothing about that.
    pub(super) fn is_older_than(&self, path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|file| {
            FileIdentity::of(&file).device == FileIdentity::of(&self.file).device
                && change_time(&file) > change_time(&self.file)
        })
    }

    pub(super) fn has_built(&self, product: &Product) -> bool {
        let package = name_and_version(&product.package_id);
        let mut units = self.units.iter().filter(|unit| (&*unit.name, &*unit.version) == package);
        units.any(|unit| {
            let is_run = unit.mode == "run-custom-build";
            let is_script =
                unit.target.contains("build-script") || unit.target.contains("build script");
            match product.kind {
                Kind::ScriptRun => is_run || unit.start <= ROUNDED_AWAY,
                _ if unit.duration == 0.0 => false,
                Kind::BuildScript => is_script && !is_run,
                Kind::Library | Kind::SharedLibrary => matches!(unit.target.trim(), "" | "lib"),
                Kind::Program | Kind::Test(_) => !unit.target.is_empty() && !is_script,
            }
        })
    }
}
