//! Completes a build system's graphs with the inputs that belong to no build system.

mod ci_files;
mod declared;
mod input_set;
mod load;
mod tasks;

pub(crate) use load::{load_key_graph, load_snapshots};
