//! The few requests of ptrace that [`restarts`](super::restarts) makes.
//!
//! Only the thread that has seized another can make further requests about it. They fail only if
//! that one has been killed, which the next wait tells.

#![allow(unsafe_code)]

use std::io;

use libc::{c_int, c_long};

use super::seccomp::Syscall;

/// Whether [`Tracee::interrupted_call`] knows this processor.
pub(super) const IS_SUPPORTED: bool = cfg!(target_arch = "x86_64");

/// A thread, by its id.
#[derive(Clone, Copy)]
pub(super) struct Tracee(pub(super) u32);

/// Why a tracee has stopped.
pub(super) enum StopReason {
    /// It is about to get this signal.
    Signal(c_int),
    /// Job control has stopped its process.
    Suspended,
    /// It has started another program.
    Executed,
    /// It is new, has made a child or has been continued.
    Other,
}

/// Waits for a tracee of this thread to stop. `None` once there is none.
pub(super) fn wait() -> Option<(Tracee, StopReason)> {
    loop {
        let mut status = 0;
        // SAFETY: the call writes one integer. `__WNOTHREAD` keeps it off other threads' children.
        let id = unsafe { libc::waitpid(-1, &raw mut status, libc::__WALL | libc::__WNOTHREAD) };
        if id < 0 && io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            return None;
        }
        if id > 0 && libc::WIFSTOPPED(status) {
            let signal = libc::WSTOPSIG(status);
            let event = match status >> 16 {
                0 => StopReason::Signal(signal),
                libc::PTRACE_EVENT_STOP if signal != libc::SIGTRAP => StopReason::Suspended,
                libc::PTRACE_EVENT_EXEC => StopReason::Executed,
                _ => StopReason::Other,
            };
            return Some((Tracee(id as u32), event));
        }
    }
}

impl Tracee {
    /// For requests that take a number, and no address.
    fn request(self, request: c_long, data: c_int) -> bool {
        // SAFETY: these requests touch no memory of this process.
        unsafe { libc::syscall(libc::SYS_ptrace, request, self.id(), 0usize, data as usize) == 0 }
    }

    fn id(self) -> c_long {
        self.0.into()
    }

    /// Traces it without stopping it, and also each thread and process that it makes.
    pub(super) fn seize(self) -> bool {
        let options = libc::PTRACE_O_TRACECLONE
            | libc::PTRACE_O_TRACEEXEC
            | libc::PTRACE_O_TRACEFORK
            | libc::PTRACE_O_TRACEVFORK;
        self.request(libc::PTRACE_SEIZE as c_long, options)
    }

    /// Lets it go on, with this signal unless that is 0.
    pub(super) fn resume(self, signal: c_int) {
        self.request(libc::PTRACE_CONT as c_long, signal);
    }

    /// Leaves it stopped until job control continues it.
    pub(super) fn listen(self) {
        self.request(libc::PTRACE_LISTEN as c_long, 0);
    }

    pub(super) fn detach(self) {
        self.request(libc::PTRACE_DETACH as c_long, 0);
    }

    /// Sends SIGSTOP to this thread alone. Any thread may do so.
    pub(super) fn send_stop(self) -> bool {
        // SAFETY: the call takes only numbers.
        unsafe { libc::syscall(libc::SYS_tkill, self.id(), c_long::from(libc::SIGSTOP)) == 0 }
    }

    /// Whether the signal that it is about to get was sent to it alone, by this process.
    pub(super) fn is_signal_ours(self) -> bool {
        // SAFETY: zeros are a valid `siginfo_t`, and the request writes one. That of `tkill` names its sender.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let request = libc::PTRACE_GETSIGINFO as c_long;
            libc::syscall(libc::SYS_ptrace, request, self.id(), 0usize, &raw mut info) == 0
                && info.si_code == libc::SI_TKILL
                && info.si_pid() as u32 == std::process::id()
        }
    }
}

#[cfg(target_arch = "x86_64")]
impl Tracee {
    /// The system call from which it is returning, if any, and that call's error number.
    pub(super) fn interrupted_call(self) -> Option<(Syscall, c_int)> {
        // SAFETY: zeros are a valid `user_regs_struct`, and the request writes one.
        let (code, registers) = unsafe {
            let mut registers: libc::user_regs_struct = std::mem::zeroed();
            let request = libc::PTRACE_GETREGS as c_long;
            let code =
                libc::syscall(libc::SYS_ptrace, request, self.id(), 0usize, &raw mut registers);
            (code, registers)
        };
        let libc::user_regs_struct { orig_rax, rax, rdi, rsi, rdx, r10, r8, r9, .. } = registers;
        let number = orig_rax as c_long;
        if code != 0 || number < 0 {
            return None;
        }
        let error = c_int::try_from(rax.wrapping_neg()).ok()?;
        Some((Syscall::interrupted(self.0, number, [rdi, rsi, rdx, r10, r8, r9]), error))
    }

    /// Gives that call another error number.
    pub(super) fn set_error(self, error: c_int) {
        let request = libc::PTRACE_POKEUSER as c_long;
        let offset = std::mem::offset_of!(libc::user_regs_struct, rax);
        // SAFETY: the request takes an offset and a value, and touches no memory of this process.
        unsafe {
            libc::syscall(libc::SYS_ptrace, request, self.id(), offset, -c_long::from(error))
        };
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl Tracee {
    pub(super) fn interrupted_call(self) -> Option<(Syscall, c_int)> {
        None
    }

    pub(super) fn set_error(self, _error: c_int) {}
}
