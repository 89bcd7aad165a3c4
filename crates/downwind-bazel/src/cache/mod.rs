//! Selection by what Bazel's remote or disk cache holds.

mod answers;
mod endpoint;
mod flags;
pub mod grpc_log;
pub(crate) mod probe;
pub(crate) mod session;
pub(crate) mod workspace;
