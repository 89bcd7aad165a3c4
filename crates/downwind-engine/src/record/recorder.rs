//! Makes and writes the results of one workspace in a run.

use std::collections::BTreeMap;

use downwind_core::key::ResultKey;
use downwind_core::step::StepRow;
use downwind_schema::ids::UnitName;
use downwind_schema::records::{Record, ResultState, RunStart, StoredResult};

use super::run_log::RunLog;
use crate::context::Context;

/// One workspace's way to the store.
pub(crate) struct Recorder<'a> {
    pub(crate) log: &'a RunLog<'a>,
    pub(crate) context: &'a Context<'a>,
}

impl Recorder<'_> {
    /// A result that this run leaves. It has no parts yet.
    pub(super) fn result(&self, key: ResultKey<'_>, state: ResultState) -> StoredResult {
        let RunStart { run, at, origin, .. } = &self.log.start;
        StoredResult {
            key: key.digest(),
            suite: key.suite(),
            scope: origin.scope.clone(),
            target: self.context.config.prefix().qualify(&key.target()),
            unit: key.unit(),
            state,
            at: if state == ResultState::Green { *at } else { self.context.now() },
            run: run.clone(),
            commit: origin.commit.clone(),
            link: origin.link.clone(),
            parts: BTreeMap::new(),
            observed: None,
            step: None,
            failed_tests: Vec::new(),
        }
    }

    /// The records of what some steps of a unit use. A store takes only results, so each row is a green
    /// that no check looks for.
    pub(super) fn step_results(
        &self,
        unit: &UnitName,
        scope: &str,
        rows: Vec<StepRow>,
    ) -> Vec<StoredResult> {
        let at = self.context.now();
        let result = |StepRow { key, slot, step }| StoredResult {
            key,
            suite: slot,
            scope: scope.to_owned(),
            target: StoredResult::STEPS_TARGET.to_owned(),
            unit: unit.to_string(),
            state: ResultState::Green,
            at,
            run: self.log.start.run.clone(),
            commit: None,
            link: None,
            parts: BTreeMap::new(),
            observed: None,
            step: Some(Box::new(step)),
            failed_tests: Vec::new(),
        };
        rows.into_iter().map(result).collect()
    }

    pub(super) fn write(&self, results: Vec<StoredResult>) {
        self.context.store().append(results.into_iter().map(Record::Result).collect());
    }
}
