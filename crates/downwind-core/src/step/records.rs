//! Which of a step's records to go by, and when a new one is needed.
//!
//! A pass is stored at a key that covers the names of the inputs as well as their states. So no
//! choice of record can make a wrong skip. A poor one only misses a pass.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::records::StoredResult;
use downwind_schema::steps::{Hole, Input, ShortState, StepId, StoredStep};
use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};

use super::graph::StepGraph;
use super::inputs::{InputSet, Step, short_state};
use crate::graph::Snapshot;

/// How many records a step has at most in one scope. Branches differ in what their steps read.
const SLOTS: usize = 8;
/// A record that is in use is written again at this age, so that pruning spares it.
const RENEWAL_AGE: SignedDuration = SignedDuration::from_hours(24);
/// A file that has come or gone says more against a record than any number of edits.
const WEIGHT_OF_PRESENCE: usize = 1 << 20;

/// Gives the state of an input now. `None` if it cannot look.
pub type InputProbe<'a> = dyn Fn(&Input) -> Option<Digest> + 'a;

/// Inputs as a record has them.
type StoredInputs = Vec<(Input, ShortState)>;
/// The shared inputs as they are now, by their name, each with its hole if one cannot be examined.
type SharedSets = HashMap<Option<Digest>, (Arc<InputSet>, Option<Hole>)>;

/// Where the records of one unit's steps are kept.
#[derive(Clone, Debug)]
pub struct StepStore {
    /// Covers the toolchain, the arguments and all else that can change what steps use.
    pub conditions: Digest,
    /// The scope that this run writes in. It is part of the keys, so that a look-up does not grow
    /// with the number of branches.
    pub own_scope: String,
    /// The scopes that it reads.
    pub scopes: BTreeSet<String>,
    /// Whether a new record takes the place of the old one. In a log it would add to every look-up.
    pub replaces_in_place: bool,
}

/// A record to write.
#[derive(Debug)]
pub struct StepRow {
    /// What it is looked up by.
    pub key: Digest,
    /// Tells it from the others at that key.
    pub slot: String,
    /// Its content.
    pub step: StoredStep,
}

/// The records of one unit's steps.
#[derive(Debug)]
pub struct StepRecords {
    store: StepStore,
    /// The record to go by is first, once one has been chosen.
    candidates: BTreeMap<StepId, Vec<Candidate>>,
    /// By scope and name, each with the time when it was written.
    shared: HashMap<(String, Digest), (StoredInputs, Timestamp)>,
}

#[derive(Debug)]
struct Candidate {
    stored: StoredStep,
    scope: String,
    slot: usize,
    at: Timestamp,
}

impl StepRow {
    /// Notes what the steps before it have used, once `graph` has all that a job has updated.
    pub fn note_earlier_steps(&mut self, graph: &StepGraph) {
        self.step.after_state = graph.state_of(&self.step.after);
    }
}

impl StepStore {
    /// The keys of every record of these groups.
    pub fn keys<'g>(&self, groups: impl Iterator<Item = &'g str>) -> Vec<Digest> {
        groups.flat_map(|group| self.scopes.iter().map(|scope| self.key(group, scope))).collect()
    }

    fn key(&self, group: &str, scope: &str) -> Digest {
        Encoder::new("steps").digest(&self.conditions).bytes(group).bytes(scope).finish()
    }
}

fn shared_key(name: &Digest, scope: &str) -> Digest {
    Encoder::new("shared inputs").digest(name).bytes(scope).finish()
}

fn name_of_shared(inputs: &[(Input, ShortState)]) -> Digest {
    let mut encoder = Encoder::new("shared inputs");
    for (input, state) in inputs {
        encoder.bytes(input.as_str()).number((*state).into());
    }
    encoder.finish()
}

impl StepRecords {
    /// Takes the results that [`StepStore::keys`] has found.
    pub fn new(store: StepStore, results: Vec<StoredResult>) -> Self {
        let mut candidates: BTreeMap<StepId, Vec<Candidate>> = BTreeMap::new();
        for StoredResult { key, suite, scope, at, step, .. } in results {
            let Some((stored, (id, slot))) = step.zip(suite.rsplit_once(" #")) else { continue };
            let Some(((group, name), slot)) = id.split_once(' ').zip(slot.parse().ok()) else {
                continue;
            };
            // Anyone may write at any key, but only in a scope of their own.
            if store.scopes.contains(&scope) && key == store.key(group, &scope) {
                let candidate = Candidate { stored: *stored, scope, slot, at };
                candidates.entry(StepId::new(group, name)).or_default().push(candidate);
            }
        }
        Self { store, candidates, shared: HashMap::default() }
    }

    /// The keys of the shared inputs that the records name.
    pub fn shared_keys(&self) -> Vec<Digest> {
        let candidates = self.candidates.values().flatten();
        let names: BTreeSet<(&Digest, &str)> = candidates
            .filter_map(|candidate| Some((candidate.stored.shared.as_ref()?, &*candidate.scope)))
            .collect();
        names.into_iter().map(|(name, scope)| shared_key(name, scope)).collect()
    }

    /// Takes the results at those keys. A record whose shared inputs are gone is of no use.
    pub fn add_shared(&mut self, results: Vec<StoredResult>) {
        for StoredResult { scope, at, step, .. } in results {
            if let Some(step) = step {
                self.shared.insert((scope, name_of_shared(&step.inputs)), (step.inputs, at));
            }
        }
        let is_whole = |candidate: &Candidate| {
            candidate
                .stored
                .shared
                .is_none_or(|name| self.shared.contains_key(&(candidate.scope.clone(), name)))
        };
        self.candidates.retain(|_, candidates| {
            candidates.retain(is_whole);
            !candidates.is_empty()
        });
    }

    /// Each step as the record that fits best has it, with the states that its inputs have now.
    pub fn choose(&mut self, probe: &InputProbe<'_>, declared: &Snapshot) -> StepGraph {
        let mut all = std::mem::take(&mut self.candidates);
        let mut shared_sets = SharedSets::default();
        let mut steps = BTreeMap::new();
        let mut ties = HashMap::default();
        for (id, candidates) in &mut all {
            if candidates.len() > 1 {
                ties.insert(id.clone(), self.sort(candidates, probe, declared));
            }
            let best = candidates.first();
            steps.extend(best.map(|it| (id.clone(), self.step_now(it, probe, &mut shared_sets))));
        }
        let graph = StepGraph::new(steps, declared);

        // Another binary may use other names, such as a process id, where no input shows a difference.
        let fits_earlier_steps = |Candidate { stored, .. }: &Candidate| {
            stored.after_state.is_none_or(|state| graph.state_of(&stored.after) == Some(state))
        };
        let mut better = BTreeMap::new();
        for (id, count) in ties {
            let Some(tied) = all.get_mut(&id).map(|all| &mut all[..count]) else { continue };
            if let Some(position @ 1..) = tied.iter().position(fits_earlier_steps) {
                tied.swap(0, position);
                better.insert(id, self.step_now(&tied[0], probe, &mut shared_sets));
            }
        }
        self.candidates = all;
        if better.is_empty() { graph } else { graph.with(better, declared) }
    }

    /// Puts the records that fit best first, and gives how many those are. The newest leads them.
    fn sort(
        &self,
        candidates: &mut Vec<Candidate>,
        probe: &InputProbe<'_>,
        declared: &Snapshot,
    ) -> usize {
        let misfit =
            |it: &Candidate| (self.distance(it, probe, declared), it.stored.hole.is_some());
        let mut ranked: Vec<_> = candidates.drain(..).map(|it| (misfit(&it), it)).collect();
        ranked.sort_by_key(|(misfit, candidate)| (*misfit, Reverse(candidate.at)));
        let count = ranked.iter().take_while(|(misfit, _)| *misfit == ranked[0].0).count();
        candidates.extend(ranked.into_iter().map(|(_, candidate)| candidate));
        count
    }

    fn step_now(
        &self,
        candidate: &Candidate,
        probe: &InputProbe<'_>,
        shared_sets: &mut SharedSets,
    ) -> Step {
        let stored = &candidate.stored;
        let (own, unreadable) = states_now(&stored.inputs, probe);
        let (shared, shared_unreadable) = shared_sets.entry(stored.shared).or_insert_with(|| {
            let (set, hole) = states_now(self.shared_inputs(candidate), probe);
            (Arc::new(set), hole)
        });
        Step {
            own,
            shared: shared.clone(),
            nodes: stored.nodes.iter().map(|(key, _)| key.clone()).collect(),
            after: stored.after.iter().cloned().collect(),
            hole: stored.hole.clone().or(unreadable).or_else(|| shared_unreadable.clone()),
        }
    }

    /// The scope that new records are written in.
    pub fn own_scope(&self) -> &str {
        &self.store.own_scope
    }

    /// When the chosen record of a step was written.
    pub fn written_at(&self, id: &StepId) -> Option<Timestamp> {
        Some(self.candidates.get(id)?.first()?.at)
    }

    /// The inputs of a step that are not as its chosen record has them.
    pub fn differences<'s>(&'s self, id: &StepId, now: &'s Step) -> Vec<&'s Input> {
        let Some(best) = self.candidates.get(id).and_then(|all| all.first()) else {
            return Vec::new();
        };
        let differs = |(input, old): &&(Input, ShortState)| {
            now.state_of(input).is_none_or(|state| short_state(state) != *old)
        };
        let recorded = self.shared_inputs(best).iter().chain(&best.stored.inputs);
        recorded.filter(differs).map(|(input, _)| input).collect()
    }

    /// Takes in a step that has just been watched, and adds to `rows` what must be written for it.
    /// It gives the step as later look-ups will find it. `chosen` is what [`Self::choose`] gave.
    pub fn update(
        &mut self,
        (id, seen): (&StepId, &Step),
        chosen: Option<&Step>,
        (declared, now): (&Snapshot, Timestamp),
        rows: &mut Vec<StepRow>,
    ) -> Step {
        let mut step = seen.clone();
        let best = self.candidates.get(id).and_then(|all| all.first());
        if let Some((best, chosen)) = best.zip(chosen).filter(|(_, chosen)| chosen.covers(seen)) {
            let is_exact = self.differences(id, chosen).is_empty()
                && best.stored.nodes == node_states(chosen, declared);
            // A step need not read all of its inputs every time. Passes that rest on the longer list
            // stay valid for as long as nothing on it changes.
            if is_exact {
                step.include(chosen);
            }
            let is_current = is_exact || !self.store.replaces_in_place && seen.covers(chosen);
            if is_current && now.duration_since(best.at) < RENEWAL_AGE {
                return step;
            }
        }

        let scope = self.store.own_scope.clone();
        let shared_inputs = step.shared.short_states();
        let shared = (!shared_inputs.is_empty()).then(|| name_of_shared(&shared_inputs));
        if let Some(name) = shared {
            let known = self.shared.get(&(scope.clone(), name));
            if known.is_none_or(|(_, at)| now.duration_since(*at) >= RENEWAL_AGE) {
                let stored = StoredStep { inputs: shared_inputs.clone(), ..StoredStep::default() };
                rows.push(StepRow {
                    key: shared_key(&name, &scope),
                    slot: String::new(),
                    step: stored,
                });
                self.shared.insert((scope.clone(), name), (shared_inputs, now));
            }
        }
        let stored = StoredStep {
            inputs: step.own.short_states(),
            shared,
            nodes: node_states(&step, declared),
            after: step.after.iter().cloned().collect(),
            after_state: None,
            hole: step.hole.clone(),
        };
        let slot = self.slot_for(id, &stored);
        let key = self.store.key(id.group(), &scope);
        rows.push(StepRow { key, slot: format!("{} #{slot}", id.as_str()), step: stored.clone() });
        let candidates = self.candidates.entry(id.clone()).or_default();
        candidates.retain(|other| other.slot != slot || other.scope != scope);
        candidates.insert(0, Candidate { stored, scope, slot, at: now });
        step
    }

    /// That of the record with the same inputs in the checkout, or else a free one, or else the oldest.
    fn slot_for(&self, id: &StepId, new: &StoredStep) -> usize {
        let all = self.candidates.get(id).into_iter().flatten();
        let own: Vec<&Candidate> =
            all.filter(|candidate| candidate.scope == self.store.own_scope).collect();
        let has_same_names = |old: &[(Input, ShortState)], new: &[(Input, ShortState)]| {
            old.iter().map(|(input, _)| input).eq(new.iter().map(|(input, _)| input))
        };
        let new_shared =
            new.shared.and_then(|name| self.shared.get(&(self.store.own_scope.clone(), name)));
        let is_alike = |old: &&&Candidate| {
            has_same_names(&old.stored.inputs, &new.inputs)
                && has_same_names(
                    self.shared_inputs(old),
                    new_shared.map_or(&[], |(inputs, _)| inputs),
                )
                && old.stored.after == new.after
                && old.stored.hole.is_some() == new.hole.is_some()
        };
        let free = || (0..SLOTS).find(|slot| own.iter().all(|candidate| candidate.slot != *slot));
        let oldest = || {
            own.iter().min_by_key(|candidate| candidate.at).map_or(0, |candidate| candidate.slot)
        };
        own.iter()
            .find(is_alike)
            .map(|candidate| candidate.slot)
            .or_else(free)
            .unwrap_or_else(oldest)
    }

    fn shared_inputs(&self, candidate: &Candidate) -> &[(Input, ShortState)] {
        let found = candidate
            .stored
            .shared
            .and_then(|name| self.shared.get(&(candidate.scope.clone(), name)));
        found.map_or(&[], |(inputs, _)| inputs)
    }

    /// How much has changed since a record was written.
    fn distance(
        &self,
        candidate: &Candidate,
        probe: &InputProbe<'_>,
        declared: &Snapshot,
    ) -> usize {
        let inputs = candidate.stored.inputs.iter().chain(self.shared_inputs(candidate));
        let of_inputs = inputs.map(|(input, old)| (*old, probe(input)));
        let nodes = candidate.stored.nodes.iter();
        let of_nodes =
            nodes.map(|(key, old)| (*old, declared.find(key).map(|node| declared.digest(node))));
        let weight = |(old, now): (ShortState, Option<Digest>)| match now.as_ref().map(short_state)
        {
            Some(now) if (now == 0) == (old == 0) => usize::from(now != old),
            _ => WEIGHT_OF_PRESENCE,
        };
        of_inputs.chain(of_nodes).map(weight).fold(0, usize::saturating_add)
    }
}

fn node_states(step: &Step, declared: &Snapshot) -> Vec<(Arc<str>, ShortState)> {
    let state =
        |key: &str| declared.find(key).map_or(0, |node| short_state(&declared.digest(node)));
    step.nodes.iter().map(|key| (key.clone(), state(key))).collect()
}

/// The hole names an input that cannot be looked at.
fn states_now(inputs: &[(Input, ShortState)], probe: &InputProbe<'_>) -> (InputSet, Option<Hole>) {
    let mut hole = None;
    let mut states = Vec::with_capacity(inputs.len());
    for (input, _) in inputs {
        match probe(input) {
            Some(state) => states.push((input.clone(), state)),
            None => {
                hole = Some(Hole::new(
                    format!("it uses {input}, which cannot be examined"),
                    "make that readable",
                ))
            }
        }
    }
    (InputSet::new(states.into_iter().collect()), hole)
}
