use downwind_core::repo::Mode;
use downwind_engine::repository::Repository;
use downwind_schema::path::RepoPath;

use crate::repo::{Repo, changes, entry, paths, texts};

/// A repository with the submodule `sub`, which has the submodule `deep`.
fn nested() -> Repo {
    let repo = Repo::with(&["top"]);
    let middle = Repo::with(&["lib"]);
    let inner = Repo::with(&["leaf"]);
    middle.git(&["submodule", "add", &inner.url(), "deep"]);
    middle.commit();
    repo.git(&["submodule", "add", &middle.url(), "sub"]);
    repo.git(&["submodule", "update", "--init", "--recursive"]);
    repo.git(&["config", "submodule.sub.ignore", "all"]);
    repo.git(&["config", "submodule.recurse", "true"]);
    repo.commit();
    repo
}

#[test]
fn edits_inside_submodules_are_listed_and_read() {
    let repo = nested();
    assert!(repo.changes().is_empty());
    repo.write("sub/deep/leaf", "edited");
    repo.write("sub/new", "new");
    repo.write("sub/out/x", "");
    repo.remove("sub/lib");
    let git = repo.open().without_untracked(vec![RepoPath::new("sub/out")], Vec::new());
    assert_eq!(
        changes(&git, "HEAD"),
        ["Modified sub/deep/leaf", "Removed sub/lib", "Added sub/new"]
    );
    assert_eq!(texts(&git, &git.head(Some("HEAD")).unwrap().tree)[2..], ["leaf", "lib", "top"]);
    assert_eq!(texts(&git, &git.head(None).unwrap().tree)[2..], ["edited", "new", "top"]);
}

#[test]
fn a_bump_shows_the_commit_that_is_checked_out() {
    let repo = nested();
    let bumped = repo.sibling("repo/sub").commits("lib", 1);
    assert_eq!(repo.changes(), ["Modified sub", "Modified sub/lib"]);
    assert_eq!(entry(&repo.open().head(None).unwrap().tree, "sub").id, bumped);
}

#[test]
fn an_uninitialised_submodule_is_just_its_commit() {
    let origin = nested();
    let repo = origin.clone_with(&[]);
    assert_eq!(paths(&repo.open().head(None).unwrap().tree), [".gitmodules", "sub", "top"]);
    assert!(repo.changes().is_empty());
    repo.remove("sub");
    assert!(repo.changes().is_empty());
    repo.write("sub", "now a file");
    assert_eq!(entry(&repo.open().head(None).unwrap().tree, "sub").mode, Mode::File);
}

#[test]
fn a_commit_that_the_submodule_lacks_is_just_its_id() {
    let repo = nested();
    repo.git(&["update-index", "--cacheinfo", &format!("160000,{},sub", "1".repeat(40))]);
    repo.git(&["commit", "-m", "bump"]);
    assert_eq!(paths(&repo.open().head(Some("HEAD")).unwrap().tree), [".gitmodules", "sub", "top"]);
    assert!(repo.changes().contains(&"Modified sub".to_owned()));
}

#[test]
fn a_folder_that_became_a_submodule_is_read_from_the_outer_repository() {
    let repo = Repo::with(&["sub/old"]);
    let library = Repo::with(&["lib"]);
    repo.git(&["rm", "-r", "sub"]);
    repo.git(&["submodule", "add", &library.url(), "sub"]);
    let git = repo.open();
    git.head(None).unwrap();
    assert_eq!(texts(&git, &git.head(Some("HEAD")).unwrap().tree), ["sub/old"]);
}

#[test]
fn the_files_of_untracked_repositories_are_listed() {
    let repo = Repo::with(&["was-file"]);
    repo.remove("was-file");
    for folder in ["unborn", "was-file"] {
        repo.git(&["init", folder]);
        repo.write(format!("{folder}/x"), "");
    }
    repo.sibling("repo/was-file").commit();
    assert_eq!(repo.changes(), ["Added unborn/x", "Modified was-file", "Added was-file/x"]);
}

#[test]
fn a_broken_submodule_is_an_error() {
    let repo = nested();
    repo.remove(".git/modules");
    assert!(repo.open().head(None).is_err());
    assert!(repo.open().head(Some("HEAD")).unwrap_err().cause.contains("at sub cannot be opened"));
}
