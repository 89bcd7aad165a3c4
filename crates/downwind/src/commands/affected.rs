//! `downwind affected`.

use downwind_core::graph::Target;
use downwind_engine::context::Context;
use downwind_engine::failure::Failure;
use downwind_engine::pipeline;
use downwind_engine::selected::Selected;
use std::path::Path;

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
    Setup::new(global, request)?.with_workspaces(|workspaces| {
        if args.format == ListFormat::Args && !workspaces.others.is_empty() {
            return Err(Failure::usage(
                "one line of arguments cannot be for several workspaces",
                "use `--exec`, which runs in each, or name one with a pattern such as `*` or `FOLDER:*`",
            ));
        }
        let first = &workspaces.first;
        let mut calls = Vec::new();
        let mut all = select(first, args, &mut calls)?;
        for context in &workspaces.others {
            all.absorb(select(context, args, &mut calls)?);
        }
        let exit = show(first, &all, &calls, args);
        leave_to_exit(all);
        exit
    })
}

/// The folder of a workspace, and the arguments that name each of its affected targets there.
struct Call<'a> {
    folder: &'a Path,
    arguments: Vec<Vec<String>>,
}

/// It adds the workspace's call to `calls`, if one is wanted.
fn select<'a>(
    context: &Context<'a>,
    args: &AffectedArgs,
    calls: &mut Vec<Call<'a>>,
) -> Result<Selected, Failure> {
    let selected = pipeline::affected(context)?;
    let targets: Vec<&Target> = selected.affected().map(|(target, _)| target).collect();
    if !targets.is_empty() && (args.exec.is_some() || args.format == ListFormat::Args) {
        let arguments = context.workspace.arguments(&selected.head, &targets)?;
        calls.push(Call { folder: &context.request.folder, arguments });
    }
    Ok(selected.qualified(&context.config.prefix()))
}

fn show(
    context: &Context<'_>,
    selected: &Selected,
    calls: &[Call<'_>],
    args: &AffectedArgs,
) -> Result<Exit, Failure> {
    // A document names its outcome, so even `--strict` lets it through.
    if args.format == ListFormat::Json {
        print_json(&json::affected(selected, &context.config.folder))?;
    }
    context.request.check_outcome(selected.selection.outcome)?;
    let mut exit = Exit::Done;
    for Call { folder, arguments } in calls {
        match &args.exec {
            Some(command) => {
                if exec::run(downwind_os::SHELL, command, folder, arguments)? != Exit::Done {
                    exit = Exit::Failed;
                }
            }
            None => print(&(arguments.concat().join(" ") + "\n"))?,
        }
    }
    if args.exec.is_none() && args.format == ListFormat::Lines {
        print(
            &selected.affected().flat_map(|(target, _)| [&*target.id, "\n"]).collect::<String>(),
        )?;
    }
    Ok(exit)
}

/// An empty list would pass for "nothing to test" in a pipe without `pipefail`.
pub(crate) fn poison_pipe(exit: Exit) {
    if matches!(exit, Exit::Unknown | Exit::Bug) {
        let _ = print(POISON);
    }
}
