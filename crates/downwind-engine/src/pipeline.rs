//! The driver: one function for each command, over the same stages.
//!
//! | Stage | Question |
//! |---|---|
//! | select | Which targets can the change affect? |
//! | decide | Which of their checks have a proof? |
//! | refine | Does a build give some more a proof? |
//! | execute | Do the others pass? |
//! | record | What may later runs rely on? |
//!
//! [`test()`] goes through all five. The other commands stop earlier on the same way.

use crate::backend::Trimmed;
use crate::config::Membership;
use crate::context::Workspaces;
use crate::record::RunLog;
use crate::select::{FileUsers, users_of_file};
use crate::shard::Decided;
use crate::storage::update_test_times;
use downwind_schema::path::RepoPath;
use downwind_schema::plan_file::PlannedWorkspace;

use downwind_schema::decisions::{InputEvidence, Outcome};
use downwind_schema::documents::BuiltShare;
use downwind_schema::plan_file::{FinishedCheck, PlanFile, SCHEMA};
use downwind_schema::records::{Ending, RunStart, UnitRecord};

use crate::config::STORE_TIMEOUT;
use crate::context::Context;
use crate::decide::{DecidedCheck, Plan, decide};
use crate::execute::{Executed, execute};
use crate::failure::Failure;
use crate::ports::Event;
use crate::record::{
    Recorder, SupersedeMonitor, carry_passes, pending_commit_result, record_commit_result,
};
use crate::refine::refine;
use crate::repository::Checkout;
use crate::request::Usage;
use crate::select::select;
use crate::selected::Selected;
use crate::shard::{Planning, Split, plan_arguments, split};

/// How many reasons a list gives for each target.
const FEW_REASONS: usize = 3;
/// How many `why` gives.
const MANY_REASONS: usize = 10;

/// A run that has ended.
pub struct Tested {
    /// The id under which it was recorded.
    pub run: String,
    /// What its decisions rest on.
    pub evidence: InputEvidence,
    /// What was selected.
    pub selected: Selected,
    /// The decisions and results.
    pub plan: Plan,
    /// Each unit in which something was built or run.
    pub units: Vec<UnitRecord>,
    /// It is `Passed` only if everything that was to run succeeded.
    pub ending: Ending,
    /// How much was built for the tests.
    pub built: Option<BuiltShare>,
    /// How many milliseconds had passed when its first failure was known.
    pub first_failure_ms: Option<u64>,
}

/// One workspace of a run that has ended, with the ids that users see.
struct TestedWorkspace {
    selected: Selected,
    plan: Plan,
    executed: Executed,
}

/// Runs whatever has no proof, and records it all. It is the same for a shard, whose plan limits
/// its checks.
pub fn test(workspaces: &Workspaces<'_>) -> Result<Tested, Failure> {
    let first = &workspaces.first;
    if let Some(assignment) = first.assignment() {
        assignment.verify_config(first.config.digest)?;
    }
    let _monitor = SupersedeMonitor::start(first);
    let selected = select_to_run(first)?;
    let log = RunLog::start_run(first, &selected)?;
    let mut all = log.end_on_error(test_workspace(first, selected, &log))?;
    for context in &workspaces.others {
        if log.ending(all.executed.error.is_none()) != Ending::Passed {
            break;
        }
        // It is selected only now, since the tests before it may have written what it reads.
        let next =
            select_to_run(context).and_then(|selected| test_workspace(context, selected, &log));
        let next = log.end_on_error(next)?;
        all.selected.absorb(next.selected);
        all.plan.units.extend(next.plan.units);
        all.executed.absorb(next.executed);
    }
    let TestedWorkspace { selected, plan, executed } = all;
    let ending = log.ending(executed.succeeded());
    log.end(ending, executed.units.clone());
    if first.assignment().is_none() {
        let ran = plan.checks().filter(|check| check.result.is_some()).map(DecidedCheck::finished);
        update_test_times(first.store(), &ran.collect::<Vec<_>>(), first.now());
    }
    match executed.error {
        // A build tool that is stopped for a newer run may report that as an error.
        Some(failure) if ending != Ending::Superseded => Err(failure),
        _ => Ok(Tested {
            first_failure_ms: log.first_failure_ms(),
            run: log.start.run,
            evidence: first.evidence(),
            selected,
            plan,
            units: executed.units,
            ending,
            built: executed.built,
        }),
    }
}

/// The stages that follow the selection.
fn test_workspace(
    context: &Context<'_>,
    selected: Selected,
    log: &RunLog<'_>,
) -> Result<TestedWorkspace, Failure> {
    if let Some(assignment) = context.assignment() {
        let toolchain = context.workspace.toolchain(&selected.head)?;
        assignment.verify_toolchain(context.config.position(), toolchain)?;
    }
    let recorder = Recorder { log, context };
    let plan = decide(context, &selected)?;
    let mut plan = refine(context, &selected, plan)?;
    let commit_result = pending_commit_result(context, &recorder, &selected);
    carry_passes(context, &recorder, &selected, &mut plan);
    announce_decisions(context, &selected, &plan, false);
    // Each unit's reds and greens are recorded as it ends, so that they outlive a later crash.
    let executed = execute(context, &selected, &mut plan, &recorder);
    if let Some(pending) = commit_result {
        let ending = log.ending(executed.succeeded());
        record_commit_result(context, &recorder, pending, &selected, &plan, ending);
    }
    let prefix = context.config.prefix();
    Ok(TestedWorkspace {
        selected: selected.qualified(&prefix),
        plan,
        executed: executed.qualified(&prefix),
    })
}

/// Decides everything, splits what is to run over shards, and records what is not. It also gives
/// the first workspace's selection.
pub fn plan(
    workspaces: &Workspaces<'_>,
    planning: Planning<'_>,
) -> Result<(Selected, PlanFile), Failure> {
    let first = &workspaces.first;
    let selected = select_to_plan(first)?;
    let log = RunLog::start_plan(first, &selected);
    let (decided, mut main) = log.end_on_error(plan_workspace(first, selected, &log))?;
    let mut decided = vec![decided];
    let mut listed = Vec::from_iter(first.config.position().map(|_| main.clone()));
    for context in &workspaces.others {
        let next =
            select_to_plan(context).and_then(|selected| plan_workspace(context, selected, &log));
        let (next, planned) = log.end_on_error(next)?;
        decided.push(next);
        listed.push(planned);
    }
    if !listed.is_empty() {
        main.commit_result = None;
        main.key_parts.clear();
    }
    let Split { groups, shards, skipped, full_run_ms } =
        log.end_on_error(split(first.store(), &decided, planning))?;
    log.checks(skipped.iter().map(|check| (FinishedCheck::new(check.clone(), None), None)));
    let units = decided.iter().flat_map(|workspace| &workspace.plan.units);
    let unrecorded = units.clone().filter(|unit| unit.is_unrecorded());
    let unrecorded_units = unrecorded.map(|unit| unit.unit.name.clone()).collect();
    let builds = units.filter_map(|unit| Some(unit.early_build.as_ref()?.record.clone()));
    log.end_plan(builds.collect(), shards.len());

    let outcomes = decided.iter().map(|workspace| workspace.selected.selection.outcome);
    let store_timeout = Some(first.config.store_timeout).filter(|limit| *limit != STORE_TIMEOUT);
    let RunStart { run: id, at, origin, base, outcome, .. } = log.start;
    let file = PlanFile {
        schema: SCHEMA,
        id,
        at,
        outcome: outcomes.fold(outcome, Outcome::max),
        evidence: first.evidence(),
        base,
        origin,
        call: plan_arguments(first, &main, planning),
        toolchain: main.toolchain,
        commit_result: main.commit_result,
        groups,
        shards,
        skipped,
        store_timeout_ms: store_timeout.map(|limit| limit.as_millis() as u64),
        key_parts: main.key_parts,
        full_run_ms,
        workspaces: listed,
        unrecorded_units,
    };
    Ok((decided.swap_remove(0).selected, file))
}

fn plan_workspace<'a>(
    context: &'a Context<'a>,
    selected: Selected,
    log: &RunLog<'_>,
) -> Result<(Decided<'a>, PlannedWorkspace), Failure> {
    let recorder = Recorder { log, context };
    let toolchain = context.workspace.toolchain(&selected.head)?;
    let plan = decide(context, &selected)?;
    let mut plan = refine(context, &selected, plan)?;
    let commit_result = pending_commit_result(context, &recorder, &selected);
    carry_passes(context, &recorder, &selected, &mut plan);
    announce_decisions(context, &selected, &plan, true);
    let key_parts =
        plan.units.iter().filter_map(|unit| Some((unit.unit.name.clone(), unit.shared_parts()?)));
    let planned = PlannedWorkspace {
        position: context.config.position().unwrap_or_default(),
        via_cache: selected.probe().is_some(),
        precise: context.request.precise && context.observer().is_some(),
        toolchain,
        commit_result,
        key_parts: key_parts.collect(),
    };
    Ok((Decided { context, selected, plan }, planned))
}

/// It is an error if the user has asked to stop for the outcome.
fn select_to_run(context: &Context<'_>) -> Result<Selected, Failure> {
    announce_workspace(context);
    let selected = select(context, FEW_REASONS)?;
    context
        .request
        .check_outcome(selected.selection.outcome)
        .inspect_err(|_| announce(context, &selected))?;

    Ok(selected)
}

fn select_to_plan(context: &Context<'_>) -> Result<Selected, Failure> {
    let needs_repository = || {
        Failure::usage(
            "a plan needs a git repository",
            "its shards check that they have the same files",
        )
    };
    context.repository().map_err(|_| needs_repository())?;
    let selected = select_to_run(context)?;
    if selected.knows_files() { Ok(selected) } else { Err(needs_repository()) }
}

/// The targets that the change can affect. In precise mode, those that a build proves are left out.
pub fn affected(context: &Context<'_>) -> Result<Selected, Failure> {
    announce_workspace(context);
    let mut selected = select(context, FEW_REASONS)?;
    let can_refine = context.request.precise && context.observer().is_some();
    if can_refine && selected.selection.outcome != Outcome::Unknown {
        let plan = refine(context, &selected, decide(context, &selected)?)?;
        selected.left_out.extend(plan.proven_targets());
    }
    announce(context, &selected);
    Ok(selected)
}

/// The selection with many reasons, and the decisions. No run and no result is recorded.
///
/// There are no decisions about a revision that is not checked out, since a fingerprint describes
/// this machine and its working tree.
pub fn why(context: &Context<'_>) -> Result<(Selected, Option<Plan>), Failure> {
    let selected = select(context, MANY_REASONS)?;
    if selected.is_empty() {
        return Ok((selected, None));
    }
    context.emit(Event::Explaining(&selected));
    if selected.probe().is_none() && selected.head.checkout == Checkout::Absent {
        return Ok((selected, None));
    }
    let plan = refine(context, &selected, decide(context, &selected)?)?;
    Ok((selected, Some(plan)))
}

/// The targets that have a file of the working tree among their inputs.
pub fn why_file(context: &Context<'_>, path: &RepoPath) -> Result<FileUsers, Failure> {
    announce_workspace(context);
    users_of_file(context, path)
}

/// Removes from each workspace's outputs what its next build would not use.
pub fn trim(workspaces: &Workspaces<'_>) -> Result<Vec<Trimmed>, Failure> {
    let head = workspaces.first.repository()?.head(None)?;
    let mut trimmed = Vec::new();
    for context in workspaces.iter() {
        trimmed.extend(context.workspace.trim(&head)?);
    }
    if trimmed.is_empty() {
        let cause = "this build system has no folder of outputs to trim";
        return Err(Failure::usage(cause, "keep its outputs in its own cache"));
    }
    Ok(trimmed)
}

fn announce_workspace(context: &Context<'_>) {
    if let Some(Membership { listed, .. }) = &context.config.membership {
        let folder = listed.text.get_ref();
        context.emit(Event::WorkspaceStarted { folder, build_system: context.backend });
    }
}

/// A shard has made no selection of its own to tell of.
fn announce(context: &Context<'_>, selected: &Selected) {
    if context.assignment().is_none() {
        let is_prediction = context.request.usage == Usage::Listing
            && context.evidence() == InputEvidence::Observed;
        context.emit(Event::Selected {
            selected,
            config_folder: &context.config.folder,
            is_prediction,
        });
    }
}

/// A shard only does as its plan says.
fn announce_decisions(context: &Context<'_>, selected: &Selected, plan: &Plan, is_plan: bool) {
    if context.assignment().is_none() {
        let overview = &crate::decide::overview(context, plan);
        context.emit(Event::Decided {
            selected,
            config_folder: &context.config.folder,
            overview,
            is_plan,
        });
    }
}
