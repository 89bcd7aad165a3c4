//! Records a failure while its job is still running, since the process may not live to the end.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use downwind_core::key::ResultKey;
use downwind_schema::ids::Suite;
use downwind_schema::plan_file::FinishedCheck;
use downwind_schema::records::{ResultState, StoredResult};
use downwind_schema::results::Status;

use super::recorder::Recorder;
use super::run_log::RunClock;
use crate::context::Context;
use crate::decide::UnitPlan;
use crate::ports::{Event, Events};
use crate::storage::{Batch, StoreWorker};

/// The reds that each running suite of a unit would leave, made ready beforehand.
pub(crate) struct EarlyReds<'a> {
    /// A suite leaves this map when it is reported, so that it is written once.
    unreported: Mutex<BTreeMap<Suite, PreparedFailure>>,
    prepared_at: Instant,
    run: String,
    clock: &'a RunClock,
    store: &'a StoreWorker,
    events: &'a dyn Events,
}

/// What is to be said of one check if it fails.
struct PreparedFailure {
    check: FinishedCheck,
    reds: Vec<StoredResult>,
}

impl<'a> EarlyReds<'a> {
    pub(crate) fn prepare(
        context: &Context<'a>,
        recorder: &'a Recorder<'_>,
        unit: &UnitPlan,
    ) -> Self {
        let mut unreported = BTreeMap::new();
        for check in unit.checks.iter().filter(|check| check.is_pending()) {
            let id = check.id();
            let sources = check.source_digests().into_iter().map(|key| ResultKey::Source(id, key));
            let binary = check.binary_key().map(|key| ResultKey::Binary(id, key.digest));
            let failure = PreparedFailure {
                check: FinishedCheck { result: Some(Status::Failed.into()), ..check.finished() },
                reds: sources
                    .chain(binary)
                    .map(|key| recorder.result(key, ResultState::Red))
                    .collect(),
            };
            unreported.insert(id.to_suite(), failure);
        }
        Self {
            unreported: Mutex::new(unreported),
            prepared_at: Instant::now(),
            run: recorder.log.start.run.clone(),
            clock: &recorder.log.clock,
            store: context.store().worker(),
            events: &*context.services.events,
        }
    }

    /// Writes the reds of suites that have failed.
    pub(crate) fn report<'s>(&self, suites: impl IntoIterator<Item = &'s Suite>) {
        let mut unreported = self.unreported.lock().unwrap_or_else(PoisonError::into_inner);
        let mut checks = Vec::new();
        let mut reds = Vec::new();
        for failure in suites.into_iter().filter_map(|suite| unreported.remove(suite)) {
            checks.push(failure.check);
            reds.extend(failure.reds);
        }
        self.store.send_failures(self.dated_now(reds));
        if !checks.is_empty() {
            self.clock.note_failure();
            self.events.emit(Event::ChecksFailed { run: &self.run, checks: &checks });
        }
    }

    /// Whether the suite's failure has been reported.
    pub(crate) fn is_reported(&self, suite: &Suite) -> bool {
        !self.unreported.lock().unwrap_or_else(PoisonError::into_inner).contains_key(suite)
    }

    /// Keeps reds for the suspects of a failure that is still being traced to one of them. Should
    /// the process be killed meanwhile, the next run delivers these.
    pub(crate) fn keep_provisionally(&self, suspects: &[&Suite]) -> Option<Batch> {
        let unreported = self.unreported.lock().unwrap_or_else(PoisonError::into_inner);
        let failures = suspects.iter().filter_map(|suite| unreported.get(suite));
        let reds = failures.flat_map(|failure| failure.reds.iter().cloned());
        self.store.keep_failures(&self.dated_now(reds.collect()))
    }

    /// A pass that began before a failure must not replace it, so a red has the time of its failure.
    fn dated_now(&self, mut reds: Vec<StoredResult>) -> Vec<StoredResult> {
        for red in &mut reds {
            red.at = red.at.checked_add(self.prepared_at.elapsed()).unwrap_or(red.at);
        }
        reds
    }
}
