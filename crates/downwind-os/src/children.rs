//! The list of running children.

use std::process::{Child, Command};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};

use rustix::process::{Pid, WaitOptions, getpid, waitpid};

use crate::error::Error;
use crate::{interruption, process_table};

static RUNNING: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// Shared while a child is started and listed, so that threads can start children side by side
/// and [`running`] still never misses one.
static STARTING: RwLock<()> = RwLock::new(());

/// A child that stays listed until it is dropped.
pub(crate) struct Listed {
    pub child: Child,
    pub pid: Pid,
}

impl Drop for Listed {
    fn drop(&mut self) {
        // Only an I/O error or a panic leaves the child alive; otherwise both calls do nothing.
        let _ = self.child.kill();
        let _ = self.child.wait();
        list().retain(|&pid| pid != self.pid);
    }
}

/// Starts a child, unless downwind has been told to stop.
pub(crate) fn spawn(command: &mut Command) -> Result<Listed, Error> {
    let starting = STARTING.read().unwrap_or_else(PoisonError::into_inner);
    if let Some(signal) = interruption::interrupted() {
        drop(starting);
        return Err(interruption::await_shutdown(signal));
    }
    tracing::debug!("starting {}", describe(command));
    let child = command.spawn().map_err(|source| Error::starting(command, source))?;
    let pid = Pid::from_child(&child);
    list().push(pid);
    Ok(Listed { child, pid })
}

/// The command line, with every value masked that may be a secret.
fn describe(command: &Command) -> String {
    let args = command.get_args().map(|arg| arg.to_string_lossy().into_owned());
    let args = crate::redact::redact_arguments(&args.collect::<Vec<_>>());
    format!("{} {}", command.get_program().display(), args.join(" "))
}

/// Blocks until each child that is being started is listed.
pub(crate) fn await_starts() {
    drop(STARTING.write().unwrap_or_else(PoisonError::into_inner));
}

/// The children that this crate started and still waits for.
pub(crate) fn running() -> Vec<Pid> {
    await_starts();
    list().clone()
}

/// Does init's job for adopted orphans. A test that stops its own daemon and waits for the pid to
/// vanish would otherwise wait for ever.
pub(crate) fn reap_orphans() {
    if !process_table::adopts_orphans() || !process_table::has_exited_child() {
        return;
    }
    let table = process_table::read();
    let own = getpid();
    let running = running();
    for process in table {
        if process.exited && process.parent == Some(own) && !running.contains(&process.pid) {
            let _ = waitpid(Some(process.pid), WaitOptions::NOHANG);
        }
    }
}

fn list() -> MutexGuard<'static, Vec<Pid>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}
