//! When a pass becomes a green, and when a green skips a check.

use downwind_schema::decisions::{Cause, Outcome, ProofKind};
use downwind_schema::digest::Digest;
use downwind_schema::records::{Ending, Record, ResultState};
use downwind_schema::results::Status;
use jiff::SignedDuration;

use crate::fixture::{Fixture, NOTHING, StoreFault};

const ALL: [&str; 3] = ["app", "core", "other"];

#[test]
fn a_pass_skips_its_check_until_an_input_changes() {
    let fixture = Fixture::new().passed();
    fixture.repo.edit("core/code");
    let first = fixture.test();
    assert_eq!(first.jobs[0].targets, ["app", "core"]);
    assert_eq!(first.cause("app"), Some(Cause::NoGreen));
    assert_eq!(first.skipped_on("other"), Some(ProofKind::Unchanged));
    assert_eq!(fixture.stored(ResultState::Green), ALL);

    let second = fixture.test();
    assert!(second.jobs.is_empty());
    assert_eq!(second.skipped_on("app"), Some(ProofKind::Green));
    assert_eq!(second.check("app").proving_pass().unwrap().run, first.tested.run);

    fixture.repo.edit("app/code");
    assert_eq!(fixture.test().ran(), ["app"]);
}

#[test]
fn the_start_is_recorded_before_any_result_is_looked_up() {
    let fixture = Fixture::new().without_base();
    fixture.test();
    fixture.store.calls.lock().unwrap().clear();
    fixture.test();
    assert_eq!(fixture.store.calls.lock().unwrap()[..2], ["start", "look-up"]);
}

#[test]
fn a_run_records_what_ran_and_only_counts_what_it_skipped() {
    let fixture = Fixture::new().scanning();
    fixture.repo.append("app/code", "FAIL");
    fixture.test();
    let mut checks = Vec::new();
    let mut endings = Vec::new();
    for record in fixture.store.records() {
        match record {
            Record::Check(check) => {
                checks.push((check.target, check.result.map(|result| result.status)))
            }
            Record::End(end) => {
                endings.push((end.ending, end.skipped[&ProofKind::Unchanged].checks))
            }
            _ => {}
        }
    }
    checks.sort();
    assert_eq!(checks, [("app".into(), Some(Status::Failed))]);
    assert_eq!(endings, [(Ending::Failed, 2)]);
}

#[test]
fn a_store_that_fails_skips_nothing_on_a_green() {
    let mut fixture = Fixture::new();
    fixture.repo.edit("core/code");
    fixture.test();
    // A store that takes no write could not take this run's reds either.
    for fault in [StoreFault::Down, StoreFault::FailedLookups, StoreFault::FailedWrites] {
        fixture.store.fault = Some(fault);
        let run = fixture.test();
        assert_eq!(run.ran(), ALL, "{fault:?}");
        assert_eq!(run.tested.ending, Ending::Passed);
        run.assert_told("StoreFailed");
    }
}

#[test]
fn a_read_only_store_still_gives_its_greens() {
    let mut fixture = Fixture::new().without_base();
    fixture.test();
    fixture.store.fault = Some(StoreFault::ReadOnly);
    let run = fixture.test();
    assert_eq!(run.ran(), NOTHING);
    run.assert_told("StoreReadOnly");
}

#[test]
fn an_input_that_is_edited_during_the_run_leaves_no_green() {
    let fixture = Fixture::new().without_base();
    let run = fixture.test_with(|_, _| fixture.repo.edit("core/code"));
    assert_eq!(run.tested.ending, Ending::Passed);
    run.assert_told(r#"InputsChanged { targets: {"app", "core"}"#);
    assert_eq!(fixture.stored(ResultState::Green), ["other"]);
}

#[test]
fn an_input_that_is_edited_and_put_back_leaves_no_green() {
    let fixture = Fixture::new().without_base();
    fixture.test_with(|_, _| {
        fixture.repo.write("core/code", "something else\n");
        fixture.repo.write("core/code", "core\n");
    });
    assert_eq!(fixture.stored(ResultState::Green), ["other"]);
}

#[test]
fn an_input_that_appears_during_the_run_leaves_no_green() {
    let fixture = Fixture::new().without_base();
    fixture.test_with(|_, _| fixture.repo.write("app/new", "new\n"));
    assert_eq!(fixture.stored(ResultState::Green), ["core", "other"]);
}

#[test]
fn a_pass_that_the_build_system_cannot_verify_leaves_no_green() {
    let fixture = Fixture::new().without_base();
    let run = fixture.test_with(|job, report| {
        report.unverified.insert(job.suites[0].clone(), "it may be stale".to_owned());
    });
    assert_eq!(run.status("app"), Status::Passed);
    run.assert_told(r#"PassUnverified { targets: {"app"}"#);
    assert_eq!(fixture.stored(ResultState::Green), ["core", "other"]);
}

#[test]
fn a_suite_with_no_result_or_a_flaky_one_runs_again() {
    let fixture = Fixture::new().without_base();
    fixture.test_with(|job, report| {
        report.results.remove(&job.suites[0]);
        report.results.insert(job.suites[1].clone(), Status::Flaky.into());
    });
    let next = fixture.test();
    assert_eq!(next.cause("app"), Some(Cause::NoGreen));
    assert_eq!(next.cause("core"), Some(Cause::Flaky));
    assert_eq!(next.skipped_on("other"), Some(ProofKind::Green));
}

#[test]
fn a_green_holds_only_in_the_environment_of_its_pass() {
    let mut fixture = Fixture::with_config("trust.env = ['DECLARED']").without_base();
    fixture.test();
    fixture.set_variable("UNRELATED", "1");
    assert_eq!(fixture.test().ran(), NOTHING);

    for name in ["DECLARED", "TOY_FLAGS", "CI", "DOWNWIND_SALT"] {
        fixture.set_variable(name, "1");
        assert_eq!(fixture.test().ran(), ALL, "{name}");
    }
    fixture.script.toolchain = Digest::of("toolchain", "newer");
    assert_eq!(fixture.test().ran(), ALL);
    fixture.ci.image = Some("newer".to_owned());
    assert_eq!(fixture.test().ran(), ALL);
}

#[test]
fn a_green_holds_in_another_checkout() {
    let mut fixture = Fixture::new().without_base();
    fixture.set_variable("TOY_FLAGS", &fixture.repo.path("flags").display().to_string());
    fixture.test();
    fixture.repo = fixture.repo.cloned("--quiet");
    fixture.set_variable("TOY_FLAGS", &fixture.repo.path("flags").display().to_string());
    assert_eq!(fixture.test().ran(), NOTHING);
}

#[test]
fn a_green_expires_and_a_skip_does_not_renew_it() {
    let mut fixture = Fixture::with_config("trust.ttl = '2h'").without_base();
    fixture.test();
    fixture.clock_offset = SignedDuration::from_mins(90);
    assert_eq!(fixture.test().ran(), NOTHING);
    fixture.clock_offset = SignedDuration::from_mins(150);
    assert_eq!(fixture.test().cause("app"), Some(Cause::Expired));
    assert_eq!(fixture.test().ran(), NOTHING);
}

#[test]
fn a_green_can_be_overruled_and_what_is_unchanged_is_not_rechecked() {
    let mut fixture = Fixture::new().passed();
    fixture.repo.edit("app/code");
    assert!(!fixture.test().jobs[0].forces_execution);

    fixture.recheck_percent = 100.0;
    let rechecked = fixture.test();
    assert_eq!(rechecked.ran(), ["app"]);
    assert_eq!(rechecked.cause("app"), Some(Cause::Recheck));
    fixture.recheck_percent = 0.0;

    fixture.ci.is_nightly = true;
    assert_eq!(fixture.test().cause("app"), Some(Cause::NoCache));
    fixture.ci.is_nightly = false;

    fixture.request.no_cache = true;
    let uncached = fixture.test();
    assert_eq!(uncached.ran(), ALL);
    assert!(uncached.jobs[0].forces_execution);
    fixture.request.no_cache = false;

    fixture.request.shadow = true;
    let shadowed = fixture.test();
    assert_eq!(shadowed.ran(), ALL);
    assert_eq!(shadowed.check("other").decision.proof_kind(), Some(ProofKind::Unchanged));
    assert_eq!(fixture.stored(ResultState::Green), ALL);
}

#[test]
fn an_unknown_outcome_skips_nothing() {
    let mut fixture = Fixture::new().without_base();
    fixture.test();
    fixture.repo.write("toy.toml", "not toml");
    fixture.repo.commit_to_base();
    fixture.repo.git("checkout HEAD~1 -- toy.toml");
    fixture.request.against = None;

    let run = fixture.test();
    assert_eq!(run.tested.selected.selection.outcome, Outcome::Unknown);
    assert_eq!(run.ran(), ALL);
    assert_eq!(run.cause("app"), Some(Cause::Unknown));

    fixture.request.strict = true;
    let refusal = fixture.try_test(&fixture.request, &|_, _| panic!("nothing may run"));
    assert!(refusal.is_err_and(|failure| failure.cause.contains("--strict")));
}

#[test]
fn a_shared_store_gives_a_branch_its_own_greens_and_those_of_the_default_branch() {
    let mut fixture = Fixture::new().without_base();
    fixture.store.is_shared = true;
    fixture.test();
    fixture.repo.edit("app/code");
    let ran_in = |fixture: &mut Fixture, scope| {
        fixture.ci.scope = scope;
        fixture.test().ran()
    };
    assert_eq!(ran_in(&mut fixture, "topic"), ["app"]);
    assert_eq!(ran_in(&mut fixture, "topic"), NOTHING);
    assert_eq!(ran_in(&mut fixture, "another"), ["app"]);
    assert_eq!(ran_in(&mut fixture, "main"), ["app"]);
}

#[test]
fn a_green_from_the_future_is_not_trusted() {
    let mut fixture = Fixture::new().without_base();
    fixture.test();
    fixture.clock_offset = SignedDuration::from_hours(-24);
    assert_eq!(fixture.test().ran(), ALL);
}

#[test]
fn a_variable_that_is_unset_empty_or_set_gives_three_keys() {
    let mut fixture = Fixture::with_config("trust.env = ['MODE']").without_base();
    fixture.test();
    for value in ["", "1"] {
        fixture.set_variable("MODE", value);
        assert_eq!(fixture.test().ran(), ALL, "{value:?}");
    }
    fixture.variables.remove(std::ffi::OsStr::new("MODE"));
    assert_eq!(fixture.test().ran(), NOTHING);
}
