//! Digests that cover a step and every step before it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::steps::{Hole, ShortState, StepId};
use foldhash::{HashMap, HashSet};

use super::inputs::{Step, short_state};
use crate::graph::Snapshot;

/// Why the inputs of a step are not all known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gap {
    /// It, or a step before it, has never been watched under these conditions.
    Unrecorded,
    /// The watch of this step had a hole in it.
    Hole(StepId, Arc<Hole>),
}

/// The steps of one unit, with the states that their inputs have now.
#[derive(Clone, Debug, Default)]
pub struct StepGraph {
    steps: BTreeMap<StepId, Step>,
    /// Each step comes after those that it uses.
    order: Vec<StepId>,
    digests: HashMap<StepId, Result<Digest, Gap>>,
}

impl StepGraph {
    /// `declared` has the nodes that the steps name.
    pub fn new(steps: BTreeMap<StepId, Step>, declared: &Snapshot) -> Self {
        let order = leaves_first(&steps);
        let mut digests = HashMap::default();
        for id in &order {
            let digest = digest_of(id, &steps[id], declared, &digests);
            digests.insert(id.clone(), digest);
        }
        Self { steps, order, digests }
    }

    /// The graph with these steps in the place of its own.
    #[must_use]
    pub fn with(self, steps: BTreeMap<StepId, Step>, declared: &Snapshot) -> Self {
        let mut all = self.steps;
        all.extend(steps);
        Self::new(all, declared)
    }

    /// `None` if it has no record.
    pub fn get(&self, id: &StepId) -> Option<&Step> {
        self.steps.get(id)
    }

    /// The steps that have run a check: its own, or those of its parts if shards have shared it.
    pub fn runs_of<'s>(&'s self, id: &StepId) -> Vec<(&'s StepId, &'s Step)> {
        let Some((id, step)) = self.steps.get_key_value(id) else { return Vec::new() };
        let parts = step.after.iter().filter(|earlier| earlier.is_of_run());
        let parts: Vec<_> = parts.filter_map(|part| self.steps.get_key_value(part)).collect();
        if parts.is_empty() { vec![(id, step)] } else { parts }
    }

    /// Whether no step has a record.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Covers all that a step uses, itself or through the steps before it.
    pub fn digest(&self, id: &StepId) -> Result<Digest, Gap> {
        self.digests.get(id).cloned().unwrap_or(Err(Gap::Unrecorded))
    }

    /// Covers the digests of these steps. `None` if there are none, or one has a gap.
    pub fn state_of(&self, ids: &[StepId]) -> Option<ShortState> {
        let mut encoder = Encoder::new("steps before");
        for id in ids {
            encoder.digest(self.digests.get(id)?.as_ref().ok()?);
        }
        (!ids.is_empty()).then(|| short_state(&encoder.finish()))
    }

    /// Every step, each after those that it uses.
    pub fn in_order(&self) -> impl Iterator<Item = (&StepId, &Step)> {
        self.order.iter().map(|id| (id, &self.steps[id]))
    }

    /// The steps that `is_meant` accepts, and all that use one of those.
    pub fn reaching(&self, mut is_meant: impl FnMut(&StepId, &Step) -> bool) -> HashSet<StepId> {
        let mut found = HashSet::default();
        for (id, step) in self.in_order() {
            if step.after.iter().any(|earlier| found.contains(earlier)) || is_meant(id, step) {
                found.insert(id.clone());
            }
        }
        found
    }

    /// These steps and all before them, the nearest first. Some may have no record.
    pub fn closure<'s>(&'s self, roots: impl IntoIterator<Item = &'s StepId>) -> Vec<&'s StepId> {
        let mut seen = BTreeSet::new();
        let mut found: Vec<&StepId> = roots.into_iter().filter(|id| seen.insert(*id)).collect();
        let mut next = 0;
        while let Some(&id) = found.get(next) {
            let earlier = self.steps.get(id).into_iter().flat_map(|step| &step.after);
            found.extend(earlier.filter(|id| seen.insert(*id)));
            next += 1;
        }
        found
    }
}

/// A step on a cycle comes before one that it uses, and so gets no digest.
fn leaves_first(steps: &BTreeMap<StepId, Step>) -> Vec<StepId> {
    let mut order = Vec::with_capacity(steps.len());
    let mut seen = HashSet::default();
    for (root, step) in steps {
        if !seen.insert(root) {
            continue;
        }
        // A chain of dependencies can be deeper than the stack.
        let mut path = vec![(root, step.after.iter())];
        while let Some((id, earlier)) = path.last_mut() {
            match earlier.next() {
                Some(next) => {
                    if let Some(step) = steps.get(next)
                        && seen.insert(next)
                    {
                        path.push((next, step.after.iter()));
                    }
                }
                None => {
                    order.push((*id).clone());
                    path.pop();
                }
            }
        }
    }
    order
}

fn digest_of(
    id: &StepId,
    step: &Step,
    declared: &Snapshot,
    earlier: &HashMap<StepId, Result<Digest, Gap>>,
) -> Result<Digest, Gap> {
    let hole = |hole: Hole| Gap::Hole(id.clone(), Arc::new(hole));
    if let Some(own) = &step.hole {
        return Err(hole(own.clone()));
    }
    let mut encoder = own_digest(id, step);
    for key in &step.nodes {
        let node = declared.find(key).ok_or(Gap::Unrecorded)?;
        if let Some(unmodelled) = declared.unmodelled(node) {
            return Err(hole(Hole::new(unmodelled, "bring that into the repository")));
        }
        encoder.digest(&declared.digest(node));
    }
    for id in &step.after {
        encoder.digest(earlier.get(id).ok_or(Gap::Unrecorded)?.as_ref().map_err(Gap::clone)?);
    }
    Ok(encoder.finish())
}

/// The digest that a graph gives the step of a suite which has run in parts, from those of the parts.
pub fn digest_of_parts(id: &StepId, parts: &BTreeMap<StepId, Digest>) -> Digest {
    let mut encoder = own_digest(id, &Step::default());
    for digest in parts.values() {
        encoder.digest(digest);
    }
    encoder.finish()
}

fn own_digest(id: &StepId, step: &Step) -> Encoder {
    let mut encoder = Encoder::new("step");
    encoder.bytes(id.as_str()).digest(&step.inputs_digest()).number(step.nodes.len() as u64);
    encoder
}
