//! The key under which a target's results are stored.
//!
//! It starts from the digest that selection uses, and adds all that no revision holds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;

use crate::graph::{
    Boundary, DOWNWIND_CONFIG, Dependents, EdgeKind, External, NodeId, Snapshot, UNOWNED_FILE,
};

/// Rises with every change to how a key, or any digest in it, is encoded.
pub const KEY_FORMAT: u32 = 1;

/// Starts the name of the part that holds an [`External::Ignored`].
const IGNORED: &str = "ignored ";

/// The parts of a key, by the names that `why` shows.
pub type Parts = BTreeMap<Arc<str>, Digest>;

/// A fingerprint, with what it was made of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    /// Covers the format, the target and every part.
    pub digest: Digest,
    /// The parts.
    pub parts: Parts,
}

/// Why a target has no key. It then runs, and leaves no green.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("{0}")]
pub struct NoKeyReason(pub Arc<str>);

/// A snapshot, with the values of its external inputs.
pub struct Inputs<'a> {
    snapshot: &'a Snapshot,
    global: Digest,
    /// The same, without the files that count only because nobody is known to read them.
    named_global: Digest,
    has_files: Vec<bool>,
    values: Vec<Value>,
}

struct Value {
    parts: Result<Parts, NoKeyReason>,
    /// The test itself may not be the one who reads it, so that no trace would show that.
    is_unobserved: bool,
    /// For each node, whether it depends on this; `None` for all.
    readers: Option<Vec<bool>>,
}

impl<'a> Inputs<'a> {
    /// `variables` has the hash of each one that is set.
    pub fn new(
        snapshot: &'a Snapshot,
        variables: &BTreeMap<String, Digest>,
        file: impl Fn(&RepoPath) -> Result<Digest, NoKeyReason>,
    ) -> Self {
        let dependents = Dependents::new(snapshot);
        let mut owners: BTreeMap<&External, Vec<Option<NodeId>>> = BTreeMap::new();
        for (node, external) in &snapshot.graph.externals {
            owners.entry(external).or_default().push(*node);
        }
        let nodes = snapshot.nodes();
        let edges =
            nodes.iter().flat_map(|node| &node.edges).filter(|it| it.kind == EdgeKind::Declared);
        let declared: BTreeSet<_> =
            edges.map(|it| it.to).filter(|&to| nodes[to].label.is_none()).collect();
        let mut values = Vec::new();
        for (external, owners) in owners {
            let parts = match external {
                External::Variable(pattern) => {
                    let set = variables.iter().filter(|(name, _)| External::names(pattern, name));
                    Ok(set.map(|(name, digest)| (Key::variable_part(name), *digest)).collect())
                }
                External::File(path) => file(path)
                    .map(|digest| Parts::from([(format!("untracked {path}").into(), digest)])),
                External::Ignored(path) => file(path)
                    .map(|digest| Parts::from([(format!("{IGNORED}{path}").into(), digest)])),
                External::NoMatch(pattern) => {
                    Err(NoKeyReason(format!("`{pattern}` in config matches no file").into()))
                }
            };
            if !parts.as_ref().is_ok_and(Parts::is_empty) {
                let is_unobserved = matches!(external, External::Variable(_))
                    || owners.iter().any(|it| it.is_none_or(|node| declared.contains(&node)));
                let readers = owners
                    .into_iter()
                    .collect::<Option<Vec<NodeId>>>()
                    .map(|nodes| dependents.of(nodes));
                values.push(Value { parts, is_unobserved, readers });
            }
        }
        let has_files =
            dependents.of((0..nodes.len()).filter(|&node| !nodes[node].files.is_empty()));

        // Whatever in downwind's config can change a result is in the key by its meaning.
        let invalidators = snapshot
            .graph
            .invalidators
            .iter()
            .filter(|watch| watch.boundary == Boundary::All && *watch.rule != DOWNWIND_CONFIG);
        let [global, named_global] = [true, false].map(|has_unowned| {
            let mut global = Encoder::new("global inputs");
            for watch in invalidators.clone().filter(|it| has_unowned || *it.rule != UNOWNED_FILE) {
                global
                    .bytes(watch.rule.id)
                    .bytes(watch.path.as_bytes())
                    .list(watch.detail.as_slice())
                    .digest(&watch.digest);
            }
            global.digest(&snapshot.identity).finish()
        });
        Self { snapshot, global, named_global, has_files, values }
    }

    /// The key of the target `id`, whose inputs `node` reaches, under these conditions.
    pub fn key(&self, id: &str, node: NodeId, conditions: &Parts) -> Result<Key, NoKeyReason> {
        if let Some(unmodelled) = self.snapshot.unmodelled(node) {
            return Err(NoKeyReason(unmodelled.into()));
        }
        let mut parts = conditions.clone();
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
    pub fn binary_key(&self, id: &str, node: NodeId, conditions: &Parts, own: &Parts) -> Key {
        let mut parts = conditions.clone();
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

    /// The target's key in the narrow model, if that differs. A pass counts only with its reads.
    pub fn narrow_key(&self, id: &str, node: NodeId, conditions: &Parts) -> Option<Key> {
        let digest = self.snapshot.narrow_digest(node)?;
        let mut parts = self.key(id, node, conditions).ok()?.parts;
        parts.insert("inputs".into(), digest);
        Some(Key::new(id, parts))
    }

    fn values_of(&self, node: NodeId) -> impl Iterator<Item = &Value> {
        self.values.iter().filter(move |it| it.readers.as_ref().is_none_or(|readers| readers[node]))
    }
}

impl Key {
    fn new(id: &str, parts: Parts) -> Self {
        let mut encoder = Encoder::new("fingerprint");
        encoder.number(KEY_FORMAT.into()).bytes(id).number(parts.len() as u64);
        let digest = parts
            .iter()
            .fold(&mut encoder, |encoder, (name, part)| encoder.bytes(&**name).digest(part))
            .finish();
        Self { digest, parts }
    }

    /// The name of the part that holds a variable.
    pub fn variable_part(name: &str) -> Arc<str> {
        format!("variable {name}").into()
    }

    /// Whether all that this covers is the same in the key that the target has after its run.
    pub fn still_holds(&self, after: &Self) -> bool {
        let is_output =
            |name: &Arc<str>| name.starts_with(IGNORED) && !self.parts.contains_key(name);
        self.parts.iter().eq(after.parts.iter().filter(|(name, _)| !is_output(name)))
    }

    /// The parts as they are stored: enough to tell which one differs.
    pub fn abbreviated(&self) -> BTreeMap<String, String> {
        self.parts.iter().map(|(name, part)| (name.to_string(), format!("{part:.12}"))).collect()
    }

    /// The names of the parts that differ from those of a stored key.
    pub fn differences(&self, stored: &BTreeMap<String, String>) -> Vec<String> {
        let own = self.abbreviated();
        let names: BTreeSet<_> = own.keys().chain(stored.keys()).collect();
        names.into_iter().filter(|name| own.get(*name) != stored.get(*name)).cloned().collect()
    }
}
