//! The two steps of `bazel-diff`, and the files that pass between them.

mod generate;
mod hash_file;
mod impacted;

pub use generate::{Generated, HashRequest, Workspace, generate_hashes};
pub use hash_file::{Edges, HashFile, TargetType};
pub use impacted::{Impacted, impacted_targets};
