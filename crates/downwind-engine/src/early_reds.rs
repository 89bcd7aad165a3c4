//! Records a failure while its job is still running, since the process may not live to the end.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use downwind_core::records::{Mark, State};
use downwind_core::{Digest, Suite};

use crate::guarded_store::FailureWriter;
use crate::outbox::Batch;
use crate::precise::binary_unit;
use crate::recording::Recorder;
use crate::{Group, Tester};

/// The reds that each running suite of a unit would leave, made ready beforehand.
pub(crate) struct EarlyReds<'a> {
    /// A suite leaves this map when it is reported, so that it is written once.
    unreported: Mutex<BTreeMap<Suite, Vec<Mark>>>,
    prepared_at: Instant,
    writer: &'a FailureWriter,
}

impl<'a> EarlyReds<'a> {
    pub(crate) fn prepare(tester: Tester<'a>, recorder: &Recorder<'_>, group: &Group) -> Self {
        let unit = &group.unit;
        let mut unreported = BTreeMap::new();
        for check in group.checks.iter().filter(|check| check.runs()) {
            let suite = &check.suite;
            // A later run may look at any one of these keys.
            let mut units_by_key: BTreeMap<Digest, String> = BTreeMap::new();
            let planned = tester.planned(unit, suite).and_then(|planned| planned.key);
            for key in check.key().map(|key| key.digest).into_iter().chain(planned) {
                units_by_key.insert(key, unit.name.to_string());
            }
            if let Some(key) = check.binary_key() {
                units_by_key.insert(key.digest, binary_unit(unit, check));
            }
            let reds = units_by_key.into_iter().map(|(key, unit_name)| {
                recorder.mark(key, [&unit_name, &suite.target, &suite.name], State::Red)
            });
            unreported.insert(suite.clone(), reds.collect());
        }
        Self {
            unreported: Mutex::new(unreported),
            prepared_at: Instant::now(),
            writer: tester.store.failure_writer(),
        }
    }

    /// Writes the reds of a suite that has failed.
    pub(crate) fn report(&self, suite: &Suite) {
        self.report_all([suite]);
    }

    /// The same for several suites, in one write.
    pub(crate) fn report_all<'s>(&self, suites: impl IntoIterator<Item = &'s Suite>) {
        let mut unreported = self.unreported.lock().unwrap_or_else(PoisonError::into_inner);
        let reds = suites.into_iter().filter_map(|suite| unreported.remove(suite)).flatten();
        self.writer.send(self.dated_now(reds.collect()));
    }

    /// Keeps reds for the suspects of a failure that is still being traced to one of them. Should
    /// the process be killed meanwhile, the next run delivers these.
    pub(crate) fn keep_provisionally(&self, suspects: &[&Suite]) -> Option<Batch> {
        let unreported = self.unreported.lock().unwrap_or_else(PoisonError::into_inner);
        let reds = suspects.iter().filter_map(|suite| unreported.get(suite)).flatten();
        self.writer.keep(&self.dated_now(reds.cloned().collect()))
    }

    /// A pass that began before a failure must not replace it, so a red has the time of its failure.
    fn dated_now(&self, mut reds: Vec<Mark>) -> Vec<Mark> {
        for red in &mut reds {
            red.at = red.at.checked_add(self.prepared_at.elapsed()).unwrap_or(red.at);
        }
        reds
    }
}
