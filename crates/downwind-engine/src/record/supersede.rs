//! Stops a run once the store shows that a newer one has started.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use downwind_schema::records::Origin;

use crate::context::Context;
use crate::ports::Event;
use crate::repository::Repository;

const POLL: Duration = Duration::from_secs(2);
/// How long the end of a run waits for the monitor to close the store.
const CLOSING_LIMIT: Duration = Duration::from_millis(200);

/// Polls the store until it is dropped. A store that fails only means that nothing is noticed.
pub(crate) struct SupersedeMonitor {
    stop: mpsc::Sender<()>,
    /// Nothing is sent on this. It closes when the thread ends.
    stopped: mpsc::Receiver<()>,
}

impl SupersedeMonitor {
    /// `None` if the run is of no series, and so is never superseded.
    pub(crate) fn start(context: &Context<'_>) -> Option<Self> {
        let origin = &context.options().origin;
        origin.series.as_ref()?;
        let commit = context.repository().ok().and_then(Repository::checked_out);
        let origin = Origin { commit: commit.map(|commit| commit.to_string()), ..origin.clone() };
        let began = context.assignment().map_or_else(|| context.now(), |shard| shard.plan().at);
        let location = context.store().location().clone();
        let events = context.services.events.clone();
        let signals = context.services.signals.clone();

        let (stop, stop_requests) = mpsc::channel();
        let (running, stopped) = mpsc::channel::<()>();
        let poll = move || {
            let _running = running;
            let Ok(mut store) = location.open() else { return };
            loop {
                let starts = store.starts(&origin.scope, began).unwrap_or_default();
                if let Some(newer) = starts.iter().find(|start| start.supersedes(&origin, began)) {
                    events
                        .emit(Event::Superseded(newer.origin.link.as_ref().unwrap_or(&newer.run)));
                    return signals.cancel();
                }
                if stop_requests.recv_timeout(POLL) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
        };
        thread::Builder::new().name("supersede monitor".into()).spawn(poll).ok()?;
        Some(Self { stop, stopped })
    }
}

impl Drop for SupersedeMonitor {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.stopped.recv_timeout(CLOSING_LIMIT);
    }
}
