//! What Cargo decides by itself.

use downwind_testkit::Crate;

use super::{assert_caught, pass, passed, testing, untested, workspace};
use crate::ci::with_named_store;

#[test]
fn a_binary_that_holds_the_path_of_another_worktree_is_built_again() {
    let reads = r#"assert_eq!(fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/value")).unwrap(), b"1");"#;
    let repo = with_named_store(&workspace([testing("a", reads)]).build());
    let repo = repo.with_env("CARGO_TARGET_DIR", repo.scratch_folder());
    let second = repo.worktree();
    pass(&repo);
    second.write("data/value", "2");
    second.test().assert_code(1).assert_result("a", "failed");
}

#[test]
fn a_new_build_script_of_a_crate_that_is_no_member_counts() {
    let base = Crate::lib("base")
        .at("third/base")
        .excluded()
        .code("pub const FAST: bool = option_env!(\"FAST\").is_some();");
    let repo = passed([base, testing("a", "assert!(!base::FAST);").dep("base")]);
    repo.write("third/base/build.rs", r#"fn main() { println!("cargo:rustc-env=FAST=1") }"#);
    assert_caught(&repo);
}

#[test]
fn a_test_that_reads_the_lockfile_gets_the_one_that_cargo_would_leave() {
    let reads = r#"assert!(fs::read_to_string("../../Cargo.lock").unwrap().contains("gone"));"#;
    let repo = workspace([testing("a", reads), untested("gone")]).member_glob("crates/*").build();
    pass(&repo);
    repo.remove("crates/gone");
    assert_caught(&repo);
}

#[test]
fn a_step_that_finds_the_workspace_from_the_target_folder_depends_on_its_place() {
    let of_test = r#"fs::read(env::current_exe().unwrap().ancestors().nth(4).unwrap().join("data/value")).unwrap();"#;
    let of_script = r#"let out = std::path::PathBuf::from(std::env::var("OUT_DIR").unwrap());
        std::fs::read(out.ancestors().nth(5).unwrap().join("data/value")).unwrap();"#;
    let by_name =
        r#"assert!(env::current_exe().unwrap().ancestors().any(|it| it.ends_with("target")));"#;
    let by_variable = r#"assert!(env!("CARGO_TARGET_TMPDIR").ends_with("target/tmp"));"#;
    let crates = [of_test, by_name, by_variable].map(|body| testing("a", body));
    for a in crates.into_iter().chain([testing("a", "").build_script(of_script)]) {
        let repo = passed([a]);
        let moved = repo.with_env("CARGO_TARGET_DIR", repo.scratch_folder().join("output"));
        let results = moved.test();
        results.assert_code(1).assert_result("a", "failed");
        assert!(!results.run.stderr.contains("Compiling other "), "{}", results.run);
    }
}

#[test]
fn a_test_that_walks_the_checkout_depends_on_the_place_of_the_target_folder() {
    let walks =
        r#"assert!(fs::read_dir("../..").unwrap().all(|it| it.unwrap().file_name() != "target"));"#;
    let repo = workspace([testing("a", walks)]).unverified().build();
    pass(&repo.with_env("CARGO_TARGET_DIR", repo.scratch_folder()));
    assert_caught(&repo);
}

#[test]
fn a_library_counts_that_somebody_has_put_beside_the_test_binaries() {
    let reads = r#"assert_eq!(fs::read(env::current_exe().unwrap().with_file_name("libgiven.so")).unwrap(), b"1");"#;
    let repo = workspace([testing("a", reads)]).unverified().build();
    repo.write("target/debug/deps/libgiven.so", "1");
    pass(&repo);
    repo.write("target/debug/deps/libgiven.so", "2");
    assert_caught(&repo);
}

#[test]
fn the_path_counts_for_a_program_that_it_finds_in_the_target_folder() {
    let repo = workspace([testing("a", r#"Command::new("given").status().unwrap();"#)])
        .unverified()
        .build();
    repo.write("target/tools/version", "1");
    downwind_testkit::write_program(&repo.path("target/tools/given"), "#!/bin/true\n");
    let path =
        format!("{}:{}", repo.path("target/tools").display(), std::env::var("PATH").unwrap());
    pass(&repo.with_env("PATH", path));
    assert_caught(&repo);
}

#[test]
fn a_test_that_finds_a_program_by_its_path_depends_on_the_place_of_the_target_folder() {
    let a = testing("a", r#"Command::new("../../target/debug/tool").output().unwrap();"#);
    let repo = passed([a, Crate::bin("tool").test("")]);
    repo.remove("target");
    assert_caught(&repo.with_env("CARGO_TARGET_DIR", repo.scratch_folder()));
}

#[test]
fn a_header_that_a_script_no_longer_writes_is_hidden() {
    let script = r#"std::fs::create_dir_all("../../target/include").unwrap(); std::fs::write("../../target/include/old.h", "x").unwrap();"#;
    let repo =
        workspace([testing("a", r#"fs::read("../../target/include/old.h").unwrap();"#)
            .build_script(script)])
        .build();
    repo.test().assert_code(0);
    repo.replace("crates/a/build.rs", "old.h", "new.h");
    assert_caught(&repo);
}

#[test]
fn a_script_starts_afresh_when_the_script_of_a_dependency_tells_it_something_else() {
    let native = untested("native").build_script(r#"println!("cargo:old=1");"#);
    let generates = r#"if std::env::var("DEP_NATIVE_OLD").is_ok() { std::fs::write(std::env::var("OUT_DIR").unwrap() + "/made", "").unwrap(); }"#;
    let a = testing("a", r#"fs::read(concat!(env!("OUT_DIR"), "/made")).unwrap();"#)
        .dep("native")
        .build_script(generates);
    let repo = workspace([native, a]).build();
    repo.replace(
        "crates/native/Cargo.toml",
        "edition",
        "links = 'native'
edition",
    );
    pass(&repo);
    repo.replace("crates/native/build.rs", "old", "new");
    assert_caught(&repo);
}

#[test]
fn a_vendored_file_that_git_ignores_counts() {
    const OF_NOTHING: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
    let repo = workspace([testing("a", "").manifest("[dependencies]")]).build();
    repo.write(
        ".cargo/config.toml",
        "[source.crates-io]
replace-with = 'own'
[source.own]
directory = 'vendor'
",
    );
    repo.write(
        "vendor/x/Cargo.toml",
        "[package]
name = 'x'
version = '1.0.0'
",
    );
    repo.write("vendor/x/src/lib.rs", "");
    repo.write("vendor/x/Cargo.toml.orig", "");
    repo.write(
        "vendor/x/.cargo-checksum.json",
        format!(r#"{{"files":{{"Cargo.toml.orig":"{OF_NOTHING}"}}}}"#),
    );
    repo.append(".gitignore", "*.orig");
    repo.append("crates/a/Cargo.toml", "x = '1'");
    repo.cargo("generate-lockfile").assert_success();
    pass(&repo);
    repo.remove("vendor/x/Cargo.toml.orig");
    repo.test().assert_code(1);
}

#[test]
fn a_first_integration_test_makes_the_build_cover_the_binaries() {
    let tool = Crate::empty("tool")
        .at("xtask")
        .file(
            "src/main.rs",
            "#[cfg(not(test))] mod real;
fn main() {}",
        )
        .file("src/real.rs", "");
    let repo = passed([tool]);
    repo.write("xtask/tests/first.rs", "");
    pass(&repo);
    repo.write("xtask/src/real.rs", "broken");
    repo.test().assert_code(1);
}
