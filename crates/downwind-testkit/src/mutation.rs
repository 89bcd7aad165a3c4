//! The suite that every build system must pass: one class of metadata changes at a time, and the
//! selection is held against what the build tool really reruns.

use std::collections::BTreeSet;

use crate::Selection;
use crate::playlist::Playlist;

/// A workspace that can be changed, and asked what the change did.
pub trait Mutant {
    /// Goes back to the base, with the build tool up to date on it.
    fn reset(&self);

    /// What downwind selects against the base.
    fn select(&self) -> Selection;

    /// The targets that the build tool does again.
    fn rerun(&self) -> BTreeSet<String>;
}

/// One change.
pub struct Mutation<M> {
    /// The id of the registry's rule that handles it, or `source` if none does.
    pub rule: &'static str,
    /// What it changes.
    pub name: &'static str,
    /// Makes the change in the working tree.
    pub apply: fn(&M),
    /// How it must be classified.
    pub expected: Expected,
}

/// The classification of a change.
#[derive(Clone, Copy, Debug)]
pub enum Expected {
    /// Exactly these targets, some of which the build tool reruns.
    Mapped(&'static [&'static str]),
    /// Exactly these, although this build tool may find nothing to do again.
    MappedUnseen(&'static [&'static str]),
    /// Every target, each for a change to its own inputs.
    MappedToAll,
    /// Every target, by the mutation's rule.
    BroadenedToAll,
    /// These targets, by the mutation's rule and under this boundary.
    Broadened(&'static str, &'static [&'static str]),
    /// Every target, with no boundary.
    Unknown,
}

/// Applies each mutation by itself. `DOWNWIND_TEST_SCENARIO` picks some by name or rule.
pub fn check_mutations<M: Mutant>(mutant: &M, mutations: &[Mutation<M>]) {
    let mut playlist = Playlist::from_environment();
    for mutation in mutations {
        let title = format!("{}: {}", mutation.rule, mutation.name);
        playlist.play(&title, || mutation.check(mutant));
    }
    playlist.assert_passed();
}

impl<M: Mutant> Mutation<M> {
    fn check(&self, mutant: &M) {
        mutant.reset();
        (self.apply)(mutant);
        let selection = mutant.select();
        let truth = mutant.rerun();
        if let Some(fault) =
            lost_target(&selection, &truth).or_else(|| self.misclassified(&selection))
        {
            panic!("{fault}; the build tool reran {truth:?}\n{selection}");
        }
        if let Expected::Mapped([_, ..]) = self.expected {
            assert!(!truth.is_empty(), "bad mutation: the build tool reran nothing");
        }
        self.check_the_checks(&selection, &truth);
    }

    /// Injects each kind of fault into a correct selection. The suite must notice.
    fn check_the_checks(&self, selection: &Selection, truth: &BTreeSet<String>) {
        for id in truth {
            let mut faulty = selection.clone();
            faulty.affected.retain(|target| target.id != *id);
            assert!(lost_target(&faulty, truth).is_some(), "the loss of {id} went unnoticed");
        }
        for outcome in ["mapped", "broadened", "unknown"] {
            if outcome == selection.outcome {
                continue;
            }
            let mut faulty = selection.clone();
            faulty.outcome = outcome.to_owned();
            assert!(self.misclassified(&faulty).is_some(), "a false `{outcome}` went unnoticed");
        }
        if selection.outcome == "broadened" {
            let mut renamed = selection.clone();
            let mut moved = selection.clone();
            for invalidator in &mut renamed.invalidators {
                invalidator.id.push('?');
            }
            for invalidator in &mut moved.invalidators {
                invalidator.boundary.push('?');
            }
            assert!(self.misclassified(&renamed).is_some(), "a false invalidator went unnoticed");
            assert!(self.misclassified(&moved).is_some(), "a false boundary went unnoticed");
        }
    }

    fn misclassified(&self, selection: &Selection) -> Option<String> {
        let (outcome, boundary, ids) = match self.expected {
            Expected::Mapped(ids) | Expected::MappedUnseen(ids) => ("mapped", None, Some(ids)),
            Expected::MappedToAll => ("mapped", None, None),
            Expected::BroadenedToAll => ("broadened", Some("all"), None),
            Expected::Broadened(boundary, ids) => ("broadened", Some(boundary), Some(ids)),
            Expected::Unknown => ("unknown", None, None),
        };
        let invalidators = selection.invalidators.iter();
        let named: BTreeSet<_> = invalidators.map(|named| (&*named.id, &*named.boundary)).collect();
        let expected: BTreeSet<_> =
            boundary.iter().map(|&boundary| (self.rule, boundary)).collect();
        let has_right_targets = match ids {
            Some(ids) => selection.ids() == ids.iter().copied().collect(),
            None => selection.affected.len() == selection.total,
        };
        if selection.outcome == outcome && named == expected && has_right_targets {
            return None;
        }
        Some(format!("expected {:?}", self.expected))
    }
}

fn lost_target(selection: &Selection, truth: &BTreeSet<String>) -> Option<String> {
    let selected = selection.ids();
    truth
        .iter()
        .find(|id| !selected.contains(id.as_str()))
        .map(|id| format!("{id} is not selected"))
}
