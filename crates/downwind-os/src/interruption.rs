//! Whether a signal has told downwind to stop.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Signal, getpid, kill_process};

use crate::error::Error;

/// How long a signal that ended a child may take to reach this process's handler.
const DELIVERY_LIMIT: Duration = Duration::from_millis(100);

pub(crate) const STOPPING: [Signal; 3] = [Signal::INT, Signal::TERM, Signal::HUP];

/// The latest signal, or 0. The handler itself writes it, so it is never behind the signal thread.
pub(crate) static LATEST: OnceLock<Arc<AtomicUsize>> = OnceLock::new();

/// The signal that the signal thread acts on.
pub(crate) static FIRST: OnceLock<i32> = OnceLock::new();

/// Set once the signal thread has ended every descendant.
pub(crate) static DESCENDANTS_ENDED: OnceLock<()> = OnceLock::new();

/// The signal that told downwind to stop, if one has.
pub fn interrupted() -> Option<i32> {
    let latest = || LATEST.get().map(|latest| latest.load(Ordering::SeqCst) as i32);
    FIRST.get().copied().or_else(latest).filter(|&signal| signal != 0)
}

/// Like [`interrupted`], after a child has exited. Ctrl-C reaches the child directly, and its death
/// must not be taken for a failure just because it was noticed first.
pub(crate) fn interrupted_with(status: ExitStatus) -> Option<i32> {
    let stopped = STOPPING.iter().any(|signal| status.signal() == Some(signal.as_raw()));
    if stopped && LATEST.get().is_some() {
        let since = Instant::now();
        while interrupted().is_none() && since.elapsed() < DELIVERY_LIMIT {
            thread::sleep(Duration::from_millis(1));
        }
    }
    interrupted()
}

/// Stops as for a SIGPIPE, which Rust programs ignore, and gives that signal.
pub(crate) fn stop_for_closed_pipe() -> Option<i32> {
    LATEST.get()?;
    let signal = *FIRST.get_or_init(|| Signal::PIPE.as_raw());
    // It wakes the signal thread, which passes it on to what is left of the descendants.
    kill_process(getpid(), Signal::TERM).ok().map(|()| signal)
}

/// Blocks until every descendant is gone, so that `main` cannot exit and leave some behind.
pub(crate) fn await_shutdown(signal: i32) -> Error {
    DESCENDANTS_ENDED.wait();
    Error::Interrupted { signal }
}
