//! Digests of steps, and the records that they are looked up by.

use std::collections::BTreeMap;

use downwind_core::graph::Snapshot;
use downwind_core::step::{ABSENT, Gap, InputStates, Step, StepGraph, StepRecords, StepStore};
use downwind_schema::digest::Digest;
use downwind_schema::records::{ResultState, StoredResult};
use downwind_schema::steps::{Hole, Input, Look, Place, StepId};

use crate::samples::{at, snapshot, stored_result};

fn id(name: &str) -> StepId {
    StepId::new("a", name)
}

fn declared() -> Snapshot {
    snapshot(&["a"], &[], |_| {})
}

/// A name in capitals is a variable's, and any other a file's.
fn states(contents: &[(&str, &str)]) -> InputStates {
    let input = |name: &str| {
        if name == name.to_uppercase() {
            Input::variable(name)
        } else {
            Input::path(Place::Checkout, Look::Content, name)
        }
    };
    contents.iter().map(|(name, content)| (input(name), Digest::of("content", content))).collect()
}

fn step(contents: &[(&str, &str)], after: &[&str]) -> Step {
    Step { after: after.iter().map(|name| id(name)).collect(), ..Step::new(states(contents), None) }
}

fn digest_of_test(steps: Vec<(&str, Step)>) -> Result<Digest, Gap> {
    let steps = steps.into_iter().map(|(name, step)| (id(name), step)).collect();
    StepGraph::new(steps, &declared()).digest(&id("test"))
}

#[test]
fn a_digest_covers_the_names_and_states_of_every_step_before_it_and_no_other() {
    let digest = |library: &[(&str, &str)], apart: &str| {
        let steps = vec![
            ("test", step(&[], &["lib"])),
            ("lib", step(library, &[])),
            ("apart", step(&[("x", apart)], &[])),
        ];
        digest_of_test(steps).unwrap()
    };
    let usual = digest(&[("file", "1"), ("NAME", "1")], "1");
    assert_eq!(usual, digest(&[("file", "1"), ("NAME", "1")], "2"));
    for other in [
        &[("file", "2"), ("NAME", "1")][..],
        &[("file", "1"), ("NAME", "2")],
        &[("moved", "1"), ("NAME", "1")],
        &[("file", "1")],
    ] {
        assert_ne!(usual, digest(other, "1"), "{other:?}");
    }
}

#[test]
fn a_hole_a_missing_record_or_a_cycle_before_a_step_leaves_it_no_digest() {
    let test = || ("test", step(&[], &["lib"]));
    let hole = Hole::new("it hides", "show it");
    let with_hole = Step::new(InputStates::new(), Some(hole.clone()));
    assert_eq!(
        digest_of_test(vec![test(), ("lib", with_hole)]),
        Err(Gap::Hole(id("lib"), hole.into()))
    );
    assert_eq!(digest_of_test(vec![test()]), Err(Gap::Unrecorded));
    assert_eq!(digest_of_test(vec![test(), ("lib", step(&[], &["test"]))]), Err(Gap::Unrecorded));
    let of_unknown_node = Step { nodes: ["gone".into()].into(), ..Step::default() };
    assert_eq!(digest_of_test(vec![test(), ("lib", of_unknown_node)]), Err(Gap::Unrecorded));
}

#[test]
fn a_rerun_that_finds_something_else_is_a_hole() {
    let has_hole = |again: &[(&str, &str)]| {
        let mut first = step(&[("file", "1")], &[]);
        first.include_rerun(&step(again, &[]));
        first.hole.is_some()
    };
    assert!(!has_hole(&[("file", "1"), ("more", "1")]));
    assert!(has_hole(&[("file", "2")]));
}

/// The rows of a store, by key and slot.
#[derive(Default)]
struct Rows(BTreeMap<(Digest, String), StoredResult>);

impl Rows {
    /// The records that a run of `scope` finds, and the step as the best of them has it.
    fn look_up(&self, scope: &str, now: &InputStates) -> (StepRecords, Option<Step>) {
        let store = StepStore {
            conditions: Digest::default(),
            own_scope: scope.into(),
            scopes: [scope.into()].into(),
            replaces_in_place: true,
        };
        let at_keys = |keys: Vec<Digest>| {
            self.0.values().filter(|row| keys.contains(&row.key)).cloned().collect()
        };
        let mut records = StepRecords::new(store.clone(), at_keys(store.keys(["a"].into_iter())));
        records.add_shared(at_keys(records.shared_keys()));
        let chosen =
            records.choose(&|input| Some(now.get(input).copied().unwrap_or(ABSENT)), &declared());
        (records, chosen.get(&id("test")).cloned())
    }

    /// Gives how many rows it has written.
    fn record(&mut self, scope: &str, seen: &[(&str, &str)]) -> usize {
        let (mut records, chosen) = self.look_up(scope, &states(seen));
        let mut rows = Vec::new();
        records.update(
            (&id("test"), &step(seen, &[])),
            chosen.as_ref(),
            (&declared(), at(0)),
            &mut rows,
        );
        for row in &rows {
            let result = stored_result(row.key, &row.slot, ResultState::Green, 0);
            let result = StoredResult {
                scope: scope.into(),
                step: Some(Box::new(row.step.clone())),
                ..result
            };
            self.0.insert((row.key, row.slot.clone()), result);
        }
        rows.len()
    }

    fn finds(&self, scope: &str, seen: &[(&str, &str)]) -> bool {
        self.look_up(scope, &states(seen)).1 == Some(step(seen, &[]))
    }
}

#[test]
fn each_branch_finds_the_record_that_fits_it() {
    let mut rows = Rows::default();
    let branches = [
        [("index", "one"), ("one", "1"), ("NAME", "1")],
        [("index", "two"), ("two", "1"), ("NAME", "1")],
    ];
    for seen in &branches {
        rows.record("main", seen);
    }
    assert!(branches.iter().all(|seen| rows.finds("main", seen)));
    assert!(!rows.finds("other", &branches[0]));
}

#[test]
fn records_do_not_grow_with_the_number_of_runs() {
    let mut rows = Rows::default();
    for run in 0..50 {
        rows.record("main", &[("file", &run.to_string()), ("NAME", "1")]);
    }
    assert_eq!(rows.0.len(), 2);
    assert_eq!(rows.record("main", &[("file", "49"), ("NAME", "1")]), 0);
    for run in 0..50 {
        rows.record("main", &[(&format!("file{run}"), "1"), ("NAME", "1")]);
    }
    assert_eq!(rows.0.len(), 9);
}

#[test]
fn a_record_that_another_scope_has_written_at_our_key_is_not_used() {
    let mut rows = Rows::default();
    rows.record("main", &[("file", "1")]);
    rows.0.values_mut().for_each(|row| row.scope = "fork:main".into());
    assert!(!rows.finds("main", &[("file", "1")]));
}
