//! Which gates a cap leaves unchecked.

use downwind_core::decide::{CompileCap, Decision, DecisionInput, Trust};
use downwind_core::graph::{CompileCheck, EdgeKind, Target};
use downwind_core::repo::NamePatterns;
use downwind_schema::decisions::InputEvidence;
use downwind_schema::digest::Digest;
use downwind_schema::ids::Suite;
use downwind_schema::records::ResultState;

use crate::samples::{CHECK, at, snapshot, stored_result, verdict};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

fn decided(is_affected: bool, state: Option<ResultState>) -> Decision {
    let key = Digest::default();
    let verdict = &verdict(is_affected);
    let stored =
        &state.map(|state| stored_result(key, "lib", state, 0)).into_iter().collect::<Vec<_>>();
    let case = DecisionInput {
        check: &CHECK,
        verdict,
        key: Some(key),
        gap: None,
        stored,
        is_exempt: false,
    };
    Trust { evidence: InputEvidence::Scanned, ..Trust::default() }.decide(case, at(0)).decision
}

/// The gates that are dropped, where `d` is built from `a`, and so covers the most.
fn unchecked(most: Option<usize>, rank: &[&str], mut decisions: [Decision; 4]) -> String {
    let snapshot = snapshot(&NAMES, &[], |builder| {
        (0..NAMES.len()).for_each(|node| builder[node].label = Some(NAMES[node].into()));
        builder.link(3, 0, EdgeKind::Dependency);
    });
    let gate = |trigger: &Target| CompileCheck {
        suite: Suite { target: trigger.id.clone(), name: trigger.id.to_shared().into() },
        node: trigger.node,
        trigger: trigger.clone(),
    };
    let gates: Vec<_> = snapshot.targets().iter().map(gate).collect();
    let rank =
        NamePatterns::new(&rank.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap();
    CompileCap { rank, most }.apply(&snapshot, gates.iter().zip(&mut decisions).collect());
    let capped = NAMES
        .iter()
        .zip(decisions)
        .filter(|(_, decision)| matches!(decision, Decision::Capped { .. }));
    capped.map(|(name, _)| *name).collect()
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
    let new = || decided(true, None);
    let red = || decided(true, Some(ResultState::Red));
    assert_eq!(unchecked(Some(1), &[], [new(), new(), new(), decided(false, None)]), "bc");
    assert_eq!(unchecked(Some(1), &[], [new(), red(), new(), new()]), "acd");
    assert_eq!(unchecked(Some(1), &[], [new(), red(), red(), new()]), "ad");
}
