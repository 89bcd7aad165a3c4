//! Runs a job's script in a real shell and a real clone, with stand-ins for the programs it calls.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

/// Notes each call and what git then calls untracked, and writes the files that downwind would.
const DOWNWIND: &str = r#"#!/bin/sh
echo "$*" >> "$ROOT/calls"
[ "$1" = store ] || git status --porcelain >> "$ROOT/untracked"
printf %s "${DOWNWIND_STORE:-}|${DOWNWIND_AWS_SECRET_ACCESS_KEY:-}" > "$ROOT/store"
verb=$1
while [ $# -gt 0 ]; do
    case $1 in
        --plan) plan=$2 ;; --shard) shard=$2 ;; --results) results=$2 ;;
        --junit) echo junit > "$2" ;; --summary) echo summary >> "$2" ;;
    esac
    shift
done
case $verb in
    plan) mkdir -p "$(dirname "$plan")"; echo plan > "$plan"; echo 'the $pipeline' ;;
    test) [ -f "$plan" ] || exit 9; mkdir -p "$results"; echo result > "$results/shard-$shard.json" ;;
    gate) [ -f "$plan" ] || exit 9; ls "$results" > "$ROOT/gated" 2> /dev/null ;;
esac
exit "${EXIT:-0}"
"#;

/// Keeps artifacts in a folder. Like the agent, it fails a download that matches nothing.
const AGENT: &str = r#"#!/bin/sh
set -e
case "$1 $2" in
    "artifact upload") to=$ROOT/artifacts ;;
    "artifact download") to=$4; cd "$ROOT/artifacts" ;;
    "pipeline upload") test -f "$ROOT/artifacts/downwind-plan.json"; exec cat > "$ROOT/uploaded" ;;
    "secret get") exec echo "secret $3" ;;
    annotate*) echo "$*" > "$ROOT/annotation"; exec cat >> "$ROOT/annotation" ;;
esac
IFS=
for file in $3; do mkdir -p "$to/$(dirname "$file")"; cp "$file" "$to/$file"; done
"#;

pub struct Runner(TempDir);

impl Runner {
    /// The checkout is detached, and has not fetched the remote's branch `release/1`.
    pub fn new() -> Self {
        let runner = Self(tempfile::tempdir().unwrap());
        for (name, script) in [("bin/downwind", DOWNWIND), ("bin/buildkite-agent", AGENT)] {
            downwind_testkit::write_program(&runner.path(name), script);
        }
        for folder in ["checkout", "artifacts", "tmp"] {
            fs::create_dir(runner.path(folder)).unwrap();
        }
        let setup = "git init -q -b main ../remote
            git -C ../remote -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a
            git clone -q ../remote .
            git checkout -q --detach
            echo .buildkite > .git/info/exclude
            git -C ../remote branch release/1";
        assert_eq!(runner.run(setup, &[]), 0);
        runner
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap_or(Path::new("."))).unwrap();
        fs::write(path, content).unwrap();
    }

    /// The file's content, if there is such a file. It is then removed.
    pub fn take(&self, name: &str) -> Option<String> {
        let content = fs::read_to_string(self.path(name)).ok()?;
        fs::remove_file(self.path(name)).unwrap();
        Some(content)
    }

    /// The exit code. All three systems stop a script at its first failure.
    pub fn run(&self, script: &str, variables: &[(&str, &str)]) -> i32 {
        let search_path = format!("{}:{}", self.path("bin").display(), env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-e", "-c", script]).current_dir(self.path("checkout")).env_clear();
        shell.env("PATH", search_path).env("ROOT", self.0.path()).env("HOME", self.0.path());
        shell.env("TMPDIR", self.path("tmp")).env("RUNNER_TEMP", self.path("tmp"));
        shell
            .env("GITHUB_OUTPUT", self.path("output"))
            .env("GITHUB_STEP_SUMMARY", self.path("summary"));
        shell.envs(variables.iter().copied()).status().unwrap().code().unwrap()
    }

    /// Checks that downwind saw none of the job's files as a change, and that no scratch is left.
    pub fn assert_tidy(&self) {
        assert_eq!(self.take("untracked").as_deref(), Some(""));
        assert_eq!(fs::read_dir(self.path("tmp")).unwrap().count(), 0);
    }
}
