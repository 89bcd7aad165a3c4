//! What the scripts in the pipelines do when they run.

use downwind_ci::System;
use serde_json::Value;

use crate::checkers::{after_buildkite_upload, yaml};
use crate::init::{OWN_WORKFLOW, WORKFLOW, awkward, file, options, step};
use crate::pipelines::{job, parsed};
use crate::runner::Runner;

const FAILS: &[(&str, &str)] = &[("EXIT", "1")];

fn script(lines: &Value) -> String {
    match lines {
        Value::Array(lines) => lines.iter().map(script).collect::<Vec<_>>().join("\n"),
        line => line.as_str().unwrap().to_owned(),
    }
}

fn workflows() -> [Value; 2] {
    [&file(System::GitHub, &options("s3://b/p"), WORKFLOW), OWN_WORKFLOW].map(yaml)
}

/// Runs a planning script nightly, for a pull request, and with a planner that fails.
fn assert_plans(runner: &Runner, script: &str, cause: &str, target: &str, output: &str) -> String {
    assert_eq!(runner.run(script, &[(cause, "schedule")]), 0);
    let calls = runner.take("calls").unwrap();
    assert!(calls.starts_with("plan --all --no-cache --format "), "{calls}");
    let printed = runner.take(output).unwrap();
    assert_eq!(runner.take("untracked").as_deref(), Some(""));
    assert_eq!(runner.run(script, &[(target, "release/1")]), 0);
    assert!(runner.take("calls").unwrap().starts_with("plan --format "));
    assert_eq!(runner.take(output), Some(printed.clone()));
    assert_eq!(runner.run(script, FAILS), 1);
    assert_eq!(runner.take(output), None);
    printed
}

/// The target branch was fetched, and stays if it cannot be fetched again.
fn assert_fetches(runner: &Runner, script: &str, target: &str) {
    let has_target = || runner.run("git rev-parse -q --verify origin/release/1", &[]) == 0;
    assert!(has_target());
    assert_eq!(runner.run("git -C ../remote branch -q -D release/1", &[]), 0);
    assert_eq!(runner.run(script, &[(target, "release/1")]), 0);
    assert!(has_target());
}

#[test]
fn githubs_planning_step_hands_on_the_matrix_or_fails() {
    for workflow in workflows() {
        let script = script(&step(&workflow, "plan", "Plan")["run"]);
        let output =
            assert_plans(&Runner::new(), &script, "GITHUB_EVENT_NAME", "GITHUB_BASE_REF", "output");
        assert_eq!(output, "matrix=the $pipeline\n");
    }
}

#[test]
fn githubs_gate_is_red_unless_planning_passed_and_no_shard_failed() {
    for workflow in workflows() {
        let runner = Runner::new();
        runner.write("tmp/downwind/plan.json", "plan");
        let steps = workflow["jobs"]["gate"]["steps"].as_array().unwrap();
        let judges: Vec<_> = steps
            .iter()
            .filter(|step| {
                step["name"]
                    .as_str()
                    .is_some_and(|name| name == "Gate" || name.starts_with("Require"))
            })
            .collect();
        assert!(
            judges.iter().all(|step| step.get("if").or(step.get("continue-on-error")).is_none())
        );
        let is_green = |plan, shards, exit| {
            judges.iter().all(|step| {
                let variables = step["env"].as_object().unwrap().iter().map(|(name, value)| {
                    let result = match value.as_str().unwrap() {
                        "${{ needs.plan.result }}" => plan,
                        "${{ needs.test.result }}" => shards,
                        _ => "success",
                    };
                    (name.as_str(), result)
                });
                runner.run(
                    &script(&step["run"]),
                    &variables.chain([("EXIT", exit)]).collect::<Vec<_>>(),
                ) == 0
            })
        };
        assert!(is_green("success", "success", "0") && is_green("success", "skipped", "0"));
        assert!(!is_green("success", "skipped", "1"));
        for result in ["failure", "cancelled"] {
            assert!(!is_green(result, "skipped", "0") && !is_green("success", result, "0"));
        }
    }
}

#[test]
fn buildkites_planning_step_uploads_the_plan_and_then_the_pipeline_or_fails() {
    let runner = Runner::new();
    let options = awkward();
    let setup = file(System::Buildkite, &options, ".buildkite/downwind.sh");
    runner.write("checkout/.buildkite/downwind.sh", &setup);
    let pipeline = yaml(&file(System::Buildkite, &options, ".buildkite/pipeline.yml"));
    let script = after_buildkite_upload(&script(&pipeline["steps"][0]["command"]));
    let script = format!("BUILDKITE_PIPELINE_DEFAULT_BRANCH=main\n{script}");
    let target = "BUILDKITE_PULL_REQUEST_BASE_BRANCH";
    let uploaded = assert_plans(&runner, &script, "BUILDKITE_SOURCE", target, "uploaded");
    assert_eq!(uploaded, "the $pipeline\n");
    assert_fetches(&runner, &script, target);
    assert_ne!(runner.run("git rev-parse -q --verify refs/heads/main", &[]), 0);
    assert_eq!(
        runner.take("store").unwrap(),
        options.store.unwrap() + "|secret DOWNWIND_AWS_SECRET_ACCESS_KEY"
    );
}

#[test]
fn gitlabs_planning_job_writes_the_child_pipeline_or_fails() {
    let runner = Runner::new();
    let pipeline = yaml(&file(System::GitLab, &options("s3://b/p"), ".gitlab-ci.yml"));
    let script =
        format!("CI_DEFAULT_BRANCH=main\n{}", script(&pipeline["downwind plan"]["script"]));
    let target = "CI_MERGE_REQUEST_TARGET_BRANCH_NAME";
    let output = "checkout/downwind-pipeline.yml";
    assert_eq!(
        assert_plans(&runner, &script, "CI_PIPELINE_SOURCE", target, output),
        "the $pipeline\n"
    );
    assert_fetches(&runner, &script, target);
}

#[test]
fn buildkites_shards_bring_their_results_to_the_gate_also_when_they_fail() {
    let runner = Runner::new();
    runner.write("artifacts/out dir/plan.json", "plan");
    runner.write("checkout/.buildkite/downwind.sh", "export DOWNWIND_STORE=shared");
    let steps = &parsed(
        System::Buildkite,
        &[job(1, "a", None), job(2, "a", None)],
        "out dir/plan.json",
    )["steps"];
    let run = |step: &Value, variables| {
        let code = runner.run(&after_buildkite_upload(&script(&step["commands"])), variables);
        runner.assert_tidy();
        assert_eq!(runner.take("store").unwrap(), "shared|");
        code
    };
    assert_eq!(run(&steps[1], FAILS), 1, "the gate must speak even if no shard left a result");
    assert_eq!(
        runner.take("annotation").unwrap(),
        "annotate --context downwind --style error\nsummary\n"
    );
    assert_eq!((run(&steps[0]["steps"][0], &[]), run(&steps[0]["steps"][1], FAILS)), (0, 1));
    assert_eq!(run(&steps[1], &[]), 0);
    assert_eq!(runner.take("gated").unwrap(), "shard-1.json\nshard-2.json\n");
    assert!(runner.take("artifacts/downwind-junit.xml").is_some());
    runner.take("artifacts/out dir/plan.json");
    assert_ne!(runner.run(&after_buildkite_upload(&script(&steps[1]["commands"])), &[]), 0);
}

#[test]
fn gitlabs_shards_leave_their_results_for_the_gate_also_when_they_fail() {
    let runner = Runner::new();
    let pipeline = parsed(System::GitLab, &[job(2, "a", None)], "out dir/plan.json");
    let run = |name: &str, variables| {
        runner.write("checkout/out dir/plan.json", "plan");
        runner.run(&script(&pipeline[name]["script"]), variables)
    };
    assert_eq!(run("shard 2: a", FAILS), 1);
    runner.assert_tidy();
    assert!(runner.path("checkout/downwind-results/shard-2.json").exists());
    assert_eq!((run("shard 2: a", &[]), run("relay the plan", &[])), (0, 0));
    assert_eq!((run("downwind gate", FAILS), run("downwind gate", &[])), (1, 0));
    assert_eq!(runner.take("gated").unwrap(), "shard-2.json\n");
}
