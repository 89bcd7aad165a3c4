//! What the user can tell the graph adapter.

use std::sync::Arc;

use downwind_core::repo::PathGlobs;

/// The user's config and arguments, apart from those that go to Bazel.
#[derive(Clone, Debug, Default)]
pub(crate) struct GraphSettings {
    /// Which of the targets that the patterns name are candidates.
    pub(crate) universe: Universe,
    /// With none, every branch of every `select` counts.
    pub(crate) configurations: Vec<Configuration>,
    /// Files that no repository rule reads behind Bazel's back.
    pub(crate) inert: PathGlobs,
}

/// Which targets are candidates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Universe {
    /// Those that `bazel test` would run.
    #[default]
    Tests,
    /// Those that it would build.
    All,
}

/// One way in which the workspace is built.
#[derive(Clone, Debug)]
pub(crate) struct Configuration {
    /// Unique among configurations.
    pub(crate) name: Arc<str>,
    /// The flags that choose it.
    pub(crate) flags: Vec<String>,
}
