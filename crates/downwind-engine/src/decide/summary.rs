//! Rolls the checks of a target up into one answer.

use downwind_schema::decisions::{Cause, ProofKind};
use downwind_schema::results::Status;

use super::plan::DecidedCheck;

/// What became of several checks together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckSummary {
    /// At least one was to run.
    Run {
        /// The worst result.
        status: Status,
        /// The weightiest reason to run.
        cause: Cause,
        /// The proof on which all would have been skipped.
        would_skip: Option<ProofKind>,
    },
    /// None ran.
    Skip(ProofKind),
    /// The cap on compile checks left it out.
    Capped,
}

impl CheckSummary {
    /// Checks count as skipped only if every one is.
    pub fn of(checks: &[&DecidedCheck]) -> Self {
        // `None` is the least, so one check without a proof leaves none for all.
        let proof = checks.iter().map(|check| check.decision.proof_kind()).min().flatten();
        let running = || checks.iter().filter(|check| check.runs());
        let status = running().map(|check| check.status()).max();
        let cause = running().filter_map(|check| check.decision.cause()).min();
        match (status.zip(cause), proof) {
            (Some((status, cause)), would_skip) => Self::Run { status, cause, would_skip },
            (None, Some(proof)) => Self::Skip(proof),
            (None, None) => Self::Capped,
        }
    }
}
