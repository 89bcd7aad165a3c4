//! `downwind gate`.

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;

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
    let plan = match read_plan(&here.join(&args.plan)) {
        Ok(plan) => plan,
        Err(failure) => {
            say(format_args!("FAILED: {}\n hint: {}", failure.cause, failure.fix));
            let report = || junit::without_plan(&failure.cause);
            publish(args, &here, &markdown::without_plan(&failure.cause), report)?;
            return Ok(Exit::Failed);
        }
    };
    let group = args.group.as_deref().map(|name| group(&plan, name)).transpose()?;
    let is_damaged = Cell::new(false);
    let passed_over = |path: &Path, cause: &str| {
        is_damaged.set(true);
        say(format_args!("error: {} is no result: {cause}", path.display()));
    };
    let results = read_results(&here.join(&args.results), &passed_over);
    let mut verdict = GateVerdict::of(&plan, &results, group, &job(&here));
    if is_damaged.get() {
        verdict = verdict.with_damaged_result();
    }
    say(gate::verdict(&verdict));
    // A summary that cannot be written must not keep a red from the store.
    let published = publish(args, &here, &markdown::summary(&verdict), || junit::merged(&verdict));
    remember(global, &here, &verdict)?;
    published?;
    Ok(if verdict.passed() { Exit::Done } else { Exit::Failed })
}

fn group<'a>(plan: &'a PlanFile, name: &str) -> Result<&'a str, Failure> {
    downwind_ci::find_group(&plan.groups, name).ok_or_else(|| {
        let groups: Vec<_> = plan.groups.iter().take(20).collect();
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
        results
            .deliver(&store.guarded(STORE_TIMEOUT, Arc::new(Terminal { shows_selection: false })));
    }
    Ok(())
}
