use downwind_core::repo::ObjectId;
use downwind_engine::failure::FailureKind;
use downwind_engine::repository::Repository;

use crate::repo::Repo;

/// `topic` is checked out, and `main` has moved on since the fork, which is returned.
fn forked(commits_on_main: usize) -> (Repo, ObjectId) {
    let origin = Repo::with(&["a"]);
    let fork = origin.commits("a", 2);
    origin.git(&["branch", "topic"]);
    origin.commits("on-main", commits_on_main);
    origin.git(&["checkout", "topic"]);
    origin.commits("on-topic", 3);
    (origin, fork)
}

#[test]
fn deepening_finds_the_base_and_moves_no_ref() {
    let (origin, fork) = forked(40);
    let repo = origin.clone_with(&["--depth=1", "--no-single-branch"]);
    repo.commits("not-pushed", 1);
    origin.commits("later", 1);
    origin.git(&["tag", "v1", "main~3"]);
    repo.git(&["tag", "local"]);
    repo.git(&["config", "fetch.prune", "true"]);
    repo.git(&["config", "fetch.pruneTags", "true"]);
    let refs = repo.git(&["for-each-ref"]);

    let base = repo.open().base(Some("main"), None).unwrap();
    assert_eq!((base.revision.commit, base.deepened), (Some(fork), true));
    assert_eq!(repo.git(&["for-each-ref"]), refs);
    assert!(!repo.path(".git/FETCH_HEAD").exists());
    assert!(!repo.open().base(Some("main"), None).unwrap().deepened);
}

#[test]
fn an_ancestor_of_a_single_commit_is_fetched_by_name_or_id() {
    for by_id in [false, true] {
        let (origin, _) = forked(1);
        let parent = origin.id("HEAD~1");
        let name = if by_id { parent.to_string() } else { "HEAD~1".to_owned() };
        let repo = origin.clone_with(&["--depth=1", "--filter=blob:none"]);
        let base = repo.open().base(Some(&name), None).unwrap();
        assert_eq!((base.revision.commit, base.deepened), (Some(parent), true));
    }
}

#[test]
fn a_merge_base_that_the_cut_makes_too_early_is_not_believed() {
    let origin = Repo::with(&["a"]);
    let early = origin.commits("a", 1);
    let fork = origin.commits("a", 2);
    // Each branch reaches `early` in two steps through a merge, and the fork only the long way.
    for branch in ["left", "right"] {
        origin.git(&["checkout", "--detach", &early.to_string()]);
        let side = origin.commits(&format!("{branch}-side"), 1);
        origin.git(&["checkout", "-b", branch, &fork.to_string()]);
        origin.commits(branch, 5);
        origin.git(&["merge", "-m", "merge", &side.to_string()]);
    }
    origin.git(&["branch", "-D", "main"]);
    let repo = origin.clone_with(&["--depth=3", "--no-single-branch"]);
    assert_eq!(repo.git(&["merge-base", "HEAD", "origin/left"]), early.to_string());
    assert_eq!(repo.open().base(Some("left"), None).unwrap().revision.commit, Some(fork));
}

#[test]
fn a_history_that_is_long_enough_needs_no_remote() {
    let (origin, fork) = forked(3);
    let repo = origin.clone_with(&["--depth=4", "--no-single-branch"]);
    origin.remove(".git");
    let base = repo.open().base(Some("main"), None).unwrap();
    assert_eq!((base.revision.commit, base.deepened), (Some(fork), false));
}

#[test]
fn a_remote_that_is_gone_makes_the_base_unavailable() {
    let (origin, _) = forked(3);
    let repo = origin.clone_with(&["--depth=1", "--no-single-branch"]);
    origin.remove(".git");
    let error = repo.open().base(Some("main"), None).unwrap_err();
    assert_eq!(error.kind, FailureKind::Unavailable);
    assert!(error.cause.contains("fetching more from origin failed"), "{error}");
    assert!(error.fix.contains("--unshallow"));
}

#[test]
fn a_base_that_no_depth_brings_is_unavailable() {
    let (origin, _) = forked(1);
    let repo = origin.clone_with(&["--depth=1", "--filter=blob:none"]);
    for name in ["main", &"1".repeat(40), "HEAD~100"] {
        let error = repo.open().base(Some(name), None).unwrap_err();
        assert!(error.cause.contains("names no commit in this clone"), "{error}");
    }
}

#[test]
fn deepening_takes_no_history_from_other_branches() {
    for depth_of_main in ["40", "100"] {
        let origin = Repo::with(&["a"]);
        let fork = origin.commits("a", 45);
        let repo = origin.clone_with(&["--depth", depth_of_main]);
        origin.git(&["checkout", "-b", "topic"]);
        origin.commits("on-topic", 3);
        repo.git(&["fetch", "--depth=1", "origin", "topic:topic"]);
        let before = repo.git(&["rev-list", "main"]);

        let base = repo.open().base(Some("main"), Some("topic")).unwrap();
        assert_eq!((base.revision.commit, base.deepened), (Some(fork), true));
        assert!(repo.git(&["rev-list", "main"]).starts_with(&before));
        repo.git(&["fsck"]);
    }
}
