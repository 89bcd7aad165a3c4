//! The Bazel adapter: snapshots of the target graph, the cache probe, and running tests.
//!
//! This crate is internal to downwind and has no stable interface.

mod args;
mod backend;
mod cache;
mod cache_workspace;
mod call;
mod config;
mod endpoint;
mod error;
mod events;
mod failures;
mod graph;
pub mod grpc_log;
mod key_options;
mod lockfile;
mod options;
mod origin;
mod output_base;
mod probe;
mod rules;
mod run;
mod session;
mod stamping;
mod survey;
mod text;

use std::path::{Path, PathBuf};

pub use args::BazelArgs;
pub use backend::BazelBackend;
pub use graph::{bazel_diff, fuzzing};
pub use probe::Depth;
pub use session::Session;

/// A folder that holds one of these is the top of a Bazel workspace.
pub const WORKSPACE_FILES: [&str; 4] =
    ["MODULE.bazel", "REPO.bazel", "WORKSPACE.bazel", "WORKSPACE"];

/// One Bazel workspace, and how the user calls Bazel in it.
#[derive(Clone, Debug)]
pub struct Bazel {
    /// The program.
    pub program: PathBuf,
    /// Where it is started. Relative patterns and paths start here.
    pub folder: PathBuf,
    /// What goes before the command's name.
    pub startup_options: Vec<String>,
    /// What goes after it.
    pub args: BazelArgs,
}

/// The top of the workspace that holds `folder`.
pub fn workspace_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| WORKSPACE_FILES.iter().any(|name| folder.join(name).is_file()))
}
