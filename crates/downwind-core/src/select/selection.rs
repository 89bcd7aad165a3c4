//! Which targets a change can affect.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::sync::Arc;

use downwind_schema::decisions::Outcome;
use downwind_schema::ids::TargetId;

use super::cache_probe::Probe;
use super::explain::Explainer;
use super::verdict::{Reason, Unaffected, Verdict};
use crate::graph::{Boundary, EdgeKind, Invalidator, NodeId, Snapshot, Target};

/// What the head is compared with.
#[derive(Clone, Copy, Debug)]
pub enum Baseline<'a> {
    /// The base revision.
    Snapshot(&'a Snapshot),
    /// Nothing, by choice or because the head is the base. The text says which.
    Nothing(&'a str),
    /// The base could not be had. The text says why.
    Lost(&'a str),
}

/// The result of comparing two revisions.
#[derive(Clone, Debug)]
pub struct Selection {
    /// How well the changes were understood.
    pub outcome: Outcome,
    /// Why the outcome is unknown, if it is.
    pub unknown_cause: Option<Arc<str>>,
    /// The changed inputs that widened the selection.
    pub invalidators: Vec<Invalidator>,
    /// Each target that was asked about, in the order given.
    pub verdicts: Vec<(Target, Verdict)>,
    /// By id, the configurations in which a target is affected, if any are declared.
    pub configurations: BTreeMap<TargetId, Vec<Arc<str>>>,
    /// The affected targets that no change reaches in the configuration in use.
    pub only_other_branches: BTreeSet<TargetId>,
}

impl Selection {
    /// What a cache says about the targets of [`Probe::graph`].
    pub fn of_probe(probe: &Probe, snapshot: &Snapshot) -> Self {
        let verdict =
            |(id, verdict): (TargetId, Verdict)| Some((snapshot.target(&id)?.clone(), verdict));
        Self {
            outcome: probe.outcome(),
            unknown_cause: probe.evidence_lost.as_ref().map(|lost| lost.cause.as_str().into()),
            invalidators: Vec::new(),
            verdicts: probe.verdicts().filter_map(verdict).collect(),
            configurations: BTreeMap::new(),
            only_other_branches: BTreeSet::new(),
        }
    }

    /// The affected targets, with their reasons.
    pub fn affected(&self) -> impl Iterator<Item = (&Target, &[Reason])> {
        self.verdicts.iter().filter_map(|(target, verdict)| match verdict {
            Verdict::Affected(reasons) => Some((target, &reasons[..])),
            Verdict::Unaffected(_) => None,
        })
    }
}

/// Judges `targets` of the head, giving at most `max_reasons` reasons for each.
pub fn select(
    head: &Snapshot,
    baseline: Baseline<'_>,
    targets: &[&Target],
    max_reasons: usize,
) -> Selection {
    let selection = match baseline {
        Baseline::Snapshot(base) if base.identity == head.identity => {
            return compare(base, head, targets, max_reasons.max(1));
        }
        Baseline::Snapshot(_) => unknown(targets, "the base was modelled with other settings"),
        Baseline::Lost(cause) => unknown(targets, cause),
        Baseline::Nothing(why) => everything(targets, Outcome::Mapped, &Reason::All(why.into())),
    };
    Selection { configurations: configurations(head, targets, |_| true), ..selection }
}

fn configurations(
    head: &Snapshot,
    targets: &[&Target],
    is_affected: impl Fn(NodeId) -> bool,
) -> BTreeMap<TargetId, Vec<Arc<str>>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for target in targets {
        for edge in &head.nodes()[target.node].edges {
            if let EdgeKind::Configuration(name) = &edge.kind
                && is_affected(edge.to)
            {
                found.entry(target.id.clone()).or_default().push(name.clone());
            }
        }
    }
    found
}

fn unknown(targets: &[&Target], cause: &str) -> Selection {
    let selection = everything(targets, Outcome::Unknown, &Reason::Unknown(cause.into()));
    Selection { unknown_cause: Some(cause.into()), ..selection }
}

fn everything(targets: &[&Target], outcome: Outcome, reason: &Reason) -> Selection {
    let affected = |&target: &&Target| (target.clone(), Verdict::Affected(vec![reason.clone()]));
    let verdicts = targets.iter().map(affected).collect();
    Selection {
        outcome,
        unknown_cause: None,
        invalidators: Vec::new(),
        verdicts,
        configurations: BTreeMap::new(),
        only_other_branches: BTreeSet::new(),
    }
}

fn compare(base: &Snapshot, head: &Snapshot, targets: &[&Target], max_reasons: usize) -> Selection {
    let invalidators = changed_invalidators(base, head);
    let global: Vec<&Invalidator> = invalidators
        .iter()
        .filter(|invalidator| invalidator.boundary == Boundary::All)
        .take(max_reasons)
        .collect();
    let explainer = Explainer::new(base, head, max_reasons);
    // The verdict rests on the digests alone. Reasons only describe it.
    let is_unchanged = |node: NodeId| {
        let is_same = |old| base.digest(old) == head.digest(node) && base.unmodelled(old).is_none();
        let old = base.find(&head.nodes()[node].key);
        old.is_some_and(is_same) && head.unmodelled(node).is_none() && global.is_empty()
    };
    let judge = |target: &Target| {
        if is_unchanged(target.node) {
            return Verdict::Unaffected(Unaffected::same_as_base(target));
        }
        let old = base.find(&head.nodes()[target.node].key);
        let at_base = || Some(format!("at the base, {}", base.unmodelled(old?)?));
        let unmodelled = head.unmodelled(target.node).map(str::to_owned).or_else(at_base);
        let mut reasons = match old {
            Some(_) => explainer.traces(target.node).map(Reason::InputChanged).collect(),
            None => vec![Reason::NewTarget],
        };
        reasons.extend(global.iter().map(|&invalidator| Reason::Invalidator(invalidator.clone())));
        reasons.extend(unmodelled.map(Reason::Unmodelled));
        Verdict::Affected(reasons)
    };
    let verdicts = targets.iter().map(|&target| (target.clone(), judge(target))).collect();
    let outcome = if invalidators.is_empty() { Outcome::Mapped } else { Outcome::Broadened };
    let configurations = configurations(head, targets, |node| !is_unchanged(node));
    let is_only_other_branch = |target: &&&Target| {
        let old = base.find(&head.nodes()[target.node].key).and_then(|old| base.taken_digest(old));
        global.is_empty()
            && !is_unchanged(target.node)
            && old.is_some()
            && old == head.taken_digest(target.node)
    };
    let only_other_branches =
        targets.iter().filter(is_only_other_branch).map(|target| target.id.clone()).collect();
    Selection {
        outcome,
        unknown_cause: None,
        invalidators,
        verdicts,
        configurations,
        only_other_branches,
    }
}

/// The inputs that widen a comparison of the two snapshots.
pub fn changed_invalidators(base: &Snapshot, head: &Snapshot) -> Vec<Invalidator> {
    let counterpart = |invalidator: &Invalidator, side: &Snapshot| {
        let invalidators = side.invalidators();
        let found = invalidators.binary_search_by(|other| other.key().cmp(&invalidator.key()));
        found.ok().map(|at| invalidators[at].digest)
    };
    // A file that only gained or lost an owner is no change.
    let file_changed = |invalidator: &Invalidator| {
        base.tree.get(&invalidator.path) != head.tree.get(&invalidator.path)
    };
    let in_head =
        head.invalidators().iter().filter(|invalidator| match counterpart(invalidator, base) {
            Some(digest) => digest != invalidator.digest,
            None => file_changed(invalidator),
        });
    let only_in_base = base.invalidators().iter().filter(|invalidator| {
        counterpart(invalidator, head).is_none() && file_changed(invalidator)
    });
    in_head.chain(only_in_base).cloned().collect()
}
