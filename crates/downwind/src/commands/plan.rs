//! `downwind plan`.

use std::path::Path;

use downwind_ci::System;
use downwind_core::plan_file::{Call, PlanFile};
use downwind_core::sharding::ShardPolicy;
use downwind_engine::{Failure, Options, Planning, for_working_tree};
use downwind_git::Git;

use super::{FEW_REASONS, is_refused};
use crate::bazel_project::is_by_cache;
use crate::cli::{Global, PLAN_FILE, PlanArgs, TargetKind};
use crate::exit::Exit;
use crate::output::{json_line, print, say};
use crate::plan_files::read_plan;
use crate::project::Project;
use crate::redaction::redact_plan;
use crate::render::{plan, reason, summary};
use crate::setup::{Setup, inside, located, starting_folder, variable};
use crate::statuses;
use crate::text_file::{remove, write_whole};

pub(crate) fn plan(global: &Global, args: &PlanArgs) -> Result<Exit, Failure> {
    downwind_process::hide_arguments(&args.selection.args);
    let system = args.format.system();
    let name = args.plan.as_deref().or(system.map(|_| Path::new(PLAN_FILE)));
    let path =
        name.map(|name| Ok::<_, Failure>(starting_folder(global)?.join(name))).transpose()?;
    if let Some(path) = &path {
        clear(path)?;
    }
    let global = &Global { own_files: Vec::from_iter(path.clone()), ..global.clone() };
    let plan = match is_by_cache(global, &args.selection)? {
        true => args.trust.refuse_hermetic().and_then(|()| super::by_cache::plan(global, args))?,
        false => by_graph(global, args)?,
    };
    let Some(mut plan) = plan else { return Ok(Exit::Unknown) };
    redact_plan(&mut plan);
    say(plan::summary(&plan));

    let document = json_line(&plan::document(&plan))?;
    let pipeline = |(system, name): (System, &Path)| {
        downwind_ci::pipeline(system, &plan::jobs(&plan), &name.to_string_lossy())
    };
    let pipeline = system.zip(name).map(pipeline).transpose()?;
    if let Some(path) = &path {
        write_whole(path, &document)?;
    }
    print(&pipeline.map_or(document, |pipeline| pipeline + "\n"))?;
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

fn by_graph(global: &Global, args: &PlanArgs) -> Result<Option<PlanFile>, Failure> {
    let project = Project::open(global, &args.patterns, &args.selection)?;
    let (setup, git) = (&project.setup, &project.git);
    let options = setup.options(Some(git), &args.patterns, &args.trust);
    let request =
        for_working_tree(git, setup.request(&args.patterns, &args.selection, FEW_REASONS))?;
    project.select(&request, &args.trust, |system, selected| {
        say(summary::selection(selected, &setup.config.folder));
        if is_refused(&args.selection, selected) {
            return Ok(None);
        }
        let call = Call {
            build_system: project.system_name().to_owned(),
            ..call(global, args, setup, git, &options)
        };
        project.with_tester(system, selected, &options, |tester| {
            let plan = with_planning(args, setup, &call, |planning| tester.plan_file(planning))?;
            statuses::post(tester, plan.checks().cloned());
            Ok(Some(plan))
        })
    })
}

/// What the shards must repeat, but for the build system.
pub(super) fn call(
    global: &Global,
    args: &PlanArgs,
    setup: &Setup,
    git: &Git,
    options: &Options,
) -> Call {
    let place = |path: &Path| Some(inside(git, path)?.to_text().into_owned());
    let shown = downwind_process::redact_arguments(&args.selection.args);
    let has_credentials = shown != args.selection.args;
    if has_credentials {
        say(format_args!(
            "note: the plan keeps no value that may be a credential, so give each shard the same arguments: {}",
            shown.join(" ")
        ));
    }
    let reported_commit = match options.origin.pipeline {
        Some(_) => None,
        None => downwind_ci::reported_commit(&variable),
    };
    Call {
        folder: place(&setup.here).unwrap_or_default(),
        config: global.config.as_ref().and_then(|path| place(&located(&setup.here.join(path))?)),
        config_digest: setup.config.digest,
        patterns: args.patterns.clone(),
        args: shown,
        has_credentials,
        all_kinds: args.selection.kind == TargetKind::All,
        configurations: args.selection.configuration.clone(),
        shadow: options.trust.shadow,
        no_cache: options.trust.no_cache,
        precise: options.precise,
        hermetic: options.hermetic,
        reported_commit,
        ..Call::default()
    }
}

pub(super) fn with_planning(
    args: &PlanArgs,
    setup: &Setup,
    call: &Call,
    work: impl FnOnce(Planning<'_>) -> Result<PlanFile, Failure>,
) -> Result<PlanFile, Failure> {
    let mut policy = ShardPolicy {
        most_jobs: args.format.system().map(System::most_jobs),
        ..setup.config.shards.clone()
    };
    // A size in the arguments replaces the config's, however that is stated.
    if args.shards.is_some() || args.shard_duration.is_some() {
        (policy.shards, policy.duration) = (args.shards.map(usize::from), args.shard_duration);
    }
    policy.group_by = args.group_by.clone().unwrap_or(policy.group_by);
    for runner in &args.runner {
        match runner.rsplit_once('=') {
            Some((group, label)) => drop(policy.runners.insert(group.to_owned(), label.to_owned())),
            None => policy.runner = Some(runner.clone()),
        }
    }
    let plan = work(Planning { policy: &policy, call, describe: &reason::brief })?;
    for group in policy.runners.keys().filter(|group| !plan.groups.contains(*group)) {
        say(format_args!(
            "warning: a runner is named for {group:?}, which is no group of this plan"
        ));
    }
    Ok(plan)
}
