//! No pass rests on an output that a clean build would not make.

use downwind_testkit::{Crate, Dep, Repo, Run, Runner, Workspace};

use crate::fixtures::{switched, table, trusting};
use crate::stale_builds::replace_backdated;

fn old_layout(repo: Repo) -> Repo {
    repo.with_env("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "false")
}

/// The layout of Cargo 1.100, in a build folder that only Cargo can name.
fn new_layout(repo: Repo) -> Repo {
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
    let workspace = Workspace::new()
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
    assert!(!first.assert_code(0).run.stderr.contains("no green"), "{}", first.run);

    repo.replace("crates/generated/build.rs", "old.rs", "new.rs");
    repo.replace("crates/renamed/Cargo.toml", "old_plugin", "new_plugin");
    repo.git("mv crates/renamed/src/bin/old.rs crates/renamed/src/bin/new.rs");
    repo.git("rm crates/renamed/examples/old_example.rs");
    repo.replace("crates/temporary/tests/it.rs", "std::fs::create_dir_all(&folder).unwrap();", "");
    replace_backdated(&repo, "crates/backdated/src/main.rs", "1", "2");
    let results = repo.test_with("--all");
    for name in ["generated", "renamed", "temporary", "backdated"] {
        results.assert_result(name, "failed");
    }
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
    results.run.assert_stderr_has("no green is recorded for a");
}
