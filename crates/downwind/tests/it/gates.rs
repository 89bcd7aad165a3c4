//! Deployable binaries are also compiled by themselves.

use downwind_testkit::{Crate, Dep, Repo, TestResults, Workspace};
use serde_json::Value;

use crate::fixtures::{A_LIB, trusting};

/// Each gate's name and what became of it.
fn gates(results: &TestResults) -> Vec<String> {
    let document: Value = results.run.json();
    let show = |gate: &Value| {
        let summary = ["result", "proof", "decision"].iter().find_map(|field| gate[field].as_str());
        format!("{} {}", gate["name"].as_str().unwrap(), summary.unwrap())
    };
    document["gates"].as_array().unwrap().iter().map(show).collect()
}

/// `big` covers more of the workspace than `also` does. `apart` does not use `a`.
fn three_binaries(config: &str) -> Repo {
    let workspace = Workspace::new()
        .with(Crate::lib("a"))
        .with(Crate::lib("b").dep("a"))
        .with(Crate::bin("also").dep("a").unit_test(""))
        .with(Crate::bin("apart"))
        .with(Crate::bin("big").dep("b"));
    let repo = trusting(workspace, config).build().scanning();
    repo.edit(A_LIB);
    repo
}

#[test]
fn a_gate_finds_an_error_that_the_features_of_the_test_build_hide() {
    let a = Crate::lib("a").feature("x", &[]).code("pub fn needed() {}");
    let server = Crate::bin("server")
        .dep("a")
        .dev_dep(Dep::path("a").features(&["x"]))
        .code("const _: fn() = a::needed;");
    let repo = trusting(Workspace::new().with(a).with(server), "").build();
    repo.replace(A_LIB, "pub fn needed", "#[cfg(feature = \"x\")]\npub fn needed");
    let results = repo.test();
    results
        .assert_code(1)
        .assert_result("server", "passed")
        .run
        .assert_stderr_has("Failed: server (server)");
    assert_eq!(gates(&results), ["server failed"]);
}

#[test]
fn a_lockfile_change_compiles_the_binaries_that_it_reaches() {
    let workspace = Workspace::new()
        .published(Crate::lib("x"))
        .with(Crate::bin("one").dep(Dep::registry("x", "1")))
        .with(Crate::bin("two"));
    let repo = trusting(workspace, "").build().scanning();
    repo.publish(&Crate::lib("x").version("1.1.0"));
    repo.update_lockfile("x");
    repo.edit("crates/two/src/main.rs");
    assert_eq!(gates(&repo.test()), ["one passed", "two unchanged"]);
    assert_eq!(gates(&repo.test()), ["one green", "two unchanged"]);
}

#[test]
fn the_cap_drops_the_smallest_gates_as_unchecked_and_no_tests() {
    let repo = three_binaries("[gates]\nmax = 1");
    let results = repo.test();
    results
        .assert_code(0)
        .assert_journal(&["also:unit"])
        .run
        .assert_stderr_has("under `[gates]`: also (also)");
    assert_eq!(gates(&results), ["also unchecked", "apart unchanged", "big passed"]);
    assert_eq!(gates(&repo.test()), ["also passed", "apart unchanged", "big green"]);
}

#[test]
fn config_can_rank_and_exclude_gates() {
    let repo = three_binaries("[gates]\nmax = 1\nrank = ['also']\nexclude = ['apart']");
    assert_eq!(gates(&repo.test()), ["also passed", "big unchecked"]);
}
