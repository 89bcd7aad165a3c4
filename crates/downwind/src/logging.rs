//! The log that `-v` and `-vv` turn on. It goes to standard error, with secrets masked.

use std::io::{self, Write};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::output::say;

/// Level 1 gives the time of each stage, and level 2 adds each decision and each program that is started.
pub(crate) fn start(verbosity: u8) {
    let level = match verbosity {
        0 => return,
        1 => Level::INFO,
        _ => Level::DEBUG,
    };
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(MaskedEntry::default)
        .with_timer(tracing_subscriber::fmt::time::uptime())
        .with_span_events(FmtSpan::CLOSE)
        .with_target(false);
    // Libraries log whole requests, with credentials that are in no variable.
    let own_crates = Targets::new().with_target("downwind", level);
    tracing_subscriber::registry().with(lines).with(own_crates).init();
}

/// One entry of the log. It is masked as a whole, since a secret may span two writes.
#[derive(Default)]
struct MaskedEntry(Vec<u8>);

impl Write for MaskedEntry {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for MaskedEntry {
    fn drop(&mut self) {
        say(downwind_os::redact_output(String::from_utf8_lossy(&self.0).trim_end()));
    }
}
