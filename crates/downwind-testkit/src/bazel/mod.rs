//! Bazel workspaces with a server of their own, and the caches that they use.

mod buildgrid;
mod checkpoint;
mod http_cache;
mod offline;
mod synthetic;

use std::collections::BTreeSet;
use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use buildgrid::BuildGrid;
pub use http_cache::HttpCache;
pub use synthetic::synthetic_packages;

use self::checkpoint::Checkpoint;
use crate::playlist::Playlist;
use crate::sandbox::Sandbox;
use crate::tools::tool;
use crate::{Args, Repo, Run, journal};

/// The first line of a BUILD file that uses the fixture's rules.
const LOAD: &str = "load(\"//:rules.bzl\", \"lib\", \"script_test\")\n";

/// A part of a test, with its name.
pub type Scenario<T> = (&'static str, fn(&T));

/// A repository that is a Bazel workspace. It downloads nothing, and its server ends with it.
///
/// Its `lib` rule drops the lines that start with `#`, so such an edit leaves the output as it was.
/// Each `lib` and `script_test` notes in the journal that it ran, as `build LABEL` or `test LABEL`.
#[derive(Debug)]
pub struct BazelRepo {
    repo: Repo,
    launcher: PathBuf,
}

impl BazelRepo {
    /// An empty workspace for this version of Bazel, on the branch `main`.
    pub fn new(version: &str) -> Self {
        let sandbox = Arc::new(Sandbox::new());
        let repo = Repo::init(sandbox.path("repo"), sandbox.clone());
        let launcher = offline::install(&sandbox, &tool(&format!("bazel-{version}")), version);
        let journal = journal::path(&sandbox).display().to_string();
        repo.write("rules.bzl", include_str!("rules.bzl").replace("{journal}", &journal));
        repo.write("MODULE.bazel", "bazel_dep(name = \"platforms\", version = \"1.0.0\")\n");
        repo.write("BUILD", "");
        repo.write(".gitignore", "/bazel-*\n");
        // A sandbox would keep actions from the journal.
        repo.write(".bazelrc", "build --spawn_strategy=local\n");
        Self { repo, launcher }
    }

    /// The program that stands for `bazel`.
    pub fn launcher(&self) -> &Path {
        &self.launcher
    }

    /// Runs Bazel.
    pub fn bazel(&self, args: impl Args) -> Run {
        Run::of(self.command(&self.launcher).args(args.words()))
    }

    /// Writes a package's BUILD file, with the fixture's rules loaded.
    pub fn package(&self, folder: &str, rules: &str) {
        let visibility = "package(default_visibility = [\"//visibility:public\"])\n";
        self.write(format!("{folder}/BUILD"), format!("{LOAD}{visibility}{rules}\n"));
    }

    /// Empties the journal, and returns the labels of the tests that ran, each once.
    pub fn take_tests_run(&self) -> Vec<String> {
        let entries = self.take_journal();
        let mut labels: Vec<_> =
            entries.iter().filter_map(|entry| Some(entry.strip_prefix("test ")?.into())).collect();
        labels.dedup();
        labels
    }

    /// Adds a version of a module to the local registry. Its one package has `rules`.
    pub fn publish_module(&self, name: &str, version: &str, rules: &str, files: &[(&str, &str)]) {
        let entry =
            self.at(self.sandbox.path(&format!("{}/modules/{name}/{version}", offline::REGISTRY)));
        let module = format!("module(name = {name:?}, version = {version:?})\n");
        let source = serde_json::json!({"type": "local_path", "path": entry.path("files")});
        entry.write("source.json", source.to_string());
        entry.write("MODULE.bazel", &module);
        for (path, content) in [("MODULE.bazel", &*module), ("BUILD", rules)].iter().chain(files) {
            entry.write(format!("files/{path}"), content);
        }
    }

    /// Runs `bazel test //...`, and returns the tests that it executed or could not analyse.
    pub fn tests_rerun(&self, flags: &str) -> BTreeSet<String> {
        self.take_journal();
        let run = self.bazel(format!("test //... --keep_going --build_tests_only {flags}"));
        assert!(matches!(run.code, Some(0 | 1 | 3)), "bad fixture\n{run}");
        let broken = run.stderr.split("while analyzing target '").skip(1);
        let broken = broken.filter_map(|rest| Some(rest.split_once('\'')?.0.to_owned()));
        broken.chain(self.take_tests_run()).collect()
    }

    /// Plays scenarios one after another, since a server for each would take far longer. Each starts
    /// from the repository as it is now and an empty journal, whatever the one before left behind.
    pub fn play<T>(&self, stage: &T, scenarios: &[Scenario<T>]) {
        let checkpoint = Checkpoint::of(self);
        let mut playlist = Playlist::from_environment();
        for (name, scenario) in scenarios {
            playlist.play(name, || {
                checkpoint.restore(self);
                self.take_journal();
                scenario(stage);
            });
        }
        playlist.assert_passed();
    }
}

/// Names the functions for [`BazelRepo::play`].
#[macro_export]
macro_rules! scenarios {
    ($($function:path),* $(,)?) => { &[$((stringify!($function), $function)),*] };
}

impl Deref for BazelRepo {
    type Target = Repo;

    fn deref(&self) -> &Repo {
        &self.repo
    }
}

impl Drop for BazelRepo {
    fn drop(&mut self) {
        let _ = self.command(&self.launcher).arg("shutdown").output();
        // Bazel leaves folders that their owner cannot write to, and so cannot empty.
        let outputs = self.sandbox.path(offline::OUTPUTS);
        let _ = self.command("chmod").args(["-R", "u+w"]).arg(&outputs).output();
        let _ = fs::remove_dir_all(outputs);
    }
}
