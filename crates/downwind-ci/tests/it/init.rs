//! The files that `init` writes, and this repository's own workflow.

use downwind_ci::{InitOptions, System, init_files};
use serde_json::{Value, json};

use crate::checkers::{actionlint, schema, yaml};
use crate::pipelines::{job, parsed};

pub const WORKFLOW: &str = ".github/workflows/downwind.yml";
pub const OWN_WORKFLOW: &str = include_str!("../../../../.github/workflows/ci.yml");

pub fn options(store: &str) -> InitOptions {
    InitOptions {
        store: store.to_owned(),
        share: true,
        default_branch: "main".to_owned(),
        build_system: "cargo",
        install: "cargo install --locked --path tools/downwind".to_owned(),
    }
}

pub fn awkward() -> InitOptions {
    InitOptions {
        store: "s3://b/it's \"$HOME\" `id` \\ ${{ github.token }} @@install@@ #: \u{85}".to_owned(),
        share: false,
        default_branch: "!c++/\"it's\"#@@share@@".to_owned(),
        build_system: "bazel",
        install: "echo 'a: #b' > /dev/null\necho \"${HOME:-}\" > /dev/null".to_owned(),
    }
}

pub fn file(system: System, options: &InitOptions, path: &str) -> String {
    init_files(system, options).into_iter().find(|(known, _)| known == path).unwrap().1
}

/// That file for each kind of store, and for awkward text.
fn variants(system: System, path: &str) -> Vec<String> {
    let stores = ["s3://bucket/ci", "clickhouse+https://db.example:8443/ci", "/var/ci.sqlite"];
    stores
        .map(options)
        .iter()
        .chain([&awkward()])
        .map(|options| file(system, options, path))
        .collect()
}

pub fn step<'a>(workflow: &'a Value, job: &str, name: &str) -> &'a Value {
    let steps = workflow["jobs"][job]["steps"].as_array().unwrap();
    steps.iter().find(|step| step["name"] == name).unwrap()
}

#[test]
fn every_placeholder_is_filled() {
    for system in [System::GitHub, System::Buildkite, System::GitLab] {
        for (path, content) in init_files(system, &options("s3://b/p")) {
            assert!(!content.contains("@@") && content.ends_with('\n'), "{path}: {content}");
        }
    }
}

#[test]
fn the_config_starts_in_shadow_mode_and_its_examples_are_toml() {
    let options = awkward();
    let text = file(System::GitHub, &options, "downwind.toml");
    let read = |text: &str| toml::from_str::<Value>(text).unwrap();
    let trust = json!({ "shadow": true, "share": false, "branch": options.default_branch });
    assert_eq!(read(&text), json!({ "trust": trust, "plan": {} }));
    let is_example = |line: &&str| line.contains(" = ") || line.starts_with('[');
    let lines = text.lines().map(|line| line.strip_prefix("# ").filter(is_example).unwrap_or(line));
    let all = read(&lines.into_iter().collect::<Vec<_>>().join("\n"));
    assert_eq!((&all["plan"]["shards"], &all["trust"]["ttl"]), (&json!(4), &json!("7d")));
    assert_eq!(all["plan"]["runners"], json!({ "GROUP": "label" }));
    assert!(all["bazel"]["args"].is_array());
}

#[test]
fn actionlint_accepts_the_workflows() {
    let mut workflows = variants(System::GitHub, WORKFLOW);
    let misspelt = workflows[0].replace("needs.plan.result", "needs.plans.result");
    workflows.push(OWN_WORKFLOW.to_owned());
    actionlint(&workflows).unwrap();
    assert!(actionlint(&[misspelt]).is_err());
}

#[test]
fn the_published_schemas_accept_the_pipelines() {
    schema("buildkite", &variants(System::Buildkite, ".buildkite/pipeline.yml")).unwrap();
    let gitlab =
        [".gitlab-ci.yml", ".gitlab/downwind.yml"].map(|path| variants(System::GitLab, path));
    schema("gitlab-ci", &gitlab.concat()).unwrap();
}

#[test]
fn workflows_cover_every_event_and_cancel_only_pull_requests() {
    for text in [&file(System::GitHub, &options("s3://b/p"), WORKFLOW), OWN_WORKFLOW] {
        let workflow = yaml(text);
        for event in ["pull_request", "merge_group", "push", "schedule"] {
            assert!(workflow["on"].get(event).is_some(), "{event}");
        }
        let group = workflow["concurrency"]["group"].as_str().unwrap();
        assert!(group.ends_with("${{ github.event.pull_request.number || github.run_id }}"));
        let jobs = workflow["jobs"].as_object().unwrap();
        let mut needs: Vec<_> =
            jobs["gate"]["needs"].as_array().unwrap().iter().flat_map(Value::as_str).collect();
        needs.push("gate");
        needs.sort_unstable();
        assert_eq!(needs, jobs.keys().collect::<Vec<_>>());
        assert_eq!(jobs["gate"]["if"], "always()");
    }
}

#[test]
fn every_call_in_a_workflow_has_the_store_and_only_its_credentials() {
    for (store, names) in [
        (
            "s3://b/p",
            &["AWS_ACCESS_KEY_ID", "AWS_ENDPOINT_URL", "AWS_REGION", "AWS_SECRET_ACCESS_KEY"][..],
        ),
        ("clickhouse+https://db.example/ci", &["CLICKHOUSE_PASSWORD", "CLICKHOUSE_USER"]),
        ("/var/ci.sqlite", &[]),
    ] {
        let workflow = yaml(&file(System::GitHub, &options(store), WORKFLOW));
        for (job, name) in [("plan", "Plan"), ("test", "Test"), ("gate", "Gate")] {
            let variables = step(&workflow, job, name)["env"].as_object().unwrap();
            assert_eq!(variables["DOWNWIND_STORE"], store);
            let from_secrets = variables.iter().filter(|(name, value)| {
                value.as_str().unwrap().starts_with(&format!("${{{{ secrets.{name} "))
            });
            assert_eq!(from_secrets.map(|(name, _)| name).collect::<Vec<_>>(), names);
        }
    }
}

#[test]
fn the_users_text_stays_text() {
    let options = awkward();
    let workflow = yaml(&file(System::GitHub, &options, WORKFLOW));
    assert_eq!(
        workflow["on"]["push"]["branches"],
        json!([r#"\!c\+\+/"it's"#.to_owned() + "\"#@@share@@"])
    );
    assert_eq!(step(&workflow, "test", "Install downwind")["run"], *options.install);
    let store = step(&workflow, "test", "Test")["env"]["DOWNWIND_STORE"].as_str().unwrap();
    assert_eq!(store, options.store.replace("${{", "${{ '${{' }}"));
    let setup = &yaml(&file(System::GitLab, &options, ".gitlab/downwind.yml"))[".downwind"];
    assert_eq!(
        setup["variables"]["DOWNWIND_STORE"],
        json!({ "value": options.store, "expand": false })
    );
    assert_eq!(setup["before_script"].as_array().unwrap().last().unwrap(), &*options.install);
}

#[test]
fn gitlabs_parent_pipeline_gives_the_child_what_it_asks_for() {
    let parent = yaml(&file(System::GitLab, &options("s3://b/p"), ".gitlab-ci.yml"));
    let setup = yaml(&file(System::GitLab, &options("s3://b/p"), ".gitlab/downwind.yml"));
    let jobs = [job(1, "a", None)];
    let shard = &parsed(System::GitLab, &jobs, "downwind-plan.json")["shard 1: a"];
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let need = &shard["needs"][0];
    let trigger = &parent["downwind test"];
    let plan = &parent[text(&need["job"])];
    assert_eq!(
        plan["artifacts"]["paths"],
        json!(["downwind-plan.json", trigger["trigger"]["include"][1]["artifact"]])
    );
    assert_eq!(trigger["variables"][&text(&need["pipeline"])[1..]], "$CI_PIPELINE_ID");
    assert_eq!(trigger["trigger"]["strategy"], "mirror");
    assert_eq!(trigger["trigger"]["include"][0], parent["include"][0]);
    assert_eq!(shard["extends"], plan["extends"]);
    assert!(setup[text(&shard["extends"])]["image"].is_string());
}
