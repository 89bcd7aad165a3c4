//! What the head is compared with.

use downwind_testkit::{Crate, Repo};

use crate::fixtures::{A_LIB, B_LIB, OTHER_LIB, chain, chain_from, table};

/// `feature` edits `a`. Since it forked, `main` has edited `other`.
fn diverged() -> Repo {
    let repo = chain().build();
    for (branch, source) in [("main", OTHER_LIB), ("feature", A_LIB)] {
        repo.git(["switch", branch]);
        for _ in 0..3 {
            repo.edit(source);
            repo.commit();
        }
    }
    repo
}

#[test]
fn base_is_the_merge_base() {
    let repo = diverged();
    let base = repo.affected().assert_mapped(&["a", "b"]).base.clone().unwrap();
    assert_eq!((&*base.name, base.commit), ("main", repo.git("merge-base main HEAD")));
}

#[test]
fn committed_staged_and_unstaged_changes_all_count() {
    let repo = chain().with(Crate::lib("c")).build();
    repo.edit(B_LIB);
    repo.commit();
    repo.edit(OTHER_LIB);
    repo.git("add --all");
    repo.edit("crates/c/src/lib.rs");
    repo.affected().assert_mapped(&["b", "other", "c"]);
}

#[test]
fn change_that_the_working_tree_undoes_selects_nothing() {
    let repo = diverged();
    repo.git(["restore", "--source", "HEAD~3", A_LIB]);
    repo.affected().assert_mapped(&[]);
}

fn default_base_is_found_and_named(branch: &str) {
    let repo = diverged();
    repo.git(["branch", "--move", "main", branch]);
    repo.affected_with("").assert_mapped(&["a", "b"]);
    repo.downwind("affected").assert_stderr_has(branch);
}

table!(default_base_is_found_and_named {
    default_base_is_main: "main";
    default_base_is_master: "master";
});

#[test]
fn remotes_default_branch_comes_before_main() {
    let origin = diverged();
    origin.git("switch --create trunk");
    let clone = origin.cloned("");
    clone.git("branch main origin/main");
    clone.edit(B_LIB);
    clone.affected_with("").assert_mapped(&["b"]);
    clone.downwind("affected").assert_stderr_has("trunk");
}

#[test]
fn name_that_does_not_resolve_is_tried_on_origin() {
    diverged().cloned("--branch feature").affected().assert_mapped(&["a", "b"]);
}

#[test]
fn clean_checkout_of_the_default_branch_makes_every_target_a_candidate() {
    let repo = chain().build();
    repo.git("switch main");
    repo.affected_with("").assert_outcome("mapped").assert_everything().assert_reason("a", "all");
    repo.affected().assert_mapped(&[]);
    repo.edit(B_LIB);
    repo.affected_with("").assert_mapped(&["b"]);
}

#[test]
fn all_makes_every_target_a_candidate() {
    let selection = chain().build().affected_with("--all");
    selection.assert_mapped(&["a", "b", "other"]).assert_reason("other", "all");
    assert_eq!(selection.base, None);
}

#[test]
fn shallow_clone_is_deepened() {
    let clone = diverged().cloned("--depth 1 --no-single-branch --branch feature");
    clone.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn shallow_clone_that_cannot_be_deepened_is_unknown() {
    let origin = diverged();
    let clone = origin.cloned("--depth 1 --no-single-branch --branch feature");
    origin.remove(".git");
    clone.affected().assert_unknown();
}

fn missing_base_is_unknown(base: &str) {
    let repo = diverged();
    repo.affected_with(["--base", base]).assert_unknown().assert_reason("other", "unknown");
    repo.downwind(["affected", "--base", base]).assert_success().assert_lines(&["a", "b", "other"]);
    repo.downwind(["affected", "--base", base, "--strict"]).assert_code(3);
}

table!(missing_base_is_unknown {
    base_that_is_not_in_the_clone_is_unknown: "0123456789abcdef0123456789abcdef01234567";
    all_zero_base_is_unknown: &"0".repeat(40);
    base_name_that_does_not_exist_is_unknown: "no-such-branch";
});

#[test]
fn unrelated_history_is_unknown() {
    let repo = chain().build();
    repo.git("checkout --orphan unrelated");
    repo.commit();
    repo.affected().assert_unknown();
}

#[test]
fn named_head_ignores_the_working_tree() {
    let repo = diverged();
    repo.edit(OTHER_LIB);
    repo.append("Cargo.toml", "[broken");
    repo.affected_with("--base main --head feature").assert_mapped(&["a", "b"]);
}

#[test]
fn named_head_has_its_own_crates_and_references() {
    let repo = chain().build();
    let a = Crate::lib("a").code(r#"pub const X: &str = include_str!("../../../x.txt");"#);
    for (path, content) in chain_from(a).with(Crate::lib("c").dep("b")).render() {
        repo.write(path, content);
    }
    repo.write("x.txt", "1\n");
    repo.update_lockfile("--workspace");
    repo.commit();
    repo.edit("x.txt");
    repo.commit();
    repo.git("switch main");
    repo.affected_with("--base feature^ --head feature").assert_mapped(&["a", "b", "c"]);
}

#[test]
fn an_exact_base_counts_what_has_changed_on_its_own_side() {
    let repo = chain().build();
    repo.git("switch main");
    repo.edit(B_LIB);
    repo.commit();
    repo.git("switch -");
    repo.affected_with("--base main").assert_mapped(&[]);
    repo.affected_with("--base main --exact-base").assert_mapped(&["b"]);
    repo.downwind("affected --exact-base").assert_code(2);
}
