//! The machine's name, and the user's account on it.

use std::ffi::OsString;
use std::path::PathBuf;

use nix::unistd::{Uid, User};

/// The machine's name; empty if it cannot be had.
pub fn host_name() -> OsString {
    nix::unistd::gethostname().unwrap_or_default()
}

/// The home folder as the user's account has it, whatever `HOME` says.
pub fn account_home() -> Option<PathBuf> {
    Some(User::from_uid(Uid::current()).ok()??.dir)
}
