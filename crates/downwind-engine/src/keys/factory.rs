//! Makes the fingerprints of one unit's checks.

use std::collections::BTreeMap;
use std::sync::Arc;

use downwind_core::graph::{NodeId, Snapshot, Unit};
use downwind_core::key::{Inputs, KEY_FORMAT, Key, NoKeyReason, Parts, READS_PART};
use downwind_core::step::Step;
use downwind_schema::digest::{Digest, Encoder};

use super::environment::{UNIT_PART, environment_parts};
use crate::backend::{Modelling, Purpose};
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
        let environment =
            environment_parts(context, head, (unit, purpose), context.key_modelling());
        Self::with_environment(context, snapshot, unit, environment.map_err(no_key)?)
    }

    fn with_environment(
        context: &Context<'_>,
        snapshot: &'a Snapshot,
        unit: &Unit,
        environment: Parts,
    ) -> Result<Self, NoKeyReason> {
        let repository = context.repository().map_err(no_key)?;
        let variables = context.variables(unit).digests;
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
        let mut environment =
            environment_parts(context, head, (unit, None), Modelling::Complete).map_err(no_key)?;
        environment.remove(UNIT_PART);
        Self::with_environment(context, snapshot, unit, environment)
    }

    /// Covers the toolchain, the arguments and all else that the unit's checks share.
    pub(super) fn conditions(&self) -> Digest {
        let mut encoder = Encoder::new("conditions");
        for (name, part) in &self.environment {
            encoder.number(KEY_FORMAT.into()).bytes(&**name).digest(part);
        }
        encoder.finish()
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

    /// The fingerprint of a check's test binary, of which `binary` says what it is, and `step` what
    /// it uses outside the build's output.
    pub(crate) fn binary_key(
        &self,
        check: &Check,
        binary: &Parts,
        step: Option<&Step>,
    ) -> Option<Key> {
        let subject = check.key_subject()?;
        let node = self.snapshot.find(&subject.node)?;
        let mut own = binary.clone();
        // No pass is ever stored at a key without this part.
        own.extend(
            step.filter(|step| step.hole.is_none())
                .map(|step| (READS_PART.into(), step.inputs_digest())),
        );
        Some(self.inputs.binary_key(&subject.target, node, &self.environment, &own))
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
