//! Targets that recorded reads can show to be unaffected after all.

use downwind_schema::path::RepoPath;
use downwind_schema::reads::Reads;

use super::verdict::{Unaffected, Verdict};
use crate::graph::{EdgeKind, NarrowNode, NodeId, Snapshot, Target};
use crate::repo::Difference;

/// The targets that a change affects only through folders that stand for computed paths.
#[derive(Debug, Default)]
pub struct Narrowable {
    /// For each node of the head.
    is_unchanged: Vec<bool>,
    changes: Vec<(RepoPath, Difference)>,
}

impl Narrowable {
    pub(crate) fn between(base: &Snapshot, head: &Snapshot) -> Self {
        let nodes = head.nodes();
        if !nodes
            .iter()
            .flat_map(|node| &node.edges)
            .any(|edge| matches!(edge.kind, EdgeKind::FolderAtRun(_)))
        {
            return Self::default();
        }
        // Each node stands twice here: as its code runs in tests, and as it runs during the build.
        let position = |(node, in_build): NarrowNode| 2 * node + usize::from(in_build);
        let mut dependents = vec![Vec::new(); 2 * nodes.len()];
        let mut pending = Vec::new();
        for (node, own) in nodes.iter().enumerate() {
            // A node with an input that is not modelled counts as new.
            let old = base
                .find(&own.key)
                .filter(|&old| base.unmodelled(old).or(head.unmodelled(node)).is_none());
            if old.is_some_and(|old| base.digest(old) == head.digest(node)) {
                continue;
            }
            let states = [(node, false), (node, true)];
            if old.is_none_or(|old| base.own_digest(old) != head.own_digest(node)) {
                pending.extend(states.map(position));
            }
            for state in states {
                for (_, next) in head.narrow_edges(state) {
                    dependents[position(next)].push(position(state));
                }
            }
        }
        let mut is_unchanged = vec![true; 2 * nodes.len()];
        while let Some(state) = pending.pop() {
            if std::mem::replace(&mut is_unchanged[state], false) {
                pending.extend(&dependents[state]);
            }
        }
        let changes = head.tree().changes_since(base.tree()).into_iter();
        Self {
            is_unchanged: is_unchanged.into_iter().step_by(2).collect(),
            changes: changes.map(|(path, difference)| (path.clone(), difference)).collect(),
        }
    }

    /// Whether nothing else has changed for a node.
    pub fn includes(&self, node: NodeId) -> bool {
        self.is_unchanged.get(node) == Some(&true)
    }

    /// The verdict on such a target, given what each of its suites is known to read in the head.
    pub fn verdict(&self, target: &Target, suites: &[&Reads]) -> Option<Verdict> {
        let is_read = |(path, difference): &(RepoPath, Difference)| {
            suites
                .iter()
                .any(|reads| reads.are_touched_by(path, *difference != Difference::Modified))
        };
        if !self.includes(target.node) || self.changes.iter().any(is_read) {
            return None;
        }
        Some(Verdict::Unaffected(Unaffected::same_as_base(target)))
    }
}
