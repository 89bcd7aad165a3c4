//! The steps of a job's builds: those that it has watched, and those that the log vouches for.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use downwind_core::graph::{EdgeKind, Node};
use downwind_core::step::{InputStates, Step};
use downwind_engine::watch::{Observation, StepKind, Watcher};
use downwind_schema::steps::{Hole, Input, Look, StepId};
use downwind_trace::{Seen, Trace, Traces};
use foldhash::{HashMap, HashSet};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::changed_sources::ChangedSources;
use super::downloads::{Downloads, counts_for_script};
use super::index::{Links, OutputIndex, Program};
use super::known_steps::KnownSteps;
use super::left_files::{self, LeftFiles};
use super::needs::TESTS;
use super::step_log::{BuildStep, StepLog};
use super::timed_files::{self, WatchedUnit};
use crate::outputs::build_reads;
use crate::outputs::built::{Built, Script};
use crate::outputs::layout::Originals;
use crate::outputs::product::{FileVersion, Product, ProductKind, Source, title};
use crate::outputs::script_files::ScriptFiles;
use crate::run::call::context::JobContext;
use crate::run::call::roles;
use crate::workspace::{MANIFEST, Package};

pub(crate) struct BuildSteps<'a> {
    context: &'a JobContext<'a>,
    watcher: &'a Watcher<'a>,
    log: StepLog<'a>,
    /// The step of each product that is known to be current, by its first file.
    current: HashMap<PathBuf, BuildStep>,
    known: KnownSteps,
    changed_sources: ChangedSources,
}

impl<'a> BuildSteps<'a> {
    /// Reads the log, and readies the folder: what is out of date goes if the job needs it, and what
    /// is current becomes fresh for Cargo.
    pub(crate) fn open(context: &'a JobContext<'a>, watcher: &'a Watcher<'a>) -> Self {
        let mut log = StepLog::open(context);
        let known = KnownSteps::prepare(context, watcher, &mut log);
        let changed_sources = ChangedSources::default();
        Self { context, watcher, log, current: HashMap::default(), known, changed_sources }
    }

    /// The hashes of the units that need not be built again just to be watched.
    pub(crate) fn watched_units(&self) -> HashSet<&str> {
        let of_job = self.current.values().filter_map(BuildStep::unit_hash);
        self.known.current_units.iter().map(String::as_str).chain(of_job).collect()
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
        let downloaded_runs = downloaded_runs(built);
        for run in &downloaded_runs {
            // The C compilers and shells that such a script starts would tie it to every variable.
            if let Some(trace) =
                name_of_trace(run, &mut originals).and_then(|name| traces.steps.get_mut(&name))
            {
                trace.lister = None;
                trace.libc_variables.clear();
            }
        }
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
                    let mut step = self.step_of(product, observation, trace, built, (&index, &ids));
                    earlier_run
                        .filter(|_| product.is_fresh)
                        .into_iter()
                        .for_each(|earlier| step.step.include(earlier));
                    let earlier_runs = &self.scripts_of_dependencies(product, built);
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

        for run in downloaded_runs {
            let Some((marker, Some(version))) = run.files.first() else { continue };
            let watched = name_of_trace(&run, &mut originals)
                .and_then(|name| observations.remove(&name).zip(traces.steps.get(&name)));
            let bundled = || {
                let files = ScriptFiles::of_marker(marker)
                    .map(|it| build_reads::bundled_libraries(&it.out_dir));
                self.watcher.declared_anywhere(&files.unwrap_or_default(), &[]).unwrap_or_default()
            };
            if let Some((mut observation, trace)) = watched {
                observation.states.extend(bundled());
                for (path, seen) in &observation.outputs {
                    if matches!(seen, Seen::File { .. }) && self.watcher.is_beside_outputs(path) {
                        observation
                            .states
                            .extend(self.watcher.at(path, Look::Content).into_iter().flatten());
                    }
                }
                observation.states.retain(|input, _| counts_for_script(input, trace));
                let step = BuildStep { step: Step::new(observation.states, None), ..unseen(&run) };
                self.log.insert(marker, *version, step.clone());
                self.current.insert(marker.clone(), step);
            } else if let Some(logged) = self.log.current(marker, *version, &probe) {
                self.current.insert(marker.clone(), logged.clone());
            } else if self.log.has_other_inputs(marker, *version, &probe) || !bundled().is_empty() {
                // Cargo would keep a copy of any earlier version of such a library.
                stale.push(run);
            }
        }
        self.changed_sources.hold_times();
        stale
    }

    fn step_of(
        &self,
        product: &Product,
        mut observation: Observation,
        trace: &Trace,
        built: &Built<'_>,
        (index, ids): (&OutputIndex<'_>, &HashMap<&str, &StepId>),
    ) -> BuildStep {
        let is_run = product.kind == ProductKind::ScriptRun;
        let program = if is_run { Program::Built } else { Program::Compiler(&trace.arguments) };
        let mut links = index.link(&mut observation, self.watcher, program);
        links.after.extend(
            observation.makers.iter().filter_map(|name| ids.get(&**name)).map(|&id| id.clone()),
        );
        // A script sets flags and variables for its package, which no file shows.
        if !is_run && product.kind != ProductKind::BuildScript {
            let runs = built.products.iter().filter(|run| {
                run.kind == ProductKind::ScriptRun && run.package_id == product.package_id
            });
            links.after.extend(runs.map(|run| run.step.clone()));
        }
        let reads_metadata = || {
            trace.lister.is_some()
                || trace.variables.iter().any(|name| name.as_encoded_bytes().starts_with(b"DEP_"))
        };
        if is_run && reads_metadata() {
            self.link_scripts_of_dependencies(product, built, &mut links);
        } else if let Source::Folder(folder) = &product.source {
            self.add_checked_files(folder, &mut observation);
            self.add_outside_manifests(folder, &mut observation);
        }
        links.after.remove(&product.step);

        let is_served = !is_run
            && !trace
                .written
                .iter()
                .any(|path| path.extension().is_some_and(|ending| ending == "d"));
        if !is_run && self.has_compiler_cache() && trace.services.len() == 1 {
            observation.service = None;
        }
        if is_served {
            self.add_named_inputs(product, trace, &mut observation);
        } else if !is_run {
            // The watch takes some reads of `env!` for the compiler's own.
            let named =
                build_reads::of_rustc(&product.paths(), &mut Originals::new(&self.context.folders))
                    .variables;
            observation.states.extend(self.watcher.declared(&[], &named).into_iter().flatten());
        }
        let mut step = Step { after: links.after, ..observation.into_step() };
        if let Source::Node(key) = &product.source {
            step.nodes.insert(key.as_str().into());
        }
        let own_run = product.files.first().and_then(|(file, _)| ScriptFiles::of_marker(file));
        let own_folders = match &own_run {
            Some(run) => vec![&*run.out_dir],
            None => index.profiles().collect(),
        };
        let written = left_files::written_outside(self.context, trace, &own_folders);
        let left = left_files::states(self.context, self.watcher, written);
        // No check stands for a crate that is no member, so all that rest on it must.
        if product.step.group() == StepId::OTHERS {
            step.include(&Step::new(left.clone(), None));
        }
        let downloads = links.downloads;
        let package = built.package_of(&product.package_id).filter(|_| reads_description(trace));
        let description = package.map(|package| (package.name.clone(), package.variables_digest()));
        let folder = match &product.source {
            Source::Folder(folder) => self.context.places().source(folder),
            Source::Node(_) => None,
        };
        let vendored = folder.map(|folder| {
            let folder = folder.to_text().into_owned();
            let digest = self.log.folder_digest(&folder);
            (folder, digest)
        });
        BuildStep {
            id: product.step.clone(),
            step,
            left,
            description,
            vendored,
            downloads,
            is_served,
            timed_files: None,
        }
    }

    fn link_scripts_of_dependencies(&self, run: &Product, built: &Built<'_>, links: &mut Links) {
        for script in self.scripts_of_dependencies(run, built) {
            let is_its_run = |product: &&Product| {
                product.kind == ProductKind::ScriptRun && product.package_id == script.package_id
            };
            match built.products.iter().find(is_its_run) {
                Some(local) => links.after.insert(local.step.clone()),
                None => links.downloads.insert(title(&script.package_id)),
            };
        }
    }

    /// Cargo hands a script what the scripts of its direct dependencies have printed. There are none
    /// for a product that is no run of a script.
    fn scripts_of_dependencies<'b>(&self, run: &Product, built: &'b Built<'_>) -> Vec<&'b Script> {
        if run.kind != ProductKind::ScriptRun {
            return Vec::new();
        }
        let snapshot = self.context.job.snapshot;
        let own_title = title(&run.package_id);
        let is_own = |node: &&Node| match &run.source {
            Source::Node(key) => *node.key == **key,
            Source::Folder(_) => node.label.as_deref() == Some(&own_title),
        };
        let edges = snapshot.nodes().iter().filter(is_own).flat_map(|node| &node.edges);
        let edges = edges.filter(|edge| edge.kind == EdgeKind::Dependency);
        let labels: HashSet<&str> =
            edges.filter_map(|edge| snapshot.nodes()[edge.to].label.as_deref()).collect();
        // A crate of the repository is labelled by its name alone.
        let is_dependency = |script: &&Script| {
            labels.contains(&*title(&script.package_id)) || labels.contains(script.package_name())
        };
        built.scripts.iter().filter(is_dependency).collect()
    }

    /// Cargo refuses a vendored crate that lacks a file. Those that git has are in the graph.
    fn add_checked_files(&self, folder: &Path, observation: &mut Observation) {
        #[derive(Default, Deserialize)]
        struct Checksums {
            files: BTreeMap<PathBuf, IgnoredAny>,
        }
        let text = fs::read(folder.join(".cargo-checksum.json")).unwrap_or_default();
        let Checksums { files } = serde_json::from_slice(&text).unwrap_or_default();
        let tree = self.context.job.snapshot.tree();
        let is_ignored = |file: &PathBuf| {
            self.context.places().source(file).is_some_and(|path| !tree.contains(&path))
        };
        let ignored: Vec<PathBuf> =
            files.keys().map(|file| folder.join(file)).filter(is_ignored).collect();
        observation.states.extend(self.watcher.declared(&ignored, &[]).into_iter().flatten());
    }

    /// No graph has the manifest of a crate outside the checkout, nor those that it may inherit from.
    fn add_outside_manifests(&self, folder: &Path, observation: &mut Observation) {
        let real = self.context.places().real(folder);
        let manifests =
            real.ancestors().map(|above| above.join(MANIFEST)).filter(|file| file.is_file());
        if !real.starts_with(self.context.checkout) {
            let states = self.watcher.declared(&manifests.collect::<Vec<_>>(), &[]);
            observation.states.extend(states.into_iter().flatten());
        }
    }

    fn has_compiler_cache(&self) -> bool {
        let wrapper = self.context.config.build.rustc_wrapper.as_ref();
        wrapper
            .and_then(|wrapper| wrapper.file_stem())
            .is_some_and(|name| name == "sccache" || name == "cachepot")
    }

    /// Another process has compiled the crate. rustc's list of its inputs is whole unless macros run,
    /// or something is linked. It leaves out only the other file that each module could be in.
    fn add_named_inputs(&self, product: &Product, trace: &Trace, observation: &mut Observation) {
        let mut reads =
            build_reads::of_rustc(&product.paths(), &mut Originals::new(&self.context.folders));
        let alternatives: Vec<PathBuf> =
            reads.paths.iter().filter_map(|path| other_module_file(path)).collect();
        reads.paths.extend(alternatives);
        let paths: Vec<PathBuf> =
            reads.paths.iter().map(|path| self.context.folder.join(path)).collect();
        let bundles_library = roles::values_of(&trace.arguments, "-l")
            .any(|library| library.as_encoded_bytes().starts_with(b"static"));
        let is_plain = product.kind == ProductKind::Library
            && !product.is_macro
            && !bundles_library
            && !paths.is_empty();
        match self.watcher.declared(&paths, &reads.variables).filter(|_| is_plain) {
            Some(states) => observation.states.extend(states),
            None => observation.hole = Some(served_hole()),
        }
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

    pub(crate) fn save(&self) {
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
        let of_script = |out_dir: &Path| {
            let logged = self.current.get(&ScriptFiles::of(out_dir).marker)?;
            Some(logged.step.inputs().map(|(input, state)| (input.clone(), *state)).collect())
        };
        let mut downloads = Downloads::new(self.context, self.watcher, built, &of_script);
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

/// The name and the version are left out, since a new one makes a new unit.
fn reads_description(trace: &Trace) -> bool {
    let mut names = trace.variables.iter().filter_map(|name| name.to_str());
    trace.lister.is_some()
        || names.any(|name| match name.strip_prefix("CARGO_PKG_") {
            Some(field) => field != "NAME" && !field.starts_with("VERSION"),
            None => name == "CARGO_MANIFEST_LINKS",
        })
}

pub(crate) fn served_hole() -> Hole {
    Hole::new(
        "a compiler cache has served it, so its macros or its linker were not watched",
        "unset RUSTC_WRAPPER for downwind, or use `--evidence scanned`",
    )
}

fn unseen(product: &Product) -> BuildStep {
    let hole = Hole::new(
        "it was built out of sight",
        "let no other build use this target folder during a run",
    );
    BuildStep {
        id: product.step.clone(),
        step: Step { hole: Some(hole), ..Step::default() },
        left: InputStates::new(),
        description: None,
        vendored: None,
        downloads: BTreeSet::new(),
        is_served: false,
        timed_files: None,
    }
}

/// The runs of the build scripts of downloaded crates, as products.
fn downloaded_runs(built: &Built<'_>) -> Vec<Product> {
    let local: HashSet<&String> =
        built.products.iter().map(|product| &product.package_id).collect();
    let product = |script: &Script| {
        let marker = ScriptFiles::of(&script.out_dir).marker;
        Product {
            package_id: script.package_id.clone(),
            source: Source::Folder(PathBuf::new()),
            kind: ProductKind::ScriptRun,
            step: StepId::new(
                StepId::OTHERS,
                &format!("build script of {}", title(&script.package_id)),
            ),
            is_macro: false,
            files: vec![(marker.clone(), FileVersion::at(&marker))],
            is_fresh: true,
        }
    };
    built.scripts.iter().filter(|script| !local.contains(&script.package_id)).map(product).collect()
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

/// `a/mod.rs` for `a.rs`, and the other way round. rustc refuses a module that has both.
fn other_module_file(source: &Path) -> Option<PathBuf> {
    if source.ends_with("mod.rs") {
        Some(source.parent()?.with_extension("rs"))
    } else {
        (source.extension()? == "rs").then(|| source.with_extension("").join("mod.rs"))
    }
}
