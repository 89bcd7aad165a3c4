//! Bazel's exit codes.

pub(crate) const SUCCESS: i32 = 0;
pub(crate) const BUILD_FAILED: i32 = 1;
pub(crate) const BAD_COMMAND_LINE: i32 = 2;
pub(crate) const TESTS_FAILED: i32 = 3;
/// A query ends with this code if it has left out what did not load.
pub(crate) const PARTIAL_RESULT: i32 = 3;
pub(crate) const NO_TESTS: i32 = 4;
pub(crate) const INTERRUPTED: i32 = 8;
pub(crate) const REMOTE_ERROR: i32 = 34;
