//! Which of Cargo's targets to build.
//!
//! A test binary that is skipped need not be compiled, nor need the tests of a member that is in the
//! build only for its features. Cargo's flags name targets across all packages, so they can say that only
//! where no target of the same name would fail to build.

use std::collections::BTreeSet;

use super::scope::{BuildScope, Targets};
use crate::args::CargoArgs;
use crate::workspace::{CargoTarget, Package, TargetKind};

#[derive(Default)]
pub(crate) struct Selectors {
    /// The flags for `cargo test`. With none, it builds its default targets.
    pub(crate) tests: Vec<String>,
    /// The flags for `cargo build` that add the examples which those leave out.
    pub(crate) examples: Vec<String>,
}

impl Selectors {
    pub(crate) fn new(scope: &BuildScope<'_>, args: &CargoArgs) -> Self {
        if args.selectors.is_empty()
            && let Targets::Only(wanted) = &scope.targets
            && let Some(narrowed) = Self::naming(&scope.members, wanted)
        {
            return narrowed;
        }
        Self { tests: args.selectors.clone(), examples: Vec::new() }
    }

    /// Flags that name the `wanted` targets. `None` if one would also match a target that may not build.
    fn naming(members: &[&Package], wanted: &[&CargoTarget]) -> Option<Self> {
        let targets = || wanted.iter().copied();
        let tests: BTreeSet<_> =
            targets().filter(|target| target.is_tested).filter_map(flag).collect();
        let is_example =
            |target: &&CargoTarget| target.kind == TargetKind::Example && !target.is_tested;
        let examples: BTreeSet<_> = targets().filter(is_example).filter_map(flag).collect();
        let may_fail = |target: &CargoTarget| {
            flag(target).is_some_and(|flag| {
                if tests.contains(&flag) {
                    target.is_conditional || !target.is_tested
                } else {
                    target.is_conditional && examples.contains(&flag)
                }
            })
        };
        if tests.is_empty() || members.iter().flat_map(|package| &package.targets).any(may_fail) {
            return None;
        }
        Some(Self { tests: tests.into_iter().collect(), examples: examples.into_iter().collect() })
    }
}

fn flag(target: &CargoTarget) -> Option<String> {
    let kind = match target.kind {
        TargetKind::BuildScript => return None,
        TargetKind::Library | TargetKind::SharedLibrary | TargetKind::ProcMacro => {
            return Some("--lib".to_owned());
        }
        TargetKind::Binary => "bin",
        TargetKind::Example => "example",
        TargetKind::Test => "test",
        TargetKind::Bench => "bench",
    };
    Some(format!("--{kind}={}", target.name))
}
