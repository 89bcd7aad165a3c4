//! Third-party crates, and lockfiles in every state.

use downwind_testkit::{Crate, Dep, Lockfile, Repo, Workspace};

use crate::fixtures::{A_LIB, A_MANIFEST, chain, chain_from, table};

/// `a` has `dep`. In the registry `branch` depends on `leaf`, and `other` uses `steady`.
fn using(dep: Dep) -> Workspace {
    chain_from(Crate::lib("a").dep(dep))
        .with(Crate::lib("other").dep(Dep::registry("steady", "1")))
        .published(Crate::lib("leaf").feature("extra", &[]))
        .published(Crate::lib("branch").dep(Dep::registry("leaf", "1")))
        .published(Crate::lib("steady"))
}

fn leaf() -> Dep {
    Dep::registry("leaf", "1")
}

fn bump_leaf(repo: &Repo) {
    repo.publish(&Crate::lib("leaf").version("1.1.0"));
    repo.update_lockfile("leaf@1.0.0");
}

fn lockfile_bump(dep: Dep, expected: &[&str]) {
    let repo = using(dep).build();
    bump_leaf(&repo);
    assert_eq!(repo.git("diff --name-only"), "Cargo.lock");
    repo.affected().assert_mapped(expected);
}

table!(lockfile_bump {
    lockfile_bump_selects_the_users_and_their_dependents: leaf(), &["a", "b"];
    bump_of_an_indirect_dependency: Dep::registry("branch", "1"), &["a", "b"];
    bump_of_a_renamed_dependency: leaf().renamed("alias"), &["a", "b"];
    bump_of_a_build_dependency: leaf().build(), &["a", "b"];
    bump_of_a_platform_dependency: leaf().platform("cfg(unix)"), &["a", "b"];
    bump_of_a_dev_dependency_does_not_spread: leaf().dev(), &["a"];
});

#[test]
fn bump_of_one_major_version_leaves_the_users_of_another() {
    let repo = using(leaf())
        .published(Crate::lib("leaf").version("2.0.0"))
        .with(Crate::lib("other").dep(Dep::registry("leaf", "2")))
        .build();
    bump_leaf(&repo);
    repo.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn comment_in_the_lockfile_selects_nothing() {
    let repo = using(leaf()).build();
    repo.append("Cargo.lock", "# A comment.");
    repo.affected().assert_mapped(&[]);
}

fn with_git_dependency() -> (Repo, Repo) {
    let repo = chain().build();
    let upstream = repo.upstream(&Crate::lib("remote"));
    repo.append(A_MANIFEST, &format!("[dependencies]\nremote = {{ git = '{}' }}", upstream.url()));
    repo.update_lockfile("--workspace");
    repo.commit_to_base();
    repo.verify_passing();
    (repo, upstream)
}

#[test]
fn git_dependency_moved_at_the_same_version_selects_its_users() {
    let (repo, upstream) = with_git_dependency();
    upstream.edit("src/lib.rs");
    upstream.commit();
    repo.update_lockfile("remote");
    assert_eq!(repo.git("diff --name-only"), "Cargo.lock");
    repo.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn source_change_needs_no_git_dependency_on_disk() {
    let (repo, _) = with_git_dependency();
    repo.edit(A_LIB);
    repo.with_env("CARGO_HOME", repo.scratch_folder()).affected().assert_mapped(&["a", "b"]);
}

fn source_change_needs_no_downloads(lockfile: Lockfile) {
    let repo = using(leaf()).lockfile(lockfile).build();
    repo.edit(A_LIB);
    repo.with_env("CARGO_HOME", repo.scratch_folder()).affected().assert_mapped(&["a", "b"]);
    assert_eq!(repo.path("Cargo.lock").exists(), lockfile != Lockfile::Absent);
}

table!(source_change_needs_no_downloads {
    source_change_with_a_tracked_lockfile: Lockfile::Tracked;
    source_change_with_an_ignored_lockfile: Lockfile::Ignored;
    source_change_with_an_untracked_lockfile: Lockfile::Untracked;
    source_change_with_no_lockfile: Lockfile::Absent;
});

fn manifest_change_is_mapped(lockfile: Lockfile) {
    let repo = using(leaf()).lockfile(lockfile).build();
    repo.publish(&Crate::lib("leaf").version("2.0.0"));
    let before = std::fs::read(repo.path("Cargo.lock")).ok();
    repo.replace(A_MANIFEST, "version = \"1\"", "version = \"2\"");
    repo.affected().assert_mapped(&["a", "b"]);
    assert_eq!(std::fs::read(repo.path("Cargo.lock")).ok(), before);
}

table!(manifest_change_is_mapped {
    manifest_change_that_leaves_the_lockfile_stale: Lockfile::Tracked;
    manifest_change_with_an_ignored_lockfile: Lockfile::Ignored;
    manifest_change_with_no_lockfile: Lockfile::Absent;
});

#[test]
fn edge_that_a_stale_lockfile_lacks_is_followed() {
    let repo = chain().build();
    repo.append("crates/other/Cargo.toml", "[dependencies]\na = { path = '../a' }");
    repo.commit_to_base();
    repo.edit(A_LIB);
    repo.affected().assert_mapped(&["a", "b", "other"]);
}

#[test]
fn ignored_lockfile_is_said_to_be_uncovered() {
    let repo = using(leaf()).lockfile(Lockfile::Ignored).build();
    repo.edit(A_LIB);
    let selection = repo.affected();
    assert!(selection.notes.iter().any(|note| note.contains("Cargo.lock")), "{selection}");
}

#[test]
fn deleted_lockfile_selects_the_users_of_third_party_crates() {
    let repo = using(leaf()).build();
    repo.publish(&Crate::lib("leaf").version("1.1.0"));
    repo.remove("Cargo.lock");
    repo.affected().assert_includes(&["a", "b"]);
}

#[test]
fn lockfile_with_conflict_markers_at_the_base_selects_everything() {
    let repo = using(leaf()).build();
    let intact = repo.read("Cargo.lock");
    repo.append("Cargo.lock", "<<<<<<< HEAD");
    repo.commit_to_base();
    repo.write("Cargo.lock", intact);
    repo.affected().assert_everything();
}

#[test]
fn features_that_cannot_be_resolved_broaden() {
    let repo = using(leaf()).build();
    repo.replace(A_MANIFEST, "version = \"1\"", "version = \"1\", features = [\"extra\"]");
    repo.remove_registry();
    repo.affected().assert_broadened("resolution");
}
