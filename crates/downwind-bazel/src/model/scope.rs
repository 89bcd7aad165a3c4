//! Which targets and branches a model covers.

/// How much a model covers.
#[derive(Clone, Copy)]
pub(crate) struct ModelScope {
    pub(crate) universe: Universe,
    /// Also follows the branches of a `select` that this configuration does not take.
    pub(crate) has_all_branches: bool,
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

impl Universe {
    pub(crate) fn flag(self) -> &'static str {
        match self {
            Self::Tests => "--build_tests_only",
            Self::All => "--nobuild_tests_only",
        }
    }
}
