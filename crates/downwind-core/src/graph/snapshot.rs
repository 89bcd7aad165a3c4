//! What a build system knows about one revision: a graph of inputs.

use std::sync::Arc;

use downwind_schema::digest::Digest;
use downwind_schema::path::RepoPath;
use foldhash::HashMap;

use super::compile_check::CompileCheck;
use super::external::External;
use super::invalidator::Invalidator;
use super::merkle::Branches;
use super::merkle::{self, NodeDigests};
use super::node::{Edge, EdgeKind, Node, NodeId};
use super::target::Target;
use super::unit::{PlacedTask, PlacedUnit};
use crate::repo::{FileId, Tree};

/// A [`Snapshot`] under construction.
#[derive(Debug, Default)]
pub struct SnapshotBuilder {
    nodes: Vec<Node>,
    by_key: HashMap<Arc<str>, NodeId>,
    /// Names the rules and settings that it is made by. Only snapshots with the same can be compared.
    pub identity: Digest,
    /// The files that the build system can say nothing about. A change to one selects everything,
    /// unless config accounts for it.
    pub unowned_files: Vec<FileId>,
    /// The things that can be selected.
    pub targets: Vec<Target>,
    /// The units that config defines.
    pub units: Vec<PlacedUnit>,
    /// The tasks that the run has been asked for.
    pub tasks: Vec<PlacedTask>,
    /// The binaries that are compiled by themselves.
    pub compile_checks: Vec<CompileCheck>,
    /// Inputs that only fingerprints cover, each of one node or else of every target.
    pub externals: Vec<(Option<NodeId>, External)>,
    /// The inputs whose change widens the selection.
    pub invalidators: Vec<Invalidator>,
    /// Inputs that git does not track, such as an ignored lockfile. They have no base, so
    /// `unchanged` does not cover them.
    pub unversioned: Vec<RepoPath>,
    /// What the user should know about the model's limits on this revision.
    pub notes: Vec<String>,
    /// Whether facts alone can define a target. If not, one with no files is taken for a mistake.
    pub facts_suffice: bool,
}

impl SnapshotBuilder {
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
    pub fn link(&mut self, from: NodeId, to: NodeId, kind: EdgeKind) {
        self.nodes[from].edges.push(Edge { to, kind });
    }

    /// The nodes so far.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Computes every digest.
    pub fn build(mut self, tree: Arc<Tree>) -> Snapshot {
        for node in &mut self.nodes {
            node.files.sort_unstable();
            node.files.dedup();
            node.facts.sort();
            // Stable, so that the first reason given for an edge is the one shown. A guess at a
            // folder says least.
            node.edges.sort_by_key(|edge| (edge.to, matches!(edge.kind, EdgeKind::Folder(_))));
            node.edges.dedup_by_key(|edge| edge.to);
        }
        self.targets.sort_by(|a, b| a.id.cmp(&b.id));
        self.invalidators.sort_by(|a, b| a.key().cmp(&b.key()));
        self.invalidators.dedup_by(|a, b| a.key() == b.key());
        self.unversioned.sort();
        self.unversioned.dedup();
        let digests = merkle::digests_of(&self.nodes, &tree, Branches::All);
        let mut edges = self.nodes.iter().flat_map(|node| &node.edges);
        let has_other_branches = edges.any(|edge| edge.kind == EdgeKind::OtherBranch);
        let taken_digests =
            has_other_branches.then(|| merkle::digests_of(&self.nodes, &tree, Branches::Taken));
        Snapshot { identity: self.identity, tree, graph: self, digests, taken_digests }
    }
}

impl std::ops::Index<NodeId> for SnapshotBuilder {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node]
    }
}

impl std::ops::IndexMut<NodeId> for SnapshotBuilder {
    fn index_mut(&mut self, node: NodeId) -> &mut Node {
        &mut self.nodes[node]
    }
}

/// The input graph of one revision, with a Merkle digest for each node.
#[derive(Debug)]
pub struct Snapshot {
    pub(crate) identity: Digest,
    pub(crate) tree: Arc<Tree>,
    pub(crate) graph: SnapshotBuilder,
    pub(crate) digests: Vec<NodeDigests>,
    /// The same without the branches that are not taken, if there are any.
    taken_digests: Option<Vec<NodeDigests>>,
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

    /// The tasks that the run has been asked for.
    pub fn tasks(&self) -> &[PlacedTask] {
        &self.graph.tasks
    }

    /// The binaries that are compiled by themselves.
    pub fn compile_checks(&self) -> &[CompileCheck] {
        &self.graph.compile_checks
    }

    /// The digest of everything that a node reaches.
    pub fn digest(&self, node: NodeId) -> Digest {
        self.digests[node].digest
    }

    /// The digest of a node's own inputs, and of which nodes it has edges to.
    pub fn own_digest(&self, node: NodeId) -> Digest {
        self.digests[node].own
    }

    /// An input of a node that could not be modelled, if there is one.
    pub fn unmodelled(&self, node: NodeId) -> Option<&str> {
        self.graph.nodes[self.digests[node].unmodelled?].unmodelled.as_deref()
    }

    /// The digest of what a node reaches in the configuration in use. `None` if some of that could
    /// not be modelled.
    pub(crate) fn taken_digest(&self, node: NodeId) -> Option<Digest> {
        let digests = self.taken_digests.as_ref().unwrap_or(&self.digests)[node];
        digests.unmodelled.is_none().then_some(digests.digest)
    }

    /// The inputs that git does not track.
    pub fn unversioned(&self) -> &[RepoPath] {
        &self.graph.unversioned
    }

    /// The inputs whose change widens the selection.
    pub fn invalidators(&self) -> &[Invalidator] {
        &self.graph.invalidators
    }

    /// The inputs that only fingerprints cover, each of one node or else of every target.
    pub fn externals(&self) -> &[(Option<NodeId>, External)] {
        &self.graph.externals
    }

    /// Whether a node that `is_reader` accepts is known to read a variable.
    pub fn is_variable_of(&self, name: &str, is_reader: &dyn Fn(NodeId) -> bool) -> bool {
        self.externals().iter().any(|(reader, external)| {
            matches!(external, External::Variable(pattern) if External::names(pattern, name))
                && reader.is_none_or(is_reader)
        })
    }

    /// The pattern of each variable that any node reads, perhaps repeated.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.graph.externals.iter().filter_map(|(_, external)| match external {
            External::Variable(pattern) => Some(&**pattern),
            _ => None,
        })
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
        is_followed: impl Fn(&EdgeKind) -> bool,
    ) -> Vec<NodeId> {
        let mut seen = vec![false; self.nodes().len()];
        let mut unseen = |node: &NodeId| !std::mem::replace(&mut seen[*node], true);
        let mut found: Vec<NodeId> = roots.into_iter().filter(&mut unseen).collect();
        let mut next = 0;
        while let Some(&node) = found.get(next) {
            let edges = self.nodes()[node].edges.iter().filter(|edge| is_followed(&edge.kind));
            found.extend(edges.map(|edge| edge.to).filter(&mut unseen));
            next += 1;
        }
        found
    }
}
