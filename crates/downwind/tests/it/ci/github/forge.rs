//! Starts the generated workflow for the events of a repository, job by job.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use downwind_testkit::{Repo, Run, tool};
use serde_json::{Value, json};

use super::expressions::{evaluate_key, interpolate, is_true};
use super::job::Job;
use super::services::{Artifacts, Cache};

pub struct Forge {
    repo: Repo,
    machine: Repo,
    workflow: Value,
    cache: Cache,
    runs: u64,
}

/// One run of the workflow, as its latest attempt has left it.
pub struct WorkflowRun {
    github: Value,
    artifacts: Artifacts,
    needs: Value,
    /// Whether each shard has passed, by its entry in the matrix.
    shards: BTreeMap<String, bool>,
    /// Whether the gate has.
    pub has_passed: bool,
    /// What the latest attempt has printed.
    pub log: String,
}

impl Forge {
    pub fn new(repo: &Repo) -> Self {
        let to_json = "import json, sys, ruamel.yaml as y; print(json.dumps(y.YAML().load(open(sys.argv[1]))))";
        let mut python = repo.command(tool("check-jsonschema").join("bin/python"));
        let workflow: Value =
            Run::of(python.args(["-c", to_json, ".github/workflows/downwind.yml"])).json();

        // The runner has the pinned toolchain, under whatever name this machine knows it.
        let answer =
            |flag| Run::of(repo.command("rustc").args(["--print", flag])).stdout.trim().to_owned();
        let rustup = repo.at(repo.scratch_folder());
        let pinned = workflow["env"]["RUSTUP_TOOLCHAIN"].as_str().unwrap();
        rustup
            .symlink(&format!("toolchains/{pinned}-{}", answer("host-tuple")), &answer("sysroot"));
        fs::write(rustup.path("settings.toml"), "version = '12'\n[overrides]\n").unwrap();
        let machine = repo.at(repo.scratch_folder()).with_env("RUSTUP_HOME", rustup.folder());
        Self { repo: repo.clone(), machine, workflow, cache: Cache::new(repo), runs: 0 }
    }

    /// Of the commit that `main` is at now.
    pub fn push(&mut self, before: &str) -> WorkflowRun {
        let commit = self.repo.git("rev-parse main");
        self.start("push", "refs/heads/main", &commit, json!({ "before": before }))
    }

    /// Of a branch that is merged with `main` for it. `from` names the repository that it is in.
    pub fn pull_request(&mut self, number: u32, from: &str, branch: &str) -> WorkflowRun {
        let repo = &self.repo;
        let tree = repo.git(["merge-tree", "--write-tree", "main", branch]);
        let merge = repo.git(["commit-tree", &tree, "-p", "main", "-p", branch, "-m", "Merge"]);
        let reference = format!("refs/pull/{number}/merge");
        repo.git(["update-ref", &reference, &merge]);
        let head = json!({ "ref": branch, "sha": repo.git(["rev-parse", branch]), "repo": { "full_name": from } });
        let request = json!({ "number": number, "base": { "ref": "main" }, "head": head });
        self.start(
            "pull_request",
            &reference,
            &merge,
            json!({ "action": "synchronize", "pull_request": request }),
        )
    }

    fn start(
        &mut self,
        name: &str,
        reference: &str,
        commit: &str,
        mut event: Value,
    ) -> WorkflowRun {
        self.runs += 1;
        event["repository"] = json!({ "default_branch": "main" });
        // With no token, no status is posted.
        let github = json!({
            "event_name": name, "event": event, "ref": reference, "sha": commit, "repository": "acme/app",
            "workflow": "downwind", "run_id": (1000 + self.runs).to_string(), "run_number": self.runs.to_string(),
            "run_attempt": "1", "token": "",
        });
        let artifacts = Artifacts::new(&self.repo);
        let mut run = WorkflowRun {
            github,
            artifacts,
            needs: json!({}),
            shards: BTreeMap::new(),
            has_passed: false,
            log: String::new(),
        };
        self.job(&mut run, "plan", Value::Null);
        let contexts = json!({ "needs": run.needs });
        let test = &self.workflow["jobs"]["test"];
        if is_true(&evaluate_key(test["if"].as_str().unwrap(), &contexts)) {
            let matrix = evaluate_key(test["strategy"]["matrix"].as_str().unwrap(), &contexts);
            run.shards.extend(
                matrix["include"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|entry| (entry.to_string(), false)),
            );
        }
        self.finish(&mut run);
        run
    }

    /// As the button "Re-run failed jobs" does.
    pub fn retry(&mut self, run: &mut WorkflowRun) {
        run.github["run_attempt"] = json!("2");
        run.log.clear();
        self.finish(run);
    }

    fn finish(&mut self, run: &mut WorkflowRun) {
        for (entry, _) in run.shards.clone().into_iter().filter(|(_, has_passed)| !has_passed) {
            let has_passed = self.job(run, "test", serde_json::from_str(&entry).unwrap());
            run.shards.insert(entry, has_passed);
        }
        run.needs["test"]["result"] = json!(match run.shards.values().min() {
            None => "skipped",
            Some(true) => "success",
            Some(false) => "failure",
        });
        run.has_passed = self.job(run, "gate", Value::Null);
    }

    fn job(&mut self, run: &mut WorkflowRun, name: &str, matrix: Value) -> bool {
        run.github["job"] = json!(name);
        let mut job = Job {
            machine: self.machine.clone(),
            remote: &self.repo,
            cache: &mut self.cache,
            artifacts: &mut run.artifacts,
            contexts: json!({ "github": run.github, "needs": run.needs, "matrix": matrix }),
            log: String::new(),
        };
        let definition = &self.workflow["jobs"][name];
        let has_passed = job.run(definition, &self.workflow["env"]);
        run.needs[name]["result"] = json!(if has_passed { "success" } else { "failure" });
        for (output, value) in definition["outputs"].as_object().into_iter().flatten() {
            run.needs[name]["outputs"][output] =
                json!(interpolate(value.as_str().unwrap(), &job.contexts));
        }
        run.log += &format!("=== {name} {matrix}\n{}", job.log);
        has_passed
    }
}

impl WorkflowRun {
    pub fn shard_count(&self) -> usize {
        self.shards.len()
    }

    /// The crates that Cargo has named after one of its verbs, such as `Compiling`.
    pub fn crates_after(&self, verb: &str) -> Vec<&str> {
        let lines = self
            .log
            .lines()
            .filter_map(|line| line.strip_prefix(' ')?.trim_start().strip_prefix(verb));
        let names: BTreeSet<&str> =
            lines.filter_map(|rest| rest.split_whitespace().next()).collect();
        names.into_iter().collect()
    }
}
