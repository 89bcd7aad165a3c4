//! Why a child gave no exit status.

use std::io;
use std::process::Command;
use std::time::Duration;

/// Why a child did not run to its own end. A non-zero exit status is not an error.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The program is not installed.
    #[error("`{program}` was not found; install it or add it to PATH")]
    NotFound {
        /// The program, as it was named.
        program: String,
    },
    /// The operating system refused to start the program or to talk to it.
    #[error("could not run `{program}`: {source}")]
    Io {
        /// The program, as it was named.
        program: String,
        /// The refusal.
        source: io::Error,
    },
    /// downwind was told to stop, and its descendants have been ended.
    #[error("interrupted by signal {signal}")]
    Interrupted {
        /// The signal's number.
        signal: i32,
    },
    /// [`cancel`](crate::cancel) was called, and the child and its descendants have been ended.
    #[error("the run was stopped, since it is no longer wanted")]
    Cancelled,
    /// The time limit passed, and the child and its descendants have been ended.
    #[error("`{program}` did not finish within {after:?}")]
    TimedOut {
        /// The program, as it was named.
        program: String,
        /// The limit.
        after: Duration,
    },
}

impl Error {
    pub(crate) fn starting(command: &Command, source: io::Error) -> Self {
        // A missing working folder gives the same error code as a missing program.
        match command.get_current_dir() {
            Some(folder) if !folder.is_dir() => {
                let message = format!("{} is not a folder", folder.display());
                Self::io(command, io::Error::new(source.kind(), message))
            }
            _ if source.kind() == io::ErrorKind::NotFound => {
                Self::NotFound { program: program_name(command) }
            }
            _ => Self::io(command, source),
        }
    }

    pub(crate) fn io(command: &Command, source: io::Error) -> Self {
        Self::Io { program: program_name(command), source }
    }

    pub(crate) fn timed_out(command: &Command, after: Duration) -> Self {
        Self::TimedOut { program: program_name(command), after }
    }
}

fn program_name(command: &Command) -> String {
    command.get_program().to_string_lossy().into_owned()
}
