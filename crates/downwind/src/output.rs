//! Data goes to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::LazyLock;

use downwind_engine::failure::Failure;
use indicatif::{MultiProgress, ProgressDrawTarget};

/// What is drawn in place, below the lines. Some CI systems give a job a terminal, and log it.
pub(crate) static BARS: LazyLock<MultiProgress> = LazyLock::new(|| {
    let is_plain = std::env::var_os("CI").is_some_and(|value| !value.is_empty())
        || downwind_os::wants_no_colour();
    let target = if is_plain { ProgressDrawTarget::hidden } else { ProgressDrawTarget::stderr };
    MultiProgress::with_draw_target(target())
});

/// Standard output. A reader that has left is no error, but data cut short by a full disk is.
pub(crate) struct Stdout;

impl Write for Stdout {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        unless_reader_left(io::stdout().write(data), data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_reader_left(io::stdout().flush(), ())
    }
}

fn unless_reader_left<T>(result: io::Result<T>, then: T) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(then),
        result => result,
    }
}

/// Prints a line for the user. With nowhere to print it, there is nobody to tell.
pub(crate) fn say(line: impl Display) {
    let line = format!("{line}\n");
    let _ = BARS.suspend(|| io::stderr().write_all(line.as_bytes()));
}

pub(crate) fn print(text: &str) -> Result<(), Failure> {
    Stdout.write_all(text.as_bytes()).and_then(|()| Stdout.flush()).map_err(unwritable)
}

pub(crate) fn print_json(document: &impl serde::Serialize) -> Result<(), Failure> {
    print(&json_line(document)?)
}

pub(crate) fn json_line(document: &impl serde::Serialize) -> Result<String, Failure> {
    Ok(serde_json::to_string(document).map_err(unwritable)? + "\n")
}

pub(crate) fn unwritable(error: impl Display) -> Failure {
    Failure::usage(format!("cannot write the output: {error}"), "check where it is sent")
}
