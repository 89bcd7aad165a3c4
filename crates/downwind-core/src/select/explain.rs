//! From a changed digest back to the inputs that changed it.

use std::collections::HashSet;
use std::collections::VecDeque;
use std::sync::Arc;

use downwind_schema::path::RepoPath;

use crate::graph::Edge;
use crate::graph::{EdgeKind, Node, NodeId, Snapshot};
use crate::repo::{Difference, differences};

/// One input that differs from the base.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The file.
    pub path: RepoPath,
    /// How it differs.
    pub difference: Difference,
    /// The part that differs, where the file is compared by meaning.
    pub detail: Option<Arc<str>>,
}

/// One edge on the way from a target to a change.
#[derive(Clone, Debug)]
pub struct Hop {
    /// Why the edge exists.
    pub kind: EdgeKind,
    /// The package that it leads to, unless it leads to plain files.
    pub label: Option<Arc<str>>,
    /// The file or folder that defines the node it leads to.
    pub origin: RepoPath,
}

/// A changed input, and the way to it from a target.
#[derive(Clone, Debug)]
pub struct ChangeTrace {
    /// The input.
    pub change: Change,
    // Shared with the traces of the targets on the way, so that all traces take linear space.
    route: Option<Arc<Route>>,
}

#[derive(Debug)]
struct Route {
    hop: Hop,
    rest: Option<Arc<Route>>,
}

/// Unlinks in a loop, since a route can be as long as the graph is deep.
impl Drop for Route {
    fn drop(&mut self) {
        let mut rest = self.rest.take();
        while let Some(mut route) = rest.and_then(Arc::into_inner) {
            rest = route.rest.take();
        }
    }
}

impl ChangeTrace {
    /// Of a change to an input of the target itself.
    pub(super) fn direct(change: Change) -> Self {
        Self { change, route: None }
    }

    /// The trace as seen from one hop further away.
    pub(super) fn behind(&self, hop: Hop) -> Self {
        let route = Route { hop, rest: self.route.clone() };
        Self { change: self.change.clone(), route: Some(Arc::new(route)) }
    }

    /// The trace with other names for the packages on its way.
    #[must_use]
    pub fn renamed(&self, rename: impl Fn(&str) -> String) -> Self {
        let hops: Vec<&Hop> = self.hops().collect();
        hops.into_iter().rev().fold(Self::direct(self.change.clone()), |trace, hop| {
            let label = hop.label.as_deref().map(|label| rename(label).into());
            trace.behind(Hop { label, ..hop.clone() })
        })
    }

    /// The edges from the target to the input.
    pub fn hops(&self) -> impl Iterator<Item = &Hop> {
        std::iter::successors(self.route.as_deref(), |route| route.rest.as_deref())
            .map(|route| &route.hop)
    }

    /// The first edge on the way that rests on a guess.
    pub fn guess(&self) -> Option<&EdgeKind> {
        self.hops().map(|hop| &hop.kind).find(|kind| kind.is_guess())
    }

    /// The packages between the target `id` and the input, nearest first.
    pub fn via(&self, id: &str) -> Vec<&str> {
        let labels = self.hops().filter_map(|hop| hop.label.as_deref());
        let mut via: Vec<&str> = labels.filter(|label| *label != id).collect();
        via.dedup();
        via
    }
}

/// Holds the nearest few changes of every node.
pub(crate) struct Explainer {
    traces: Vec<Vec<ChangeTrace>>,
}

impl Explainer {
    /// Spreads each change to its dependents, breadth first. A node takes at most `limit`, which
    /// keeps the work linear in the size of the graph.
    pub(crate) fn new(base: &Snapshot, head: &Snapshot, limit: usize) -> Self {
        let nodes = head.nodes();
        let mut dependents = vec![Vec::new(); nodes.len()];
        let mut queue = VecDeque::new();
        for (id, node) in nodes.iter().enumerate() {
            // A new node is reported once, where the edge to it appears.
            let Some(old) = base.find(&node.key) else { continue };
            if base.digest(old) == head.digest(id) {
                continue;
            }
            for edge in &node.edges {
                dependents[edge.to].push((id, &edge.kind));
            }
            if base.digests[old].own != head.digests[id].own {
                let own = own_changes(base, &base.nodes()[old], head, node);
                queue.extend(own.into_iter().take(limit).map(|trace| (id, trace)));
            }
        }
        let mut traces: Vec<Vec<ChangeTrace>> = vec![Vec::new(); nodes.len()];
        // A real dependency says more than a widened one, so those wait until nothing else is left.
        let mut widened = VecDeque::new();
        while let Some((id, trace)) = queue.pop_front().or_else(|| widened.pop_front()) {
            let held = &traces[id];
            if held.len() >= limit || held.iter().any(|other| other.change == trace.change) {
                continue;
            }
            for &(dependent, kind) in &dependents[id] {
                if traces[dependent].len() < limit {
                    let next = (dependent, extended(&trace, kind, &nodes[id]));
                    match kind {
                        EdgeKind::Part => queue.push_front(next),
                        EdgeKind::Folder(_) | EdgeKind::OtherBranch => widened.push_back(next),
                        _ => queue.push_back(next),
                    }
                }
            }
            traces[id].push(trace);
        }
        Self { traces }
    }

    pub(crate) fn traces(&self, node: NodeId) -> impl Iterator<Item = ChangeTrace> {
        self.traces[node].iter().cloned()
    }
}

/// The trace as seen from a node that has an edge `kind` to `node`.
fn extended(trace: &ChangeTrace, kind: &EdgeKind, node: &Node) -> ChangeTrace {
    trace.behind(Hop { kind: kind.clone(), label: node.label.clone(), origin: node.origin.clone() })
}

/// The files, facts and edges in which two versions of one node differ.
fn own_changes(base: &Snapshot, old: &Node, head: &Snapshot, new: &Node) -> Vec<ChangeTrace> {
    let trace = |path: &RepoPath, difference, detail: Option<&Arc<str>>| ChangeTrace {
        change: Change { path: path.clone(), difference, detail: detail.cloned() },
        route: None,
    };
    let old_files = old.files.iter().map(|&file| &base.tree[file]);
    let new_files = new.files.iter().map(|&file| &head.tree[file]);
    let mut found: Vec<ChangeTrace> = differences(old_files, new_files)
        .into_iter()
        .map(|(path, difference)| trace(path, difference, None))
        .collect();

    for (node, other, difference) in
        [(new, old, Difference::Added), (old, new, Difference::Removed)]
    {
        for fact in &node.facts {
            match other.facts.iter().find(|other| other.name == fact.name) {
                None => found.push(trace(&fact.path, difference, Some(&fact.name))),
                Some(other) if other.digest != fact.digest && difference == Difference::Added => {
                    found.push(trace(&fact.path, Difference::Modified, Some(&fact.name)));
                }
                Some(_) => {}
            }
        }
    }
    // A node that could not be modelled may lack any edge, so those tell nothing.
    if old.unmodelled.is_some() || new.unmodelled.is_some() {
        return found;
    }
    let gained = edges_only_in(head, new, base, old);
    let lost = edges_only_in(base, old, head, new);
    let labels = |edges: &[(&Edge, &Node)]| -> HashSet<Arc<str>> {
        edges.iter().filter_map(|(_, to)| to.label.clone()).collect()
    };
    let reconfigured = &labels(&gained) & &labels(&lost);
    let is_reconfigured =
        |to: &Node| to.label.as_ref().is_some_and(|label| reconfigured.contains(label));
    for (edges, difference) in [(&gained, Difference::Added), (&lost, Difference::Removed)] {
        for (edge, to) in edges.iter().filter(|(_, to)| !is_reconfigured(to)) {
            let gained_or_lost = trace(&to.origin, difference, to.label.as_ref());
            found.push(match edge.kind {
                EdgeKind::OtherBranch => extended(
                    &trace(&to.origin, Difference::Modified, to.label.as_ref()),
                    &edge.kind,
                    to,
                ),
                _ if to.label.is_none() => extended(&gained_or_lost, &edge.kind, to),
                _ => gained_or_lost,
            });
        }
    }
    // An edge to the same package in another configuration is most often a result of the changes above.
    if found.is_empty() {
        let moved = gained.iter().filter(|(_, to)| is_reconfigured(to));
        found.extend(
            moved.map(|(_, to)| trace(&to.origin, Difference::Modified, to.label.as_ref())),
        );
    }
    found
}

/// The edges of `node` that `other`, its version on the other side, lacks. Each has the node that it leads to.
fn edges_only_in<'s>(
    side: &'s Snapshot,
    node: &'s Node,
    other_side: &Snapshot,
    other: &Node,
) -> Vec<(&'s Edge, &'s Node)> {
    let is_kept = |to: &Node| {
        other_side.find(&to.key).is_some_and(|counterpart| {
            other.edges.binary_search_by_key(&counterpart, |edge| edge.to).is_ok()
        })
    };
    let edges = node.edges.iter().map(|edge| (edge, &side.nodes()[edge.to]));
    edges.filter(|(_, to)| !is_kept(to)).collect()
}
