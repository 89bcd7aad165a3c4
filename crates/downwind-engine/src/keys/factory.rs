//! Makes the fingerprints of one unit's checks.

use std::collections::BTreeMap;
use std::sync::Arc;

use downwind_core::graph::{NodeId, Snapshot, Unit};
use downwind_core::key::{Inputs, Key, NoKeyReason, Parts, ResultKey};
use downwind_schema::digest::{Digest, Encoder};

use super::environment::{UNIT_PART, environment_parts, variable_digests};
use crate::backend::Purpose;
use crate::checks::{Check, KeySubject};
use crate::context::Context;
use crate::failure::Failure;
use crate::repository::{Revision, untracked_digest};

/// A fingerprint, or why there is none.
pub(crate) type Keyed = Result<Arc<Key>, NoKeyReason>;

/// A graph, with the values of all that it names outside git, for one unit.
pub(crate) struct KeyFactory<'a> {
    snapshot: &'a Snapshot,
    inputs: Inputs<'a>,
    environment: Parts,
}

impl<'a> KeyFactory<'a> {
    /// `purpose` is `None` where the build system takes no part.
    pub(crate) fn new(
        context: &Context<'_>,
        head: &Revision,
        snapshot: &'a Snapshot,
        unit: &Unit,
        purpose: Option<Purpose<'_>>,
    ) -> Result<Self, NoKeyReason> {
        let repository = context.repository().map_err(no_key)?;
        let environment = environment_parts(context, head, unit, purpose).map_err(no_key)?;
        let variables = variable_digests(context, unit);
        let inputs = Inputs::new(snapshot, &variables, |path| untracked_digest(repository, path));
        Ok(Self { snapshot, inputs, environment })
    }

    /// For telling what a build's outputs are made from. Units share their builds, so the unit's
    /// own definition is left out.
    pub(crate) fn for_builds(
        context: &Context<'_>,
        head: &Revision,
        snapshot: &'a Snapshot,
        unit: &Unit,
    ) -> Result<Self, NoKeyReason> {
        let mut factory = Self::new(context, head, snapshot, unit, None)?;
        factory.environment.remove(UNIT_PART);
        Ok(factory)
    }

    /// All that a node is built from, if that is known.
    pub(crate) fn content(&self, node: NodeId) -> Option<Digest> {
        Some(self.inputs.key("", node, &self.environment).ok()?.digest)
    }

    /// The fingerprint of a target's sources.
    pub(crate) fn source_key(&self, subject: &KeySubject) -> Keyed {
        let node =
            self.snapshot.find(&subject.node).ok_or_else(|| NoKeyReason("it is gone".into()))?;
        self.inputs.key(&subject.target, node, &self.environment).map(Arc::new)
    }

    /// The fingerprint of a check's test binary, of which `binary` says what it is.
    pub(crate) fn binary_key(&self, check: &Check, binary: &Parts) -> Option<Key> {
        let subject = check.key_subject()?;
        let node = self.snapshot.find(&subject.node)?;
        Some(self.inputs.binary_key(&subject.target, node, &self.environment, binary))
    }

    /// Where a check's reads are kept, and the parts that tell which sources they are of. `None`
    /// unless its target is widened to a folder, which those reads can stand in for.
    pub(crate) fn reads_key<'c>(
        &self,
        check: &'c Check,
    ) -> Option<(ResultKey<'c>, BTreeMap<String, String>)> {
        let subject = check.key_subject()?;
        let node = self.snapshot.find(&subject.node)?;
        let narrow_key = self.inputs.narrow_key(&subject.target, node, &self.environment)?;
        let mut encoder = Encoder::new("conditions");
        for part in self.environment.values() {
            encoder.digest(part);
        }
        let key = ResultKey::Reads { check: &check.id, environment: encoder.finish() };
        Some((key, [("narrow key".to_owned(), narrow_key.digest.to_string())].into()))
    }
}

/// The fingerprint of each subject of `checks`, which are all of the factory's unit.
pub(crate) fn source_keys<'c>(
    factory: &Result<KeyFactory<'_>, NoKeyReason>,
    checks: impl IntoIterator<Item = &'c Check>,
) -> BTreeMap<KeySubject, Keyed> {
    let mut keys = BTreeMap::new();
    for subject in checks.into_iter().filter_map(Check::key_subject) {
        if !keys.contains_key(subject) {
            let factory = factory.as_ref().map_err(NoKeyReason::clone);
            keys.insert(subject.clone(), factory.and_then(|factory| factory.source_key(subject)));
        }
    }
    keys
}

/// A failure on the way to a fingerprint only means that the check runs, and leaves no green.
pub(crate) fn no_key(failure: Failure) -> NoKeyReason {
    NoKeyReason(failure.cause.into())
}
