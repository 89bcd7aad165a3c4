//! Tests that run Cargo themselves.

use downwind_testkit::Crate;

use super::{around, assert_reaches};
use crate::fixtures::{OTHER_LIB, table};

#[test]
fn fixture_package_takes_in_its_path_dependencies() {
    let manifest = "[dependencies]\nupper = { path = '../../../upper' }\n";
    let a = Crate::lib("a").file("tests/fixture/Cargo.toml", manifest);
    let repo = around(a).with(Crate::lib("upper").dep("other")).build();
    assert_reaches(&repo, OTHER_LIB, &["a", "other", "upper"]);
}

/// A test of `a` builds `upper`, a library that depends on `other`.
fn built_by_a_test(a: Crate) {
    let repo = around(a).with(Crate::lib("upper").dep("other")).build();
    assert_reaches(&repo, OTHER_LIB, &["a", "other", "upper"]);
}

fn running_cargo(rest: &str) -> Crate {
    Crate::lib("a").test(&format!("Command::new(\"cargo\").{rest}.status();"))
}

table!(built_by_a_test {
    cargo_in_a_members_folder: running_cargo(r#"arg("build").current_dir("../upper")"#);
    cargo_with_a_members_manifest:
        running_cargo(r#"args(["build", "--manifest-path", "../upper/Cargo.toml"])"#);
    cargo_on_the_whole_workspace: running_cargo(r#"args(["check", "--workspace"])"#);
    cargo_in_a_test_script: Crate::lib("a").file("tests/run.sh", "cargo build -p upper\n");
    cargo_from_a_helper_in_a_members_folder: Crate::lib("a")
        .test(r#"common::check("../upper");"#)
        .file("tests/common/mod.rs", r#"pub fn check(it: &str) { Command::new("cargo").arg("check").current_dir(it); }"#);
    cargo_on_each_package: running_cargo(r#"args(["check", "-p", name])"#);
    cargo_from_a_constant: Crate::lib("a").file(
        "tests/nested.rs",
        r#"const TOOL: &str = env!("CARGO"); fn test() { Command::new(TOOL).arg("build").current_dir("../upper"); }"#,
    );
});

#[test]
fn fixture_package_outside_the_crate_takes_in_its_path_dependencies() {
    let a = running_cargo(r#"arg("check").current_dir("../../fixtures/app")"#);
    let manifest = "[dependencies]\nother = { path = '../../crates/other' }\n";
    let repo = around(a).file("fixtures/app/Cargo.toml", manifest).build();
    assert_reaches(&repo, OTHER_LIB, &["a", "other"]);
}

#[test]
fn cargo_on_another_packages_examples() {
    let a = running_cargo(r#"args(["build", "-p", "owner", "--examples"])"#);
    let example = "crates/owner/examples/demo.rs";
    assert_reaches(&around(a).file(example, "fn main() {}").build(), example, &["a"]);
}

#[test]
fn cargo_alias_builds_what_it_stands_for() {
    let config = "[alias]\ngenerate = 'run -p other --'\n";
    let repo =
        around(running_cargo(r#"arg("generate")"#)).file(".cargo/config.toml", config).build();
    assert_reaches(&repo, OTHER_LIB, &["a", "other"]);
}
