//! A store that can only ever miss: no failure of it is an error, and no wait for it outlasts a limit.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use downwind_core::records::{Mark, Record, RunStart, State, Timing};
use downwind_core::{Digest, Lesson};
use jiff::Timestamp;

use crate::outbox::Batch;
use crate::{Failure, FailureKind, Outbox, Store};

/// How long a write may take once the store has failed.
const LAST_CHANCE: Duration = Duration::from_secs(1);
/// How long all calls together may take after a signal. The process has three seconds left then,
/// and a shard must still write its results.
const AFTER_SIGNAL: Duration = Duration::from_secs(2);
/// The longest wait between two looks for a signal.
const TICK: Duration = Duration::from_millis(50);

type Slot = Result<Box<dyn Store>, Failure>;
type Task = Box<dyn FnOnce(&mut Slot) + Send>;

/// What the user should hear about a store.
#[derive(Debug)]
pub enum StoreNotice<'a> {
    /// It has failed, and is not read any more. Only the first failure is reported.
    Failed(&'a Failure),
    /// Its permissions refuse writes. This is reported once.
    ReadOnly(&'a Failure),
    /// The failures of these targets have not reached it.
    Undelivered {
        /// Their ids.
        targets: BTreeSet<&'a str>,
        /// Whether the outbox holds them for the next run on this machine.
        is_kept: bool,
    },
}

/// Keeps a [`Store`] on a thread of its own, which is left behind if it hangs.
pub struct GuardedStore<'a> {
    failures: FailureWriter,
    /// What the outbox held at the start. These count whether or not they can be delivered.
    undelivered: Vec<Mark>,
    /// For each write, and for all reads together.
    limit: Duration,
    reading_time_left: Cell<Duration>,
    signal_deadline: Cell<Option<Instant>>,
    has_failed: Cell<bool>,
    is_read_only: Cell<bool>,
    notify: &'a dyn Fn(StoreNotice<'_>),
}

/// Sends failures to a [`GuardedStore`] from any thread, without waiting for it.
pub(crate) struct FailureWriter {
    tasks: mpsc::Sender<Task>,
    outbox: Option<Outbox>,
}

impl FailureWriter {
    /// The failures are on the disk when this returns, and reach the store as soon as it answers.
    pub(crate) fn send(&self, failures: Vec<Mark>) {
        if failures.is_empty() {
            return;
        }
        let outbox = self.keep(&failures).and(self.outbox.clone());
        // An error is reported when the end of the job writes the same failures again.
        let _ = self.tasks.send(Box::new(move |slot| {
            let Ok(store) = opened(slot) else { return };
            let _ = match outbox {
                // One write takes along all that has failed since the last one.
                Some(outbox) => outbox.deliver(store),
                None => store.append(&failures.into_iter().map(Record::Mark).collect::<Vec<_>>()),
            };
        }));
    }

    /// Puts failures into the outbox alone, for the next run to deliver unless they are removed.
    pub(crate) fn keep(&self, failures: &[Mark]) -> Option<Batch> {
        if failures.is_empty() {
            return None;
        }
        self.outbox.as_ref()?.keep(failures).ok()
    }
}

impl<'a> GuardedStore<'a> {
    /// Starts opening the store, and delivering what earlier runs have left in its outbox.
    pub fn new(
        open: impl FnOnce() -> Slot + Send + 'static,
        outbox: Option<Outbox>,
        limit: Duration,
        notify: &'a dyn Fn(StoreNotice<'_>),
    ) -> Self {
        let (undelivered, unreadable) = match outbox.as_ref().map(Outbox::failures) {
            Some(Ok(failures)) => (failures, None),
            Some(Err(failure)) => (Vec::new(), Some(failure)),
            None => (Vec::new(), None),
        };
        let to_deliver = if undelivered.is_empty() { None } else { outbox.clone() };
        let (tasks, inbox) = mpsc::channel::<Task>();
        // With no thread, every call finds the channel closed.
        let _ = thread::Builder::new().name("store".into()).spawn(move || {
            let mut slot = open();
            if let (Ok(store), Some(outbox)) = (opened(&mut slot), to_deliver) {
                let _ = outbox.deliver(store);
            }
            inbox.into_iter().for_each(|task| task(&mut slot));
        });
        let store = Self {
            failures: FailureWriter { tasks, outbox },
            undelivered,
            limit,
            reading_time_left: Cell::new(limit),
            signal_deadline: Cell::new(None),
            has_failed: Cell::new(false),
            is_read_only: Cell::new(false),
            notify,
        };
        // Any green may be one that the unreadable file revokes.
        if let Some(failure) = unreadable {
            store.fail(&failure);
        }
        store
    }

    pub(crate) fn failure_writer(&self) -> &FailureWriter {
        &self.failures
    }

    pub(crate) fn marks(&self, keys: Vec<Digest>) -> Vec<Mark> {
        let undelivered: Vec<Mark> =
            self.undelivered.iter().filter(|mark| keys.contains(&mark.key)).cloned().collect();
        let revoked: BTreeSet<(Digest, &str)> =
            undelivered.iter().map(|mark| (mark.key, &*mark.suite)).collect();
        let mut marks = self.read(move |store| store.marks(&keys));
        marks.retain(|mark| {
            mark.state != State::Green || !revoked.contains(&(mark.key, &*mark.suite))
        });
        marks.extend(undelivered);
        marks
    }

    pub(crate) fn red_targets(&self) -> Vec<String> {
        let mut targets = self.read(|store| store.red_targets());
        targets.extend(self.undelivered.iter().map(|mark| mark.target.clone()));
        targets
    }

    /// The newest green of a target in a unit, at any key.
    pub fn last_green(&self, target: &str, unit: &str) -> Option<Mark> {
        let (target, unit) = (target.to_owned(), unit.to_owned());
        self.read(move |store| store.last_green(&target, &unit))
    }

    /// Every input that has been learned.
    pub fn lessons(&self) -> Vec<Lesson> {
        self.read(|store| store.lessons())
    }

    /// The latest time of each suite that has run to a pass or a failure.
    pub fn timings(&self) -> Vec<Timing> {
        self.read(|store| store.timings())
    }

    /// The runs of a scope that began at or after `since`. Polling this would use up the time limit.
    pub fn starts(&self, scope: &str, since: Timestamp) -> Vec<RunStart> {
        let scope = scope.to_owned();
        self.read(move |store| store.starts(&scope, since))
    }

    /// The cached data at a key.
    pub fn blob(&self, key: &Digest) -> Option<Vec<u8>> {
        let key = *key;
        self.read(move |store| store.blob(&key))
    }

    /// Caches data, unless the store has failed. Many who may write records may not write this.
    pub fn put_blob(&self, key: &Digest, bytes: Vec<u8>, at: Timestamp) {
        let key = *key;
        if !self.has_failed.get() && !self.is_read_only.get() {
            self.call(self.limit, move |slot| refusal(opened(slot)?.put_blob(&key, &bytes, at)));
        }
    }

    /// Failures wait in the outbox until the store has them, and are tried even if it has failed.
    pub(crate) fn append(&self, mut records: Vec<Record>) {
        let failures: Vec<Mark> = records.iter().filter_map(as_failure).cloned().collect();
        let batch = self.failures.keep(&failures);
        let is_kept = batch.is_some();
        if self.is_read_only.get() {
            records.retain(|record| as_failure(record).is_some());
        }
        // Otherwise a store that hangs would hold up every unit.
        let is_awaited = !self.has_failed.get() || !failures.is_empty();
        let wait = if is_awaited { self.write_limit() } else { Duration::ZERO };
        let answer = self.call(wait, move |slot| {
            let written = opened(slot)?.append(&records);
            if let (Ok(()), Some(batch)) = (&written, batch) {
                batch.remove();
            }
            refusal(written)
        });
        match answer {
            Some(None) => {}
            Some(Some(refusal)) => {
                if !self.is_read_only.replace(true) && !self.has_failed.get() {
                    (self.notify)(StoreNotice::ReadOnly(&refusal));
                }
            }
            None if failures.is_empty() => {}
            None => {
                let targets = failures.iter().map(|mark| &*mark.target).collect();
                (self.notify)(StoreNotice::Undelivered { targets, is_kept });
            }
        }
    }

    fn write_limit(&self) -> Duration {
        if self.has_failed.get() { self.limit.min(LAST_CHANCE) } else { self.limit }
    }

    /// A store that has failed may have lost a red, so its greens are not read. One that refuses
    /// this user's writes has not failed: it is as those who may write have left it.
    fn read<T: Default + Send + 'static>(
        &self,
        read: impl FnOnce(&mut dyn Store) -> Result<T, Failure> + Send + 'static,
    ) -> T {
        if self.has_failed.get() {
            return T::default();
        }
        let (began, left) = (Instant::now(), self.reading_time_left.get());
        let answer = self.call(left, |slot| read(opened(slot)?));
        self.reading_time_left.set(left.saturating_sub(began.elapsed()));
        answer.unwrap_or_default()
    }

    fn call<T: Send + 'static>(
        &self,
        wait: Duration,
        work: impl FnOnce(&mut Slot) -> Result<T, Failure> + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = mpsc::channel();
        let _ = self.failures.tasks.send(Box::new(move |slot| drop(reply.send(work(slot)))));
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

    fn is_late_after_signal(&self) -> bool {
        if self.signal_deadline.get().is_none() && downwind_process::interrupted().is_some() {
            self.signal_deadline.set(Some(Instant::now() + AFTER_SIGNAL));
        }
        self.signal_deadline.get().is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn fail(&self, failure: &Failure) {
        if !self.has_failed.replace(true) {
            (self.notify)(StoreNotice::Failed(failure));
        }
    }
}

/// Closes the store, so that a copy of its file is complete.
impl Drop for GuardedStore<'_> {
    fn drop(&mut self) {
        self.call(self.write_limit(), |slot| {
            *slot = Err(unavailable("it is closed".to_owned()));
            Ok(())
        });
    }
}

/// The mark, if the record is one that revokes a green.
fn as_failure(record: &Record) -> Option<&Mark> {
    match record {
        Record::Mark(mark) if mark.state != State::Green => Some(mark),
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

fn opened(slot: &mut Slot) -> Result<&mut dyn Store, Failure> {
    match slot {
        Ok(store) => Ok(&mut **store),
        Err(failure) => Err(failure.clone()),
    }
}

fn unavailable(cause: String) -> Failure {
    let fix = "see what holds it up, or raise `timeout` under `[store]`".to_owned();
    Failure { kind: FailureKind::Unavailable, cause, fix }
}
