//! Runs the `test`, `build` and `smoke` commands of a unit.

use std::time::Instant;

use downwind_os::{Error, Stdout};
use downwind_schema::ids::{CheckId, CheckKind};
use downwind_schema::results::{Status, SuiteResult};

use crate::backend::Stop;
use crate::context::Context;
use crate::decide::{DecidedCheck, UnitPlan};
use crate::ports::Event;
use crate::record::EarlyReds;
use crate::shell::run_script;

/// Runs those of a unit's commands that are to run, and says why it has stopped early, if it has.
pub(super) fn run_commands(
    context: &Context<'_>,
    plan: &mut UnitPlan,
    deadline: Option<Instant>,
    reds: &EarlyReds<'_>,
) -> Option<Stop> {
    let mut failed: Vec<CheckId> = Vec::new();
    for (name, script) in plan.unit.commands() {
        let is_meant = |check: &&mut DecidedCheck| {
            check.id().kind() == CheckKind::Command && check.id().suite == name && check.runs()
        };
        let Some(check) = plan.checks.iter_mut().find(is_meant) else { continue };
        if check.check.needs.as_ref().is_some_and(|needed| failed.contains(needed)) {
            continue;
        }
        context.emit(Event::CommandStarted(check.id()));
        let stdout = if context.request.quiet_stdout { Stdout::ToStderr } else { Stdout::Inherit };
        let start = Instant::now();
        let limit = deadline.map(|deadline| deadline.saturating_duration_since(start));
        let ended = run_script(context, &plan.unit, script, stdout, limit);
        let status = match ended {
            Ok(true) => Status::Passed,
            Err(Error::Interrupted { .. } | Error::Cancelled) => return Some(Stop::Interrupted),
            _ => Status::Failed,
        };
        if status == Status::Failed {
            reds.report([&check.id().to_suite()]);
            failed.push(check.id().clone());
        }
        check.result =
            Some(SuiteResult { ms: start.elapsed().as_millis() as u64, ..status.into() });
        match ended {
            Err(Error::TimedOut { .. }) => return Some(Stop::TimedOut),
            Err(error) => context.emit(Event::CommandNotStarted(&error.to_string())),
            Ok(_) => {}
        }
    }
    None
}
