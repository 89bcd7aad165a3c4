//! What the store's records show.

use downwind_schema::learned::LearnedInput;
use downwind_schema::records::{Record, RunStart};

use super::run_causes::RunCauses;
use super::variables::VariableHistory;
use crate::context::Context;
use crate::failure::Failure;
use crate::repository::Repository;

/// How far back the causes of runs count.
pub(super) const DAYS: i64 = 30;

/// What `doctor` takes from the store.
#[derive(Default)]
pub(super) struct StoreHistory {
    pub(super) learned_inputs: Vec<LearnedInput>,
    pub(super) variables: VariableHistory,
    pub(super) causes: RunCauses,
    /// The newest run that filled the build tool's cache on the default branch, or else on any.
    pub(super) baseline: Option<RunStart>,
}

impl StoreHistory {
    /// Reads every record. That may take long, so it has a connection of its own with no time limit.
    pub(super) fn read(context: &Context<'_>) -> Result<Self, Failure> {
        let mut history = Self::default();
        let location = context.store().location();
        if !location.may_hold_records() {
            return Ok(history);
        }
        let default_branch = context.repository().ok().and_then(Repository::default_branch);
        let rank = |start: &RunStart| {
            let is_on_default = default_branch.is_some() && start.origin.branch == default_branch;
            (is_on_default, start.at, start.run.clone())
        };
        location.open()?.each(&mut |record| {
            match record {
                Record::Result(result) => history.variables.add(&result),
                Record::Input(learned) => history.learned_inputs.push(learned),
                Record::Start(start) if start.key_options.is_some() => {
                    if history.baseline.as_ref().is_none_or(|best| rank(&start) > rank(best)) {
                        history.baseline = Some(start);
                    }
                }
                Record::Check(check)
                    if context.now().duration_since(check.at).as_hours() < 24 * DAYS =>
                {
                    history.causes.add(check)
                }
                Record::Start(_) | Record::Check(_) | Record::End(_) => {}
            }
            Ok(())
        })?;
        Ok(history)
    }
}
