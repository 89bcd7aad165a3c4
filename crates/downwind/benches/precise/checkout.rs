//! A scratch clone, and what downwind and nextest say about its test binaries.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use downwind_testkit::Run;
use quick_junit::{Report, TestCaseStatus};
use serde_json::Value;

pub const DOWNWIND: &str = env!("CARGO_BIN_EXE_downwind");
/// Doctests keep their source key in every mode.
const TARGETS: &str = "--tests";
const CONFIG: &str =
    "[cargo]\nrunner = \"nextest\"\n[gates]\nexclude = [\"*\"]\n[trust]\nrecheck_percent = 0\n";

/// Test binaries, by nextest's names for them.
pub type Binaries = BTreeSet<String>;

pub struct Checkout {
    pub name: String,
    pub folder: PathBuf,
    pub scratch: PathBuf,
    /// The commit that the original has checked out.
    pub tip: String,
    args: Vec<String>,
}

/// What one `downwind test` did.
#[derive(Default)]
pub struct Decided {
    pub skipped: Binaries,
    /// Those of the skipped that were built and found to be the same.
    pub identical: Binaries,
    /// Those in which a test failed.
    pub failed: Binaries,
    pub has_built: bool,
}

/// How a binary that holds tests did under plain nextest.
pub struct Truth {
    pub has_failed: bool,
    pub time: Duration,
}

impl Checkout {
    /// Only reads `original`.
    pub fn of(original: &Path, scratch: &Path, seconds: u32, args: Vec<String>) -> Self {
        let name = original.file_name().unwrap_or_default().to_string_lossy().into();
        let folder = scratch.join("clone");
        let tip = git(original, &["rev-parse", "HEAD"]);
        if !folder.exists() {
            git(original, &["clone", "--no-checkout", ".", folder.to_str().unwrap()]);
        }
        git(&folder, &["checkout", "--force", "--detach", &tip]);
        if original.join("Cargo.lock").exists() && !folder.join("Cargo.lock").exists() {
            fs::copy(original.join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
        }
        let junit = format!("junit.path = {:?}\n", scratch.join("junit.xml"));
        let limit = format!(
            "[profile.default]\nslow-timeout = {{ period = '{seconds}s', terminate-after = 1 }}\n"
        );
        fs::write(scratch.join("limit.toml"), &limit).unwrap();
        fs::write(scratch.join("nextest.toml"), limit + &junit).unwrap();
        fs::write(scratch.join("downwind.toml"), CONFIG).unwrap();
        Self { name, folder, scratch: scratch.to_owned(), tip, args }
    }

    pub fn git(&self, args: &[&str]) -> String {
        git(&self.folder, args)
    }

    /// It keeps the user's environment, for their toolchain and downloads.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env("XDG_CACHE_HOME", self.scratch.join("cache"));
        command.env("CARGO_INCREMENTAL", "0").env("DOWNWIND_STORE", self.scratch.join("store.db"));
        command
    }

    /// Adds to a call of downwind all that follows its name.
    pub fn with_args(&self, mut command: Command, args: &str, runner_args: &[&str]) -> Command {
        command.arg("--config").arg(self.scratch.join("downwind.toml"));
        command.args(args.split_whitespace()).args(["--", TARGETS]).args(runner_args);
        command.args(&self.args).arg(self.tool_config("limit.toml"));
        command
    }

    fn tool_config(&self, name: &str) -> String {
        format!("--tool-config-file=benchmark:{}", self.scratch.join(name).display())
    }

    fn downwind(&self, args: &str, runner_args: &[&str]) -> Value {
        let args = format!("{args} --format json");
        let run = Run::of(&mut self.with_args(self.command(DOWNWIND), &args, runner_args));
        fs::write(self.scratch.join("last.log"), run.to_string()).unwrap();
        run.json()
    }

    /// Empties the store, and then lets every binary pass once.
    pub fn start_at(&self, commit: &str) {
        self.git(&["checkout", "--force", "--detach", commit]);
        for name in ["store.db", "store.db-wal", "store.db-shm"] {
            let _ = fs::remove_file(self.scratch.join(name));
        }
        assert!(self.test("--all", &[]).has_built, "{commit} does not build");
    }

    /// What the default mode would run.
    pub fn overreported(&self, base: &str) -> Binaries {
        let plan = self.downwind(&format!("plan --shards 1 --base {base}"), &[]);
        let checks = list(&plan["shards"]).flat_map(|shard| list(&shard["checks"]));
        checks.filter_map(|check| binary(&check["target"], &check["suite"])).collect()
    }

    pub fn test(&self, selection: &str, runner_args: &[&str]) -> Decided {
        let document = self.downwind(&format!("test --mode precise {selection}"), runner_args);
        let mut decided = Decided { has_built: true, ..Decided::default() };
        for suite in list(&document["targets"]).flat_map(|target| list(&target["suites"])) {
            let Some(binary) = binary(&suite["id"], &suite["name"]) else {
                decided.has_built &= suite["decision"] == "skip" || suite["result"] == "passed";
                continue;
            };
            if suite["decision"] == "skip" {
                if suite.get("same_reads").is_some() {
                    decided.identical.insert(binary.clone());
                }
                decided.skipped.insert(binary);
            } else if suite.get("failed_tests").is_some() {
                decided.failed.insert(binary);
            }
        }
        decided
    }

    /// Runs these binaries, or all, without downwind.
    pub fn truth(&self, only: Option<&Binaries>) -> BTreeMap<String, Truth> {
        let mut nextest = self.command("cargo");
        nextest.args([
            "nextest",
            "run",
            "--workspace",
            "--no-fail-fast",
            "--no-tests=pass",
            TARGETS,
        ]);
        if let Some(binaries) = only {
            let names =
                binaries.iter().map(|name| format!("binary_id(/^{}$/)", name.replace('/', "\\/")));
            nextest.arg("-E").arg(names.chain(["none()".into()]).collect::<Vec<_>>().join("|"));
        }
        let junit = self.scratch.join("junit.xml");
        let _ = fs::remove_file(&junit);
        let run = Run::of(nextest.args(&self.args).arg(self.tool_config("nextest.toml")));
        let junit = fs::read_to_string(junit).unwrap_or_else(|_| panic!("no report\n{run}"));
        let truth = |suite: quick_junit::TestSuite| {
            let tests = || suite.test_cases.iter();
            let has_failed =
                tests().any(|test| matches!(test.status, TestCaseStatus::NonSuccess { .. }));
            let time = tests().filter_map(|test| test.time).sum();
            (suite.name.as_str().to_owned(), Truth { has_failed, time })
        };
        Report::deserialize_from_str(&junit).unwrap().test_suites.into_iter().map(truth).collect()
    }
}

/// Counts the skipped binaries that fail, and names each.
pub fn misses(decided: &Decided, truth: &BTreeMap<String, Truth>) -> usize {
    let missed =
        truth.iter().filter(|(name, result)| result.has_failed && decided.skipped.contains(*name));
    missed.inspect(|(name, _)| eprintln!("MISS: {name} was skipped, and fails")).count()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn binary(package: &Value, suite: &Value) -> Option<String> {
    let package = package.as_str()?;
    match suite.as_str()? {
        "build" => None,
        "lib" => Some(package.to_owned()),
        name => Some(format!("{package}::{}", name.strip_prefix("test/").unwrap_or(name))),
    }
}

fn git(folder: &Path, args: &[&str]) -> String {
    let run = Run::of(Command::new("git").current_dir(folder).args(args));
    run.assert_success().stdout.trim().into()
}
