//! Code that leaves its crate by a path that cannot be resolved.

use downwind_testkit::{Crate, Workspace};

use crate::fixtures::{OTHER_LIB, chain_from, table};

const ROOT: &str = r#"std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")"#;

/// A test of `a` reads a file below `folder` whose name is known only at run time.
fn reading_below(folder: &str) -> Workspace {
    let name = r#"std::env::var("NAME").unwrap_or_default()"#;
    with_files(chain_from(
        Crate::lib("a").test(&format!("let _ = std::fs::read(({folder}).join({name}));")),
    ))
}

fn with_files(workspace: Workspace) -> Workspace {
    workspace.file("data/deep/x.txt", "1\n").file("docs/guide.md", "Guide\n")
}

#[test]
fn unknown_name_widens_to_the_folder_that_is_known() {
    let repo = reading_below(r#"std::path::Path::new("../../data")"#).build();
    repo.edit("docs/guide.md");
    repo.edit(OTHER_LIB);
    repo.affected().assert_mapped(&["other"]);
    repo.discard_changes();
    repo.edit("data/deep/x.txt");
    repo.affected().assert_mapped(&["a"]);
    repo.why("a").assert_stdout_has("data/deep/x.txt").assert_stdout_has("crates/a/tests/it.rs:3");
}

fn widens_to_the_whole_tree(root: &str) {
    let repo = reading_below(root).build();
    repo.edit("docs/guide.md");
    let summary = "docs/guide.md changed, and the scan guesses that they use it: a";
    repo.affected().assert_mapped(&["a"]).run().assert_stderr_has(summary);
    repo.why("a").assert_stdout_has("docs/guide.md").assert_stdout_has("crates/a/tests/it.rs:3");
    repo.discard_changes();
    repo.edit(OTHER_LIB);
    repo.affected().assert_mapped(&["a", "other"]);
}

table!(widens_to_the_whole_tree {
    root_by_dots: ROOT;
    root_by_a_relative_literal: r#"std::path::Path::new("../..")"#;
    root_by_parents:
        r#"std::path::Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().parent().unwrap()"#;
    root_by_searching_ancestors: r#"std::path::Path::new(env!("CARGO_MANIFEST_DIR")).ancestors()
        .find(|folder| folder.join("Cargo.lock").exists()).unwrap()"#;
    root_by_popping_in_a_loop: r#"{ let mut folder = std::env::current_dir().unwrap(); while !folder.join("Cargo.lock").exists() { folder.pop(); } folder }"#;
});

#[test]
fn root_from_a_variable_in_cargo_config_is_followed() {
    let repo = reading_below(r#"std::path::Path::new(env!("WORKSPACE_DIR"))"#)
        .file(".cargo/config.toml", "[env]\nWORKSPACE_DIR = { value = '', relative = true }\n")
        .build();
    repo.edit("docs/guide.md");
    repo.affected().assert_includes(&["a"]);
}

#[test]
fn helper_that_finds_the_root_widens_its_users() {
    let helper =
        Crate::lib("helper").code(&format!("pub fn root() -> std::path::PathBuf {{ {ROOT} }}"));
    let a = Crate::lib("a").dev_dep("helper").test(
        r#"assert_eq!(std::fs::read(helper::root().join("docs/guide.md")).unwrap(), b"Guide\n");"#,
    );
    let repo = with_files(chain_from(a).with(helper)).build();
    repo.edit("docs/guide.md");
    repo.verify_broken();
    repo.affected().assert_mapped_allowing(&["a"], &["helper"]);
}

#[test]
fn unknown_name_inside_the_crate_does_not_widen() {
    let repo = reading_below(r#"std::path::Path::new(env!("CARGO_MANIFEST_DIR"))"#).build();
    repo.edit("docs/guide.md");
    repo.edit(OTHER_LIB);
    repo.affected().assert_mapped(&["other"]);
}

#[test]
fn generated_code_does_not_widen() {
    let a = Crate::lib("a")
        .build_script(
            r#"let out = std::path::PathBuf::from(std::env::var("OUT_DIR").unwrap());
            std::fs::write(out.join("generated.rs"), "").unwrap();"#,
        )
        .code(r#"include!(concat!(env!("OUT_DIR"), "/generated.rs"));"#);
    let repo = chain_from(a).build();
    repo.edit(OTHER_LIB);
    repo.affected().assert_mapped(&["other"]);
}

#[test]
fn declared_test_inputs_replace_the_widening_of_tests() {
    let repo = reading_below(ROOT)
        .file("downwind.toml", "[crates.a]\ntest_inputs = ['data/**']\n")
        .build();
    repo.edit("docs/guide.md");
    repo.edit(OTHER_LIB);
    repo.affected().assert_mapped(&["other"]);
    repo.edit("data/deep/x.txt");
    repo.affected().assert_mapped(&["a", "other"]);
}

#[test]
fn a_mistyped_declaration_is_named_and_leaves_the_widening() {
    let config = "[crates.a]\ntest_inputs = ['crates/a/src', 'dtaa']\n";
    let repo = reading_below(ROOT).file("downwind.toml", config).build();
    repo.edit(OTHER_LIB);
    let selection = repo.affected();
    selection.assert_mapped(&["a", "other"]).run().assert_stderr_has("`dtaa` in config matches no");

    repo.write(".git/info/exclude", "dtaa");
    repo.write("dtaa", "");
    repo.affected().assert_mapped(&["other"]);
}

fn with_widened_build_script() -> Workspace {
    let a = Crate::lib("a")
        .build_script(&format!("std::fs::read_dir({ROOT}).unwrap();"))
        .code(r#"pub const NAMED: &str = include_str!("../../../named.txt");"#);
    with_files(chain_from(a)).file("named.txt", "1\n")
}

#[test]
fn widening_of_a_build_script_reaches_dependents() {
    let repo = with_widened_build_script().build();
    repo.edit("docs/guide.md");
    repo.affected().assert_mapped(&["a", "b"]);
    repo.why("b").assert_stdout_has("crates/a/build.rs:2");
}

#[test]
fn declared_inputs_replace_the_widening_but_not_what_is_named() {
    let config = "[crates.a]\ninputs = ['data/**']\n";
    let repo = with_widened_build_script().file("downwind.toml", config).build();
    repo.edit("docs/guide.md");
    repo.affected().assert_mapped(&[]);
    for input in ["data/deep/x.txt", "named.txt"] {
        repo.discard_changes();
        repo.edit(input);
        repo.affected().assert_mapped(&["a", "b"]);
    }
}

#[test]
fn declared_test_inputs_leave_the_widening_of_a_build_script() {
    let config = "[crates.a]\ntest_inputs = ['data/**']\n";
    let repo = with_widened_build_script().file("downwind.toml", config).build();
    repo.edit("docs/guide.md");
    repo.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn declared_inputs_match_through_a_link_to_a_folder() {
    let repo = with_widened_build_script()
        .file("downwind.toml", "[crates.a]\ninputs = ['cfg/*.env']\n")
        .symlink("cfg", "crates/other/tests/settings")
        .file("crates/other/tests/settings/app.env", "A=1\n")
        .file("crates/other/tests/settings/unmatched.txt", "1\n")
        .file("staging/app.env", "A=2\n")
        .build();
    repo.edit("crates/other/tests/settings/unmatched.txt");
    repo.affected().assert_mapped(&["other"]);
    repo.edit("crates/other/tests/settings/app.env");
    repo.affected().assert_mapped(&["a", "b", "other"]);
    repo.discard_changes();
    repo.remove("cfg");
    repo.symlink("cfg", "staging");
    repo.affected().assert_mapped(&["a", "b"]);
}

fn widens_nothing(a: Crate) {
    let repo = with_files(chain_from(a).with(Crate::bin("tool"))).build();
    for file in ["docs/guide.md", "crates/tool/src/main.rs", OTHER_LIB] {
        repo.edit(file);
    }
    repo.affected().assert_mapped(&["other", "tool"]);
}

table!(widens_nothing {
    a_triple_that_is_cut_up_beside_the_working_folder: Crate::lib("a").build_script(
        r#"let triple = std::env::var("TARGET").unwrap(); let _ = triple.split('-').next();
        let _ = format!("{triple}-unknown");
        drop(std::env::current_dir().unwrap());"#);
    a_library_that_looks_beside_its_users_program: Crate::lib("a").code(
        r#"use std::{env, path::*};
        pub fn base() -> PathBuf {
            if let Ok(folder) = env::var("CARGO_MANIFEST_DIR") { return PathBuf::from(folder) }
            env::current_exe().map(|path| path.parent().map(ToOwned::to_owned).unwrap()).unwrap()
        }
        pub fn reload(asset: &Path) { for parent in asset.ancestors().skip(1) { dbg!(parent); } }"#);
    the_two_special_names_of_a_folder: Crate::lib("a").code(
        r#"pub fn list(path: &std::path::Path) {
            for special in [".", ".."] { let _ = std::fs::read_dir(path.join(special)); }
        }"#);
    a_library_that_searches_upwards_for_its_users_project: Crate::lib("a").code(
        r#"pub fn find() -> Option<std::path::PathBuf> {
            let start = std::env::current_dir().unwrap();
            for folder in start.ancestors() {
                if std::fs::metadata(folder.join(".venv")).is_ok() { return Some(folder.to_path_buf()) }
            }
            None
        }"#);
});
