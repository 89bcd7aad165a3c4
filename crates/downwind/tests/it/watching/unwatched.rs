//! What Cargo decides by itself, and what third-party crates name to it.

use downwind_testkit::Crate;

use super::{assert_caught, pass, passed, testing, untested, workspace};
use crate::ci::with_named_store;
use crate::fixtures::{READS_VALUE, depend_on_macro_user};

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
fn all_that_a_downloaded_script_names_counts_though_plain_cargo_ran_it() {
    let script = r#"let folder = std::env::var("FOLDER").unwrap();
        println!("cargo:rerun-if-changed={folder}\ncargo:rerun-if-env-changed=LANG");
        let text = std::fs::read_to_string(folder + "/deep/file").unwrap();
        println!("cargo:rustc-env=TEXT={text}{}", std::env::var("LANG").unwrap_or_default());"#;
    let third_party =
        Crate::lib("x").code(r#"pub const TEXT: &str = env!("TEXT");"#).build_script(script);
    let a = testing("a", r#"assert_eq!(x::TEXT, "1");"#).manifest("[dependencies]");
    let repo = workspace([a]).file("data/deep/file", "1").build();
    repo.append(
        "crates/a/Cargo.toml",
        &format!("x = {{ git = '{}' }}", repo.upstream(&third_party).url()),
    );
    repo.update_lockfile("--workspace");
    let repo = repo.with_env("FOLDER", repo.path("data"));
    repo.cargo("test --workspace --no-run").assert_success();
    pass(&repo);
    assert_caught(&repo.with_env("LANG", "C"));
    repo.write("data/deep/file", "2");
    assert_caught(&repo);
}

#[test]
fn a_program_that_a_downloaded_script_starts_counts_and_its_cache_does_not() {
    let script = r#"println!("cargo:rerun-if-changed=build.rs");
        assert!(std::process::Command::new("generator").status().unwrap().success());"#;
    let repo = workspace([testing("a", "").manifest("[dependencies]")]).build();
    let upstream = repo.upstream(&Crate::lib("x").build_script(script));
    repo.append("crates/a/Cargo.toml", &format!("x = {{ git = '{}' }}", upstream.url()));
    repo.update_lockfile("--workspace");
    let [programs, cache] = [repo.scratch_folder(), repo.scratch_folder()];
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let repo = repo.with_env("PATH", path);
    let counts_runs = format!("#!/bin/sh\ncd {cache:?}; cat runs; echo again >> runs\n");
    downwind_testkit::write_program(&programs.join("generator"), &counts_runs);
    pass(&repo);
    assert_eq!(std::fs::read_to_string(cache.join("runs")).unwrap(), "again\n");
    std::fs::remove_file(programs.join("generator")).unwrap();
    repo.test().assert_code(1);
}

#[test]
fn a_static_library_that_a_downloaded_crate_bundles_counts() {
    let script = r#"println!("cargo:rerun-if-changed=build.rs\ncargo:rustc-link-lib=static=v");
        println!("cargo:rustc-link-search=native={}", std::env::var("FOLDER").unwrap());"#;
    let third_party = Crate::empty("x")
        .code(r#"unsafe extern "C" { pub safe fn v() -> i32; }"#)
        .build_script(script);
    let repo = workspace([testing("a", "assert_eq!(x::v(), 1);").manifest("[dependencies]")])
        .unverified()
        .build();
    repo.append(
        "crates/a/Cargo.toml",
        &format!("x = {{ git = '{}' }}", repo.upstream(&third_party).url()),
    );
    repo.update_lockfile("--workspace");
    repo.write("target/sdk/version", "1");
    let folder = repo.path("target/sdk");
    let archive = |value: u8| {
        let script =
            format!("echo 'int v() {{ return {value}; }}' | cc -xc - -c -o v.o; ar crs libv.a v.o");
        downwind_testkit::Run::of(repo.at(&folder).command("sh").args(["-ec", &script]))
            .assert_success();
    };
    let linking = repo.with_env("FOLDER", &folder);
    archive(2);
    linking.cargo("test --workspace --no-run").assert_success();
    archive(1);
    pass(&linking);
    archive(2);
    assert_caught(&linking);
}

#[test]
fn a_file_counts_that_a_downloaded_macro_has_the_assembler_read() {
    let code = r#"#[macro_export] macro_rules! embed { ($file:literal) => {
        core::arch::global_asm!(".section .rodata", ".globl BLOB", "BLOB:", concat!(".incbin \"", $file, "\""), ".text");
        unsafe extern "C" { safe static BLOB: u8; }
    } }"#;
    let body = r#"mod blob { x::embed!("data/value"); pub fn first() -> u8 { BLOB } }
        assert_eq!(blob::first(), b'1');"#;
    let a = testing("a", body);
    let repo = workspace([a.manifest("[dependencies]")])
        .unverified()
        .build()
        .with_env("CARGO_INCREMENTAL", "1");
    let facade = Crate::empty("x").code("pub use inner::embed;");
    let facade = facade.manifest("[dependencies]\ninner.path = 'inner'");
    let facade = facade.file("inner/Cargo.toml", "[package]\nname = 'inner'\nedition = '2021'");
    let upstream = repo.upstream(&facade.file("inner/src/lib.rs", code));
    repo.append("crates/a/Cargo.toml", &format!("x = {{ git = '{}' }}", upstream.url()));
    repo.update_lockfile("--workspace");
    pass(&repo);
    repo.write("data/value", "2");
    assert_caught(&repo);
}

#[test]
fn all_that_a_macro_reads_in_a_downloaded_crate_counts_though_plain_cargo_built_it() {
    let repo = workspace([testing("a", "assert_eq!(x::VALUE, 1);").manifest("[dependencies]")])
        .unverified()
        .build();
    depend_on_macro_user(&repo, READS_VALUE);
    repo.cargo("test --workspace --no-run").assert_success();
    let first = repo.test();
    first.assert_code(0);
    assert_eq!(first.run.stderr.matches("Compiling a ").count(), 1, "{}", first.run);
    repo.test().assert_code(0).assert_journal(&[]);
    repo.append("crates/a/src/lib.rs", "// edited");
    let results = repo.test();
    results.assert_code(0);
    assert!(!results.run.stderr.contains("Compiling x "), "{}", results.run);

    assert_caught(&repo.with_env("VALUE", "2"));
    pass(&repo);
    repo.write("data/override", "2");
    assert_caught(&repo);
}

#[test]
fn every_variable_counts_for_a_macro_that_lists_them_in_a_downloaded_crate() {
    let repo = workspace([testing("a", "assert_eq!(x::VALUE, 1);").manifest("[dependencies]")])
        .unverified()
        .build();
    let lists = r#"std::env::vars().find(|it| it.0 == "VALUE").map_or("1".into(), |it| it.1)"#;
    depend_on_macro_user(&repo, lists);
    pass(&repo);
    assert_caught(&repo.with_env("VALUE", "2"));
}

#[test]
fn a_downloaded_crate_whose_macros_read_nothing_is_not_built_again() {
    let repo = workspace([testing("a", "assert_eq!(x::VALUE, 1);").manifest("[dependencies]")])
        .unverified()
        .build();
    depend_on_macro_user(&repo, r#""1""#);
    repo.cargo("test --workspace --no-run").assert_success();
    let results = repo.test();
    results.assert_code(0);
    assert!(results.run.stderr.contains("Compiling a "), "{}", results.run);
    assert!(!results.run.stderr.contains("Compiling x "), "{}", results.run);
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
