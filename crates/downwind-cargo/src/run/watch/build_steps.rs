//! The steps of a job's builds: those that it has watched, and those that the log vouches for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use downwind_core::step::{InputProbe, Step};
use downwind_engine::watch::{Observation, StepKind, Watcher};
use downwind_schema::steps::{Hole, Input, StepId};
use downwind_trace::{Trace, Traces};
use foldhash::{HashMap, HashSet};

use super::changed_sources::ChangedSources;
use super::download_steps::{self, CountedDownload};
use super::downloads::Downloads;
use super::index::OutputIndex;
use super::known_steps::KnownSteps;
use super::left_files::LeftFiles;
use super::needs::TESTS;
use super::step_log::{BuildStep, StepLog};
use super::step_maker::{StepMaker, served_hole};
use super::timed_files::{self, WatchedUnit};
use crate::outputs::built::Built;
use crate::outputs::layout::Originals;
use crate::outputs::product::{FileVersion, Product, ProductKind};
use crate::outputs::script_files::ScriptFiles;
use crate::run::call::build_call::BuildCall;
use crate::run::call::context::JobContext;
use crate::run::call::roles;
use crate::run::target_folder::unwatched_outputs::UnwatchedOutputs;
use crate::workspace::Package;

pub(crate) struct BuildSteps<'a> {
    context: &'a JobContext<'a>,
    watcher: &'a Watcher<'a>,
    log: StepLog<'a>,
    /// The step of each product that is known to be current, by its first file.
    current: HashMap<PathBuf, BuildStep>,
    known: KnownSteps,
    changed_sources: ChangedSources,
    /// The markers of the downloaded scripts' runs that this job has had removed.
    removed_runs: HashSet<PathBuf>,
}

/// What a product of a downloaded crate counts by.
enum DownloadReview {
    Known(Box<BuildStep>),
    /// It is a script that only plain Cargo has run, and that names no file from outside.
    AsNamed,
    /// It must be built again under the watch.
    Stale,
}

impl<'a> BuildSteps<'a> {
    /// Reads the log, and readies the folder: what is out of date goes if the job needs it, and what
    /// is current becomes fresh for Cargo.
    pub(crate) fn open(context: &'a JobContext<'a>, watcher: &'a Watcher<'a>) -> Self {
        let mut log = StepLog::open(context);
        let known = KnownSteps::prepare(context, watcher, &mut log);
        let (current, changed_sources, removed_runs) = Default::default();
        Self { context, watcher, log, current, known, changed_sources, removed_runs }
    }

    /// Makes a call of Cargo build what would otherwise be found stale only after it.
    pub(crate) fn hide_unwatched(&self, call: &BuildCall<'_>) -> UnwatchedOutputs {
        let of_job = self.current.iter().filter_map(|(file, step)| step.unit_hash(file));
        let watched = self.known.current_units.iter().map(String::as_str).chain(of_job).collect();
        UnwatchedOutputs::hide(call, self.watcher, &watched, &self.log.downloaded_units())
    }

    /// Whether every test binary of a package was there and current when the job began.
    pub(crate) fn has_tests_of(&self, package: &Package) -> bool {
        let mut tested =
            package.targets.iter().filter(|target| target.is_tested && !target.is_conditional);
        tested.all(|target| {
            let name = format!("{TESTS} {} ", target.name);
            let first = StepId::new(&package.name, &name);
            let next = self.known.current_steps.range(first..).next();
            next.is_some_and(|step| step.group() == package.name && step.name().starts_with(&name))
        })
    }

    /// Whether a file is known to be built from other inputs than there are now.
    pub(crate) fn is_outdated(&self, file: &Path) -> bool {
        self.known.outdated.contains(file) && !self.current.contains_key(file)
    }

    /// Takes in one call of Cargo, and gives the products that must be built again under the watch.
    pub(crate) fn review(&mut self, built: &Built<'_>, mut traces: Traces) -> Vec<Product> {
        let context = self.context;
        let mut originals = Originals::new(&context.folders);
        let downloads = download_steps::select_traces(context, self.watcher, built, &mut traces);
        let mut observations = self.watcher.observe(&traces, |_| StepKind::Build);
        for (name, observation) in &observations {
            self.changed_sources.add(observation, &traces.steps[name]);
        }
        let index = OutputIndex::new(context, built);
        let names: Vec<Option<String>> =
            built.products.iter().map(|product| name_of_trace(product, &mut originals)).collect();
        let ids: HashMap<&str, &StepId> = names
            .iter()
            .zip(&built.products)
            .filter_map(|(name, product)| Some((name.as_deref()?, &product.step)))
            .collect();

        let probe = self.watcher.remembering();
        let probe_before_build =
            |input: &Input| self.changed_sources.state_before(input).or_else(|| probe(input));
        let mut stale = Vec::new();
        for (product, name) in built.products.iter().zip(&names) {
            let Some((file, Some(version))) = product.files.first() else { continue };
            let versions = versions(file, *version, &mut originals);
            let watched = name
                .as_ref()
                .and_then(|name| observations.remove(name).zip(traces.steps.get(name)));
            let earlier_run =
                self.known.earlier_runs.get(file).filter(|_| is_script_unchanged(built, product));
            let step = match watched {
                // A script that has found its own earlier output may have read less than the first time.
                Some((observation, trace)) if !product.is_fresh || earlier_run.is_some() => {
                    let mut step =
                        self.maker().step_of(product, observation, trace, built, (&index, &ids));
                    earlier_run
                        .filter(|_| product.is_fresh)
                        .into_iter()
                        .for_each(|earlier| step.step.include(earlier));
                    let earlier_runs = &self.maker().scripts_of_dependencies(product, built);
                    let unit = WatchedUnit { product, step: &step.step, trace, earlier_runs };
                    let files =
                        timed_files::find(context, self.watcher, built, unit, &mut originals);
                    BuildStep { timed_files: files.map(Arc::new), ..step }
                }
                _ => match versions.iter().find_map(|(file, version)| {
                    let current = self.log.current(file, *version, &probe);
                    current.or_else(|| self.log.current(file, *version, &probe_before_build))
                }) {
                    Some(logged) => BuildStep { id: product.step.clone(), ..logged.clone() },
                    None if !product.is_fresh => unseen(product),
                    None => {
                        stale.push(product.clone());
                        continue;
                    }
                },
            };
            versions
                .iter()
                .for_each(|(file, version)| self.log.insert(file, *version, step.clone()));
            self.current.insert(file.clone(), step);
        }

        for download in downloads {
            let name = download.trace.as_ref();
            let watched =
                name.and_then(|name| observations.remove(name).zip(traces.steps.get(name)));
            let Some((file, Some(version))) = download.product.files.first() else { continue };
            match self.review_download(&download, (file, *version), watched, &probe) {
                DownloadReview::Known(step) => drop(self.current.insert(file.clone(), *step)),
                DownloadReview::AsNamed => {}
                DownloadReview::Stale => {
                    self.removed_runs.insert(file.clone());
                    stale.push(download.product);
                }
            }
        }
        self.changed_sources.hold_times();
        stale
    }

    fn review_download(
        &mut self,
        CountedDownload { product, needs_watch, .. }: &CountedDownload,
        (file, version): (&Path, FileVersion),
        watched: Option<(Observation, &Trace)>,
        probe: &InputProbe<'_>,
    ) -> DownloadReview {
        let run = ScriptFiles::of_marker(file);
        let step = if let Some((observation, trace)) = watched {
            let holds_leftovers = |run: ScriptFiles| run.is_older_than(self.context.start);
            if !self.removed_runs.contains(file) && run.is_some_and(holds_leftovers) {
                return DownloadReview::Stale;
            }
            let step = download_steps::step_of(observation, trace, self.watcher);
            BuildStep::new(product.step.clone(), step)
        } else if let Some(logged) = self.log.current(file, version, probe) {
            return DownloadReview::Known(Box::new(logged.clone()));
        } else if run.is_none() && self.context.has_compiler_cache() {
            with_hole(product, served_hole())
        } else if !product.is_fresh {
            unseen(product)
        } else if *needs_watch || self.log.get(file, version).is_some() {
            return DownloadReview::Stale;
        } else {
            return DownloadReview::AsNamed;
        };
        self.log.insert(file, version, step.clone());
        DownloadReview::Known(Box::new(step))
    }

    fn maker(&self) -> StepMaker<'_> {
        StepMaker { context: self.context, watcher: self.watcher, log: &self.log }
    }

    /// Takes in the steps that ran again in a call that was meant only to run tests. Cargo does that
    /// to a script which names a file that is not there, and to a source that has just been edited.
    pub(super) fn add_reruns(
        &mut self,
        built: &Built<'_>,
        traces: &Traces,
        observations: &mut BTreeMap<String, Observation>,
    ) {
        if !traces.steps.keys().any(|name| roles::is_of_build(name)) {
            return;
        }
        let index = OutputIndex::new(self.context, built);
        let mut originals = Originals::new(&self.context.folders);
        for product in &built.products {
            let Some(name) = name_of_trace(product, &mut originals) else { continue };
            let Some((observation, trace)) =
                observations.remove(&name).zip(traces.steps.get(&name))
            else {
                continue;
            };
            let again = self
                .maker()
                .step_of(product, observation, trace, built, (&index, &HashMap::default()))
                .step;
            let Some(BuildStep { step, .. }) =
                product.files.first().and_then(|(file, _)| self.current.get_mut(file))
            else {
                continue;
            };
            step.include_rerun(&again);
        }
    }

    pub(crate) fn save(&mut self) {
        self.log.save();
    }

    pub(super) fn left_files(&self, built: &Built<'_>) -> LeftFiles {
        let mut files = LeftFiles::default();
        for product in &built.products {
            if let Some(known) = product.files.first().and_then(|(file, _)| self.current.get(file))
            {
                files.add(&product.step, &known.left);
            }
        }
        files
    }

    /// Every step of a build, with what its downloaded crates bring in. `downloads` then serves the suites.
    pub(super) fn finish(&self, built: &Built<'_>) -> (BTreeMap<StepId, Step>, Downloads<'a>) {
        let watched = |file: &Path| Some(self.current.get(file)?.step.clone());
        let mut downloads = Downloads::new(self.context, self.watcher, built, &watched);
        let mut steps: BTreeMap<StepId, Step> = BTreeMap::new();
        // Cargo announces each product after those that it needs.
        let mut with_macros: HashSet<&StepId> = HashSet::default();
        for product in &built.products {
            let known = product.files.first().and_then(|(file, _)| self.current.get(file));
            let BuildStep { mut step, downloads: titles, is_served, .. } =
                known.cloned().unwrap_or_else(|| unseen(product));
            let closure = downloads.closure(&titles);
            let has_macro = closure.has_macro
                || step
                    .after
                    .iter()
                    .chain(&closure.after)
                    .any(|earlier| with_macros.contains(earlier));
            if is_served && has_macro {
                step.hole.get_or_insert_with(served_hole);
            }
            if has_macro || product.is_macro {
                with_macros.insert(&product.step);
            }
            closure.add_to(&mut step);
            step.after.remove(&product.step);
            match steps.get_mut(&product.step) {
                Some(twin) => twin.include_rerun(&step),
                None => drop(steps.insert(product.step.clone(), step)),
            }
        }
        (steps, downloads)
    }
}

fn unseen(product: &Product) -> BuildStep {
    let hole = Hole::new(
        "it was built out of sight",
        "let no other build use this target folder during a run",
    );
    with_hole(product, hole)
}

fn with_hole(product: &Product, hole: Hole) -> BuildStep {
    BuildStep::new(product.step.clone(), Step { hole: Some(hole), ..Step::default() })
}

fn name_of_trace(product: &Product, originals: &mut Originals<'_>) -> Option<String> {
    if product.kind == ProductKind::ScriptRun {
        return Some(roles::of_script(&ScriptFiles::of_marker(&product.files.first()?.0)?.out_dir));
    }
    Some(roles::of_compiler(&originals.dep_info(&product.paths())?))
}

/// `cargo build` announces a library by its plain name, and `cargo test` by rustc's.
fn versions(
    file: &Path,
    version: FileVersion,
    originals: &mut Originals<'_>,
) -> Vec<(PathBuf, FileVersion)> {
    let mut versions = vec![(file.to_owned(), version)];
    if let Some(original) = originals.of(file)
        && let Some(current) = FileVersion::at(&original)
    {
        versions.push((
            original,
            if FileVersion::at(file) == Some(current) { version } else { current },
        ));
    }
    versions
}

/// Whether the program of a script's run is the one that was there before the build.
fn is_script_unchanged(built: &Built<'_>, run: &Product) -> bool {
    let mut programs = built.products.iter().filter(|product| {
        product.kind == ProductKind::BuildScript && product.package_id == run.package_id
    });
    programs.all(|program| program.is_fresh)
}
