//! What a build system knows about one revision: a graph of inputs.

use std::sync::Arc;

use foldhash::HashMap;

use crate::merkle::{self, Sealed};
use crate::{Digest, Edge, External, Gate, Link, Node, NodeId, PlacedUnit, RepoPath, Tree, Watch};

/// Something whose tests can be run or skipped.
#[derive(Clone, Debug)]
pub struct Target {
    /// A Cargo package name or a Bazel label.
    pub id: Arc<str>,
    /// The node that reaches all of its inputs.
    pub node: NodeId,
}

/// A [`Snapshot`] under construction.
#[derive(Debug, Default)]
pub struct Draft {
    nodes: Vec<Node>,
    by_key: HashMap<Arc<str>, NodeId>,
    /// The things that can be selected.
    pub targets: Vec<Target>,
    /// The units that config defines.
    pub units: Vec<PlacedUnit>,
    /// The binaries that can be compiled as gates.
    pub gates: Vec<Gate>,
    /// Inputs that only fingerprints cover, each of one node or else of every target.
    pub externals: Vec<(Option<NodeId>, External)>,
    /// The inputs that widen.
    pub watches: Vec<Watch>,
    /// Inputs that git does not track, such as an ignored lockfile. They have no base, so
    /// `unchanged` does not cover them.
    pub unversioned: Vec<RepoPath>,
    /// What the user should know about the model's limits on this revision.
    pub notes: Vec<String>,
    /// Whether facts alone can define a target. If not, one with no files is taken for a mistake.
    pub facts_suffice: bool,
}

impl Draft {
    /// The node with this key, and whether this call created it.
    pub fn node(&mut self, key: &str) -> (NodeId, bool) {
        if let Some(&node) = self.by_key.get(key) {
            return (node, false);
        }
        let key: Arc<str> = key.into();
        self.by_key.insert(key.clone(), self.nodes.len());
        self.nodes.push(Node { key, ..Node::default() });
        (self.nodes.len() - 1, true)
    }

    /// Makes `from` depend on `to`.
    pub fn link(&mut self, from: NodeId, to: NodeId, link: Link) {
        self.nodes[from].edges.push(Edge { to, link });
    }

    /// The nodes so far.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Computes every digest. Only snapshots of equal `identity` can be compared.
    pub fn seal(mut self, identity: Digest, tree: Arc<Tree>) -> Snapshot {
        for node in &mut self.nodes {
            node.files.sort_unstable();
            node.files.dedup();
            node.facts.sort();
            // Stable, so that the first reason given for an edge is the one shown. Narrowing goes
            // by that reason, so one that keeps more comes first.
            node.edges.sort_by_key(|edge| match edge.link {
                Link::BuildDependency | Link::Assumed(_) => (edge.to, 0),
                Link::Roams(_) => (edge.to, 2),
                _ => (edge.to, 1),
            });
            node.edges.dedup_by_key(|edge| edge.to);
        }
        self.targets.sort_by(|a, b| a.id.cmp(&b.id));
        self.watches.sort_by(|a, b| a.key().cmp(&b.key()));
        self.watches.dedup_by(|a, b| a.key() == b.key());
        self.unversioned.sort();
        self.unversioned.dedup();
        let sealed = merkle::seal(&self.nodes, &tree);
        Snapshot { identity, tree, graph: self, sealed }
    }
}

impl std::ops::Index<NodeId> for Draft {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node]
    }
}

impl std::ops::IndexMut<NodeId> for Draft {
    fn index_mut(&mut self, node: NodeId) -> &mut Node {
        &mut self.nodes[node]
    }
}

/// The input graph of one revision, with a Merkle digest for each node.
#[derive(Debug)]
pub struct Snapshot {
    pub(crate) identity: Digest,
    pub(crate) tree: Arc<Tree>,
    pub(crate) graph: Draft,
    pub(crate) sealed: Vec<Sealed>,
}

impl Snapshot {
    /// The files that [`Node::files`] index.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// Every node; the index is its [`NodeId`].
    pub fn nodes(&self) -> &[Node] {
        &self.graph.nodes
    }

    /// The node with this key.
    pub fn find(&self, key: &str) -> Option<NodeId> {
        self.graph.by_key.get(key).copied()
    }

    /// Every target, sorted by id.
    pub fn targets(&self) -> &[Target] {
        &self.graph.targets
    }

    /// The target with this id.
    pub fn target(&self, id: &str) -> Option<&Target> {
        let targets = self.targets();
        targets.binary_search_by(|target| (*target.id).cmp(id)).ok().map(|at| &targets[at])
    }

    /// The units that config defines.
    pub fn units(&self) -> &[PlacedUnit] {
        &self.graph.units
    }

    /// The binaries that can be compiled as gates.
    pub fn gates(&self) -> &[Gate] {
        &self.graph.gates
    }

    /// The digest of everything that a node reaches.
    pub fn digest(&self, node: NodeId) -> Digest {
        self.sealed[node].digest
    }

    /// The digest of a node's own inputs, and of which nodes it has edges to.
    pub fn own_digest(&self, node: NodeId) -> Digest {
        self.sealed[node].local
    }

    /// A gap that a node reaches, if there is one.
    pub fn gap(&self, node: NodeId) -> Option<&str> {
        self.graph.nodes[self.sealed[node].gap?].gap.as_deref()
    }

    /// The inputs that git does not track.
    pub fn unversioned(&self) -> &[RepoPath] {
        &self.graph.unversioned
    }

    /// The inputs that widen.
    pub fn watches(&self) -> &[Watch] {
        &self.graph.watches
    }

    /// The inputs that only fingerprints cover, each of one node or else of every target.
    pub fn externals(&self) -> &[(Option<NodeId>, External)] {
        &self.graph.externals
    }

    /// The model's limits on this revision.
    pub fn notes(&self) -> &[String] {
        &self.graph.notes
    }

    /// The nodes that `roots` reach, themselves included, nearest first.
    pub fn reachable(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        self.reachable_by(roots, |_| true)
    }

    /// The same, by only some edges.
    pub fn reachable_by(
        &self,
        roots: impl IntoIterator<Item = NodeId>,
        is_followed: impl Fn(&Link) -> bool,
    ) -> Vec<NodeId> {
        let mut seen = vec![false; self.nodes().len()];
        let mut unseen = |node: &NodeId| !std::mem::replace(&mut seen[*node], true);
        let mut found: Vec<NodeId> = roots.into_iter().filter(&mut unseen).collect();
        let mut next = 0;
        while let Some(&node) = found.get(next) {
            let edges = self.nodes()[node].edges.iter().filter(|edge| is_followed(&edge.link));
            found.extend(edges.map(|edge| edge.to).filter(&mut unseen));
            next += 1;
        }
        found
    }
}
