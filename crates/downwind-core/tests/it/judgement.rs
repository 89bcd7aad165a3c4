//! The gate is green only on a whole pass, and vouches for a commit only on a clean one.

use downwind_core::plan_file::{
    CheckId, FinishedCheck, PlanFile, PlannedCheck, Shard, ShardResult,
};
use downwind_core::records::{Ending, State};
use downwind_core::{Digest, Judgement, Outcome, Status, Trust};

use crate::samples::{at, mark, verdict};

struct Files {
    plan: PlanFile,
    results: Vec<ShardResult>,
}

fn check(target: &str, runs: bool) -> PlannedCheck {
    let id = CheckId { unit: "default".into(), target: target.into(), suite: "lib".into() };
    Trust::default().decide_probed(&verdict(runs)).planned(id)
}

/// Two shards that have passed, each a group of its own.
fn passed() -> Files {
    let shard = |index: usize| Shard {
        index,
        group: index.to_string(),
        runner: None,
        estimate_ms: 0,
        targets: Vec::new(),
        checks: vec![check(&index.to_string(), true)],
    };
    let (origin, call, toolchain, groups) = Default::default();
    let plan = PlanFile {
        schema: 1,
        id: "plan".to_owned(),
        at: at(0),
        outcome: Outcome::Mapped,
        base: None,
        origin,
        call,
        toolchain,
        commit_mark: Some(mark(Digest::default(), "commit", State::Flaky, 0)),
        groups,
        shards: vec![shard(1), shard(2)],
        skipped: vec![check("skipped", false)],
    };
    let result = |shard: &Shard| ShardResult {
        ending: Ending::Passed,
        checks: vec![FinishedCheck {
            check: shard.checks[0].clone(),
            result: Some(Status::Passed.into()),
        }],
        ..ShardResult::unfinished(&plan, shard.index, at(1))
    };
    Files { results: plan.shards.iter().map(result).collect(), plan }
}

fn judged(change: impl Fn(&mut Files)) -> (bool, Option<State>) {
    let mut files = passed();
    change(&mut files);
    let judgement = Judgement::of(&files.plan, &files.results, None, None);
    (judgement.passed(), judgement.commit_mark().map(|mark| mark.state))
}

#[test]
fn whatever_is_not_shown_to_pass_is_red() {
    assert_eq!(judged(|_| {}), (true, Some(State::Green)));
    assert_eq!(judged(|it| it.results[1].ending = Ending::Failed), (false, Some(State::Red)));
    let changes: [fn(&mut Files); 12] = [
        |it| drop(it.results.pop()),
        |it| it.results[1].plan.clear(),
        |it| it.results[1].ending = Ending::Cancelled,
        |it| it.results[1].checks.clear(),
        |it| it.results[1].checks[0].check.id.target = "another".into(),
        |it| it.results[1].checks[0].result = Some(Status::NotRun.into()),
        |it| it.results[1].checks[0].result = None,
        |it| it.results[1].checks.push(FinishedCheck { check: check("more", true), result: None }),
        |it| it.results.insert(0, ShardResult::unfinished(&it.plan, 2, at(1))),
        |it| it.plan.skipped[0].proof = None,
        |it| it.plan.skipped[0].cause = check("", true).cause,
        |it| drop(it.plan.shards.remove(0)),
    ];
    for (number, change) in changes.into_iter().enumerate() {
        assert_eq!(judged(change), (false, None), "change {number}");
    }
}

#[test]
fn a_plan_gives_each_shard_its_own_checks_and_their_reasons() {
    let Files { mut plan, results } = passed();
    let indexes = [0, 1, 2].map(|index| plan.shard(index).map(|shard| shard.index));
    assert_eq!((indexes, plan.checks().count()), ([None, Some(1), Some(2)], 3));
    plan.shards[0].checks[0].reason = Some("why".to_owned());
    let first = Judgement::of(&plan, &results, None, None).checks().next().unwrap();
    assert_eq!(first.check.reason.as_deref(), Some("why"));
}

#[test]
fn a_shard_may_skip_only_on_a_proof() {
    let skipped = |change: fn(&mut PlannedCheck)| {
        judged(|it| {
            it.results[1].checks[0] = FinishedCheck { check: check("2", false), result: None };
            change(&mut it.results[1].checks[0].check);
        })
    };
    assert!(skipped(|_| {}).0 && !skipped(|it| it.proof = None).0);
    assert!(!skipped(|it| it.cause = check("", true).cause).0);
}

#[test]
fn only_a_whole_and_clean_pass_vouches_for_the_commit() {
    assert_eq!(
        judged(|it| it.results[1].checks[0].result = Some(Status::Flaky.into())),
        (true, None)
    );
    assert_eq!(
        judged(|it| it.results[1].checks[0].check.key = Some(Digest::default())),
        (true, None)
    );
    let capped = PlannedCheck { unchecked: true, ..check("gate", true) };
    assert_eq!(judged(|it| it.plan.skipped.push(capped.clone())), (true, None));

    let Files { plan, results } = passed();
    let of_group = |group| Judgement::of(&plan, &results[..1], Some(group), None);
    assert!(
        of_group("1").passed() && of_group("1").commit_mark().is_none() && !of_group("2").passed()
    );
    assert!(!Judgement::of(&plan, &results, None, Some("another run")).passed());
    let mut own = plan.clone();
    own.origin.pipeline = Some("this run".to_owned());
    assert!(
        [None, Some("this run")].iter().all(|&it| Judgement::of(&own, &results, None, it).passed())
    );
    assert!(!Judgement::of(&plan, &results, None, None).with_damaged_result().passed());
}
