//! What keeps a test from being served by a build tool's cache.

use std::sync::Arc;

/// An action that could not be taken from the cache.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Obstacle {
    /// Why not.
    pub kind: ObstacleKind,
    /// The target that owns the action.
    pub target: Arc<str>,
    /// The kind of action, such as `CppCompile`, if it came to one.
    pub mnemonic: Option<Arc<str>>,
    /// The tag, option or message behind it.
    pub detail: Option<Arc<str>>,
}

/// The kinds of [`Obstacle`], the most telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ObstacleKind {
    /// The target does not analyse or build.
    Broken,
    /// The action is never served from the cache.
    Uncacheable,
    /// The cache has no entry.
    Miss,
    /// The cache has an entry, but it is a failure or its outputs are gone.
    Unusable,
    /// The build tool reported no cached pass, and no reason.
    Unexplained,
}
