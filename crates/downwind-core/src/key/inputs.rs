//! Makes fingerprints. Each starts from the digest that selection uses, and adds all that no
//! revision holds.

use std::collections::{BTreeMap, BTreeSet};

use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;

use super::fingerprint::{IGNORED, Key, NoKeyReason, Parts};
use crate::graph::{
    Boundary, DOWNWIND_CONFIG, Dependents, EdgeKind, External, Invalidator, NodeId, Snapshot,
    UNOWNED_FILE,
};

/// A snapshot, with the values of its external inputs.
pub struct Inputs<'a> {
    snapshot: &'a Snapshot,
    /// Covers the inputs of every target.
    global: Digest,
    /// The same, without the files that count only because nobody is known to read them.
    named_global: Digest,
    /// For each node, whether it reaches any file.
    has_files: Vec<bool>,
    values: Vec<ExternalValue>,
}

/// What one [`External`] adds to the keys of those who read it.
struct ExternalValue {
    parts: Result<Parts, NoKeyReason>,
    /// No trace would show that it is read: it is a variable, or a service may read it for the test.
    is_unobserved: bool,
    /// For each node, whether it depends on this; `None` for all.
    readers: Option<Vec<bool>>,
}

impl<'a> Inputs<'a> {
    /// `variables` has the hash of each one that is set, and `hash_file` gives that of an untracked path.
    pub fn new(
        snapshot: &'a Snapshot,
        variables: &BTreeMap<String, Digest>,
        hash_file: impl Fn(&RepoPath) -> Result<Digest, NoKeyReason>,
    ) -> Self {
        let dependents = Dependents::new(snapshot);
        let mut direct_readers: BTreeMap<&External, Vec<Option<NodeId>>> = BTreeMap::new();
        for (node, external) in snapshot.externals() {
            direct_readers.entry(external).or_default().push(*node);
        }
        let declared = declared_file_sets(snapshot);
        let mut values = Vec::new();
        for (external, readers) in direct_readers {
            let parts = parts_of(external, variables, &hash_file);
            if parts.as_ref().is_ok_and(Parts::is_empty) {
                continue;
            }
            let is_declared =
                |reader: &Option<NodeId>| reader.is_none_or(|node| declared.contains(&node));
            let is_unobserved =
                matches!(external, External::Variable(_)) || readers.iter().any(is_declared);
            let nodes: Option<Vec<NodeId>> = readers.into_iter().collect();
            values.push(ExternalValue {
                parts,
                is_unobserved,
                readers: nodes.map(|nodes| dependents.of(nodes)),
            });
        }
        let nodes = snapshot.nodes();
        Self {
            snapshot,
            global: global_digest(snapshot, |_| true),
            named_global: global_digest(snapshot, |invalidator| *invalidator.rule != UNOWNED_FILE),
            has_files: dependents
                .of((0..nodes.len()).filter(|&node| !nodes[node].files.is_empty())),
            values,
        }
    }

    /// The key of the target `id`, whose inputs `node` reaches, in this environment.
    pub fn key(&self, id: &str, node: NodeId, environment: &Parts) -> Result<Key, NoKeyReason> {
        if let Some(unmodelled) = self.snapshot.unmodelled(node) {
            return Err(NoKeyReason(unmodelled.into()));
        }
        let mut parts = environment.clone();
        for value in self.values_of(node) {
            parts.extend(value.parts.clone()?);
        }
        if !self.has_files[node] && !self.snapshot.graph.facts_suffice {
            return Err(NoKeyReason("it has no input files".into()));
        }
        parts.insert("inputs".into(), self.snapshot.digest(node));
        parts.insert("global inputs".into(), self.global);
        Ok(Key::new(id, parts))
    }

    /// The key of a test binary, whose `own` parts say what it is. No source is in it, so a pass
    /// counts only with its reads. What config declares for the tests stays, since a service may
    /// read that for them.
    pub fn binary_key(&self, id: &str, node: NodeId, environment: &Parts, own: &Parts) -> Key {
        let mut parts = environment.clone();
        let unobserved = self.values_of(node).filter(|value| value.is_unobserved);
        parts.extend(unobserved.flat_map(|value| value.parts.clone()).flatten());
        let nodes = self.snapshot.nodes();
        let declared = nodes[node].edges.iter().filter(|edge| edge.kind == EdgeKind::Declared);
        let sets = declared.map(|edge| edge.to).filter(|&set| nodes[set].label.is_none());
        parts.extend(sets.map(|set| (nodes[set].key.clone(), self.snapshot.digest(set))));
        parts.insert("global inputs".into(), self.named_global);
        parts.extend(own.clone());
        Key::new(id, parts)
    }

    fn values_of(&self, node: NodeId) -> impl Iterator<Item = &ExternalValue> {
        self.values
            .iter()
            .filter(move |value| value.readers.as_ref().is_none_or(|readers| readers[node]))
    }
}

/// The nodes that hold the files which config declares as someone's inputs.
fn declared_file_sets(snapshot: &Snapshot) -> BTreeSet<NodeId> {
    let nodes = snapshot.nodes();
    let declared =
        nodes.iter().flat_map(|node| &node.edges).filter(|edge| edge.kind == EdgeKind::Declared);
    declared.map(|edge| edge.to).filter(|&node| nodes[node].label.is_none()).collect()
}

fn parts_of(
    external: &External,
    variables: &BTreeMap<String, Digest>,
    hash_file: &impl Fn(&RepoPath) -> Result<Digest, NoKeyReason>,
) -> Result<Parts, NoKeyReason> {
    match external {
        External::Variable(pattern) => {
            let set = variables.iter().filter(|(name, _)| External::names(pattern, name));
            Ok(set.map(|(name, digest)| (Key::variable_part(name), *digest)).collect())
        }
        External::File(path) => Ok([(format!("untracked {path}").into(), hash_file(path)?)].into()),
        External::Ignored(path) => {
            Ok([(format!("{IGNORED}{path}").into(), hash_file(path)?)].into())
        }
        External::NoMatch(pattern) => {
            Err(NoKeyReason(format!("`{pattern}` in config matches no file").into()))
        }
    }
}

/// Covers those invalidators of every target that `counts` accepts.
fn global_digest(snapshot: &Snapshot, counts: impl Fn(&Invalidator) -> bool) -> Digest {
    let mut encoder = Encoder::new("global inputs");
    for invalidator in snapshot.invalidators() {
        // Whatever in downwind's config can change a result is in the key by its meaning.
        let is_global =
            invalidator.boundary == Boundary::All && *invalidator.rule != DOWNWIND_CONFIG;
        if is_global && counts(invalidator) {
            encoder.bytes(invalidator.rule.id).bytes(invalidator.path.as_bytes());
            encoder.list(invalidator.detail.as_slice()).digest(&invalidator.digest);
        }
    }
    encoder.digest(&snapshot.identity).finish()
}
