//! `downwind trim`.

use downwind_testkit::{Crate, Dep, Repo, Workspace};

use super::{NOTHING, compiled_by_cargo, compiled_by_test, counting, renew_sources};
use crate::fixtures::B_LIB;
use crate::leftovers::new_layout;

fn libraries_of(repo: &Repo, name: &str) -> usize {
    let names = repo
        .at("target")
        .files()
        .into_iter()
        .map(|file| file.file_name().unwrap().to_str().unwrap().to_owned());
    names.filter(|file| file.starts_with(&format!("lib{name}-")) && file.ends_with(".rlib")).count()
}

fn assert_trims(view: impl Fn(Repo) -> Repo) {
    let script = r#"println!("cargo::rerun-if-changed=build.rs");"#;
    let workspace = Workspace::new()
        .published(Crate::lib("x"))
        .with(Crate::lib("a").dep(Dep::registry("x", "1")).build_script(script))
        .with(Crate::lib("b").dep("a"))
        .with(Crate::bin("other").test(""));
    let repo = view(counting(workspace)).passed();
    repo.publish(&Crate::lib("x").version("1.1.0"));
    repo.update_lockfile("x");
    compiled_by_test(&repo);
    repo.write("target/debug/notes", "mine");
    assert_eq!([libraries_of(&repo, "x"), libraries_of(&repo, "a")], [2, 2]);

    repo.downwind("trim").assert_success().assert_stderr_has("Removed ");
    assert_eq!([libraries_of(&repo, "x"), libraries_of(&repo, "a")], [1, 1]);
    assert!(!repo.path("target/debug/incremental").exists());
    assert_eq!(repo.read("target/debug/notes"), "mine");

    renew_sources(&repo);
    repo.edit(B_LIB);
    assert_eq!(compiled_by_test(&repo), ["b", "b tests"]);
    assert_eq!(compiled_by_cargo(&repo), NOTHING);
}

#[test]
fn it_drops_what_later_builds_have_replaced_and_keeps_all_else() {
    assert_trims(|repo| repo);
}

#[test]
fn in_the_new_layout_too() {
    assert_trims(|repo| new_layout(repo).with_env("CARGO_BUILD_BUILD_DIR", "target"));
}

#[test]
fn a_folder_that_downwind_has_not_built_in_loses_nothing() {
    let repo = counting(Workspace::new().with(Crate::bin("a")));
    compiled_by_cargo(&repo);
    repo.downwind("trim").assert_success().assert_stderr_has("Removed 0 B");
    assert_eq!(compiled_by_cargo(&repo), NOTHING);
}
