//! `downwind plan`.

use std::path::Path;

use downwind_ci::System;
use downwind_core::shard::ShardPolicy;
use downwind_engine::failure::Failure;
use downwind_engine::pipeline;
use downwind_engine::request::{Request, Usage};
use downwind_engine::shard::Planning;
use downwind_engine::text_file::{remove, write_whole};

use crate::args::{Global, PlanArgs};
use crate::exit::Exit;
use crate::output::{json_line, print, say};
use crate::plan_files::read_plan;
use crate::redaction::redact_plan;
use crate::render::{plan, reason};
use crate::setup::{Setup, leave_to_exit};
use crate::{shard_arguments, statuses};

pub(crate) fn plan(global: &Global, args: &PlanArgs) -> Result<Exit, Failure> {
    let here = global.starting_folder()?;
    let system = args.format.system();
    let path = here.join(&args.plan);
    clear(&path)?;
    let global = &Global { own_files: vec![path.clone()], ..global.clone() };
    let request = Request {
        usage: Usage::Testing,
        work: args.work.work(),
        ..global.request(&args.patterns, &args.selection.args)?
    };
    let request = args.trust.apply_to(args.selection.apply_to(request));
    if let Some(system) = system {
        shard_arguments::verify_reach_shards(system, &args.selection.args)?;
    }
    let named_config = global.config_file()?;

    let setup = Setup::new(global, request)?;
    let mut plan = setup.with_workspaces(|workspaces| {
        let context = &workspaces.first;
        let policy = &shard_policy(args, &context.config.shards);
        let planning = Planning {
            request: &setup.request,
            policy,
            named_config: named_config.as_deref(),
            describe: &reason::brief,
        };
        let (selected, plan) = pipeline::plan(workspaces, planning)?;
        for group in policy.runners.keys().filter(|group| !plan.groups.contains(*group)) {
            say(format_args!(
                "warning: a runner is named for {group:?}, which is no group of this plan"
            ));
        }
        statuses::post(context, &selected, plan.checks().cloned());
        leave_to_exit(selected);
        Ok(plan)
    })?;
    redact_plan(&mut plan);
    say(plan::summary(&plan));

    let document = json_line(&plan::document(&plan))?;
    let output = match system {
        Some(system) => {
            let jobs = plan::jobs(&plan, setup.found.first.config.shards.fails_fast);
            downwind_ci::pipeline(system, &jobs, &args.plan.to_string_lossy())? + "\n"
        }
        None => document.clone(),
    };
    write_whole(&path, &document)?;
    print(&output)?;
    Ok(Exit::Done)
}

/// Should planning fail, no earlier plan is left for the gate to pass. Other files are not ours.
fn clear(path: &Path) -> Result<(), Failure> {
    match path.metadata() {
        Ok(file) if !file.is_file() || file.len() > 0 && read_plan(path).is_err() => {
            Err(Failure::usage(
                format!("{} exists, and is no plan", path.display()),
                "remove it, or name another file with `--plan`",
            ))
        }
        _ => remove(path),
    }
}

/// The config's policy, with what the flags replace.
fn shard_policy(args: &PlanArgs, configured: &ShardPolicy) -> ShardPolicy {
    let most_jobs = args.format.system().map(System::most_jobs);
    let mut policy = ShardPolicy { most_jobs, ..configured.clone() };
    // A size in the arguments replaces the config's, however that is stated.
    if args.shards.is_some() || args.shard_duration.is_some() {
        policy.shards = args.shards.map(usize::from);
        policy.duration = args.shard_duration;
    }
    if let Some(group_by) = &args.group_by {
        policy.group_by = group_by.clone();
    }
    for runner in &args.runner {
        if let Some((group, label)) = runner.rsplit_once('=') {
            policy.runners.insert(group.to_owned(), label.to_owned());
        } else {
            policy.runner = Some(runner.clone());
        }
    }
    policy
}
