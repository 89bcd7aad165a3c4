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

use std::collections::BTreeSet;

use downwind_schema::decisions::{Cause, InputEvidence, Outcome};
use downwind_schema::documents::BuiltShare;
use downwind_schema::ids::TargetId;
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

/// Runs whatever has no proof, and records it all. It is the same for a shard, whose plan limits
/// its checks.
pub fn test(context: &Context<'_>) -> Result<Tested, Failure> {
    if let Some(assignment) = context.assignment() {
        assignment.verify_config(context.config.digest)?;
    }
    let _monitor = SupersedeMonitor::start(context);

    let selected = select(context, FEW_REASONS)?;
    announce(context, &selected);
    context.request.check_outcome(selected.selection.outcome)?;

    let recorder = Recorder::start_run(context, &selected)?;
    let plan = recorder.end_on_error(decide(context, &selected))?;
    let mut plan = recorder.end_on_error(refine(context, &selected, plan))?;
    let commit_result = pending_commit_result(context, &recorder, &selected);
    carry_passes(context, &recorder, &selected, &mut plan);
    announce_missing_passes(context, &plan);

    // Each unit's reds and greens are recorded as it ends, so that they outlive a later crash.
    let executed = execute(context, &selected, &mut plan, &recorder);

    let ending = recorder.ending(executed.succeeded());
    if let Some(pending) = commit_result {
        record_commit_result(context, &recorder, pending, &selected, &plan, ending);
    }
    recorder.end(ending, executed.units.clone());
    match executed.error {
        // A build tool that is stopped for a newer run may report that as an error.
        Some(failure) if ending != Ending::Superseded => Err(failure),
        _ => {
            let Executed { units, built, .. } = executed;
            Ok(Tested {
                first_failure_ms: recorder.first_failure_ms(),
                run: recorder.start.run,
                evidence: context.evidence(),
                selected,
                plan,
                units,
                ending,
                built,
            })
        }
    }
}

/// Decides everything, splits what is to run over shards, and records what is not.
pub fn plan(
    context: &Context<'_>,
    planning: Planning<'_>,
) -> Result<(Selected, PlanFile), Failure> {
    let needs_repository = || {
        Failure::usage(
            "a plan needs a git repository",
            "its shards check that they have the same files",
        )
    };
    context.repository().map_err(|_| needs_repository())?;

    let selected = select(context, FEW_REASONS)?;
    announce(context, &selected);
    context.request.check_outcome(selected.selection.outcome)?;
    if !selected.knows_files() {
        return Err(needs_repository());
    }
    let call = plan_arguments(context, planning.named_config);
    let toolchain = context.workspace.toolchain(&selected.head)?;

    let recorder = Recorder::start_plan(context, &selected);
    let plan = recorder.end_on_error(decide(context, &selected))?;
    let mut plan = recorder.end_on_error(refine(context, &selected, plan))?;
    let commit_result = pending_commit_result(context, &recorder, &selected);
    carry_passes(context, &recorder, &selected, &mut plan);
    announce_missing_passes(context, &plan);

    let Split { groups, shards, skipped, full_run_ms } =
        recorder.end_on_error(split(context, &selected, &plan, planning))?;

    recorder
        .checks(skipped.iter().map(|check| FinishedCheck { check: check.clone(), result: None }));
    let key_parts =
        plan.units.iter().filter_map(|unit| Some((unit.unit.name.clone(), unit.shared_parts()?)));
    let key_parts = key_parts.collect();
    let store_timeout = Some(context.config.store_timeout).filter(|limit| *limit != STORE_TIMEOUT);
    let builds = plan.units.into_iter().filter_map(|unit| unit.early_build);
    recorder.end(Ending::Passed, builds.map(|build| build.record).collect());
    let RunStart { run: id, at, origin, base, outcome, .. } = recorder.start;
    let file = PlanFile {
        schema: SCHEMA,
        id,
        at,
        outcome,
        evidence: context.evidence(),
        base,
        origin,
        call,
        toolchain,
        commit_result,
        groups,
        shards,
        skipped,
        store_timeout_ms: store_timeout.map(|limit| limit.as_millis() as u64),
        key_parts,
        full_run_ms,
    };
    Ok((selected, file))
}

/// The targets that the change can affect. In precise mode, those that a build proves are left out.
pub fn affected(context: &Context<'_>) -> Result<Selected, Failure> {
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

/// Says why targets run that the selection has given no reason for.
fn announce_missing_passes(context: &Context<'_>, plan: &Plan) {
    if context.evidence() == InputEvidence::Scanned || context.assignment().is_some() {
        return;
    }
    let lacks_pass = |check: &DecidedCheck| check.decision.cause() == Some(Cause::NoGreen);
    let is_everything = plan
        .checks()
        .all(|check| lacks_pass(check) && (check.gap().is_some() || !check.check.is_watched));
    let affected: BTreeSet<&TargetId> = plan
        .checks()
        .filter(|check| check.check.verdict.is_affected())
        .map(|check| &check.id().target)
        .collect();
    let lacking = plan.checks().filter(|check| lacks_pass(check)).map(|check| &check.id().target);
    let targets: BTreeSet<&TargetId> =
        lacking.filter(|target| !affected.contains(target)).collect();
    if !targets.is_empty() || is_everything && plan.checks().any(|check| check.check.is_watched) {
        context.emit(Event::NoPass { targets: &targets, is_everything });
    }
}
