//! Which of Cargo's targets to build.
//!
//! A member that is in the build only for its features need not have its integration tests and
//! examples compiled. Cargo's flags name targets across all packages, so they can say that only
//! where no target of the same name would fail to build.

use std::collections::BTreeSet;

use crate::args::CargoArgs;
use crate::workspace::{CargoTarget, Package, TargetKind};

#[derive(Default)]
pub(super) struct Selectors {
    /// The flags for `cargo test`. With none, it builds its default targets.
    pub(super) tests: Vec<String>,
    /// The flags for `cargo build` that add the examples which those leave out.
    pub(super) examples: Vec<String>,
}

impl Selectors {
    pub(super) fn new(members: &[&Package], tested: &[&Package], args: &CargoArgs) -> Self {
        let given = Self { tests: args.selectors.clone(), examples: Vec::new() };
        let can_save = given.tests.is_empty() && members.len() > tested.len();
        can_save.then(|| Self::naming(members, tested)).flatten().unwrap_or(given)
    }

    fn naming(members: &[&Package], tested: &[&Package]) -> Option<Self> {
        let targets = || tested.iter().flat_map(|package| &package.targets);
        let tests: BTreeSet<_> =
            targets().filter(|target| target.is_tested).filter_map(flag).collect();
        let is_example =
            |target: &&CargoTarget| target.kind == TargetKind::Example && !target.is_tested;
        let examples: BTreeSet<_> = targets().filter(is_example).filter_map(flag).collect();
        let may_fail = |target: &CargoTarget| {
            flag(target).is_some_and(|flag| match tests.contains(&flag) {
                true => target.is_conditional || !target.is_tested,
                false => target.is_conditional && examples.contains(&flag),
            })
        };
        let is_safe =
            !tests.is_empty() && !members.iter().flat_map(|package| &package.targets).any(may_fail);
        is_safe.then(|| Self {
            tests: tests.into_iter().collect::<Vec<_>>(),
            examples: examples.into_iter().collect::<Vec<_>>(),
        })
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
