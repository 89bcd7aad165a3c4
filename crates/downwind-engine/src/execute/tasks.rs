//! Runs a task: one call for all targets that need it, and more to find those behind a failure.

use std::time::Instant;

use downwind_core::graph::{Target, Task, Unit};
use downwind_os::Error;
use downwind_schema::ids::{CheckId, Suite, TargetId};
use downwind_schema::results::{Status, SuiteResult};

use crate::backend::{Job, JobReport, Stop, TaskCall, TaskOutcome};
use crate::context::Context;
use crate::failure::Failure;
use crate::ports::Event;
use crate::script::{ScriptCall, calls_for_targets};
use crate::shell::script_command;

/// How often a command that has failed is called again with fewer targets.
const MOST_RERUNS: usize = 16;

/// A task, and the job that has its suites.
pub(super) struct TaskRun<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) job: &'a Job<'a>,
    pub(super) unit: &'a Unit,
    pub(super) task: &'a Task,
}

impl TaskRun<'_> {
    /// Only the suites of a call that has passed as a whole get a pass. It also gives the number of reruns.
    pub(super) fn run(&self) -> Result<(JobReport, usize), Failure> {
        let Self { context, job, unit, .. } = *self;
        let mut report = JobReport { succeeded: true, ..JobReport::default() };
        let mut pending = vec![job.suites.to_vec()];
        let mut calls = 0;
        while let Some(mut suites) = pending.pop().filter(|_| calls <= MOST_RERUNS) {
            let targets = &suites.iter().map(|suite| &suite.target).collect();
            context.emit(Event::TaskStarted { unit: &unit.name, targets, is_rerun: calls > 0 });
            calls += 1;
            let start = Instant::now();
            let outcome = self.call(&suites)?;
            let ms = start.elapsed().as_millis() as u64 / suites.len() as u64;
            let result = |status: Status| SuiteResult { ms, ..status.into() };
            report.succeeded &= matches!(outcome.ended, Ok(true));
            match outcome.ended {
                Ok(true) => {
                    let passes = suites.into_iter().map(|suite| (suite, result(Status::Passed)));
                    report.results.extend(passes);
                    for (id, step) in outcome.steps {
                        let known = report.steps.entry(id);
                        known.and_modify(|known| known.include_rerun(&step)).or_insert(step);
                    }
                    continue;
                }
                Ok(false) => {}
                Err(error) => {
                    report.stop = Some(self.stop_for(&error));
                    break;
                }
            }

            let count = suites.len();
            let is_alone = count == 1 && outcome.broken.is_empty();
            let has_failed = |suite: &mut Suite| is_alone || outcome.broken.contains(&suite.target);
            for suite in suites.extract_if(.., has_failed) {
                (job.on_failure)(&suite);
                report.results.insert(suite, result(Status::Failed));
            }
            for suite in suites.extract_if(.., |suite| outcome.blocked.contains(&suite.target)) {
                (job.on_failure)(&suite);
                report.blocked.insert(suite.target);
            }
            report.broken.extend(outcome.broken);
            if suites.len() == count {
                pending.push(suites.split_off(count / 2));
            }
            pending.push(suites);
            pending.retain(|suites| !suites.is_empty());
        }
        Ok((report, calls - 1))
    }

    fn stop_for(&self, error: &Error) -> Stop {
        match error {
            Error::Interrupted { .. } | Error::Cancelled => Stop::Interrupted,
            Error::TimedOut { .. } => Stop::TimedOut,
            _ => {
                self.context.emit(Event::CommandNotStarted(&error.to_string()));
                Stop::Refused
            }
        }
    }

    fn call(&self, suites: &[Suite]) -> Result<TaskOutcome, Failure> {
        let Self { context, job, unit, .. } = *self;
        let mut call = self.prepare(suites)?;
        let watch = job.watch.filter(|watch| watch.unwatchable.is_empty());
        let Some(observer) = watch.and(context.observer()) else { return Ok(call.run().into()) };
        call.commands.iter_mut().for_each(downwind_trace::add_go_between);
        let mut outcome = observer.watch_task(&Job { suites, ..*job }, &mut call)?;
        if let Some(cause) = outcome.disturbance.take().filter(|_| outcome.ended.is_ok()) {
            context.emit(Event::Unwatchable(&CheckId::new(&unit.name, suites[0].clone()), &cause));
            outcome = TaskOutcome { steps: outcome.steps, ..call.run().into() };
        }
        Ok(outcome)
    }

    fn prepare(&self, suites: &[Suite]) -> Result<TaskCall, Failure> {
        let Self { context, job, unit, task } = *self;
        let mut targets: Vec<TargetId> = Vec::new();
        let mut calls = vec![ScriptCall { script: task.script.clone(), parameters: Vec::new() }];
        if !task.is_for_repository {
            targets.extend(suites.iter().map(|suite| suite.target.clone()));
            targets.extend(context.workspace.companions(job.head, unit, &targets));
            let named: Vec<&Target> =
                targets.iter().filter_map(|id| job.snapshot.target(id)).collect();
            calls =
                calls_for_targets(&task.script, &context.workspace.arguments(job.head, &named)?);
        }
        let command = |call: ScriptCall| {
            let mut command = script_command(context, unit, &call.script);
            command.arg(downwind_os::SHELL).args(call.parameters);
            command
        };
        let commands = calls.into_iter().map(command).collect();
        Ok(TaskCall { commands, targets, deadline: job.deadline, is_quiet: job.quiet_stdout })
    }
}
