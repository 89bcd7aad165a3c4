//! `downwind cache diff`, which speaks the interface of `aspect cache diff`.

use downwind_core::graph::Target;
use downwind_core::select::Reason;
use downwind_engine::failure::Failure;
use downwind_engine::pipeline;
use downwind_engine::request::Request;
use downwind_engine::selected::Selected;
use serde_json::{Value, json};

use crate::args::{CacheDiffArgs, DiffFormat, Global, Mode};
use crate::backends::bazel_name;
use crate::commands::exec;
use crate::exit::Exit;
use crate::output::{print, print_json};
use crate::setup::Setup;

pub(crate) fn cache_diff(global: &Global, args: &CacheDiffArgs) -> Result<Exit, Failure> {
    let global = &Global { build_system: Some(bazel_name().to_owned()), ..global.clone() };
    let request = Request {
        via_cache: true,
        fresh: args.fresh,
        precise: args.mode == Mode::Precise,
        ..global.request(&args.patterns, &args.bazel_flag)?
    };
    let setup = Setup::of_nearest(global, request)?;
    let selected = setup.with_workspaces(|workspaces| pipeline::affected(&workspaces.first))?;
    let labels = selected.affected().map(|(target, _)| target.id.to_string());
    match (args.command(), args.output) {
        (Some(command), _) => {
            let labels: Vec<Vec<String>> = labels.map(|label| vec![label]).collect();
            // Commands written for that interface may use what only bash has.
            return exec::run("bash", command, &setup.request.folder, &labels);
        }
        (None, DiffFormat::Json) => print_json(&document(&selected, args.mode))?,
        (None, DiffFormat::Lines) => print(&labels.map(|label| label + "\n").collect::<String>())?,
    }
    Ok(Exit::Done)
}

/// That tool's document, with nothing added.
fn document(selected: &Selected, mode: Mode) -> Value {
    let cause = |reason: &Reason| match reason {
        Reason::Uncached(obstacle) => {
            let mnemonic = obstacle.mnemonic.as_deref().unwrap_or("");
            Some(json!({ "target": obstacle.target, "mnemonic": mnemonic }))
        }
        _ => None,
    };
    let entry = |(target, reasons): (&Target, &[Reason])| {
        let causes: Vec<Value> = reasons.iter().filter_map(cause).collect();
        json!({ "label": target.id, "caused_by": causes })
    };
    let affected: Vec<Value> = selected.affected().map(entry).collect();
    json!({
        "mode": if mode == Mode::Precise { "precise" } else { "overreport" },
        "total_tests": selected.selection.verdicts.len(),
        "affected_count": affected.len(),
        "affected": affected,
    })
}
