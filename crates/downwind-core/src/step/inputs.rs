//! What one step uses, and the state of each input.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;
use downwind_schema::steps::{Hole, Input, Place, ShortState, StepId};

/// The state of a path with nothing at it, and of a variable that is not set.
pub const ABSENT: Digest = Digest([0; 32]);

/// The hash of what each input is.
pub type InputStates = BTreeMap<Input, Digest>;

/// Inputs with their states, and one digest of them all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputSet {
    states: InputStates,
    digest: Digest,
}

/// One call of a compiler, one run of a build script, or the run of one check.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Step {
    /// Its inputs in the checkout.
    pub own: InputSet,
    /// The others. Most steps have the same as many others, so these are stored and hashed once.
    pub shared: Arc<InputSet>,
    /// The keys of the nodes of the graph that say how it is built or run.
    pub nodes: BTreeSet<Arc<str>>,
    /// The steps whose outputs it has used.
    pub after: BTreeSet<StepId>,
    /// Why it may have used more.
    pub hole: Option<Hole>,
}

/// As records keep a state.
pub fn short_state(state: &Digest) -> ShortState {
    let [a, b, c, d, ..] = state.0;
    if *state == ABSENT { 0 } else { u32::from_le_bytes([a, b, c, d]).max(1) }
}

impl InputSet {
    /// Computes the digest.
    pub fn new(states: InputStates) -> Self {
        let mut encoder = Encoder::new("inputs");
        for (input, state) in &states {
            encoder.bytes(input.as_str()).digest(state);
        }
        Self { states, digest: encoder.finish() }
    }

    /// Sorted by input.
    pub fn states(&self) -> &InputStates {
        &self.states
    }

    /// Covers every input and its state.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub(super) fn short_states(&self) -> Vec<(Input, ShortState)> {
        self.states.iter().map(|(input, state)| (input.clone(), short_state(state))).collect()
    }
}

impl Default for InputSet {
    fn default() -> Self {
        Self::new(InputStates::new())
    }
}

impl Step {
    /// A step with these inputs, that uses no other step yet.
    pub fn new(states: InputStates, hole: Option<Hole>) -> Self {
        let (own, shared) = states.into_iter().partition(|(input, _)| input.is_in_checkout());
        Self {
            own: InputSet::new(own),
            shared: Arc::new(InputSet::new(shared)),
            hole,
            ..Self::default()
        }
    }

    /// Every input, with its state.
    pub fn inputs(&self) -> impl Iterator<Item = (&Input, &Digest)> {
        self.own.states.iter().chain(&self.shared.states)
    }

    /// The files that it leaves behind, and that version control does not know.
    pub fn left_files(&self) -> impl Iterator<Item = (Place, RepoPath)> {
        self.shared.states.keys().filter_map(Input::left_file)
    }

    /// `None` if it does not use this input.
    pub fn state_of(&self, input: &Input) -> Option<&Digest> {
        self.own.states.get(input).or_else(|| self.shared.states.get(input))
    }

    /// Covers its own inputs, and none of the steps before it.
    pub fn inputs_digest(&self) -> Digest {
        Encoder::new("step inputs").digest(&self.own.digest).digest(&self.shared.digest).finish()
    }

    /// Adds what another step uses. Of an input that both have, this one's state stays.
    pub fn include(&mut self, other: &Self) {
        let states =
            other.inputs().chain(self.inputs()).map(|(input, state)| (input.clone(), *state));
        let Self { own, shared, .. } = Self::new(states.collect(), None);
        (self.own, self.shared) = (own, shared);
        self.nodes.extend(other.nodes.iter().cloned());
        self.after.extend(other.after.iter().cloned());
        self.hole = self.hole.take().or_else(|| other.hole.clone());
    }

    /// Adds what the same step has used when it ran again. If that has found something else, nobody
    /// can tell which of the two a pass rests on.
    pub fn include_rerun(&mut self, rerun: &Self) {
        let differs = |(input, state): &(&Input, &Digest)| {
            self.state_of(input).is_some_and(|first| first != *state)
        };
        if let Some((input, _)) = rerun.inputs().find(differs) {
            self.hole = Some(Hole::new(
                format!("{input} changed while it ran"),
                "leave it alone during a run",
            ));
        }
        self.include(rerun);
    }

    /// Whether it uses all that another does, whatever their states.
    pub(super) fn covers(&self, other: &Self) -> bool {
        let has_all = |own: &InputSet, others: &InputSet| {
            others.states.keys().all(|input| own.states.contains_key(input))
        };
        has_all(&self.own, &other.own)
            && has_all(&self.shared, &other.shared)
            && self.nodes.is_superset(&other.nodes)
            && self.after.is_superset(&other.after)
            && self.hole == other.hole
    }
}
