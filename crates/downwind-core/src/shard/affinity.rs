//! An order of nodes in which those that share a build are neighbours.

use crate::graph::{EdgeKind, NodeId, Snapshot};

/// The rank of each node. Every node hangs below its largest dependency, and the order walks the
/// resulting trees, so all that is built on one large dependency comes in one stretch.
pub fn build_order(snapshot: &Snapshot) -> Vec<usize> {
    let count = snapshot.nodes().len();
    let mut children = vec![Vec::new(); count];
    let mut pending = Vec::new();
    for (node, parent) in largest_dependencies(snapshot).into_iter().enumerate().rev() {
        match parent {
            Some(parent) => children[parent].push(node),
            None => pending.push(node),
        }
    }
    let mut ranks = vec![0; count];
    let mut next = 0;
    while let Some(node) = pending.pop() {
        ranks[node] = next;
        next += 1;
        pending.append(&mut children[node]);
    }
    ranks
}

/// A node's size counts a dependency once for each way to it, which needs no set of nodes.
fn largest_dependencies(snapshot: &Snapshot) -> Vec<Option<NodeId>> {
    let nodes = snapshot.nodes();
    let built_from = |node: NodeId| {
        let is_built = |kind: &EdgeKind| {
            !matches!(kind, EdgeKind::NamedPath(_) | EdgeKind::Folder(_) | EdgeKind::Invalidator(_))
        };
        nodes[node].edges.iter().filter(move |edge| is_built(&edge.kind)).map(|edge| edge.to)
    };
    let mut is_seen = vec![false; nodes.len()];
    let mut parents = vec![None; nodes.len()];
    // A node on a cycle has no size yet when it is met again, and so never becomes a parent.
    let mut sizes: Vec<Option<f64>> = vec![None; nodes.len()];
    let mut pending: Vec<_> = (0..nodes.len()).map(|node| (node, false)).collect();
    while let Some((node, is_return)) = pending.pop() {
        if is_return {
            let known = || built_from(node).filter_map(|to| Some((sizes[to]?, to)));
            parents[node] = known().max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, to)| to);
            let own = 1 + nodes[node].files.len() + nodes[node].facts.len();
            sizes[node] = Some(known().map(|(size, _)| size).sum::<f64>() + own as f64);
        } else if !std::mem::replace(&mut is_seen[node], true) {
            pending.push((node, true));
            pending.extend(built_from(node).filter(|&to| !is_seen[to]).map(|to| (to, false)));
        }
    }
    parents
}
