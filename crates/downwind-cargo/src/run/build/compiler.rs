//! Runs one Cargo build until nothing in it is stale, and readies the folders for its tests.

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::Command;

use bstr::ByteSlice;
use downwind_engine::backend::{JobReport, RunMode, Stop};
use downwind_schema::ids::Suite;
use downwind_trace::Traces;
use foldhash::{HashMap, HashSet};

use super::freshness::Freshness;
use super::messages::{MessageReader, Reading};
use super::telemetry::Telemetry;
use crate::error::Error;
use crate::outputs::build_reads;
use crate::outputs::built::{Built, Script};
use crate::outputs::layout::Originals;
use crate::outputs::product::{Product, ProductKind, name_and_version};
use crate::outputs::script_files::ScriptFiles;
use crate::outputs::timings::Timings;
use crate::resolve::BuildUnits;
use crate::run::call::build_call::BuildCall;
use crate::run::call::context::JobContext;
use crate::run::call::roles::Roles;
use crate::run::target_folder::clean_view::CleanView;
use crate::run::target_folder::freshness_log;
use crate::run::target_folder::{stale_programs, used_units};
use crate::run::watch::{needs, suite_steps};
use crate::settings::FeatureMode;
use crate::tool;
use crate::workspace::Package;

/// Cargo sets this only for the packages of which a call asks for a target.
const PRIMARY: &str = "CARGO_PRIMARY_PACKAGE";

/// What `cargo tree` says that a build of the members with these names compiles.
type PredictUnits<'a> = &'a dyn Fn(&[&str]) -> Result<BuildUnits, Error>;

pub(crate) struct Compiler<'a> {
    context: &'a JobContext<'a>,
    reader: MessageReader<'a>,
    freshness: Freshness<'a>,
    telemetry: Telemetry<'a>,
    predict_units: PredictUnits<'a>,
    /// `None` in a run that a test or a command of another run has started.
    clean_view: Option<CleanView<'a>>,
    /// Why no pass of this job may leave a green.
    unverified: Option<String>,
    /// The same for the passes of single packages.
    unverified_packages: HashMap<String, String>,
    /// The members of the full run, if the job must start again and build all of them.
    pub(crate) whole_build: Option<Vec<String>>,
}

impl<'a> Compiler<'a> {
    pub(crate) fn new(
        context: &'a JobContext<'a>,
        predict_units: PredictUnits<'a>,
        clean_view: Option<CleanView<'a>>,
    ) -> Self {
        Self {
            context,
            reader: MessageReader::new(context),
            freshness: Freshness::open(context),
            telemetry: Telemetry::start(context),
            predict_units,
            clean_view,
            unverified: None,
            unverified_packages: HashMap::default(),
            whole_build: None,
        }
    }

    /// An output that Cargo takes for fresh, and the log does not show to be current, is removed and
    /// built again. If Cargo does not notice that, it is told to clean the package.
    pub(crate) fn compile(
        &mut self,
        call: &BuildCall<'_>,
        command: &mut Command,
    ) -> Result<Built<'a>, Error> {
        let is_coloured = std::io::stderr().is_terminal() && !downwind_os::wants_no_colour();
        command.arg(if is_coloured {
            "--message-format=json-diagnostic-rendered-ansi"
        } else {
            "--message-format=json"
        });
        let mut removals: HashMap<Vec<PathBuf>, usize> = HashMap::default();
        let mut emptied = HashSet::default();
        loop {
            let roles = Roles::of_build(call.watches_build(), call.has_compiler_cache());
            let hidden = self.freshness.hide_unwatched(call);
            let (mut built, timings) = self.compile_once(call, command, &roles)?;
            drop(hidden);
            let traces = roles.take_traces();
            if traces.disturbance.is_some() {
                call.redo.borrow_mut().of_build = traces.disturbance;
                return Ok(Built::default());
            }
            if let Some(view) = &mut self.clean_view {
                view.note_build(&built, &traces);
            }
            for product in &mut built.products {
                if product.kind == ProductKind::ScriptRun {
                    product.is_fresh = may_hold_leftovers(call, product, &emptied);
                }
                // Cargo's lock is gone, so another build may have been quicker than this check.
                let is_overtaken = |timings: &Timings| {
                    product.files.iter().any(|(file, _)| timings.is_older_than(file))
                };
                product.is_fresh |= timings.as_ref().is_some_and(is_overtaken);
            }
            let stale = self.freshness.review(&built, traces);
            if stale.is_empty() || call.stop.get().is_some() {
                self.freshness.save();
                if self.clean_view.as_mut().is_some_and(|view| view.review_build(&built)) {
                    (call.job.progress)(
                        "Running build scripts again without the files that they once wrote",
                    );
                    removals.clear();
                    continue;
                }
                used_units::record(call, &built);
                if built.succeeded {
                    self.unverified = self.unverified.take().or_else(|| missing_file(call, &built));
                }
                return Ok(built);
            }
            (call.job.progress)("Rebuilding what the target folder holds from unknown sources");
            let mut originals = Originals::new(&call.folders);
            let stale: HashMap<Vec<PathBuf>, &Product> =
                stale.iter().map(|product| (product.paths(), product)).collect();
            for (files, product) in stale {
                let count = removals.entry(files.clone()).or_default();
                *count += 1;
                match count {
                    1 => {
                        for file in &files {
                            freshness_log::remove(file, &mut originals);
                        }
                    }
                    2 => clean(call, product)?,
                    _ => {
                        let (name, _) = name_and_version(&product.package_id);
                        let cause = format!("Cargo will not rebuild {name}");
                        return Err(Error::Usage(cause, "delete the target folder"));
                    }
                }
                let runs = files.iter().filter_map(|file| ScriptFiles::of_marker(file));
                emptied.extend(runs.map(|run| run.out_dir).filter(|folder| !folder.exists()));
            }
        }
    }

    fn compile_once(
        &mut self,
        call: &BuildCall<'_>,
        command: &mut Command,
        roles: &Roles,
    ) -> Result<(Built<'a>, Option<Timings>), Error> {
        let mut built = Built::default();
        let mut has_begun = false;
        // An earlier build's report must not pass for this one's.
        let _ = std::fs::remove_file(Timings::path(&call.folders));
        let reading = Reading::of(call);
        let Self { reader, unverified, .. } = self;
        let mut read = |line: &[u8]| {
            has_begun = true;
            if let Err(error) = reader.read(&reading, line, &mut built) {
                *unverified = Some(format!("a message of Cargo cannot be read: {error}"));
            }
        };
        let roles = Some(roles).filter(|_| call.watches_build());
        let status = call.stream_build(command, &mut read, roles)?;
        let timings = Timings::read(&call.folders);
        if let Some(timings) = &timings {
            self.telemetry.add(timings);
        }
        if !has_begun && status.is_some_and(|status| status.code().is_some_and(|code| code != 0)) {
            call.stop.set(Some(Stop::Refused));
        }
        Ok((Built { succeeded: status.is_some_and(|status| status.success()), ..built }, timings))
    }

    /// Whether the tests of a package are known to need no compiling.
    pub(crate) fn has_tests_of(&self, package: &Package) -> bool {
        self.freshness.has_tests_of(package)
    }

    /// Whether the tests may run with the features that were built. If they are not those that
    /// `cargo tree` predicted, only the full run's own build is sure to be right, and no key is.
    pub(super) fn accepts_features(
        &mut self,
        call: &BuildCall<'_>,
        tested: &[&Package],
        started: &[&str],
        built: &Built<'_>,
    ) -> bool {
        if call.settings.features == FeatureMode::Selected {
            return true;
        }
        let members = call.unit.members.iter().map(|package| &*package.name);
        let full_run: Vec<&str> = members.chain(started.iter().copied()).collect();
        if call.is_unlocked() && built.scripts.iter().any(is_refused_by_stable_cargo) {
            self.whole_build = Some(full_run.into_iter().map(str::to_owned).collect());
            return false;
        }
        if let Some(name) = remove_if_told_apart(call, built) {
            (call.job.progress)(&format!(
                "Building every crate, since {name} is compiled differently as a mere dependency"
            ));
            self.whole_build = Some(full_run.into_iter().map(str::to_owned).collect());
            return false;
        }
        // Where this fails, the choice of members has failed too, and all are built.
        let Ok(predicted) = (self.predict_units)(&full_run) else { return true };
        let mut needed: Vec<&str> = tested.iter().map(|package| &*package.name).collect();
        needed.extend(started);
        let Some(mismatch) = built.features.mismatch(&predicted, &needed) else { return true };
        let reason =
            |package| format!("{package} is built with other features than `cargo tree` shows");
        let is_built = |name: &&str| call.members.iter().any(|package| package.name == *name);
        if !full_run.iter().all(is_built) {
            (call.job.progress)(&format!("Building every crate, since {}", reason(mismatch)));
            self.whole_build = Some(full_run.into_iter().map(str::to_owned).collect());
            return false;
        }
        for package in tested {
            let own = [&[&*package.name], started].concat();
            if let Some(mismatch) = built.features.mismatch(&predicted, &own) {
                self.unverified_packages.insert(package.name.clone(), reason(mismatch));
            }
        }
        true
    }

    /// Hides from the tests what a clean build would not have made, and starts to track the rest.
    pub(super) fn prepare_for_tests(&mut self, built: &Built<'_>, host: &str) {
        let context = self.context;
        let is_for_tests = |product: &&Product| {
            product.files.iter().all(|(file, _)| !built.only_compiled.contains(file))
        };
        let products: Vec<Product> = built.products.iter().filter(is_for_tests).cloned().collect();
        context.outputs.borrow_mut().track(&context.folders, &products);
        let Some(view) = &mut self.clean_view else { return };
        let stale = stale_programs::programs(
            context,
            built,
            &|file| self.freshness.is_outdated(file),
            host,
        );
        for (target, program) in stale.users {
            let program = program.strip_prefix(context.checkout).unwrap_or(&program).display();
            let reason =
                format!("tests may use {program}, which a clean `cargo test` would not make");
            self.unverified_packages.insert(target.to_string(), reason);
        }
        let to_hide: BTreeSet<PathBuf> =
            built.only_compiled.iter().cloned().chain(stale.to_hide).collect();
        let has_temporary_folder = needs::temporary_folder_maker(context.workspace).is_some()
            || !context.unit.args.selectors.is_empty();
        view.start_tests(built, to_hide, has_temporary_folder);
    }

    /// Adds to the report the steps of these suites, and of the build that they rest on.
    pub(crate) fn report_steps(
        &mut self,
        built: &Built<'_>,
        suites: &[&Suite],
        traces: &Traces,
        report: &mut JobReport,
    ) {
        let Some(watch) = self.context.job.watch else { return };
        if let Some(view) = &mut self.clean_view {
            view.note_tests(traces);
        }
        let build = match &mut self.freshness {
            Freshness::Watched(steps) => Some(&mut **steps),
            Freshness::Scanned(_) => None,
        };
        suite_steps::report(self.context, (watch.watcher, build), built, (suites, traces), report);
    }

    pub(crate) fn set_aside(&self) -> Vec<PathBuf> {
        self.clean_view.as_ref().map(CleanView::hidden).unwrap_or_default()
    }

    /// Adds to the report what the builds have shown, and puts back what is aside.
    pub(crate) fn finish(mut self, report: &mut JobReport) {
        let job = self.context.job;
        let of_leftovers = self.clean_view.and_then(|view| view.finish(report.succeeded));
        self.unverified = self.unverified.or(of_leftovers);
        for suite in job.suites {
            let reason = self.unverified.as_ref().or(self.unverified_packages.get(&*suite.target));
            if let Some(reason) = reason {
                report.unverified.insert(suite.clone(), reason.clone());
            }
        }
        if job.mode == RunMode::BuildOnly && self.unverified.is_some() {
            report.binaries.clear();
        }
        (report.compiled, report.compiler_cache) = self.telemetry.finish();
    }
}

/// Whether a script's run, or some of its `OUT_DIR`, is older than this job. Neither is if the job
/// has `emptied` the folder, whatever the clocks say.
fn may_hold_leftovers(call: &BuildCall<'_>, run: &Product, emptied: &HashSet<PathBuf>) -> bool {
    let mut runs = run.files.iter().filter_map(|(marker, _)| ScriptFiles::of_marker(marker));
    runs.any(|run| !emptied.contains(&run.out_dir) && run.is_older_than(call.start))
}

/// Removes what has just been compiled for members that are primary in the full run and not in this call, if
/// the two differ, since Cargo would keep it. It gives one of those members.
fn remove_if_told_apart<'b>(call: &BuildCall<'_>, built: &'b Built<'_>) -> Option<&'b str> {
    let has = |members: &[&Package], name: &str| members.iter().any(|member| member.name == name);
    let has_test = |name: &str| built.executables.keys().any(|suite| *suite.target == *name);
    let has_all_targets = call.selectors.tests == call.args.selectors;
    let is_primary = |name: &str| has_test(name) || has_all_targets && has(&call.members, name);
    let mut originals = Originals::new(&call.folders);
    let mut found = None;
    for product in built.products.iter().filter(|product| !product.is_fresh) {
        let name = product.step.group();
        if is_primary(name) || !has(&call.unit.members, name) {
            continue;
        }
        let paths = product.paths();
        // Cargo links a `dylib` to the shared standard library unless it is primary.
        let is_dylib = product.kind == ProductKind::SharedLibrary
            && built
                .package_of(&product.package_id)
                .is_some_and(|package| package.targets.iter().any(|target| target.is_dylib));
        let variables = build_reads::of_rustc(&paths, &mut originals).variables;
        if is_dylib || variables.iter().any(|variable| variable == PRIMARY) {
            paths.iter().for_each(|file| freshness_log::remove(file, &mut originals));
            found = Some(name);
        }
    }
    found
}

/// An unlocked Cargo only warns of a script that asks for unstable features.
fn is_refused_by_stable_cargo(script: &Script) -> bool {
    let printed = std::fs::read(ScriptFiles::of(&script.out_dir).stdout).unwrap_or_default();
    printed.contains_str("rustc-env=RUSTC_BOOTSTRAP=")
}

fn clean(call: &BuildCall<'_>, product: &Product) -> Result<(), Error> {
    let mut command = call.in_profile("clean");
    tool::answer(command.arg("--package").arg(&product.package_id), "clean")?;
    Ok(())
}

/// Says which file is not where every known Cargo puts it. The guards that need it are then off.
fn missing_file(call: &BuildCall<'_>, built: &Built<'_>) -> Option<String> {
    let mut files = built.products.iter().flat_map(|product| &product.files);
    if let Some((file, _)) = files.find(|(_, version)| version.is_none()) {
        return Some(format!("Cargo's output {} was not found", file.display()));
    }
    let mut printed = built.scripts.iter().map(|script| ScriptFiles::of(&script.out_dir));
    // Config can stand in for a script, which then has no folder.
    if let Some(run) = printed.find(|run| run.out_dir.exists() && !run.stdout.exists()) {
        return Some(format!("Cargo's output {} was not found", run.stdout.display()));
    }
    let mut originals = Originals::new(&call.folders);
    let output = built.outputs.iter().find(|output| originals.dep_info(&output.files).is_none())?;
    Some(format!("rustc's list of the sources of {} was not found", output.package.name))
}
