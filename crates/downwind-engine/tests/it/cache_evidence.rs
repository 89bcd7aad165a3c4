//! The build tool's own cache as evidence, in place of graphs.

use downwind_core::select::{CacheAnswer, EvidenceLost, Probe};
use downwind_engine::doctor::{DoctorRequest, diagnose};
use downwind_schema::decisions::{Cause, Outcome, ProofKind};
use downwind_schema::digest::Digest;
use downwind_schema::records::ResultState;

use crate::fixture::{Fixture, NOTHING, fail_silently};

/// The cache holds a pass of `core` alone.
fn with_cache(config: &str) -> Fixture {
    let answer = |id: &str, cached_passes| CacheAnswer {
        shards: 1,
        cached_passes,
        ..CacheAnswer::none(id.into())
    };
    let answers = vec![answer("app", 0), answer("core", 1), answer("other", 0)];
    let mut fixture = Fixture::with_config(config);
    fixture.script.probe = Some(Probe { answers, ..Probe::default() });
    fixture
}

#[test]
fn only_a_hit_skips_and_a_pass_leaves_no_green() {
    let fixture = with_cache("");
    let run = fixture.test();
    assert_eq!(run.ran(), ["app", "other"]);
    assert_eq!(run.cause("app"), Some(Cause::NoHit));
    assert_eq!(run.skipped_on("core"), Some(ProofKind::RemoteHit));
    assert_eq!(fixture.stored(ResultState::Green), NOTHING);
}

#[test]
fn a_hit_skips_nothing_if_it_is_distrusted_or_the_probe_has_lost_evidence() {
    let mut fixture = with_cache("");
    fixture.request.no_cache = true;
    let uncached = fixture.test();
    assert_eq!(uncached.cause("core"), Some(Cause::NoCache));
    assert!(uncached.jobs[0].forces_execution);

    fixture.request.no_cache = false;
    let lost = EvidenceLost { cause: "the cache is down".to_owned(), fix: String::new() };
    fixture.script.probe.as_mut().unwrap().evidence_lost = Some(lost);
    let run = fixture.test();
    assert_eq!(run.tested.selected.selection.outcome, Outcome::Unknown);
    assert_eq!(run.ran(), ["app", "core", "other"]);
}

#[test]
fn of_a_unit_only_the_time_limit_applies() {
    let run = with_cache("units.web = { crates = ['app'], timeout = '1h', test = 'false' }").test();
    assert_eq!(run.ran(), ["app", "other"]);
    let deadlines: Vec<bool> = run.jobs.iter().map(|job| job.has_deadline).collect();
    assert_eq!(deadlines, [true, false]);
}

#[test]
fn a_failure_that_names_no_target_is_bisected() {
    let run = with_cache("").test_with(|job, report| fail_silently("other", job, report));
    assert_eq!(run.blamed(), ["other"]);
}

#[test]
fn doctor_names_the_option_that_differs_from_the_run_that_filled_the_cache() {
    let mut fixture = with_cache("");
    let findings = |fixture: &Fixture| {
        let diagnosis = fixture.with_context(|context| diagnose(context, DoctorRequest::default()));
        serde_json::to_string(&diagnosis.unwrap().findings).unwrap()
    };
    fixture.test();
    assert_eq!(findings(&fixture), "[]");
    fixture.script.toolchain = Digest::of("toolchain", "newer");
    assert!(findings(&fixture).contains("--toolchain"));
}
