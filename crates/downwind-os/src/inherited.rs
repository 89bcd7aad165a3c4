//! What every child inherits, and no variable or file shows.

use std::io;
use std::os::fd::AsFd;

use nix::sys::signal::SigSet;
use rustix::fs::Mode;
use rustix::process::{Resource, Signal, geteuid, getrlimit, umask};
use rustix::termios::tcgetwinsize;

use crate::process_table;

/// The signals that a test may send, and that stay ignored in a child if downwind is started so.
const PASSED_ON: [Signal; 5] =
    [Signal::HUP, Signal::USR1, Signal::USR2, Signal::ALARM, Signal::CHILD];

/// The mask for new files, whether the user is root, the limits that tests most often meet, and the
/// signals that are ignored or blocked. Other limits follow the size of the machine.
///
/// It must be called before any thread creates files, since the mask can only be read by setting it.
pub fn process_limits() -> Vec<u64> {
    let mask = umask(Mode::RWXG | Mode::RWXO);
    umask(mask);
    let mut limits = vec![mask.bits().into(), geteuid().is_root().into()];
    let resources = [Resource::Nofile, Resource::Stack, Resource::As, Resource::Fsize];
    limits.extend(resources.map(|resource| getrlimit(resource).current.unwrap_or(u64::MAX)));
    limits.extend(PASSED_ON.map(|signal| u64::from(process_table::ignores(signal))));
    let blocked = SigSet::thread_get_mask().unwrap_or_else(|_| SigSet::empty());
    limits.extend(blocked.iter().map(|signal| signal as u64));
    limits
}

/// The width of each standard stream that is a terminal.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terminals {
    /// Of standard input.
    pub input: Option<u16>,
    /// Of standard output.
    pub output: Option<u16>,
    /// Of standard error.
    pub errors: Option<u16>,
}

impl Terminals {
    /// Those of this process.
    pub fn own() -> Self {
        Self { input: width(io::stdin()), output: width(io::stdout()), errors: width(io::stderr()) }
    }
}

fn width(stream: impl AsFd) -> Option<u16> {
    tcgetwinsize(stream).ok().map(|size| size.ws_col)
}
