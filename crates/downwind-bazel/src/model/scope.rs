//! Which targets and branches a model covers.

use serde::{Deserialize, Serialize};

/// How much a model covers.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct ModelScope {
    pub(crate) universe: Universe,
    /// Also follows the branches of a `select` that this configuration does not take.
    pub(crate) has_all_branches: bool,
}

/// Which targets are candidates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Universe {
    /// Those that `bazel test` would run.
    #[default]
    Tests,
    /// Those that it would build.
    All,
}

impl ModelScope {
    /// Itself, and then each scope that covers more.
    pub(crate) fn and_wider(self) -> impl Iterator<Item = Self> {
        let universes = [Universe::Tests, Universe::All]
            .into_iter()
            .skip_while(move |universe| *universe != self.universe);
        universes.flat_map(move |universe| {
            let branches =
                [false, true].into_iter().filter(move |has_all| *has_all || !self.has_all_branches);
            branches.map(move |has_all_branches| Self { universe, has_all_branches })
        })
    }
}

impl Universe {
    pub(crate) fn flag(self) -> &'static str {
        match self {
            Self::Tests => "--build_tests_only",
            Self::All => "--nobuild_tests_only",
        }
    }
}
