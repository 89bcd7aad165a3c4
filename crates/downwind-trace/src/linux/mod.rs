//! Starts and ends a trace.

mod arguments;
mod calls;
mod handovers;
mod journal;
mod keeper;
mod lineage;
mod paths;
mod ptrace;
mod restarts;
mod seccomp;
mod services;
mod supervisor;

use std::os::fd::AsFd;
use std::sync::{Mutex, OnceLock, mpsc};
use std::{io, thread};

pub use keeper::run_as_keeper;

use crate::{Trace, Unavailable, Watched};
use seccomp::Listener;
use supervisor::Supervisor;

/// One thread keeps up with the tests on about this many cores.
const CORES_PER_THREAD: usize = 4;

/// Whether processes can be observed here.
pub fn check() -> Result<(), Unavailable> {
    static ANSWER: OnceLock<Result<(), Unavailable>> = OnceLock::new();
    ANSWER.get_or_init(|| trace(&Watched::default(), || ()).1.map(drop)).clone()
}

/// Does the work on another thread, and observes every process that it starts. The traces are in
/// the order of the binaries. The work is done even if nothing can be observed.
pub fn trace<T: Send>(
    watched: &Watched,
    work: impl FnOnce() -> T + Send,
) -> (T, Result<Vec<Trace>, Unavailable>) {
    let (stop, stopper) = match rustix::pipe::pipe_with(rustix::pipe::PipeFlags::CLOEXEC) {
        Ok(ends) => ends,
        Err(error) => return (work(), Err(refused(error.into()))),
    };
    let (sender, receiver) = mpsc::channel();
    let supervisor = Supervisor::new(watched);
    let (result, listener) = thread::scope(|scope| {
        // A filter binds only the thread that installs it, and what that starts.
        let worker = scope.spawn(move || {
            let _ = sender.send(Listener::install());
            let _stopper = stopper;
            work()
        });
        let listener = receiver.recv().unwrap_or_else(|error| Err(io::Error::other(error)));
        if let Ok(listener) = &listener {
            let turn = Mutex::new(());
            let serve = || {
                while let Some(call) =
                    turn.lock().ok().and_then(|_turn| listener.next(Some(stop.as_fd())))
                {
                    listener.answer(&call, supervisor.observe(&call));
                }
            };
            let cores = thread::available_parallelism().map_or(1, usize::from);
            thread::scope(|scope| {
                (1..cores / CORES_PER_THREAD).for_each(|_| drop(scope.spawn(serve)));
                serve();
            });
        }
        (worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), listener)
    });
    (result, listener.map(keeper::hand_over).map(|()| supervisor.finish()).map_err(refused))
}

fn refused(error: io::Error) -> Unavailable {
    Unavailable(match error.raw_os_error() {
        Some(libc::EBUSY) => "another program is already observing this process".to_owned(),
        Some(libc::EINVAL) => "it needs Linux 5.19 or later, with seccomp".to_owned(),
        _ => format!("the system refuses a seccomp filter: {error}"),
    })
}
