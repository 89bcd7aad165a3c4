//! Observes which files and variables the processes of each step use, on Linux and without
//! privileges. A step is a process that the caller points out, with all its descendants.
//!
//! This crate is internal to downwind and has no stable interface.
//!
//! A seccomp filter holds up each system call that names a path until a thread here has seen what
//! is at that path. The call then goes on unchanged. No system call shows a variable, so a small
//! library is loaded into each program to report its calls of `getenv`.

mod disk;
#[cfg(target_os = "linux")]
mod linux;
mod observation;
mod scope;
#[cfg(not(target_os = "linux"))]
mod unsupported;

pub use disk::{Stamp, file_state, found_at, listing};
#[cfg(target_os = "linux")]
pub use linux::{
    add_go_between, check, is_abstract_socket_bound, run_as_daemon_listener, served_ports, trace,
};
pub use observation::{Call, Seen, Served, Trace, Traces, Unavailable};
pub use scope::{Launch, Role, Scope, Steps};
#[cfg(not(target_os = "linux"))]
pub use unsupported::{
    add_go_between, check, is_abstract_socket_bound, run_as_daemon_listener, served_ports, trace,
};
