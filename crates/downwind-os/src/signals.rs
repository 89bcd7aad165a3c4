//! Turning a signal into an orderly stop.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Signal, getpgrp, getpid, kill_process};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::terminate::{Scope, terminate};
use crate::{Error, children, process_table};

/// How long `main` gets to unwind once the children are gone.
const UNWIND_LIMIT: Duration = Duration::from_secs(3);
/// How long a signal that ended a child may take to reach this process's handler.
const DELIVERY_LIMIT: Duration = Duration::from_millis(100);
const STOPPING: [Signal; 3] = [Signal::INT, Signal::TERM, Signal::HUP];

/// The latest signal, or 0. The handler itself writes it, so it is never behind the watcher.
static LATEST: OnceLock<Arc<AtomicUsize>> = OnceLock::new();
/// The signal that the watcher acts on.
static FIRST: OnceLock<i32> = OnceLock::new();
static DESCENDANTS_ENDED: OnceLock<()> = OnceLock::new();

/// From now on SIGINT, SIGTERM and SIGHUP end all descendants, and make every call in this crate
/// return [`Error::Interrupted`]. The caller should then exit with 128 plus the signal; a few
/// seconds later that happens anyway. Call it once, from `main`.
///
/// Orphaned descendants are adopted, and reaped during [`stream`](crate::stream). So no child may
/// be started by other means while that runs.
pub fn handle_signals() {
    let latest = Arc::new(AtomicUsize::new(0));
    if LATEST.set(Arc::clone(&latest)).is_err() {
        return;
    }
    let Ok(signals) = SignalsInfo::<WithRawSiginfo>::new::<_, i32>([]) else { return };
    let handle = signals.handle();
    // With no watcher the signals keep their default action, which is better than none.
    if thread::Builder::new().name("signals".into()).spawn(move || watch(signals)).is_err() {
        return;
    }
    process_table::adopt_orphans(true);
    for signal in STOPPING {
        let under_nohup = signal == Signal::HUP && process_table::ignores(signal);
        let number = signal.as_raw();
        if !under_nohup && handle.add_signal(number).is_ok() {
            let _ = signal_hook::flag::register_usize(number, Arc::clone(&latest), number as usize);
        }
    }
}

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
    // It wakes the watcher, which passes it on to what is left of the descendants.
    kill_process(getpid(), Signal::TERM).ok().map(|()| signal)
}

/// Blocks until every descendant is gone, so that `main` cannot exit and leave some behind.
pub(crate) fn await_shutdown(signal: i32) -> Error {
    DESCENDANTS_ENDED.wait();
    Error::Interrupted { signal }
}

fn watch(mut signals: SignalsInfo<WithRawSiginfo>) {
    let Some(info) = signals.forever().next() else { return };
    let number = *FIRST.get_or_init(|| info.si_signo);
    let signal = Signal::from_named_raw(info.si_signo).unwrap_or(Signal::TERM);
    // The terminal sends Ctrl-C to the whole group, and nextest takes a repeat as "kill at once".
    let from_terminal = signal == Signal::INT && process_table::sent_by_kernel(info.si_code);
    // A child that is being started right now must be in the process table before it is read.
    children::await_starts();
    let mut repeated = || signals.pending().next().is_some();
    terminate(Scope::Everything, signal, from_terminal.then(getpgrp), &mut repeated);
    children::reap_orphans();
    let _ = DESCENDANTS_ENDED.set(());
    thread::sleep(UNWIND_LIMIT);
    signal_hook::low_level::exit(128 + number);
}
