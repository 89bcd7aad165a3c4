//! Outputs are kept by the content of what they were built from.

use std::fs::File;
use std::time::{Duration, UNIX_EPOCH};

use downwind_testkit::{Crate, Dep, Repo, Workspace};

use super::{NOTHING, compiled, compiled_by_cargo, compiled_by_test, counting, renew_sources};
use crate::fixtures::{A_LIB, B_LIB, chain, chain_from};
use crate::leftovers::new_layout;
use crate::stale_builds::replace_backdated;

/// `a` has a script that copies `input`, and that also names `trigger`.
fn scripted(more: &str) -> Workspace {
    let script = format!(
        r#"println!("cargo::rerun-if-changed=input\ncargo::rerun-if-changed=trigger");
        std::fs::copy("input", std::env::var("OUT_DIR").unwrap() + "/value").unwrap(); {more}"#
    );
    let a = Crate::empty("a")
        .code(r#"pub const VALUE: u32 = include!(concat!(env!("OUT_DIR"), "/value"));"#);
    chain_from(a.build_script(&script).file("input", "1").file("trigger", "")).with(
        Crate::lib("b")
            .dep("a")
            .code("pub const COPY: u32 = a::VALUE;")
            .test("assert_eq!(b::COPY, 1);"),
    )
}

fn assert_only_the_change_compiles(repo: &Repo) {
    compiled_by_test(repo);
    for _ in 0..2 {
        renew_sources(repo);
        repo.edit(B_LIB);
        assert_eq!(compiled_by_test(repo), ["b", "b tests", "it tests"]);
        assert_eq!(compiled_by_cargo(repo), NOTHING);
    }
}

#[test]
fn after_a_checkout_only_the_change_compiles_and_cargo_finds_the_rest_fresh() {
    assert_only_the_change_compiles(&counting(scripted("")));
}

#[test]
fn in_the_new_layout_too() {
    assert_only_the_change_compiles(&new_layout(counting(scripted(""))));
}

#[test]
fn macros_and_shared_libraries_are_kept() {
    let a = Crate::lib("a").manifest("[lib]\ncrate-type = ['cdylib', 'rlib']").dep("derive");
    let b = Crate::lib("b").dep("a").test("");
    assert_only_the_change_compiles(&counting(
        chain_from(a).with(b).with(Crate::proc_macro("derive")),
    ));
}

#[test]
fn a_cache_that_keeps_only_whole_seconds_loses_nothing() {
    let repo = counting(chain()).passed();
    for path in repo.at("target").files() {
        let file = File::open(path).unwrap();
        let time = file.metadata().unwrap().modified().unwrap().duration_since(UNIX_EPOCH).unwrap();
        file.set_modified(UNIX_EPOCH + Duration::from_secs(time.as_secs())).unwrap();
    }
    renew_sources(&repo);
    repo.edit(B_LIB);
    assert_eq!(compiled_by_test(&repo), ["b", "b tests"]);
}

#[test]
fn what_has_changed_and_was_not_needed_stays_stale_for_cargo() {
    let repo = counting(scripted("")).passed();
    renew_sources(&repo);
    repo.write("crates/a/input", "2");
    repo.edit("crates/other/src/lib.rs");
    repo.test_with("other").assert_code(0);
    repo.cargo("test --workspace").assert_code(101).assert_stdout_has("left: 2");
}

#[test]
fn a_new_time_for_a_script_does_not_hide_that_a_dependency_was_rebuilt() {
    let base = Crate::empty("base").code("pub const VALUE: u32 = 1;");
    let b = Crate::lib("b")
        .dep("a")
        .dep("base")
        .code("pub const COPY: u32 = base::VALUE;")
        .test("assert_eq!(b::COPY, 1);");
    let repo = counting(scripted("").with(base).with(b)).passed();
    repo.replace("crates/base/src/lib.rs", "1", "2");
    repo.test_with("base").assert_code(0);
    renew_sources(&repo);
    repo.test_with("other --no-cache").assert_code(0);
    repo.cargo("test --workspace").assert_code(101).assert_stdout_has("left: 2");
}

#[test]
fn a_file_that_a_script_only_names_still_runs_it_again() {
    let repo = counting(scripted("")).passed();
    repo.edit("crates/a/trigger");
    repo.test_with("other --no-cache").assert_code(0);
    assert!(compiled_by_cargo(&repo).contains(&"a".to_owned()));
}

#[test]
fn a_script_that_writes_into_the_checkout_runs_again_in_a_fresh_one() {
    let script =
        r#"println!("cargo::rerun-if-env-changed=X"); std::fs::write("src/made.rs", "").unwrap();"#;
    let a = Crate::lib("a").code("mod made;").build_script(script).file(".gitignore", "made.rs");
    let repo = counting(chain_from(a)).passed();
    repo.remove("crates/a/src/made.rs");
    renew_sources(&repo);
    repo.edit(B_LIB);
    repo.test().assert_code(0);
}

#[test]
fn an_older_file_moved_over_a_source_is_still_noticed_after_a_checkout() {
    let repo = counting(chain().with(Crate::lib("b").dep("a").test("assert_eq!(a::value(), 1);")))
        .passed();
    renew_sources(&repo);
    replace_backdated(&repo, A_LIB, "{ 1 }", "{ 2 }");
    repo.test().assert_code(1).assert_result("b", "failed");
}

#[test]
fn a_fixture_compiles_nothing_and_a_test_file_one_binary() {
    let reader = r#"std::fs::read("tests/fixture").unwrap();"#;
    let a = Crate::lib("a").test(reader).file("tests/fixture", "").file("tests/second.rs", "");
    let repo = counting(chain_from(a)).passed();
    renew_sources(&repo);
    repo.edit("crates/a/tests/fixture");
    assert_eq!(compiled(&repo.test().assert_result("a", "passed").run), NOTHING);

    repo.edit("crates/a/tests/second.rs");
    assert_eq!(compiled_by_test(&repo), ["second tests"]);
    repo.remove("target");
    repo.edit("crates/a/tests/second.rs");
    assert_eq!(compiled_by_test(&repo), ["a", "second tests"]);
}

#[test]
fn a_folder_that_cargo_has_filled_is_built_over_once() {
    let other = Crate::lib("other").dep(Dep::registry("vendored", "1"));
    let repo = counting(scripted("").published(Crate::lib("vendored")).with(other));
    let of_cargo = compiled_by_cargo(&repo);
    repo.cargo("check --workspace").assert_success();
    repo.edit(B_LIB);
    repo.edit("crates/other/src/lib.rs");
    assert_eq!(compiled_by_test(&repo), of_cargo);

    // What the job did not need is as it was.
    repo.cargo("build --release").assert_success();
    repo.edit(B_LIB);
    compiled_by_test(&repo);
    assert_eq!(compiled(repo.cargo("check -p other").assert_success()), ["other"]);
}

#[test]
fn a_script_whose_run_is_out_of_date_and_not_needed_stays_stale_for_cargo() {
    let script = r#"println!("cargo::rerun-if-env-changed=UNUSED");
        println!("cargo::rustc-env=VALUE={}", std::fs::read_to_string("value").unwrap());"#;
    let a = Crate::lib("a").file("value", "1").build_script(script);
    let a = a.unit_test(r#"assert_eq!(env!("VALUE"), "1");"#);
    let repo = counting(Workspace::new().with(a).with(Crate::lib("b")));
    repo.test().assert_code(0);
    repo.write("crates/a/value", "2");
    repo.edit("crates/b/src/lib.rs");
    renew_sources(&repo);
    repo.test_with("b").assert_code(0);
    repo.cargo("test -p a").assert_code(101);
}
