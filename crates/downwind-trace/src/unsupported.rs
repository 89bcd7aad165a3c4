//! Systems on which nothing can be observed.

use std::collections::BTreeMap;
use std::process::ExitCode;

use crate::observation::{Served, Traces, Unavailable};
use crate::scope::{Scope, Steps};

/// Always an error.
pub fn check() -> Result<(), Unavailable> {
    Err(Unavailable("it needs Linux".to_owned()))
}

/// Does the work, unobserved.
pub fn trace<T: Send>(
    _: &Scope,
    _: &dyn Steps,
    work: impl FnOnce() -> T + Send,
) -> (T, Result<Traces, Unavailable>) {
    (work(), check().map(|()| Traces::default()))
}

/// There are no daemon listeners.
pub fn run_as_daemon_listener() -> Option<ExitCode> {
    None
}

/// Nothing is traced, so none is needed.
pub fn add_go_between(_: &mut std::process::Command) {}

/// None is known. No step is skipped here, whatever this says.
pub fn served_ports() -> BTreeMap<u16, Served> {
    BTreeMap::new()
}

/// Only Linux has abstract sockets.
pub fn is_abstract_socket_bound(_: &[u8]) -> bool {
    false
}
