//! Passes a child's standard error on to downwind's, less some lines.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, PipeReader, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::thread::{self, JoinHandle};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions, OutputModes};

const CHUNK: usize = 64 << 10;
/// A process that the child has left behind may write for ever. No pipe holds more chunks than this.
const MOST_LAST_CHUNKS: usize = 32;
/// A line may start with this, to erase a progress bar. That must still happen.
const ERASE: &[u8] = b"\x1b[K";

/// Whether a line is left out.
pub type LineFilter = fn(&[u8]) -> bool;

/// Where downwind has a terminal, the child gets one too. All is passed on when this is dropped.
pub struct Relay {
    writer: OwnedFd,
    /// Closing the pipe ends the thread.
    thread: Option<(PipeWriter, JoinHandle<()>)>,
}

impl Relay {
    /// Starts the thread that copies.
    pub fn start(is_left_out: LineFilter) -> io::Result<Self> {
        let (reader, writer) = if io::stderr().is_terminal() {
            terminal()?
        } else {
            io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))?
        };
        rustix::io::ioctl_fionbio(&reader, true)?;
        let (stopped, stop) = io::pipe()?;
        // After an error the reader is closed, so the child learns of it as it would have itself.
        let thread = thread::Builder::new()
            .spawn(move || drop(copy(reader.into(), &stopped, is_left_out)))?;
        Ok(Self { writer, thread: Some((stop, thread)) })
    }

    /// What the child writes to.
    pub fn input(&self) -> io::Result<Stdio> {
        Ok(self.writer.try_clone()?.into())
    }

    /// Whether downwind's two outputs are one. A child's must then both come here, to stay in order.
    pub fn takes_stdout() -> bool {
        let identity = |stat: rustix::fs::Stat| (stat.st_dev, stat.st_ino);
        rustix::fs::fstat(io::stdout()).map(identity)
            == rustix::fs::fstat(io::stderr()).map(identity)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.thread.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

/// Both ends of a terminal that is like downwind's.
fn terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let reader = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&reader, rustix::io::FdFlags::CLOEXEC)?;
    pty::grantpt(&reader)?;
    pty::unlockpt(&reader)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let writer = rustix::fs::open(pty::ptsname(&reader, Vec::new())?, flags, Mode::empty())?;
    termios::tcsetwinsize(&writer, termios::tcgetwinsize(io::stderr())?)?;
    // The real terminal turns line endings into its own.
    let mut settings = termios::tcgetattr(&writer)?;
    settings.output_modes.remove(OutputModes::OPOST);
    termios::tcsetattr(&writer, OptionalActions::Now, &settings)?;
    Ok((reader, writer))
}

fn copy(mut reader: File, stopped: &PipeReader, is_left_out: LineFilter) -> io::Result<()> {
    let mut chunk = vec![0; CHUNK];
    let mut last_chunks = 0;
    while last_chunks < MOST_LAST_CHUNKS {
        let mut polled = [PollFd::new(&reader, PollFlags::IN), PollFd::new(stopped, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut polled, None))?;
        let is_stopped = !polled[1].revents().is_empty();
        last_chunks += usize::from(is_stopped);
        match reader.read(&mut chunk) {
            Ok(length) => io::stderr().write_all(&filtered(&chunk[..length], is_left_out))?,
            Err(error) if is_stopped || error.kind() != ErrorKind::WouldBlock => return Err(error),
            Err(_) => {}
        }
    }
    Ok(())
}

/// Nothing is held back, so a line that comes in two chunks stays.
fn filtered(chunk: &[u8], is_left_out: LineFilter) -> Vec<u8> {
    let mut kept = Vec::with_capacity(chunk.len());
    for piece in chunk.split_inclusive(|byte| b"\n\r".contains(byte)) {
        if !piece.ends_with(b"\n") || !is_left_out(piece) {
            kept.extend(piece);
        } else if piece.starts_with(ERASE) {
            kept.extend(ERASE);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_lines_are_left_out() {
        let chunk = b"a\nnoise\nbar\r\x1b[Knoise\nb\nnoise";
        assert_eq!(filtered(chunk, |line| line.ends_with(b"noise\n")), b"a\nbar\r\x1b[Kb\nnoise");
    }
}
