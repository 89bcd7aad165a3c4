//! What the first stage has found.

use downwind_core::graph::Invalidator;
use downwind_schema::ids::IdPrefix;
use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use downwind_core::graph::{Snapshot, Target};
use downwind_core::key::{Key, NoKeyReason};
use downwind_core::repo::ObjectId;
use downwind_core::select::{Probe, Reason, Selection, Verdict};
use downwind_core::step::{StepGraph, StepRecords};
use downwind_schema::decisions::InputEvidence;
use downwind_schema::ids::{CheckId, TargetId, UnitName};
use downwind_schema::learned::LearnedInput;
use foldhash::HashMap;

use crate::repository::{Checkout, Revision};

/// A selection, with what it was made from.
#[derive(Debug)]
pub struct Selected {
    /// What the verdicts rest on.
    pub evidence: Evidence,
    /// The head's files.
    pub head: Revision,
    /// The head's graph.
    pub snapshot: Snapshot,
    /// The base, if one was found.
    pub base: Option<ComparedBase>,
    /// Whether a pass of the selection shows that all of the head passes, whatever its base did.
    pub covers_whole_commit: bool,
    /// The verdict on each target.
    pub selection: Selection,
    /// The verdict on each unit's commands.
    pub units: Vec<(Target, Verdict)>,
    /// The verdict on what triggers each compile check.
    pub compile_checks: Vec<(Target, Verdict)>,
    /// The verdict on each check of a task.
    pub tasks: Vec<(Target, Verdict)>,
    /// The verdicts on single checks, where recorded reads tell those of one target apart.
    pub check_verdicts: HashMap<CheckId, Verdict>,
    /// The targets whose verdicts rest on a scan of the sources.
    pub scanned: BTreeSet<TargetId>,
    /// The targets that the graphs call affected, and that a build shows to need no run.
    pub left_out: BTreeSet<TargetId>,
    /// The inputs that the store had learned, and that the graphs include.
    pub learned_inputs: BTreeSet<LearnedInput>,
    /// What the user should know about the evidence.
    pub notes: Vec<String>,
    /// What later stages need too, and what is costly to work out again.
    pub(crate) known: Known,
}

/// What has been worked out about the working tree so far.
#[derive(Debug, Default)]
pub(crate) struct Known {
    /// The graphs for fingerprints, or why there are none.
    pub(crate) declared_graph: OnceCell<Result<Snapshot, NoKeyReason>>,
    pub(crate) complete_graph: OnceCell<Result<Snapshot, NoKeyReason>>,
    /// The keys of every unit, if selection has needed them. The next stage takes them.
    pub(crate) keys: RefCell<BTreeMap<UnitName, UnitKeys>>,
}

/// What the fingerprints of one unit's checks are made from.
#[derive(Debug, Default)]
pub(crate) struct UnitKeys {
    /// By the key of a node: the fingerprint of all that is declared, or why there is none.
    pub(crate) declared: BTreeMap<(TargetId, Arc<str>), Result<Arc<Key>, NoKeyReason>>,
    /// `None` if nothing of the unit is watched.
    pub(crate) steps: Option<UnitSteps>,
}

/// What the steps of one unit were seen to use.
#[derive(Debug)]
pub(crate) struct UnitSteps {
    pub(crate) records: StepRecords,
    /// As the records that fit best have them, with the states of today.
    pub(crate) graph: StepGraph,
}

/// What a selection rests on.
#[derive(Debug)]
pub enum Evidence {
    /// The graphs of the head and the base.
    Graphs,
    /// What the build tool's cache holds.
    Cache(Probe),
}

/// The revision that the head was compared with.
#[derive(Clone, Debug)]
pub struct ComparedBase {
    /// The name that resolved, such as `origin/main`.
    pub name: String,
    /// The merge base of that name and the head.
    pub commit: Option<ObjectId>,
}

impl Selected {
    /// The cache's answers, if those are the evidence.
    pub fn probe(&self) -> Option<&Probe> {
        match &self.evidence {
            Evidence::Graphs => None,
            Evidence::Cache(probe) => Some(probe),
        }
    }

    /// The affected targets that are not left out, with their reasons.
    pub fn affected(&self) -> impl Iterator<Item = (&Target, &[Reason])> {
        self.selection.affected().filter(|(target, _)| !self.left_out.contains(&target.id))
    }

    /// What the verdict on a target rests on.
    pub fn evidence_for(&self, target: &TargetId) -> InputEvidence {
        if self.scanned.contains(target) { InputEvidence::Scanned } else { InputEvidence::Observed }
    }

    /// What all verdicts together rest on.
    pub fn input_evidence(&self) -> InputEvidence {
        if self.scanned.is_empty() { InputEvidence::Observed } else { InputEvidence::Scanned }
    }

    /// Whether no target, unit or task is in scope.
    pub fn is_empty(&self) -> bool {
        self.selection.verdicts.is_empty() && self.units.is_empty() && self.tasks.is_empty()
    }

    /// The selection with the ids that users see. Its graph keeps the workspace's own.
    #[must_use]
    pub fn qualified(mut self, prefix: &IdPrefix) -> Self {
        if prefix.is_empty() {
            return self;
        }
        let Self { selection, units, compile_checks, tasks, snapshot, .. } = &mut self;
        // A package that is no target here is another workspace's, or a third party's.
        let rename = |name: &str| match snapshot.target(name) {
            Some(_) => prefix.qualify(name),
            None => name.to_owned(),
        };
        for (target, verdict) in
            [&mut selection.verdicts, units, compile_checks, tasks].into_iter().flatten()
        {
            target.id = prefix.qualify(&target.id).into();
            *verdict = verdict.renamed(rename);
        }
        let qualify = |id: TargetId| TargetId::from(prefix.qualify(&id));
        let configurations = std::mem::take(&mut selection.configurations).into_iter();
        selection.configurations = configurations.map(|(id, names)| (qualify(id), names)).collect();
        selection.only_other_branches =
            std::mem::take(&mut selection.only_other_branches).into_iter().map(qualify).collect();
        self.scanned = self.scanned.into_iter().map(qualify).collect();
        self.left_out = self.left_out.into_iter().map(qualify).collect();
        self
    }

    /// Adds the verdicts of another workspace, for an answer about both.
    pub fn absorb(&mut self, other: Self) {
        let selection = &mut self.selection;
        selection.outcome = selection.outcome.max(other.selection.outcome);
        selection.unknown_cause = selection.unknown_cause.take().or(other.selection.unknown_cause);
        for invalidator in other.selection.invalidators {
            let is_same = |known: &Invalidator| {
                known.rule == invalidator.rule && known.path == invalidator.path
            };
            if !selection.invalidators.iter().any(is_same) {
                selection.invalidators.push(invalidator);
            }
        }
        selection.verdicts.extend(other.selection.verdicts);
        selection.configurations.extend(other.selection.configurations);
        selection.only_other_branches.extend(other.selection.only_other_branches);
        self.units.extend(other.units);
        self.compile_checks.extend(other.compile_checks);
        self.tasks.extend(other.tasks);
        self.scanned.extend(other.scanned);
        self.left_out.extend(other.left_out);
        for note in other.notes {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        self.base = self.base.take().or(other.base);
        // One cache's answers do not stand for two workspaces.
        self.evidence = Evidence::Graphs;
    }

    /// Whether the head's files are known. A cache can be asked outside a repository.
    pub(crate) fn knows_files(&self) -> bool {
        self.probe().is_none() || self.head.checkout != Checkout::Absent
    }

    /// Every verdict: on targets, on units, on the triggers of compile checks and on tasks.
    pub(crate) fn verdicts(&self) -> impl DoubleEndedIterator<Item = &(Target, Verdict)> {
        let others = self.units.iter().chain(&self.compile_checks).chain(&self.tasks);
        self.selection.verdicts.iter().chain(others)
    }
}
