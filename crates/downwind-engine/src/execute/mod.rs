//! The fourth stage: runs what has no proof, unit by unit.

mod blame;
mod changed_reads;
mod commands;
mod jobs;
mod order;
mod partners;
mod products;
mod reads;
mod tasks;
mod unit;

use downwind_schema::ids::IdPrefix;
use std::cell::OnceCell;
use std::collections::BTreeSet;

use downwind_core::key::{Key, NoKeyReason};
use downwind_schema::documents::BuiltShare;
use downwind_schema::ids::{CheckId, UnitName};
use downwind_schema::records::{Ending, UnitRecord};
use downwind_schema::results::Status;

use crate::context::Context;
use crate::decide::{
    DecidedCheck, Plan, UnitOutcome, UnitPlan, run_tied_checks, run_what_is_needed,
};
use crate::failure::Failure;
use crate::ports::Event;
use crate::record::Recorder;
use crate::selected::Selected;
use changed_reads::run_checks_with_changed_reads;
use partners::prepare_joint_run;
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
    let Plan { units, new_inputs } = plan;
    let runner = UnitRunner { context, selected, recorder, new_inputs, writes: OnceCell::new() };
    let executed = Executed { units: Vec::new(), built: None, error: None };
    let mut execution =
        Execution { runner, executed, logged: BTreeSet::new(), repeated: BTreeSet::new() };

    execution.run_all(units);
    units.retain(|unit| !unit.checks.is_empty());
    execution.executed
}

/// A run in progress.
struct Execution<'a> {
    runner: UnitRunner<'a>,
    executed: Executed,
    /// The checks that the run's log has already.
    logged: BTreeSet<CheckId>,
    /// Those that have been started again. One that changes its own input would never end.
    repeated: BTreeSet<CheckId>,
}

impl Execution<'_> {
    /// Runs the units in order, and then those again which another has given more to do.
    fn run_all(&mut self, units: &mut [UnitPlan]) {
        let UnitRunner { context, selected, .. } = self.runner;
        let has_work = |unit: &&UnitPlan| {
            unit.early_build.is_some() || unit.checks.iter().any(DecidedCheck::runs)
        };
        let mut due: BTreeSet<UnitName> =
            units.iter().filter(has_work).map(|unit| unit.unit.name.clone()).collect();
        // The units after the last one that has run have seen all that it has changed.
        let mut unsure = 0;
        while unsure > 0 || !due.is_empty() {
            let mut last_to_run = None;
            for (position, unit) in units.iter_mut().enumerate() {
                let may_be_changed = last_to_run.is_some() || position < unsure;
                let is_changed =
                    may_be_changed && run_checks_with_changed_reads(context, selected, unit);
                if (due.remove(&unit.unit.name) || is_changed) && self.run(unit) {
                    last_to_run = Some(position);
                }
            }
            unsure = last_to_run.unwrap_or_default();
            if last_to_run.is_some() {
                due = self.run_tied_checks(units);
            }
        }
        self.log(units.iter().flat_map(|unit| &unit.checks));
    }

    /// Gives whether the unit has run, which it does not once the run is to end.
    fn run(&mut self, unit: &mut UnitPlan) -> bool {
        if self.runner.recorder.log.ending(self.executed.error.is_none()) != Ending::Passed {
            return false;
        }
        match self.runner.run(unit) {
            Ok(outcome) => self.executed.add(outcome),
            Err(failure) => self.executed.error = Some(failure),
        }
        self.log(unit.checks.iter().filter(|check| check.result.is_some()));
        true
    }

    /// Has the checks run that share a file with those of another unit, and gives their units.
    /// One that has passed without its partner runs again.
    fn run_tied_checks(&mut self, units: &mut [UnitPlan]) -> BTreeSet<UnitName> {
        let UnitRunner { context, selected, .. } = self.runner;
        let late = units.iter_mut().flat_map(|unit| std::mem::take(&mut unit.revived)).collect();
        let mut tied = run_tied_checks(context, units, |_| None, &late);
        let partners = std::mem::take(&mut tied.partners);
        for unit in units.iter_mut() {
            for check in &mut unit.checks {
                if partners.contains(check.id())
                    && check.status() == Status::Passed
                    && self.repeated.insert(check.id().clone())
                {
                    check.result = None;
                    self.logged.remove(check.id());
                    tied.partners.insert(check.id().clone());
                }
            }
            run_what_is_needed(&mut unit.checks);
        }
        prepare_joint_run(context, selected, units, &tied, |_| None);
        tied.added.into_iter().chain(tied.partners).map(|check| check.unit).collect()
    }

    fn log<'c>(&mut self, checks: impl Iterator<Item = &'c DecidedCheck>) {
        let new = checks.filter(|check| self.logged.insert(check.id().clone()));
        self.runner.recorder.log.checks(new.map(|check| (check.finished(), check.mismatch())));
    }
}

impl Executed {
    /// Whether everything that was to run has passed.
    pub(crate) fn succeeded(&self) -> bool {
        self.error.is_none() && self.units.iter().all(|unit| !unit.failed)
    }

    /// With the ids that users see.
    pub(crate) fn qualified(mut self, prefix: &IdPrefix) -> Self {
        for blamed in self.units.iter_mut().flat_map(|unit| &mut unit.blamed) {
            *blamed = prefix.qualify(blamed);
        }
        self
    }

    /// Adds what came of another workspace. Units of the same name become one.
    pub(crate) fn absorb(&mut self, other: Self) {
        for record in other.units {
            match self.units.iter_mut().find(|known| known.name == record.name) {
                Some(known) => known.absorb(record),
                None => self.units.push(record),
            }
        }
        self.add_share(other.built);
        self.error = self.error.take().or(other.error);
    }

    fn add(&mut self, outcome: UnitOutcome) {
        self.units.push(outcome.record);
        self.add_share(outcome.built);
    }

    fn add_share(&mut self, built: Option<BuiltShare>) {
        if let Some(share) = built {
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
        context.emit(Event::KeysDifferFromPlan(&parts_unlike_plans(context, plan)));
    }
    if plan.checks().any(|check| check.runs() && check.check.is_watched)
        && let Err(cause) = downwind_trace::check()
    {
        context.emit(Event::CannotWatch(&cause.to_string()));
    }
}

/// The names of the parts in which a shard's fingerprints differ from those of its plan.
fn parts_unlike_plans(context: &Context<'_>, plan: &Plan) -> BTreeSet<String> {
    let position = context.config.position();
    let key_parts = context.assignment().map(|shard| shard.plan().workspace(position).key_parts);
    let mut names = BTreeSet::new();
    for check in plan.checks().filter(|check| check.differs_from_plan()) {
        let planned = key_parts.as_ref().and_then(|parts| parts.get(&check.id().unit));
        let Some((planned, own)) = planned.zip(check.check_key()) else { continue };
        let own = own.declared.abbreviated();
        // The plan has only the parts that are alike for all of the unit's checks.
        let added =
            own.keys().filter(|name| Key::is_variable_part(name) && !planned.contains_key(*name));
        let changed = planned.keys().filter(|name| own.get(*name) != planned.get(*name));
        names.extend(added.chain(changed).cloned());
    }
    names
}
