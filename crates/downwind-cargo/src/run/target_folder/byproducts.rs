//! What tests and build scripts write among Cargo's own files.
//!
//! A test can make a folder beside `current_exe()` or in `OUT_DIR`, and a script can write a header
//! to `OUT_DIR/../../..`. Cargo removes neither, so code that no longer makes them goes on passing.
//! Users keep files in these folders too. So only what was written during a job counts, and it is
//! only ever moved aside.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use downwind_trace::Traces;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::aside::Aside;
use super::script_outputs::{ScriptOutputs, Withdrawn};
use super::stale_programs;
use crate::outputs::built::Built;
use crate::outputs::disk::{self};
use crate::outputs::layout::{self, Originals};
use crate::run::call::context::JobContext;
use crate::run::call::roles;

const FILE: &str = "downwind/byproducts-1.json";

pub(super) struct Byproducts<'a> {
    context: &'a JobContext<'a>,
    record: Record,
}

/// Paths are from the target folder, so that the folder can be moved.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// What no clean build holds when its tests start, each with the time when it was noted.
    leftovers: BTreeMap<PathBuf, SystemTime>,
    #[serde(flatten)]
    of_scripts: ScriptOutputs,
    /// While tests run, what was there before them. The next job needs it if this one is killed.
    before_tests: Option<Listing>,
}

#[derive(Default, Serialize, Deserialize)]
struct Listing {
    /// Only their own entries are listed.
    folders: BTreeSet<PathBuf>,
    /// These are listed to any depth.
    out_dirs: BTreeSet<PathBuf>,
    entries: BTreeSet<PathBuf>,
}

impl<'a> Byproducts<'a> {
    pub(super) fn open(context: &'a JobContext<'a>) -> Self {
        let target = &context.folders.target;
        let text = fs::read(target.join(FILE)).unwrap_or_default();
        let record = serde_json::from_slice(&text).unwrap_or_default();
        let mut byproducts = Self { context, record };
        byproducts.record.leftovers.retain(|path, _| disk::is_present(&target.join(path)));
        byproducts.record.of_scripts.forget_missing(target);
        // Since a killed job, anyone may have written these, so none of their files is disposable.
        byproducts.note_new_entries(SystemTime::UNIX_EPOCH);
        byproducts
    }

    /// This comes before the build, since a script may write a file only where there is none.
    pub(super) fn hide_leftovers(&self, aside: &mut Aside<'_>) -> io::Result<()> {
        for (path, noted) in &self.record.leftovers {
            let path = self.context.folders.target.join(path);
            // It may have gone with a folder that came before it.
            if disk::is_present(&path) && !self.is_of_this_run(&path) {
                aside.take(&path, Some(*noted))?;
            }
        }
        Ok(())
    }

    /// Whether an earlier job of this run has left a path. Tests see that, as they would in one job.
    pub(super) fn is_of_this_run(&self, path: &Path) -> bool {
        let noted = self.record.leftovers.get(self.context.folders.key(path));
        noted.is_some_and(|noted| self.context.earlier_jobs.contains(noted))
    }

    /// Hides what the scripts of a clean build would not have found, and gives whether the build must be
    /// repeated for that.
    pub(super) fn review_build(
        &mut self,
        built: &Built<'_>,
        aside: &mut Aside<'_>,
    ) -> io::Result<bool> {
        let context = self.context;
        let target = &context.folders.target;
        // A leftover that is there although it was hidden has been made by this build.
        self.record.leftovers.retain(|path, noted| {
            context.earlier_jobs.contains(noted) || !disk::is_present(&target.join(path))
        });
        let Withdrawn { files, programs } = self.record.of_scripts.withdraw(context, built);
        self.record
            .leftovers
            .extend(files.iter().map(|path| (path.clone(), SystemTime::UNIX_EPOCH)));
        self.save()?;
        for path in files.iter().chain(&programs).map(|path| target.join(path)) {
            // It may have gone with a folder that came before it.
            if disk::is_present(&path) {
                aside.take(&path, None)?;
            }
        }
        Ok(!files.is_empty() || !programs.is_empty())
    }

    /// This must follow each call of Cargo, since the next may run the same scripts again.
    pub(super) fn note_files_of_scripts(&mut self, built: &Built<'_>, traces: &Traces) {
        self.record.of_scripts.note(self.context, built, traces);
    }

    /// Lists the folders that tests can find, so that what they add can be told from the rest.
    pub(super) fn start_tests(&mut self, built: &Built<'_>) -> io::Result<()> {
        let context = self.context;
        let mut folders = stale_programs::output_folders(context);
        folders.extend(stale_programs::temporary_folders(context));
        folders.extend(built.executables.values().map(|binary| binary.with_file_name("")));
        let own_scripts =
            built.scripts.iter().filter(|script| built.package_of(&script.package_id).is_some());
        let mut listing = Listing {
            folders: folders.iter().map(|folder| context.folders.key(folder).to_owned()).collect(),
            out_dirs: own_scripts
                .map(|script| context.folders.key(&script.out_dir).to_owned())
                .collect(),
            entries: BTreeSet::new(),
        };
        listing.entries = listing.current_entries(context);
        self.record.before_tests = Some(listing);
        self.save()
    }

    /// Notes what a watch has seen tests make elsewhere in the target folder. A build of their own
    /// stays, since making it again in every run could cost more than all the rest.
    pub(super) fn note_files_of_tests(&mut self, traces: &Traces) {
        let context = self.context;
        let places = context.places();
        let mut listed = stale_programs::profile_folders(&context.folders);
        listed.extend(stale_programs::temporary_folders(context));
        let of_tests = traces.steps.iter().filter(|(name, _)| !roles::is_of_build(name));
        for written in of_tests.flat_map(|(_, trace)| &trace.written) {
            let Ok(inside) = written.strip_prefix(&places.output) else { continue };
            let path = context.folders.target.join(inside);
            let made = path.symlink_metadata().and_then(|metadata| metadata.created());
            if made.is_ok_and(|time| time >= context.start)
                && inside.to_str().is_some()
                && !listed
                    .iter()
                    .any(|folder| path.starts_with(folder) || folder.starts_with(&path))
                && !layout::is_of_a_build(&path, &context.folders.target)
            {
                self.record.leftovers.insert(inside.to_owned(), SystemTime::now());
            }
        }
    }

    /// Notes what the tests have left. This must come before anything is put back.
    pub(super) fn end_tests(&mut self) -> io::Result<()> {
        self.note_new_entries(SystemTime::now());
        self.save()
    }

    fn note_new_entries(&mut self, noted: SystemTime) {
        let context = self.context;
        let Some(before) = self.record.before_tests.take() else { return };
        let mut originals = Originals::new(&context.folders);
        for path in before.current_entries(context).difference(&before.entries) {
            let is_in_new_folder =
                path.ancestors().skip(1).any(|folder| self.record.leftovers.contains_key(folder));
            // Tests may call `cargo build`.
            if !is_in_new_folder
                && !stale_programs::is_cargos(&context.folders.target.join(path), &mut originals)
            {
                self.record.leftovers.insert(path.clone(), noted);
            }
        }
    }

    fn save(&self) -> io::Result<()> {
        disk::replace_file(&self.context.folders.target.join(FILE), &self.record)
    }
}

impl Listing {
    /// The record is JSON, so it leaves out the names that are not UTF-8.
    fn current_entries(&self, context: &JobContext<'_>) -> BTreeSet<PathBuf> {
        let target = &context.folders.target;
        let in_folders = self.folders.iter().flat_map(|folder| disk::entries(&target.join(folder)));
        let in_out_dirs =
            self.out_dirs.iter().flat_map(|folder| WalkDir::new(target.join(folder)).min_depth(1));
        in_folders
            .filter(|entry| !layout::has_cargos_name(entry))
            .chain(in_out_dirs.flatten().map(walkdir::DirEntry::into_path))
            .filter(|path| path.to_str().is_some())
            .map(|path| context.folders.key(&path).to_owned())
            .collect()
    }
}
