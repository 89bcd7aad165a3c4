//! Which checks a change touches, by what their steps were seen to use.

use std::sync::Arc;

use downwind_schema::path::RepoPath;
use downwind_schema::steps::{Input, InputKind, Look, Place, StepId};
use foldhash::HashMap;

use super::explain::{Change, ChangeTrace, Hop};
use super::verdict::{Reason, Unaffected, Verdict};
use crate::graph::{EdgeKind, Snapshot, Target};
use crate::repo::{Difference, Tree};
use crate::step::{Step, StepGraph};

/// The inputs that differ between two revisions, each with the change behind that.
#[derive(Default)]
pub struct Changes {
    in_checkout: HashMap<Input, Change>,
    of_repository: Vec<(Input, Change)>,
    /// By the keys of nodes.
    of_nodes: HashMap<Arc<str>, Change>,
}

/// The nearest few changes to what each step uses, itself or through the steps before it.
pub struct StepChanges(HashMap<StepId, Vec<ChangeTrace>>);

impl Changes {
    /// Those of the files. `is_same_commit` says whether one commit is checked out on both sides.
    pub fn between(base: &Tree, head: &Tree, is_same_commit: bool) -> Self {
        let mut changes = Self::default();
        let mut first = None;
        for (path, difference) in head.changes_since(base) {
            let change = Change { path: path.clone(), difference, detail: None };
            let is_same_kind = difference == Difference::Modified
                && [base, head]
                    .map(|tree| {
                        tree.get(path).filter(|entry| entry.is_file()).map(|entry| entry.mode)
                    })
                    .array_windows()
                    .all(|[old, new]| old.is_some() && old == new);
            if is_same_kind {
                changes.add(path, &[Look::Content], &change);
            } else {
                changes.add_new_kind(path, [base, head], &change);
            }
            first.get_or_insert(change);
        }

        let state = |name: &str| Input::from(InputKind::Repository(name.into()));
        changes.of_repository.extend(first.map(|change| (state(Input::INDEX), change)));
        if !is_same_commit {
            let detail = Some("the commit".into());
            let change =
                Change { path: RepoPath::new(".git"), difference: Difference::Modified, detail };
            changes.of_repository.push((state(Input::COMMIT), change));
        }
        changes
    }

    /// Those of an edit to one file.
    pub fn of_edit(path: &RepoPath) -> Self {
        let mut changes = Self::default();
        changes.add(
            path,
            &[Look::Content],
            &Change { path: path.clone(), difference: Difference::Modified, detail: None },
        );
        changes
    }

    /// Adds the nodes that differ between two graphs.
    #[must_use]
    pub fn with_nodes(mut self, base: &Snapshot, head: &Snapshot) -> Self {
        for (id, node) in head.nodes().iter().enumerate() {
            if base.find(&node.key).is_none_or(|old| base.digest(old) != head.digest(id)) {
                let detail =
                    node.label.as_ref().map(|label| format!("how {label} is built").into());
                let change =
                    Change { path: node.origin.clone(), difference: Difference::Modified, detail };
                self.of_nodes.insert(node.key.clone(), change);
            }
        }
        self
    }

    fn add(&mut self, path: &RepoPath, looks: &[Look], change: &Change) {
        for &look in looks {
            let input = Input::path(Place::Checkout, look, path.as_bytes());
            self.in_checkout.entry(input).or_insert_with(|| change.clone());
        }
    }

    /// A file that comes or goes may take folders with it, and shows in the listing above them.
    fn add_new_kind(&mut self, file: &RepoPath, trees: [&Tree; 2], change: &Change) {
        for path in file.ancestors() {
            let is_in_both =
                path.is_root() || trees.iter().all(|tree| !tree.below(&path).is_empty());
            if is_in_both {
                return self.add(&path, &[Look::Entries], change);
            }
            self.add(&path, &[Look::Kind, Look::Content, Look::Entries], change);
        }
    }

    fn of_step<'c>(&'c self, step: &'c Step) -> impl Iterator<Item = &'c Change> {
        let files = step.own.states().keys().filter_map(|input| self.in_checkout.get(input));
        let is_used = |(input, _): &&(Input, Change)| step.shared.states().contains_key(input);
        let of_repository = self.of_repository.iter().filter(is_used).map(|(_, change)| change);
        files.chain(of_repository).chain(step.nodes.iter().filter_map(|key| self.of_nodes.get(key)))
    }
}

impl StepChanges {
    /// Each step gets at most `limit`, which keeps the work linear in the size of the graph.
    pub fn new(steps: &StepGraph, changes: &Changes, limit: usize) -> Self {
        let mut traces: HashMap<StepId, Vec<ChangeTrace>> = HashMap::default();
        for (id, step) in steps.in_order() {
            let own = changes.of_step(step).cloned().map(ChangeTrace::direct);
            let inherited = step.after.iter().flat_map(|earlier| {
                let of_earlier = traces.get(earlier).into_iter().flatten();
                of_earlier.map(move |trace| seen_from(id, earlier, trace))
            });
            let mut nearest: Vec<ChangeTrace> = Vec::new();
            for trace in own.chain(inherited) {
                if nearest.len() >= limit.max(1) {
                    break;
                } else if nearest.iter().all(|known| known.change != trace.change) {
                    nearest.push(trace);
                }
            }
            if !nearest.is_empty() {
                traces.insert(id.clone(), nearest);
            }
        }
        Self(traces)
    }

    /// Whether a change reaches a step.
    pub fn touch(&self, step: &StepId) -> bool {
        self.0.contains_key(step)
    }

    /// The verdict on the check that a step runs, given the one that declared inputs give its target.
    /// It is true only if the records are those of the step as it is now.
    pub fn verdict(&self, step: &StepId, target: &Target, declared: &Verdict) -> Verdict {
        let mut reasons = declared.reasons().to_vec();
        for trace in self.0.get(step).into_iter().flatten() {
            // The declared reasons tell in more detail how a manifest has changed.
            if !declared.is_affected() || trace.change.detail.is_none() {
                reasons.push(Reason::InputChanged(trace.clone()));
            }
        }
        if declared.is_affected() || !reasons.is_empty() {
            Verdict::Affected(reasons)
        } else {
            Verdict::Unaffected(Unaffected::same_as_base(target))
        }
    }
}

fn seen_from(step: &StepId, earlier: &StepId, trace: &ChangeTrace) -> ChangeTrace {
    if step.group() == earlier.group() || earlier.group() == StepId::OTHERS {
        return trace.clone();
    }
    trace.behind(Hop {
        kind: EdgeKind::Used,
        label: Some(earlier.group().into()),
        origin: RepoPath::root(),
    })
}
