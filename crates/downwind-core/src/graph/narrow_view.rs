//! The graph without the folders that stand for paths which tests compute as they run.
//!
//! What such a test really read can take their place. A build script or a macro is never traced,
//! so for code that either can call, the folders stay.

use downwind_schema::digest::{Digest, Encoder};

use super::node::{Edge, EdgeKind, NodeId};
use super::snapshot::Snapshot;

/// A node, and whether its code can run during the build.
pub(crate) type NarrowNode = (NodeId, bool);

impl Snapshot {
    pub(crate) fn narrow_edges(
        &self,
        (node, in_build): NarrowNode,
    ) -> impl Iterator<Item = (&Edge, NarrowNode)> {
        let node = &self.nodes()[node];
        let in_build = in_build || node.runs_in_build;
        let kept = node
            .edges
            .iter()
            .filter(move |edge| in_build || !matches!(edge.kind, EdgeKind::FolderAtRun(_)));
        kept.map(move |edge| {
            let leads_to_build =
                matches!(edge.kind, EdgeKind::BuildDependency | EdgeKind::Assumed(_));
            (edge, (edge.to, in_build || leads_to_build))
        })
    }

    /// The nodes that `root` reaches in the narrow graph, by the edges that `is_followed` accepts.
    pub fn narrowly_reachable(
        &self,
        root: NodeId,
        is_followed: impl Fn(&EdgeKind) -> bool,
    ) -> Vec<NodeId> {
        let mut seen = vec![[false; 2]; self.nodes().len()];
        let mut pending = vec![(root, false)];
        while let Some(state @ (node, in_build)) = pending.pop() {
            if !std::mem::replace(&mut seen[node][usize::from(in_build)], true) {
                let edges = self.narrow_edges(state).filter(|(edge, _)| is_followed(&edge.kind));
                pending.extend(edges.map(|(_, next)| next));
            }
        }
        (0..seen.len()).filter(|&node| seen[node].contains(&true)).collect()
    }

    /// The digest of a node in the narrow graph, if that graph lacks something which it reaches.
    pub(crate) fn narrow_digest(&self, node: NodeId) -> Option<Digest> {
        let reached = self.narrowly_reachable(node, |_| true);
        if reached.len() == self.reachable([node]).len() {
            return None;
        }
        let mut digests: Vec<_> = reached.into_iter().map(|node| self.own_digest(node)).collect();
        digests.sort_unstable();
        Some(digests.iter().fold(&mut Encoder::new("narrow"), Encoder::digest).finish())
    }
}
