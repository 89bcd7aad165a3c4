//! Keeps a signal from failing a call that waits to be observed.
//!
//! Until the listener has received a call, a signal ends its wait, and if the handler lacks
//! `SA_RESTART`, the call fails with `EINTR`. No program expects that of `stat`, and shells have such
//! a handler for the end of every child. Adding the flag would keep signals from ending real waits.
//!
//! So a process that sets such a handler is traced with ptrace, with its threads and copies, until
//! it starts another program. It stops only for signals and new children. Where a signal has ended
//! an observed call, the kernel is told to make that call again after the handler.

use std::collections::BTreeSet;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::arguments::named_path;
use super::calls::{Access, CALLS, PathArgument, SyscallEffect};
use super::paths::{Found, PathFollower};
use super::ptrace::{self, StopReason, Tracee};
use super::seccomp::{Answer, ERESTARTNOINTR, Syscall};

/// The kernel's own results for a call that fails if a handler without `SA_RESTART` runs, and for
/// one that fails if any handler runs. Otherwise both start again.
const ERESTARTSYS: i32 = 512;
const ERESTARTNOHAND: i32 = 514;
/// How long a test's debugger waits for a thread to be let go.
const PATIENCE: Duration = Duration::from_secs(1);

/// Held while a thread is asked to leave or is let go. The request is a SIGSTOP, which would stop
/// a thread that is no longer traced.
static LEAVING: Mutex<()> = Mutex::new(());

/// Starts tracing the caller of `sigaction`, if its new handler could fail a call.
pub(super) fn guard(call: &Syscall) {
    let Ok(action) = call.bytes(call.arguments[1], 16) else { return };
    let [handler, flags] = action.as_chunks().0 else { return };
    let interrupts = u64::from_ne_bytes(*handler) > libc::SIG_IGN as u64
        && u64::from_ne_bytes(*flags) & libc::SA_RESTART as u64 == 0;
    let caller = Tracee(call.thread);
    let is_own_child = || field(caller, "status", "PPid:", 10) == Some(std::process::id().into());
    if !ptrace::IS_SUPPORTED || !interrupts || tracer(caller).is_some() || is_own_child() {
        return;
    }
    let (seizing, seized) = mpsc::channel::<()>();
    // It ends with its last tracee. That may be a daemon, so nothing waits for it.
    let _ = thread::Builder::new().name("restarts".into()).spawn(move || {
        seize_process(caller);
        drop(seizing);
        while let Some((tracee, event)) = ptrace::wait() {
            serve(tracee, event);
        }
    });
    let _ = seized.recv();
}

/// A thread has only one tracer, so one that the caller of `ptrace` wants is let go.
pub(super) fn make_way(call: &Syscall) -> Answer {
    let [request, target, ..] = call.arguments;
    let wanted = if request == libc::PTRACE_TRACEME as u64 {
        Tracee(call.thread)
    } else if request == libc::PTRACE_ATTACH as u64 || request == libc::PTRACE_SEIZE as u64 {
        Tracee(target as u32)
    } else {
        return Answer::Continue;
    };
    let leaving = LEAVING.lock().unwrap_or_else(PoisonError::into_inner);
    if !is_ours(wanted) || !wanted.send_stop() {
        return Answer::Continue;
    }
    drop(leaving);
    if wanted.0 == call.thread {
        return Answer::Restart;
    }
    let start = Instant::now();
    while is_ours(wanted) && start.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(1));
    }
    Answer::Continue
}

/// Handlers belong to the whole process. Its threads may be making more of them meanwhile.
fn seize_process(member: Tracee) {
    let mut tried = BTreeSet::new();
    let mut has_seized = true;
    while has_seized {
        has_seized = false;
        for entry in
            fs::read_dir(format!("/proc/{}/task", member.0)).into_iter().flatten().flatten()
        {
            if let Ok(id) = entry.file_name().to_string_lossy().parse()
                && tried.insert(id)
            {
                has_seized |= Tracee(id).seize();
            }
        }
    }
}

fn serve(tracee: Tracee, event: StopReason) {
    match event {
        StopReason::Signal(libc::SIGSTOP) if tracee.is_signal_ours() => {
            restart_call(tracee);
            let_go(tracee);
        }
        StopReason::Signal(signal) => {
            restart_call(tracee);
            tracee.resume(signal);
        }
        StopReason::Suspended => tracee.listen(),
        // The new program has no handlers.
        StopReason::Executed => let_go(tracee),
        StopReason::Other => tracee.resume(0),
    }
}

fn let_go(tracee: Tracee) {
    let _leaving = LEAVING.lock().unwrap_or_else(PoisonError::into_inner);
    let pending = field(tracee, "status", "SigPnd:", 16).unwrap_or(0);
    if pending & (1 << (libc::SIGSTOP - 1)) == 0 {
        tracee.detach();
    } else {
        // It comes back here with that signal.
        tracee.resume(0);
    }
}

/// Makes the call that a signal has ended go on as it would have unobserved.
fn restart_call(tracee: Tracee) {
    let Some((call, error)) = tracee.interrupted_call() else { return };
    let observed = CALLS.iter().find(|(number, _)| Some(*number) == call.number);
    if error == ERESTARTSYS && observed.is_some_and(|(_, effect)| !may_wait(&call, *effect)) {
        tracee.set_error(ERESTARTNOINTR);
    } else if error == libc::EINTR && call.number != Some(libc::SYS_close) {
        // Even a signal that it ignores wakes a tracee, and `epoll_wait` then fails.
        tracee.set_error(ERESTARTNOHAND);
    }
}

/// Whether the call itself can wait for another process, so that a signal may end it anyway.
fn may_wait(call: &Syscall, effect: SyscallEffect) -> bool {
    match effect {
        SyscallEffect::Opens(place, flags) => {
            let flags = call.arguments[flags] as i32;
            flags & (libc::O_NONBLOCK | libc::O_PATH | libc::O_RDWR) == 0 && is_fifo(call, place)
        }
        SyscallEffect::Connects | SyscallEffect::SendsTo | SyscallEffect::SendsMessage => {
            let socket = format!("fdinfo/{}", call.arguments[0] as i32);
            let flags = field(Tracee(call.thread), &socket, "flags:", 8);
            flags.is_some_and(|flags| flags & libc::O_NONBLOCK as u64 == 0)
        }
        _ => false,
    }
}

fn is_fifo(call: &Syscall, place: PathArgument) -> bool {
    let Ok(Some(path)) = named_path(call, place, Access::Read) else { return false };
    let route = PathFollower::default().follow(call.thread, &path, true);
    route.is_ok_and(|route| matches!(route.found, Found::File(file) if file.file_type().is_fifo()))
}

/// The thread that traces this one.
fn tracer(thread: Tracee) -> Option<u64> {
    field(thread, "status", "TracerPid:", 10).filter(|&id| id != 0)
}

fn is_ours(thread: Tracee) -> bool {
    tracer(thread).is_some_and(|id| Path::new(&format!("/proc/self/task/{id}")).exists())
}

/// A number from one of a thread's files in `/proc`.
fn field(thread: Tracee, file: &str, name: &str, radix: u32) -> Option<u64> {
    let bytes = fs::read(format!("/proc/{}/{file}", thread.0)).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let value = text.lines().find_map(|line| line.strip_prefix(name))?;
    u64::from_str_radix(value.trim(), radix).ok()
}
