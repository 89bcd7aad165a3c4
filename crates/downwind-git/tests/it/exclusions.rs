use downwind_engine::repository::Repository;
use downwind_schema::path::RepoPath;

use crate::repo::{Repo, changes, paths};

#[test]
fn only_untracked_files_are_left_out() {
    let repo = Repo::with(&["out/tracked", "old/Cargo.lock"]);
    let excluded = ["out/x", "a*[b] /x", "Cargo.lock", "a/Cargo.lock"];
    let caches = ["cache/CACHEDIR.TAG", "cache/x", "a/cache/CACHEDIR.TAG", "a/cache/deep/x"];
    let kept = ["a/cache2/x", "a/out/x", "axb /x", "old/Cargo.lock", "out/tracked", "outer/x"];
    for file in excluded.iter().chain(&caches).chain(&kept) {
        repo.write(file, "edited");
    }
    let folders = ["out", "a*[b] "].map(RepoPath::new).to_vec();
    let git = repo.open().without_untracked(folders, vec!["Cargo.lock".into()]);
    assert_eq!(paths(&git.head(None).unwrap().tree), kept);
    assert_eq!(changes(&git, "HEAD").len(), kept.len());
    assert_eq!(repo.changes().len(), excluded.len() + caches.len() + kept.len());
}

#[test]
fn a_tracked_cache_tag_and_the_root_hide_nothing() {
    let repo = Repo::with(&["fixture/CACHEDIR.TAG"]);
    repo.write("fixture/new", "");
    repo.write("CACHEDIR.TAG", "");
    let git = repo.open().without_untracked(vec![RepoPath::root()], Vec::new());
    assert_eq!(changes(&git, "HEAD"), ["Added CACHEDIR.TAG", "Added fixture/new"]);
}

#[test]
fn files_are_found_by_name() {
    let repo = Repo::with(&["b/Cargo.toml", "b/NotCargo.toml"]);
    for file in ["a/Cargo.toml", "target/CACHEDIR.TAG", "target/package/Cargo.toml"] {
        repo.write(file, "");
    }
    let git = repo.open().without_untracked(Vec::new(), Vec::new());
    let expected = ["a/Cargo.toml", "b/Cargo.toml"].map(RepoPath::new);
    assert_eq!(git.files_named("Cargo.toml").unwrap(), expected);
}
