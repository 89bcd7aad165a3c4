//! A run compiles no more than Cargo would, and less where only the times of files have changed.

mod fresh_times;
mod order;
mod subsets;
mod trimming;

use std::fs::File;
use std::time::SystemTime;

use downwind_testkit::{Repo, Run, Workspace};

use crate::fixtures::trusting;

/// With no gates, and a Cargo that names each call of rustc.
fn counting(workspace: Workspace) -> Repo {
    trusting(workspace, "[gates]\nmax = 0").build().with_env("CARGO_TERM_VERBOSE", "true")
}

/// The calls of rustc, sorted: the name of each crate, with ` tests` after it if it is built as a test.
fn compiled(run: &Run) -> Vec<String> {
    let calls = run
        .stderr
        .lines()
        .filter(|line| line.trim_start().starts_with("Running `") && line.contains(" --emit="));
    let name = |call: &str| {
        let name = call.split("--crate-name ").nth(1).unwrap().split(' ').next().unwrap();
        if call.contains(" --test ") { format!("{name} tests") } else { name.to_owned() }
    };
    let mut names: Vec<String> = calls.map(name).collect();
    names.sort();
    names
}

/// Runs `downwind test`, which must pass, and gives what it has compiled.
#[track_caller]
fn compiled_by_test(repo: &Repo) -> Vec<String> {
    compiled(&repo.test().assert_code(0).run)
}

#[track_caller]
fn compiled_by_cargo(repo: &Repo) -> Vec<String> {
    compiled(repo.cargo("test --workspace --no-run").assert_success())
}

/// Gives every tracked file a new time, as a fresh checkout does.
fn renew_sources(repo: &Repo) {
    for path in repo.git("ls-files").lines() {
        File::open(repo.path(path)).unwrap().set_modified(SystemTime::now()).unwrap();
    }
}

const NOTHING: [&str; 0] = [];
