//! Shows that long work goes on: in place on a terminal, and now and then in a line elsewhere.

use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use downwind_os::{Listener, redact_link, redact_output};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::output::{BARS, say};

const MOST_LINES: u64 = 10;
const FIRST_SPIN: Duration = Duration::from_secs(1);
const SPIN: Duration = Duration::from_millis(125);
const FIRST_LINE: Duration = Duration::from_secs(5);
const BETWEEN_LINES: Duration = Duration::from_secs(30);
const LONGEST_STATUS: usize = 120;

/// How Bazel and Cargo start a line that says what they are doing. Others may quote a credential.
const STATUSES: [&str; 9] = [
    "Analyzing:",
    "Another command",
    "Blocking waiting for",
    "Computing main repo mapping",
    "Download",
    "Extracting Bazel installation",
    "Loading:",
    "Starting local Bazel server",
    "Updating",
];

/// A job with a known number of steps. The bar goes when this is dropped.
pub(crate) struct Progress {
    bar: ProgressBar,
    verb: &'static str,
    total: u64,
    /// How many steps there are to a line.
    stride: u64,
}

/// A step of unknown length, which lasts until this is dropped. A short one shows nothing.
pub(crate) struct Wait {
    display: Option<(Sender<String>, JoinHandle<()>)>,
}

impl Progress {
    /// Without `may_draw`, there is a line for each step.
    pub(crate) fn new(verb: &'static str, total: usize, may_draw: bool) -> Self {
        let total = total as u64;
        let bar = if may_draw {
            drawn("{msg} {pos} of {len} {wide_bar} {eta} left")
        } else {
            ProgressBar::hidden()
        };
        bar.set_length(total);
        bar.set_message(verb);
        Self { bar, verb, total, stride: if may_draw { total.div_ceil(MOST_LINES) } else { 1 } }
    }

    pub(crate) fn advance(&self) {
        self.bar.inc(1);
        let Self { verb, total, stride, .. } = *self;
        let done = self.bar.position();
        if self.bar.is_hidden() && (done.is_multiple_of(stride) || done == total) {
            say(format_args!("{verb} {done} of {total}"));
        }
    }
}

impl Wait {
    pub(crate) fn new(what: impl Into<String>) -> Self {
        let what = what.into();
        let (statuses, inbox) = mpsc::channel();
        let thread = thread::Builder::new().spawn(move || show(&what, &inbox));
        Self { display: thread.ok().map(|thread| (statuses, thread)) }
    }

    fn hear(&self, lines: &[u8]) {
        let is_status = |line: &&[u8]| STATUSES.iter().any(|start| line.starts_with_str(start));
        let status = lines.lines().map(<[u8]>::trim_ascii).rfind(is_status);
        if let Some(((statuses, _), status)) = self.display.as_ref().zip(status) {
            let status = redact_output(&status.to_str_lossy().replace(char::is_control, " "));
            let status: String = status.split_inclusive(' ').map(redact_link).collect();
            let _ = statuses.send(format!(": {status:.LONGEST_STATUS$}"));
        }
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        if let Some((statuses, thread)) = self.display.take() {
            drop(statuses);
            // The spinner must be gone before a child writes to the terminal.
            let _ = thread.join();
        }
    }
}

/// Stands for a tool whose output the user does not see.
pub(crate) fn wait_for(command: &Command) -> Listener {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    let is_word = |text: &&str| {
        text.starts_with(|first: char| first.is_ascii_lowercase())
            && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-')
    };
    let subcommand = command.get_args().filter_map(|arg| arg.to_str()).find(is_word);
    let name = [&*program.to_string_lossy(), subcommand.unwrap_or_default()].join(" ");
    let wait = Wait::new(format!("Waiting for `{}`", name.trim_end()));
    let mut pending = Vec::new();
    // Half of an address could not be told for one with a password.
    Box::new(move |messages| {
        pending.extend(messages);
        if let Some(end) = messages.rfind_byte(b'\n').map(|at| pending.len() - messages.len() + at)
        {
            wait.hear(pending.drain(..=end).as_slice());
        }
    })
}

fn show(what: &str, statuses: &Receiver<String>) {
    let start = Instant::now();
    let mut status = String::new();
    let mut spinner = None;
    let mut next_line = FIRST_LINE;
    loop {
        match statuses.recv_timeout(SPIN) {
            Ok(new) => status = new,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        let waited = start.elapsed();
        if waited < FIRST_SPIN {
            continue;
        }
        let text = format!("{what}, {} s{status}", waited.as_secs());
        let spinner = spinner.get_or_insert_with(|| drawn("{spinner} {wide_msg}"));
        if !spinner.is_hidden() {
            spinner.set_message(text);
            spinner.tick();
        } else if waited >= next_line {
            next_line = waited + BETWEEN_LINES;
            say(text);
        }
    }
}

fn drawn(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template);
    let bar =
        ProgressBar::hidden().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    BARS.add(bar.with_finish(ProgressFinish::AndClear))
}
