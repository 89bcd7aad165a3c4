//! Systems on which nothing can be observed.

use std::process::ExitCode;

use crate::observation::{Trace, TracedPaths, Unavailable};

/// Always an error.
pub fn check() -> Result<(), Unavailable> {
    Err(Unavailable("it needs Linux".to_owned()))
}

/// Does the work, unobserved.
pub fn trace<T: Send>(
    _: &TracedPaths,
    work: impl FnOnce() -> T + Send,
) -> (T, Result<Vec<Trace>, Unavailable>) {
    (work(), check().map(|()| Vec::new()))
}

/// There are no daemon listeners.
pub fn run_as_daemon_listener() -> Option<ExitCode> {
    None
}
