//! Cargo's timing report, which is also its only account of what a call compiled.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::process::Command;

use downwind_os::FileIdentity;
use serde::Deserialize;

use super::disk::{self, change_time};
use super::folders::Folders;
use super::product::{FileVersion, Product, ProductKind, name_and_version};

/// Asks for the report. Cargo fails if it then has nothing at all to build.
pub(crate) const TIMINGS: &str = "--timings";
/// Times are rounded, so a script that ran before this many seconds can look as if it had not.
const ROUNDED_AWAY: f64 = 0.02;

/// Cargo writes it at the end of a build, while it still holds its lock.
pub(crate) struct Timings {
    pub(crate) version: Option<FileVersion>,
    file: Metadata,
    /// Without those that were fresh.
    pub(crate) units: Vec<TimedUnit>,
}

#[derive(Deserialize)]
pub(crate) struct TimedUnit {
    pub(crate) name: String,
    pub(crate) version: String,
    /// Empty for a library.
    target: String,
    mode: String,
    start: f64,
    pub(crate) duration: f64,
}

impl Timings {
    pub(crate) fn path(folders: &Folders) -> PathBuf {
        folders.target.join("cargo-timings/cargo-timing.html")
    }

    /// Stable Cargo gives timings only as a page, which holds them as a JSON array in its script.
    pub(crate) fn read(folders: &Folders) -> Option<Self> {
        let path = Self::path(folders);
        let page = fs::read_to_string(&path).ok()?;
        let (_, data) = page.split_once("const UNIT_DATA = ")?;
        let mut units =
            Vec::<TimedUnit>::deserialize(&mut serde_json::Deserializer::from_str(data)).ok()?;
        units.retain(|unit| unit.duration > 0.0 || unit.start > 0.0);
        Some(Self { version: FileVersion::at(&path), file: fs::metadata(&path).ok()?, units })
    }

    /// Whether a file has been written or linked since the build ended. The times of another file
    /// system say nothing about that.
    pub(crate) fn is_older_than(&self, path: &Path) -> bool {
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
                ProductKind::ScriptRun => is_run || unit.start <= ROUNDED_AWAY,
                _ if unit.duration == 0.0 => false,
                ProductKind::BuildScript => is_script && !is_run,
                ProductKind::Library | ProductKind::SharedLibrary => {
                    matches!(unit.target.trim(), "" | "lib")
                }
                ProductKind::Program | ProductKind::Test(_) => {
                    !unit.target.is_empty() && !is_script
                }
            }
        })
    }
}

/// Cargo also keeps a dated copy of every report. Those of one job's calls are removed when this is
/// dropped. It cannot be done sooner: a copy is a hard link, so its removal changes the report's time.
pub(crate) struct DatedReports {
    latest: PathBuf,
    /// The user's own arguments ask for reports.
    are_wanted: bool,
    own: RefCell<Vec<PathBuf>>,
}

impl DatedReports {
    pub(crate) fn new(folders: &Folders, are_wanted: bool) -> Self {
        Self { latest: Timings::path(folders), are_wanted, own: RefCell::default() }
    }

    /// Makes a call, and notes the report that it leaves.
    pub(crate) fn note<T>(&self, command: &mut Command, run: impl FnOnce(&mut Command) -> T) -> T {
        if !self.is_own(command) {
            return run(command);
        }
        let before = self.list();
        let result = run(command);
        // The names sort by time. A later report is of a build that ran during the call's tests.
        let first = self.list().difference(&before).next().cloned();
        self.own.borrow_mut().extend(first);
        result
    }

    /// Whether the call writes a report that the user has not asked for.
    pub(crate) fn is_own(&self, command: &Command) -> bool {
        !self.are_wanted && command.get_args().any(|argument| argument == TIMINGS)
    }

    fn list(&self) -> BTreeSet<PathBuf> {
        let reports = disk::entries(&self.latest.with_file_name(""));
        reports.filter(|report| *report != self.latest).collect()
    }
}

impl Drop for DatedReports {
    fn drop(&mut self) {
        for report in self.own.get_mut() {
            let _ = fs::remove_file(report);
        }
    }
}

pub(crate) fn asks_for_timings(options: &[String]) -> bool {
    options.iter().any(|option| option.starts_with(TIMINGS))
}
