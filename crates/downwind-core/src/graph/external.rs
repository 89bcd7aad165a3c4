//! Inputs that no revision holds.

use std::sync::Arc;

use downwind_schema::path::RepoPath;

/// An input that git does not know.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum External {
    /// An environment variable. A `*` at either end stands for any text.
    Variable(Arc<str>),
    /// A file or folder that is on disk only.
    File(RepoPath),
    /// The same, in a folder that is an input. A run may add more of these.
    Ignored(RepoPath),
    /// A pattern from config that matches no file, and so may hide a mistake.
    NoMatch(RepoPath),
}

impl External {
    /// Whether the pattern of a [`Self::Variable`] stands for this name.
    pub fn names(pattern: &str, name: &str) -> bool {
        match (pattern.strip_suffix('*'), pattern.strip_prefix('*')) {
            (Some(start), _) => name.starts_with(start),
            (_, Some(end)) => name.ends_with(end),
            (None, None) => name == pattern,
        }
    }
}
