//! Keeps a traced program from being a child of this process.
//!
//! [`restarts`](super::restarts) may attach to any traced process. The kernel does not tell a
//! tracer from a parent in the same process, so each would take the other's news of a child.

#![allow(unsafe_code)]

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Has a command start below a process that only waits for it, and then exits with its code. As
/// in a shell, a signal gives 128 and its number.
pub fn add_go_between(command: &mut Command) {
    let own = std::process::id();
    // SAFETY: the closure runs between `fork` and `exec`, and makes only system calls.
    unsafe { command.pre_exec(move || split(own)) };
}

/// Returns only in the process that is to start the program.
unsafe fn split(starter: u32) -> io::Result<()> {
    // SAFETY: the calls take numbers, and pointers to this function's own variables.
    unsafe {
        let close_from = |first: u32| libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) == 0;
        // A command that is used again has this closure twice.
        if libc::getppid() as u32 != starter || !close_from(u32::MAX) {
            return Ok(());
        }
        let child = match libc::fork() {
            -1 => return Err(io::Error::last_os_error()),
            0 => return Ok(()),
            child => child,
        };
        let mut signals = std::mem::zeroed();
        libc::sigfillset(&raw mut signals);
        libc::sigprocmask(libc::SIG_BLOCK, &raw const signals, std::ptr::null_mut());
        // The starter waits for one of these to close, to learn that the program has started.
        close_from(0);
        let mut status = 0;
        if libc::waitpid(child, &raw mut status, 0) < 0 {
            libc::_exit(libc::EXIT_FAILURE);
        }
        libc::_exit(if libc::WIFEXITED(status) {
            libc::WEXITSTATUS(status)
        } else {
            128 + libc::WTERMSIG(status)
        })
    }
}
