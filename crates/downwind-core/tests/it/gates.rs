//! Which gates a cap leaves unchecked.

use downwind_core::records::State;
use downwind_core::{
    Case, Decision, Digest, Gate, GatePolicy, Link, NamePatterns, Suite, Target, Trust,
};

use crate::samples::{at, mark, snapshot, verdict};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

fn decided(is_affected: bool, state: Option<State>) -> Decision {
    let (key, verdict) = (Digest::default(), &verdict(is_affected));
    let marks = &Vec::from_iter(state.map(|state| mark(key, "", state, 0)));
    let case = Case { target: "", suite: "", verdict, key: Some(key), marks, is_exempt: false };
    Trust::default().decide(case, at(0))
}

/// The gates that are dropped, where `d` is built from `a`, and so covers the most.
fn unchecked(most: Option<usize>, rank: &[&str], decisions: [Decision; 4]) -> String {
    let snapshot = snapshot(&NAMES, &[], |draft| {
        (0..NAMES.len()).for_each(|node| draft[node].label = Some(NAMES[node].into()));
        draft.link(3, 0, Link::Dependency);
    });
    let gate = |trigger: &Target| Gate {
        suite: Suite { target: trigger.id.clone(), name: trigger.id.clone() },
        node: trigger.node,
        trigger: trigger.clone(),
    };
    let gates = Vec::from_iter(snapshot.targets().iter().map(gate));
    let rank = NamePatterns::new(&Vec::from_iter(rank.iter().map(ToString::to_string))).unwrap();
    let pairs = Vec::from_iter(gates.iter().zip(&decisions));
    let dropped = GatePolicy { rank, most }.unchecked(&snapshot, &pairs);
    assert_eq!(dropped.len(), NAMES.len());
    NAMES.iter().zip(dropped).filter_map(|(name, is_dropped)| is_dropped.then_some(*name)).collect()
}

#[test]
fn a_cap_keeps_the_ranked_gates_and_then_the_widest() {
    let new = || [(); 4].map(|()| decided(true, None));
    assert_eq!(unchecked(None, &[], new()), "");
    assert_eq!(unchecked(Some(1), &[], new()), "abc");
    assert_eq!(unchecked(Some(2), &["c"], new()), "ab");
}

#[test]
fn a_skipped_gate_takes_no_place_and_a_red_one_is_never_dropped() {
    let (new, red) = (|| decided(true, None), || decided(true, Some(State::Red)));
    assert_eq!(unchecked(Some(1), &[], [new(), new(), new(), decided(false, None)]), "bc");
    assert_eq!(unchecked(Some(1), &[], [new(), red(), new(), new()]), "acd");
    assert_eq!(unchecked(Some(1), &[], [new(), red(), red(), new()]), "ad");
}
