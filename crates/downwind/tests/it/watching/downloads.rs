//! What downloaded crates use besides their own sources.

use std::net::TcpListener;

use downwind_testkit::{Crate, Repo, Run};

use super::{assert_caught, pass, testing, workspace};
use crate::fixtures::{
    READS_VALUE, TEXT_FROM_SCRIPT, TEXT_FROM_VARIABLE, depend_on_download, depend_on_macro_user,
    write_with_old_time,
};

/// `a` expects 1 from a downloaded crate's macro with this body.
fn downloading_macro_user(body: &str) -> Repo {
    let a = testing("a", "assert_eq!(x::VALUE, 1);").manifest("[dependencies]");
    let repo = workspace([a]).unverified().build();
    depend_on_macro_user(&repo, body);
    repo
}

/// `a` downloads `x`, and has a test with this body.
fn downloading(x: &Crate, body: &str) -> Repo {
    let repo = workspace([testing("a", body).manifest("[dependencies]")]).unverified().build();
    depend_on_download(&repo, x);
    repo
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
    depend_on_download(&repo, &third_party);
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
    depend_on_download(&repo, &Crate::lib("x").build_script(script));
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
fn a_static_library_that_a_downloaded_crate_bundles_counts_however_it_is_named() {
    let searches = r#"println!("cargo:rerun-if-changed=build.rs");
        println!("cargo:rustc-link-search=native={}", std::env::var("FOLDER").unwrap());"#;
    let namings = [
        (r#"println!("cargo:rustc-link-lib=static=v");"#, "", "target/sdk"),
        (r#"println!("cargo:rustc-flags=-l static=v");"#, "", "data"),
        ("", r#"#[link(name = "v", kind = "static")]"#, "data"),
    ];
    for (instruction, attribute, folder) in namings {
        let x = Crate::empty("x")
            .code(&format!(r#"{attribute} unsafe extern "C" {{ pub safe fn v() -> i32; }}"#))
            .build_script(&format!("{searches}{instruction}"));
        let repo = downloading(&x, "assert_eq!(x::v(), 1);");
        repo.write(format!("{folder}/version"), "1");
        let folder = repo.path(folder);
        let archive = |value: u8| {
            let script = format!(
                "echo 'int v() {{ return {value}; }}' | cc -xc - -c -o v.o; ar crs libv.a v.o"
            );
            Run::of(repo.at(&folder).command("sh").args(["-ec", &script])).assert_success();
        };
        let linking = repo.with_env("FOLDER", &folder);
        archive(2);
        linking.cargo("test --workspace --no-run").assert_success();
        archive(1);
        pass(&linking);
        archive(2);
        assert_caught(&linking);
    }
}

#[test]
fn a_downloaded_crate_that_bundles_what_its_script_has_built_is_not_built_again() {
    let script = r#"let out = std::env::var("OUT_DIR").unwrap();
        let build = "echo 'int v() { return 1; }' | cc -xc - -c -o v.o; ar crs libv.a v.o";
        std::process::Command::new("sh").args(["-ec", build]).current_dir(&out).status().unwrap();
        println!("cargo:rerun-if-changed={}/build.rs", env!("CARGO_MANIFEST_DIR"));
        println!("cargo:rustc-link-search=native={out}\ncargo:rustc-link-lib=static=v");"#;
    let x = Crate::empty("x").code(r#"unsafe extern "C" { pub safe fn v() -> i32; }"#);
    let repo = downloading(&x.build_script(script), "assert_eq!(x::v(), 1);");
    repo.cargo("test --workspace --no-run").assert_success();
    let results = repo.test();
    results.assert_code(0);
    assert!(!results.run.stderr.contains("Compiling x "), "{}", results.run);
}

#[test]
fn a_named_file_counts_by_its_content_though_an_upgrade_gives_it_an_old_time() {
    let copies = r#"let file = std::env::var("FILE").unwrap();
        println!("cargo:rerun-if-changed={file}");
        println!("cargo:rustc-env=TEXT={}", std::fs::read_to_string(file).unwrap());"#;
    let of_rustc = Crate::empty("x").code(r#"pub const TEXT: &str = include_str!(env!("FILE"));"#);
    let of_script = Crate::empty("x").code(TEXT_FROM_SCRIPT).build_script(copies);
    for x in [of_rustc, of_script] {
        let repo = downloading(&x, r#"assert_eq!(x::TEXT, "1");"#);
        let file = repo.scratch_folder().join("data");
        let repo = repo.with_env("FILE", &file);
        write_with_old_time(&file, "2");
        repo.cargo("test --workspace --no-run").assert_success();
        write_with_old_time(&file, "1");
        let first = repo.test();
        first.assert_code(0);
        assert_eq!(first.run.stderr.matches("Compiling a ").count(), 1, "{}", first.run);
        write_with_old_time(&file, "2");
        assert_caught(&repo);
    }
}

#[test]
fn a_downloaded_script_runs_again_for_the_variables_of_cargos_config_that_it_has_read() {
    let x = Crate::empty("x").code(TEXT_FROM_SCRIPT).build_script(TEXT_FROM_VARIABLE);
    let repo = downloading(&x, r#"assert_eq!(x::TEXT, "1");"#);
    repo.write(".cargo/config.toml", "[env]\nLIMIT = '1'\n");
    pass(&repo);
    repo.append(".cargo/config.toml", "UNREAD = '1'");
    let results = repo.test();
    results.assert_code(0);
    assert!(!results.run.stderr.contains("Compiling x "), "{}", results.run);
    repo.replace(".cargo/config.toml", "LIMIT = '1'", "LIMIT = '2'");
    repo.test().assert_code(1).assert_result("a", "failed");
}

#[test]
fn a_downloaded_script_that_runs_again_does_not_find_its_earlier_files() {
    let script = r#"println!("cargo:rerun-if-env-changed=NAME");
        let [out, name] = ["OUT_DIR", "NAME"].map(|it| std::env::var(it).unwrap());
        std::fs::write(format!("{out}/{name}"), "").unwrap();"#;
    let includes = r#"pub const TEXT: &str = include_str!(concat!(env!("OUT_DIR"), "/old"));"#;
    let x = Crate::empty("x").code(includes).build_script(script);
    for is_first_run_watched in [true, false] {
        let repo = downloading(&x, "").with_env("NAME", "old");
        if is_first_run_watched {
            pass(&repo);
        } else {
            repo.cargo("test --workspace --no-run").assert_success();
        }
        repo.with_env("NAME", "new").test().assert_code(1);
    }
}

#[test]
fn a_downloaded_script_starts_afresh_when_what_its_dependency_has_made_changes() {
    let script = r#"println!("cargo:rerun-if-changed=build.rs");
        let file = std::env::var("OUT_DIR").unwrap() + "/made";
        if !std::fs::exists(&file).unwrap() { std::fs::write(file, base::TEXT).unwrap(); }"#;
    let of_base = r#"fn main() { println!("cargo:rerun-if-env-changed=LIMIT");
        println!("cargo:rustc-env=TEXT={}", std::env::var("LIMIT").unwrap()); }"#;
    let x = Crate::empty("x")
        .code(r#"pub const TEXT: &str = include_str!(concat!(env!("OUT_DIR"), "/made"));"#)
        .build_script(script)
        .manifest("[build-dependencies]\nbase.path = 'base'")
        .file("base/Cargo.toml", "[package]\nname = 'base'\nedition = '2021'")
        .file("base/build.rs", of_base)
        .file("base/src/lib.rs", TEXT_FROM_SCRIPT);
    let repo = downloading(&x, r#"assert_eq!(x::TEXT, "1");"#);
    pass(&repo.with_env("LIMIT", "1"));
    assert_caught(&repo.with_env("LIMIT", "2"));
}

#[test]
fn every_variable_counts_for_a_downloaded_script_that_lists_them_and_names_none() {
    let lists = r#"println!("cargo:rerun-if-changed=build.rs");
        let found = std::env::vars().find(|it| it.0 == "LIMIT");
        println!("cargo:rustc-env=TEXT={}", found.map_or("1".into(), |it| it.1));"#;
    let listing = |script: &str| {
        let x = Crate::empty("x").code(TEXT_FROM_SCRIPT).build_script(script);
        let repo = downloading(&x, r#"assert_eq!(x::TEXT, "1");"#);
        pass(&repo);
        repo
    };
    assert_caught(&listing(lists).with_env("LIMIT", "2"));

    let repo = listing(&format!(r#"{lists} println!("cargo:rerun-if-env-changed=LIMIT");"#));
    repo.with_env("UNNAMED", "1").test().assert_code(0).assert_journal(&[]);
    assert_caught(&repo.with_env("LIMIT", "2"));
}

#[test]
fn the_home_folder_counts_for_a_downloaded_script_that_reads_a_file_there() {
    let script = r#"println!("cargo:rerun-if-changed=build.rs");
        let file = std::env::var("HOME").unwrap() + "/sdk";
        println!("cargo:rustc-env=TEXT={}", std::fs::read_to_string(file).unwrap());"#;
    let x = Crate::empty("x").code(TEXT_FROM_SCRIPT).build_script(script);
    let repo = downloading(&x, r#"assert_eq!(x::TEXT, "1");"#);
    let with_sdk = |version: &str| {
        let home = repo.scratch_folder();
        std::fs::write(home.join("sdk"), version).unwrap();
        repo.with_env("HOME", home)
    };
    with_sdk("1").test().assert_code(0);
    with_sdk("2").test().assert_code(1);
}

#[test]
fn a_service_that_a_downloaded_script_has_used_is_a_hole_for_as_long_as_its_output_stays() {
    let service = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = service.local_addr().unwrap();
    let script = format!(
        r#"println!("cargo:rerun-if-changed=build.rs");
        std::net::TcpStream::connect("{address}").unwrap();"#
    );
    let repo = downloading(&Crate::lib("x").build_script(&script), "");
    repo.test().assert_code(0);
    for _ in 0..2 {
        let again = repo.test();
        again.assert_code(0).assert_journal(&["a"]);
        let output = &again.run;
        assert!(output.stdout.contains("downloaded crate's build script"), "{output}");
        assert!(!output.stderr.contains("Compiling x "), "{output}");
    }
}

#[test]
fn a_downloaded_script_that_cargo_always_runs_costs_no_second_build() {
    let x = Crate::lib("x").build_script(r#"println!("cargo:rerun-if-changed=missing");"#);
    let repo = downloading(&x, "");
    repo.test().assert_code(0);
    repo.append("crates/a/src/lib.rs", "// edited");
    let results = repo.test();
    results.assert_code(0);
    assert!(!results.run.stderr.contains("Rebuilding"), "{}", results.run);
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
    depend_on_download(&repo, &facade.file("inner/src/lib.rs", code));
    pass(&repo);
    repo.write("data/value", "2");
    assert_caught(&repo);
}

#[test]
fn all_that_a_macro_reads_in_a_downloaded_crate_counts_though_plain_cargo_built_it() {
    let repo = downloading_macro_user(READS_VALUE);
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
    let lists = r#"std::env::vars().find(|it| it.0 == "VALUE").map_or("1".into(), |it| it.1)"#;
    let repo = downloading_macro_user(lists);
    pass(&repo);
    assert_caught(&repo.with_env("VALUE", "2"));
}

#[test]
fn a_downloaded_crate_whose_macros_read_nothing_is_not_built_again() {
    let repo = downloading_macro_user(r#""1""#);
    repo.cargo("test --workspace --no-run").assert_success();
    let results = repo.test();
    results.assert_code(0);
    assert!(results.run.stderr.contains("Compiling a "), "{}", results.run);
    assert!(!results.run.stderr.contains("Compiling x "), "{}", results.run);
}
