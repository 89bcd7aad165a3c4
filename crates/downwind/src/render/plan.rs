//! A plan and its shards' results, as text, JSON and jobs.

use downwind_ci::Job;
use downwind_core::shard::GroupBy;
use downwind_report::counted;
use downwind_schema::decisions::ProofKind;
use downwind_schema::ids::CheckKind;
use downwind_schema::plan_file::{PlanFile, PlannedCheck, Shard, ShardResult, by_target};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::words::duration;
use super::words::{MOST_TARGETS, cut};
use crate::redaction::redact_tested;

#[derive(Serialize, JsonSchema)]
pub(super) struct Document<'a> {
    #[serde(flatten)]
    plan: &'a PlanFile,
    targets: Vec<Target<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Target<'a> {
    id: &'a str,
    decision: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    proof: Option<ProofKind>,
}

/// The plan file, with the decisions rolled up as `test` gives them.
pub(crate) fn document(plan: &PlanFile) -> impl Serialize {
    Document { plan, targets: targets(plan) }
}

fn targets(plan: &PlanFile) -> Vec<Target<'_>> {
    let is_of_target =
        |check: &&PlannedCheck| matches!(check.id.kind(), CheckKind::Test | CheckKind::Task);
    let tests = by_target(plan.checks().filter(is_of_target), |check| check);
    let target = |(id, checks): (_, Vec<_>)| match PlannedCheck::proof_for_all(&checks) {
        None => Target { id, decision: "run", proof: None },
        proof => Target { id, decision: "skip", proof },
    };
    tests.into_iter().map(target).collect()
}

/// What `test --format json` prints, with all that the gate reads. The former gives `run`.
pub(crate) fn result(tested: &str, plan: &PlanFile, result: &ShardResult) -> Value {
    let mut tested = serde_json::from_str(tested).unwrap_or_else(|_| json!({}));
    redact_tested(&mut tested);
    joined(joined(tested, json!({ "outcome": plan.outcome })), json!(result))
}

fn joined(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

pub(crate) fn jobs(plan: &PlanFile, fails_fast: bool) -> Vec<Job> {
    let job = |shard: &Shard| Job {
        shard: shard.index,
        group: shard.group.clone(),
        name: match &shard.targets[..] {
            _ if shard.group != GroupBy::WHOLE => shard.group.clone(),
            [only] => only.to_string(),
            targets => format!("{} targets", targets.len()),
        },
        runner: shard.runner.clone(),
        fails_fast,
    };
    plan.shards.iter().map(job).collect()
}

pub(crate) fn summary(plan: &PlanFile) -> String {
    let shards = plan.shards.iter().map(|planned| format!("  {}", shard(plan, planned)));
    let mut lines = cut(shards, MOST_TARGETS);
    if let Some(full_run) = plan.full_run_ms {
        let planned = plan.shards.iter().map(|shard| shard.estimate_ms).sum();
        lines.push(format!(
            "Compiling and testing take about {}, and would take {} in a full run",
            duration(planned),
            duration(full_run)
        ));
    }
    if plan.full_run_ms.is_none() && plan.shards.len() > 1 {
        lines.push(
            "No times are on record yet, so the split is by the number of targets".to_owned(),
        );
    }
    let targets = targets(plan);
    let skipped = targets.iter().filter(|target| target.proof.is_some()).count();
    lines.push(format!(
        "Planned {} of {} targets in {}, {skipped} skipped",
        targets.len() - skipped,
        targets.len(),
        counted(plan.shards.len() as u64, "shard")
    ));
    lines.join("\n")
}

pub(crate) fn shard(plan: &PlanFile, shard: &Shard) -> String {
    let group = match &*shard.group {
        GroupBy::WHOLE => String::new(),
        group => format!(" ({})", group.escape_debug()),
    };
    let targets = counted(shard.targets.len() as u64, "target");
    // With no times on record, the estimate is only a default.
    let time = plan
        .full_run_ms
        .map(|_| format!(", about {}", duration(shard.estimate_ms)))
        .unwrap_or_default();
    format!("Shard {} of {}{group}: {targets}{time}", shard.index, plan.shards.len())
}
