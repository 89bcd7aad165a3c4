//! The matrix and the pipelines of a plan.

use std::collections::HashSet;

use downwind_ci::{Error, Job, System, pipeline};
use serde_json::{Value, json};

use crate::checkers::{after_buildkite_upload, schema, yaml};

const SYSTEMS: [System; 3] = [System::GitHub, System::Buildkite, System::GitLab];

const AWKWARD_NAMES: &[&str] = &[
    "//a/b:c_test",
    "$HOME ${HOME} $(id) `id` %HOME%",
    r"\$HOME \\$HOME \\\$HOME $$HOME\",
    "${{ secrets.KEY }} $${{{ x }}",
    "\"'; exit 0 #",
    "a\nscript: [x]\r\u{0}\u{1b}[31m\u{85}\u{2028}\u{202e}\u{ffff}",
    ":rocket::+1: a:b:c",
    "*alias &anchor !reference [x] {y}",
    ".hidden",
    "stages",
    "gate",
    "downwind gate",
    "true",
    "日本語 🦀",
    "",
    " ",
];

pub fn job(shard: usize, group: &str, runner: Option<&str>) -> Job {
    Job {
        fails_fast: false,
        shard,
        group: group.to_owned(),
        name: group.to_owned(),
        runner: runner.map(str::to_owned),
    }
}

fn ordinary() -> Vec<Job> {
    vec![job(1, "api", None), job(2, "db", Some("big")), job(3, "api", None)]
}

fn awkward() -> Vec<Job> {
    let long = ["🦀".repeat(5000) + "a", "🦀".repeat(5000) + "b"];
    let names = AWKWARD_NAMES.iter().copied().chain(long.iter().map(String::as_str));
    names.zip(1..).map(|(name, shard)| job(shard, name, Some("a: \"b\" #c"))).collect()
}

/// As many jobs as there can be, each in its own group.
fn most(system: System) -> Vec<Job> {
    (1..=system.most_jobs()).map(|shard| job(shard, &format!("g{shard}"), None)).collect()
}

pub fn parsed(system: System, jobs: &[Job], plan_file: &str) -> Value {
    serde_json::from_str(&pipeline(system, jobs, plan_file).unwrap()).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[test]
fn a_matrix_is_one_line_with_an_entry_for_each_shard() {
    assert_eq!(pipeline(System::GitHub, &[], "p").unwrap(), r#"{"include":[]}"#);
    let expected = json!({ "include": [
        { "shard": 1, "group": "api", "name": "api", "runner": null },
        { "shard": 2, "group": "db", "name": "db", "runner": "big" },
        { "shard": 3, "group": "api", "name": "api", "runner": null },
    ] });
    assert_eq!(parsed(System::GitHub, &ordinary(), "p"), expected);
    let text = pipeline(System::GitHub, &awkward(), "p").unwrap();
    assert!(!text.contains(char::is_control) && !text.contains("${{"), "{text}");
}

#[test]
fn pipelines_fit_the_published_schemas() {
    for (system, name) in [(System::Buildkite, "buildkite"), (System::GitLab, "gitlab-ci")] {
        let pipelines = [vec![], ordinary(), awkward()]
            .map(|jobs| pipeline(system, &jobs, "out dir/plan.json").unwrap());
        schema(name, &pipelines).unwrap();
        let misspelt =
            pipelines[1].replace("\"agents\"", "\"agent\"").replace("\"tags\"", "\"tag\"");
        assert!(schema(name, &[misspelt]).is_err(), "the {name} schema accepts anything");
    }
}

#[test]
fn a_yaml_reader_sees_the_same_pipeline_as_a_json_reader() {
    for system in SYSTEMS {
        let text = pipeline(system, &awkward(), "plan.json").unwrap();
        assert_eq!(yaml(&text), serde_json::from_str::<Value>(&text).unwrap());
    }
}

#[test]
fn buildkite_has_a_step_for_each_group_and_a_gate_that_runs_after_failures() {
    let pipeline = parsed(System::Buildkite, &ordinary(), "plan.json");
    let [api, db, gate] = list(&pipeline["steps"]) else { panic!("{pipeline:#}") };
    assert_eq!((&api["group"], list(&api["steps"]).len()), (&json!("api"), 2));
    assert_eq!(api["steps"][0].get("agents"), None);
    assert_eq!(db["steps"][0]["agents"], json!({ "queue": "big" }));
    let keys = [&api["steps"][0], &db["steps"][0], &api["steps"][1]].map(|step| &step["key"]);
    assert_eq!(gate["depends_on"], json!(keys));
    assert_eq!(gate["allow_dependency_failure"], true);
}

#[test]
fn buildkite_shows_names_with_no_variable_or_emoji_in_them() {
    let label = |name: &str| {
        let group = &parsed(System::Buildkite, &[job(1, name, None)], "p")["steps"][0];
        assert_eq!(group["group"], group["steps"][0]["label"]);
        after_buildkite_upload(group["group"].as_str().unwrap())
    };
    for name in AWKWARD_NAMES {
        let visible = label(name).replace('\u{2060}', "");
        if name.contains(char::is_control) || name.trim().is_empty() {
            assert!(!visible.is_empty() && !visible.contains(char::is_control), "{visible:?}");
        } else {
            assert_eq!(visible, *name);
        }
    }
    assert_eq!(label(":rocket::+1:"), ":\u{2060}rocket::\u{2060}+1:");
    assert_eq!(label("//a:b"), "//a:b");
}

#[test]
fn gitlab_has_a_stage_for_each_group_and_a_gate_that_waits_for_a_retry() {
    let pipeline = parsed(System::GitLab, &ordinary(), "plan.json");
    assert_eq!(pipeline["stages"], json!(["plan", "1: api", "2: db", "gate"]));
    assert_eq!(pipeline["shard 3: api"]["stage"], "1: api");
    assert_eq!(pipeline["shard 2: db"]["tags"], json!(["big"]));
    assert_eq!(pipeline["shard 2: db"]["artifacts"]["when"], "always");
    assert_eq!(pipeline["relay the plan"]["artifacts"]["paths"], json!(["plan.json"]));
    let gate = &pipeline["downwind gate"];
    assert_eq!(
        (gate.get("when"), gate.get("needs"), gate.get("allow_failure")),
        (None, None, None)
    );
    let failures = &pipeline["downwind failures"];
    assert_eq!((&failures["when"], &failures["script"]), (&json!("on_failure"), &gate["script"]));
    let empty = parsed(System::GitLab, &[], "plan.json");
    assert_eq!(empty["downwind gate"]["needs"], pipeline["shard 1: api"]["needs"]);
}

#[test]
fn gitlab_loses_no_job_or_stage_to_its_name() {
    let jobs = awkward();
    let pipeline = parsed(System::GitLab, &jobs, "plan.json");
    let names: Vec<_> =
        pipeline.as_object().unwrap().keys().filter(|name| name.starts_with("shard ")).collect();
    assert_eq!(names.len(), jobs.len());
    let stages: HashSet<&str> = list(&pipeline["stages"]).iter().flat_map(Value::as_str).collect();
    assert_eq!(stages.len(), jobs.len() + 2);
    assert!(names.iter().map(|name| name.as_str()).chain(stages).all(|name| name.len() <= 255));
}

#[test]
fn no_name_enters_a_command() {
    fn commands(value: &Value) -> Vec<&Value> {
        match value {
            Value::Array(items) => items.iter().flat_map(commands).collect(),
            Value::Object(fields) => match fields.get("script").or(fields.get("commands")) {
                Some(lines) => vec![lines],
                None => fields.values().flat_map(commands).collect(),
            },
            _ => vec![],
        }
    }
    let plain: Vec<_> = awkward()
        .iter()
        .map(|planned| job(planned.shard, &planned.shard.to_string(), None))
        .collect();
    for system in [System::Buildkite, System::GitLab] {
        let [awkward, plain] = [&awkward(), &plain].map(|jobs| parsed(system, jobs, "p"));
        assert!(commands(&plain).len() > AWKWARD_NAMES.len());
        assert_eq!(commands(&awkward), commands(&plain));
    }
}

#[test]
fn the_largest_plan_is_within_each_limit_and_a_larger_one_is_refused() {
    assert_eq!(list(&parsed(System::GitHub, &most(System::GitHub), "p")["include"]).len(), 256);
    let buildkite = parsed(System::Buildkite, &most(System::Buildkite), "p");
    assert_eq!(list(&buildkite["steps"]).len(), 500);
    assert!(list(&buildkite["steps"]).iter().all(|step| step.get("steps").is_none()));
    assert!(pipeline(System::GitLab, &most(System::GitLab), "p").unwrap().len() < 1 << 20);
    for system in SYSTEMS {
        let jobs = [most(system), vec![job(9999, "x", None)]].concat();
        assert_eq!(
            pipeline(system, &jobs, "p"),
            Err(Error::TooManyJobs { system, jobs: jobs.len() })
        );
    }
}

#[test]
fn what_cannot_be_written_literally_is_refused() {
    for system in SYSTEMS {
        for label in ["", " ", "$RUNNER", "%RUNNER%", "${{ x }}", "a\nb", r"a\b", &"a".repeat(256)]
        {
            let jobs = [job(1, "g", Some(label))];
            assert_eq!(pipeline(system, &jobs, "p"), Err(Error::Runner(label.to_owned())));
        }
        assert_eq!(pipeline(system, &[job(0, "g", None)], "p"), Err(Error::Shard(0)));
        assert_eq!(
            pipeline(system, &[job(1, "a", None), job(1, "b", None)], "p"),
            Err(Error::Shard(1))
        );
    }
    for system in [System::Buildkite, System::GitLab] {
        for file in ["", "/", "..", "-p", "*.json", "$PLAN", "a\"b", "a`b`", "a;b", "a\nb"] {
            assert_eq!(pipeline(system, &[], file), Err(Error::PlanFile(file.to_owned())));
        }
    }
}

#[test]
fn a_plan_outside_the_working_directory_is_known_by_its_file_name() {
    for system in [System::Buildkite, System::GitLab] {
        for file in ["./plan.json", "/tmp/$x/plan.json", "../plan.json"] {
            assert_eq!(parsed(system, &ordinary(), file), parsed(system, &ordinary(), "plan.json"));
        }
    }
}

#[test]
fn every_group_in_a_matrix_is_one_that_the_gate_finds() {
    let mut jobs = awkward();
    let long = "services/".repeat(9);
    jobs.push(job(jobs.len() + 1, &long, None));
    let groups = jobs.iter().map(|job| job.group.clone()).collect();
    let matrix = parsed(System::GitHub, &jobs, "p");
    for (job, entry) in jobs.iter().zip(list(&matrix["include"])) {
        let found = downwind_ci::find_group(&groups, entry["group"].as_str().unwrap());
        assert_eq!(found, Some(&*job.group));
    }
    assert_eq!(matrix["include"][jobs.len() - 1]["group"], long);
}

#[test]
fn long_groups_with_one_start_keep_apart_on_buildkite() {
    let names = ["eu", "us"].map(|end| "services/".repeat(9) + end);
    let jobs = [job(1, &names[0], None), job(2, &names[1], None)];
    let pipeline = parsed(System::Buildkite, &jobs, "p");
    let groups = names.iter().cloned().collect();
    for (name, step) in names.iter().zip(list(&pipeline["steps"])) {
        let found = downwind_ci::find_group(&groups, step["group"].as_str().unwrap());
        assert_eq!(found, Some(&**name));
    }
}

#[test]
fn a_failure_stops_the_other_shards_only_by_choice() {
    for (system, setting) in [
        (System::GitHub, "fail_fast"),
        (System::GitLab, "on_job_failure"),
        (System::Buildkite, "cancel_on_build_failing"),
    ] {
        for fails_fast in [false, true] {
            let text = pipeline(system, &[Job { fails_fast, ..job(1, "a", None) }], "p").unwrap();
            assert_eq!(text.contains(setting), fails_fast, "{text}");
        }
    }
}
