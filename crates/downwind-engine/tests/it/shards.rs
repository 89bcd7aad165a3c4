//! A plan, the shards that are held to it, and what its gate writes into the store.

use std::sync::Arc;

use downwind_core::shard::{GateJob, GateVerdict, ShardPolicy};
use downwind_engine::backend::{Job, JobReport};
use downwind_engine::failure::Failure;
use downwind_engine::pipeline;
use downwind_engine::record::GateResults;
use downwind_engine::request::{Against, Assignment};
use downwind_engine::shard::{Planning, shard_request};
use downwind_schema::decisions::{Cause, ProofKind};
use downwind_schema::digest::Digest;
use downwind_schema::plan_file::{PlanFile, ShardResult};
use downwind_schema::records::ResultState;
use jiff::Timestamp;

use crate::fixture::{Fixture, NOTHING, Run, StoreFault, fail};

fn plan(fixture: &Fixture, shards: usize) -> PlanFile {
    let policy = ShardPolicy { shards: Some(shards), ..ShardPolicy::default() };
    let describe = &|target: &str, _: &_| format!("{target} is affected");
    let planned = fixture.with_workspaces(|workspaces| {
        let request = workspaces.first.request;
        pipeline::plan(
            workspaces,
            Planning { request, policy: &policy, named_config: None, describe },
        )
    });
    planned.unwrap().1
}

/// One attempt at a shard, in which the target `failing` fails.
fn try_shard(
    fixture: &Fixture,
    assignment: Assignment,
    failing: Option<&str>,
) -> Result<Run, Failure> {
    let request =
        shard_request(Arc::new(assignment), fixture.repo.folder(), fixture.request.clone())?;
    fixture.try_test(&request, &|job: &Job<'_>, report: &mut JobReport| {
        if let Some(target) = failing {
            fail(target, job, report);
        }
        Ok(())
    })
}

fn shard(fixture: &Fixture, plan: &PlanFile, index: usize) -> Result<Run, Failure> {
    try_shard(fixture, Assignment::new(plan.clone(), index)?, None)
}

/// Runs the first shard, and gives its result file.
fn attempt(fixture: &Fixture, plan: &PlanFile, number: u64, failing: Option<&str>) -> ShardResult {
    let unfinished = ShardResult::unfinished(plan, 1, Timestamp::now());
    let assignment = Assignment::new(plan.clone(), 1)
        .unwrap()
        .with_attempt(plan.origin.pipeline.as_deref(), Some(number));
    let tested = try_shard(fixture, assignment, failing).unwrap().tested;
    ShardResult {
        attempt: Some(number),
        ending: tested.ending,
        checks: tested.plan.checks().map(|check| check.finished()).collect(),
        run: Some(tested.run),
        ..unfinished
    }
}

/// Delivers what the gate has to, and says whether it passes.
fn gate(fixture: &Fixture, plan: &PlanFile, results: &[ShardResult]) -> bool {
    let verdict = GateVerdict::of(plan, results, None, &GateJob::default());
    if let Some(results) = GateResults::of(&verdict, "main", Timestamp::now()) {
        results.deliver(&fixture.services().store);
    }
    verdict.passed()
}

/// An attempt on another machine that cannot reach the store, so only its result file has its red.
fn failed_attempt_without_store(fixture: &mut Fixture, plan: &PlanFile) -> ShardResult {
    fixture.store.fault = Some(StoreFault::Down);
    let result = attempt(fixture, plan, 1, Some("app"));
    fixture.store.fault = None;
    fixture.outbox = fixture.repo.scratch_folder();
    result
}

#[test]
fn each_check_runs_in_exactly_one_shard_and_the_plan_runs_none() {
    let fixture = Fixture::new().scanning();
    fixture.repo.edit("core/code");
    let plan = plan(&fixture, 2);
    assert_eq!(fixture.stored(ResultState::Green), NOTHING);
    assert_eq!(plan.skipped.len(), 1);
    assert_eq!(plan.skipped[0].proof, Some(ProofKind::Unchanged));

    let mut ran = [1, 2].map(|index| shard(&fixture, &plan, index).unwrap().ran());
    ran.sort();
    assert_eq!(ran, [["app"], ["core"]]);
    assert_eq!(fixture.test().ran(), NOTHING);
}

#[test]
fn a_retry_skips_what_its_first_attempt_has_passed() {
    let fixture = Fixture::new().without_base();
    let plan = plan(&fixture, 1);
    attempt(&fixture, &plan, 1, Some("app"));
    assert_eq!(shard(&fixture, &plan, 1).unwrap().ran(), ["app"]);
}

#[test]
fn a_recheck_that_the_plan_has_chosen_runs_in_its_shard() {
    let mut fixture = Fixture::new().without_base();
    fixture.test();
    fixture.recheck_percent = 100.0;
    let plan = plan(&fixture, 1);
    fixture.recheck_percent = 0.0;
    assert_eq!(shard(&fixture, &plan, 1).unwrap().cause("app"), Some(Cause::Recheck));
}

#[test]
fn a_shard_refuses_what_its_plan_was_not_made_from() {
    let mut fixture = Fixture::new().without_base();
    let plan = plan(&fixture, 1);
    let assert_refuses = |fixture: &Fixture, plan: &PlanFile, cause: &str| {
        let failure = shard(fixture, plan, 1).err().unwrap();
        assert!(failure.cause.contains(cause), "{failure}");
    };

    let mut with_unknown_check = plan.clone();
    with_unknown_check.shards[0].checks[0].id.suite = "unknown".into();
    assert_refuses(&fixture, &with_unknown_check, "do not exist here");
    fixture.script.toolchain = Digest::of("toolchain", "newer");
    assert_refuses(&fixture, &plan, "the toolchain differs");
    fixture.repo.edit("app/code");
    assert_refuses(&fixture, &plan, "the files in this checkout differ");
    fixture.repo.commit();
    assert_refuses(&fixture, &plan, "the plan is for the commit");
    fixture.repo.write("downwind.toml", "lane = 'other'");
    assert_refuses(&fixture, &plan, "the config differs");
    assert_eq!(fixture.stored(ResultState::Green), NOTHING);
}

#[test]
fn a_shard_with_other_keys_leaves_its_red_but_no_green_at_those_of_the_plan() {
    let mut fixture = Fixture::new().without_base();
    fixture.set_variable("TOY_FLAGS", "of the plan");
    let plan = plan(&fixture, 1);
    fixture.set_variable("TOY_FLAGS", "of the shard");
    let run = try_shard(&fixture, Assignment::new(plan, 1).unwrap(), Some("app")).unwrap();
    run.assert_told("KeysDifferFromPlan");

    fixture.set_variable("TOY_FLAGS", "of the plan");
    let next = fixture.test();
    assert_eq!(next.cause("app"), Some(Cause::Red));
    assert_eq!(next.cause("core"), Some(Cause::NoGreen));
}

#[test]
fn the_gate_delivers_the_reds_that_a_shard_could_not() {
    let mut fixture = Fixture::new().without_base();
    fixture.test();
    fixture.request.no_cache = true;
    let plan = plan(&fixture, 1);
    let failed = failed_attempt_without_store(&mut fixture, &plan);
    assert!(!gate(&fixture, &plan, &[failed]));

    fixture.request.no_cache = false;
    let next = fixture.test();
    assert_eq!(next.ran(), ["app"]);
    assert_eq!(next.cause("app"), Some(Cause::Red));
}

#[test]
fn the_gate_spares_the_pass_of_a_retry_whether_or_not_its_result_arrives() {
    let mut fixture = Fixture::new().without_base();
    let plan = plan(&fixture, 1);
    let failed = failed_attempt_without_store(&mut fixture, &plan);
    let retried = attempt(&fixture, &plan, 2, None);
    assert!(!gate(&fixture, &plan, std::slice::from_ref(&failed)));
    assert!(gate(&fixture, &plan, &[failed, retried]));
    assert_eq!(fixture.test().ran(), NOTHING);
}

#[test]
fn only_the_gate_makes_a_sharded_commit_a_base() {
    let mut fixture = Fixture::new();
    fixture.ci.is_known_system = true;
    fixture.request.against = Some(Against::Passed(Some("main".to_owned())));
    let plan = plan(&fixture, 1);
    let passed = attempt(&fixture, &plan, 1, None);
    fixture.repo.edit("other/code");
    fixture.repo.commit_to_base();

    assert!(!gate(&fixture, &plan, &[]));
    assert_eq!(fixture.affected(), ["app", "core", "other"]);
    assert!(gate(&fixture, &plan, &[passed]));
    assert_eq!(fixture.affected(), ["other"]);
}

#[test]
fn no_green_counts_in_the_shard_of_a_plan_whose_outcome_is_unknown() {
    let mut fixture = Fixture::new().without_base();
    fixture.test();
    fixture.request.against = Some(Against::Revision("gone".to_owned()));
    let plan = plan(&fixture, 1);
    assert_eq!(shard(&fixture, &plan, 1).unwrap().cause("app"), Some(Cause::Unknown));
}
