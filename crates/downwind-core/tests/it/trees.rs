//! Finding files in a tree, by path and by pattern. A file that is not found is no input.

use downwind_core::repo::{Entry, Mode, ObjectId, PathGlobs, Tree};
use downwind_schema::path::RepoPath;

use crate::samples::snapshot;

const PATHS: [&str; 6] = ["a-b/x", "a.rs", "a/x", "a/y/z.sql", "a0", "b/c.sql"];

fn tree(edited: &[&str]) -> Tree {
    snapshot(&PATHS, edited, |_| {}).tree().clone()
}

#[test]
fn each_file_and_each_folder_is_found_and_nothing_else() {
    let tree = tree(&[]);
    let has = |path: &&str| tree.contains(&RepoPath::new(path));
    assert!(PATHS.iter().chain(&["", "a", "a-b", "a/y", "b"]).all(has));
    assert!(!["a/z", "a-", "c", "a/y/z"].iter().any(has));
    let at = |path| tree.at_or_below(&RepoPath::new(path)).collect::<Vec<_>>();
    assert_eq!([at("a"), at("a0"), at("")], [vec![2, 3], vec![4], (0..6).collect::<Vec<_>>()]);
    assert_eq!([tree.starting_with(b"a."), tree.starting_with(b"a0")], [1..2, 4..5]);
}

#[test]
fn trees_are_the_same_only_with_the_same_content() {
    let base = tree(&[]);
    let edited = tree(&["a0"]);
    assert!(base == tree(&[]) && base.digest() == tree(&[]).digest());
    assert!(base != edited && base.digest() != edited.digest());
    assert_ne!(base[4].digest(), edited[4].digest());
}

#[test]
fn ids_of_both_lengths_are_read_as_git_prints_them() {
    for hex in ["1a".repeat(20), "2b".repeat(32)] {
        assert_eq!(ObjectId::from_hex(&hex).unwrap().to_string(), hex);
    }
    assert_eq!(ObjectId::from_hex("1a"), None);
}

#[test]
fn links_and_submodules_are_no_files() {
    let is_file = |mode| Entry { mode, ..tree(&[])[0].clone() }.is_file();
    let modes = [Mode::File, Mode::Executable, Mode::Symlink, Mode::Submodule];
    assert_eq!(modes.map(is_file), [true, true, false, false]);
}

#[test]
fn patterns_give_every_match_and_name_those_with_none() {
    let tree = tree(&[]);
    let globs = |patterns: &[&str]| PathGlobs::new(&RepoPath::root(), patterns).unwrap();
    assert_eq!(globs(&["**/*.sql"]).files(&tree), [3, 5]);
    let mixed = globs(&["a.rs", "none/*", "a/*", "a/y", "b/*.rs"]);
    assert_eq!(mixed.files(&tree), [1, 2, 3]);
    assert_eq!(mixed.unmatched(&tree), [&RepoPath::new("none/*"), &RepoPath::new("b/*.rs")]);
    assert_eq!(globs(&["a/y/*.sql"]).plain_starts().collect::<Vec<_>>(), [RepoPath::new("a/y")]);
}
