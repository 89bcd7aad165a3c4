//! The only grounds on which a check is skipped.

use downwind_schema::decisions::ProofKind;
use downwind_schema::digest::Digest;
use downwind_schema::ids::CheckId;
use downwind_schema::records::{ResultState, StoredResult};
use downwind_schema::results::{Status, SuiteResult};

use crate::select::Unaffected;

/// Evidence that one check need not run.
///
/// Only this module's rules make one, each from the evidence that it rests on. It cannot be copied,
/// and it names its check, so it cannot come to stand for another.
#[derive(Debug, PartialEq, Eq)]
pub struct Proof {
    check: CheckId,
    kind: ProofKind,
}

/// A build has shown that a suite holds no tests, so running it could only pass.
#[derive(Clone, Debug)]
pub struct EmptySuite {
    check: CheckId,
}

impl EmptySuite {
    /// `None` unless the result of building the suite is a pass with no test in it.
    pub fn shown_by(check: &CheckId, built: &SuiteResult) -> Option<Self> {
        let is_empty = built.status == Status::Passed && built.tests.is_empty();
        is_empty.then(|| Self { check: check.clone() })
    }
}

impl Proof {
    /// `None` if the evidence is about another target.
    pub(super) fn of_unaffected(check: &CheckId, evidence: &Unaffected) -> Option<Self> {
        (*evidence.target() == check.target)
            .then(|| Self { check: check.clone(), kind: evidence.kind() })
    }

    /// `None` unless the result is a pass of this suite at this key.
    pub(super) fn of_pass(check: &CheckId, key: Digest, pass: &StoredResult) -> Option<Self> {
        let fits =
            pass.state == ResultState::Green && pass.key == key && pass.suite == *check.suite;
        fits.then(|| Self { check: check.clone(), kind: ProofKind::Green })
    }

    /// `None` unless there is such a pass, and the evidence is about the check's target.
    pub(super) fn of_unaffected_pass(
        check: &CheckId,
        key: Digest,
        pass: &StoredResult,
        evidence: &Unaffected,
    ) -> Option<Self> {
        Self::of_pass(check, key, pass).and(Self::of_unaffected(check, evidence))
    }

    pub(super) fn of_empty_suite(evidence: &EmptySuite) -> Self {
        Self { check: evidence.check.clone(), kind: ProofKind::Green }
    }

    /// The check that it is about.
    pub fn check(&self) -> &CheckId {
        &self.check
    }

    /// What it rests on.
    pub fn kind(&self) -> ProofKind {
        self.kind
    }
}
