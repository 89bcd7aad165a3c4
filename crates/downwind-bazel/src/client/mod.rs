//! Starts Bazel's commands, and reads their options, build events and results.

pub(crate) mod args;
pub(crate) mod bazel;
pub(crate) mod cache_address;
pub(crate) mod events;
pub(crate) mod exit;
mod failures;
pub(crate) mod invocation;
pub(crate) mod key_options;
pub(crate) mod lockfile;
pub(crate) mod messages;
pub(crate) mod options;
pub(crate) mod output_base;
pub(crate) mod preflight;
pub(crate) mod test_invocation;
mod test_results;
pub(crate) mod version;
