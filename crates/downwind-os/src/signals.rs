//! Turning a signal into an orderly stop.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::thread;
use std::time::Duration;

use rustix::process::{Signal, getpgrp};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::interruption::{DESCENDANTS_ENDED, FIRST, LATEST, STOPPING};
use crate::terminate::{Scope, terminate};
use crate::{children, process_table};

/// How long `main` gets to unwind once the children are gone.
const UNWIND_LIMIT: Duration = Duration::from_secs(3);

/// From now on SIGINT, SIGTERM and SIGHUP end all descendants, and make every call in this crate
/// return [`Error::Interrupted`](crate::Error::Interrupted). The caller should then exit with 128 plus the signal; a few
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
    // With no signal thread the signals keep their default action, which is better than none.
    if thread::Builder::new().name("signals".into()).spawn(move || stop_on_signal(signals)).is_err()
    {
        return;
    }
    process_table::adopt_orphans(true);
    // A shell has its background jobs ignore this. A handler does the same here, and no test inherits it.
    if process_table::ignores(Signal::QUIT) {
        let _ = signal_hook::flag::register(Signal::QUIT.as_raw(), Arc::default());
    }
    for signal in STOPPING {
        let under_nohup = signal == Signal::HUP && process_table::ignores(signal);
        let number = signal.as_raw();
        if !under_nohup && handle.add_signal(number).is_ok() {
            let _ = signal_hook::flag::register_usize(number, Arc::clone(&latest), number as usize);
        }
    }
}

fn stop_on_signal(mut signals: SignalsInfo<WithRawSiginfo>) {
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
