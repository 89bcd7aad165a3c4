//! Who is to blame for a job that fails, and whose greens must go.

use downwind_engine::backend::{JobReport, Stop};
use downwind_schema::decisions::Cause;
use downwind_schema::records::{Ending, ResultState};
use downwind_schema::results::Status;

use crate::fixture::{Fixture, NOTHING, fail_silently};

#[test]
fn a_failure_that_names_its_targets_needs_no_rerun() {
    let fixture = Fixture::new().without_base();
    fixture.repo.append("core/code", "FAIL");
    let run = fixture.test();
    assert_eq!(run.blamed(), ["app", "core"]);
    assert_eq!(run.jobs.len(), 1);
    assert_eq!(fixture.stored(ResultState::Green), ["other"]);
}

#[test]
fn bisection_finds_the_culprit_and_its_reruns_leave_no_green() {
    let fixture = Fixture::new().without_base();
    let run = fixture.test_with(|job, report| fail_silently("other", job, report));
    assert_eq!(run.tested.ending, Ending::Failed);
    assert_eq!(run.blamed(), ["other"]);
    assert_eq!(run.tested.units[0].reruns, run.jobs.len() - 1);
    assert_eq!(run.status("other"), Status::Failed);
    assert_eq!(run.status("core"), Status::NotRun);
    assert_eq!(fixture.stored(ResultState::Green), NOTHING);

    let next = fixture.test();
    assert_eq!(next.cause("other"), Some(Cause::Red));
    assert_eq!(next.cause("core"), Some(Cause::NoGreen));
}

#[test]
fn bisection_blames_a_dependency_before_its_dependents() {
    let fixture = Fixture::new().without_base();
    let run = fixture.test_with(|job, report| {
        fail_silently("core", job, report);
        fail_silently("app", job, report);
    });
    assert_eq!(run.blamed(), ["core"]);
}

#[test]
fn with_nobody_to_blame_every_suspect_loses_its_green() {
    let mut fixture = Fixture::new().without_base();
    fixture.test();
    fixture.request.no_cache = true;
    let run = fixture.test_with(|job, report| report.succeeded = job.suites.len() < 3);
    assert_eq!(run.tested.ending, Ending::Failed);
    assert_eq!(run.blamed(), NOTHING);
    assert_eq!(fixture.stored(ResultState::Red), ["app", "core", "other"]);
}

#[test]
fn a_target_that_cannot_be_built_without_a_broken_one_loses_its_green() {
    let fixture = Fixture::new().without_base();
    let run = fixture.test_with(|_, report| {
        report.succeeded = false;
        report.results.retain(|suite, _| suite.target == "other");
        report.broken.insert("a library".into());
        report.blocked.insert("app".into());
    });
    assert_eq!(run.blamed(), ["a library"]);
    assert_eq!(fixture.stored(ResultState::Red), ["app"]);
}

#[test]
fn a_job_that_is_refused_or_interrupted_blames_nobody() {
    for stop in [Stop::Refused, Stop::Interrupted] {
        let fixture = Fixture::new().without_base();
        let run = fixture.test_with(|_, report| {
            *report = JobReport { stop: Some(stop), ..JobReport::default() };
        });
        assert_ne!(run.tested.ending, Ending::Passed);
        assert_eq!(run.jobs.len(), 1);
        assert_eq!(fixture.stored(ResultState::Red), NOTHING);
    }
}
