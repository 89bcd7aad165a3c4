//! Plans, shards, the gate, and what CI events and scopes change.

pub mod by_graph;
mod end_to_end;
mod events;
mod gate;
mod github;
mod init;
mod parts;
mod plans;
mod scopes;
mod separated;
mod shards;
mod statuses;
mod superseding;

use std::fs;
use std::path::PathBuf;

use downwind_testkit::{Args, Repo, Run, Workspace};
use serde_json::{Value, json};

use crate::fixtures::{switched, trusting};

/// A plan, and the folder outside the checkout that holds it and its results.
pub struct Planned {
    folder: PathBuf,
    pub plan: Value,
}

/// Independent crates, each with one test that a switch of its name fails.
fn crates(names: &str, config: &str) -> Repo {
    let workspace = names.split(' ').fold(Workspace::new(), |all, name| all.with(switched(name)));
    trusting(workspace, config).build()
}

impl Planned {
    #[track_caller]
    pub fn new(repo: &Repo, args: impl Args) -> Self {
        Self::of(repo, &Run::of(repo.downwind_command("plan").args(args.words())))
    }

    #[track_caller]
    pub fn of(repo: &Repo, run: &Run) -> Self {
        let folder = repo.scratch_folder();
        // A fixture commits all that it finds.
        let _ = fs::remove_file(repo.path("downwind-plan.json"));
        fs::write(folder.join("plan.json"), &run.assert_success().stdout).unwrap();
        Self { folder, plan: run.json() }
    }

    /// The targets of each shard, with spaces between.
    pub fn shards(&self) -> Vec<String> {
        let targets = |shard: &Value| strings(&shard["targets"]).join(" ");
        self.plan["shards"].as_array().unwrap().iter().map(targets).collect()
    }

    fn groups(&self) -> Vec<String> {
        let shards = self.plan["shards"].as_array().unwrap().iter();
        let line = |(shard, targets): (&Value, _)| {
            format!("{}: {targets}", shard["group"].as_str().unwrap())
        };
        shards.zip(self.shards()).map(line).collect()
    }

    /// The index of the shard that has a target.
    fn shard_of(&self, target: &str) -> usize {
        1 + self.shards().iter().position(|all| all.split(' ').any(|name| name == target)).unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// The arguments that name the plan and the folder of results.
    pub fn files(&self) -> String {
        format!("--plan {0}/plan.json --results {0}/results", self.folder.display())
    }

    fn run(&self, repo: &Repo, shard: usize) -> Run {
        repo.downwind(format!("test {} --shard {shard}", self.files()))
    }

    #[track_caller]
    pub fn run_all(&self, repo: &Repo) -> &Self {
        for shard in 1..=self.shards().len() {
            self.run(repo, shard).assert_success();
        }
        self
    }

    pub fn gate(&self, repo: &Repo, more: &str) -> Run {
        repo.downwind(format!("gate {} {more}", self.files()))
    }

    fn edit(&self, name: &str, edit: impl FnOnce(&mut Value)) {
        let mut document = serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap();
        edit(&mut document);
        fs::write(self.path(name), document.to_string()).unwrap();
    }
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item.as_str().unwrap()).collect()
}

/// The repository as a job of GitHub Actions sees it.
fn on_github(repo: &Repo, event: &str, reference: &str, mut payload: Value) -> Repo {
    payload["repository"] = json!({ "default_branch": "main" });
    let file = repo.scratch_folder().join("event.json");
    fs::write(&file, payload.to_string()).unwrap();
    let variables = [
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_EVENT_NAME", event),
        ("GITHUB_EVENT_PATH", file.to_str().unwrap()),
        ("GITHUB_REF", reference),
        ("GITHUB_REPOSITORY", "acme/app"),
        ("GITHUB_WORKFLOW", "downwind"),
    ];
    variables.iter().fold(repo.clone(), |repo, (name, value)| repo.with_env(name, value))
}

/// A pull request from the branch `head` of the repository `from`.
fn pull_request(repo: &Repo, from: &str, head: &str, base: &str) -> Repo {
    let request = json!({
        "number": 1,
        "base": { "ref": base },
        "head": { "ref": head, "repo": { "full_name": from } },
    });
    on_github(repo, "pull_request", "refs/pull/1/merge", json!({ "pull_request": request }))
}

fn push_to_main(repo: &Repo, before: &str) -> Repo {
    on_github(repo, "push", "refs/heads/main", json!({ "before": before }))
}

/// The same repository, with a store that is not the user's own.
pub fn with_named_store(repo: &Repo) -> Repo {
    repo.with_env("DOWNWIND_STORE", repo.scratch_folder().join("store.db"))
}
