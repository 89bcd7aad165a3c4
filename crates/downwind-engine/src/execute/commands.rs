//! Runs the `test`, `build` and `smoke` commands of a unit.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use downwind_core::graph::{PlacedUnit, Target, Unit};
use downwind_core::step::Step;
use downwind_os::{Error, FileStamp, Stdout};
use downwind_schema::ids::{Suite, SuiteName, TargetId};
use downwind_schema::results::{Status, SuiteResult};
use downwind_schema::steps::{Hole, StepId};
use downwind_trace::{Launch, Role, Steps};

use super::jobs::{JobSpec, is_unwatchable, with_job};
use super::products;
use crate::backend::{JobReport, Purpose, RunMode, Stop};
use crate::context::Context;
use crate::decide::{DecidedCheck, UnitPlan};
use crate::ports::Event;
use crate::repository::WriteDetector;
use crate::selected::Selected;
use crate::shell::script_command;
use crate::watch::{StepKind, Watcher, add_leftovers};

/// What a command is run with.
pub(super) struct CommandRun<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) selected: &'a Selected,
    pub(super) writes: &'a WriteDetector,
    pub(super) deadline: Option<Instant>,
}

/// What one start of a command has shown.
struct Attempt {
    /// Whether it has passed.
    ended: Result<bool, Error>,
    ms: u64,
    /// `None` if it was not watched.
    step: Option<Step>,
    /// Where it has looked for products of the build.
    product_paths: Vec<PathBuf>,
    /// The paths at which all is its own work.
    made: Vec<PathBuf>,
}

/// The shell is the first program to start, and all else descends from it.
struct WholeCommand;

impl Steps for WholeCommand {
    fn role(&self, _: &dyn Launch) -> Option<Role> {
        Some(Role::Step(String::new()))
    }
}

impl CommandRun<'_> {
    /// The report has the command's result unless it was interrupted, and its step if it was watched.
    pub(super) fn run(&self, plan: &UnitPlan, check: &DecidedCheck, script: &str) -> JobReport {
        let context = self.context;
        let id = StepId::of_check(check.id());
        let is_watched =
            check.check.is_watched && !is_unwatchable(context, plan.steps.as_ref(), &id);
        let watcher = is_watched
            .then(|| context.watcher(&self.selected.head, &plan.unit, plan.purpose()).ok())
            .flatten();
        let mut report = JobReport { succeeded: true, ..JobReport::default() };
        let attempt = match &watcher {
            Some(watcher) => self.with_products(plan, (check, script), watcher, &mut report),
            None => {
                context.emit(Event::CommandStarted(check.id()));
                Some(self.unwatched(script_command(context, &plan.unit, script)))
            }
        };

        let mut result = SuiteResult::from(Status::Failed);
        if let Some(Attempt { ended, ms, step, .. }) = attempt {
            report.steps.extend(step.map(|step| (id, step)));
            report.succeeded &= matches!(ended, Ok(true));
            result.ms = ms;
            match ended {
                Err(Error::Interrupted { .. } | Error::Cancelled) => {
                    report.stop = Some(Stop::Interrupted);
                }
                Err(Error::TimedOut { .. }) => report.stop = Some(Stop::TimedOut),
                Err(error) => context.emit(Event::CommandNotStarted(&error.to_string())),
                Ok(_) => {}
            }
        }
        if report.stop == Some(Stop::Interrupted) {
            return JobReport { stop: report.stop, ..JobReport::default() };
        } else if report.succeeded {
            result.status = Status::Passed;
        }
        report.results.insert(check.id().to_suite(), result);
        report
    }

    /// Builds the products that a command is known to use, and runs it. If it then uses others, and
    /// those were not up to date, it runs again. `None` if a build has failed before it could run.
    fn with_products(
        &self,
        plan: &UnitPlan,
        (check, script): (&DecidedCheck, &str),
        watcher: &Watcher<'_>,
        report: &mut JobReport,
    ) -> Option<Attempt> {
        let id = StepId::of_check(check.id());
        let recorded = plan.steps.as_ref().and_then(|steps| steps.graph.get(&id));
        let mut built = recorded.map(|step| products::makers(watcher, step)).unwrap_or_default();
        self.build(&built, report);
        while report.succeeded {
            let attempt =
                self.without_leftovers(check, || self.watched(plan, (check, script), watcher))?;
            let used = attempt.step.as_ref().map(|step| products::makers(watcher, step));
            let lacking = &used.unwrap_or_default() - &built;
            if lacking.is_empty() || attempt.ended.is_err() {
                return Some(attempt);
            }
            let stamps = || -> Vec<Option<FileStamp>> {
                let found = attempt.product_paths.iter().map(|path| path.symlink_metadata().ok());
                found.map(|metadata| metadata.as_ref().map(FileStamp::of)).collect()
            };
            let before = stamps();
            self.build(&lacking, report);
            if stamps() == before || !report.succeeded {
                return Some(attempt);
            }
            self.context.emit(Event::ProductsBuilt { check: check.id(), targets: &lacking });
            built.extend(lacking);
        }
        None
    }

    /// What a unit's build makes is there to stay.
    fn without_leftovers(
        &self,
        check: &DecidedCheck,
        start: impl Fn() -> Attempt,
    ) -> Option<Attempt> {
        if check.id().is_build_command() {
            return Some(start());
        }
        let mut attempt = None;
        self.context.workspace.without_leftovers(&self.selected.head, check.id(), &mut || {
            attempt.insert(start()).made.clone()
        });
        attempt
    }

    /// Builds each target as its own unit's tests would. A failure goes into `report`.
    fn build(&self, targets: &BTreeSet<TargetId>, report: &mut JobReport) {
        let catch_all = Unit::catch_all();
        for target in targets {
            let mut units = self.selected.snapshot.units().iter();
            let owner = units.find(|placed| placed.members.contains(target));
            let unit = owner.map_or(&catch_all, |placed| &placed.unit);
            let spec = JobSpec {
                unit,
                purpose: Purpose::Tests(unit),
                mode: RunMode::Run,
                suites: &[Suite { target: target.clone(), name: SuiteName::BUILD.into() }],
                first: &BTreeSet::new(),
                parts: &BTreeMap::new(),
                steps: None,
                deadline: self.deadline,
                on_failure: &|_| {},
            };
            let context = self.context;
            match with_job(context, self.selected, self.writes, spec, |job| {
                context.workspace.run(&job)
            }) {
                Ok(build) => {
                    report.compiled.extend(build.compiled);
                    report.succeeded = build.succeeded;
                    report.stop = build.stop.filter(|stop| *stop != Stop::Refused);
                }
                Err(failure) => {
                    context.emit(Event::CommandNotStarted(&failure.cause));
                    report.succeeded = false;
                }
            }
            if !report.succeeded {
                return;
            }
        }
    }

    fn unwatched(&self, command: Command) -> Attempt {
        let start = Instant::now();
        let ended = stream(command, self.deadline, self.context.request.quiet_stdout);
        let ms = start.elapsed().as_millis() as u64;
        Attempt { ended, ms, step: None, product_paths: Vec::new(), made: Vec::new() }
    }

    fn watched(
        &self,
        plan: &UnitPlan,
        (check, script): (&DecidedCheck, &str),
        watcher: &Watcher<'_>,
    ) -> Attempt {
        let context = self.context;
        context.emit(Event::CommandStarted(check.id()));
        let mut command = script_command(context, &plan.unit, script);
        downwind_trace::add_go_between(&mut command);
        let (deadline, is_quiet) = (self.deadline, context.request.quiet_stdout);
        let start = Instant::now();
        let (ended, traces) = downwind_trace::trace(&watcher.scope(), &WholeCommand, || {
            stream(command, deadline, is_quiet)
        });
        let ms = start.elapsed().as_millis() as u64;
        let mut attempt =
            Attempt { ended, ms, step: None, product_paths: Vec::new(), made: Vec::new() };

        let traces = traces.unwrap_or_default();
        let observations = watcher.observe(&traces, |_| StepKind::Run).into_values();
        if let Some((mut observation, trace)) = observations.zip(traces.steps.values()).next() {
            // A command that comes after the unit's own build uses what that has made.
            if check.check.needs.is_none() {
                for (path, name) in products::looked_for(watcher, trace) {
                    watcher.add_products(&mut observation, name);
                    attempt.product_paths.push(path.to_owned());
                }
            }
            attempt.made.extend(trace.made.iter().cloned());
            let outputs = std::mem::take(&mut observation.outputs);
            let leftovers: Vec<_> =
                outputs.iter().map(|(path, seen)| (path.as_path(), *seen)).collect();
            add_leftovers(&mut observation, watcher, &leftovers);
            attempt.step = Some(self.with_builds(plan, observation.into_step(), watcher));
        }
        if let Some(cause) = traces.disturbance.filter(|_| attempt.ended.is_ok()) {
            context.emit(Event::Unwatchable(check.id(), &cause));
            attempt.ended = self.unwatched(script_command(context, &plan.unit, script)).ended;
        }
        attempt
    }

    /// Config says that a unit's commands depend on its targets, which a service may serve to them unseen.
    fn with_builds(&self, plan: &UnitPlan, mut step: Step, watcher: &Watcher<'_>) -> Step {
        let snapshot = &self.selected.snapshot;
        let is_own = |placed: &&PlacedUnit| placed.unit.name == plan.unit.name;
        let members = snapshot.units().iter().find(is_own).map_or(&[][..], |unit| &unit.members);
        // The bytes of a product do not show whether it is still what the sources would give.
        if let Some(other) =
            products::makers(watcher, &step).iter().find(|id| !members.contains(id))
        {
            step.hole.get_or_insert_with(|| {
                Hole::new(
                    format!("it uses a program of {other}, which is not in its unit"),
                    "add that to the unit's `crates`, or have the command build it",
                )
            });
        }
        if members.is_empty() || self.context.observer().is_none() {
            return step;
        }
        let members: Vec<&Target> = members.iter().filter_map(|id| snapshot.target(id)).collect();
        let Ok(suites) = self.context.workspace.suites(&self.selected.head, &plan.unit, &members)
        else {
            let hole = Hole::new("its unit's tests cannot be listed", "mend the manifests");
            return Step { hole: Some(hole), ..step };
        };
        for id in suites.iter().map(|suite| StepId::of_run(&suite.target, &suite.name)) {
            match plan.steps.as_ref().and_then(|steps| steps.graph.get(&id)) {
                Some(of_suite) => step.after.extend(of_suite.after.iter().cloned()),
                // It has no record, so the command gets no key that a pass counts at.
                None => drop(step.after.insert(id)),
            }
        }
        step
    }
}

/// Gives whether the command has passed.
fn stream(mut command: Command, deadline: Option<Instant>, is_quiet: bool) -> Result<bool, Error> {
    let limit = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    let stdout = if is_quiet { Stdout::ToStderr } else { Stdout::Inherit };
    downwind_os::stream(&mut command, stdout, limit).map(|status| status.success())
}
