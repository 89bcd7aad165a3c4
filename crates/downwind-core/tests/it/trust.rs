//! Trust decisions, against a plain statement of the rules.

use downwind_core::decide::{
    Decision, DecisionInput, EmptySuite, ReadsMatch, Trust, TrustedScopes,
};
use downwind_core::select::Verdict;
use downwind_core::step::Gap;
use downwind_schema::decisions::{Cause, InputEvidence, Outcome, ProofKind};
use downwind_schema::digest::Digest;
use downwind_schema::ids::CheckId;
use downwind_schema::reads::{Observed, PathState};
use downwind_schema::records::{ResultState, StoredResult};
use downwind_schema::results::{Status, SuiteResult, TestResult};
use downwind_schema::steps::{Hole, StepId};
use jiff::SignedDuration;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::samples::{CHECK, at, planned, reads, stored_result, verdict};

const KEY: Digest = Digest([0; 32]);

fn case<'a>(verdict: &'a Verdict, stored: &'a [StoredResult]) -> DecisionInput<'a> {
    DecisionInput { check: &CHECK, verdict, key: Some(KEY), gap: None, stored, is_exempt: false }
}

fn never_rechecking() -> Trust {
    Trust { recheck_percent: 0.0, ..Trust::default() }
}

#[test]
fn a_green_counts_from_five_minutes_ahead_until_it_expires() {
    let stored = [stored_result(KEY, "lib", ResultState::Green, 0)];
    let counts = |trust: &Trust, seconds| {
        let now = at(0) + SignedDuration::from_secs(seconds);
        let is_skipped = !trust.decide(case(&verdict(true), &stored), now).decision.runs();
        assert_eq!(is_skipped, trust.has_passed(&stored, KEY, "lib", now));
        is_skipped
    };
    let trust = never_rechecking();
    let week = 7 * 24 * 3600;
    assert_eq!(
        [-301, -300, week - 1, week].map(|age| counts(&trust, age)),
        [false, true, true, false]
    );
    assert!(!counts(&Trust { no_cache: true, ..trust.clone() }, 0));
    assert!(!trust.has_passed(
        &[stored_result(KEY, "lib", ResultState::Flaky, 0)],
        KEY,
        "lib",
        at(0)
    ));
}

#[test]
fn a_green_counts_from_trusted_scopes_and_a_failure_from_any() {
    let of = |scope: &str, state, hours| StoredResult {
        scope: scope.into(),
        ..stored_result(KEY, "lib", state, hours)
    };
    let branch = TrustedScopes::Branch { own: "own".into(), trusted: "main".into() };
    for (trusted_scopes, is_shared) in [(branch, false), (TrustedScopes::Repository, true)] {
        let trust = Trust { trusted_scopes, ..never_rechecking() };
        let skips = |stored: &[StoredResult]| {
            !trust.decide(case(&verdict(true), stored), at(2)).decision.runs()
        };
        let scopes = ["own", "main", "other", "fork:main"];
        assert_eq!(
            scopes.map(|scope| skips(&[of(scope, ResultState::Green, 0)])),
            [true, true, is_shared, false]
        );
        assert!(!skips(&[of("main", ResultState::Green, 0), of("fork:main", ResultState::Red, 1)]));
    }
}

fn watched_green(found: PathState, hours: i64) -> StoredResult {
    let observed = Some(Observed::Reads(reads(&[("file", found)])));
    StoredResult { observed, ..stored_result(KEY, "lib", ResultState::Green, hours) }
}

#[test]
fn the_green_of_a_binary_counts_only_with_the_same_reads() {
    let (trust, look) = (never_rechecking(), &|_: &str, _: &PathState| Some(PathState::Absent));
    let skips = |stored: &[StoredResult]| {
        !trust.decide_binary(case(&verdict(true), stored), look, at(2)).0.decision.runs()
    };
    let same = watched_green(PathState::Absent, 0);
    let other = watched_green(PathState::Folder, 1);
    assert!(skips(&[same.clone(), other.clone()]) && !skips(&[other]));
    assert!(!skips(&[same.clone(), stored_result(KEY, "lib", ResultState::Red, 1)]));
    assert!(!skips(&[same.clone(), stored_result(KEY, "lib", ResultState::Flaky, 1)]));
    for unusable in [
        StoredResult { observed: None, ..same.clone() },
        StoredResult { at: at(-200), ..same.clone() },
        StoredResult { scope: "fork:x".into(), ..same.clone() },
        StoredResult { suite: "other".into(), ..same.clone() },
        StoredResult { key: Digest([1; 32]), ..same },
    ] {
        assert!(!skips(&[unusable]));
    }
}

#[test]
fn only_the_trusted_passes_of_a_binary_itself_are_recalled() {
    let recall = |stored: &[StoredResult]| {
        let look = &|_: &str, _: &PathState| Some(PathState::Absent);
        never_rechecking().decide_binary(case(&verdict(true), stored), look, at(2)).1
    };
    let same = watched_green(PathState::Absent, 0);
    let other = watched_green(PathState::Folder, 1);
    assert_eq!(recall(&[same.clone(), other.clone()]), ReadsMatch::SameReads);
    assert_eq!(recall(&[other]), ReadsMatch::OtherReads("file".into()));
    let foreign = [
        StoredResult { scope: "fork:x".into(), ..same.clone() },
        StoredResult { suite: "other".into(), ..same.clone() },
        StoredResult { key: Digest([1; 32]), ..same },
    ];
    assert_eq!(recall(&foreign), ReadsMatch::NoPass);
}

#[test]
fn a_decision_tells_what_it_rests_on() {
    let trust = never_rechecking();
    let affected = verdict(true);
    let cause =
        |key| trust.decide(DecisionInput { key, ..case(&affected, &[]) }, at(0)).decision.cause();
    assert_eq!([None, Some(KEY)].map(cause), [Some(Cause::NoKey), Some(Cause::NoGreen)]);

    let stored = [stored_result(KEY, "lib", ResultState::Green, 0)];
    let ruling = trust.decide(case(&affected, &stored), at(1));
    assert_eq!(ruling.earlier.as_ref(), stored.first());
    let Decision::Skip(proof) = ruling.decision else { panic!("{ruling:?}") };
    assert_eq!((proof.check(), proof.kind()), (&*CHECK, ProofKind::Green));
}

#[test]
fn evidence_about_one_target_skips_no_other() {
    let trust = never_rechecking();
    let other = CheckId { target: "b".into(), ..CHECK.clone() };
    let unchanged = verdict(false);
    let stored = [stored_result(KEY, "lib", ResultState::Green, 0)];
    for evidence in [InputEvidence::Observed, InputEvidence::Scanned] {
        let trust = Trust { evidence, ..trust.clone() };
        let runs = |check| {
            trust
                .decide(DecisionInput { check, ..case(&unchanged, &stored) }, at(0))
                .decision
                .runs()
        };
        assert_eq!([&*CHECK, &other].map(runs), [false, true]);
    }
    assert!(trust.decide_by_cache(&other, &unchanged).runs());
}

#[test]
fn only_a_pass_with_no_test_shows_a_suite_to_be_empty() {
    let is_shown = |result: SuiteResult| EmptySuite::shown_by(&CHECK, &result).is_some();
    let tests = vec![TestResult::new("one".to_owned(), Status::Passed)];
    assert!(is_shown(Status::Passed.into()));
    assert!(!is_shown(Status::NotRun.into()));
    assert!(!is_shown(SuiteResult { tests, ..Status::Passed.into() }));
}

#[test]
fn nothing_else_outweighs_a_failure_a_switch_or_a_plan() {
    let trust = never_rechecking();
    let affected = verdict(true);
    let unchanged = verdict(false);
    let after = |state| {
        trust.decide(case(&affected, &[stored_result(KEY, "lib", state, 0)]), at(0)).decision
    };
    let states = [ResultState::Green, ResultState::Flaky, ResultState::Red];
    assert_eq!(states.map(|state| after(state).has_stored_failure()), [false, true, true]);

    let empty = EmptySuite::shown_by(&CHECK, &Status::Passed.into()).unwrap();
    let runs = |trust: Trust| {
        let by_cache = |verdict| trust.decide_by_cache(&CHECK, verdict);
        [trust.decide_empty(&empty), by_cache(&unchanged), by_cache(&affected)]
            .map(|decision| decision.runs())
    };
    assert_eq!(runs(trust.clone()), [false, false, true]);
    assert_eq!(runs(Trust { no_cache: true, ..trust.clone() }), [true; 3]);
    assert_eq!(runs(Trust { shadow: true, ..trust.clone() }), [true; 3]);

    let from_plan = Decision::as_planned(&planned(CHECK.clone(), false));
    assert!(from_plan.runs() && from_plan.proof_kind() == Some(ProofKind::Unchanged));
    assert!(Trust { shadow: true, ..trust.clone() }.decide_empty(&empty).is_proven());
    assert!(!Trust { no_cache: true, ..trust.clone() }.decide_empty(&empty).is_proven());
    assert!(!trust.under(Outcome::Unknown).decide_empty(&empty).is_proven());
}

fn is_rechecked(number: u32, hours: i64) -> bool {
    let key = Digest::of("key", number.to_le_bytes());
    let stored = [stored_result(key, "lib", ResultState::Green, hours)];
    let affected = verdict(true);
    let case = DecisionInput { key: Some(key), ..case(&affected, &stored) };
    Trust::default().decide(case, at(hours)).decision.cause() == Some(Cause::Recheck)
}

#[test]
fn five_percent_of_hits_are_rechecked_and_the_same_ones_all_week() {
    let chosen =
        |hours| (0..4000).filter(|&number| is_rechecked(number, hours)).collect::<Vec<_>>();
    assert!((160..240).contains(&chosen(0).len()), "{}", chosen(0).len());
    assert_eq!(chosen(0), chosen(7 * 24 - 1));
    assert_ne!(chosen(0), chosen(7 * 24));
}

fn any_mark() -> impl Strategy<Value = StoredResult> {
    let state = prop::sample::select(
        &[ResultState::Green, ResultState::Green, ResultState::Flaky, ResultState::Red][..],
    );
    (0..2u8, prop::sample::select(&["lib", "doctests"][..]), state, -3..9i64).prop_map(
        |(key, suite, state, days_ago)| {
            stored_result(Digest([key; 32]), suite, state, -24 * days_ago)
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_suite_is_skipped_exactly_when_the_rules_allow(stored in prop::collection::vec(any_mark(), 0..6), switches: [bool; 9], gap in 0..4) {
        let [is_affected, has_key, is_exempt, no_cache, is_unknown, shadow, recheck, is_scanned, has_base_passed] = switches;
        let key = has_key.then(Digest::default);
        let gap = match gap {
            0 => Some(Gap::Unrecorded),
            1 => Some(Gap::Hole(StepId::of_check(&CHECK), Hole::new("it hides", "show it").into())),
            _ => None,
        };
        let evidence = if is_scanned { InputEvidence::Scanned } else { InputEvidence::Observed };
        let recheck_percent = if recheck { 100.0 } else { 0.0 };
        let trust = Trust { evidence, has_base_passed, no_cache, shadow, recheck_percent, ..Trust::default() };
        let trust = trust.under(if is_unknown { Outcome::Unknown } else { Outcome::Broadened });
        let case = DecisionInput { check: &CHECK, verdict: &verdict(is_affected), key, gap: gap.as_ref(), stored: &stored, is_exempt };
        let decision = trust.decide(case, at(0)).decision;

        let own = stored.iter().filter(|result| Some(result.key) == key && result.suite == "lib");
        let latest = |state| own.clone().filter(|result| result.state == state).map(|result| result.at).max();
        let [green, flaky, red] = [ResultState::Green, ResultState::Flaky, ResultState::Red].map(latest);
        let is_red = red.is_some() && red >= green.max(flaky);
        let has_pass = green > red.max(flaky) && gap.is_none();
        let is_current = has_pass && green > Some(at(-7 * 24)) && green <= Some(at(0));
        let proof = match (is_red, is_affected) {
            (true, _) => None,
            (false, true) => is_current.then_some("green"),
            (false, false) => (is_scanned || is_current || has_pass && has_base_passed).then_some("unchanged"),
        };
        let is_overridden = match proof {
            Some("green") => shadow || is_exempt || no_cache || is_unknown || recheck,
            _ => shadow || no_cache && !is_scanned,
        };
        prop_assert_eq!(decision.proof_kind().map(ProofKind::name), proof);
        prop_assert_eq!(decision.runs(), proof.is_none() || is_overridden);
    }
}
