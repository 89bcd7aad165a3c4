//! One job of a workflow, on a runner that has nothing of any earlier one.

use std::fs;
use std::path::PathBuf;

use downwind_testkit::{Repo, Run};
use serde_json::{Value, json};

use super::expressions::{evaluate_key, interpolate, is_true, to_text};
use super::services::{Artifacts, Cache};

pub struct Job<'a> {
    /// Its folder is the runner's disk. All hosted runners use the same paths.
    pub machine: Repo,
    /// The repository on the forge.
    pub remote: &'a Repo,
    pub cache: &'a mut Cache,
    pub artifacts: &'a mut Artifacts,
    /// What expressions can use.
    pub contexts: Value,
    /// All that its scripts have printed.
    pub log: String,
}

impl Job<'_> {
    /// Gives whether it has passed. `variables` are the workflow's.
    pub fn run(&mut self, definition: &Value, variables: &Value) -> bool {
        let _ = fs::remove_dir_all(self.machine.folder());
        for folder in ["home", "temp", "work"] {
            fs::create_dir_all(self.machine.path(folder)).unwrap();
        }
        self.machine.write("temp/event.json", self.contexts["github"]["event"].to_string());
        self.machine.write("temp/path", "");
        self.contexts["runner"] =
            json!({ "os": "Linux", "arch": "X64", "temp": self.machine.path("temp") });

        let mut has_passed = true;
        let mut saved_at_end = Vec::new();
        for step in definition["steps"].as_array().unwrap() {
            let condition = step["if"].as_str().unwrap_or("true");
            let is_for_failures =
                condition.contains("always()") || condition.contains("cancelled()");
            let mut outputs = json!({});
            let outcome = if !(has_passed || is_for_failures)
                || !is_true(&evaluate_key(condition, &self.contexts))
            {
                "skipped"
            } else if self.step(step, variables, &mut outputs) {
                "success"
            } else {
                has_passed &= step["continue-on-error"] == true;
                "failure"
            };
            if step["uses"].as_str().is_some_and(|action| action.starts_with("actions/cache@")) {
                saved_at_end.push(step);
            }
            if let Some(id) = step["id"].as_str() {
                self.contexts["steps"][id] = json!({ "outcome": outcome, "outputs": outputs });
            }
        }
        for step in saved_at_end.into_iter().filter(|_| has_passed) {
            self.cache.save(&self.github("ref"), &self.input(step, "key"), &self.paths(step));
        }
        has_passed
    }

    fn step(&mut self, step: &Value, variables: &Value, outputs: &mut Value) -> bool {
        let Some(action) = step["uses"].as_str() else {
            return self.script(step, variables, outputs);
        };
        let [key, name, pattern] = ["key", "name", "pattern"].map(|name| self.input(step, name));
        let (reference, paths) = (self.github("ref"), self.paths(step));
        match action.split_once('@').unwrap().0 {
            "actions/checkout" => self.checkout(self.input(step, "fetch-depth") == "0"),
            "actions/cache" | "actions/cache/restore" => {
                let others = self.input(step, "restore-keys");
                let keys: Vec<&str> = [&*key].into_iter().chain(others.lines()).collect();
                let is_hit = self.cache.restore(&reference, &keys, &paths).as_ref() == Some(&key);
                *outputs = json!({ "cache-hit": is_hit.to_string(), "cache-primary-key": key });
            }
            "actions/cache/save" => self.cache.save(&reference, &key, &paths),
            "actions/upload-artifact" => {
                return self.artifacts.upload(&name, &paths[0])
                    || self.input(step, "if-no-files-found") != "error";
            }
            "actions/download-artifact" if name.is_empty() => {
                self.artifacts.download_matching(&pattern, &paths[0])
            }
            "actions/download-artifact" => return self.artifacts.download(&name, &paths[0]),
            _ => panic!("the action {action} has no stand-in"),
        }
        true
    }

    fn checkout(&self, has_history: bool) {
        let checkout = self.machine.at("work");
        checkout.git("init --quiet");
        checkout.git(["remote", "add", "origin", &self.remote.url()]);
        let (reference, commit) = (self.github("ref"), self.github("sha"));
        let extent = if has_history { "+refs/heads/*:refs/remotes/origin/*" } else { "--depth=1" };
        checkout.git(["fetch", "--quiet", "origin", extent, &commit]);
        match reference.strip_prefix("refs/heads/") {
            Some(branch) => checkout.git(["checkout", "--quiet", "-B", branch, &commit]),
            None => checkout.git(["checkout", "--quiet", "--detach", &commit]),
        };
    }

    fn script(&mut self, step: &Value, variables: &Value, outputs: &mut Value) -> bool {
        let mut shell = self.machine.at("work").command("bash");
        shell.args(["-e", "-c", &interpolate(step["run"].as_str().unwrap(), &self.contexts)]);
        for (name, value) in self.contexts["github"].as_object().unwrap() {
            if !["event", "token"].contains(&&**name) {
                shell.env(format!("GITHUB_{}", name.to_uppercase()), to_text(value));
            }
        }
        let files = [
            ("HOME", "home"),
            ("XDG_CACHE_HOME", "home/.cache"),
            ("GITHUB_WORKSPACE", "work"),
            ("RUNNER_TEMP", "temp"),
            ("GITHUB_EVENT_PATH", "temp/event.json"),
            ("GITHUB_OUTPUT", "temp/output"),
            ("GITHUB_PATH", "temp/path"),
            ("GITHUB_STEP_SUMMARY", "temp/summary"),
        ];
        shell.envs(files.map(|(name, path)| (name, self.machine.path(path))));
        let unique = self.machine.scratch_folder().file_name().unwrap().to_owned();
        shell.envs(
            ["RUNNER_NAME", "RUNNER_TRACKING_ID", "INVOCATION_ID", "ImageVersion"]
                .map(|name| (name, &unique)),
        );
        shell.envs([("CI", "true"), ("GITHUB_ACTIONS", "true")]).env_remove("CARGO_INCREMENTAL");
        for (name, value) in
            [variables, &step["env"]].into_iter().filter_map(Value::as_object).flatten()
        {
            shell.env(name, interpolate(&to_text(value), &self.contexts));
        }
        let (_, inherited) = shell.get_envs().find(|(name, _)| *name == "PATH").unwrap();
        let added = self.machine.read("temp/path").replace('\n', ":");
        let search_path = added + inherited.unwrap().to_str().unwrap();

        self.machine.write("temp/output", "");
        let run = Run::of(shell.env("PATH", search_path));
        for (name, value) in
            self.machine.read("temp/output").lines().filter_map(|line| line.split_once('='))
        {
            outputs[name] = json!(value);
        }
        self.log += &format!("--- {}\n{}{}", step["name"], run.stdout, run.stderr);
        run.succeeded()
    }

    fn github(&self, name: &str) -> String {
        to_text(&self.contexts["github"][name])
    }

    fn input(&self, step: &Value, name: &str) -> String {
        interpolate(&to_text(&step["with"][name]), &self.contexts)
    }

    fn paths(&self, step: &Value) -> Vec<PathBuf> {
        let place = |line: &str| match line.strip_prefix("~/") {
            Some(in_home) => self.machine.path("home").join(in_home),
            None => self.machine.path("work").join(line),
        };
        self.input(step, "path").lines().map(place).collect()
    }
}
