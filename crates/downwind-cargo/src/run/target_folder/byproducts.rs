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

use downwind_trace::{Trace, Traces};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::aside::Aside;
use super::stale_programs;
use crate::outputs::built::{Built, Script};
use crate::outputs::disk::{self, change_time};
use crate::outputs::layout::{self, Originals};
use crate::outputs::script_files::ScriptFiles;
use crate::run::call::context::JobContext;
use crate::run::call::roles;
use crate::workspace::TargetKind;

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
    /// The files and folders of build scripts, each with the scripts that were running when it was written.
    of_scripts: BTreeMap<PathBuf, Vec<ScriptRun>>,
    /// While tests run, what was there before them. The next job needs it if this one is killed.
    before_tests: Option<Listing>,
}

#[derive(Clone, Serialize, Deserialize)]
struct ScriptRun {
    package: String,
    is_in_workspace: bool,
    out_dir: PathBuf,
    ended: Option<SystemTime>,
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
        byproducts.record.of_scripts.retain(|path, _| disk::is_present(&target.join(path)));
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
        let noted = self.record.leftovers.get(&key(self.context, path));
        noted.is_some_and(|noted| self.context.earlier_jobs.contains(noted))
    }

    /// Hides the files whose script has run again without writing them, and gives whether the build
    /// must be repeated for that: only a run without the file shows whether the script still makes it.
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
        let is_superseded = |_: &PathBuf, runs: &mut Vec<ScriptRun>| {
            built.succeeded && runs.iter().any(|run| run.is_superseded(context, built))
        };
        let mut superseded: Vec<_> = self.record.of_scripts.extract_if(.., is_superseded).collect();
        // Another script may have its files in the folder of this one.
        superseded
            .retain(|(path, _)| !self.record.of_scripts.keys().any(|kept| kept.starts_with(path)));
        for (path, runs) in &superseded {
            self.record.leftovers.insert(path.clone(), SystemTime::UNIX_EPOCH);
            for run in runs {
                ScriptFiles::of(&target.join(&run.out_dir)).remove();
                for script in run.successors(built) {
                    ScriptFiles::of(&script.out_dir).remove();
                }
            }
        }
        self.save()?;
        for (path, _) in &superseded {
            if disk::is_present(&target.join(path)) {
                aside.take(&target.join(path), None)?;
            }
        }
        Ok(!superseded.is_empty())
    }

    /// This must follow each call of Cargo, since the next may run the same scripts again.
    pub(super) fn note_files_of_scripts(&mut self, built: &Built<'_>, traces: &Traces) {
        let context = self.context;
        let runs = built.scripts.iter().map(|script| (script, ScriptFiles::of(&script.out_dir)));
        let runs: Vec<(&Script, ScriptFiles)> =
            runs.filter(|(script, _)| end_of(script) >= Some(context.start)).collect();
        if runs.is_empty() {
            return;
        }
        let mut originals = Originals::new(&context.folders);
        let entries = output_folders(context).into_iter().flat_map(|folder| disk::entries(&folder));
        let mut foreign: BTreeSet<PathBuf> =
            entries.filter(|entry| !layout::has_cargos_name(entry)).collect();
        // Only a watch shows what they write elsewhere in the target folder.
        let profiles = stale_programs::profile_folders(&context.folders);
        let of_scripts = runs
            .iter()
            .filter_map(|(script, _)| traces.steps.get(&roles::of_script(&script.out_dir)));
        let written = of_scripts
            .flat_map(|trace| &trace.written)
            .filter_map(|path| path.strip_prefix(&context.places().output).ok());
        let written = written.map(|inside| context.folders.target.join(inside));
        foreign.extend(
            written.filter(|path| !profiles.iter().any(|profile| path.starts_with(profile))),
        );
        for file in
            foreign.iter().flat_map(|entry| WalkDir::new(entry).follow_root_links(false)).flatten()
        {
            let Ok(metadata) = file.metadata() else { continue };
            if change_time(&metadata) < context.start {
                continue;
            }
            let writers: Vec<ScriptRun> = runs
                .iter()
                .filter(|(_, files)| files.was_running_at(change_time(&metadata)))
                .map(|(script, _)| ScriptRun::of(context, built, script))
                .collect();
            if !metadata.is_dir()
                && file.path().to_str().is_some()
                && !writers.is_empty()
                && !built.files.contains(file.path())
                && !stale_programs::is_cargos(file.path(), &mut originals)
            {
                // A script that has run again no longer shows that it was running then.
                let known = self.record.of_scripts.entry(key(context, file.path())).or_default();
                known.retain(|run| {
                    run.ended >= Some(context.start)
                        && writers.iter().all(|writer| writer.out_dir != run.out_dir)
                });
                known.extend(writers);
            }
        }
        for (script, _) in &runs {
            if let Some(trace) = traces.steps.get(&roles::of_script(&script.out_dir)) {
                self.note_folders(&ScriptRun::of(context, built, script), trace, &profiles);
            }
        }
    }

    /// Notes the folders that a script has made outside the profiles, and those of them that it still uses.
    fn note_folders(&mut self, run: &ScriptRun, trace: &Trace, profiles: &BTreeSet<PathBuf>) {
        let context = self.context;
        for used in trace.written.iter().chain(&trace.ensured) {
            let Ok(inside) = used.strip_prefix(&context.places().output) else { continue };
            let path = context.folders.target.join(inside);
            let is_apart = !profiles.iter().any(|it| path.starts_with(it) || it.starts_with(&path));
            if is_apart
                && trace.written.contains(used)
                && path.is_dir()
                && inside.to_str().is_some()
            {
                self.record.of_scripts.insert(inside.to_owned(), Vec::new());
            }
            for folder in inside.ancestors().filter(|it| context.folders.target.join(it).is_dir()) {
                if let Some(runs) = self.record.of_scripts.get_mut(folder) {
                    *runs = vec![run.clone()];
                }
            }
        }
    }

    /// Lists the folders that tests can find, so that what they add can be told from the rest.
    pub(super) fn start_tests(&mut self, built: &Built<'_>) -> io::Result<()> {
        let context = self.context;
        let mut folders = output_folders(context);
        folders.extend(stale_programs::temporary_folders(context));
        folders.extend(built.executables.values().map(|binary| binary.with_file_name("")));
        let own_scripts =
            built.scripts.iter().filter(|script| built.package_of(&script.package_id).is_some());
        let mut listing = Listing {
            folders: folders.iter().map(|folder| key(context, folder)).collect(),
            out_dirs: own_scripts.map(|script| key(context, &script.out_dir)).collect(),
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
                && !is_of_a_build(&path, &context.folders.target)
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

impl ScriptRun {
    fn of(context: &JobContext<'_>, built: &Built<'_>, script: &Script) -> Self {
        Self {
            package: script.package_name().to_owned(),
            is_in_workspace: built.package_of(&script.package_id).is_some(),
            out_dir: key(context, &script.out_dir),
            ended: end_of(script),
        }
    }

    /// The runs of the same package's script that a build uses.
    fn successors<'b>(&self, built: &'b Built<'_>) -> Vec<&'b Script> {
        built.scripts.iter().filter(|script| script.package_name() == self.package).collect()
    }

    /// Whether the script has run again, or it or its package is gone.
    fn is_superseded(&self, context: &JobContext<'_>, built: &Built<'_>) -> bool {
        // A second run within this job has the same sources, and a script may rerun in every call.
        if self.ended >= Some(context.start) {
            return false;
        }
        let successors = self.successors(built);
        if !successors.is_empty() {
            return successors.into_iter().all(|script| end_of(script) != self.ended);
        }
        let mut packages = context.workspace.packages.iter();
        self.is_in_workspace
            && !packages
                .any(|package| package.name == self.package && package.has(TargetKind::BuildScript))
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
            .map(|path| key(context, &path))
            .collect()
    }
}

fn output_folders(context: &JobContext<'_>) -> BTreeSet<PathBuf> {
    stale_programs::profile_folders(&context.folders)
        .iter()
        .flat_map(|profile| stale_programs::program_folders(profile))
        .collect()
}

/// Whether a path holds a folder that Cargo has built in, or lies in one below `target`.
fn is_of_a_build(path: &Path, target: &Path) -> bool {
    let is_build = |folder: &Path| {
        folder.join(".cargo-lock").exists() || folder.join(".rustc_info.json").exists()
    };
    let mut above = path.ancestors().take_while(|folder| *folder != target);
    let mut below = WalkDir::new(path).max_depth(3).into_iter().flatten();
    above.any(is_build) || below.any(|entry| entry.file_type().is_dir() && is_build(entry.path()))
}

fn end_of(script: &Script) -> Option<SystemTime> {
    disk::modified(&ScriptFiles::of(&script.out_dir).marker)
}

fn key(context: &JobContext<'_>, path: &Path) -> PathBuf {
    path.strip_prefix(&context.folders.target).unwrap_or(path).to_owned()
}
