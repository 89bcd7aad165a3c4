//! The graph of a snapshot, walked backwards.

use downwind_schema::path::RepoPath;
use foldhash::HashSet;

use super::external::External;
use super::invalidator::Boundary;
use super::node::NodeId;
use super::snapshot::Snapshot;

/// For each node, those with an edge to it.
pub struct Dependents<'a> {
    snapshot: &'a Snapshot,
    direct: Vec<Vec<NodeId>>,
}

impl<'a> Dependents<'a> {
    /// Reverses the edges.
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut direct = vec![Vec::new(); snapshot.nodes().len()];
        for (id, node) in snapshot.nodes().iter().enumerate() {
            node.edges.iter().for_each(|edge| direct[edge.to].push(id));
        }
        Self { snapshot, direct }
    }

    /// For each node, whether it reaches one of `nodes`.
    pub fn of(&self, nodes: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        let mut reaches = vec![false; self.direct.len()];
        let mut pending: Vec<_> = nodes.into_iter().collect();
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut reaches[node], true) {
                pending.extend(&self.direct[node]);
            }
        }
        reaches
    }

    /// For each node, whether one of these files is among its inputs.
    pub fn of_files(&self, paths: &[RepoPath]) -> Vec<bool> {
        let graph = &self.snapshot.graph;
        let tree = self.snapshot.tree();
        let paths: HashSet<_> = paths.iter().collect();
        let is_listed =
            |external: &External| matches!(external, External::File(path) if paths.contains(path));
        let owners: Vec<_> = graph
            .externals
            .iter()
            .filter(|(_, external)| is_listed(external))
            .map(|(node, _)| *node)
            .collect();
        let is_global = graph.invalidators.iter().any(|invalidator| {
            invalidator.boundary == Boundary::All && paths.contains(&invalidator.path)
        });
        if is_global || owners.contains(&None) {
            return vec![true; self.direct.len()];
        }
        let readers = self.snapshot.nodes().iter().enumerate().filter(|(_, node)| {
            let files = node.files.iter().map(|&file| &tree[file].path);
            files.chain(node.facts.iter().map(|fact| &fact.path)).any(|path| paths.contains(path))
        });
        self.of(readers.map(|(id, _)| id).chain(owners.into_iter().flatten()))
    }
}
