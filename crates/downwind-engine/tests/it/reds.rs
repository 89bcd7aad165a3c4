//! A failure is never lost, and outweighs every proof.

use downwind_engine::backend::{JobReport, Stop};
use downwind_engine::failure::Failure;
use downwind_engine::request::Against;
use downwind_schema::decisions::{Cause, ProofKind};
use downwind_schema::records::{Ending, ResultState};
use downwind_schema::results::Status;
use jiff::SignedDuration;

use crate::fixture::{Fixture, NOTHING, StoreFault, fail};

/// Every target has a green, and the next run is to run all of them anyway.
fn distrusting_its_greens() -> Fixture {
    let mut fixture = Fixture::new().without_base();
    fixture.test();
    fixture.request.no_cache = true;
    fixture
}

#[test]
fn a_failure_revokes_a_green_until_the_next_pass() {
    let mut fixture = distrusting_its_greens();
    let failed = fixture.test_with(|job, report| fail("app", job, report));
    assert_eq!(failed.tested.ending, Ending::Failed);

    fixture.request.no_cache = false;
    let next = fixture.test();
    assert_eq!(next.ran(), ["app"]);
    assert_eq!(next.cause("app"), Some(Cause::Red));
    assert_eq!(fixture.test().ran(), NOTHING);
}

#[test]
fn a_red_is_kept_although_its_job_never_reports() {
    let mut fixture = distrusting_its_greens();
    let lost = fixture.try_test(&fixture.request, &|job, _| {
        (job.on_failure)(&job.suites[0]);
        Err(Failure::usage("the build tool was killed", ""))
    });
    assert!(lost.is_err());

    fixture.request.no_cache = false;
    assert_eq!(fixture.test().cause("app"), Some(Cause::Red));
}

#[test]
fn a_reported_failure_is_the_result_of_a_job_that_is_stopped_before_it_gives_one() {
    for stop in [Stop::TimedOut, Stop::Interrupted] {
        let run = distrusting_its_greens().test_with(|job, report| {
            fail("app", job, report);
            *report = JobReport { stop: Some(stop), ..JobReport::default() };
        });
        assert_eq!(run.status("app"), Status::Failed);
        assert_eq!(run.status("core"), Status::NotRun);
        assert_eq!(run.jobs.len(), 1, "the failure needs no bisection");
    }
}

#[test]
fn a_red_outlives_a_store_that_cannot_take_it() {
    for fault in [StoreFault::Down, StoreFault::FailedWrites, StoreFault::ReadOnly] {
        let mut fixture = distrusting_its_greens();
        fixture.store.fault = Some(fault);
        let failed = fixture.test_with(|job, report| fail("app", job, report));
        failed.assert_told(match fault {
            StoreFault::ReadOnly => "StoreReadOnly",
            _ => r#"FailuresUndelivered { targets: {"app"}, is_kept: true"#,
        });
        assert_eq!(fixture.stored(ResultState::Red), NOTHING);

        // It counts while the store is still failing, even against `unchanged`.
        fixture.request.no_cache = false;
        fixture.request.against = None;
        let unchanged = fixture.test_with(|job, report| fail("app", job, report));
        assert_eq!(unchanged.cause("app"), Some(Cause::Red), "{fault:?}");

        // Any later run delivers it, also one that has nothing to do with that target.
        fixture.store.fault = None;
        fixture.request.patterns = vec!["other".to_owned()];
        fixture.test();
        assert_eq!(fixture.stored(ResultState::Red), ["app"], "{fault:?}");
    }
}

#[test]
fn a_red_outweighs_unchanged_but_only_at_its_own_key() {
    let mut fixture = Fixture::new().without_base().scanning();
    fixture.test_with(|job, report| fail("app", job, report));
    fixture.request.against = Some(Against::Revision("main".to_owned()));
    let run = fixture.test_with(|job, report| fail("app", job, report));
    assert_eq!(run.ran(), ["app"]);
    assert_eq!(run.cause("app"), Some(Cause::Red));

    fixture.repo.edit("app/code");
    fixture.repo.commit_to_base();
    assert_eq!(fixture.test().skipped_on("app"), Some(ProofKind::Unchanged));
}

#[test]
fn a_red_counts_from_a_branch_whose_greens_do_not() {
    let mut fixture = distrusting_its_greens();
    fixture.store.is_shared = true;
    fixture.ci.scope = "topic";
    fixture.test_with(|job, report| fail("app", job, report));

    fixture.ci.scope = "main";
    fixture.request.no_cache = false;
    assert_eq!(fixture.test().cause("app"), Some(Cause::Red));
}

#[test]
fn a_red_is_stored_although_its_inputs_changed_during_the_run() {
    let fixture = Fixture::new().without_base();
    fixture.test_with(|job, report| {
        fail("app", job, report);
        fixture.repo.edit("app/code");
    });
    fixture.repo.discard_changes();
    assert_eq!(fixture.test().cause("app"), Some(Cause::Red));
}

#[test]
fn a_red_revokes_a_green_although_the_clock_went_back() {
    let mut fixture = distrusting_its_greens();
    fixture.clock_offset = SignedDuration::from_hours(-24);
    fixture.test_with(|job, report| fail("app", job, report));
    fixture.clock_offset = SignedDuration::ZERO;
    fixture.request.no_cache = false;
    assert_eq!(fixture.test().cause("app"), Some(Cause::Red));
}
