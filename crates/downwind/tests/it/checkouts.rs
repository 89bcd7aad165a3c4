//! Checkouts of every shape, none of which selection may alter.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use downwind_testkit::{Crate, Dep, Lockfile, Repo, Selection, write_program};

use crate::fixtures::{A_LIB, A_MANIFEST, OTHER_LIB, chain, chain_from, table};

#[test]
fn blobless_clone_fetches_what_the_base_needs() {
    let origin = chain().build();
    origin.append(A_MANIFEST, "# A comment.");
    origin.edit(OTHER_LIB);
    origin.commit();
    origin.cloned("--filter=blob:none --branch feature").affected().assert_mapped(&["other"]);
}

#[test]
fn blobless_clone_with_no_remote_misses_nothing() {
    let origin = chain().build();
    origin.replace(A_MANIFEST, "2021", "2018");
    origin.commit();
    let clone = origin.cloned("--filter=blob:none --branch feature");
    origin.remove(".git");
    clone.affected().assert_includes(&["a", "b"]);
}

#[test]
fn sparse_checkout_sees_the_crates_that_are_not_on_disk() {
    let repo = chain().member_glob("crates/*").build();
    repo.git("sparse-checkout set crates/a");
    assert!(!repo.path("crates/b").exists());
    repo.edit(A_LIB);
    assert_eq!(repo.affected().assert_mapped(&["a", "b"]).total, 3);
}

#[test]
fn linked_worktree_has_its_own_changes() {
    let repo = chain().build();
    let worktree = repo.worktree();
    repo.edit(OTHER_LIB);
    worktree.edit(A_LIB);
    worktree.affected().assert_mapped(&["a", "b"]);
    repo.affected().assert_mapped(&["other"]);
}

#[test]
fn any_subfolder_selects_for_the_whole_workspace() {
    let repo = chain().file("docs/guide.md", "Guide\n").build();
    repo.edit(A_LIB);
    for folder in ["crates/other/src", "crates", "docs"] {
        repo.at(folder).affected().assert_mapped(&["a", "b"]).assert_input_changed("a", A_LIB, &[]);
    }
}

#[test]
fn folder_can_be_given_as_an_argument() {
    let repo = chain().build();
    repo.edit(A_LIB);
    let folder = repo.folder().to_str().unwrap();
    let outside = repo.at(repo.scratch_folder());
    let run = outside.downwind(["-C", folder, "affected", "--base", "main", "--format", "json"]);
    Selection::of(run).assert_mapped(&["a", "b"]);
}

#[test]
fn workspace_below_the_repository_root_sees_files_above_it() {
    let other = Crate::lib("other").code(r#"const _: &str = include_str!("../../../../x.txt");"#);
    let repo = chain().with(other).below("rust").file("../x.txt", "1\n").build();
    repo.edit(A_LIB);
    repo.affected().assert_mapped(&["a", "b"]);
    repo.discard_changes();
    repo.edit("../x.txt");
    repo.affected().assert_mapped(&["other"]);
}

#[test]
fn workspace_in_a_folder_with_an_odd_name() {
    let repo = chain().below("my wörk [1]").build();
    repo.edit(A_LIB);
    repo.affected().assert_mapped(&["a", "b"]);
}

fn odd_name_is_owned(name: &[u8]) {
    let repo = chain().build();
    repo.write(repo.path("crates/a/tests").join(downwind_os::path_of_bytes(name)), "1");
    repo.affected().assert_mapped(&["a"]);
    repo.commit();
    repo.affected().assert_mapped(&["a"]);
}

table!(odd_name_is_owned {
    name_with_spaces_and_quotes: br#"a "b" 'c'.txt"#;
    name_with_control_characters: b"line\nbreak\t.txt";
    name_with_glob_characters: br"-[a]*?\.txt";
    name_in_another_script: "данные.txt".as_bytes();
});

// Other systems refuse such a name.
#[cfg(target_os = "linux")]
table!(odd_name_is_owned {
    name_that_is_not_utf8: b"\xff\xfe.txt";
});

#[test]
fn mode_change_is_a_change() {
    let repo = chain_from(Crate::lib("a").file("tests/run.sh", "true\n")).build();
    write_program(&repo.path("crates/a/tests/run.sh"), "true\n");
    repo.affected().assert_mapped(&["a"]);
}

#[test]
fn ignored_files_and_the_target_folder_are_no_inputs() {
    let repo = chain().file(".gitignore", "*.log\n").build();
    repo.write("crates/a/src/debug.log", "1");
    repo.write("target/debug/output", "1");
    repo.affected().assert_mapped(&[]);
}

/// `a` includes a file of a submodule, which `feature` then moves to a commit that changes it.
fn with_bumped_submodule() -> Repo {
    let repo = chain().build();
    let upstream = repo.upstream(&Crate::empty("data").file("x.txt", "1\n"));
    repo.git(["submodule", "add", &upstream.url(), "vendor/data"]);
    repo.append(
        A_LIB,
        r#"const _: () = assert!(include_str!("../../../vendor/data/x.txt").len() == 2);"#,
    );
    repo.commit_to_base();
    repo.verify_passing();
    upstream.edit("x.txt");
    upstream.commit();
    repo.git("submodule update --remote");
    repo.verify_broken();
    repo
}

#[test]
fn submodule_bump_selects_the_crate_that_includes_from_it() {
    let repo = with_bumped_submodule();
    repo.affected().assert_mapped(&["a", "b"]);
    repo.commit();
    repo.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn uninitialised_submodule_is_its_commit_id() {
    let origin = with_bumped_submodule();
    origin.commit();
    origin.cloned("--branch feature").affected().assert_mapped(&["a", "b"]);
}

#[test]
fn uncommitted_edit_inside_a_submodule_counts() {
    let repo = with_bumped_submodule();
    repo.commit_to_base();
    repo.edit("vendor/data/x.txt");
    repo.affected().assert_mapped(&["a", "b"]);
}

fn state_of(repo: &Repo) -> BTreeMap<PathBuf, (SystemTime, Vec<u8>)> {
    let state =
        |path: &PathBuf| (path.metadata().unwrap().modified().unwrap(), fs::read(path).unwrap());
    repo.files().into_iter().map(|path| (path.clone(), state(&path))).collect()
}

fn selection_leaves_the_checkout_alone(lockfile: Lockfile) {
    let repo = chain_from(Crate::lib("a").dep(Dep::registry("leaf", "1")))
        .published(Crate::lib("leaf"))
        .lockfile(lockfile)
        .build();
    // A stale index entry tempts git to write, and a stale lockfile tempts Cargo.
    repo.write(OTHER_LIB, repo.read(OTHER_LIB));
    repo.replace(A_MANIFEST, "1.0.0", "1.1.0");
    repo.write("crates/a/tests/new.rs", "");
    let before = state_of(&repo);
    repo.affected().assert_includes(&["a", "b"]);
    repo.affected_with("--all").assert_everything();
    repo.affected_with("--base main --head HEAD").assert_mapped(&[]);
    repo.why("b");
    let after = state_of(&repo);
    let paths = before.keys().chain(after.keys());
    let altered: Vec<_> = paths.filter(|path| before.get(*path) != after.get(*path)).collect();
    assert!(altered.is_empty(), "selection altered {altered:#?}");
}

table!(selection_leaves_the_checkout_alone {
    checkout_with_a_tracked_lockfile_is_untouched: Lockfile::Tracked;
    checkout_with_an_ignored_lockfile_is_untouched: Lockfile::Ignored;
    checkout_with_no_lockfile_is_untouched: Lockfile::Absent;
});
