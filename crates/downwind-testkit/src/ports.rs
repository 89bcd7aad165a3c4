//! The engine's ports, for tests that call it as a library.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use downwind_engine::backend::Services;
use downwind_engine::failure::Failure;
use downwind_engine::ports::{CiJob, Environment, Event, Events, Signals, Store, StoreLocation};
use downwind_engine::repository::Repository;
use downwind_engine::request::Against;
use downwind_engine::storage::GuardedStore;
use downwind_schema::records::Origin;

/// Keeps each event but the selection, in its `Debug` form.
#[derive(Default)]
pub struct RecordedEvents(Mutex<Vec<String>>);

impl RecordedEvents {
    /// The events since the last call.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

impl Events for RecordedEvents {
    fn emit(&self, event: Event<'_>) {
        if let Event::Decided { overview, .. } = event {
            self.0.lock().unwrap().extend(overview.is_first_run.then(|| "FirstRun".to_owned()));
        } else if !matches!(event, Event::Selected { .. } | Event::Explaining(_)) {
            self.0.lock().unwrap().push(format!("{event:?}"));
        }
    }
}

/// Signals that a test sends by hand.
#[derive(Default)]
pub struct ManualSignals {
    is_interrupted: AtomicBool,
    is_cancelled: AtomicBool,
}

impl ManualSignals {
    /// Stands for Ctrl-C.
    pub fn interrupt(&self) {
        self.is_interrupted.store(true, Ordering::SeqCst);
    }
}

impl Signals for ManualSignals {
    fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::SeqCst)
    }

    fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::SeqCst);
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::SeqCst)
    }
}

/// A store that a function opens. It counts as one user's own.
pub struct OpenedBy<Open>(pub Open);

impl<Open: Fn() -> Result<Box<dyn Store>, Failure> + Send + Sync> StoreLocation for OpenedBy<Open> {
    fn open(&self) -> Result<Box<dyn Store>, Failure> {
        (self.0)()
    }

    fn may_hold_records(&self) -> bool {
        true
    }

    fn is_shared(&self) -> bool {
        false
    }
}

/// A run at someone's desk, in the scope `main`.
pub struct OutsideCi;

impl CiJob for OutsideCi {
    fn against(&self) -> Against {
        Against::DefaultBranch
    }

    fn is_known_system(&self) -> bool {
        false
    }

    fn distrusts_passes(&self) -> bool {
        false
    }

    fn default_branch(&self) -> Option<String> {
        None
    }

    fn is_per_job(&self, _: &str) -> bool {
        false
    }

    fn image(&self) -> Option<String> {
        None
    }

    fn reported_commit(&self) -> Option<String> {
        None
    }

    fn origin(&self, _: Option<&dyn Repository>) -> Origin {
        Origin { scope: "main".to_owned(), ..Origin::default() }
    }
}

/// Services outside CI, with no variables, no outbox and the real clock.
pub fn services(
    repository: impl Repository + 'static,
    store: impl StoreLocation + 'static,
    events: Arc<RecordedEvents>,
) -> Services {
    let signals = Arc::new(ManualSignals::default());
    let limit = Duration::from_secs(60);
    Services {
        repository: Ok(Box::new(repository)),
        store: GuardedStore::new(Arc::new(store), None, limit, events.clone(), signals.clone()),
        ci: Box::new(OutsideCi),
        environment: Environment::default(),
        process_limits: Vec::new(),
        terminals: downwind_os::Terminals::default(),
        events,
        signals,
        clock: Box::new(jiff::Timestamp::now),
        cache_folder: None,
    }
}
