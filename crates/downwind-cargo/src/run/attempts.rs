//! Runs a job under the lock on Cargo's folders, and again where the first attempt proves nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::PoisonError;
use std::time::SystemTime;

use downwind_core::step::Step;
use downwind_engine::backend::{Job, JobReport, JobWatch, Purpose, RunMode, Stop};
use downwind_schema::abridge::abridged_list;
use downwind_schema::documents::BuiltShare;
use downwind_schema::ids::Suite;
use downwind_schema::results::Status;
use downwind_schema::steps::StepId;

use super::target_folder::rustc_answers;
use super::{compile_checks, testing};
use crate::cargo::Cargo;
use crate::error::Error;
use crate::model::Side;
use crate::outputs::folder_lock::FolderLock;
use crate::run::build::compiler::Compiler;
use crate::run::call::context::{JobContext, Redo};
use crate::run::target_folder::clean_view::CleanView;
use crate::run::target_folder::{locking, replaced_outputs};
use crate::unit_call::UnitCall;

/// What the attempts at one job share.
struct Attempts<'a, 'c> {
    cargo: &'a Cargo<'c>,
    side: &'a Side<'a>,
    unit: UnitCall<'a>,
    lock: &'a FolderLock,
    /// The members to build whatever is tested, once a smaller build got other features.
    whole_build: Option<Vec<String>>,
    /// What the last attempt has found that it must do over.
    redo: Redo,
}

/// The suites that may have run another build's output, each with one of the replaced files.
type Suspects = BTreeMap<Suite, PathBuf>;

pub(crate) fn run(cargo: &Cargo<'_>, job: &Job<'_>) -> Result<JobReport, Error> {
    let report = run_locked(cargo, job);
    cargo.finished_jobs.lock().unwrap_or_else(PoisonError::into_inner).end = SystemTime::now();
    report
}

fn run_locked(cargo: &Cargo<'_>, job: &Job<'_>) -> Result<JobReport, Error> {
    let stopped = |stop| JobReport { stop: Some(stop), ..JobReport::default() };
    let side = Side::load(cargo, job.head)?;
    let unit = cargo.settings.call(&side.workspace, job.purpose)?;
    let lock = match locking::lock_for_builds(cargo, &side.workspace, &unit) {
        Ok(Ok(lock)) => lock,
        Ok(Err(stop)) => return Ok(stopped(stop)),
        Err(Error::Cargo { message, .. }) => {
            (job.progress)(&message);
            return Ok(stopped(Stop::Refused));
        }
        Err(Error::Process(downwind_os::Error::Interrupted { .. })) => {
            return Ok(stopped(Stop::Interrupted));
        }
        Err(error) => return Err(error),
    };
    let mut attempts = Attempts {
        cargo,
        side: &side,
        unit,
        lock: &lock,
        whole_build: None,
        redo: Redo::default(),
    };

    let (first, rest): (Vec<Suite>, Vec<Suite>) =
        job.suites.iter().cloned().partition(|suite| job.first.contains(&suite.target));
    if first.is_empty() || rest.is_empty() || !attempts.can_split(job)? {
        return attempts.until_trusted(job);
    }
    let names = abridged_list(job.first, 3);
    (job.progress)(&format!("Starting with {names}, where a failure is most likely"));
    let mut report = attempts.until_trusted(&Job { suites: &first, ..*job })?;
    if report.stop.is_none() && (report.succeeded || attempts.unit.args.stop_early.is_empty()) {
        let later = attempts.until_trusted(&Job { suites: &rest, ..*job })?;
        let is_outdated = has_changed_inputs(job, &report);
        add_later(&mut report, later);
        // In a full run every build script comes before the first test.
        if is_outdated && report.stop.is_none() {
            (job.progress)(&format!(
                "Running {names} again, since the rest has changed its inputs"
            ));
            let passed: Vec<Suite> =
                first.into_iter().filter(|suite| cancel_pass(&mut report, suite)).collect();
            if !passed.is_empty() {
                add_later(&mut report, attempts.until_trusted(&Job { suites: &passed, ..*job })?);
            }
        }
    }
    Ok(report)
}

/// Whether any step of a report would now find other inputs.
fn has_changed_inputs(job: &Job<'_>, report: &JobReport) -> bool {
    let Some(watch) = job.watch else { return false };
    let probe = watch.watcher.remembering();
    let mut inputs = report.steps.values().flat_map(Step::inputs);
    inputs.any(|(input, state)| probe(input) != Some(*state))
}

impl Attempts<'_, '_> {
    fn can_split(&self, job: &Job<'_>) -> Result<bool, Error> {
        let context = JobContext::new(
            self.cargo,
            &self.side.workspace,
            self.unit.clone(),
            job,
            &self.lock.folders,
            None,
        )?;
        testing::can_run_first(self.side, &context, job.first)
    }

    /// Runs a job, and again the suites whose files another build has replaced meanwhile.
    fn until_trusted(&mut self, job: &Job<'_>) -> Result<JobReport, Error> {
        let (mut report, suspects) = self.until_plain(job)?;
        let Some(file) = suspects.values().next() else { return Ok(report) };
        if job.mode == RunMode::BuildOnly || report.stop.is_some() {
            return Ok(report);
        }
        (job.progress)(&format!(
            "Another build replaced {}, so the tests that may have used it run again",
            file.display()
        ));
        let suites: Vec<Suite> = suspects.into_keys().collect();
        let (second, suspects) = self.next(&Job { suites: &suites, ..*job }, true)?;
        add_later(&mut report, second);
        if let Some(file) = suspects.values().next() {
            (job.progress)(&format!(
                "error: another build replaced {} again, so some passes do not count\n\
             fix: give that build, or this run, a target folder of its own",
                file.display()
            ));
            report.succeeded = false;
            report.stop = report.stop.or(Some(Stop::Refused));
        }
        Ok(report)
    }

    /// Runs a job, and again each suite that the watch or the smaller build is seen to have kept from
    /// running as it does in a plain, full run. What such a suite has shown is no result.
    fn until_plain(&mut self, job: &Job<'_>) -> Result<(JobReport, Suspects), Error> {
        let (mut report, mut suspects) = self.next(job, false)?;
        let Some(watch) = job.watch else { return Ok((report, suspects)) };
        let mut unwatchable = watch.unwatchable.clone();
        let mut needed = watch.needed.clone();
        while report.stop.is_none() {
            let Redo { of_build, mut disturbed, mut lacking, unrepeatable } =
                std::mem::take(&mut self.redo);
            if let Some(cause) = of_build {
                (job.progress)(&format!(
                    "Building again without a watch, so no pass will count for later runs: {cause}"
                ));
                return self.next(&Job { watch: None, ..*job }, false);
            }
            // A test that updates a stale file fails only once.
            for suite in &unrepeatable {
                if report.results.get(suite).is_some_and(|result| result.status == Status::Failed) {
                    disturbed.remove(suite);
                    lacking.remove(suite);
                }
            }
            let mut suites: BTreeSet<Suite> = BTreeSet::new();
            for (suite, cause) in disturbed {
                (job.progress)(&format!(
                    "Running {} ({}) again without a watch, since {cause}",
                    suite.target, suite.name
                ));
                unwatchable.insert(suite.clone());
                suites.insert(suite);
            }
            for (suite, steps) in lacking {
                let names = steps.iter().map(|step| match step.group() {
                    StepId::OTHERS => "the other crates",
                    name => name,
                });
                let packages = abridged_list(names.collect::<BTreeSet<_>>(), 3);
                (job.progress)(&format!(
                    "Running {} ({}) again, with what a full run builds of {packages}",
                    suite.target, suite.name
                ));
                needed.entry(suite.target.clone()).or_default().extend(steps);
                suites.insert(suite);
            }
            if suites.is_empty() {
                break;
            }

            let has_failed = |report: &JobReport| {
                report.results.values().any(|result| result.status == Status::Failed)
            };
            let had_failed = has_failed(&report);
            for suite in &suites {
                report.results.remove(suite);
                cancel_pass(&mut report, suite);
                suspects.remove(suite);
            }
            if had_failed && !has_failed(&report) && report.broken.is_empty() {
                report.succeeded = true;
                // Their failures may have stopped the rest.
                let is_left = |suite: &&Suite| {
                    report.results.get(suite).is_none_or(|result| result.status == Status::NotRun)
                };
                suites.extend(job.suites.iter().filter(is_left).cloned());
            }
            let watch = JobWatch { unwatchable: &unwatchable, needed: &needed, ..watch };
            let suites: Vec<Suite> = suites.into_iter().collect();
            let (again, more) =
                self.next(&Job { suites: &suites, watch: Some(watch), ..*job }, false)?;
            add_later(&mut report, again);
            suspects.extend(more);
        }
        Ok((report, suspects))
    }

    /// The report holds no pass of a suspect.
    fn next(&mut self, job: &Job<'_>, is_retry: bool) -> Result<(JobReport, Suspects), Error> {
        let cargo = self.cargo;
        let side = self.side;
        let whole_build = self.whole_build.as_deref();
        let context = JobContext::new(
            cargo,
            &side.workspace,
            self.unit.clone(),
            job,
            &self.lock.folders,
            whole_build,
        )?;
        let predict_units = |names: &[&str]| {
            let members = side.workspace.members_named(names.iter().copied());
            let resolver = side.resolver(side, UnitCall { members, ..context.unit.clone() })?;
            Ok(resolver.resolve(&side.cargo_version_with(&context.unit.env)?)?.units)
        };
        rustc_answers::forget_if_unsure(side, &context)?;
        // The files that an outer run's tests are using must stay where they are.
        let clean_view = if self.lock.is_nested { None } else { Some(CleanView::open(&context)) };
        let mut compiler = Compiler::new(&context, &predict_units, clean_view);
        let mut report = JobReport { succeeded: true, ..JobReport::default() };
        match job.purpose {
            Purpose::Tests(_) => {
                testing::run_tests(side, &context, &mut compiler, &mut report)?;
            }
            Purpose::CompileChecks => {
                compile_checks::run_compile_checks(&context, &mut compiler, &mut report)?
            }
            Purpose::Task(_) => report.stop = Some(Stop::Refused),
        }
        report.stop = context.stop.get();
        self.redo = context.redo.take();
        let mut suspects = replaced_outputs::suspects(&context, is_retry);
        suspects.retain(|suite, _| cancel_pass(&mut report, suite));
        if job.mode == RunMode::BuildOnly {
            let known = context.outputs.borrow().known(&compiler.set_aside());
            *cargo.early_outputs.lock().unwrap_or_else(PoisonError::into_inner) = known;
        }
        let whole_build = compiler.whole_build.take();
        compiler.finish(&mut report);
        if whole_build.is_none() {
            return Ok((report, suspects));
        }

        self.whole_build = whole_build;
        let (mut again, suspects) = self.next(job, is_retry)?;
        again.compiled.append(&mut report.compiled);
        again.built = again.built.map(|share| BuiltShare { packages: share.total, ..share });
        Ok((again, suspects))
    }
}

/// Forgets what a suite has shown, unless that is a failure. Gives whether it had passed.
fn cancel_pass(report: &mut JobReport, suite: &Suite) -> bool {
    let status = report.results.get(suite).map(|result| result.status);
    if status.is_some_and(|status| status > Status::Flaky) {
        return false;
    }
    report.binaries.remove(suite);
    report.observed.remove(suite);
    report.undeclared_reads.remove(suite);
    report.unverified.remove(suite);
    report.results.remove(suite).is_some()
}

fn add_later(report: &mut JobReport, later: JobReport) {
    if let Some((own, later)) = report.built.as_mut().zip(later.built) {
        own.packages = own.packages.max(later.packages);
    }
    if let Some((own, later)) = report.compiler_cache.as_mut().zip(later.compiler_cache) {
        own.hits += later.hits;
        own.misses += later.misses;
    }
    report.succeeded &= later.succeeded;
    report.stop = later.stop;
    report.results.extend(later.results);
    report.unverified.extend(later.unverified);
    report.broken.extend(later.broken);
    report.blocked.extend(later.blocked);
    report.compiled.extend(later.compiled);
    report.binaries.extend(later.binaries);
    for (id, step) in later.steps {
        match report.steps.get_mut(&id) {
            // The passes of the first attempt rest on the step as it was then.
            Some(first) if !id.is_of_run() => first.include_rerun(&step),
            _ => drop(report.steps.insert(id, step)),
        }
    }
    report.observed.extend(later.observed);
    report.undeclared_reads.extend(later.undeclared_reads);
    report.learned_inputs.extend(later.learned_inputs);
}
