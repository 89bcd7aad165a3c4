//! `downwind test` and `downwind run`.

use downwind_engine::failure::Failure;
use downwind_engine::pipeline;
use downwind_engine::request::Request;

use crate::args::{Format, Global};
use crate::exit::Exit;
use crate::output::{print_json, say};
use crate::render::{json, tested};
use crate::setup::{Setup, leave_to_exit};
use crate::statuses;

pub(crate) fn test(global: &Global, request: Request, format: Format) -> Result<Exit, Failure> {
    Setup::new(global, request)?.with_workspaces(|workspaces| {
        let context = &workspaces.first;
        let run = pipeline::test(workspaces)?;
        say(tested::summary(&run));
        statuses::post(
            context,
            &run.selected,
            run.plan.checks().map(|check| check.finished().check),
        );
        if format == Format::Json {
            print_json(&json::tested(&run, &context.config.folder))?;
        }
        let exit = run.ending.into();
        leave_to_exit(run);
        Ok(exit)
    })
}
