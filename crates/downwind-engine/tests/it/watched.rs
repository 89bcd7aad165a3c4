//! A skip needs a pass, and that of a watched check holds only while what it used is the same.

use downwind_core::step::Gap;
use downwind_engine::backend::JobReport;
use downwind_schema::decisions::{Cause, ProofKind};
use downwind_schema::records::Ending;
use downwind_schema::steps::{Hole, StepId};
use jiff::SignedDuration;

use crate::fixture::{Fixture, NOTHING, fail};

const ALL: [&str; 3] = ["app", "core", "other"];

/// The test of `app` reads `shared/one`, which is in no graph.
fn observing() -> Fixture {
    let mut fixture = Fixture::with_files(&[
        ("app/reads", "shared/one"),
        ("shared/one", "1"),
        ("shared/two", "2"),
    ]);
    fixture.script.has_observer = true;
    fixture
}

#[test]
fn being_equal_to_the_base_is_no_proof_by_itself() {
    for fixture in [Fixture::new(), observing()] {
        let first = fixture.test();
        assert_eq!(first.ran(), ALL);
        first.assert_told("FirstRun");
        assert_eq!(fixture.test().skipped_on("app"), Some(ProofKind::Unchanged));
    }
}

#[test]
fn a_pass_that_was_not_watched_does_not_count() {
    let mut fixture = observing().without_base().scanning().passed();
    fixture.request.evidence = None;
    assert_eq!(fixture.test().ran(), ALL);
}

#[test]
fn a_file_runs_the_checks_that_last_read_it() {
    let fixture = observing().passed();
    let after_editing = |path| {
        fixture.repo.edit(path);
        fixture.test().ran()
    };
    assert_eq!(after_editing("shared/two"), NOTHING);
    assert_eq!(after_editing("shared/one"), ["app"]);
    fixture.repo.write("app/reads", "shared/two");
    assert_eq!(fixture.test().ran(), ["app"]);
    assert_eq!(after_editing("shared/one"), NOTHING);
    assert_eq!(after_editing("shared/two"), ["app"]);
    fixture.repo.discard_changes();
    assert_eq!(fixture.test().ran(), NOTHING);
}

#[test]
fn a_hole_in_a_build_makes_its_checks_run_and_no_others() {
    let fixture = observing();
    let with_hole = |report: &mut JobReport| {
        report.steps.get_mut(&StepId::new("app", "build")).unwrap().hole =
            Some(Hole::new("it hides", "show it"));
    };
    fixture.test_with(|_, report| with_hole(report)).assert_told("HoleInWatch");
    let again = fixture.test_with(|_, report| with_hole(report));
    assert_eq!(again.ran(), ["app"]);
    assert!(matches!(again.check("app").gap(), Some(Gap::Hole(..))));

    assert_eq!(fixture.test().ran(), ["app"]);
    assert_eq!(fixture.test().ran(), NOTHING);
}

#[test]
fn a_run_that_reports_no_steps_leaves_no_pass_at_the_key_of_older_records() {
    let fixture = observing().passed();
    fixture.repo.edit("app/code");
    fixture.test_with(|_, report| report.steps.clear());
    assert_eq!(fixture.test().ran(), ["app"]);
}

#[test]
fn a_failure_that_read_other_files_still_revokes_the_pass() {
    let mut fixture = observing().passed();
    fixture.request.no_cache = true;
    fixture.test_with(|job, report| {
        fail("app", job, report);
        report.steps.get_mut(&StepId::of_run("app", "test")).unwrap().own = Default::default();
    });
    fixture.request.no_cache = false;
    assert_eq!(fixture.test().cause("app"), Some(Cause::Red));
    assert_eq!(fixture.test().ran(), NOTHING);
}

#[test]
fn the_pass_of_an_unchanged_check_expires_unless_the_base_has_passed_since() {
    let mut fixture = observing().passed();
    fixture.clock_offset = SignedDuration::from_hours(6 * 24);
    fixture.ci.is_known_system = true;
    assert_eq!(fixture.test().ran(), NOTHING);
    fixture.ci.is_known_system = false;
    fixture.clock_offset = SignedDuration::from_hours(8 * 24);
    assert_eq!(fixture.test().ran(), NOTHING);
    fixture.clock_offset = SignedDuration::from_hours(14 * 24);
    assert_eq!(fixture.test().cause("app"), Some(Cause::Expired));
}

#[test]
fn a_command_depends_on_the_files_that_its_script_reads() {
    let config = "[units.web]\npaths = ['web']\ntest = 'sh web/check'";
    let files = [
        ("downwind.toml", config),
        ("web/check", "grep -q good oth*/notes"),
        ("other/notes", "good"),
    ];
    let fixture = Fixture::with_files(&files).passed();
    assert_eq!(fixture.test().ran(), NOTHING);
    fixture.repo.write("other/notes", "bad");
    let run = fixture.test();
    assert_eq!((run.blamed(), run.tested.ending), (vec!["unit:web"], Ending::Failed));
}
