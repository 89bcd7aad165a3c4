//! `downwind bazel-diff`. The scenarios are played on the server of `bazel_graph`.

use std::collections::BTreeMap;
use std::fs;

use downwind_testkit::{Run, Workspace};
use serde_json::{Value, json};

use crate::bazel_monorepo::Monorepo;

/// The path of a new file of hashes.
fn generate(repo: &Monorepo, args: &[&str]) -> String {
    let file = repo.scratch_folder().join("hashes.json").display().to_string();
    let mut command = repo.downwind_command(["bazel-diff", "generate-hashes", "-w", ".", "-b"]);
    Run::of(command.arg(repo.launcher()).args(args).arg(&file)).assert_success();
    file
}

fn impacted(repo: &Monorepo, start: &str, end: &str, args: &str) -> Run {
    repo.downwind(format!("bazel-diff get-impacted-targets -w . -sh {start} -fh={end} {args}"))
}

pub fn the_two_steps_give_the_impacted_targets_and_their_distances(repo: &Monorepo) {
    let edges = repo.scratch_folder().join("edges.json").display().to_string();
    let args = [
        "--includeTargetType",
        "-co",
        "--keep_going --order_output=full",
        "-d",
        &edges,
        "--no-useCquery",
    ];
    let start = generate(repo, &args);
    repo.edit("core/a.txt");
    repo.edit("tool/first.txt");
    let end = generate(repo, &args);

    let all = impacted(repo, &start, &end, "");
    assert_eq!(
        all.lines()[..4],
        ["//core:a.txt", "//tool:first.txt", "//api:api.gen", "//api:api"]
    );
    let rules: Vec<Value> = impacted(repo, &start, &end, &format!("-tt Rule -d {edges}")).json();
    let distances = |label: &str| {
        let found = rules.iter().find(|rule| rule["label"] == label)?;
        Some(json!([found["targetDistance"], found["packageDistance"]]))
    };
    assert_eq!(distances("//core:core"), Some(json!([0, 0])));
    assert_eq!(distances("//core:by_hand"), Some(json!([1, 0])));
    assert_eq!(distances("//api:test"), Some(json!([4, 1])));
    assert_eq!(distances("//tool:test"), Some(json!([2, 0])), "through the toolchain");
    assert_eq!(distances("//core:online"), Some(json!([0, 0])), "it is tagged `external`");
    assert_eq!(distances("//web:test"), None);
}

pub fn options_narrow_the_list_and_widen_the_hashes(repo: &Monorepo) {
    let seeds = repo.scratch_folder().join("seeds");
    fs::write(&seeds, "\u{feff}README.md \r\n\r\n").unwrap();
    let args = [
        "--useCquery=true",
        "--excludeTargetsQuery=attr(tags, manual, //...)",
        "--ignoredRuleHashingAttributes=script",
        "--alwaysAffectedTags=lint",
        "-tt=Rule",
        "-s",
        seeds.to_str().unwrap(),
    ];
    repo.append(
        "web/BUILD",
        "filegroup(name = 'lint', tags = ['lint'])\nscript_test(name = 'linted', data = [':lint'])",
    );
    let start = generate(repo, &args);
    repo.edit("pick/mac.txt");
    repo.replace("macros.bzl", "echo checked", "echo twice");
    impacted(repo, &start, &generate(repo, &args), "")
        .assert_lines(&["@@//web:lint", "@@//web:linted"]);

    repo.edit("README.md");
    let end = generate(repo, &args);
    let hashes: BTreeMap<String, String> =
        serde_json::from_slice(&fs::read(&end).unwrap()).unwrap();
    assert!(
        ["@@//core:by_hand", "@@//core:mac_only", "@@//core:a.txt"]
            .iter()
            .all(|label| !hashes.contains_key(*label))
    );
    assert_eq!(impacted(repo, &start, &end, "").lines().len(), hashes.len());

    repo.append("core/BUILD", "lib(");
    repo.downwind("bazel-diff generate-hashes -w .").assert_code(1).assert_lines(&[]);
    let start = generate(repo, &["-k"]);
    impacted(repo, &start, &generate(repo, &["-k"]), "").assert_stdout_has("//web:test\n");
}

#[test]
fn hashes_from_another_producer_impact_everything() {
    let repo = Workspace::new().unverified().with(downwind_testkit::Crate::lib("a")).build();
    let impacted =
        |args: &str| repo.downwind(format!("bazel-diff get-impacted-targets -fh theirs {args}"));
    repo.write("theirs", json!({"//a:rule": "Rule#1~1", "//z:file": "SourceFile#2~2"}).to_string());
    impacted("-sh theirs")
        .assert_lines(&["//z:file", "//a:rule"])
        .assert_stderr_has("warning: every target");
    repo.write("empty", "{}");
    impacted("-sh empty -tt Rule -o out --no-noBazelrc -v").assert_success();
    assert_eq!(repo.read("out"), "//a:rule\n");
    repo.write("cut", "{\"//a:rule\": \"Ru");
    impacted("-sh cut").assert_code(2).assert_stderr_has("cannot use cut");
}

pub fn a_dangling_dependency_impacts_nothing_and_fails_cquery(repo: &Monorepo) {
    repo.package("old", "filegroup(name = 'x', srcs = ['//gone:y'], tags = ['manual'])");
    impacted(repo, &generate(repo, &[]), &generate(repo, &[]), "").assert_lines(&["//core:online"]);
    repo.downwind("bazel-diff generate-hashes -w . --useCquery -k")
        .assert_code(1)
        .assert_stderr_has("//old:x");
}

#[test]
fn the_commands_for_a_server_or_a_snapshot_say_what_to_use() {
    let repo = Workspace::new().unverified().with(downwind_testkit::Crate::lib("a")).build();
    for command in ["warmup", "fingerprint", "serve"] {
        repo.downwind(format!("bazel-diff {command} -w ."))
            .assert_code(2)
            .assert_stderr_has("run `downwind affected");
    }
}
