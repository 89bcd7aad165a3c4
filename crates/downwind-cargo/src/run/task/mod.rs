//! Watches the command of a task, and tells which crate each of its reads was for.
//!
//! The command is the user's own, so Cargo's messages are not to be had. What Cargo has built, and what
//! it has taken for fresh, shows in its fingerprints.

mod call;
mod companions;
mod config_files;
mod crate_steps;
mod roles;
mod set_variables;
mod unit_log;
mod units;

pub(crate) use call::watch_task;
pub(crate) use companions::companions;
