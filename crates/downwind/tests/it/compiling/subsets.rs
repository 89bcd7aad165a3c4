//! A part of the workspace is built with the full run's features, and with nothing else.

use downwind_testkit::{Crate, Dep, Repo, Runner, Workspace};

use super::{NOTHING, compiled, compiled_by_cargo, compiled_by_test, counting};
use crate::fixtures::{B_LIB, with_each_runner};

const UNLOCK: &str = "__CARGO_TEST_CHANNEL_OVERRIDE_DO_NOT_USE_THIS";

/// Only `a`, which has a dependency of its own, asks for the feature that the tests of `b` need.
fn sharing(more_checks: &str) -> Workspace {
    let shared = Crate::lib("shared")
        .feature("extra", &[])
        .code(r#"pub const EXTRA: bool = cfg!(feature = "extra");"#);
    let check = format!("assert!(shared::EXTRA); {more_checks}");
    Workspace::new()
        .with(shared)
        .with(Crate::lib("heavy"))
        .with(Crate::lib("a").dep("heavy").dev_dep(Dep::path("shared").features(&["extra"])))
        .with(Crate::lib("b").dep("shared").unit_test(&check).doctest(&check))
}

#[track_caller]
fn compiled_for_b(repo: &Repo) -> Vec<String> {
    compiled(&repo.test_with("b").assert_code(0).assert_journal(&["b:unit", "b:doc"]).run)
}

with_each_runner!(
    a_cold_build_of_a_leaf_compiles_only_its_closure,
    a_test_that_calls_cargo_meets_a_stable_one
);

fn a_cold_build_of_a_leaf_compiles_only_its_closure(runner: Runner) {
    let repo = counting(sharing("")).with_runner(runner);
    assert_eq!(compiled_for_b(&repo), ["b", "b tests", "shared"]);
    assert_eq!(compiled_by_cargo(&repo), ["a", "a tests", "heavy", "heavy tests", "shared tests"]);
}

fn a_test_that_calls_cargo_meets_a_stable_one(runner: Runner) {
    let check = format!(r#"let _ = env!("CARGO"); assert!(std::env::var({UNLOCK:?}).is_err());"#);
    compiled_for_b(&counting(sharing(&check)).with_runner(runner));
}

#[test]
fn a_cargo_that_cannot_be_unlocked_gets_the_features_from_other_crates() {
    let repo = counting(sharing(""))
        .with_stand_in("cargo", &format!("#!/bin/sh\nunset {UNLOCK}\nexec PROGRAM \"$@\"\n"));
    assert!(compiled_for_b(&repo).contains(&"heavy".to_owned()));

    // Once the others are built, the full run's own call costs least.
    repo.test().assert_code(0);
    repo.edit(B_LIB);
    assert_eq!(compiled_for_b(&repo), ["b", "b tests"]);
}

#[test]
fn unstable_settings_that_a_stable_cargo_passes_over_stay_off() {
    let config = "[unstable]\nprofile-rustflags = true\n";
    let repo = counting(sharing("").file(".cargo/config.toml", config));
    repo.test_with("b").assert_code(0).run.assert_stderr_has("Also building 1 of the other crates");
}

#[test]
fn a_script_that_stable_cargo_refuses_still_fails_the_run() {
    let script = r#"println!("cargo::rustc-env=RUSTC_BOOTSTRAP=1");"#;
    let repo = counting(sharing("").with(Crate::lib("b").dep("shared").build_script(script)));
    repo.test_with("b").assert_code(1).run.assert_stderr_has("RUSTC_BOOTSTRAP");
}

#[test]
fn a_crate_that_the_full_run_shares_with_a_script_is_not_built_a_second_time() {
    let script = r#"println!("cargo::rerun-if-changed=build.rs");"#;
    let workspace = Workspace::new()
        .with(Crate::lib("both"))
        .with(Crate::lib("a").dep("both"))
        .with(Crate::lib("b").build_dep("both").build_script(script).doctest(""));
    let repo = counting(workspace).with_env("CARGO_PROFILE_DEV_DEBUG", "true").passed();
    repo.edit(B_LIB);
    assert_eq!(compiled_by_test(&repo), ["b", "b tests"]);
    assert_eq!(compiled_by_cargo(&repo), NOTHING);
}

fn aborting(tool: Crate) -> Repo {
    let tool = tool.manifest("[[bin]]\nname = 'tool'\npath = 'src/main.rs'\ntest = false");
    counting(
        Workspace::new()
            .with(Crate::lib("a"))
            .with(tool)
            .manifest("[profile.dev]\npanic = 'abort'"),
    )
}

#[test]
fn a_binary_without_tests_is_left_out_as_cargo_leaves_it_out() {
    let repo = aborting(Crate::bin("tool").dep("a").unit_test(""));
    let own = compiled_by_test(&repo);
    repo.remove("target");
    assert_eq!(own, compiled_by_cargo(&repo));
}

#[test]
fn a_crate_without_tests_is_compiled_against_what_the_tests_are_built_with() {
    let repo = aborting(Crate::bin("tool").dep("a"));
    assert_eq!(compiled_by_test(&repo), ["a", "a tests", "tool"]);
    repo.append("crates/tool/src/main.rs", "not Rust");
    repo.test().assert_code(1).assert_result("tool", "failed");
}

#[test]
fn a_binary_without_tests_is_compiled_once_if_it_has_a_gate() {
    let no_tests = "[[bin]]\nname = 'tool'\npath = 'src/main.rs'\ntest = false";
    let workspace = Workspace::new()
        .with(Crate::lib("a").feature("more", &[]))
        .with(Crate::lib("b").manifest("[dependencies.a]\npath = '../a'\nfeatures = ['more']"))
        .with(Crate::bin("tool").dep("a").manifest(no_tests));
    let repo = workspace.build().with_env("CARGO_TERM_VERBOSE", "true");
    assert_eq!(compiled_by_test(&repo), ["a", "a", "a tests", "b", "b tests", "tool"]);
}

#[test]
fn a_crate_that_can_only_abort_is_compiled_so() {
    let source = "#![no_std]\n#![no_main]\n#[panic_handler]\nfn panic(_: &core::panic::PanicInfo) -> ! { loop {} }\n\
        #[no_mangle]\nextern \"C\" fn main() -> i32 { 0 }\n#[link(name = \"c\")]\nextern \"C\" {}\n";
    aborting(Crate::empty("tool").file("src/main.rs", source))
        .test()
        .assert_code(0)
        .assert_result("tool", "passed");
}
