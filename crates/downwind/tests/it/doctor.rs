//! `downwind doctor` on Cargo.

use downwind_testkit::{Crate, Dep, Repo, Workspace};
use serde_json::Value;

use crate::fixtures::{A_LIB, switched, trusting};
use crate::precise::b_with;

fn findings(repo: &Repo) -> Vec<Value> {
    let run = repo.downwind("doctor --format json");
    let document: Value = run.assert_success().json();
    assert_eq!(document["notes"], serde_json::json!([]), "{run}");
    document["findings"].as_array().unwrap().clone()
}

fn names(findings: &[Value]) -> Vec<String> {
    let name = |finding: &Value| {
        format!("{} {}", finding["id"].as_str().unwrap(), finding["subject"].as_str().unwrap())
    };
    findings.iter().map(name).collect()
}

fn with_assets(name: &str, script: &str) -> Crate {
    let add = |package: Crate, file| package.file(&format!("assets/{file}.txt"), "1");
    ["a", "b", "c", "d"].into_iter().fold(Crate::lib(name), add).build_script(script)
}

/// The units that Cargo compiles for the tests.
fn compiled(repo: &Repo) -> usize {
    let run = repo.cargo("test --workspace --no-run --message-format=json");
    run.assert_success().lines().iter().filter(|line| line.contains(r#""fresh":false"#)).count()
}

#[test]
fn wide_watches_are_ranked_by_what_cargo_really_rebuilds() {
    let directive = r#"println!("cargo:rerun-if-changed=assets");"#;
    let all = r#"for it in std::fs::read_dir("assets").unwrap() { std::fs::read(it.unwrap().path()).unwrap(); }"#;
    let repo = Workspace::new()
        .with(with_assets(
            "wide",
            &format!(r#"{directive} std::fs::read("assets/a.txt").unwrap();"#),
        ))
        .with(with_assets("fair", &format!("{directive} {all}")))
        .with(with_assets("silent", ""))
        .with(Crate::bin("user").dep("wide").test(""))
        .with(Crate::lib("tester").dev_dep("wide"))
        .with(
            Crate::lib("builder")
                .build_dep("wide")
                .build_script(r#"println!("cargo:rerun-if-changed=build.rs");"#),
        )
        .with(Crate::lib("far").dep("builder").dep("tester"))
        .build();
    compiled(&repo);
    let findings = findings(&repo);
    assert_eq!(names(&findings), ["wide-watch wide", "default-watch silent"]);
    assert_eq!(
        [&findings[0]["figures"]["watched_files"], &findings[0]["figures"]["used_files"]],
        [4, 1]
    );
    assert!(findings[0]["fix"].as_str().unwrap().ends_with("only for assets/a.txt"));
    assert_eq!(compiled(&repo), 0, "examining has cost the user a build");
    for (finding, name) in findings.iter().zip(["wide", "silent"]) {
        repo.write(format!("crates/{name}/assets/d.txt"), "2");
        assert_eq!(finding["figures"]["rebuilt_units"], compiled(&repo), "{name}");
    }
    repo.downwind("doctor")
        .assert_stdout_has("wide-watch: the build script of wide")
        .assert_stdout_has("  fix: ");
}

#[test]
fn listing_and_cached_copying_are_uses_and_ignored_files_are_watched() {
    let directive = r#"println!("cargo:rerun-if-changed=assets");"#;
    let copy = r#"for name in ["a", "b", "c", "d"] {
        let copy = format!("{}/{name}", std::env::var("OUT_DIR").unwrap());
        if !std::path::Path::new(&copy).exists() { std::fs::copy(format!("assets/{name}.txt"), copy).unwrap(); }
    }"#;
    let repo = Workspace::new()
        .with(with_assets(
            "lister",
            &format!(r#"{directive} std::fs::read_dir("assets").unwrap().count();"#),
        ))
        .with(
            with_assets("copier", &format!("{directive} {copy}"))
                .file(".gitignore", "node_modules"),
        )
        .build();
    repo.remove("Cargo.lock");
    assert_eq!(names(&findings(&repo)), [""; 0]);
    assert!(!repo.path("Cargo.lock").exists());
    for index in 0..8 {
        repo.write(format!("crates/copier/assets/node_modules/{index}.js"), "");
    }
    assert_eq!(names(&findings(&repo)), ["wide-watch copier"]);
}

#[test]
fn a_watch_of_nothing_is_found_and_a_broken_build_is_a_note() {
    let a = Crate::lib("a").build_script(r#"println!("cargo:rerun-if-changed=gone");"#);
    let repo = Workspace::new().with(a).build();
    assert_eq!(names(&findings(&repo)), ["missing-watch a"]);
    repo.write("crates/a/build.rs", "broken");
    repo.downwind("doctor")
        .assert_success()
        .assert_stdout_has("the build script of a does not build");
    repo.downwind("doctor --experiment").assert_code(2);
}

#[test]
fn a_crate_that_is_widened_to_the_whole_tree_is_found_until_config_narrows_it() {
    let body = r#"let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        std::fs::read_dir(root).unwrap();"#;
    let repo = Workspace::new().with(Crate::lib("a")).with(b_with(body)).build();
    let found = findings(&repo);
    assert_eq!(names(&found), ["widened-crate b"]);
    assert!(found[0]["evidence"][0].as_str().unwrap().contains("crates/b/tests/it.rs:"));
    repo.write("downwind.toml", "[crates.b]\ntest_inputs = []\n");
    repo.commit_to_base();
    assert!(findings(&repo).is_empty());
}

#[test]
fn features_that_change_with_the_selection_are_found() {
    let repo = Workspace::new()
        .with(Crate::lib("shared").feature("extra", &[]))
        .with(Crate::lib("a").dep(Dep::from("shared").features(&["extra"])))
        .with(Crate::lib("b").dep("shared"))
        .build();
    let found = findings(&repo);
    assert_eq!(names(&found), ["feature-drift shared v1.0.0"]);
    assert_eq!(found[0]["evidence"][1], "they come with a");
    assert!(found[0]["evidence"][2].as_str().unwrap().ends_with("b, shared"));
}

#[test]
fn variables_that_never_repeat_are_found_by_name_and_from_the_store() {
    let code = r#"pub fn read() { for _ in [std::env::var("TICKET"), std::env::var("MODE"), std::env::var("GITHUB_RUN_ID")] {} }"#;
    let repo = trusting(Workspace::new().with(switched("a").code(code)), "").build().scanning();
    assert_eq!(names(&findings(&repo)), ["varying-variable GITHUB_RUN_ID"]);
    for (ticket, mode) in [("s3cret1", "x"), ("s3cret2", "x"), ("s3cret3", "y"), ("s3cret4", "z")] {
        repo.edit(A_LIB);
        repo.commit();
        repo.with_env("TICKET", ticket).with_env("MODE", mode).test().assert_code(0);
    }
    assert_eq!(
        names(&findings(&repo)),
        ["varying-variable GITHUB_RUN_ID", "varying-variable TICKET"]
    );
    assert!(!repo.downwind("doctor").stdout.contains("s3cret"));
    repo.append("downwind.toml", "ignore_env = [\"TICKET\", \"GITHUB_*\"]");
    assert!(findings(&repo).is_empty());
}
