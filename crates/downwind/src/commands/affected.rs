//! `downwind affected`.

use downwind_core::graph::Target;
use downwind_engine::context::Context;
use downwind_engine::failure::Failure;
use downwind_engine::pipeline;
use downwind_engine::selected::Selected;

use super::exec;
use crate::args::{AffectedArgs, Global, ListFormat, TrustArgs};
use crate::exit::Exit;
use crate::output::{print, print_json};
use crate::render::json;
use crate::setup::{Setup, leave_to_exit};

/// Neither a package name, a label nor a flag.
const POISON: &str = "--downwind-failed::no-target-list\n";

pub(crate) fn affected(global: &Global, args: &AffectedArgs) -> Result<Exit, Failure> {
    let request = args.selection.apply_to(global.request(&args.patterns, &args.selection.args)?);
    let request = TrustArgs::of_environment().apply_to(request);
    Setup::new(global, request)?.with_context(|context| {
        let selected = pipeline::affected(context)?;
        let exit = show(context, &selected, args);
        leave_to_exit(selected);
        exit
    })
}

fn show(context: &Context<'_>, selected: &Selected, args: &AffectedArgs) -> Result<Exit, Failure> {
    // A document names its outcome, so even `--strict` lets it through.
    if args.format == ListFormat::Json {
        print_json(&json::affected(selected, &context.config.folder))?;
    }
    context.request.check_outcome(selected.selection.outcome)?;

    let targets: Vec<&Target> = selected.affected().map(|(target, _)| target).collect();
    if targets.is_empty() {
        return Ok(Exit::Done);
    }
    let arguments = || context.workspace.arguments(&selected.head, &targets);
    match (&args.exec, args.format) {
        (Some(command), _) => {
            return exec::run(downwind_os::SHELL, command, &context.request.folder, &arguments()?);
        }
        (None, ListFormat::Json) => {}
        (None, ListFormat::Lines) => {
            print(&targets.iter().flat_map(|target| [&*target.id, "\n"]).collect::<String>())?;
        }
        (None, ListFormat::Args) => print(&(arguments()?.concat().join(" ") + "\n"))?,
    }
    Ok(Exit::Done)
}

/// An empty list would pass for "nothing to test" in a pipe without `pipefail`.
pub(crate) fn poison_pipe(exit: Exit) {
    if matches!(exit, Exit::Unknown | Exit::Bug) {
        let _ = print(POISON);
    }
}
