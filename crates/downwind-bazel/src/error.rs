//! What can go wrong in the Bazel adapter.

use std::path::PathBuf;

use downwind_core::select::EvidenceLost;
use downwind_engine::failure::{Failure, FailureKind};

/// A failure, with its cause. [`Failure::from`] adds the fix.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("Bazel refused its arguments:\n{0}")]
    Refused(String),
    #[error("{0}")]
    Usage(String, &'static str),
    #[error("no Bazel cache is configured, so there is nothing to ask")]
    NoCache,
    #[error("Bazel cannot load the targets:\n{0}")]
    Loading(String),
    #[error("Bazel finds no targets:\n{0}")]
    NoTargets(String),
    #[error("Bazel cannot build the targets together:\n{0}")]
    Conflict(String),
    #[error("the cache cannot be read: {0}")]
    Cache(String),
    #[error("Bazel stopped with {status}:\n{messages}")]
    Stopped { status: String, messages: String },
    #[error("Bazel's build events cannot be read: {0}")]
    Events(String),
    #[error("Bazel's gRPC log cannot be read: {0}")]
    Log(String),
    #[error("Bazel's answer to a query is incomplete: {0}")]
    Partial(String),
    #[error("Bazel's answer to a query is {0}")]
    Oversized(downwind_core::repo::limits::Excess),
    #[error("{0}")]
    Unsupported(String),
    #[error("Bazel cannot analyse the targets:\n{0}")]
    Analysis(String),
    #[error("`cquery` has {0} in another configuration than `bazel test`")]
    OtherConfiguration(String),
    #[error("this is Bazel {0}, and downwind needs Bazel 7 or later")]
    TooOld(String),
    #[error("an rc file adds target patterns to `bazel test`, and so `cquery` cannot run")]
    PatternsInRc,
    #[error("Bazel answered from the {what} {}, and not from {}", answered.display(), meant.display())]
    Elsewhere { what: &'static str, meant: PathBuf, answered: PathBuf },
    #[error("a scratch copy cannot stand for its commit, since {0} of the checkout takes part")]
    ReachesCheckout(String),
    #[error("the wrapper of Bazel gives it other options or variables there")]
    OtherOptions,
    #[error("files changed while Bazel was reading them")]
    Edited,
    #[error("the set of tests changed between two questions to Bazel")]
    TestsChanged,
    #[error("cannot use scratch files: {0}")]
    Scratch(#[from] std::io::Error),
    #[error(transparent)]
    Process(#[from] downwind_os::Error),
}

impl Error {
    /// A query's answer lacks a target that it must hold.
    pub(crate) fn unlisted(label: &str) -> Self {
        Self::Partial(format!("it does not list {label}"))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use FailureKind::{Unavailable, Usage};
        let (kind, fix) = match &error {
            Error::Refused(_) => (Usage, "check the arguments after `--`, and the rc files"),
            Error::Usage(_, fix) => (Usage, *fix),
            Error::NoCache => (
                Usage,
                "add `build --remote_cache=URL` or `build --disk_cache=~/.cache/bazel-disk` to .bazelrc, and fill it with `bazel test //...`",
            ),
            Error::Process(downwind_os::Error::NotFound { .. }) => {
                (Usage, "install Bazel, or name it with `--bazel PATH`")
            }
            Error::TooOld(_) => (
                Usage,
                "name a later version in .bazelversion, or another program with `--bazel PATH`",
            ),
            Error::Loading(_) | Error::NoTargets(_) | Error::Analysis(_) | Error::Conflict(_) => {
                (Unavailable, "fix this first; `bazel build --nobuild` must accept the patterns")
            }
            Error::Cache(_) => (Unavailable, "check the cache's address and credentials"),
            Error::Stopped { .. } | Error::Process(_) => {
                (Unavailable, "check that `bazel test` works here with the same arguments")
            }
            Error::Events(_) | Error::Log(_) | Error::Scratch(_) => {
                (Unavailable, "free some space, or set TMPDIR to a writable folder")
            }
            Error::Partial(_) => {
                (Unavailable, "check that nothing between Bazel and downwind changes its output")
            }
            Error::Oversized(_) => {
                (Unavailable, "name fewer targets, or select with `--via cache`")
            }
            Error::Unsupported(_) => (Unavailable, "select with `--via cache` instead"),
            Error::OtherConfiguration(_) => (
                Unavailable,
                "take the flags that change the build out of the `cquery` lines of rc files, and out of what a wrapper adds to `cquery` alone",
            ),
            Error::PatternsInRc => {
                (Unavailable, "move the patterns to `args` under `[bazel]` in downwind.toml")
            }
            Error::Elsewhere { .. } | Error::ReachesCheckout(_) => (
                Unavailable,
                "have Bazel's wrapper stay in the workspace that it is started in, and pass on `--output_base`",
            ),
            Error::OtherOptions => (
                Unavailable,
                "if the change does not touch them, move what the wrapper reads into git or an rc file",
            ),
            Error::TestsChanged | Error::Edited => {
                (Unavailable, "try again when no BUILD file is being edited")
            }
        };
        Self { kind, cause: error.to_string(), fix: fix.to_owned() }
    }
}

impl From<Error> for EvidenceLost {
    fn from(error: Error) -> Self {
        let Failure { cause, fix, .. } = error.into();
        Self { cause, fix }
    }
}
