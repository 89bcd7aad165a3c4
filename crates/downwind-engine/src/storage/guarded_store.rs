//! A store whose failures are no errors, and for which no wait outlasts a limit.

use downwind_schema::ids::IdPrefix;
use std::cell::Cell;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use downwind_core::decide::TrustedScopes;
use downwind_core::key::ResultKey;
use downwind_schema::digest::Digest;
use downwind_schema::learned::LearnedInput;
use downwind_schema::records::{Record, ResultState, RunStart, StoredResult, Timing};
use jiff::Timestamp;

use super::outbox::Outbox;
use super::worker::StoreWorker;
use crate::failure::{Failure, FailureKind};
use crate::ports::{Event, Events, Signals, Store, StoreLocation};

/// How long a write may take once the store has failed.
const LAST_CHANCE: Duration = Duration::from_secs(1);

/// How long all calls together may take after a signal. The process has three seconds left then,
/// and a shard must still write its results.
const AFTER_SIGNAL: Duration = Duration::from_secs(2);

/// The longest wait between two looks for a signal.
const TICK: Duration = Duration::from_millis(50);

/// The answer of a store. "Nothing is there" and "it could not be asked" are not the same, so each
/// caller says what the second means for it.
#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub enum Lookup<T> {
    /// The store has answered.
    Found(T),
    /// It has failed, or was too slow. The user has been told.
    Unavailable,
}

/// Reads and writes a [`Store`] within a time limit, and loses no failure that it is given.
pub struct GuardedStore {
    worker: StoreWorker,
    /// What the outbox held at the start, or why it cannot be read.
    undelivered: Result<Vec<StoredResult>, Failure>,
    /// For each write, and for all reads together.
    limit: Duration,
    reading_time_left: Cell<Duration>,
    signal_deadline: Cell<Option<Instant>>,
    has_failed: Cell<bool>,
    is_read_only: Cell<bool>,
    /// Fetched on first use.
    timings: OnceCell<Vec<Timing>>,
    events: Arc<dyn Events>,
    signals: Arc<dyn Signals>,
}

impl GuardedStore {
    /// The store is opened on first use, and is then given what earlier runs left in its outbox.
    pub fn new(
        location: Arc<dyn StoreLocation>,
        outbox: Option<Outbox>,
        limit: Duration,
        events: Arc<dyn Events>,
        signals: Arc<dyn Signals>,
    ) -> Self {
        Self {
            undelivered: outbox.as_ref().map_or(Ok(Vec::new()), Outbox::failures),
            worker: StoreWorker::new(location, outbox),
            limit,
            reading_time_left: Cell::new(limit),
            signal_deadline: Cell::new(None),
            has_failed: Cell::new(false),
            is_read_only: Cell::new(false),
            timings: OnceCell::new(),
            events,
            signals,
        }
    }

    /// Where the store is, for work that needs a connection of its own.
    pub fn location(&self) -> &Arc<dyn StoreLocation> {
        self.worker.location()
    }

    /// Whether a look-up could find anything. If not, it would only create an empty store.
    pub(crate) fn may_hold_records(&self) -> bool {
        self.worker.is_started() || self.location().may_hold_records()
    }

    /// Opens the store in the background, so that the first look-up need not wait for that.
    pub(crate) fn open_early(&self) {
        if self.may_hold_records() {
            self.worker.send(|_| {});
        }
    }

    pub(crate) fn worker(&self) -> &StoreWorker {
        &self.worker
    }

    /// The failures that earlier runs on this machine could not deliver. They count whatever
    /// becomes of the store.
    pub(crate) fn undelivered_failures(&self) -> &[StoredResult] {
        self.undelivered.as_deref().unwrap_or_default()
    }

    /// The results at some keys, with the undelivered failures in place of the greens that they revoke.
    /// With `scopes`, they may be only [those that decide](crate::ports::Store::deciding_results).
    pub(crate) fn results(
        &self,
        keys: Vec<Digest>,
        scopes: Option<&TrustedScopes>,
    ) -> Lookup<Vec<StoredResult>> {
        let undelivered = self.undelivered_failures().iter();
        let undelivered: Vec<&StoredResult> =
            undelivered.filter(|failure| keys.contains(&failure.key)).collect();
        let scopes = scopes.cloned();
        let found = self.read(move |store| match &scopes {
            Some(scopes) => store.deciding_results(&keys, scopes),
            None => store.results(&keys),
        });
        let Lookup::Found(mut results) = found else {
            return Lookup::Unavailable;
        };
        let revoked: BTreeSet<(Digest, &str)> =
            undelivered.iter().map(|failure| (failure.key, &*failure.suite)).collect();
        results.retain(|result| {
            result.state != ResultState::Green || !revoked.contains(&(result.key, &*result.suite))
        });
        results.extend(undelivered.into_iter().cloned());
        Lookup::Found(results)
    }

    pub(crate) fn red_targets(&self) -> Lookup<Vec<String>> {
        self.read(|store| store.red_targets())
    }

    /// The newest green of a key's target and unit, at any digest.
    pub(crate) fn last_green(
        &self,
        like: ResultKey<'_>,
        prefix: &IdPrefix,
    ) -> Lookup<Option<StoredResult>> {
        let target = prefix.qualify(&like.target());
        let unit = like.unit();
        self.read(move |store| store.last_green(&target, &unit))
    }

    pub(crate) fn learned_inputs(&self) -> Lookup<Vec<LearnedInput>> {
        self.read(|store| store.learned_inputs())
    }

    pub(crate) fn starts(&self, scope: &str, since: Timestamp) -> Lookup<Vec<RunStart>> {
        let scope = scope.to_owned();
        self.read(move |store| store.starts(&scope, since))
    }

    /// There are none if the store cannot be asked. Every target then gets the same guess.
    pub(crate) fn timings(&self) -> &[Timing] {
        self.timings.get_or_init(|| match self.read(|store| store.timings()) {
            Lookup::Found(timings) => timings,
            Lookup::Unavailable => Vec::new(),
        })
    }

    /// The cached data at a key.
    pub fn blob(&self, key: &Digest) -> Lookup<Option<Vec<u8>>> {
        let key = *key;
        self.read(move |store| store.blob(&key))
    }

    /// Caches data, unless the store has failed. Many who may write records may not write this.
    pub fn put_blob(&self, key: &Digest, bytes: Vec<u8>, at: Timestamp) {
        let key = *key;
        if !self.has_failed.get() && !self.is_read_only.get() {
            self.call(self.limit, move |store| refusal(store.put_blob(&key, &bytes, at)));
        }
    }

    /// Failures wait in the outbox until the store has them, and are tried even if it has failed.
    pub(crate) fn append(&self, mut records: Vec<Record>) {
        if records.is_empty() {
            return;
        }
        let failures: Vec<StoredResult> = records.iter().filter_map(as_failure).cloned().collect();
        let batch = self.worker.keep_failures(&failures);
        let is_kept = batch.is_some();
        if self.is_read_only.get() {
            records.retain(|record| as_failure(record).is_some());
        }
        // Otherwise a store that hangs would hold up every unit.
        let is_awaited = !self.has_failed.get() || !failures.is_empty();
        let wait = if is_awaited { self.write_limit() } else { Duration::ZERO };
        let answer = self.call(wait, move |store| {
            let written = store.append(&records);
            if let (Ok(()), Some(batch)) = (&written, batch) {
                batch.remove();
            }
            refusal(written)
        });
        match answer {
            Some(None) => {}
            Some(Some(refusal)) => {
                if !self.is_read_only.replace(true) && !self.has_failed.get() {
                    self.events.emit(Event::StoreReadOnly(&refusal));
                }
            }
            None if failures.is_empty() => {}
            None => {
                let targets = &failures.iter().map(|failure| &*failure.target).collect();
                self.events.emit(Event::FailuresUndelivered { targets, is_kept });
            }
        }
    }

    /// A store that has failed may have lost a red, so its greens are not read. One that refuses
    /// this user's writes has not failed: it is as those who may write have left it.
    fn read<T: Default + Send + 'static>(
        &self,
        read: impl FnOnce(&mut dyn Store) -> Result<T, Failure> + Send + 'static,
    ) -> Lookup<T> {
        // Any green may be one that the unreadable file revokes.
        if let Err(unreadable) = &self.undelivered {
            self.fail(unreadable);
        }
        if self.has_failed.get() {
            return Lookup::Unavailable;
        }
        if !self.may_hold_records() {
            return Lookup::Found(T::default());
        }
        let began = Instant::now();
        let time_left = self.reading_time_left.get();
        let answer = self.call(time_left, read);
        self.reading_time_left.set(time_left.saturating_sub(began.elapsed()));
        answer.map_or(Lookup::Unavailable, Lookup::Found)
    }

    fn call<T: Send + 'static>(
        &self,
        wait: Duration,
        work: impl FnOnce(&mut dyn Store) -> Result<T, Failure> + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = mpsc::channel();
        self.worker.send(move |slot| {
            let _ = reply.send(match slot {
                Ok(store) => work(&mut **store),
                Err(failure) => Err(failure.clone()),
            });
        });
        self.wait_for(&answer, wait).inspect_err(|failure| self.fail(failure)).ok()
    }

    fn wait_for<T>(
        &self,
        answer: &mpsc::Receiver<Result<T, Failure>>,
        wait: Duration,
    ) -> Result<T, Failure> {
        let began = Instant::now();
        loop {
            let left = wait.saturating_sub(began.elapsed());
            match answer.recv_timeout(left.min(TICK)) {
                Ok(answer) => return answer,
                Err(mpsc::RecvTimeoutError::Timeout) if self.is_late_after_signal() => {
                    return Err(unavailable("it did not answer in time after a signal".to_owned()));
                }
                Err(mpsc::RecvTimeoutError::Timeout) if left > TICK => {}
                Err(_) => {
                    return Err(unavailable(format!("it did not answer within {:?}", self.limit)));
                }
            }
        }
    }

    fn write_limit(&self) -> Duration {
        if self.has_failed.get() { self.limit.min(LAST_CHANCE) } else { self.limit }
    }

    fn is_late_after_signal(&self) -> bool {
        if self.signal_deadline.get().is_none() && self.signals.is_interrupted() {
            self.signal_deadline.set(Some(Instant::now() + AFTER_SIGNAL));
        }
        self.signal_deadline.get().is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn fail(&self, failure: &Failure) {
        if !self.has_failed.replace(true) {
            self.events.emit(Event::StoreFailed(failure));
        }
    }
}

/// Closes the store, so that a copy of its file is complete.
impl Drop for GuardedStore {
    fn drop(&mut self) {
        if !self.worker.is_started() {
            return;
        }
        let (reply, answer) = mpsc::channel();
        self.worker.send(move |slot| {
            *slot = Err(unavailable("it is closed".to_owned()));
            let _ = reply.send(Ok(()));
        });
        if let Err(failure) = self.wait_for(&answer, self.write_limit()) {
            self.fail(&failure);
        }
    }
}

/// The result, if the record is one that revokes a green.
fn as_failure(record: &Record) -> Option<&StoredResult> {
    match record {
        Record::Result(result) if result.state != ResultState::Green => Some(result),
        _ => None,
    }
}

/// Sets a write that permissions refuse apart from one that fails.
fn refusal(written: Result<(), Failure>) -> Result<Option<Failure>, Failure> {
    match written {
        Err(failure) if failure.kind == FailureKind::ReadOnly => Ok(Some(failure)),
        written => written.map(|()| None),
    }
}

fn unavailable(cause: String) -> Failure {
    let fix = "see what holds it up, or raise `timeout` under `[store]`".to_owned();
    Failure { kind: FailureKind::Unavailable, cause, fix }
}
