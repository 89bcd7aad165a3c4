//! Reading and editing a child's standard error on its way to the user.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::termios::{
    OptionalActions, OutputModes, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize,
};

const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
const CHUNK: usize = 64 * 1024;
/// More than a pipe holds. What comes beyond it, after the child has ended, is a daemon's.
const MOST_LEFT_OVER: usize = 2 << 20;

/// Has `run` run the command, whose standard error goes through `edit` and on to downwind's own.
/// `edit` gets an empty chunk at the end. `run` gets a second way in, for the command's standard output.
///
/// Where downwind has a terminal, the command gets one too, so it prints what it would have.
pub fn relay_stderr<T>(
    command: &mut Command,
    mut edit: impl FnMut(&[u8]) -> Vec<u8> + Send,
    run: impl FnOnce(&mut Command, Stdio) -> T,
) -> io::Result<T> {
    let is_terminal = io::stderr().is_terminal();
    let (reader, writer) = if is_terminal { terminal().or_else(|_| pipe())? } else { pipe()? };
    let second = writer.try_clone()?;
    let has_ended = AtomicBool::new(false);
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || {
            relay(reader.into(), is_terminal, &has_ended, &mut edit);
            let _ = io::stderr().write_all(&edit(&[]));
        })?;
        let outcome = run(command.stderr(writer), second.into());
        // Closes our copies of the writing end.
        command.stdout(Stdio::inherit()).stderr(Stdio::inherit());
        has_ended.store(true, Ordering::SeqCst);
        Ok(outcome)
    })
}

/// Whether downwind's two outputs are one. A child's must then both be relayed, to stay in order.
pub fn outputs_are_one() -> bool {
    let identity = |stat: rustix::fs::Stat| (stat.st_dev, stat.st_ino);
    rustix::fs::fstat(io::stdout()).map(identity) == rustix::fs::fstat(io::stderr()).map(identity)
}

fn pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    let (reader, writer) = io::pipe()?;
    Ok((reader.into(), writer.into()))
}

/// A pseudo-terminal like the real one, which alone translates line ends.
fn terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let ends = nix::pty::openpty(None, None)?;
    fcntl_setfd(&ends.master, FdFlags::CLOEXEC)?;
    fcntl_setfd(&ends.slave, FdFlags::CLOEXEC)?;
    let mut modes = tcgetattr(io::stderr())?;
    modes.output_modes.remove(OutputModes::OPOST);
    tcsetattr(&ends.slave, OptionalActions::Now, &modes)?;
    tcsetwinsize(&ends.master, tcgetwinsize(io::stderr())?)?;
    Ok((ends.master, ends.slave))
}

/// If downwind's own reader leaves, this closes `reader`, so the child learns of it as usual.
fn relay(
    mut reader: File,
    is_terminal: bool,
    has_ended: &AtomicBool,
    edit: &mut dyn FnMut(&[u8]) -> Vec<u8>,
) {
    let mut buffer = vec![0; CHUNK];
    let mut left_over = 0;
    while left_over < MOST_LEFT_OVER {
        let is_draining = has_ended.load(Ordering::SeqCst);
        if is_terminal && let Ok(size) = tcgetwinsize(io::stderr()) {
            let _ = tcsetwinsize(&reader, size);
        }
        match poll(&mut [PollFd::new(&reader, PollFlags::IN)], Some(&TICK)) {
            Ok(0) if is_draining => return,
            Ok(0) | Err(_) => continue,
            Ok(_) => {}
        }
        let count = match reader.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => return,
            Ok(count) => count,
        };
        let written = io::stderr().write_all(&edit(&buffer[..count]));
        if written.is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return;
        }
        if is_draining {
            left_over += count;
        }
    }
}
