//! Serving one child's pipes until it exits.

use std::io;
use std::os::fd::OwnedFd;
use std::process::{Command, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread};
use rustix::process::Signal;

use crate::cancellation::is_cancelled;
use crate::children::Listed;
use crate::error::Error;
use crate::terminate::{Scope, terminate};
use crate::{children, interruption, process_table};

/// The longest wait between looks at the clock. Output and, on Linux, an exit end a wait at once.
const TICK: Duration = Duration::from_millis(50);
/// The wait between looks at a child that has closed its pipes, where no exit notice exists.
const SHORT_TICK: Duration = Duration::from_millis(2);
const CHUNK: usize = 64 * 1024;

/// Receives a child's output, piece by piece.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(&[u8]);

/// What to do for a child while it runs. Only pipes that the command asks for are served.
pub(crate) struct ChildIo<'a> {
    pub stdin: &'a [u8],
    pub stdout: Sink<'a>,
    pub stderr: Sink<'a>,
    pub timeout: Option<Duration>,
    /// Whether cancelling the run ends the child. It ends builds and tests, but no query of a tool.
    pub is_cancellable: bool,
}

/// Runs the command to its end. That end is the child's exit, not the closing of its pipes, which
/// a daemon that it started may hold for ever.
pub(crate) fn supervise(command: &mut Command, job: ChildIo<'_>) -> Result<ExitStatus, Error> {
    let timeout = job.timeout;
    let is_cancellable = job.is_cancellable;
    if is_cancellable && is_cancelled() {
        return Err(Error::Cancelled);
    }
    let outcome = serve(&mut children::spawn(command)?, job);
    let signal = match outcome {
        Ok(Some(status)) => interruption::interrupted_with(status),
        _ => interruption::interrupted(),
    };
    if let Some(signal) = signal {
        return Err(interruption::await_shutdown(signal));
    }
    match outcome.map_err(|source| Error::io(command, source))? {
        Some(status) => Ok(status),
        None if is_cancellable && is_cancelled() => Err(Error::Cancelled),
        None => Err(Error::timed_out(command, timeout.unwrap_or_default())),
    }
}

/// The exit status, or `None` after a timeout or a cancellation.
fn serve(listed: &mut Listed, job: ChildIo<'_>) -> io::Result<Option<ExitStatus>> {
    let pid = listed.pid;
    let child = &mut listed.child;
    let mut pipes = Pipes {
        stdin: non_blocking(child.stdin.take())?,
        unwritten: job.stdin,
        outputs: [
            (non_blocking(child.stdout.take())?, job.stdout),
            (non_blocking(child.stderr.take())?, job.stderr),
        ],
        exit_notice: process_table::exit_notice(pid),
        buffer: vec![0; CHUNK],
    };
    let started = Instant::now();
    let status = loop {
        pipes.exchange(TICK)?;
        if let Some(status) = child.try_wait()? {
            break Some(status);
        }
        let is_late = job.timeout.is_some_and(|limit| started.elapsed() >= limit);
        if is_late || job.is_cancellable && is_cancelled() {
            // The pipes are served meanwhile, so that the child can say its last words.
            pipes.exit_notice = None;
            thread::scope(|scope| {
                let end = move || terminate(Scope::Child(pid), Signal::TERM, None, &mut || false);
                let ending = thread::Builder::new().spawn_scoped(scope, end)?;
                while !ending.is_finished() {
                    pipes.exchange(SHORT_TICK)?;
                }
                io::Result::Ok(())
            })?;
            break None;
        }
        if job.is_cancellable {
            children::reap_orphans();
        }
    };
    pipes.drain()?;
    Ok(status)
}

fn non_blocking(pipe: Option<impl Into<OwnedFd>>) -> io::Result<Option<OwnedFd>> {
    let pipe = pipe.map(Into::into);
    if let Some(pipe) = &pipe {
        ioctl_fionbio(pipe, true)?;
    }
    Ok(pipe)
}

/// Our ends of a child's pipes; `None` once closed.
struct Pipes<'a> {
    stdin: Option<OwnedFd>,
    unwritten: &'a [u8],
    outputs: [(Option<OwnedFd>, Sink<'a>); 2],
    exit_notice: Option<OwnedFd>,
    buffer: Vec<u8>,
}

impl Pipes<'_> {
    /// Waits until there is something to do, for at most `limit`, and moves one chunk on each pipe.
    fn exchange(&mut self, limit: Duration) -> io::Result<()> {
        self.wait(limit)?;
        if let Some(stdin) = &self.stdin {
            match rustix::io::write(stdin, self.unwritten) {
                Ok(count) => self.unwritten = &self.unwritten[count..],
                Err(Errno::AGAIN | Errno::INTR) => {}
                // The child wants no more. Its exit status says whether that is a failure.
                Err(Errno::PIPE) => self.unwritten = &[],
                Err(error) => return Err(error.into()),
            }
            if self.unwritten.is_empty() {
                self.stdin = None;
            }
        }
        for (pipe, sink) in &mut self.outputs {
            read_chunk(pipe, &mut self.buffer, sink)?;
        }
        Ok(())
    }

    fn wait(&self, limit: Duration) -> io::Result<()> {
        let readable = self.outputs.iter().flat_map(|(pipe, _)| pipe).chain(&self.exit_notice);
        let mut polled: Vec<_> = readable.map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
        polled.extend(self.stdin.iter().map(|fd| PollFd::new(fd, PollFlags::OUT)));
        let limit = if polled.is_empty() { SHORT_TICK } else { limit };
        match poll(&mut polled, Some(&Timespec::try_from(limit).map_err(io::Error::other)?)) {
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Reads what the child left in its pipes, but not what a daemon goes on writing.
    fn drain(&mut self) -> io::Result<()> {
        for (pipe, sink) in &mut self.outputs {
            let mut left = pipe.as_ref().map_or(Ok(0), ioctl_fionread)?;
            while left > 0 && pipe.is_some() {
                left = left.saturating_sub(read_chunk(pipe, &mut self.buffer, sink)? as u64);
            }
        }
        Ok(())
    }
}

fn read_chunk(pipe: &mut Option<OwnedFd>, buffer: &mut [u8], sink: Sink<'_>) -> io::Result<usize> {
    let Some(open) = pipe else { return Ok(0) };
    match rustix::io::read(&*open, &mut *buffer) {
        Ok(0) => *pipe = None,
        Ok(count) => {
            sink(&buffer[..count]);
            return Ok(count);
        }
        Err(Errno::AGAIN | Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(0)
}
