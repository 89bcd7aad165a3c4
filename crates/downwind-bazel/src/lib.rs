//! The Bazel adapter: snapshots of the target graph, the cache probe, and running tests.
//!
//! Each folder imports only those above it here:
//!
//! | Folder | Job |
//! |---|---|
//! | `syntax` | Compares rc, Starlark and attribute files without their comments |
//! | `client` | Starts Bazel's commands, and reads their options, events and results |
//! | `query` | Asks about the target graph |
//! | `model` | Joins those answers into a model of one tree, and stores it |
//! | `doctor` | Finds what stamping costs |
//! | `cache` | The workspace that is selected by Bazel's cache |
//! | `graph` | The workspace that is selected by comparing graphs |
//! | `compat` | The two steps of `bazel-diff` |
//!
//! This crate is internal to downwind and has no stable interface.

mod backend;
mod cache;
mod client;
mod compat;
mod config;
mod doctor;
mod error;
#[doc(hidden)]
pub mod fuzzing;
mod graph;
mod label;
mod model;
mod query;
mod rules;
mod syntax;
mod text;
mod workspace_root;

pub use backend::BazelBackend;
pub use cache::grpc_log;
pub use cache::probe::ProbeDepth;
pub use cache::session::Session;
pub use client::args::BazelArgs;
pub use client::bazel::Bazel;
pub use compat::bazel_diff;
pub use workspace_root::workspace_of;
