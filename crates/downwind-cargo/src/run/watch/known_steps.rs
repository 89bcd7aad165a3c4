//! Sorts the logged steps into current and outdated ones, and makes Cargo see them so.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::SystemTime;

use downwind_core::step::Step;
use downwind_engine::watch::Watcher;
use downwind_schema::steps::StepId;
use foldhash::{HashMap, HashSet};

use super::file_times::{self, CurrentUnit, Sources};
use super::left_files;
use super::needs::SCRIPT;
use super::step_log::{BuildStep, StepLog};
use crate::outputs::layout::Originals;
use crate::outputs::product::FileVersion;
use crate::outputs::script_files::ScriptFiles;
use crate::run::call::context::JobContext;
use crate::run::target_folder::freshness_log;

/// A file that is as the log has it, its step, and whether that step's own inputs are the same now.
type LoggedFile<'a> = (PathBuf, &'a BuildStep, bool);

/// What the log says of the folder when a job begins.
#[derive(Default)]
pub(super) struct KnownSteps {
    /// The runs of scripts that are current, by their markers.
    pub(super) earlier_runs: HashMap<PathBuf, Step>,
    /// The files that are outdated, themselves or through a step before them.
    pub(super) outdated: HashSet<PathBuf>,
    /// The steps of the other files.
    pub(super) current_steps: BTreeSet<StepId>,
    /// The hashes of the units whose own inputs are the same.
    pub(super) current_units: HashSet<String>,
}

impl KnownSteps {
    pub(super) fn prepare(
        context: &JobContext<'_>,
        watcher: &Watcher<'_>,
        log: &mut StepLog<'_>,
    ) -> Self {
        let now = file_times::now(context);
        let files = log.files(&watcher.remembering());
        let known = Self::sort(&files);
        known.remove_outdated(context, watcher, &files);
        let renewed = now.map(|now| renew(context, watcher, &files, now)).unwrap_or_default();
        if !renewed.is_empty() {
            for (file, version, built) in renewed {
                log.insert(&file, version, built);
            }
            log.save();
        }
        known
    }

    fn sort(files: &[LoggedFile<'_>]) -> Self {
        let mut users: HashMap<&StepId, Vec<&StepId>> = HashMap::default();
        let mut outdated_steps = HashSet::default();
        for (_, built, is_current) in files {
            for earlier in &built.step.after {
                users.entry(earlier).or_default().push(&built.id);
            }
            if !is_current {
                outdated_steps.insert(&built.id);
            }
        }
        let mut pending: Vec<&StepId> = outdated_steps.iter().copied().collect();
        while let Some(step) = pending.pop() {
            let users = users.get(step).into_iter().flatten();
            pending.extend(users.filter(|user| outdated_steps.insert(user)));
        }

        let mut known = Self::default();
        for (file, built, is_current) in files {
            if *is_current {
                known.current_units.extend(built.unit_hash(file).map(str::to_owned));
            }
            if outdated_steps.contains(&built.id) {
                known.outdated.insert(file.clone());
                continue;
            }
            known.current_steps.insert(built.id.clone());
            if ScriptFiles::of_marker(file).is_some() {
                known.earlier_runs.insert(file.clone(), built.step.clone());
            }
        }
        known
    }

    fn remove_outdated(
        &self,
        context: &JobContext<'_>,
        watcher: &Watcher<'_>,
        files: &[LoggedFile<'_>],
    ) {
        let needed = context.needed_nodes();
        let mut originals = Originals::new(&context.folders);
        for (file, built, is_current) in files {
            // Cargo follows a rebuild to its dependents, but would not empty their `OUT_DIR`.
            let must_go = !is_current || ScriptFiles::of_marker(file).is_some();
            let is_needed = built.step.nodes.iter().any(|node| needed.contains(&**node));
            // No build will run the macros of a removed crate again, and so take back what they have left.
            let is_abandoned = !built.left.is_empty()
                && ScriptFiles::of_marker(file).is_none()
                && built.step.nodes.iter().any(|node| context.job.snapshot.find(node).is_none());
            if is_abandoned || must_go && is_needed && self.outdated.contains(file) {
                freshness_log::remove(file, &mut originals);
                // What a script has left is set aside if its next run does not write it.
                if ScriptFiles::of_marker(file).is_none() {
                    left_files::remove_from_target_folder(context, watcher, &built.left);
                }
            }
        }
    }
}

/// Makes the current files fresh for Cargo, and gives those that the log must now know by another time.
fn renew(
    context: &JobContext<'_>,
    watcher: &Watcher<'_>,
    files: &[LoggedFile<'_>],
    now: SystemTime,
) -> Vec<(PathBuf, FileVersion, BuildStep)> {
    let scripts = renewable_scripts(files);
    let mut units = Vec::new();
    let mut logged = Vec::new();
    for (file, built, _) in files.iter().filter(|(.., is_current)| *is_current) {
        let Some(timed) = &built.timed_files else { continue };
        let is_script = built.id.name().split(' ').next() == Some(SCRIPT);
        if !is_script || timed.outputs.iter().any(|output| scripts.contains(output)) {
            units.push(CurrentUnit { step: &built.step, files: timed });
            logged.push((file, *built, timed));
        }
    }
    let outputs = file_times::renew(context, watcher, &units, now);
    logged.retain(|(file, _, timed)| {
        let is_renewed = timed.outputs.iter().any(|output| outputs.contains(output));
        is_renewed && ScriptFiles::of_marker(file).is_none()
    });
    let with_version = |(file, built, _): (&PathBuf, &BuildStep, _)| {
        Some((file.clone(), FileVersion::at(file)?, built.clone()))
    };
    logged.into_iter().filter_map(with_version).collect()
}

/// Among other files, the programs of scripts that may be made fresh. Cargo may run a script again
/// only because its program is rebuilt, so each run that is still there must be known to be current.
fn renewable_scripts<'a>(files: &[LoggedFile<'a>]) -> HashSet<&'a PathBuf> {
    let mut renewable = HashSet::default();
    let mut left_to_cargo = HashSet::default();
    for &(ref marker, built, is_current) in files {
        let Some(run) = built.timed_files.as_deref().filter(|run| run.is_script_run()) else {
            continue;
        };
        if is_current && !matches!(run.sources, Sources::Unknown) || !marker.exists() {
            renewable.extend(&run.dependencies);
        } else {
            left_to_cargo.extend(&run.dependencies);
        }
    }
    &renewable - &left_to_cargo
}
