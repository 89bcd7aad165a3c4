//! What a plan file says of its checks.

use downwind_core::plan_file::{CheckId, PlannedCheck, by_target, units_skipped_on_greens};
use downwind_core::{Cause, Gate, Trust};

use crate::samples::verdict;

fn id(unit: &str, target: &str, suite: &str) -> CheckId {
    CheckId { unit: unit.into(), target: target.into(), suite: suite.into() }
}

fn running(id: CheckId) -> PlannedCheck {
    Trust::default().decide_probed(&verdict(true)).planned(id)
}

fn unchanged(id: CheckId) -> PlannedCheck {
    Trust::default().decide_probed(&verdict(false)).planned(id)
}

fn green(id: CheckId, run: &str) -> PlannedCheck {
    PlannedCheck { earlier_run: Some(run.into()), ..Trust::default().decide_built().planned(id) }
}

#[test]
fn only_a_suite_of_a_target_is_a_test() {
    let ids = [("web", "api"), ("web", "unit:db"), ("web", "unit:web"), (Gate::UNIT, "api")];
    assert_eq!(ids.map(|it| id(it.0, it.1, "").is_test()), [true, true, false, false]);
}

#[test]
fn a_target_counts_as_skipped_only_if_each_of_its_checks_is() {
    let of = |target| id("", target, "");
    let shadowed = PlannedCheck { cause: Some(Cause::Shadow), ..unchanged(of("c")) };
    let checks =
        [unchanged(of("a")), green(of("a"), ""), green(of("b"), ""), running(of("b")), shadowed];
    let targets = by_target(checks.iter(), |check| check);
    let proofs = targets.iter().map(|(id, checks)| (*id, PlannedCheck::proof_for_all(checks)));
    assert_eq!(Vec::from_iter(proofs), [("a", Some("green")), ("b", None), ("c", None)]);
}

#[test]
fn a_unit_passes_on_its_latest_green_only_if_it_has_no_tests_to_run() {
    let passes_on = |more: PlannedCheck| {
        let checks = [green(id("web", "a", "lib"), "2"), more];
        let units = units_skipped_on_greens(checks.iter());
        String::from_iter(units.iter().map(|it| format!("{}{}", it.id.target, it.id.unit)))
    };
    let other = || id("web", "b", "lib");
    assert_eq!(["1", "2", "3"].map(|it| passes_on(green(other(), it))), ["aweb", "aweb", "bweb"]);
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
