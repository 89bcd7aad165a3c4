//! What is decided for every suite, command and gate, and what then comes of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use downwind_core::plan_file::{CheckId, FinishedCheck, PlannedCheck};
use downwind_core::{
    Cause, Decision, Key, Lesson, Proof, Refusal, Snapshot, Status, Suite, SuiteResult, Unit,
};

use crate::keys::{Keyed, Subject};
use crate::precise::Inspection;
use crate::{Inspected, Purpose};

/// What is to be done.
pub struct Plan {
    /// Each unit, and last the gates.
    pub groups: Vec<Group>,
    /// The model that the keys were made from, if any was needed.
    pub(crate) complete: Option<Result<Snapshot, Refusal>>,
    /// The inputs that it has turned out to lack.
    pub(crate) lessons: BTreeSet<Lesson>,
}

/// The checks of one unit, or all the gates.
pub struct Group {
    /// The unit.
    pub unit: Arc<Unit>,
    /// In the order in which they run.
    pub checks: Vec<Check>,
    /// Whether what its test binaries read is to be seen.
    pub(crate) is_watched: bool,
    pub(crate) inspection: Option<Inspection>,
}

/// What a [`Check`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A suite of a target.
    Tests,
    /// A command of a unit.
    Command,
    /// A deployable binary's own build.
    Gate,
}

/// One thing that runs or is skipped.
pub struct Check {
    /// What it is.
    pub kind: Kind,
    /// Its name.
    pub suite: Suite,
    /// Whether it runs.
    pub decision: Decision,
    /// It is a gate that would run but for the cap.
    pub is_unchecked: bool,
    /// What happened, once it has run.
    pub result: Option<SuiteResult>,
    /// What it is, if it was built to decide.
    pub inspected: Option<Inspected>,
    pub(crate) is_affected: bool,
    pub(crate) subject: Subject,
    pub(crate) key: Option<Keyed>,
    /// See [`downwind_core::Verdict::nearest_change`].
    pub(crate) change: [Option<String>; 2],
}

/// What became of several checks together.
#[derive(Clone, Debug)]
pub enum Fate {
    /// At least one was to run.
    Run {
        /// The worst result.
        status: Status,
        /// The weightiest reason to run.
        cause: Cause,
        /// The proof on which all would have been skipped.
        despite: Option<Proof>,
    },
    /// None ran.
    Skip(Proof),
    /// The cap on gates left it out.
    Unchecked,
}

impl Plan {
    /// The checks of one kind, each with its unit, by target.
    pub fn by_target(&self, kind: Kind) -> BTreeMap<&str, Vec<(&Unit, &Check)>> {
        let mut targets: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for group in &self.groups {
            for check in group.checks.iter().filter(|check| check.kind == kind) {
                targets.entry(&check.suite.target).or_default().push((&*group.unit, check));
            }
        }
        targets
    }

    /// Every check, as it is recorded.
    pub fn checks(&self) -> impl Iterator<Item = FinishedCheck> {
        self.groups.iter().flat_map(Group::finished)
    }
}

impl Group {
    pub(crate) fn finished(&self) -> impl Iterator<Item = FinishedCheck> {
        self.checks.iter().map(|check| FinishedCheck {
            check: PlannedCheck {
                unchecked: check.is_unchecked,
                key: check.key().map(|key| key.digest),
                changed: check.change[0].clone(),
                changed_in: check.change[1].clone(),
                ..check.decision.planned(CheckId::new(&self.unit, &check.suite))
            },
            result: check.result.clone().or_else(|| check.runs().then(|| Status::NotRun.into())),
        })
    }

    /// `None` if it has only commands.
    pub(crate) fn purpose(&self) -> Option<Purpose<'_>> {
        purpose(&self.unit, self.checks.first()?.kind)
    }
}

pub(crate) fn purpose(unit: &Unit, first: Kind) -> Option<Purpose<'_>> {
    match first {
        Kind::Tests => Some(Purpose::Tests(unit)),
        Kind::Gate => Some(Purpose::Gates),
        Kind::Command => None,
    }
}

impl Check {
    /// Whether it is to run.
    pub fn runs(&self) -> bool {
        self.decision.runs() && !self.is_unchecked
    }

    /// Its fingerprint, if it has one.
    pub fn key(&self) -> Option<&Key> {
        self.key.as_ref()?.as_deref().ok()
    }

    /// Why it could not be given one.
    pub fn refusal(&self) -> Option<&Refusal> {
        self.key.as_ref()?.as_ref().err()
    }

    /// `NotRun` until there is a result.
    pub fn status(&self) -> Status {
        self.result.as_ref().map_or(Status::NotRun, |result| result.status)
    }
}

impl Fate {
    /// Rolls checks up. They count as skipped only if every one is.
    pub fn of<'c>(checks: impl Iterator<Item = &'c Check> + Clone) -> Self {
        let proofs =
            Option::<Vec<&Proof>>::from_iter(checks.clone().map(|check| check.decision.proof()));
        let proof =
            proofs.and_then(|proofs| proofs.into_iter().min_by_key(|proof| proof.name())).cloned();
        let running = checks.filter(|check| check.runs());
        let cause = running.clone().filter_map(|check| check.decision.cause()).min();
        match (running.map(Check::status).max().zip(cause), proof) {
            (Some((status, cause)), despite) => Self::Run { status, cause, despite },
            (None, Some(proof)) => Self::Skip(proof),
            (None, None) => Self::Unchecked,
        }
    }
}
