//! A skipped check runs after all if the run changes what it reads.

use downwind_testkit::{Crate, Repo, Workspace};

use super::{pass, passed, testing, untested, workspace};
use crate::fixtures::trusting;

const READS_VALUE: &str = r#"assert_eq!(fs::read("../../data/value").unwrap(), b"1");"#;

/// Its script copies `source` over the tracked `data/value`.
fn generator() -> Crate {
    let script = r#"println!("cargo::rerun-if-changed=source");
        std::fs::write("../../data/value", std::fs::read("source").unwrap()).unwrap();"#;
    untested("generator").file("source", "1").build_script(script)
}

fn with_a_new_source(config: &str) -> Repo {
    let start = Workspace::new().with(testing("a", READS_VALUE)).with(generator());
    let repo = trusting(start.file("data/value", "1"), config).build();
    pass(&repo);
    repo.write("crates/generator/source", "2");
    repo
}

#[test]
fn even_if_its_unit_comes_before_that_of_the_writer() {
    let repo =
        with_a_new_source("[units.one]\ncrates = ['a']\n[units.two]\ncrates = ['generator']");
    repo.test().assert_code(1).assert_journal(&["a"]);
}

#[test]
fn a_shard_takes_on_the_readers_of_a_tracked_file_that_it_has_changed() {
    let repo = with_a_new_source("");
    let plan = repo.scratch_folder().join("plan.json");
    std::fs::write(&plan, &repo.downwind("plan --shards 1").assert_success().stdout).unwrap();
    let files = format!("--plan {} --results {}", plan.display(), repo.scratch_folder().display());
    repo.downwind(format!("test --shard 1 {files}"))
        .assert_code(1)
        .assert_stderr_has("this run has changed what they read: a");
    repo.downwind(format!("gate {files}")).assert_code(1);
}

#[test]
fn a_file_that_another_test_removes_counts() {
    let repo = workspace([testing("a", READS_VALUE), testing("b", "")])
        .file(".gitignore", "/target\n/data")
        .build();
    repo.write("data/value", "1");
    pass(&repo);
    repo.write(
        "crates/b/tests/new.rs",
        r#"#[test] fn new() { std::fs::remove_file("../../data/value").unwrap() }"#,
    );
    repo.test().assert_code(1).assert_result("a", "failed");
}

#[test]
fn a_file_that_another_test_writes_outside_the_checkout_counts() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("config");
    let repo =
        passed([testing("a", &format!("assert!(fs::read({file:?}).is_err());")), testing("b", "")]);
    repo.write(
        "crates/b/tests/new.rs",
        format!(r#"#[test] fn new() {{ std::fs::write({file:?}, "").unwrap() }}"#),
    );
    repo.test().assert_code(1).assert_result("a", "failed");
}
