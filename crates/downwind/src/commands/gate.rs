//! `downwind gate`.

use std::cell::Cell;
use std::path::Path;

use downwind_core::plan_file::PlanFile;
use downwind_core::{GateJob, Judgement};
use downwind_engine::{Failure, GateMarks, Source};
use downwind_git::Git;

use crate::cli::{GateArgs, Global};
use crate::clock::clock;
use crate::config::STORE_TIMEOUT;
use crate::exit::Exit;
use crate::output::{print, say};
use crate::plan_files::{read_plan, read_results};
use crate::render::{gate, junit, markdown};
use crate::setup::{default_store, guarded, named_store, starting_folder, variable};
use crate::text_file::{append, write_whole};

pub(crate) fn gate(global: &Global, args: &GateArgs) -> Result<Exit, Failure> {
    let here = starting_folder(global)?;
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
    let mut judgement = Judgement::of(&plan, &results, group, &job(&here));
    if is_damaged.get() {
        judgement = judgement.with_damaged_result();
    }
    say(gate::verdict(&judgement));
    // A summary that cannot be written must not keep a red from the store.
    let published =
        publish(args, &here, &markdown::summary(&judgement), || junit::merged(&judgement));
    remember(global, &here, &judgement)?;
    published?;
    Ok(if judgement.passed() { Exit::Done } else { Exit::Failed })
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
fn remember(global: &Global, here: &Path, judgement: &Judgement<'_>) -> Result<(), Failure> {
    let scope = downwind_ci::origin(&variable, || None, || None).scope;
    let Some(marks) = GateMarks::of(judgement, &scope, clock()?()) else { return Ok(()) };
    let default = || default_store(&Git::open(here).ok()?).ok();
    if let Some(address) = named_store(global, here).or_else(default) {
        marks.deliver(&guarded(Ok(address), STORE_TIMEOUT));
    }
    Ok(())
}
