//! A daemon that a test leaves behind keeps the filter, and with no listener could open no file.
//! So a copy of this program lets its calls through for as long as it lives.

use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};

use rustix::event::Timespec;

use super::seccomp::{Answer, Listener};

const NAME: &str = "downwind-keeper";
/// A thread that has been joined can take a moment to give up its filter.
const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

pub(super) fn hand_over(listener: Listener) {
    if !listener.is_unused(&PATIENCE) {
        let mut command = Command::new("/proc/self/exe");
        command.arg0(NAME).arg(NAME).current_dir("/").process_group(0);
        let _ = command.stdin(listener.0).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    }
}

/// Does a daemon listener's work if this process was started as one.
pub fn run_as_daemon_listener() -> Option<ExitCode> {
    if std::env::args_os().next()? != NAME {
        return None;
    }
    let listener = Listener(std::io::stdin().as_fd().try_clone_to_owned().ok()?);
    while let Some(call) = listener.next(None) {
        listener.answer(&call, Answer::Continue);
    }
    Some(ExitCode::SUCCESS)
}
