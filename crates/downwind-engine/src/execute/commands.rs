//! Runs the `test`, `build` and `smoke` commands of a unit.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::Instant;

use downwind_core::step::Step;
use downwind_os::{Error, Stdout};
use downwind_schema::ids::CheckKind;
use downwind_schema::results::{Status, SuiteResult};
use downwind_schema::steps::StepId;
use downwind_trace::{Launch, Role, Steps};

use super::jobs::is_unwatchable;
use crate::backend::{JobReport, Stop};
use crate::context::Context;
use crate::decide::{DecidedCheck, UnitPlan};
use crate::ports::Event;
use crate::selected::Selected;
use crate::shell::script_command;
use crate::watch::{StepKind, add_leftovers};

/// The shell is the first program to start, and all else descends from it.
struct WholeCommand;

impl Steps for WholeCommand {
    fn role(&self, _: &dyn Launch) -> Option<Role> {
        Some(Role::Step(String::new()))
    }
}

/// Runs one command. The report has its result unless it was interrupted, and its step if it was watched.
pub(super) fn run_command(
    context: &Context<'_>,
    selected: &Selected,
    (plan, check): (&UnitPlan, &DecidedCheck),
    script: &str,
    deadline: Option<Instant>,
) -> JobReport {
    context.emit(Event::CommandStarted(check.id()));
    let start = Instant::now();
    let mut report = JobReport::default();
    let mut command = script_command(context, &plan.unit, script);
    let is_quiet = context.request.quiet_stdout;
    let run = move |mut command: Command| {
        let limit = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let stdout = if is_quiet { Stdout::ToStderr } else { Stdout::Inherit };
        downwind_os::stream(&mut command, stdout, limit).map(|status| status.success())
    };

    let id = StepId::of_check(check.id());
    let is_watched = check.check.is_watched && !is_unwatchable(context, plan.steps.as_ref(), &id);
    let watcher = is_watched
        .then(|| context.watcher(&selected.head, &plan.unit, plan.purpose()).ok())
        .flatten();
    let ended = match &watcher {
        None => run(command),
        Some(watcher) => {
            downwind_trace::add_go_between(&mut command);
            let (mut ended, traces) =
                downwind_trace::trace(&watcher.scope(), &WholeCommand, || run(command));
            let traces = traces.unwrap_or_default();
            if let Some(mut observation) =
                watcher.observe(&traces, |_| StepKind::Run).into_values().next()
            {
                let outputs = std::mem::take(&mut observation.outputs);
                let leftovers: Vec<_> =
                    outputs.iter().map(|(path, seen)| (path.as_path(), *seen)).collect();
                add_leftovers(&mut observation, watcher, &leftovers);
                report.has_left_files = observation.has_left_files;
                report
                    .steps
                    .insert(id, Step { after: builds_of_members(plan), ..observation.into_step() });
            }
            if let Some(cause) = traces.disturbance.filter(|_| ended.is_ok()) {
                context.emit(Event::Unwatchable(check.id(), &cause));
                ended = run(script_command(context, &plan.unit, script));
            }
            ended
        }
    };

    report.succeeded = matches!(ended, Ok(true));
    match ended {
        Err(Error::Interrupted { .. } | Error::Cancelled) => {
            return JobReport { stop: Some(Stop::Interrupted), ..JobReport::default() };
        }
        Err(Error::TimedOut { .. }) => report.stop = Some(Stop::TimedOut),
        Err(error) => context.emit(Event::CommandNotStarted(&error.to_string())),
        Ok(_) => {}
    }
    let status = if report.succeeded { Status::Passed } else { Status::Failed };
    let result = SuiteResult { ms: start.elapsed().as_millis() as u64, ..status.into() };
    report.results.insert(check.id().to_suite(), result);
    report
}

/// Config says that a unit's commands depend on its targets, which a service may serve to them unseen.
fn builds_of_members(plan: &UnitPlan) -> BTreeSet<StepId> {
    let suites = plan
        .checks
        .iter()
        .filter(|check| check.check.is_watched && check.id().kind() == CheckKind::Test);
    let mut builds = BTreeSet::new();
    for id in suites.map(|check| StepId::of_check(check.id())) {
        match plan.steps.as_ref().and_then(|steps| steps.graph.get(&id)) {
            Some(step) => builds.extend(step.after.iter().cloned()),
            // It has no record, so the command gets no key that a pass counts at.
            None => drop(builds.insert(id)),
        }
    }
    builds
}
