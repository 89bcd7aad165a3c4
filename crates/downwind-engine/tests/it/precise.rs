//! Precise mode decides a test by its binary and its reads.

use downwind_engine::backend::RunMode;
use downwind_engine::request::Against;
use downwind_schema::decisions::{Cause, ProofKind};
use downwind_schema::path::RepoPath;
use downwind_schema::reads::Observed;
use downwind_schema::records::Ending;
use downwind_schema::results::Status;

use crate::fixture::{Fixture, NOTHING, Run, fail};

/// Only `app` is affected.
fn in_precise_mode() -> Fixture {
    let mut fixture = Fixture::with_files(&[("app/data", "data\n")]);
    fixture.script.has_observer = true;
    fixture.request.precise = true;
    add_comment(&fixture);
    fixture
}

/// Changes the sources of `app`, and not its binary.
fn add_comment(fixture: &Fixture) {
    fixture.repo.append("app/code", "# a comment");
}

fn modes(run: &Run) -> Vec<RunMode> {
    run.jobs.iter().map(|job| job.mode).collect()
}

#[test]
fn the_same_binary_is_skipped_until_it_or_what_it_reads_changes() {
    let fixture = in_precise_mode();
    assert_eq!(modes(&fixture.test()), [RunMode::BuildOnly, RunMode::Trace]);
    add_comment(&fixture);
    let run = fixture.test();
    assert_eq!(modes(&run), [RunMode::BuildOnly]);
    assert_eq!(run.skipped_on("app"), Some(ProofKind::Green));
    assert_eq!(fixture.affected(), NOTHING);

    for path in ["app/data", "app/code"] {
        fixture.repo.edit(path);
        assert_eq!(fixture.test().ran(), ["app"], "{path}");
    }
}

#[test]
fn a_pass_that_was_not_traced_proves_nothing_about_a_binary() {
    let mut fixture = in_precise_mode();
    fixture.request.precise = false;
    fixture.test();
    fixture.request.precise = true;
    add_comment(&fixture);
    assert_eq!(fixture.test().ran(), ["app"]);
}

#[test]
fn a_pass_with_incomplete_reads_holds_only_for_the_same_sources() {
    let fixture = in_precise_mode().scanning();
    let run = fixture.test_with(|_, report| {
        for observed in report.observed.values_mut() {
            *observed = Observed::Incomplete("it talks to a server".to_owned());
        }
    });
    run.assert_told("ReadsIncomplete");
    assert!(fixture.test().jobs.is_empty());
    add_comment(&fixture);
    assert_eq!(fixture.test().ran(), ["app"]);
}

#[test]
fn a_failure_revokes_the_green_of_its_binary() {
    let mut fixture = in_precise_mode();
    fixture.test();
    fixture.request.no_cache = true;
    fixture.test_with(|job, report| {
        if job.mode == RunMode::Trace {
            fail("app", job, report);
        }
    });
    fixture.request.no_cache = false;
    add_comment(&fixture);
    assert_eq!(fixture.test().cause("app"), Some(Cause::Red));
}

#[test]
fn a_binary_whose_sources_are_written_while_it_is_built_is_not_skipped() {
    let fixture = in_precise_mode();
    fixture.test();
    add_comment(&fixture);
    assert_eq!(fixture.test_with(|_, _| add_comment(&fixture)).ran(), ["app"]);
}

#[test]
fn where_nothing_can_be_traced_precise_mode_goes_by_sources_and_hermetic_is_refused() {
    let mut fixture = in_precise_mode();
    fixture.script.obstacle = Some("there is no tracer".to_owned());
    let run = fixture.test();
    assert_eq!(modes(&run), [RunMode::Run]);
    run.assert_told("CannotTrace");

    fixture.request.hermetic = true;
    let refusal = fixture.try_test(&fixture.request, &|_, _| panic!("nothing may run"));
    assert!(refusal.is_err_and(|failure| failure.cause.contains("there is no tracer")));
}

#[test]
fn hermetic_fails_a_test_that_reads_outside_its_inputs_whatever_passed_before() {
    let mut fixture = in_precise_mode();
    fixture.request.precise = false;
    fixture.test();
    fixture.request.hermetic = true;
    let run = fixture.test_with(|job, report| {
        report.undeclared_reads.insert(job.suites[0].clone(), vec![RepoPath::new("other/code")]);
    });
    assert_eq!(run.status("app"), Status::Failed);
    assert_eq!(run.tested.ending, Ending::Failed);
    assert_eq!(fixture.test().cause("app"), Some(Cause::Red));
}

#[test]
fn no_green_of_a_binary_counts_on_an_unknown_outcome() {
    let mut fixture = in_precise_mode();
    fixture.test();
    fixture.request.against = Some(Against::Revision("gone".to_owned()));
    assert_eq!(fixture.test().cause("app"), Some(Cause::Unknown));
}
