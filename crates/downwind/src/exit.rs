//! Exit codes. They are part of the public contract.

use std::process::ExitCode;

use downwind_engine::failure::{Failure, FailureKind};
use downwind_schema::records::Ending;

use crate::output::say;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    /// An empty selection included.
    Done = 0,
    /// A test or a build failed.
    Failed = 1,
    /// The arguments or the config are wrong.
    Usage = 2,
    /// The targets cannot be listed, or the outcome is unknown under `--strict`.
    Unknown = 3,
    /// An audit found a test that would have been skipped, and failed.
    FalseSkip = 4,
    Bug = 70,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

impl From<Ending> for Exit {
    fn from(ending: Ending) -> Self {
        if ending == Ending::Passed { Self::Done } else { Self::Failed }
    }
}

/// The code that a shell gives a process which this signal ended.
pub(crate) fn by_signal(signal: i32) -> ExitCode {
    u8::try_from(128 + signal).map_or(ExitCode::FAILURE, ExitCode::from)
}

/// Prints a failure, and gives its code.
pub(crate) fn report(failure: &Failure) -> Exit {
    match failure.kind {
        FailureKind::Strict => say(format_args!("error: {}", failure.cause)),
        _ => say(format_args!("error: {}\n hint: {}", failure.cause, failure.fix)),
    }
    match failure.kind {
        FailureKind::Usage | FailureKind::ReadOnly => Exit::Usage,
        FailureKind::Unavailable | FailureKind::Strict => Exit::Unknown,
    }
}
