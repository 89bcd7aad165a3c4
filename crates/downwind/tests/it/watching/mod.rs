//! A check is skipped only on a watched pass whose inputs are all the same now.

mod builds;
mod discovery;
mod downloads;
mod filtersets;
mod holes;
mod machine;
mod programs;
mod reads;
mod repository;
mod shared_files;
mod unwatched;
mod variables;
mod warm_folder;
mod writes;

use downwind_testkit::{Crate, Repo, Workspace, journal_entry};

use crate::fixtures::trusting;

/// A library with no test of its own but `body`, which notes `NAME` in the journal first.
fn testing(name: &str, body: &str) -> Crate {
    let body = format!(
        "#[allow(unused_imports)] use std::{{env, fs, path::*, process::Command}};\n{}\n{body}",
        journal_entry(name)
    );
    untested(name).test(&body)
}

fn untested(name: &str) -> Crate {
    Crate::lib(name).manifest("[lib]\ndoctest = false\ntest = false")
}

/// The caller's crates beside `other`, with `data/value` holding `1`. Nothing has run yet.
fn workspace(crates: impl IntoIterator<Item = Crate>) -> Workspace {
    let start = Workspace::new().with(testing("other", "")).file("data/value", "1");
    trusting(crates.into_iter().fold(start, Workspace::with), "")
}

/// The same, after a full pass that a second run has then skipped on.
#[track_caller]
fn passed(crates: impl IntoIterator<Item = Crate>) -> Repo {
    let repo = workspace(crates).build();
    pass(&repo);
    repo
}

#[track_caller]
fn pass(repo: &Repo) {
    repo.test().assert_code(0);
    repo.test().assert_code(0).assert_journal(&[]);
}

/// Asserts that the test of `a` alone runs, and fails.
#[track_caller]
fn assert_caught(repo: &Repo) {
    repo.test().assert_code(1).assert_journal(&["a"]);
}
