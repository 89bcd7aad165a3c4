//! `downwind why`.

use std::path::Path;

use downwind_engine::context::Context;
use downwind_engine::context::Workspaces;
use downwind_engine::failure::Failure;
use downwind_engine::pipeline;
use downwind_engine::repository::with_real_folder;
use downwind_engine::request::{Request, Usage};
use downwind_engine::select::FileUsers;
use downwind_engine::selected::{Evidence, Selected};

use crate::args::{Global, WhyArgs};
use crate::exit::Exit;
use crate::output::{print, say};
use crate::render::{decision, explanation, probe_text};
use crate::setup::Setup;

pub(crate) fn why(global: &Global, args: &WhyArgs) -> Result<Exit, Failure> {
    let here = global.starting_folder()?;
    let (files, patterns): (Vec<String>, Vec<String>) =
        args.patterns.iter().cloned().partition(|word| names_file(&here, word));
    let has_targets = !patterns.is_empty() || !args.selection.package.is_empty();
    let request = Request {
        usage: Usage::Explaining,
        work: args.work.work(),
        ..global.request(&patterns, &args.selection.args)?
    };
    let request = args.trust.apply_to(args.selection.apply_to(request));
    let setup = Setup::new(global, request)?;
    if let Some(path) = setup.store.missing_file() {
        say(format_args!("note: there is no store at {}", path.display()));
    }
    setup.with_workspaces(|workspaces| {
        for file in &files {
            explain_file(workspaces, &here.join(file))?;
        }
        if has_targets {
            workspaces.iter().try_for_each(explain)?;
        }
        Ok(Exit::Done)
    })
}

/// A word that could be the name of a crate means the crate. `./` makes it a file.
fn names_file(here: &Path, word: &str) -> bool {
    here.join(word).is_file()
        && word.contains(|character: char| "/.".contains(character) || character.is_uppercase())
}

fn explain_file(workspaces: &Workspaces<'_>, file: &Path) -> Result<(), Failure> {
    let repository = workspaces.first.repository()?;
    let path =
        with_real_folder(file).and_then(|file| repository.inside(&file)).ok_or_else(|| {
            Failure::usage(
                format!("{} is outside the repository", file.display()),
                "name a target, or a file of the checkout",
            )
        })?;
    let mut all = FileUsers::default();
    for context in workspaces.iter() {
        let users = pipeline::why_file(context, &path)?;
        all.known.extend(users.known);
        all.guessed.extend(users.guessed);
    }
    print(&explanation::of_file(&path, &all))
}

fn explain(context: &Context<'_>) -> Result<(), Failure> {
    let (selected, plan) = pipeline::why(context)?;
    if selected.is_empty() {
        return Err(nothing_to_explain(&selected, &context.request.patterns));
    }
    let selected = selected.qualified(&context.config.prefix());
    let text = match (selected.probe(), &plan) {
        (Some(_), Some(plan)) => probe_text::explanation(plan),
        _ => {
            let decisions =
                plan.map(|plan| decision::by_target(context, &plan)).unwrap_or_default();
            explanation::of_selection(&selected, &context.config.folder, &decisions)
        }
    };
    print(&text)?;
    context.request.check_outcome(selected.selection.outcome)
}

fn nothing_to_explain(selected: &Selected, patterns: &[String]) -> Failure {
    let patterns = patterns.join(" ");
    match selected.evidence {
        Evidence::Cache(_) => Failure::usage(
            format!("`bazel test` would run no test for {patterns}"),
            "name a test that the filters and the platform allow",
        ),
        Evidence::Graphs => Failure::usage(
            format!("there is no test to explain in {patterns}"),
            "name a test that the filters and the platform allow, or add `--kind all`",
        ),
    }
}
