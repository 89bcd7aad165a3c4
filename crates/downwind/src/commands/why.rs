//! `downwind why`.

use downwind_engine::context::Context;
use downwind_engine::failure::Failure;
use downwind_engine::pipeline;
use downwind_engine::request::{Request, Usage};
use downwind_engine::selected::{Evidence, Selected};

use crate::args::{Global, WhyArgs};
use crate::exit::Exit;
use crate::output::print;
use crate::render::{decision, explanation, probe_text};
use crate::setup::Setup;

pub(crate) fn why(global: &Global, args: &WhyArgs) -> Result<Exit, Failure> {
    let request = Request {
        usage: Usage::Explaining,
        work: args.work.work(),
        ..global.request(&args.patterns, &args.selection.args)?
    };
    let request = args.trust.apply_to(args.selection.apply_to(request));
    Setup::new(global, request)?.with_workspaces(|workspaces| {
        workspaces.iter().try_for_each(explain)?;
        Ok(Exit::Done)
    })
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
