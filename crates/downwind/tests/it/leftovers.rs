//! No pass rests on an output that a clean build would not make.

use downwind_testkit::{Crate, Dep, Repo, Run, Runner, Workspace};

use crate::fixtures::{switched, table, trusting};
use crate::stale_builds::replace_backdated;

fn old_layout(repo: Repo) -> Repo {
    repo.with_env("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "false")
}

/// The layout of Cargo 1.100, in a build folder that only Cargo can name.
pub fn new_layout(repo: Repo) -> Repo {
    let has_nightly = Run::of(repo.command("cargo").args(["+nightly", "-V"])).succeeded();
    let unlock = "__CARGO_TEST_CHANNEL_OVERRIDE_DO_NOT_USE_THIS";
    repo.with_env(if has_nightly { "RUSTUP_TOOLCHAIN" } else { unlock }, "nightly")
        .with_env("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true")
        .with_env("CARGO_BUILD_BUILD_DIR", "{cargo-cache-home}/build/{workspace-path-hash}")
}

/// Each crate passes on one kind of leftover, after an edit that breaks it in a clean build.
fn no_leftover_passes_a_test(layout: fn(Repo) -> Repo) {
    let script = r#"let out = std::env::var("OUT_DIR").unwrap();
        std::fs::write(format!("{out}/native.a"), vec![0; 17 << 20]).unwrap();
        std::fs::write(format!("{out}/old.rs"), "").unwrap();"#;
    let generated = switched("generated")
        .build_script(script)
        .code(r#"include!(concat!(env!("OUT_DIR"), "/old.rs"));"#);
    let finds = r#"let exists = |name| std::path::Path::new("../../target/debug").join(name).exists();
        assert!(["old", "gone", "examples/old_example", "libold_plugin.so"].into_iter().any(exists));"#;
    let renamed = Crate::lib("renamed")
        .manifest("[lib]\nname = 'old_plugin'\ncrate-type = ['cdylib']\ntest = false")
        .file("src/bin/old.rs", "fn main() {}")
        .file("examples/old_example.rs", "fn main() {}")
        .test(finds);
    let writes = r#"let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("out");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("report"), "").unwrap();"#;
    let starts = r#"let output = std::process::Command::new(env!("CARGO_BIN_EXE_backdated")).output();
        assert_eq!(output.unwrap().stdout, b"1");"#;
    let writes_in = |name: &str, folder: &str| {
        let folder = format!("let folder = {folder};\n");
        Crate::empty(name).test(&(folder + writes.split_once('\n').unwrap().1))
    };
    let beside = writes_in("beside", "std::env::current_exe().unwrap().with_file_name(\"made\")");
    let inside = writes_in("inside", "std::path::Path::new(env!(\"OUT_DIR\")).join(\"made\")")
        .build_script(r#"println!("cargo:rerun-if-changed=build.rs");"#);
    // The script writes to the profile's folder, and only if the file is not there.
    let header = |name: &str| {
        let path = format!(
            r#"std::path::Path::new(&out).ancestors().find(|folder| folder.ends_with("debug")).unwrap().join("{name}.h")"#
        );
        Crate::empty(name)
            .build_script(&format!(
                "let out = std::env::var(\"OUT_DIR\").unwrap(); let _ = std::fs::File::create_new({path});"
            ))
            .test(&format!("let out = env!(\"OUT_DIR\"); assert!({path}.exists());"))
    };
    let workspace = Workspace::new()
        .with(beside)
        .with(inside)
        .with(header("dropped"))
        .with(header("kept"))
        .with(generated)
        .with(renamed)
        .with(Crate::empty("temporary").test(writes))
        .with(Crate::bin("backdated").test(starts));
    let repo = layout(trusting(workspace, "").build()).with_runner(Runner::Cargo);
    repo.write("crates/renamed/src/bin/gone.rs", "fn main() {}");
    repo.cargo("build -p renamed").assert_success();
    repo.remove("crates/renamed/src/bin/gone.rs");
    repo.write("target/debug/notes", "the user's");
    let first = repo.test_with("--all");
    assert!(!first.assert_code(0).run.stderr.contains("no pass is recorded"), "{}", first.run);

    repo.replace("crates/generated/build.rs", "old.rs", "new.rs");
    repo.replace("crates/renamed/Cargo.toml", "old_plugin", "new_plugin");
    repo.git("mv crates/renamed/src/bin/old.rs crates/renamed/src/bin/new.rs");
    repo.git("rm crates/renamed/examples/old_example.rs");
    for name in ["temporary", "beside", "inside"] {
        repo.replace(
            &format!("crates/{name}/tests/it.rs"),
            "std::fs::create_dir_all(&folder).unwrap();",
            "",
        );
    }
    repo.replace("crates/dropped/build.rs", "dropped.h", "other.h");
    repo.edit("crates/kept/build.rs");
    replace_backdated(&repo, "crates/backdated/src/main.rs", "1", "2");
    let results = repo.test_with("--all");
    for name in ["generated", "renamed", "temporary", "backdated", "beside", "inside", "dropped"] {
        results.assert_result(name, "failed");
    }
    results.assert_result("kept", "passed");
    assert!(repo.path("target/debug/gone").exists());
    assert_eq!(repo.read("target/debug/notes"), "the user's");
}

table!(no_leftover_passes_a_test {
    in_the_old_layout: old_layout;
    in_the_new_layout: new_layout;
});

#[test]
fn crates_that_cargo_does_not_watch_by_content_are_rebuilt_after_an_edit() {
    let checks = |name: &str, dependency: &str| {
        let test = format!("assert_eq!({dependency}::value(), 1);");
        Crate::lib(name).manifest("[lib]\ndoctest = false").unit_test(&test)
    };
    let config = "[source.crates-io]\nreplace-with = 'own'\n[source.own]\ndirectory = 'vendor'\n";
    let workspace = Workspace::new().with(checks("a", "vendored")).with(checks("b", "outside"));
    let repo = trusting(workspace, "").build();
    let outside = repo.upstream(&Crate::lib("outside"));
    repo.write(".cargo/config.toml", config);
    repo.write("vendor/vendored/Cargo.toml", "[package]\nname = 'vendored'\nversion = '1.0.0'\n");
    repo.write("vendor/vendored/src/lib.rs", "pub fn value() -> u32 { 1 }");
    repo.write("vendor/vendored/.cargo-checksum.json", r#"{"files":{}}"#);
    repo.append("crates/a/Cargo.toml", "[dependencies.vendored]\nversion = '1'");
    let path = outside.folder().display();
    repo.append("crates/b/Cargo.toml", &format!("[dependencies.outside]\npath = '{path}'"));
    repo.cargo("generate-lockfile").assert_success();
    repo.commit();

    repo.test_with("--all").assert_code(0);
    let again = repo.test_with("--all --no-cache").run;
    assert!(!again.stderr.contains("Compiling vendored"), "{again}");
    repo.replace("vendor/vendored/src/lib.rs", "{ 1 }", "{ 2 }");
    replace_backdated(&outside, "src/lib.rs", "{ 1 }", "{ 2 }");
    repo.test_with("--all").assert_result("a", "failed").assert_result("b", "failed");
}

#[test]
fn a_layout_that_is_not_known_leaves_no_green() {
    let repo = trusting(Workspace::new().with(switched("a")), "").build();
    let script =
        "#!/bin/sh\nPROGRAM \"$@\" || exit\nfind target -name '*.d' -delete 2>/dev/null\ntrue\n";
    let repo = repo.with_runner(Runner::Cargo).with_stand_in("cargo", script);
    repo.test_with("--all").assert_code(0).run.assert_stderr_has("sources of a was not found");
    repo.test_with("--all").assert_code(0).assert_journal(&["a:unit"]);
}

#[test]
fn features_that_cargo_tree_did_not_show_make_every_crate_build() {
    let shared = Crate::lib("shared")
        .feature("seen", &[])
        .feature("hidden", &[])
        .code("pub const IS_HIDDEN_ON: bool = cfg!(feature = \"hidden\");");
    let a = Crate::lib("a")
        .dep(Dep::path("shared").features(&["seen"]))
        .unit_test("assert!(shared::IS_HIDDEN_ON);");
    let b = Crate::lib("b").dep(Dep::path("shared").features(&["hidden"]));
    let repo = trusting(Workspace::new().with(shared).with(a).with(b), "").build();
    let script = "#!/bin/sh\n[ \"$1\" = tree ] || exec PROGRAM \"$@\"\n\
                  PROGRAM \"$@\" | sed 's/hidden,*//; s/seen//'\n";
    let results = repo.with_stand_in("cargo", script).test_with("a --all");
    results.assert_code(0).run.assert_stderr_has("Building every crate, since shared v1.0.0");
    results.run.assert_stderr_has("no pass is recorded for a");
}

#[test]
fn a_program_that_the_user_has_built_gives_a_green_only_if_it_is_of_these_sources() {
    let starts = |path: &str| {
        format!(
            r#"assert_eq!(std::process::Command::new("../../target/{path}").output().unwrap().stdout, b"1");"#
        )
    };
    let optional = Crate::bin("optional")
        .feature("cli", &[])
        .manifest("[[bin]]\nname = 'optional'\npath = 'src/main.rs'\nrequired-features = ['cli']")
        .test(&starts("debug/optional"));
    let workspace =
        Workspace::new().with(optional).with(Crate::bin("tool").test(&starts("release/tool")));
    let repo = trusting(workspace, "").build().with_runner(Runner::Cargo).scanning();
    repo.cargo("build -p optional --features cli").assert_success();
    repo.cargo("build -p tool --release").assert_success();
    let first = repo.test_with("--all");
    first.assert_code(0).run.assert_stderr_has("tests may use target/debug/optional");
    assert!(!first.run.stderr.contains("target/release/tool"), "{}", first.run);

    replace_backdated(&repo, "crates/tool/src/main.rs", "1", "2");
    repo.test_with("tool --all").run.assert_stderr_has("tests may use target/release/tool");
    repo.edit("crates/tool/src/main.rs");
    repo.test_with("tool --all").assert_result("tool", "failed");
    assert!(repo.path("target/release/tool").exists());
}

#[test]
fn a_library_without_tests_is_built_once_and_no_timing_reports_pile_up() {
    let helper = Crate::lib("helper").manifest("[lib]\ntest = false\ndoctest = false");
    let user = Crate::lib("user").dev_dep("helper").test("assert_eq!(helper::value(), 1);");
    let repo = trusting(Workspace::new().with(helper).with(user), "").build();
    for args in ["--all --mode precise", "--all --mode precise --no-cache"] {
        let results = repo.test_with(args);
        assert!(!results.assert_code(0).run.stderr.contains("Rebuilding"), "{}", results.run);
    }
    assert!(std::fs::read_dir(repo.path("target/cargo-timings")).unwrap().count() <= 1);
}

#[test]
fn a_vendored_file_that_no_longer_fits_its_checksum_fails_the_run() {
    const OF_NOTHING: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
    let repo = Workspace::new().with(Crate::lib("a").unit_test("")).build();
    let config = "[source.crates-io]\nreplace-with = 'own'\n[source.own]\ndirectory = 'vendor'\n";
    repo.write(".cargo/config.toml", config);
    repo.write("vendor/v/Cargo.toml", "[package]\nname = 'v'\nversion = '1.0.0'\n");
    repo.write("vendor/v/src/lib.rs", "");
    repo.write("vendor/v/README.md", "");
    repo.write(
        "vendor/v/.cargo-checksum.json",
        format!(r#"{{"files":{{"README.md":"{OF_NOTHING}"}}}}"#),
    );
    repo.append("crates/a/Cargo.toml", "[dependencies.v]\nversion = '1'");
    repo.update_lockfile("--workspace");
    repo.commit_to_base();
    repo.test().assert_code(0);
    repo.write("vendor/v/README.md", "edited");
    assert!(!repo.downwind("test").assert_stderr_has("the listed checksum").succeeded());
}
