//! `downwind gate`.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use downwind_core::shard::{GateJob, GateVerdict};
use downwind_engine::config::STORE_TIMEOUT;
use downwind_engine::failure::Failure;
use downwind_engine::record::GateResults;
use downwind_engine::repository::Repository;
use downwind_engine::text_file::{append, write_whole};
use downwind_git::Git;
use downwind_schema::plan_file::PlanFile;

use crate::args::{GateArgs, Global};
use crate::clock::clock;
use crate::environment::variable;
use crate::exit::Exit;
use crate::output::{print, say};
use crate::plan_files::{read_plan, read_results};
use crate::render::events::Terminal;
use crate::render::{gate, junit, markdown};
use crate::setup::ChosenStore;

pub(crate) fn gate(global: &Global, args: &GateArgs) -> Result<Exit, Failure> {
    let here = global.starting_folder()?;
    let plans: Vec<_> = args.plan.iter().map(|path| read_plan(&here.join(path))).collect();
    let found: Vec<&PlanFile> = plans.iter().flatten().collect();
    let groups: BTreeSet<String> = found.iter().flat_map(|plan| plan.groups.clone()).collect();
    let group = args.group.as_deref().filter(|_| !found.is_empty());
    let group = group.map(|name| find_group(&groups, name)).transpose()?;

    let is_damaged = Cell::new(false);
    let passed_over = |path: &Path, cause: &str| {
        is_damaged.set(true);
        say(format_args!("error: {} is no result: {cause}", path.display()));
    };
    let results = if found.is_empty() {
        Vec::new()
    } else {
        read_results(&here.join(&args.results), &passed_over)
    };
    let job = job(&here);
    let mut verdicts = Vec::new();
    let mut missing = Vec::new();
    let mut summary = String::new();
    for (path, plan) in args.plan.iter().zip(&plans) {
        if plans.len() > 1 {
            say(format_args!("{}:", path.display()));
            summary += &markdown::plan_title(&path.to_string_lossy());
        }
        match plan {
            Ok(plan) => {
                let mut verdict = GateVerdict::among(plan, &found, &results, group, &job);
                if is_damaged.get() {
                    verdict = verdict.with_damaged_result();
                }
                say(gate::verdict(&verdict));
                summary += &markdown::summary(&verdict);
                verdicts.push(verdict);
            }
            Err(failure) => {
                say(format_args!("FAILED: {}\n hint: {}", failure.cause, failure.fix));
                summary += &markdown::without_plan(&failure.cause);
                missing.push(&*failure.cause);
            }
        }
    }
    let passed = verdicts.iter().filter(|verdict| verdict.passed()).count();
    if plans.len() > 1 {
        say(gate::of_plans(passed, plans.len()));
    }
    // A summary that cannot be written must not keep a red from the store.
    let published = publish(args, &here, &summary, || junit::merged(&verdicts, &missing));
    verdicts.iter().try_for_each(|verdict| remember(global, &here, verdict))?;
    published?;
    Ok(if passed == plans.len() { Exit::Done } else { Exit::Failed })
}

fn find_group<'a>(groups: &'a BTreeSet<String>, name: &str) -> Result<&'a str, Failure> {
    downwind_ci::find_group(groups, name).ok_or_else(|| {
        let groups: Vec<_> = groups.iter().take(20).collect();
        Failure::usage(
            format!("the plan has no group {name:?}"),
            format!("its groups are {groups:?}"),
        )
    })
}

fn job(here: &Path) -> GateJob {
    let checked_out = Git::open(here).ok().and_then(|git| git.checked_out());
    GateJob {
        pipeline: downwind_ci::context(&variable).pipeline,
        checked_out: checked_out.map(|commit| commit.to_string()),
        reported_commit: downwind_ci::reported_commit(&variable),
        is_ci: downwind_ci::is_job(&variable),
    }
}

fn publish(
    args: &GateArgs,
    here: &Path,
    summary: &str,
    report: impl FnOnce() -> String,
) -> Result<(), Failure> {
    match &args.summary {
        Some(path) => append(&here.join(path), summary)?,
        None => print(summary)?,
    }
    args.junit.as_ref().map_or(Ok(()), |path| write_whole(&here.join(path), &report()))
}

/// Delivers the shards' reds, and lets later pushes compare with this commit. The verdict does not
/// depend on it.
fn remember(global: &Global, here: &Path, verdict: &GateVerdict<'_>) -> Result<(), Failure> {
    let scope = downwind_ci::origin(&variable, || None, || None).scope;
    let Some(results) = GateResults::of(verdict, &scope, clock()?()) else { return Ok(()) };
    let store = ChosenStore::new(global, Git::open(here).as_ref())?;
    if store.address.is_ok() {
        let limit = verdict.plan.store_timeout_ms.map_or(STORE_TIMEOUT, Duration::from_millis);
        results.deliver(
            &store.guarded(limit, Arc::new(Terminal { shows_selection: false, is_verbose: false })),
        );
    }
    Ok(())
}
