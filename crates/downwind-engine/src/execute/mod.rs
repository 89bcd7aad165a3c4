//! The fourth stage: runs what has no proof, unit by unit.

mod blame;
mod changed_reads;
mod commands;
mod jobs;
mod order;
mod reads;
mod unit;

use std::cell::OnceCell;
use std::collections::BTreeSet;

use downwind_core::key::NoKeyReason;
use downwind_schema::documents::BuiltShare;
use downwind_schema::records::{Ending, UnitRecord};

use crate::context::Context;
use crate::decide::{DecidedCheck, Plan, UnitOutcome};
use crate::failure::Failure;
use crate::ports::Event;
use crate::record::Recorder;
use crate::selected::Selected;
use changed_reads::run_checks_with_changed_reads;
use unit::UnitRunner;

pub(crate) use jobs::{JobSpec, deadline_of, with_job};

/// What came of running a plan.
pub(crate) struct Executed {
    /// Each unit in which something was built or run.
    pub(crate) units: Vec<UnitRecord>,
    /// How much was built for the tests of all units.
    pub(crate) built: Option<BuiltShare>,
    /// The build system's error, if one has kept the remaining units from running.
    pub(crate) error: Option<Failure>,
}

/// Runs every check that is to run, and puts its result into the plan. A unit's results are
/// recorded when it ends, so that they survive whatever happens to the next.
#[tracing::instrument(level = "info", skip_all)]
pub(crate) fn execute(
    context: &Context<'_>,
    selected: &Selected,
    plan: &mut Plan,
    recorder: &Recorder<'_>,
) -> Executed {
    announce_missing_greens(context, plan);
    let mut runner = UnitRunner {
        context,
        selected,
        recorder,
        has_left_files: false,
        new_inputs: &mut plan.new_inputs,
        writes: OnceCell::new(),
    };
    let mut executed = Executed { units: Vec::new(), built: None, error: None };
    for unit in &mut plan.units {
        if runner.has_left_files {
            run_checks_with_changed_reads(context, selected, unit);
        }
        let has_work = unit.early_build.is_some() || unit.checks.iter().any(DecidedCheck::runs);
        let goes_on = recorder.ending(executed.error.is_none()) == Ending::Passed;
        if has_work && goes_on {
            match runner.run(unit) {
                Ok(outcome) => executed.add(outcome),
                Err(failure) => executed.error = Some(failure),
            }
        }
        recorder.checks(unit.checks.iter().map(DecidedCheck::finished));
    }
    executed
}

impl Executed {
    /// Whether everything that was to run has passed.
    pub(crate) fn succeeded(&self) -> bool {
        self.error.is_none() && self.units.iter().all(|unit| !unit.failed)
    }

    fn add(&mut self, outcome: UnitOutcome) {
        self.units.push(outcome.record);
        if let Some(share) = outcome.built {
            let sum = self.built.get_or_insert_default();
            sum.packages += share.packages;
            sum.total += share.total;
        }
    }
}

/// Says beforehand which passes will be of no use to later runs.
fn announce_missing_greens(context: &Context<'_>, plan: &Plan) {
    let running = plan.checks().filter(|check| check.runs());
    let reasons: BTreeSet<&NoKeyReason> = running.filter_map(DecidedCheck::no_key_reason).collect();
    for reason in reasons {
        context.emit(Event::NoKey(reason));
    }
    if plan.checks().any(DecidedCheck::differs_from_plan) {
        context.emit(Event::KeysDifferFromPlan);
    }
    if plan.checks().any(|check| check.runs() && check.check.is_watched)
        && let Err(cause) = downwind_trace::check()
    {
        context.emit(Event::CannotWatch(&cause.to_string()));
    }
}
