//! Digests over a graph that may have cycles.

use downwind_schema::digest::{Digest, Encoder};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::node::{Edge, EdgeKind};
use super::node::{Node, NodeId};
use crate::repo::Tree;

/// What the graph yields for one node.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct NodeDigests {
    /// Covers the node's own inputs and which nodes it has edges to.
    pub(crate) own: Digest,
    /// Covers everything that the node reaches.
    pub(crate) digest: Digest,
    /// A node that this one reaches, and that has an input which could not be modelled.
    pub(crate) unmodelled: Option<NodeId>,
}

/// Which edges a digest follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Branches {
    All,
    /// All but those of the kind [`EdgeKind::OtherBranch`].
    Taken,
}

impl Branches {
    fn edges(self, node: &Node) -> impl Iterator<Item = &Edge> {
        node.edges
            .iter()
            .filter(move |edge| self == Self::All || edge.kind != EdgeKind::OtherBranch)
    }
}

/// Nodes on a cycle all reach the same inputs, so they share one digest. No digest depends on the
/// order in which nodes or edges were added.
pub(crate) fn digests_of(nodes: &[Node], tree: &Tree, branches: Branches) -> Vec<NodeDigests> {
    let mut digests: Vec<NodeDigests> = nodes
        .iter()
        .map(|node| NodeDigests {
            own: local_digest(node, nodes, tree, branches),
            ..NodeDigests::default()
        })
        .collect();
    for component in components_leaves_first(nodes, branches) {
        let mut parts = Vec::new();
        let mut unmodelled = None;
        for node in component.iter().map(|index| index.index()) {
            parts.push(digests[node].own);
            unmodelled = unmodelled.or(nodes[node].unmodelled.as_ref().map(|_| node));
            // An edge within the component adds only the digest that stands for "not computed yet".
            for edge in branches.edges(&nodes[node]) {
                parts.push(digests[edge.to].digest);
                unmodelled = unmodelled.or(digests[edge.to].unmodelled);
            }
        }
        parts.sort_unstable();
        let digest = parts.iter().fold(&mut Encoder::new("component"), Encoder::digest).finish();
        for node in component {
            digests[node.index()].digest = digest;
            digests[node.index()].unmodelled = unmodelled;
        }
    }
    digests
}

fn local_digest(node: &Node, nodes: &[Node], tree: &Tree, branches: Branches) -> Digest {
    let mut encoder = Encoder::new("node");
    encoder.bytes(&*node.key).number(node.files.len() as u64);
    for &file in &node.files {
        tree[file].encode(&mut encoder);
    }
    encoder.number(node.facts.len() as u64);
    for fact in &node.facts {
        encoder.bytes(&*fact.name).digest(&fact.digest);
    }
    let mut keys: Vec<&str> = branches.edges(node).map(|edge| &*nodes[edge.to].key).collect();
    keys.sort_unstable();
    encoder.list(&keys).finish()
}

fn components_leaves_first(nodes: &[Node], branches: Branches) -> Vec<Vec<NodeIndex>> {
    let mut graph = DiGraph::<(), ()>::with_capacity(nodes.len(), nodes.len() * 4);
    for _ in nodes {
        graph.add_node(());
    }
    for (from, node) in nodes.iter().enumerate() {
        for edge in branches.edges(node) {
            graph.add_edge(NodeIndex::new(from), NodeIndex::new(edge.to), ());
        }
    }
    // Unlike Tarjan's, this implementation does not recurse, so depth cannot overflow the stack.
    kosaraju_scc(&graph)
}
