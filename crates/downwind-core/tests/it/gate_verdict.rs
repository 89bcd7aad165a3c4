//! The gate is green only on a whole pass, and vouches for a commit only on a clean one.

use downwind_core::shard::{GateJob, GateVerdict, ShardStatus};
use downwind_schema::decisions::Outcome;
use downwind_schema::digest::Digest;
use downwind_schema::ids::CheckId;
use downwind_schema::plan_file::{FinishedCheck, PlanFile, PlannedCheck, Shard, ShardResult};
use downwind_schema::records::{Ending, ResultState};
use downwind_schema::results::Status;

use crate::samples::{at, planned, stored_result};

struct Files {
    plan: PlanFile,
    results: Vec<ShardResult>,
}

fn check(target: &str, runs: bool) -> PlannedCheck {
    let id = CheckId { unit: "default".into(), target: target.into(), suite: "lib".into() };
    planned(id, runs)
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
        evidence: Default::default(),
        base: None,
        origin,
        call,
        toolchain,
        commit_result: Some(stored_result(Digest::default(), "commit", ResultState::Flaky, 0)),
        groups,
        shards: vec![shard(1), shard(2)],
        skipped: vec![check("skipped", false)],
        store_timeout_ms: None,
        key_parts: Default::default(),
        full_run_ms: None,
        workspaces: Vec::new(),
        unrecorded_units: Default::default(),
    };
    let result = |shard: &Shard| ShardResult {
        ending: Ending::Passed,
        checks: vec![FinishedCheck::new(shard.checks[0].clone(), Some(Status::Passed.into()))],
        ..ShardResult::unfinished(&plan, shard.index, at(1))
    };
    Files { results: plan.shards.iter().map(result).collect(), plan }
}

fn verdict_after(change: impl Fn(&mut Files)) -> (bool, Option<ResultState>) {
    let mut files = passed();
    change(&mut files);
    let verdict = GateVerdict::of(&files.plan, &files.results, None, &GateJob::default());
    (verdict.passed(), verdict.commit_results().pop().map(|stored_result| stored_result.state))
}

#[test]
fn whatever_is_not_shown_to_pass_is_red() {
    assert_eq!(verdict_after(|_| {}), (true, Some(ResultState::Green)));
    assert_eq!(
        verdict_after(|files| files.results[1].ending = Ending::Failed),
        (false, Some(ResultState::Red))
    );
    let changes: [fn(&mut Files); 12] = [
        |files| drop(files.results.pop()),
        |files| files.results[1].plan.clear(),
        |files| files.results[1].ending = Ending::Cancelled,
        |files| files.results[1].checks.clear(),
        |files| files.results[1].checks[0].check.id.target = "another".into(),
        |files| files.results[1].checks[0].result = Some(Status::NotRun.into()),
        |files| files.results[1].checks[0].result = None,
        |files| files.results[1].checks.push(FinishedCheck::new(check("more", true), None)),
        |files| files.results.insert(0, ShardResult::unfinished(&files.plan, 2, at(1))),
        |files| files.plan.skipped[0].proof = None,
        |files| files.plan.skipped[0].cause = check("", true).cause,
        |files| drop(files.plan.shards.remove(0)),
    ];
    for (number, change) in changes.into_iter().enumerate() {
        assert_eq!(verdict_after(change), (false, None), "change {number}");
    }
}

#[test]
fn a_plan_gives_each_shard_its_own_checks_and_their_reasons() {
    let Files { mut plan, results } = passed();
    let indexes = [0, 1, 2].map(|index| plan.shard(index).map(|shard| shard.index));
    assert_eq!((indexes, plan.checks().count()), ([None, Some(1), Some(2)], 3));
    plan.shards[0].checks[0].reason = Some("why".to_owned());
    let first =
        GateVerdict::of(&plan, &results, None, &GateJob::default()).checks().next().unwrap();
    assert_eq!(first.check.reason.as_deref(), Some("why"));
}

#[test]
fn a_shard_may_skip_only_on_a_proof() {
    let skipped = |change: fn(&mut PlannedCheck)| {
        verdict_after(|files| {
            files.results[1].checks[0] = FinishedCheck::new(check("2", false), None);
            change(&mut files.results[1].checks[0].check);
        })
    };
    assert!(skipped(|_| {}).0 && !skipped(|planned| planned.proof = None).0);
    assert!(!skipped(|planned| planned.cause = check("", true).cause).0);
}

#[test]
fn only_a_whole_and_clean_pass_vouches_for_the_commit() {
    assert_eq!(
        verdict_after(|files| files.results[1].checks[0].result = Some(Status::Flaky.into())),
        (true, None)
    );
    assert_eq!(
        verdict_after(|files| files.results[1].checks[0].check.key = Some(Digest::default())),
        (true, None)
    );
    let capped = PlannedCheck { unchecked: true, ..check("gate", true) };
    assert_eq!(verdict_after(|files| files.plan.skipped.push(capped.clone())), (true, None));

    let Files { plan, results } = passed();
    let of_group = |group| GateVerdict::of(&plan, &results[..1], Some(group), &GateJob::default());
    assert!(
        of_group("1").passed()
            && of_group("1").commit_results().is_empty()
            && !of_group("2").passed()
    );
    assert!(
        !GateVerdict::of(&plan, &results, None, &GateJob::default()).with_damaged_result().passed()
    );
}

#[test]
fn a_plan_passes_only_if_the_run_id_or_else_the_commit_shows_it_to_be_this_runs() {
    let Files { mut plan, results } = passed();
    plan.origin.pipeline = Some("run".to_owned());
    plan.origin.commit = Some("merge".to_owned());
    plan.call.reported_commit = Some("head".to_owned());
    for (pipeline, checked_out, reported, is_ci, passes) in [
        (Some("run"), None, None, true, true),
        (Some("run"), Some("old"), None, true, true),
        (Some("other"), Some("merge"), None, true, false),
        (None, Some("merge"), Some("head"), true, true),
        (None, None, Some("merge"), true, true),
        (None, Some("new"), None, false, false),
        (None, Some("merge"), Some("new"), true, false),
        (None, None, None, true, false),
        (None, None, None, false, true),
    ] {
        let job = GateJob {
            pipeline: pipeline.map(str::to_owned),
            checked_out: checked_out.map(str::to_owned),
            reported_commit: reported.map(str::to_owned),
            is_ci,
        };
        assert_eq!(GateVerdict::of(&plan, &results, None, &job).passed(), passes, "{job:?}");
    }
}

/// How the first shard stands after a failure and a pass, whatever their order and their clocks.
fn after_two_attempts(change: fn(&mut ShardResult, &mut ShardResult)) -> ShardStatus {
    let Files { plan, results } = passed();
    let mut pass = results[0].clone();
    let mut failure =
        ShardResult { ending: Ending::Failed, run: Some("failure".to_owned()), ..pass.clone() };
    failure.checks[0].result = Some(Status::Failed.into());
    change(&mut failure, &mut pass);
    let standings = [
        [ShardResult { at: at(9), ..failure.clone() }, pass.clone()],
        [ShardResult { at: at(9), ..pass }, failure],
    ]
    .map(|results| GateVerdict::of(&plan, &results, None, &GateJob::default()).shards[0].status);
    assert_eq!(standings[0], standings[1]);
    standings[0]
}

#[test]
fn a_failure_counts_unless_a_pass_is_known_to_have_come_later() {
    assert_eq!(after_two_attempts(|_, _| {}), ShardStatus::Failed);
    let failed_last = after_two_attempts(|failure, pass| {
        pass.attempt = Some(1);
        failure.attempt = Some(2);
    });
    assert_eq!(failed_last, ShardStatus::Failed);
    let passed_last = after_two_attempts(|failure, pass| {
        failure.attempt = Some(1);
        pass.attempt = Some(2);
    });
    assert_eq!(passed_last, ShardStatus::Passed);
    let found_the_red = after_two_attempts(|failure, pass| {
        pass.checks[0].check.earlier_run = failure.run.clone();
    });
    assert_eq!(found_the_red, ShardStatus::Passed);
}

#[test]
fn a_retry_that_skips_what_failed_does_not_clear_the_failure() {
    let status = after_two_attempts(|failure, pass| {
        failure.attempt = Some(1);
        pass.attempt = Some(2);
        pass.checks[0] = FinishedCheck::new(check("1", false), None);
    });
    assert_eq!(status, ShardStatus::Failed);
}
