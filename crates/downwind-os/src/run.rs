//! The ways to run a command.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Output, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::error::Error;
use crate::supervise::{ChildIo, supervise};
use crate::{interruption, process_table};

/// Where a streamed child's standard output goes.
pub enum Stdout<'a> {
    /// To downwind's own.
    Inherit,
    /// To downwind's standard error, which keeps standard output free for data.
    ToStderr,
    /// To [the relay of standard error](crate::relay_stderr).
    Relayed(Stdio),
    /// To a function, one line at a time, without the `\n`. A line of many megabytes comes in parts.
    Lines(&'a mut dyn FnMut(&[u8])),
    /// To a function, as it arrives.
    Chunks(&'a mut dyn FnMut(&[u8])),
}

/// Far more than any message of a tool.
const LONGEST_LINE: usize = 16 << 20;

/// Hears the standard error of a captured command, and is dropped when that has ended.
pub type Listener = Box<dyn FnMut(&[u8])>;

static LISTEN: OnceLock<fn(&Command) -> Listener> = OnceLock::new();

/// Gives every captured command a listener from now on, so that a long one can be shown.
pub fn listen_with(listen: fn(&Command) -> Listener) {
    LISTEN.get_or_init(|| listen);
}

/// Runs a command with `stdin` as its input, and collects its output.
pub fn capture(command: &mut Command, stdin: &[u8]) -> Result<Output, Error> {
    let mut stdout = Vec::new();
    let output = capture_chunks(command, stdin, None, &mut |chunk| stdout.extend(chunk))?;
    Ok(Output { stdout, ..output })
}

/// Like [`capture`], with a time limit, and standard output goes to `stdout` as it arrives.
pub fn capture_chunks(
    command: &mut Command,
    stdin: &[u8],
    timeout: Option<Duration>,
    stdout: &mut dyn FnMut(&[u8]),
) -> Result<Output, Error> {
    let input = if stdin.is_empty() { Stdio::null() } else { Stdio::piped() };
    command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut messages = Vec::new();
    let mut listener = LISTEN.get().map(|listen| listen(command));
    let stderr = &mut |chunk: &[u8]| {
        messages.extend(chunk);
        if let Some(listener) = &mut listener {
            listener(chunk);
        }
    };
    let status =
        supervise(command, ChildIo { stdin, stdout, stderr, timeout, is_cancellable: false })?;
    Ok(Output { status, stdout: Vec::new(), stderr: messages })
}

/// Runs a command whose output the user sees. Standard error and standard input are inherited,
/// unless the command says otherwise.
///
/// If it fails once the reader of its output has left, that says nothing about its work, so
/// downwind stops as for a signal.
pub fn stream(
    command: &mut Command,
    mut stdout: Stdout<'_>,
    timeout: Option<Duration>,
) -> Result<ExitStatus, Error> {
    let shares_stdout = matches!(stdout, Stdout::Inherit);
    command.stdout(match &mut stdout {
        Stdout::Inherit => Stdio::inherit(),
        Stdout::Relayed(input) => std::mem::replace(input, Stdio::null()),
        Stdout::ToStderr => io::stderr().into(),
        Stdout::Lines(_) | Stdout::Chunks(_) => Stdio::piped(),
    });
    let mut line = Vec::new();
    let mut deliver = |chunk: &[u8]| match &mut stdout {
        Stdout::Lines(receive) => split_lines(chunk, &mut line, receive),
        Stdout::Chunks(receive) => receive(chunk),
        Stdout::Inherit | Stdout::ToStderr | Stdout::Relayed(_) => {}
    };
    let job = ChildIo {
        stdin: &[],
        stdout: &mut deliver,
        stderr: &mut |_| {},
        timeout,
        is_cancellable: true,
    };
    let status = supervise(command, job);
    if let Stdout::Lines(receive) = stdout
        && !line.is_empty()
    {
        receive(&line);
    }
    let is_cut_off = status.as_ref().is_ok_and(|status| !status.success())
        && (has_lost_reader(io::stderr()) || shares_stdout && has_lost_reader(io::stdout()));
    if is_cut_off && let Some(signal) = interruption::stop_for_closed_pipe() {
        return Err(interruption::await_shutdown(signal));
    }
    status
}

/// Hands on each line that `chunk` ends, and keeps the start of the next in `line`.
fn split_lines(chunk: &[u8], line: &mut Vec<u8>, receive: &mut dyn FnMut(&[u8])) {
    for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
        line.extend(piece);
        if line.ends_with(b"\n") || line.len() >= LONGEST_LINE {
            receive(line.strip_suffix(b"\n").unwrap_or(line));
            line.clear();
        }
    }
}

fn has_lost_reader(output: impl AsFd) -> bool {
    let mut polled = [PollFd::new(&output, PollFlags::OUT)];
    poll(&mut polled, Some(&Timespec::default())).is_ok()
        && polled[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}

/// Replaces this process with the command. It returns only if that fails.
pub fn replace_process(command: &mut Command) -> Error {
    if let Some(signal) = interruption::interrupted() {
        return interruption::await_shutdown(signal);
    }
    // The setting would outlive `exec`, in a program that does not expect to reap orphans.
    let adopted = process_table::adopts_orphans();
    process_table::adopt_orphans(false);
    let source = command.exec();
    process_table::adopt_orphans(adopted);
    Error::starting(command, source)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_line_is_handed_on_in_parts() {
        let mut line = Vec::new();
        let mut lengths = Vec::new();
        let half = vec![b'.'; LONGEST_LINE / 2];
        for chunk in [&half[..], &half, b"a", b"b\n\nc"] {
            split_lines(chunk, &mut line, &mut |line| lengths.push(line.len()));
        }
        assert_eq!(lengths, [LONGEST_LINE, 2, 0]);
        assert_eq!(line, b"c");
    }
}
