//! Programs that a check finds in the target folder by their names.

use downwind_testkit::{Crate, Repo, Workspace, journal_entry};

use super::{assert_caught, pass, passed, testing, workspace};
use crate::fixtures::trusting;

/// An expression for the path of `tool`, which the scan cannot read.
const TOOL: &str = r#"["..", "..", "tegrat", "gubed", "loot"].map(|name| name.chars().rev().collect::<String>()).join("/")"#;

/// It prints `1`, and has an integration test, so that `cargo test` builds it.
fn tool() -> Crate {
    Crate::bin("tool").test("")
}

fn starts_tool() -> String {
    format!(r#"assert_eq!(std::process::Command::new({TOOL}).output().unwrap().stdout, b"1");"#)
}

fn break_tool(repo: &Repo) {
    repo.replace("crates/tool/src/main.rs", "1", "2");
}

#[test]
fn a_doctest_gets_the_program_that_it_starts_and_depends_on_it() {
    let repo = passed([Crate::lib("a"), tool()]);
    repo.remove("target");
    let doctest = format!("/// ```\n/// {}\n/// ```\npub fn starts() {{}}", starts_tool());
    repo.append("crates/a/src/lib.rs", &doctest);
    pass(&repo);
    break_tool(&repo);
    repo.test().assert_code(1).assert_result("a", "failed");
}

#[test]
fn a_test_fails_once_a_full_run_no_longer_builds_its_program() {
    let repo = passed([testing("a", &starts_tool()), tool()]);
    repo.remove("crates/tool/tests");
    assert_caught(&repo);
}

#[test]
fn a_test_runs_once_a_full_run_builds_the_program_that_it_has_missed() {
    let misses = format!("assert!(!Path::new(&{TOOL}).exists());");
    let start = Workspace::new().with(testing("a", &misses)).with(Crate::bin("tool"));
    let repo = trusting(start, "[gates]\nexclude = ['tool']").build();
    pass(&repo);
    repo.write("crates/tool/tests/new.rs", "");
    repo.test().assert_code(1).assert_result("a", "failed");
}

#[test]
fn a_test_that_lists_the_examples_gets_all_that_a_full_run_builds() {
    let runs_all = format!(
        r#"for entry in fs::read_dir(Path::new(&{TOOL}).with_file_name("selpmaxe".chars().rev().collect::<String>())).unwrap() {{
            let path = entry.unwrap().path();
            let is_plain = !path.file_name().unwrap().to_str().unwrap().contains(['-', '.']);
            assert!(!is_plain || Command::new(path).status().unwrap().success());
        }}"#
    );
    let shows = Crate::lib("shows").file("examples/one.rs", "fn main() {}");
    let repo = passed([testing("a", &runs_all), shows]);
    repo.write("crates/shows/examples/two.rs", "fn main() { panic!() }");
    repo.test().assert_code(1).assert_result("a", "failed");
    // The examples are now built for this test alone.
    repo.remove("target");
    repo.test_with("a").assert_code(1).assert_result("a", "failed");
}

/// A unit whose command fails unless `tool` prints `1`.
fn with_command(crates: &str) -> Repo {
    let config = format!(
        "[gates]\nexclude = ['tool']\n[units.app]\npaths = ['e2e']\n{crates}\ntest = 'sh e2e/run.sh'"
    );
    let script = "test \"$(target/debug/tool)\" = 1\n";
    trusting(Workspace::new().with(tool()).file("e2e/run.sh", script), &config).build()
}

#[test]
fn a_command_gets_the_current_program_of_a_crate_whose_tests_are_skipped() {
    let repo = with_command("crates = ['tool']");
    repo.test().assert_code(0);
    break_tool(&repo);
    repo.test().assert_code(1);
    repo.discard_changes();
    repo.edit("crates/tool/src/main.rs");
    repo.test().assert_code(0);

    repo.discard_changes();
    break_tool(&repo);
    repo.test().assert_code(1).assert_skipped("tool", "green");
    repo.discard_changes();
    repo.remove("target");
    repo.append("e2e/run.sh", "# edited");
    repo.test().assert_code(0).assert_field("/units/0/commands/0/result", "passed");
}

#[test]
fn a_command_gets_the_program_of_a_crate_outside_its_unit_and_is_never_skipped() {
    let repo = with_command("");
    let first = repo.test();
    first.assert_code(0).run.assert_stderr_has("again, with what a full run builds of tool");
    first.run.assert_stderr_has("it uses a program of tool, which is not in its unit");
    break_tool(&repo);
    repo.test().assert_code(1).assert_field("/units/0/result", "failed");
}

#[test]
fn a_doctest_that_calls_cargo_depends_on_what_that_builds() {
    let calls = r#"assert_eq!(std::process::Command::new(env!("CARGO")).args(["run", "-qp", &"loot".chars().rev().collect::<String>()]).output().unwrap().stdout, b"1");"#;
    let main = r#"fn main() { print!("{}", base::value()) }"#;
    let tool = Crate::empty("tool").file("src/main.rs", main).dep("base");
    let doctest = format!("{} {calls}", journal_entry("a"));
    let repo = workspace([Crate::lib("a").doctest(&doctest), tool, Crate::lib("base")]).build();
    repo.cargo("build -p tool").assert_success();
    repo.test().assert_code(0);
    repo.replace("crates/base/src/lib.rs", "1", "2");
    repo.test().assert_code(1).assert_result("a", "failed");
}

/// Gives `a` a new test with this body, and asserts that it fails when it is built alone.
#[track_caller]
fn assert_new_test_fails(repo: &Repo, body: &str) {
    repo.remove("target");
    let imports = "#[allow(unused_imports)] use std::{path::*, process::Command};";
    repo.write("crates/a/tests/new.rs", format!("{imports} #[test] fn new() {{ {body} }}"));
    repo.test().assert_code(1).assert_result("a", "failed");
    repo.cargo("test --workspace").assert_code(101);
}

#[test]
fn a_started_program_aborts_if_its_profile_says_so() {
    let main = "fn main() { drop(std::panic::catch_unwind(|| panic!())) }";
    let tool = Crate::empty("tool").file("src/main.rs", main).file("tests/cli.rs", "");
    let repo =
        workspace([testing("a", ""), tool]).manifest("[profile.dev]\npanic = 'abort'").build();
    pass(&repo);
    assert_new_test_fails(
        &repo,
        &format!("assert!(Command::new({TOOL}).status().unwrap().success());"),
    );
}

#[test]
fn a_crate_without_tests_does_not_make_another_crates_program_unwind() {
    let main = "fn main() { drop(std::panic::catch_unwind(|| panic!())) }";
    let starts =
        r#"assert!(!Command::new(env!("CARGO_BIN_EXE_tool")).status().unwrap().success());"#;
    let task =
        Crate::bin("task").manifest("[[bin]]\nname = 'task'\npath = 'src/main.rs'\ntest = false");
    let crates = [testing("a", starts).file("src/bin/tool.rs", main), task];
    workspace(crates).manifest("[profile.dev]\npanic = 'abort'").build().test().assert_code(0);
}

#[test]
fn a_test_gets_the_examples_that_are_libraries_or_require_features() {
    let a = testing("a", "")
        .feature("default", &["on"])
        .feature("on", &[])
        .manifest("[[example]]\nname = 'plug'\ncrate-type = ['cdylib']")
        .manifest("[[example]]\nname = 'demo'\nrequired-features = ['on']")
        .file("examples/plug.rs", "")
        .file("examples/demo.rs", "fn main() {}");
    let repo = passed([a]);
    for name in ["os.gulpbil/selpmaxe", "omed/selpmaxe"] {
        let name = format!("{name:?}.chars().rev().collect::<String>()");
        assert_new_test_fails(
            &repo,
            &format!("assert!(!Path::new(&{TOOL}).with_file_name({name}).exists());"),
        );
    }
}

#[test]
fn a_test_does_not_get_what_is_built_only_to_see_that_it_compiles() {
    let no_tests = "[[bin]]\nname = 'task'\npath = 'src/main.rs'\ntest = false";
    let crates =
        [testing("a", &starts_tool()), Crate::bin("tool"), Crate::bin("task").manifest(no_tests)];
    workspace(crates).build().test().assert_code(1).assert_result("a", "failed");
}

#[test]
fn a_test_does_not_get_a_library_that_no_full_run_builds() {
    let finds = format!(
        r#"assert!(Path::new(&{TOOL}).with_file_name("os.gulpbil/sped".chars().rev().collect::<String>()).exists());"#
    );
    let plug = Crate::lib("plug").manifest("[lib]\ncrate-type = ['cdylib']");
    let repo = workspace([testing("a", &finds), plug]).build();
    repo.test_with("a").assert_code(1);
    repo.cargo("test --workspace").assert_code(101);
}

#[test]
fn a_dependency_is_compiled_as_a_package_that_the_full_run_names() {
    let base = Crate::lib("base")
        .code(r#"pub const IS_NAMED: bool = option_env!("CARGO_PRIMARY_PACKAGE").is_some();"#);
    let repo = passed([testing("a", "").dep("base"), base]);
    assert_new_test_fails(&repo, "assert!(!base::IS_NAMED);");
}

#[test]
fn a_test_that_loads_a_scripts_library_depends_on_the_scripts_that_could_shadow_it() {
    let script = r#"let out = std::env::var("OUT_DIR").unwrap();
        let mut rustc = std::process::Command::new("rustc");
        assert!(rustc.args(["--crate-type=cdylib", "helper.rs", "--out-dir", &out]).status().unwrap().success());
        println!("cargo::rustc-link-search=native={out}\ncargo::rustc-link-lib=helper");"#;
    let helper =
        |value: u32| format!("#[no_mangle] pub extern \"C\" fn value() -> u32 {{ {value} }}");
    let b = Crate::empty("b")
        .code(r#"extern "C" { pub fn value() -> u32; }"#)
        .unit_test("assert_eq!(unsafe { crate::value() }, 2);")
        .file("helper.rs", &helper(2))
        .build_script(script);
    let repo = passed([testing("a", ""), b]);
    repo.write("crates/a/helper.rs", helper(1));
    repo.write("crates/a/build.rs", format!("fn main() {{ {script} }}"));
    repo.test().assert_code(1).assert_result("b", "failed");
}

#[test]
fn a_test_gets_the_static_form_of_a_shared_library() {
    let kinds = "[lib]\ncrate-type = ['rlib', 'cdylib', 'staticlib']";
    let repo = passed([testing("a", ""), Crate::lib("plug").manifest(kinds).test("")]);
    let name = r#""a.gulpbil/sped".chars().rev().collect::<String>()"#;
    assert_new_test_fails(
        &repo,
        &format!("assert!(!Path::new(&{TOOL}).with_file_name({name}).exists());"),
    );
}

#[test]
fn a_dependency_that_is_built_and_not_linked_must_compile() {
    let plug = Crate::lib("plug").manifest("[lib]\ncrate-type = ['cdylib']");
    let repo = passed([testing("a", "").dep("plug"), plug]);
    repo.append("crates/plug/src/lib.rs", "#[cfg(not(test))] const BROKEN: u8 = ();");
    repo.test().assert_code(1).assert_result("plug", "failed");
}

#[test]
fn a_test_that_lists_the_folders_of_scripts_depends_on_all_of_them() {
    let lists = format!(
        r#"for entry in fs::read_dir(Path::new(&{TOOL}).with_file_name("build")).unwrap() {{
            assert!(!entry.unwrap().path().join("out/bad").exists());
        }}"#
    );
    let repo = workspace([testing("a", &lists), Crate::lib("b")]).build();
    repo.test().assert_code(0);
    let script =
        r#"fn main() { std::fs::write(std::env::var("OUT_DIR").unwrap() + "/bad", "").unwrap() }"#;
    repo.write("crates/b/build.rs", script);
    repo.remove("target");
    repo.test_with("a").assert_code(1).assert_result("a", "failed");
}

#[test]
fn a_program_with_the_name_of_a_compiler_keeps_its_variables() {
    let main = r#"fn main() { assert!(std::env::var("LANG").as_deref() != Ok("xx")) }"#;
    let starts =
        r#"assert!(Command::new(env!("CARGO_BIN_EXE_strip")).status().unwrap().success());"#;
    let repo = passed([testing("a", starts).file("src/bin/strip.rs", main)]);
    assert_caught(&repo.with_env("LANG", "xx"));
}

#[test]
fn a_dylib_is_compiled_as_in_the_full_run() {
    let shared = Crate::lib("shared").manifest("[lib]\ncrate-type = ['dylib']\ndoctest = false");
    let repo = passed([testing("a", "").dep("shared"), shared]);
    repo.remove("target");
    repo.write("crates/a/tests/new.rs", "#[test] fn new() {}");
    let run = repo.test();
    run.assert_code(0).run.assert_stderr_has("shared is compiled differently as a mere dependency");
}

#[test]
fn a_program_that_two_crates_build_is_a_hole() {
    let starts = format!("Command::new({TOOL}).output().unwrap();");
    let repo = passed([testing("a", &starts), tool()]);
    repo.write("crates/other/src/bin/tool.rs", "fn main() {}");
    repo.test().run.assert_stderr_has("it uses tool, which several crates build");
}

#[test]
fn a_test_that_has_rustc_search_the_libraries_gets_those_of_the_full_run() {
    let compiles = format!(
        r#"let libraries = Path::new(&{TOOL}).with_file_name("deps");
        let mut rustc = Command::new("rustc");
        rustc.args(["user.txt", "--crate-type=lib", "--out-dir", env!("CARGO_TARGET_TMPDIR"), "-L"]);
        assert!(rustc.arg(libraries).status().unwrap().success());"#
    );
    let a = testing("a", &compiles)
        .file("user.txt", "extern crate far; const _: fn() -> u32 = far::value;");
    let repo = workspace([a, Crate::lib("far")]).build();
    repo.test_with("a").assert_code(0);
    repo.replace("crates/far/src/lib.rs", "value", "other");
    repo.test().assert_code(1).assert_result("a", "failed");
}
