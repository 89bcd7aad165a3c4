//! One thing that runs or is skipped.

use downwind_core::select::NearestChange;
use downwind_schema::parts::SuitePart;
use downwind_schema::steps::StepId;
use std::sync::Arc;

use downwind_core::graph::Unit;
use downwind_core::select::Verdict;
use downwind_schema::ids::{CheckId, CheckKind, TargetId};
use downwind_schema::plan_file::PlannedCheck;

use crate::backend::Purpose;

/// A suite of tests, a compile check, a command or a part of a task, before anything is decided about it.
#[derive(Clone, Debug)]
pub struct Check {
    /// Its name in its workspace, which also tells its kind.
    pub id: CheckId,
    /// Its name as users and records have it.
    pub full_id: CheckId,
    /// The position of its workspace, if config lists some.
    pub workspace: Option<usize>,
    /// What selection found for its target.
    pub verdict: Verdict,
    /// What an earlier pass of it can be found by.
    pub reuse: Reuse,
    /// Whether its fingerprint needs what it was seen to use.
    pub is_watched: bool,
    /// The check that must have passed before it, and that so runs whenever it does.
    pub needs: Option<CheckId>,
    /// What the plan says of it, if this is a shard.
    pub planned: Option<PlannedCheck>,
}

/// What can stand for a run of a check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reuse {
    /// A green at its fingerprint.
    ByKey(KeySubject),
    /// No green. It still has a fingerprint, at which a red can stand.
    Never(KeySubject),
    /// A pass in the build tool's own cache.
    ByBuildTool,
}

/// What a fingerprint is made for. The suites of one target share it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeySubject {
    /// The target.
    pub target: TargetId,
    /// The key of the node that reaches its inputs. Unlike its position, that is the same in every
    /// graph.
    pub node: Arc<str>,
}

/// The checks of one unit, or all the compile checks, in the order in which they run.
pub(crate) struct UnitChecks {
    pub(crate) unit: Arc<Unit>,
    pub(crate) checks: Vec<Check>,
    /// The kind of the checks that the build system runs for the unit, whether or not any is among
    /// `checks`: a command has the same key in a shard as in its plan. `None` if it has only commands.
    pub(crate) suite_kind: Option<CheckKind>,
}

impl UnitChecks {
    /// What the build system does for them. `None` if there are only commands.
    pub(crate) fn purpose(&self) -> Option<Purpose<'_>> {
        purpose(&self.unit, self.suite_kind?)
    }
}

impl KeySubject {
    /// As [`UnitKeys`](crate::selected::UnitKeys) has it.
    pub(crate) fn to_pair(&self) -> (TargetId, Arc<str>) {
        (self.target.clone(), self.node.clone())
    }
}

impl Check {
    /// The nearest change among its inputs. If that is in its own target, the full id names it.
    pub(crate) fn nearest_change(&self) -> NearestChange {
        let mut change = self.verdict.nearest_change(&self.id.target);
        if change.owner.as_deref() == Some(&*self.id.target) {
            change.owner = Some(self.full_id.target.to_string());
        }
        change
    }

    /// Which of its tests to run, if other shards have the rest.
    pub(crate) fn part(&self) -> Option<&SuitePart> {
        self.planned.as_ref()?.part.as_ref()
    }

    /// The step that a run of it here is recorded as.
    pub(crate) fn step(&self) -> StepId {
        match self.part() {
            Some(part) => StepId::of_part(&self.id, part.index, part.count),
            None => StepId::of_check(&self.id),
        }
    }

    /// `None` if it has no fingerprint of downwind's.
    pub(crate) fn key_subject(&self) -> Option<&KeySubject> {
        match &self.reuse {
            Reuse::ByKey(subject) | Reuse::Never(subject) => Some(subject),
            Reuse::ByBuildTool => None,
        }
    }
}

/// What the build system is asked to do for a unit's checks of one kind. `None` for commands.
pub(crate) fn purpose(unit: &Unit, kind: CheckKind) -> Option<Purpose<'_>> {
    match kind {
        CheckKind::Test => Some(Purpose::Tests(unit)),
        CheckKind::Compile => Some(Purpose::CompileChecks),
        CheckKind::Task => Some(Purpose::Task(unit)),
        CheckKind::Command => None,
    }
}
