//! A GitLab child pipeline.

use serde_json::{Value, json};

use super::jobs::{JUNIT, Job, RESULTS, groups, shown};
use crate::report::PARENT_PIPELINE;

/// The hidden job that every job extends. Another included file adds the image and the setup to it.
const TEMPLATE: &str = ".downwind";
/// The hidden job that shards extend too. The same file adds the build cache to it.
const SHARD_TEMPLATE: &str = ".downwind-shard";
/// The job of the parent pipeline whose artifact the plan is.
const PLAN_JOB: &str = "downwind plan";

pub(super) fn pipeline(jobs: &[Job], plan: &str) -> Value {
    let from_parent = json!([{ "pipeline": format!("${PARENT_PIPELINE}"), "job": PLAN_JOB }]);
    let mut pipeline = json!({
        // Without rules, a merge request's child pipeline would have no jobs.
        "workflow": {
            "auto_cancel": { "on_new_commit": "none" },
            "rules": [
                {
                    "if": r#"$CI_MERGE_REQUEST_IID && $CI_MERGE_REQUEST_EVENT_TYPE != "merge_train""#,
                    "auto_cancel": { "on_new_commit": "interruptible" },
                },
                { "when": "always" },
            ],
        },
        TEMPLATE: { "interruptible": true },
        SHARD_TEMPLATE: { "interruptible": true },
    });
    if jobs.iter().any(|job| job.fails_fast) {
        pipeline["workflow"]["auto_cancel"]["on_job_failure"] = json!("all");
    }
    let mut stages = Vec::new();
    let mut gate = gate(plan);
    if jobs.is_empty() {
        gate["needs"] = from_parent;
    } else {
        // With `needs`, the gate could wait for only 50 jobs. So it waits for the earlier stages,
        // and one of them hands it the plan.
        stages.push("plan".to_owned());
        pipeline["relay the plan"] = json!({
            "extends": TEMPLATE,
            "stage": "plan",
            "needs": from_parent,
            "variables": { "GIT_STRATEGY": "none" },
            "before_script": [],
            "cache": [],
            "script": [format!(r#"test -f "{plan}""#)],
            "artifacts": { "paths": [plan], "expire_in": "1 week" },
        });
        // A stage shows its group's pass or fail. With `needs`, no stage waits for another.
        for (index, (name, members)) in groups(jobs).into_iter().enumerate() {
            let stage = format!("{}: {}", index + 1, shown(name));
            for job in members {
                // The number keeps the name from being another job's, a keyword or hidden.
                let name = format!("shard {}: {}", job.shard, shown(&job.name));
                pipeline[name] = shard(job, plan, &stage, &from_parent);
            }
            stages.push(stage);
        }
        // The gate is skipped when a shard fails, so that a retry of the shard starts it. This job
        // reports the failures meanwhile, and gives them to the store.
        let mut failures = gate.clone();
        failures["when"] = json!("on_failure");
        failures["allow_failure"] = json!(true);
        pipeline["downwind failures"] = failures;
    }
    stages.push("gate".to_owned());
    pipeline["stages"] = json!(stages);
    pipeline["downwind gate"] = gate;
    pipeline
}

/// Files stay outside the checkout during the run, where downwind would take them for changes.
fn shard(job: &Job, plan: &str, stage: &str, from_parent: &Value) -> Value {
    let shard = job.shard;
    let mut definition = json!({
        "extends": [TEMPLATE, SHARD_TEMPLATE],
        "stage": stage,
        "variables": { "SHARD": shard.to_string() },
        "needs": from_parent,
        "script": [
            "status=0 work=$(mktemp -d)",
            format!(r#"mv "{plan}" "$work/plan.json""#),
            format!(
                r#"downwind test --plan "$work/plan.json" --shard {shard} --results "$work/{RESULTS}" || status=$?"#
            ),
            format!(r#"if [ -d "$work/{RESULTS}" ]; then cp -R "$work/{RESULTS}" .; fi"#),
            r#"rm -rf "$work""#,
            r#"exit "$status""#,
        ],
        "artifacts": { "when": "always", "paths": [format!("{RESULTS}/")], "expire_in": "1 week" },
    });
    if let Some(runner) = &job.runner {
        definition["tags"] = json!([runner]);
    }
    definition
}

fn gate(plan: &str) -> Value {
    json!({
        "extends": TEMPLATE,
        "stage": "gate",
        "script": [format!(r#"downwind gate --plan "{plan}" --results {RESULTS} --junit {JUNIT}"#)],
        "artifacts": { "when": "always", "reports": { "junit": JUNIT }, "expire_in": "1 week" },
    })
}
