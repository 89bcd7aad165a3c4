//! What can go wrong in the Cargo adapter.

use std::path::PathBuf;

use downwind_engine::failure::{Failure, FailureKind};
use downwind_schema::path::RepoPath;

/// A failure, with its cause. [`Failure::from`] adds the fix.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("`cargo {command}` failed:\n{message}")]
    Cargo { command: &'static str, message: String },
    #[error("cannot read the output of `cargo {command}`: {cause}")]
    Output { command: &'static str, cause: String },
    #[error("cannot parse {path}: {cause}")]
    Syntax { path: RepoPath, cause: String },
    #[error("there is no {0} in this revision")]
    NoManifest(RepoPath),
    #[error("the workspace at {} is outside the repository", .0.display())]
    OutsideRepository(PathBuf),
    #[error("the workspace is {0}")]
    Oversized(#[from] downwind_core::repo::limits::Excess),
    #[error("cannot read {}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{0}")]
    Usage(String, &'static str),
    #[error("cannot write scratch files: {0}")]
    Scratch(#[from] std::io::Error),
    #[error(transparent)]
    Process(#[from] downwind_os::Error),
    #[error(transparent)]
    Source(#[from] Failure),
}

pub(crate) fn config_error(error: cargo_config2::Error) -> Error {
    let fix = "check `.cargo/config.toml` and the `CARGO_*` variables";
    Error::Usage(format!("cannot read Cargo's config: {error}"), fix)
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use FailureKind::{Unavailable, Usage};
        let (kind, fix) = match &error {
            Error::Source(failure) => return failure.clone(),
            Error::Usage(_, fix) => (Usage, *fix),
            Error::Process(downwind_os::Error::NotFound { .. }) => {
                (Usage, "install Rust, and put `cargo` on PATH")
            }
            Error::Cargo { .. } | Error::Syntax { .. } => {
                (Unavailable, "fix this first; `cargo metadata --no-deps` must succeed")
            }
            Error::Output { .. } => (Unavailable, "report this, with the output of `cargo -V`"),
            Error::Oversized(_) => (Unavailable, "check what the globs in `members` match"),
            Error::Unreadable { .. } => (Unavailable, "check that it is the right file"),
            Error::NoManifest(_) => (Unavailable, "name the workspace's folder with `-C`"),
            Error::OutsideRepository(_) => {
                (Unavailable, "run downwind in the repository that holds the whole workspace")
            }
            Error::Scratch(_) => {
                (Unavailable, "free some space, or set TMPDIR to a writable folder")
            }
            Error::Process(_) => (Unavailable, "check that `cargo` runs in this folder"),
        };
        Self { kind, cause: error.to_string(), fix: fix.to_owned() }
    }
}
