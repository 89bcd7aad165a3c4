//! Starts and ends a trace.

mod arguments;
mod calls;
mod daemon_listener;
mod exec;
mod go_between;
mod journal;
mod journals;
mod launch;
mod libc_variables;
mod lineage;
mod loaders;
mod network;
mod paths;
mod programs;
mod ptrace;
mod recorder;
mod recording;
mod restarts;
mod seccomp;
mod services;
mod supervisor;

use std::os::fd::AsFd;
use std::sync::{Mutex, OnceLock, mpsc};
use std::{io, thread};

pub use daemon_listener::run_as_daemon_listener;
pub use go_between::add_go_between;
pub use services::{is_abstract_socket_bound, served_ports};

use crate::observation::{Traces, Unavailable};
use crate::scope::{Launch, Role, Scope, Steps};
use recording::Recording;
use seccomp::Listener;

/// One thread keeps up with the tests on about this many cores.
const CORES_PER_THREAD: usize = 4;

struct NoSteps;

impl Steps for NoSteps {
    fn role(&self, _: &dyn Launch) -> Option<Role> {
        None
    }
}

/// Whether processes can be observed here.
pub fn check() -> Result<(), Unavailable> {
    static ANSWER: OnceLock<Result<(), Unavailable>> = OnceLock::new();
    ANSWER.get_or_init(|| trace(&Scope::default(), &NoSteps, || ()).1.map(drop)).clone()
}

/// Does the work on another thread, and observes the steps that it starts. The work is done even
/// if nothing can be observed. Each command that it starts should have [`add_go_between`].
pub fn trace<T: Send>(
    scope: &Scope,
    steps: &dyn Steps,
    work: impl FnOnce() -> T + Send,
) -> (T, Result<Traces, Unavailable>) {
    let (stop, stopper) = match rustix::pipe::pipe_with(rustix::pipe::PipeFlags::CLOEXEC) {
        Ok(ends) => ends,
        Err(error) => return (work(), Err(refused(error.into()))),
    };
    let (sender, receiver) = mpsc::channel();
    let recording = Recording::new(scope, steps);
    let (result, listener) = thread::scope(|threads| {
        // A filter binds only the thread that installs it, and what that starts.
        let worker = threads.spawn(move || {
            let _ = sender.send(Listener::install());
            // Dropping this end of the pipe stops the listening threads, also after a panic.
            let _stopper = stopper;
            work()
        });
        let listener = receiver.recv().unwrap_or_else(|error| Err(io::Error::other(error)));
        if let Ok((listener, privileges)) = &listener {
            let turn = Mutex::new(());
            let serve = || {
                while let Some(call) =
                    turn.lock().ok().and_then(|_turn| listener.next(Some(stop.as_fd())))
                {
                    listener.answer(&call, supervisor::observe(&recording, &call, *privileges));
                }
            };
            let cores = thread::available_parallelism().map_or(1, usize::from);
            thread::scope(|threads| {
                for _ in 1..cores / CORES_PER_THREAD {
                    threads.spawn(serve);
                }
                serve();
            });
        }
        (worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), listener)
    });
    (
        result,
        listener
            .map(|(listener, _)| daemon_listener::hand_over(listener))
            .map(|()| recording.finish())
            .map_err(refused),
    )
}

fn refused(error: io::Error) -> Unavailable {
    Unavailable(match error.raw_os_error() {
        Some(libc::EBUSY) => "another program is already observing this process".to_owned(),
        Some(libc::EINVAL) => "it needs Linux 5.19 or later, with seccomp".to_owned(),
        _ => format!("the system refuses a seccomp filter: {error}"),
    })
}
