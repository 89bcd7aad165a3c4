//! The files that `init` writes, and this repository's own workflow.

use downwind_ci::{InitOptions, System, init_files};
use downwind_engine::backend::Tool;
use downwind_engine::workspaces::{Project, ProjectWorkspace};
use downwind_schema::path::RepoPath;
use serde_json::{Value, json};

use crate::checkers::{actionlint, schema, yaml};
use crate::pipelines::{job, parsed};

pub const WORKFLOW: &str = ".github/workflows/downwind.yml";
pub const OWN_WORKFLOW: &str = include_str!("../../../../.github/workflows/ci.yml");

pub fn options(store: &str) -> InitOptions {
    InitOptions {
        store: Some(store.to_owned()).filter(|store| !store.is_empty()),
        share: true,
        default_branch: "main".to_owned(),
        install: Some("cargo install --locked --path tools/downwind".to_owned()),
        action: None,
        project: Project {
            workspaces: vec![workspace("", "cargo")],
            tools: vec![tool("rust", Some("1.90.0")), tool("cargo-nextest", Some("0.9.100"))],
            ..Project::default()
        },
    }
}

fn workspace(folder: &str, build_system: &'static str) -> ProjectWorkspace {
    ProjectWorkspace { folder: RepoPath::new(folder), build_system }
}

fn tool(name: &'static str, version: Option<&str>) -> Tool {
    Tool { name, version: version.map(str::to_owned) }
}

pub fn awkward() -> InitOptions {
    InitOptions {
        store: Some(
            "s3://b/it's \"$HOME\" `id` \\ ${{ github.token }} @{ install }@ #: \u{85}".to_owned(),
        ),
        share: false,
        default_branch: "!c++/\"it's\"#@{share}@".to_owned(),
        install: Some("echo 'a: #b' > /dev/null\necho \"${HOME:-}\" > /dev/null".to_owned()),
        action: None,
        project: Project { workspaces: vec![workspace("", "bazel")], ..Project::default() },
    }
}

/// Bazel in a subfolder, with a Cargo workspace below it whose file pins Rust.
fn mixed(store: &str) -> InitOptions {
    let project = Project {
        folder: RepoPath::new("it's: here"),
        workspaces: vec![workspace("it's: here", "bazel"), workspace("it's: here/rust", "cargo")],
        named_build_system: None,
        tools: vec![tool("rust", None)],
        has_submodules: true,
        has_lfs: true,
    };
    InitOptions { project, default_branch: awkward().default_branch, ..options(store) }
}

pub fn file(system: System, options: &InitOptions, path: &str) -> String {
    init_files(system, options).unwrap().into_iter().find(|(known, _)| known == path).unwrap().1
}

/// That file for each kind of store, and for awkward text.
fn variants(system: System, path: &str) -> Vec<String> {
    let stores = ["s3://bucket/ci", "clickhouse+https://db.example:8443/ci", "/var/ci.sqlite"];
    let mut all = Vec::from(stores.map(options));
    all.extend([awkward(), mixed(stores[0]), InitOptions { install: None, ..options(stores[0]) }]);
    if system == System::GitHub {
        let action = Some("acme/downwind@v1".to_owned());
        all.extend([mixed(""), InitOptions { install: None, action, ..options("") }]);
    }
    all.iter().map(|options| file(system, options, path)).collect()
}

pub fn step<'a>(workflow: &'a Value, job: &str, name: &str) -> &'a Value {
    let steps = workflow["jobs"][job]["steps"].as_array().unwrap();
    steps.iter().find(|step| step["name"] == name).unwrap()
}

#[test]
fn each_pipeline_has_what_the_repository_needs() {
    let all = |system, options: &InitOptions| -> String {
        init_files(system, options).unwrap().into_iter().map(|(_, content)| content).collect()
    };
    for (system, checkout) in [
        (System::GitHub, ["submodules: recursive", "lfs: true"]),
        (System::GitLab, ["GIT_SUBMODULE_STRATEGY: recursive", "git-lfs"]),
        (System::Buildkite, ["git lfs pull"; 2]),
    ] {
        let (plain, mixed) = (all(system, &options("s3://b/p")), all(system, &mixed("s3://b/p")));
        for part in ["1.90.0", "nextest=0.9.100", " trim", "store prune", "[tasks.clippy]"] {
            assert!(plain.contains(part), "{part} in {plain}");
        }
        for part in checkout.into_iter().chain([r"-C './it'\''s: here'", "here/rust/target"]) {
            assert!(mixed.contains(part) && !plain.contains(part), "{part} in {mixed}");
        }
        assert!(!mixed.contains("nextest"));
    }
    let config = file(System::GitHub, &mixed(""), "it's: here/downwind.toml");
    let config: Value = toml::from_str(&config).unwrap();
    assert_eq!(config["workspaces"], json!([".", "rust"]));
    assert_eq!(config["tasks"]["doc"]["crates"], json!(["rust:*"]));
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
            &[
                "DOWNWIND_AWS_ACCESS_KEY_ID",
                "DOWNWIND_AWS_ENDPOINT_URL",
                "DOWNWIND_AWS_REGION",
                "DOWNWIND_AWS_SECRET_ACCESS_KEY",
            ][..],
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
        json!([r#"\!c\+\+/"it's"#.to_owned() + "\"#@{share}@"])
    );
    let (install, address) =
        (options.install.as_deref().unwrap(), options.store.as_deref().unwrap());
    assert_eq!(step(&workflow, "plan", "Install downwind")["run"], format!("{install}\n"));
    let store = step(&workflow, "test", "Test")["env"]["DOWNWIND_STORE"].as_str().unwrap();
    assert_eq!(store, address.replace("${{", "${{ '${{' }}"));
    let setup = &yaml(&file(System::GitLab, &options, ".gitlab/downwind.yml"))[".downwind"];
    assert_eq!(setup["variables"]["DOWNWIND_STORE"], json!({ "value": address, "expand": false }));
    assert!(setup["before_script"][0].as_str().unwrap().contains(&format!("\n{install}\n")));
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
    assert_eq!(shard["extends"][0], plan["extends"]);
    assert!(setup[text(&shard["extends"][0])]["image"].is_string());
    assert_eq!(setup[text(&shard["extends"][1])]["cache"][1]["paths"], json!(["target"]));
}
