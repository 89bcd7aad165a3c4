//! `downwind test --plan FILE --shard I`.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use clap::ValueEnum;
use downwind_core::plan_file::{Call, ShardResult};
use downwind_engine::{Assignment, Failure, Source};
use downwind_git::Git;
use downwind_process::{hide_arguments, redact_output};

use super::test::TestRun;
use crate::cli::{
    BuildSystemName, Format, Global, Mode, RESULTS_FOLDER, SelectionArgs, TargetKind, TestArgs,
    TrustArgs, Via,
};
use crate::clock::clock;
use crate::exit::Exit;
use crate::output::{json_line, print, say};
use crate::plan_files::{make_results_folder, read_plan, result_paths};
use crate::redaction::redact_finished;
use crate::render::{junit, plan};
use crate::setup::{starting_folder, variable};
use crate::text_file::{remove, write_whole};

pub(super) fn test(
    global: &Global,
    args: &TestArgs,
    plan_file: &Path,
    index: usize,
) -> Result<Exit, Failure> {
    let here = starting_folder(global)?;
    let plan_file = here.join(plan_file);
    let plan = read_plan(&plan_file)?;
    // The attempts of different CI runs are numbered apart.
    let is_plans_run = downwind_ci::context(&variable).pipeline == plan.origin.pipeline;
    let attempt = if is_plans_run { downwind_ci::attempt(&variable) } else { None };
    let assignment = Arc::new(Assignment::new(plan, index)?.with_attempt(attempt));
    let plan = assignment.plan();

    let folder = here.join(args.shard.results.as_deref().unwrap_or(Path::new(RESULTS_FOLDER)));
    let [result_file, junit_file] = result_paths(&folder, index);
    let (mut result, began) = (ShardResult::unfinished(plan, index, clock()?()), Instant::now());
    result.attempt = attempt;
    hide_arguments(&args.selection.args);
    make_results_folder(&folder)?;
    write_whole(&result_file, &json_line(&result)?)?;
    remove(&junit_file)?;

    say(plan::shard(plan, assignment.shard()));
    let mut global = as_planned(global, &here, &plan.call)?;
    global.own_files.push(plan_file);
    global.own_files.extend(plan.shards.iter().flat_map(|it| result_paths(&folder, it.index)));
    let finished = planned_args(args, &assignment).and_then(|args| {
        TestRun { global: &global, args: &args, assignment: Some(&assignment) }.run()
    });
    result.ms = began.elapsed().as_millis() as u64;
    let finished = match finished {
        Ok(Some(finished)) => finished,
        Ok(None) => return Ok(Exit::Unknown),
        Err(failure) => {
            if downwind_process::interrupted().is_none() {
                result.refusal = Some(redact_output(&failure.cause));
                write_whole(&result_file, &json_line(&result)?)?;
            }
            return Err(failure);
        }
    };
    result.ending = finished.ending;
    result.checks = finished.checks.into_iter().map(redact_finished).collect();
    let document = json_line(&plan::result(&finished.document, plan, &result))?;
    write_whole(&junit_file, &junit::of_shard(&result))?;
    write_whole(&result_file, &document)?;
    if args.format == Format::Json {
        print(&document)?;
    }
    Ok(result.ending.into())
}

/// Starts where the plan started, wherever in the checkout this job is.
fn as_planned(global: &Global, here: &Path, call: &Call) -> Result<Global, Failure> {
    let root = Git::open(here)?.root().to_owned();
    let build_system = BuildSystemName::from_str(&call.build_system, false).map_err(|_| {
        Failure::usage(
            format!("the plan is for the build system {:?}", call.build_system),
            "run the plan and its shards with the same downwind",
        )
    })?;
    let named = global.config.as_ref().map(|path| here.join(path));
    Ok(Global {
        folder: Some(root.join(&call.folder)),
        config: named.or_else(|| Some(root.join(call.config.as_ref()?))),
        build_system: Some(build_system),
        ..global.anchored_at(here)
    })
}

fn planned_args(args: &TestArgs, assignment: &Assignment) -> Result<TestArgs, Failure> {
    let call = &assignment.plan().call;
    if !args.patterns.is_empty() && args.patterns != call.patterns {
        return Err(Failure::usage(
            "a shard runs what its plan gives it, and takes no patterns",
            "give them to `downwind plan`",
        ));
    }
    let selection = SelectionArgs {
        via: if call.via_cache { Via::Cache } else { Via::Graph },
        mode: if call.precise { Mode::Precise } else { Mode::Overreport },
        args: assignment.arguments(&args.selection.args)?,
        kind: if call.all_kinds { TargetKind::All } else { TargetKind::Test },
        configuration: call.configurations.clone(),
        ..SelectionArgs::default()
    };
    let given = &args.selection;
    let overruled = [
        ("--base", given.base.is_some()),
        ("--all", given.all),
        ("--head", given.head.is_some()),
        ("--via", given.via == Via::Cache && !call.via_cache),
        ("--mode", given.mode == Mode::Precise && !call.precise),
        ("--fresh", given.fresh),
        ("--kind", given.kind == TargetKind::All && !call.all_kinds),
        (
            "--configuration",
            !given.configuration.is_empty() && given.configuration != call.configurations,
        ),
        ("--strict", given.strict),
    ];
    for (flag, _) in overruled.iter().filter(|(_, is_overruled)| *is_overruled) {
        say(format_args!("warning: `{flag}` has no effect on a shard; give it to `downwind plan`"));
    }
    let trust = TrustArgs {
        shadow: args.trust.shadow || call.shadow,
        no_cache: args.trust.no_cache || call.no_cache,
        hermetic: args.trust.hermetic || call.hermetic,
        ..args.trust.clone()
    };
    Ok(TestArgs { patterns: call.patterns.clone(), selection, trust, ..args.clone() })
}
