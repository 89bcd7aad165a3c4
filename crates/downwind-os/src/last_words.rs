//! Saying something before a signal ends a helper process.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, thread};

use rustix::process::Signal;
use signal_hook::iterator::Signals;

use crate::process_table;

/// For a process that does not call [`handle_signals`](crate::handle_signals). It adopts no orphan
/// and passes no signal on, so its children are treated just as they would be without it.
pub struct LastWords {
    is_signalled: Arc<AtomicBool>,
}

impl LastWords {
    /// From now on SIGINT, SIGTERM and SIGHUP end this process only after `say` has returned.
    pub fn on_signal(say: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        let is_signalled = Arc::new(AtomicBool::new(false));
        let mut signals = Signals::new::<_, i32>([])?;
        let handle = signals.handle();
        thread::Builder::new().name("last words".into()).spawn(move || {
            if let Some(signal) = signals.forever().next() {
                say();
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        })?;
        for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
            // Children inherit that a signal is ignored, unless it gets a handler here.
            if !process_table::ignores(signal) {
                handle.add_signal(signal.as_raw())?;
                signal_hook::flag::register(signal.as_raw(), Arc::clone(&is_signalled))?;
            }
        }
        Ok(Self { is_signalled })
    }

    /// Whether such a signal has come.
    pub fn is_signalled(&self) -> bool {
        self.is_signalled.load(Ordering::SeqCst)
    }

    /// Never returns if such a signal has come.
    pub fn wait_if_signalled(&self) {
        while self.is_signalled() {
            thread::park();
        }
    }
}
