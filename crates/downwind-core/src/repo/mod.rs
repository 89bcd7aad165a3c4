//! The files of a revision, and the patterns that users write for files and names.

pub mod ci_scripts;
mod globs;
pub mod inert;
pub mod limits;
mod links;
mod names;
mod tree;

pub use globs::{GlobError, PathGlobs};
pub use links::{Destination, Links, Reached};
pub use names::{NamePatterns, PatternError, nearest_name};
pub(crate) use tree::differences;
pub use tree::{Difference, Entry, FileId, Mode, ObjectId, Tree};
