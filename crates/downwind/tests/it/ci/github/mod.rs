//! The workflow that `init` writes for GitHub, played with its own scripts through a repository's life.

mod expressions;
mod forge;
mod job;
mod services;

use downwind_testkit::{Crate, Repo, Workspace};

use crate::fixtures::{A_LIB, B_LIB, OTHER_LIB, switched};
use forge::{Forge, WorkflowRun};

/// `b` depends on `a`, and `other` on a third party's crate. `main` has what `init` writes, gone live.
fn initialised() -> Repo {
    let repo = Workspace::new()
        .published(Crate::lib("third"))
        .with(switched("a"))
        .with(switched("b").dep("a"))
        .with(switched("other").manifest("[dependencies]\nthird = '1'"))
        .unverified()
        .build();
    repo.git("switch --quiet main");
    let install = format!(
        "mkdir ~/bin; ln -s '{}' ~/bin; echo ~/bin >> \"$GITHUB_PATH\"; echo Installed",
        env!("CARGO_BIN_EXE_downwind")
    );
    repo.downwind(["init", "--ci", "github", "--install", &install]).assert_success();
    repo.replace("downwind.toml", "shadow = true", "recheck_percent = 0");
    // By their times, crates would come to other shards from run to run.
    repo.replace("downwind.toml", "# group_by", "group_by");

    repo.cargo("fmt --all").assert_success();
    repo.commit();
    repo
}

/// `expected` has the crates that were compiled, and then those whose tests ran.
#[track_caller]
fn assert_work(repo: &Repo, run: &WorkflowRun, has_passed: bool, expected: [&str; 2]) {
    let tested = repo.take_journal().join(" ").replace(":unit", "");
    let compiled = run.crates_after("Compiling ").join(" ");
    assert_eq!((run.has_passed, [&*compiled, &*tested]), (has_passed, expected), "{}", run.log);
    assert!(
        !run.log.contains("warning") && !run.log.contains("differ from the plan"),
        "{}",
        run.log
    );
}

#[test]
fn the_generated_workflow_compiles_and_runs_only_what_each_event_needs() {
    let repo = initialised();
    let mut forge = Forge::new(&repo);
    let first = forge.push(&"0".repeat(40));
    assert_work(&repo, &first, true, ["a b other third", "a b other"]);
    assert_eq!(first.crates_after("Documenting "), ["a", "b", "other"]);
    assert!(first.shard_count() == 4 && first.log.matches("Installed\n").count() == 1);

    let start = repo.git("rev-parse main");
    repo.git("switch --quiet --create fix");
    repo.edit(B_LIB);
    repo.commit();
    let opened = forge.pull_request(1, "acme/app", "fix");
    assert_work(&repo, &opened, true, ["b", "b"]);
    assert!(opened.crates_after("Documenting ") == ["b"] && !opened.log.contains("Installed\n"));

    // The second push finds the first one's pass of `b`, and its shard fails by chance.
    repo.edit(OTHER_LIB);
    repo.commit();
    repo.set_switch("other", true);
    let mut pushed = forge.pull_request(1, "acme/app", "fix");
    assert_work(&repo, &pushed, false, ["other", "other"]);
    repo.set_switch("other", false);
    forge.retry(&mut pushed);
    assert_work(&repo, &pushed, true, ["", "other"]);
    assert!(!pushed.log.contains("Running the task"), "{}", pushed.log);

    // A fork skips on the passes of `main` too.
    repo.git("switch --quiet --create theirs main");
    repo.edit(A_LIB);
    repo.commit();
    assert_work(&repo, &forge.pull_request(2, "stranger/app", "theirs"), true, ["a b", "a b"]);

    // Nothing that a pull request has saved reaches `main`.
    repo.git("switch --quiet main");
    repo.git("merge --quiet --no-ff --no-edit fix");
    assert_work(&repo, &forge.push(&start), true, ["b other", "b other"]);

    let merged = repo.git("rev-parse main");
    repo.write("README.md", "Words.\n");
    repo.commit();
    let docs = forge.push(&merged);
    assert_work(&repo, &docs, true, ["", ""]);
    assert_eq!(docs.shard_count(), 0);
}
