//! What a plan file says of its checks.

use downwind_schema::decisions::{Cause, ProofKind};
use downwind_schema::ids::{CheckId, CheckKind, UnitName};
use downwind_schema::plan_file::{PlannedCheck, by_target, units_skipped_on_greens};

use crate::samples::planned;

fn id(unit: &str, target: &str, suite: &str) -> CheckId {
    CheckId { unit: unit.into(), target: target.into(), suite: suite.into() }
}

fn running(id: CheckId) -> PlannedCheck {
    planned(id, true)
}

fn unchanged(id: CheckId) -> PlannedCheck {
    planned(id, false)
}

fn green(id: CheckId, run: &str) -> PlannedCheck {
    PlannedCheck {
        earlier_run: Some(run.into()),
        proof: Some(ProofKind::Green),
        ..planned(id, false)
    }
}

#[test]
fn the_kind_of_a_check_follows_from_its_unit_and_target() {
    let ids = [
        ("web", "api"),
        ("web", "unit:db"),
        ("web", "unit:web"),
        (UnitName::COMPILE_CHECKS, "api"),
    ];
    assert_eq!(
        ids.map(|(unit, target)| id(unit, target, "").kind()),
        [CheckKind::Test, CheckKind::Test, CheckKind::Command, CheckKind::Compile]
    );
}

#[test]
fn a_target_counts_as_skipped_only_if_each_of_its_checks_is() {
    let of = |target| id("", target, "");
    let shadowed = PlannedCheck { cause: Some(Cause::Shadow), ..unchanged(of("c")) };
    let checks =
        [unchanged(of("a")), green(of("a"), ""), green(of("b"), ""), running(of("b")), shadowed];
    let targets = by_target(checks.iter(), |check| check);
    let proofs = targets.iter().map(|(id, checks)| (*id, PlannedCheck::proof_for_all(checks)));
    assert_eq!(
        proofs.into_iter().collect::<Vec<_>>(),
        [("a", Some(ProofKind::Green)), ("b", None), ("c", None)]
    );
}

#[test]
fn a_unit_passes_on_its_latest_green_only_if_it_has_no_tests_to_run() {
    let passes_on = |more: PlannedCheck| {
        let checks = [green(id("web", "a", "lib"), "2"), more];
        let units = units_skipped_on_greens(checks.iter());
        units
            .iter()
            .map(|check| format!("{}{}", check.id.target, check.id.unit))
            .collect::<String>()
    };
    let other = || id("web", "b", "lib");
    assert_eq!(["1", "2", "3"].map(|run| passes_on(green(other(), run))), ["aweb", "aweb", "bweb"]);
    assert_eq!(
        passes_on(PlannedCheck { earlier_run: Some("3".into()), ..unchanged(other()) }),
        "aweb"
    );
    assert_eq!(passes_on(running(id("web", "unit:web", "build"))), "aweb");
    assert_eq!(passes_on(running(id("db", "b", "lib"))), "aweb");
    assert_eq!(passes_on(unchanged(id("db", "b", "lib"))), "aweb");
    for work in [other(), id("web", "unit:web", "test"), id("web", "b", "build")] {
        assert_eq!(passes_on(running(work)), "");
    }
}
