//! The units that a task's command has used, and the inputs of each.
//!
//! A unit that Cargo takes for fresh reads nothing. So before the command starts, each that can be edited,
//! or that reaches outside its download, is hidden unless a log has its inputs, and those are the same now.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use downwind_core::step::Step;
use downwind_engine::watch::Watcher;
use downwind_schema::steps::Hole;
use downwind_trace::{Seen, Stamp, Traces};
use foldhash::{HashMap, HashSet};

use super::roles::Part;
use super::set_variables::SetVariables;
use super::unit_log::UnitLog;
use crate::outputs::build_reads::{self, BuildReads};
use crate::outputs::fingerprints::{self, UnitFolders};
use crate::outputs::script_files::{CLOCK_TICK, ScriptFiles};
use crate::outputs::{disk, layout};
use crate::run::call::context::JobContext;
use crate::run::call::roles::values_of;
use crate::run::target_folder::outside_files::OutsideFiles;
use crate::run::target_folder::unwatched_outputs::UnwatchedOutputs;
use crate::run::target_folder::{reading_macros, stale_programs, used_units};
use crate::run::watch::script_records::ScriptRecords;
use crate::run::watch::step_log::StepLog;

/// What is known of the units before one start of the command.
pub(super) struct KnownUnits<'a> {
    context: &'a JobContext<'a>,
    watcher: &'a Watcher<'a>,
    log: UnitLog<'a>,
    scripts: ScriptRecords<'a>,
    start: SystemTime,
    /// The stamp of each unit's hash file, by the folder of its fingerprint.
    stamps: HashMap<PathBuf, Stamp>,
    /// The inputs of those that may stay, by the same.
    current: HashMap<PathBuf, Step>,
    /// The packages that have a downloaded library, and no other.
    downloaded: HashSet<String>,
    /// The third-party packages in whose build a macro may read.
    macro_users: HashSet<String>,
    outside: OutsideFiles<'a>,
    hidden: Option<UnwatchedOutputs>,
}

/// What one start of the command has done with units.
#[derive(Default)]
pub(super) struct UsedUnits {
    /// By package, the inputs of what its dependents need: its library and its build script.
    pub(super) libraries: BTreeMap<String, Step>,
    /// By package, the inputs of its other units.
    pub(super) targets: BTreeMap<String, Step>,
    /// What rustc and the scripts name for downloaded crates.
    pub(super) named: BuildReads,
    /// What those scripts were seen to use.
    pub(super) of_scripts: Step,
    /// The packages whose compiler or script has failed.
    pub(super) broken: BTreeSet<String>,
    /// Whether some unit may hold what a clean build would not make. It has been removed.
    pub(super) has_removed_stale: bool,
    /// Of every unit that was built or found fresh.
    hashes: HashSet<String>,
    /// Of the libraries among them. A shared library has no hash in its name.
    library_dep_infos: HashSet<PathBuf>,
}

impl UsedUnits {
    fn add_named_inputs(&mut self, unit: &UnitFolders) {
        let of_rustc = unit.library_dep_info().map(|list| build_reads::of_dep_info(&list));
        for reads in of_rustc.into_iter().chain([build_reads::of_script(&unit.out_dir)]) {
            // A relative path leads into the crate's own folder.
            self.named.paths.extend(reads.paths.into_iter().filter(|path| path.is_absolute()));
            self.named.variables.extend(reads.variables);
        }
    }

    /// Has Cargo build a unit again, and gives a step for what it has been used as.
    fn remove_stale(&mut self, unit: &UnitFolders) -> Step {
        let run = ScriptFiles::of(&unit.out_dir);
        if run.marker.exists() {
            run.remove();
        }
        unit.hash_file().iter().for_each(|file| disk::remove(file));
        self.has_removed_stale = true;
        Step { hole: Some(unknown_output(unit)), ..Step::default() }
    }

    /// Whether a file that rustc has written is from one of the units.
    pub(super) fn have_made(&self, file: &Path) -> bool {
        layout::unit_hash(file).is_some_and(|hash| self.hashes.contains(hash))
            || layout::dep_info_beside(file)
                .is_some_and(|list| self.library_dep_infos.contains(&list))
    }
}

impl<'a> KnownUnits<'a> {
    /// Hides what must be built again.
    pub(super) fn prepare(context: &'a JobContext<'a>, watcher: &'a Watcher<'a>) -> Self {
        let log = UnitLog::open(context);
        let probe = watcher.remembering();
        let step_log = StepLog::open(context);
        let mut of_tests = step_log.current_units(&probe);
        let logged: Vec<PathBuf> = log.folders().collect();
        let mut known = Self {
            context,
            watcher,
            log,
            scripts: ScriptRecords::new(step_log),
            start: SystemTime::now(),
            stamps: HashMap::default(),
            current: HashMap::default(),
            downloaded: HashSet::default(),
            macro_users: HashSet::default(),
            outside: OutsideFiles::new(context, watcher, &[]),
            hidden: None,
        };
        let mut unknown = Vec::new();
        let units = known.all_units(logged.iter().map(PathBuf::as_path));
        known.note_downloads(&units);
        for unit in units {
            let stamp = unit.hash_file().and_then(|file| Stamp::at(&file));
            known.stamps.extend(stamp.map(|stamp| (unit.fingerprint.clone(), stamp)));
            match known.log.current(&unit, &probe).or_else(|| of_tests.remove(&unit.hash)) {
                Some(step) => drop(known.current.insert(unit.fingerprint, step)),
                None if known.needs_watch(&unit) => unknown.push(unit),
                None if known.scripts.is_outdated(&unit, &probe) => unknown.push(unit),
                None if known.lacks_script_record(&unit) => unknown.push(unit),
                None => {}
            }
        }
        Self { hidden: Some(UnwatchedOutputs::of(&unknown)), ..known }
    }

    /// The units in Cargo's folders, and in the other profiles that these paths are fingerprints of.
    fn all_units<'p>(&self, paths: impl Iterator<Item = &'p Path>) -> Vec<UnitFolders> {
        let own = stale_programs::profile_folders(&self.context.folders);
        let profiles =
            own.into_iter().chain(paths.filter_map(fingerprints::profile_of).map(Path::to_owned));
        let profiles: BTreeSet<PathBuf> = profiles.collect();
        let profiles: BTreeSet<PathBuf> =
            profiles.iter().flat_map(|it| it.canonicalize()).collect();
        profiles.iter().flat_map(|profile| UnitFolders::all(profile)).collect()
    }

    fn note_downloads(&mut self, units: &[UnitFolders]) {
        self.downloaded = downloaded_packages(units);
        self.macro_users = reading_macros::users(self.context, units);
        self.outside = OutsideFiles::new(self.context, self.watcher, units);
    }

    /// Whether it is a compile of a downloaded crate in which a macro may read, or that uses a file from outside.
    fn is_reaching_download(&self, unit: &UnitFolders) -> bool {
        unit.is_downloaded().unwrap_or(self.downloaded.contains(&unit.package) && !unit.is_run())
            && (self.macro_users.contains(&unit.package) || self.outside.are_used_by_compiler(unit))
    }

    /// Whether it is a run that was not watched, and that names a file from outside or may rest on a macro's reads.
    fn lacks_script_record(&self, unit: &UnitFolders) -> bool {
        unit.is_run()
            && self.scripts.get(unit).is_none()
            && (self.macro_users.contains(&unit.package)
                || self.outside.are_named_by_script(&unit.out_dir))
    }

    /// Whether its inputs are known only from a watch.
    fn needs_watch(&self, unit: &UnitFolders) -> bool {
        let workspace = self.context.workspace;
        if self.is_reaching_download(unit) {
            true
        } else if workspace.packages.iter().any(|package| package.name == unit.package) {
            // A downloaded crate can have the name of one in the workspace.
            unit.is_downloaded() != Some(true)
        } else {
            self.log.has(unit)
                || !self.downloaded.contains(&unit.package) && unit.is_downloaded() != Some(true)
        }
    }

    /// The units in every profile that a command may have used.
    pub(super) fn units_after(&self, traces: &Traces) -> Vec<UnitFolders> {
        let of_cargo = traces.steps.get(&Part::Cargo.name());
        let seen = of_cargo.into_iter().flat_map(|trace| trace.seen.keys());
        let out_dirs = traces.steps.values().flat_map(|it| values_of(&it.arguments, "--out-dir"));
        // A folder that Cargo has just made has no sight of what is in it.
        let beside_outputs: Vec<PathBuf> =
            out_dirs.map(|folder| Path::new(folder).with_file_name(".fingerprint")).collect();
        self.all_units(seen.chain(&beside_outputs).map(PathBuf::as_path))
    }

    /// Takes the steps of compilers and scripts out of `steps`, which has one for each trace.
    pub(super) fn review(
        mut self,
        units: &[UnitFolders],
        traces: &Traces,
        steps: &mut BTreeMap<String, Step>,
        set_variables: &SetVariables,
        task: &str,
    ) -> UsedUnits {
        let of_cargo = traces.steps.get(&Part::Cargo.name()).map(|trace| &trace.seen);
        self.note_downloads(units);

        let mut used = UsedUnits::default();
        let mut hashes = used_units::Hashes::new();
        for unit in units {
            let own_step = steps.remove(&Part::Unit(&unit.hash).name());
            let download_step = steps.remove(&Part::Download(&unit.hash).name());
            let file = unit.hash_file().unwrap_or_default();
            let Some(stamp) = Stamp::at(&file).filter(|stamp| stamp.size() > 0) else {
                used.broken.extend(own_step.map(|_| unit.package.clone()));
                continue;
            };
            let sight = of_cargo.and_then(|seen| seen.get(&file));
            let is_fresh = match sight {
                Some(Seen::File { stamp: first, .. }) => *first == stamp,
                _ => self.stamps.get(&unit.fingerprint) == Some(&stamp),
            };
            let is_rebuilt =
                !is_fresh && disk::modified(&file).is_some_and(|at| at + CLOCK_TICK >= self.start);
            if sight.is_none() && !is_rebuilt {
                continue;
            }
            let kind = layout::file_name(&file);
            used.hashes.insert(unit.hash.clone());
            used.library_dep_infos.extend(unit.library_dep_info());
            hashes.entry(format!("{} {kind}", unit.package)).or_default().insert(unit.hash.clone());

            if !self.needs_watch(unit) {
                let step = download_step.filter(|_| is_rebuilt);
                self.review_download(unit, step, set_variables, &mut used);
                continue;
            }
            let is_download = self.is_reaching_download(unit);
            if is_download {
                used.add_named_inputs(unit);
            }
            let of_package = || steps.get(&Part::Package(&unit.package).name()).cloned();
            let watched = own_step.or(download_step).or_else(of_package);
            let step = match watched.filter(|_| is_rebuilt) {
                Some(step) if !self.holds_leftovers(unit) => {
                    self.log.insert(unit, &step, set_variables.read_by(&step));
                    if is_download {
                        self.log.copy_entry(unit);
                    }
                    step
                }
                None if !is_rebuilt
                    && let Some(step) = self.current.remove(&unit.fingerprint)
                    && set_variables.read_by(&step) == self.log.set_variables(unit) =>
                {
                    step
                }
                _ => used.remove_stale(unit),
            };
            let is_for_dependents = ["lib-", "build-script-", "run-build-script-"]
                .iter()
                .any(|start| kind.starts_with(start));
            let parts = if is_for_dependents { &mut used.libraries } else { &mut used.targets };
            parts.entry(unit.package.clone()).or_default().include_rerun(&step);
        }
        self.hidden = None;
        self.log.save();
        self.scripts.save();
        used_units::record_task(&self.context.folders, task, hashes);
        used
    }

    /// Takes in a downloaded crate's unit that can stay as plain Cargo has built it. `watched` is its step,
    /// if it has just been built.
    fn review_download(
        &mut self,
        unit: &UnitFolders,
        watched: Option<Step>,
        set_variables: &SetVariables,
        used: &mut UsedUnits,
    ) {
        used.add_named_inputs(unit);
        let has_leftovers = watched.is_some() && self.holds_leftovers(unit);
        if let Some(step) = watched.filter(|_| !has_leftovers) {
            let read = set_variables.read_by(&step);
            self.scripts.insert(unit, step, read);
        }
        let step = match self.scripts.get(unit) {
            Some((step, read)) if read == set_variables.read_by(step) => step.clone(),
            None if !has_leftovers && !self.lacks_script_record(unit) => return,
            _ => used.remove_stale(unit),
        };
        used.of_scripts.include_rerun(&step);
    }

    /// Whether it is a script that has run again beside the files of its earlier run.
    fn holds_leftovers(&self, unit: &UnitFolders) -> bool {
        let run = ScriptFiles::of(&unit.out_dir);
        run.marker.exists() && run.is_older_than(self.start - CLOCK_TICK)
    }
}

/// Only a compile shows where its package is from. Those of one name may be from several places.
fn downloaded_packages(units: &[UnitFolders]) -> HashSet<String> {
    let mut are_downloaded: HashMap<&str, bool> = HashMap::default();
    for unit in units {
        if let Some(is_downloaded) = unit.is_downloaded() {
            *are_downloaded.entry(&unit.package).or_insert(true) &= is_downloaded;
        }
    }
    are_downloaded.into_iter().filter(|(_, all)| *all).map(|(name, _)| name.to_owned()).collect()
}

fn unknown_output(unit: &UnitFolders) -> Hole {
    Hole::new(
        format!("it uses a build of {} that was not watched", unit.package),
        "let no other build use its target folder during a run",
    )
}
