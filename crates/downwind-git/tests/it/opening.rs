use std::ffi::OsStr;

use downwind_engine::failure::FailureKind;
use downwind_engine::repository::Repository;
use downwind_git::Git;

use crate::repo::{Repo, paths, rerun_with};

#[test]
fn any_subfolder_opens_the_whole_checkout() {
    let repo = Repo::with(&["a/b/c", "top"]);
    let git = Git::open(&repo.path("a/b")).unwrap();
    assert_eq!(git.root(), repo.root);
    assert_eq!(git.checked_out(), Some(repo.id("HEAD")));
    assert_eq!(git.branch().as_deref(), Some("main"));
    assert_eq!(paths(&git.head(None).unwrap().tree), ["a/b/c", "top"]);
}

#[test]
fn a_repository_with_no_commits_has_files_but_no_base() {
    let repo = Repo::empty(&[]);
    repo.write("new", "");
    let git = repo.open();
    assert_eq!(git.checked_out(), None);
    for _ in 0..2 {
        assert_eq!(paths(&git.head(None).unwrap().tree), ["new"]);
    }
    assert_eq!(git.base(None, None).unwrap_err().kind, FailureKind::Unavailable);
}

#[test]
fn a_linked_worktree_has_its_own_files_and_shares_the_git_folder() {
    let repo = Repo::with(&["a"]);
    repo.git(&["worktree", "add", "--detach", "../odd\n/name"]);
    let linked = repo.sibling("odd\n/name");
    linked.write("a", "edited");
    assert_eq!(linked.open().root(), linked.root);
    assert_eq!(linked.open().common_dir(), repo.open().common_dir());
    assert_eq!(linked.open().branch(), None);
    assert_eq!(linked.changes(), ["Modified a"]);
    assert!(repo.changes().is_empty());
}

#[test]
fn a_folder_with_no_checkout_is_a_usage_error() {
    let bare = Repo::empty(&["--bare"]);
    for folder in [bare.root.clone(), bare.path("absent")] {
        assert_eq!(Git::open(&folder).err().unwrap().kind, FailureKind::Usage);
    }
}

#[test]
fn a_missing_git_is_a_usage_error() {
    let empty = tempfile::tempdir().unwrap();
    if rerun_with(&[("PATH", empty.path().as_os_str())]) {
        let error = Git::open(empty.path()).err().unwrap();
        assert_eq!((error.kind, &*error.cause), (FailureKind::Usage, "git was not found"));
    }
}

#[test]
fn the_environment_of_a_hook_changes_nothing() {
    let hook = [("GIT_DIR", ".git"), ("GIT_INDEX_FILE", ".git/index"), ("GIT_WORK_TREE", ".")];
    if rerun_with(&hook.map(|(name, value)| (name, OsStr::new(value)))) {
        let repo = Repo::with(&["a/b"]);
        let library = Repo::with(&["lib"]);
        repo.git(&["submodule", "add", &library.url(), "sub"]);
        repo.commit();
        repo.write("sub/lib", "edited");
        let git = Git::open(&repo.path("a")).unwrap();
        assert_eq!(crate::repo::changes(&git, "HEAD"), ["Modified sub/lib"]);
    }
}
