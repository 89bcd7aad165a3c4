use downwind_engine::failure::FailureKind;
use downwind_engine::repository::{Checkout, Repository};

use crate::repo::{Repo, paths};

#[test]
fn the_base_is_the_merge_base() {
    let repo = Repo::with(&["a"]);
    let fork = repo.id("HEAD");
    repo.git(&["branch", "topic"]);
    let tip = repo.commits("on-main", 1);
    repo.git(&["tag", "-a", "-m", "release", "v1"]);
    repo.git(&["checkout", "topic"]);
    repo.commits("on-topic", 1);
    let git = repo.open();
    for name in [None, Some("main"), Some("v1"), Some("HEAD~1"), Some(&*tip.to_string())] {
        let base = git.base(name, None).unwrap();
        assert_eq!((&*base.name, base.deepened), (name.unwrap_or("main"), false));
        assert_eq!((base.revision.commit, base.revision.checkout), (Some(fork), Checkout::Absent));
        assert_eq!(paths(&base.revision.tree), ["a"]);
    }
    assert_eq!(git.base(Some("main"), Some("v1")).unwrap().revision.commit, Some(tip));
}

#[test]
fn a_name_is_tried_on_origin_only_if_it_is_unknown_here() {
    let origin = Repo::with(&["a"]);
    origin.git(&["branch", "release"]);
    origin.commits("a", 1);
    let repo = origin.clone_with(&[]);
    assert_eq!(repo.open().base(Some("release"), None).unwrap().name, "origin/release");
    repo.git(&["reset", "--hard", "HEAD~1"]);
    assert!(repo.open().base(Some("HEAD~1"), None).is_err());
}

#[test]
fn the_default_branch_is_found_in_order_of_preference() {
    let origin = Repo::with(&["a"]);
    origin.git(&["branch", "master"]);
    origin.git(&["checkout", "-b", "trunk/v2"]);
    let repo = origin.clone_with(&["--origin", "upstream"]);
    let default = || repo.open().base(None, None).map(|base| base.name);
    assert_eq!(default().unwrap(), "upstream/trunk/v2");
    repo.git(&["remote", "add", "fork", &origin.url()]);
    assert_eq!(default().unwrap_err().kind, FailureKind::Unavailable);
    for (full, name) in [
        ("refs/heads/master", "master"),
        ("refs/heads/main", "main"),
        ("refs/remotes/origin/master", "origin/master"),
        ("refs/remotes/origin/main", "origin/main"),
    ] {
        repo.git(&["update-ref", full, "HEAD"]);
        assert_eq!(default().unwrap(), name);
    }
    repo.git(&["symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/gone"]);
    assert_eq!(default().unwrap(), "origin/main");
    repo.git(&["update-ref", "refs/remotes/origin/gone", "HEAD"]);
    assert_eq!(default().unwrap(), "origin/gone");
}

#[test]
fn a_name_that_is_no_commit_is_unavailable_as_a_base_and_misuse_as_a_head() {
    let repo = Repo::with(&["a"]);
    let git = repo.open();
    let zero = "0".repeat(40);
    let absent = "1".repeat(40);
    let odd = ["--all", "", "main\nmain", "HEAD:a", "HEAD^{tree}", "@{upstream}", "main..main"];
    for name in odd.into_iter().chain(["typo", &zero, &absent]) {
        let error = git.base(Some(name), None).unwrap_err();
        assert_eq!(error.kind, FailureKind::Unavailable, "{name}");
        assert_eq!(git.head(Some(name)).unwrap_err().kind, FailureKind::Usage, "{name}");
        assert_eq!(git.base(None, Some(name)).unwrap_err().kind, FailureKind::Usage, "{name}");
    }
    assert!(git.base(Some(&zero), None).unwrap_err().cause.contains("all-zero"));
}

#[test]
fn unrelated_histories_have_no_base() {
    let repo = Repo::with(&["a"]);
    repo.git(&["checkout", "--orphan", "other"]);
    repo.commits("b", 1);
    assert!(repo.open().base(None, None).unwrap_err().cause.contains("no history in common"));
}
