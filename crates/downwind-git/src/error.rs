//! Building errors that name a cause and a fix.

use std::io;
use std::path::Path;
use std::process::Output;

use downwind_engine::failure::{Failure, FailureKind};
use downwind_os::redact;

pub(crate) type Result<T> = std::result::Result<T, Failure>;

pub(crate) fn usage(cause: impl AsRef<str>, fix: impl AsRef<str>) -> Failure {
    Failure { kind: FailureKind::Usage, ..unavailable(cause, fix) }
}

pub(crate) fn unavailable(cause: impl AsRef<str>, fix: impl AsRef<str>) -> Failure {
    Failure {
        kind: FailureKind::Unavailable,
        cause: redact(cause.as_ref()).into_owned(),
        fix: redact(fix.as_ref()).into_owned(),
    }
}

/// What git said about a failure, on one line.
pub(crate) fn message(output: &Output) -> String {
    let text = String::from_utf8_lossy(&output.stderr);
    // git quotes a remote's URL with its query.
    let text = redact(&text);
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    if lines.is_empty() { output.status.to_string() } else { lines.join(" ") }
}

pub(crate) fn failed(subcommand: &str, output: &Output) -> Failure {
    unavailable(
        format!("`git {subcommand}` failed: {}", message(output)),
        "check the repository with `git status` and `git fsck`",
    )
}

pub(crate) fn unparsed(subcommand: &str, record: &[u8]) -> Failure {
    let shown = record[..record.len().min(200)].escape_ascii();
    unavailable(
        format!("`git {subcommand}` printed something unexpected: \"{shown}\""),
        "use git 2.31 or later, with no wrapper that changes its output",
    )
}

pub(crate) fn unreadable(path: &Path, error: &io::Error) -> Failure {
    unavailable(format!("cannot read {path:?}: {error}"), "make it readable, or have git ignore it")
}

pub(crate) fn not_run(error: downwind_os::Error) -> Failure {
    match error {
        downwind_os::Error::NotFound { .. } => {
            usage("git was not found", "install git 2.31 or later and add it to PATH")
        }
        error => unavailable(error.to_string(), "run the command again"),
    }
}
