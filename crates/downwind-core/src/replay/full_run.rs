//! What came of running every check of a commit.

use std::collections::{BTreeMap, BTreeSet};

use downwind_schema::ids::{CheckId, SuiteName, TargetId, UnitName};
use downwind_schema::plan_file::FinishedCheck;
use downwind_schema::results::Status;

/// What a full run gave for each target, each unit, and the compile checks of each package.
pub type FullRun = BTreeMap<TargetId, FullResult>;

/// What a full run gave for one of those.
#[derive(Debug, Default)]
pub struct FullResult {
    /// The unit and suite of each failure, and its test if the runner names one.
    pub(super) failures: BTreeSet<(UnitName, SuiteName, Option<String>)>,
    pub(super) is_incomplete: bool,
}

/// Rolls up the checks of a full run.
pub fn roll_up(checks: impl Iterator<Item = FinishedCheck>) -> FullRun {
    let mut results = FullRun::new();
    for finished in checks {
        let CheckId { unit, target, .. } = &finished.check.id;
        let id = if &**unit == UnitName::COMPILE_CHECKS {
            compile_checks_of(target)
        } else {
            target.clone()
        };
        results.entry(id).or_default().add(finished);
    }
    results
}

/// A package's compile checks are selected apart from its tests.
pub(super) fn compile_checks_of(package: &str) -> TargetId {
    format!("gates of {package}").into()
}

impl FullResult {
    fn add(&mut self, FinishedCheck { check, result, .. }: FinishedCheck) {
        let result = result.unwrap_or_else(|| Status::NotRun.into());
        self.is_incomplete |= result.status == Status::NotRun;
        let failed = result.tests.into_iter().filter(|test| test.status == Status::Failed);
        let mut names: Vec<_> = failed.map(|test| Some(test.name)).collect();
        // A build error or a crash names no test.
        if names.is_empty() && result.status == Status::Failed {
            names.push(None);
        }
        let failure = |name| (check.id.unit.clone(), check.id.suite.clone(), name);
        self.failures.extend(names.into_iter().map(failure));
    }
}
