//! `downwind test --plan FILE --shard I`.

use std::path::Path;
use std::sync::Arc;

use downwind_engine::failure::Failure;
use downwind_engine::pipeline;
use downwind_engine::repository::Repository;
use downwind_engine::request::{Assignment, Request};
use downwind_engine::shard::shard_request;
use downwind_engine::text_file::{remove, write_whole};
use downwind_git::Git;
use downwind_os::redact_output;
use downwind_schema::plan_file::{PlanArguments, ShardResult};

use crate::args::PLAN_FILE;
use crate::args::{Format, Global, Mode, RESULTS_FOLDER, SelectionArgs, TargetKind, TestArgs, Via};
use crate::clock::clock;
use crate::environment::variable;
use crate::exit::Exit;
use crate::output::{json_line, print, say};
use crate::plan_files::{make_results_folder, read_plan, result_paths};
use crate::redaction::redact_finished;
use crate::render::{json, junit, plan, tested};
use crate::result_file::{FailureWriter, ResultFile};
use crate::setup::Setup;
use crate::shard_arguments;

pub(crate) fn shard(global: &Global, args: &TestArgs, index: usize) -> Result<Exit, Failure> {
    let here = global.starting_folder()?;
    let plan_file = here.join(args.shard.plan.as_deref().unwrap_or(Path::new(PLAN_FILE)));
    let plan = read_plan(&plan_file)?;
    let ci_run = downwind_ci::context(&variable).pipeline;
    let assignment = Assignment::new(plan, index)?;
    let assignment =
        Arc::new(assignment.with_attempt(ci_run.as_deref(), downwind_ci::attempt(&variable)));
    let attempt = assignment.attempt();
    let plan = assignment.plan();
    let given = args.request(global)?;

    let folder = here.join(args.shard.results.as_deref().unwrap_or(Path::new(RESULTS_FOLDER)));
    let [result_file, junit_file] = result_paths(&folder, index);
    let unfinished = ShardResult { attempt, ..ShardResult::unfinished(plan, index, clock()?()) };
    make_results_folder(&folder)?;
    let file = Arc::new(ResultFile::create(result_file.clone(), unfinished)?);
    remove(&junit_file)?;

    say(plan::shard(plan, assignment.shard()));
    let checkout = Git::open(&here)?.root().to_owned();
    let mut global = as_planned(global, &checkout, &plan.call)?;
    global.own_files.push(plan_file);
    global
        .own_files
        .extend(plan.shards.iter().flat_map(|shard| result_paths(&folder, shard.index)));
    let ran = with_masked_arguments(given, &plan.call).and_then(|given| {
        let request = shard_request(assignment.clone(), &checkout, given)?;
        warn_of_overruled_flags(&args.selection, &plan.call);
        run(&global, request, &file)
    });
    let (tested, result) = match ran {
        Ok(ran) => ran,
        Err(failure) => {
            if downwind_os::interrupted().is_none() {
                file.update(|result| result.refusal = Some(redact_output(&failure.cause)))?;
            }
            return Err(failure);
        }
    };

    let document = json_line(&plan::result(&tested, plan, &result))?;
    write_whole(&junit_file, &junit::of_shard(&result))?;
    write_whole(&result_file, &document)?;
    if args.format == Format::Json {
        print(&document)?;
    }
    Ok(result.ending.into())
}

/// Gives what `test --format json` would print, and the shard's result.
fn run(
    global: &Global,
    request: Request,
    file: &Arc<ResultFile>,
) -> Result<(String, ShardResult), Failure> {
    let mut setup = Setup::new(global, request)?;
    setup.services.events =
        Arc::new(FailureWriter { file: file.clone(), next: setup.services.events });
    setup.with_workspaces(|workspaces| {
        let run = pipeline::test(workspaces)?;
        say(tested::summary(&run));
        let document = json_line(&json::tested(&run, &workspaces.first.config.folder))?;
        let checks = run.plan.checks().map(|check| redact_finished(check.finished())).collect();
        Ok((
            document,
            ShardResult { run: Some(run.run), ending: run.ending, checks, ..file.result() },
        ))
    })
}

/// The request, with the arguments that the plan did not keep, unless the command line repeats them.
fn with_masked_arguments(mut given: Request, planned: &PlanArguments) -> Result<Request, Failure> {
    if planned.has_credentials && given.tool.args.is_empty() {
        given.tool.args = shard_arguments::read()?;
    }
    Ok(given)
}

/// The options, with the plan's build system and its config file.
fn as_planned(
    global: &Global,
    checkout: &Path,
    planned: &PlanArguments,
) -> Result<Global, Failure> {
    if global.backends.iter().all(|backend| backend.name() != planned.build_system) {
        return Err(Failure::usage(
            format!("the plan is for the build system {:?}", planned.build_system),
            "run the plan and its shards with the same downwind",
        ));
    }
    Ok(Global {
        config: global.config.clone().or_else(|| Some(checkout.join(planned.config.as_ref()?))),
        build_system: Some(planned.build_system.clone()),
        ..global.clone()
    })
}

fn warn_of_overruled_flags(given: &SelectionArgs, planned: &PlanArguments) {
    let has_other_configurations =
        !given.configuration.is_empty() && given.configuration != planned.configurations;
    let flags = [
        ("--base", given.base.is_some()),
        ("--all", given.all),
        ("--head", given.head.is_some()),
        ("--via", given.via == Via::Cache && !planned.via_cache),
        ("--mode", given.mode == Mode::Precise && !planned.precise),
        ("--fresh", given.fresh),
        ("--kind", given.kind == TargetKind::All && !planned.all_kinds),
        ("--configuration", has_other_configurations),
        ("--strict", given.strict),
    ];
    for (flag, is_overruled) in flags {
        if is_overruled {
            say(format_args!(
                "warning: `{flag}` has no effect on a shard; give it to `downwind plan`"
            ));
        }
    }
}
