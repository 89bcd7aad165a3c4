//! git's own state, and files that are not on disk as git has them.

use downwind_testkit::Repo;

use super::{assert_caught, pass, passed, testing, workspace};
use crate::fixtures::table;

/// The test asserts that git's answer lacks the word `new`.
fn counts(arguments: &str, unrelated: fn(&Repo), change: fn(&Repo)) {
    let body = format!(
        r#"let answer = Command::new("git").current_dir("../..").args({arguments:?}.split(' ')).output().unwrap();
        assert!(!String::from_utf8(answer.stdout).unwrap().contains("new"));"#
    );
    let repo = passed([testing("a", &body)]);
    unrelated(&repo);
    repo.test().assert_code(0).assert_journal(&[]);
    change(&repo);
    assert_caught(&repo);
}

table!(counts {
    the_index: "ls-files", |repo| drop(repo.commit()), |repo| { repo.write("new", ""); repo.git("add new"); };
    the_commit: "log -1 --format=%s", |repo| drop(repo.git("branch -m renamed")), |repo| drop(repo.git("commit --allow-empty -m new"));
    a_tag: "describe --tags --always", |repo| repo.write("README.md", ""), |repo| drop(repo.git("tag new"));
    the_branch: "symbolic-ref HEAD", |repo| repo.write("README.md", ""), |repo| drop(repo.git("switch -c new"));
});

#[test]
fn asking_git_for_the_root_ties_a_test_to_no_commit() {
    let repo = passed([testing(
        "a",
        r#"Command::new("git").args(["rev-parse", "--show-toplevel"]).output().unwrap();"#,
    )]);
    repo.write("README.md", "");
    repo.commit();
    repo.test().assert_code(0).assert_journal(&[]);
}

#[test]
fn converted_line_ends_count_although_git_sees_no_change() {
    let reads = r#"assert_eq!(fs::read("../../data/text").unwrap(), b"1\n");"#;
    let repo = workspace([testing("a", reads)])
        .file("data/text", "1\n")
        .file(".gitattributes", "text text\n")
        .build();
    pass(&repo);
    repo.write("data/text", "1\r\n");
    repo.git("add --all");
    assert_eq!(repo.git("status --short"), "");
    assert_caught(&repo);
}

#[test]
fn asking_whether_there_is_a_repository_ties_a_test_to_no_clone() {
    let body = r#"assert!(Path::new("../../.git/HEAD").exists()); Command::new("git").args(["rev-parse", "HEAD"]).output().unwrap();"#;
    let repo = passed([testing("a", body)]);
    repo.git("config http.extraheader token");
    repo.test().assert_code(0).assert_journal(&[]);
}

#[test]
fn a_test_that_looks_into_the_git_folder_runs_again_in_a_linked_worktree() {
    let repo =
        super::passed([super::testing("a", r#"assert!(Path::new("../../.git").is_dir());"#)]);
    repo.worktree().test().assert_code(1).assert_result("a", "failed");
}

#[test]
fn a_ref_that_is_read_as_a_file_counts_as_one() {
    let repo = passed([testing("a", r#"fs::read("../../.git/refs/heads/main").unwrap();"#)]);
    repo.git("pack-refs --all");
    assert_caught(&repo);
}

#[test]
fn an_object_that_is_named_by_its_hash_counts_by_the_refs() {
    let body = r#"let name = env::var("OBJECT").unwrap();
        assert!(Command::new("git").args(["show", &name]).status().unwrap().success());"#;
    let repo = workspace([testing("a", body)]).build();
    let commit = repo.git("commit-tree -m aside HEAD^{tree}");
    repo.git(format!("branch aside {commit}"));
    let repo = repo.with_env("OBJECT", commit);
    pass(&repo);
    repo.git("branch -D aside");
    repo.git("reflog expire --expire=now --all");
    repo.git("prune");
    assert_caught(&repo);
}

#[test]
fn a_status_that_shows_the_branch_depends_on_it() {
    for arguments in ["status --porcelain -zb", "-c status.branch=true status -s"] {
        counts(arguments, |_| {}, |repo| _ = repo.git("switch --quiet --create new"));
    }
}
