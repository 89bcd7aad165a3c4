//! Observes which files each test binary and its children use, on Linux and without privileges.
//!
//! This crate is internal to downwind and has no stable interface.
//!
//! A seccomp filter holds up each system call that names a path until a thread here has seen what
//! is at that path. The call then goes on unchanged.

mod disk;
#[cfg(target_os = "linux")]
mod linux;
mod observation;
#[cfg(not(target_os = "linux"))]
mod unsupported;

pub use disk::{Stamp, found_at};
#[cfg(target_os = "linux")]
pub use linux::{check, run_as_daemon_listener, trace};
pub use observation::{Seen, Trace, TracedPaths, Unavailable};
#[cfg(not(target_os = "linux"))]
pub use unsupported::{check, run_as_daemon_listener, trace};
