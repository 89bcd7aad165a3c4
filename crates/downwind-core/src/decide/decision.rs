//! Whether one check runs.

use downwind_schema::decisions::{Cause, ProofKind};
use downwind_schema::plan_file::PlannedCheck;

use super::proof::Proof;

/// Whether one check runs.
#[derive(Debug)]
pub enum Decision {
    /// It need not run.
    Skip(Proof),
    /// It runs.
    Run {
        /// Why.
        cause: Cause,
        /// The proof that it has, if something overrides that.
        would_skip: Option<ProofKind>,
    },
    /// It is a compile check that would run, but for the cap on those. It has not passed.
    Capped {
        /// Why it would run.
        cause: Cause,
        /// As for a check that runs.
        would_skip: Option<ProofKind>,
    },
}

impl Decision {
    /// Runs a check that has no proof.
    pub fn run(cause: Cause) -> Self {
        Self::Run { cause, would_skip: None }
    }

    /// Runs a check for the cause that a plan gives. Nothing in a plan file can skip it.
    pub fn as_planned(check: &PlannedCheck) -> Self {
        Self::Run { cause: check.cause.unwrap_or(Cause::NoGreen), would_skip: check.proof }
    }

    /// Makes a skipped check run after all.
    pub fn override_skip(&mut self, cause: Cause) {
        if let Self::Skip(proof) = self {
            *self = Self::Run { cause, would_skip: Some(proof.kind()) };
        }
    }

    /// Whether it runs.
    pub fn runs(&self) -> bool {
        matches!(self, Self::Run { .. })
    }

    /// Why it runs, or would but for the cap.
    pub fn cause(&self) -> Option<Cause> {
        match *self {
            Self::Skip(_) => None,
            Self::Run { cause, .. } | Self::Capped { cause, .. } => Some(cause),
        }
    }

    /// The proof on which it is skipped, or would have been.
    pub fn proof_kind(&self) -> Option<ProofKind> {
        match self {
            Self::Skip(proof) => Some(proof.kind()),
            Self::Run { would_skip, .. } | Self::Capped { would_skip, .. } => *would_skip,
        }
    }

    /// Whether it has a proof of a kind that counts for it. It may still run as a recheck, or in
    /// shadow mode.
    pub fn is_proven(&self) -> bool {
        let is_turned_off =
            matches!(self.cause(), Some(Cause::Exempt | Cause::NoCache | Cause::Unknown));
        self.proof_kind().is_some() && !is_turned_off
    }

    /// Whether a failure stands at its key, which no other evidence outweighs.
    pub fn has_stored_failure(&self) -> bool {
        matches!(self.cause(), Some(Cause::Red | Cause::Flaky))
    }
}
