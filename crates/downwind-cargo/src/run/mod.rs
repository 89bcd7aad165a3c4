//! Builds packages and runs their tests.
//!
//! A job starts in `attempts`, and goes on in `testing` or `compile_checks`. Each of the folders
//! `call`, `target_folder`, `watch`, `build`, `runner`, `observe`, `task` and `doctor` imports only those before it.

mod attempts;
mod build;
mod call;
mod compile_checks;
mod doctor;
mod observe;
mod runner;
mod suite;
mod target_folder;
mod task;
mod testing;
mod watch;

use std::process::ExitCode;

pub(crate) use attempts::run;
pub(crate) use call::nextest_config::CONFIG_FILE as NEXTEST_CONFIG;
pub(crate) use doctor::diagnose;
pub(crate) use observe::probe::path_probe;
pub(crate) use runner::choice::nextest_version;
pub(crate) use runner::filtersets::filterset_facts;
pub(crate) use runner::nextest::version as installed_nextest;
pub(crate) use suite::{can_split, is_binary, suites};
pub(crate) use target_folder::command_leftovers::without_leftovers;
pub(crate) use target_folder::locking::lock_outputs;
pub(crate) use target_folder::trimming::trim;
pub(crate) use task::{companions, watch_task};
pub(crate) use watch::needs::products;
pub(crate) use watch::tools::tool_folders;

/// Does the work of a shim or of a daemon listener if this process was started as one, and
/// returns its exit code.
pub(crate) fn run_as_helper() -> Option<ExitCode> {
    runner::shim::run_as_shim().or_else(downwind_trace::run_as_daemon_listener)
}
pub use runner::fuzzing;
