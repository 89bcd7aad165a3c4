//! Records a failure while its job is still running, since the process may not live to the end.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use downwind_core::key::ResultKey;
use downwind_schema::ids::Suite;
use downwind_schema::records::{ResultState, StoredResult};

use super::recorder::Recorder;
use crate::context::Context;
use crate::decide::UnitPlan;
use crate::storage::{Batch, StoreWorker};

/// The reds that each running suite of a unit would leave, made ready beforehand.
pub(crate) struct EarlyReds<'a> {
    /// A suite leaves this map when it is reported, so that it is written once.
    unreported: Mutex<BTreeMap<Suite, Vec<StoredResult>>>,
    prepared_at: Instant,
    store: &'a StoreWorker,
}

impl<'a> EarlyReds<'a> {
    pub(crate) fn prepare(context: &Context<'a>, recorder: &Recorder<'_>, unit: &UnitPlan) -> Self {
        let mut unreported = BTreeMap::new();
        for check in unit.checks.iter().filter(|check| check.runs()) {
            let id = check.id();
            let sources = check.source_digests().into_iter().map(|key| ResultKey::Source(id, key));
            let binary = check.binary_key().map(|key| ResultKey::Binary(id, key.digest));
            let reds = sources.chain(binary).map(|key| recorder.result(key, ResultState::Red));
            unreported.insert(id.to_suite(), reds.collect());
        }
        Self {
            unreported: Mutex::new(unreported),
            prepared_at: Instant::now(),
            store: context.store().worker(),
        }
    }

    /// Writes the reds of suites that have failed.
    pub(crate) fn report<'s>(&self, suites: impl IntoIterator<Item = &'s Suite>) {
        let mut unreported = self.unreported.lock().unwrap_or_else(PoisonError::into_inner);
        let reds = suites.into_iter().filter_map(|suite| unreported.remove(suite)).flatten();
        self.store.send_failures(self.dated_now(reds.collect()));
    }

    /// Keeps reds for the suspects of a failure that is still being traced to one of them. Should
    /// the process be killed meanwhile, the next run delivers these.
    pub(crate) fn keep_provisionally(&self, suspects: &[&Suite]) -> Option<Batch> {
        let unreported = self.unreported.lock().unwrap_or_else(PoisonError::into_inner);
        let reds = suspects.iter().filter_map(|suite| unreported.get(suite)).flatten();
        self.store.keep_failures(&self.dated_now(reds.cloned().collect()))
    }

    /// A pass that began before a failure must not replace it, so a red has the time of its failure.
    fn dated_now(&self, mut reds: Vec<StoredResult>) -> Vec<StoredResult> {
        for red in &mut reds {
            red.at = red.at.checked_add(self.prepared_at.elapsed()).unwrap_or(red.at);
        }
        reds
    }
}
