//! Runs one unit: first its suites, then its commands. Each is recorded as soon as it has ended.

use crate::record::keep_part_passes;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::time::Instant;

use downwind_schema::ids::{CheckId, CheckKind, Suite, SuiteName};
use downwind_schema::learned::LearnedInput;
use downwind_schema::records::{Compiled, UnitRecord};
use downwind_schema::results::Status;

use super::blame::{Blame, unexplained_suites};
use super::changed_reads::run_checks_with_changed_reads;
use super::commands::CommandRun;
use super::jobs::{JobSpec, deadline_of, with_job};
use super::order::likely_failures;
use super::partners::passes_without_partner;
use super::reads::{fail_undeclared_reads, report_incomplete_reads};
use super::tasks::TaskRun;
use crate::backend::{JobReport, Modelling, Purpose, RunMode, Stop};
use crate::context::Context;
use crate::decide::{DecidedCheck, UnitOutcome, UnitPlan};
use crate::failure::Failure;
use crate::keys::complete_graph;
use crate::ports::Event;
use crate::record::{
    EarlyReds, FinishedJob, Recorder, record_learned_inputs, record_results, record_steps,
};
use crate::repository::WriteDetector;
use crate::selected::{Evidence, Selected};
use crate::shell::check_ready;
use crate::storage::Batch;

/// What the units of a run share.
pub(super) struct UnitRunner<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) selected: &'a Selected,
    pub(super) recorder: &'a Recorder<'a>,
    /// The inputs that the scan has turned out to lack.
    pub(super) new_inputs: &'a mut BTreeSet<LearnedInput>,
    /// Started before the first thing runs.
    pub(super) writes: OnceCell<WriteDetector>,
}

/// What a job has shown.
#[derive(Default)]
struct Ran {
    report: JobReport,
    /// The suites whose greens must go, although they have not failed themselves.
    revoked: BTreeSet<Suite>,
    /// The reds that stand in for a failure until it is recorded.
    provisional_reds: Option<Batch>,
}

impl UnitRunner<'_> {
    #[tracing::instrument(level = "info", name = "run", skip_all, fields(unit = %plan.unit.name))]
    pub(super) fn run(&mut self, plan: &mut UnitPlan) -> Result<UnitOutcome, Failure> {
        let mut outcome = plan.early_build.take().unwrap_or_default();
        outcome.record.name = plan.unit.name.to_string();
        if !plan.checks.iter().any(DecidedCheck::is_pending) {
            return Ok(outcome);
        }
        // The wait for another run is no part of the unit's time.
        let purpose = plan.purpose().unwrap_or(Purpose::Tests(&plan.unit));
        let _lock = self.context.workspace.lock_outputs(&self.selected.head, purpose)?;
        // The plan has asked the service before anything ran, which is recent enough for the first unit.
        let was_ready =
            self.writes.get().is_none() || check_ready(self.context, &plan.unit).is_ok();
        self.writes();
        let start = Instant::now();
        let mut deadline = deadline_of(&plan.unit);
        let record = &mut outcome.record;
        let mut stop = None;
        // A command may change what a skipped suite reads.
        while stop.is_none() {
            let pending = plan.checks.iter().filter(|check| is_suite(check) && check.is_pending());
            let started: BTreeSet<CheckId> = pending.map(|check| check.id().clone()).collect();
            if !started.is_empty() {
                let reds = EarlyReds::prepare(self.context, self.recorder, plan);
                let mut ran = self.run_suites(plan, deadline, &reds, record)?;
                record_learned_inputs(self.context, &ran.report.learned_inputs, self.new_inputs);
                let compiled = std::mem::take(&mut ran.report.compiled);
                record.add_build(compiled, ran.report.compiler_cache);
                add_compile_times(&record.compiled, &mut ran.report);
                let unproven =
                    passes_without_partner(self.context, self.selected, plan, &ran.report);
                let is_done = |check: &DecidedCheck| {
                    started.contains(check.id()) && !unproven.contains(check.id())
                };
                self.record(plan, is_done, was_ready, &mut ran);
                if let Some(batch) = ran.provisional_reds {
                    batch.remove();
                }
                outcome.built = outcome.built.or(ran.report.built);
                // Looking for the cause of a failure must not use up the time of the commands.
                if record.reruns > 0 && matches!(ran.report.stop, None | Some(Stop::Refused)) {
                    deadline = deadline_of(&plan.unit);
                }
                stop = ran.report.stop.filter(|stop| *stop != Stop::Refused);
            } else if let Some((name, script)) = next_command(plan) {
                stop = self.run_command(plan, (name, &script), deadline, was_ready, record);
            } else {
                break;
            }
        }
        record.timed_out = stop == Some(Stop::TimedOut);
        record.failed |= !record.blamed.is_empty() || record.timed_out;
        record.ms += start.elapsed().as_millis() as u64;
        Ok(outcome)
    }

    /// Has the build system run the unit's suites, and notes in `record` who is to blame for a failure.
    fn run_suites(
        &self,
        plan: &UnitPlan,
        deadline: Option<Instant>,
        reds: &EarlyReds<'_>,
        record: &mut UnitRecord,
    ) -> Result<Ran, Failure> {
        let running = plan.checks.iter().filter(|check| check.is_pending()).map(DecidedCheck::id);
        let suites: Vec<Suite> =
            running.filter(|id| id.kind() != CheckKind::Command).map(CheckId::to_suite).collect();
        let Some(purpose) = plan.purpose() else { return Ok(Ran::default()) };
        if suites.is_empty() {
            return Ok(Ran::default());
        }
        let context = self.context;
        let unit = &*plan.unit;
        if !self.selected.snapshot.units().is_empty() && matches!(purpose, Purpose::Tests(_)) {
            context.emit(Event::UnitStarted(&unit.name));
        }
        let mode = if plan.is_traced { RunMode::Trace } else { RunMode::Run };
        let parts = plan
            .checks
            .iter()
            .filter_map(|check| Some((check.id().to_suite(), check.check.part()?.clone())));
        let on_failure = &|suite: &Suite| reds.report([suite]);
        let spec = JobSpec {
            unit,
            purpose,
            mode,
            suites: &suites,
            parts: &parts.collect(),
            first: &likely_failures(context, plan),
            steps: plan.steps.as_ref(),
            deadline,
            on_failure,
        };
        with_job(context, self.selected, self.writes(), spec, |job| {
            let (mut report, reruns) = match &unit.task {
                Some(task) => TaskRun { context, job: &job, unit, task }.run()?,
                None => (context.workspace.run(&job)?, 0),
            };
            keep_reported_failures(&suites, reds, &mut report);
            let mut provisional_reds = reds.keep_provisionally(&unexplained_suites(&job, &report));
            if report.stop == Some(Stop::TimedOut) {
                context.emit(Event::UnitTimedOut(&unit.name));
            }
            let mut blame = match &unit.task {
                Some(_) => Blame::named_by(&report, reruns),
                None => Blame::find(context, unit, job, &report),
            };
            let revoked = blame.apply(&job, &mut report);
            if context.key_modelling() == Modelling::Complete {
                report_incomplete_reads(context, &report);
            }
            if context.request.hermetic {
                blame.targets.extend(fail_undeclared_reads(context, &mut report));
            }
            // Verifying the passes takes a while, and the failures need not wait for that.
            let failed =
                report.results.iter().filter(|(_, result)| result.status == Status::Failed);
            let failed: Vec<&Suite> = failed.map(|(suite, _)| suite).chain(&revoked).collect();
            // The suspects that are cleared must leave the outbox before it is delivered.
            if let Some(suspects) = provisional_reds.take() {
                provisional_reds = reds.keep_provisionally(&failed);
                suspects.remove();
            }
            reds.report(failed);

            record.failed |= !report.succeeded;
            record.blamed.extend(blame.targets.iter().map(ToString::to_string));
            record.reruns += blame.reruns;
            Ok(Ran { report, revoked, provisional_reds })
        })
    }

    /// Runs the command with this name and script, and says why it has stopped early, if it has.
    fn run_command(
        &mut self,
        plan: &mut UnitPlan,
        (name, script): (SuiteName, &str),
        deadline: Option<Instant>,
        was_ready: bool,
        record: &mut UnitRecord,
    ) -> Option<Stop> {
        let is_meant = |check: &DecidedCheck| !is_suite(check) && check.id().suite == name;
        let check = plan.checks.iter().find(|check| is_meant(check))?;
        let reds = EarlyReds::prepare(self.context, self.recorder, plan);
        let writes = self.writes();
        let run = CommandRun { context: self.context, selected: self.selected, writes, deadline };
        let mut report = run.run(plan, check, script);
        record.add_build(std::mem::take(&mut report.compiled), None);
        let stop = report.stop;
        if stop == Some(Stop::Interrupted) {
            return stop;
        } else if !report.succeeded {
            reds.report([&check.id().to_suite()]);
            let target = check.id().target.to_string();
            if !record.blamed.contains(&target) {
                record.blamed.push(target);
            }
        }
        self.record(plan, is_meant, was_ready, &mut Ran { report, ..Ran::default() });
        stop
    }

    /// Gives the pending checks that `is_meant` accepts their results, and stores those.
    fn record(
        &mut self,
        plan: &mut UnitPlan,
        is_meant: impl Fn(&DecidedCheck) -> bool,
        was_ready: bool,
        ran: &mut Ran,
    ) {
        let mut finished = BTreeSet::new();
        for check in plan.checks.iter_mut().filter(|check| check.is_pending() && is_meant(check)) {
            let result = ran.report.results.remove(&check.id().to_suite());
            check.result = Some(result.unwrap_or_else(|| Status::NotRun.into()));
            finished.insert(check.id().clone());
        }
        // This comes first, since it needs the states that the decisions were made on.
        run_checks_with_changed_reads(self.context, self.selected, plan);
        record_steps(
            self.context,
            self.recorder,
            self.selected,
            plan,
            &finished,
            &ran.report.steps,
        );
        let checks = plan.checks.iter().filter(|check| finished.contains(check.id()));
        let job = FinishedJob {
            selected: self.selected,
            new_inputs: self.new_inputs,
            writes: self.writes(),
            unit: plan,
            was_ready,
            checks: &checks.collect::<Vec<_>>(),
            report: &ran.report,
            revoked: &ran.revoked,
        };
        let greens_of_parts = record_results(self.context, self.recorder, job);
        keep_part_passes(self.context, self.recorder, self.selected, plan, greens_of_parts);
    }

    /// A cache has keys of its own, so with that evidence no file of the checkout matters here.
    fn writes(&self) -> &WriteDetector {
        self.writes.get_or_init(|| match (&self.selected.evidence, self.context.repository()) {
            (Evidence::Graphs, Ok(repository)) => {
                WriteDetector::start(repository, complete_graph(self.context, self.selected))
            }
            _ => WriteDetector::default(),
        })
    }
}

fn is_suite(check: &DecidedCheck) -> bool {
    check.id().kind() != CheckKind::Command
}

/// The name and the script of the first command that is still to run. One is left out if the check
/// that it needs has failed.
fn next_command(plan: &UnitPlan) -> Option<(SuiteName, String)> {
    let has_failed = |id: &CheckId| {
        plan.checks.iter().any(|check| check.id() == id && check.status() == Status::Failed)
    };
    plan.unit.commands().find_map(|(name, script)| {
        let mut commands = plan.checks.iter().filter(|check| !is_suite(check));
        let check = commands.find(|check| check.id().suite == name && check.is_pending())?;
        let is_blocked = check.check.needs.as_ref().is_some_and(has_failed);
        (!is_blocked).then(|| (check.id().suite.clone(), script.to_owned()))
    })
}

/// Gives each target's build the time of compiling it, so that plans and estimates count that.
fn add_compile_times(compiled: &[Compiled], report: &mut JobReport) {
    for package in compiled.iter().filter(|package| package.first_party) {
        let build =
            Suite { target: package.package.as_str().into(), name: SuiteName::BUILD.into() };
        // A compile check may have that name too, and has measured its own time.
        if let Some(result) = report
            .results
            .get_mut(&build)
            .filter(|result| result.status == Status::Passed && result.ms == 0)
        {
            result.ms = package.ms;
        }
    }
}

/// A build tool that was stopped may give no result for a suite that it had already seen fail.
fn keep_reported_failures(suites: &[Suite], reds: &EarlyReds<'_>, report: &mut JobReport) {
    // A suite that could not be built has lost its green too, and still has not run.
    let has_failed =
        |suite: &&Suite| reds.is_reported(suite) && !report.blocked.contains(&suite.target);
    for suite in suites.iter().filter(has_failed) {
        let result = report.results.entry(suite.clone()).or_insert_with(|| Status::NotRun.into());
        if result.status == Status::NotRun {
            result.status = Status::Failed;
        }
    }
}
