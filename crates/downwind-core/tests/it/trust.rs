//! Trust decisions, against a plain statement of the rules.

use downwind_core::plan_file::CheckId;
use downwind_core::records::{Mark, State};
use downwind_core::{
    Case, Cause, Decision, Digest, Found, Observed, Outcome, Readership, Recalled, Trust, Verdict,
};
use jiff::SignedDuration;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::samples::{at, mark, reads, verdict};

const KEY: Digest = Digest([0; 32]);

fn case<'a>(verdict: &'a Verdict, marks: &'a [Mark]) -> Case<'a> {
    Case { target: "a", suite: "lib", verdict, key: Some(KEY), marks, is_exempt: false }
}

fn never_rechecking() -> Trust {
    Trust { recheck_percent: 0.0, ..Trust::default() }
}

#[test]
fn a_green_counts_from_five_minutes_ahead_until_it_expires() {
    let marks = [mark(KEY, "lib", State::Green, 0)];
    let counts = |trust: &Trust, seconds| {
        let now = at(0) + SignedDuration::from_secs(seconds);
        let is_skipped = !trust.decide(case(&verdict(true), &marks), now).runs();
        assert_eq!(is_skipped, trust.has_passed(&marks, KEY, "lib", now));
        is_skipped
    };
    let (trust, week) = (never_rechecking(), 7 * 24 * 3600);
    assert_eq!(
        [-301, -300, week - 1, week].map(|it| counts(&trust, it)),
        [false, true, true, false]
    );
    assert!(!counts(&Trust { no_cache: true, ..trust.clone() }, 0));
    assert!(!trust.has_passed(&[mark(KEY, "lib", State::Flaky, 0)], KEY, "lib", at(0)));
}

#[test]
fn a_green_counts_from_trusted_scopes_and_a_failure_from_any() {
    let of =
        |scope: &str, state, hours| Mark { scope: scope.into(), ..mark(KEY, "lib", state, hours) };
    let branch = Readership::Branch { own: "own".into(), trusted: "main".into() };
    for (readership, is_shared) in [(branch, false), (Readership::Repository, true)] {
        let trust = Trust { readership, ..never_rechecking() };
        let skips = |marks: &[Mark]| !trust.decide(case(&verdict(true), marks), at(2)).runs();
        let scopes = ["own", "main", "other", "fork:main"];
        assert_eq!(
            scopes.map(|it| skips(&[of(it, State::Green, 0)])),
            [true, true, is_shared, false]
        );
        assert!(!skips(&[of("main", State::Green, 0), of("fork:main", State::Red, 1)]));
    }
}

fn watched_green(found: Found, hours: i64) -> Mark {
    let observed = Some(Observed::Reads(reads(&[("file", found)])));
    Mark { observed, ..mark(KEY, "lib", State::Green, hours) }
}

#[test]
fn the_green_of_a_binary_counts_only_with_the_same_reads() {
    let (trust, look) = (never_rechecking(), &|_: &str, _: &Found| Some(Found::Absent));
    let skips = |marks: &[Mark]| {
        let is_skipped = !trust.decide_binary(case(&verdict(true), marks), look, at(2)).0.runs();
        let known = trust.known_reads(marks, (KEY, "lib"), &[].into(), look, at(2));
        assert_eq!(is_skipped, known.is_some(), "{marks:?}");
        is_skipped
    };
    let (same, other) = (watched_green(Found::Absent, 0), watched_green(Found::Folder, 1));
    assert!(skips(&[same.clone(), other.clone()]) && !skips(&[other]));
    assert!(!skips(&[same.clone(), mark(KEY, "lib", State::Red, 1)]));
    assert!(!skips(&[same.clone(), mark(KEY, "lib", State::Flaky, 1)]));
    for unusable in [
        Mark { observed: None, ..same.clone() },
        Mark { at: at(-200), ..same.clone() },
        Mark { scope: "fork:x".into(), ..same.clone() },
        Mark { suite: "other".into(), ..same.clone() },
        Mark { key: Digest([1; 32]), ..same.clone() },
    ] {
        assert!(!skips(&[unusable]));
    }
    let parts = [("inputs".to_owned(), String::new())].into();
    assert!(trust.known_reads(&[same], (KEY, "lib"), &parts, look, at(2)).is_none());
}

#[test]
fn only_the_trusted_passes_of_a_binary_itself_are_recalled() {
    let recall = |marks: &[Mark]| {
        let look = &|_: &str, _: &Found| Some(Found::Absent);
        never_rechecking().decide_binary(case(&verdict(true), marks), look, at(2)).1
    };
    let (same, other) = (watched_green(Found::Absent, 0), watched_green(Found::Folder, 1));
    assert_eq!(recall(&[same.clone(), other.clone()]), Recalled::SameReads);
    assert_eq!(recall(&[other]), Recalled::OtherReads("file".into()));
    let foreign = [
        Mark { scope: "fork:x".into(), ..same.clone() },
        Mark { suite: "other".into(), ..same.clone() },
        Mark { key: Digest([1; 32]), ..same },
    ];
    assert_eq!(recall(&foreign), Recalled::Nothing);
}

#[test]
fn a_decision_tells_what_it_rests_on() {
    let (trust, affected) = (never_rechecking(), verdict(true));
    let cause = |key| trust.decide(Case { key, ..case(&affected, &[]) }, at(0)).cause();
    assert_eq!([None, Some(KEY)].map(cause), [Some(Cause::NoKey), Some(Cause::NoGreen)]);

    let observed = Some(Observed::Incomplete("a socket".into()));
    let marks = [Mark { observed, ..mark(KEY, "lib", State::Green, 0) }];
    let [current, expired] = [0, 200].map(|hours| trust.decide(case(&affected, &marks), at(hours)));
    assert_eq!([current.blind_spot(), expired.blind_spot()], [Some("a socket"), None]);
    assert_eq!(current.mark().map(|mark| mark.at), Some(at(0)));
}

#[test]
fn nothing_else_outweighs_a_failure_a_switch_or_a_plan() {
    let (trust, affected, unchanged) = (never_rechecking(), verdict(true), verdict(false));
    let after = |state| trust.decide(case(&affected, &[mark(KEY, "lib", state, 0)]), at(0));
    assert_eq!(
        [State::Green, State::Flaky, State::Red].map(|it| after(it).is_settled()),
        [false, true, true]
    );

    let runs = |trust: Trust| {
        [trust.decide_built(), trust.decide_probed(&unchanged), trust.decide_probed(&affected)]
            .map(|it| it.runs())
    };
    assert_eq!(runs(trust.clone()), [false, false, true]);
    assert_eq!(runs(Trust { no_cache: true, ..trust.clone() }), [true; 3]);
    assert_eq!(runs(Trust { shadow: true, ..trust.clone() }), [true; 3]);

    let mut skipped = after(State::Green);
    let id = CheckId { unit: "".into(), target: "a".into(), suite: "lib".into() };
    let planned = Decision::as_planned(&skipped.planned(id));
    assert!(planned.runs() && planned.standing_proof() == skipped.proof());
    skipped.run_with(&planned);
    assert!(skipped.runs());
    assert!(Trust { no_cache: true, ..trust.clone() }.decide_built().standing_proof().is_none());
    assert!(trust.under(Outcome::Unknown).decide_built().standing_proof().is_none());
}

fn is_rechecked(number: u32, hours: i64) -> bool {
    let key = Digest::of("key", number.to_le_bytes());
    let marks = [mark(key, "lib", State::Green, hours)];
    let affected = verdict(true);
    let case = Case { key: Some(key), ..case(&affected, &marks) };
    Trust::default().decide(case, at(hours)).cause() == Some(Cause::Recheck)
}

#[test]
fn five_percent_of_hits_are_rechecked_and_the_same_ones_all_week() {
    let chosen = |hours| Vec::from_iter((0..4000).filter(|&number| is_rechecked(number, hours)));
    assert!((160..240).contains(&chosen(0).len()), "{}", chosen(0).len());
    assert_eq!(chosen(0), chosen(7 * 24 - 1));
    assert_ne!(chosen(0), chosen(7 * 24));
}

fn any_mark() -> impl Strategy<Value = Mark> {
    let state = prop::sample::select(&[State::Green, State::Green, State::Flaky, State::Red][..]);
    (0..2u8, prop::sample::select(&["lib", "doctests"][..]), state, -3..9i64).prop_map(
        |(key, suite, state, days_ago)| mark(Digest([key; 32]), suite, state, -24 * days_ago),
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_suite_is_skipped_exactly_when_the_rules_allow(marks in prop::collection::vec(any_mark(), 0..6), switches: [bool; 7]) {
        let [is_affected, has_key, is_exempt, no_cache, is_unknown, shadow, recheck] = switches;
        let key = has_key.then(Digest::default);
        let trust = Trust { no_cache, shadow, recheck_percent: if recheck { 100.0 } else { 0.0 }, ..Trust::default() };
        let trust = trust.under(if is_unknown { Outcome::Unknown } else { Outcome::Broadened });
        let case = Case { target: "a", suite: "lib", verdict: &verdict(is_affected), key, marks: &marks, is_exempt };
        let decision = trust.decide(case, at(0));

        let latest = |state| marks.iter().filter(|mark| Some(mark.key) == key && mark.suite == "lib" && mark.state == state).map(|mark| mark.at).max();
        let [green, flaky, red] = [State::Green, State::Flaky, State::Red].map(latest);
        let is_red = red.is_some() && red >= green.max(flaky);
        let is_green = green > red.max(flaky) && green > Some(at(-7 * 24)) && green <= Some(at(0));
        let proof = if is_red { None } else if is_affected { is_green.then_some("green") } else { Some("unchanged") };
        let is_overridden = shadow || proof == Some("green") && (is_exempt || no_cache || is_unknown || recheck);
        prop_assert_eq!(decision.proof().map(|proof| proof.name()), proof);
        prop_assert_eq!(decision.runs(), proof.is_none() || is_overridden);
    }
}
