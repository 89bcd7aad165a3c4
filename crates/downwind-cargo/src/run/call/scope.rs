//! What one call of Cargo is asked to build.

use std::process::Command;

use crate::workspace::{CargoTarget, Package};

/// Cargo's own tests set this to make a stable release take unstable flags. Unlike `RUSTC_BOOTSTRAP`,
/// it does not change what rustc accepts, and so not what build scripts find out about rustc.
pub(crate) const UNLOCK: &str = "__CARGO_TEST_CHANNEL_OVERRIDE_DO_NOT_USE_THIS";

#[derive(Clone)]
pub(crate) struct BuildScope<'a> {
    pub(crate) members: Vec<&'a Package>,
    pub(crate) targets: Targets<'a>,
    pub(crate) features: FeatureSource,
}

/// Which targets of the members are built, unless the user's arguments name some.
#[derive(Clone)]
pub(crate) enum Targets<'a> {
    /// All that `cargo test` builds.
    Default,
    /// These, where Cargo's flags can say so.
    Only(Vec<&'a CargoTarget>),
}

/// Whose wishes decide the features of a dependency.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FeatureSource {
    /// Those of the members that are built, as usual.
    BuiltMembers,
    /// Those of the whole workspace. That is an unstable setting, which a stable Cargo must be unlocked for.
    Workspace { must_unlock: bool },
}

impl<'a> BuildScope<'a> {
    /// What `cargo test` builds of these members.
    pub(crate) fn of(members: Vec<&'a Package>) -> Self {
        Self { members, targets: Targets::Default, features: FeatureSource::BuiltMembers }
    }

    /// The same, but that the members beside `tested` are there only for their features.
    pub(crate) fn with_helpers(members: Vec<&'a Package>, tested: &[&'a Package]) -> Self {
        if members.len() == tested.len() {
            return Self::of(members);
        }
        let targets = tested.iter().flat_map(|package| &package.targets).collect();
        Self { targets: Targets::Only(targets), ..Self::of(members) }
    }
}

impl FeatureSource {
    pub(super) fn apply(self, cargo: &mut Command) {
        let Self::Workspace { must_unlock } = self else { return };
        // As variables, the two settings would reach the Cargo that a test or a script starts.
        cargo.args([
            "-Zfeature-unification",
            r#"--config=resolver.feature-unification="workspace""#,
        ]);
        if must_unlock {
            cargo.env(UNLOCK, "nightly");
        }
    }
}
