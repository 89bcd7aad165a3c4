//! The thread that a store lives on. It is left behind if the store hangs.

use std::sync::{Arc, OnceLock, mpsc};
use std::thread;

use downwind_schema::records::{Record, StoredResult};

use super::outbox::{Batch, Outbox};
use crate::failure::Failure;
use crate::ports::{Store, StoreLocation};

/// The open store, or why there is none.
pub(super) type Slot = Result<Box<dyn Store>, Failure>;
type Task = Box<dyn FnOnce(&mut Slot) + Send>;

/// Sends work to a store from any thread. The store is opened when the first work comes.
pub(crate) struct StoreWorker {
    location: Arc<dyn StoreLocation>,
    outbox: Option<Outbox>,
    tasks: OnceLock<mpsc::Sender<Task>>,
}

impl StoreWorker {
    pub(super) fn new(location: Arc<dyn StoreLocation>, outbox: Option<Outbox>) -> Self {
        Self { location, outbox, tasks: OnceLock::new() }
    }

    pub(super) fn location(&self) -> &Arc<dyn StoreLocation> {
        &self.location
    }

    pub(super) fn is_started(&self) -> bool {
        self.tasks.get().is_some()
    }

    /// Queues work. If no thread can be started, the work is dropped.
    pub(super) fn send(&self, task: impl FnOnce(&mut Slot) + Send + 'static) {
        let _ = self.tasks.get_or_init(|| self.start()).send(Box::new(task));
    }

    /// The failures are on the disk when this returns, and reach the store as soon as it answers.
    pub(crate) fn send_failures(&self, failures: Vec<StoredResult>) {
        if failures.is_empty() {
            return;
        }
        let outbox = self.keep_failures(&failures).and(self.outbox.clone());
        // An error is reported when the end of the job writes the same failures again.
        self.send(move |slot| {
            let Ok(store) = slot else { return };
            let _ = match outbox {
                // One write takes along all that has failed since the last one.
                Some(outbox) => outbox.deliver(&mut **store),
                None => store.append(&failures.into_iter().map(Record::Result).collect::<Vec<_>>()),
            };
        });
    }

    /// Puts failures into the outbox alone, for the next run to deliver unless they are removed.
    pub(crate) fn keep_failures(&self, failures: &[StoredResult]) -> Option<Batch> {
        if failures.is_empty() {
            return None;
        }
        self.outbox.as_ref()?.keep(failures).ok()
    }

    fn start(&self) -> mpsc::Sender<Task> {
        let (tasks, inbox) = mpsc::channel::<Task>();
        let location = self.location.clone();
        let outbox = self.outbox.clone();
        let _ = thread::Builder::new().name("store".into()).spawn(move || {
            let mut slot = location.open();
            if let (Ok(store), Some(outbox)) = (&mut slot, outbox) {
                // What cannot be delivered stays in the outbox, and counts from there.
                let _ = outbox.deliver(&mut **store);
            }
            inbox.into_iter().for_each(|task| task(&mut slot));
        });
        tasks
    }
}
