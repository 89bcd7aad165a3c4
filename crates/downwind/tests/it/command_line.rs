//! Arguments, output formats and exit codes.

use downwind_testkit::{Crate, Repo, Workspace};
use serde_json::{Value, json};

use crate::fixtures::{A_LIB, A_MANIFEST, chain, table};

fn with_a_edited() -> Repo {
    let repo = chain().build();
    repo.edit(A_LIB);
    repo
}

#[test]
fn lines_are_the_default_format() {
    with_a_edited().downwind("affected --base main").assert_success().assert_lines(&["a", "b"]);
}

#[test]
fn args_format_is_ready_for_cargo() {
    with_a_edited().downwind("affected --base main --format args").assert_lines(&["-p a -p b"]);
}

#[test]
fn json_holds_the_documented_fields() {
    let document: Value = with_a_edited().downwind("affected --base main --format json").json();
    for (pointer, expected) in [
        ("/schema", json!(1)),
        ("/outcome", json!("mapped")),
        ("/total", json!(3)),
        ("/affected/1/id", json!("b")),
        ("/affected/1/reasons/0/kind", json!("input-changed")),
        ("/affected/1/reasons/0/path", json!(A_LIB)),
        ("/affected/1/reasons/0/via", json!(["a"])),
        ("/invalidators", json!([])),
        ("/base/name", json!("main")),
    ] {
        assert_eq!(document.pointer(pointer), Some(&expected), "{pointer} of {document:#}");
    }
    assert!(document["registry_version"].is_u64(), "{document:#}");
}

#[test]
fn empty_selection_prints_nothing_and_succeeds() {
    chain().build().downwind("affected --base main").assert_success().assert_lines(&[]);
}

#[test]
fn exec_appends_the_packages_to_a_shell_command() {
    let command = "echo first && echo got";
    let run = with_a_edited().downwind(["affected", "--base", "main", "--exec", command]);
    run.assert_success().assert_lines(&["first", "got -p a -p b"]);
}

#[test]
fn exec_that_fails_exits_1() {
    let command = "sh -c 'exit 7'";
    with_a_edited().downwind(["affected", "--base", "main", "--exec", command]).assert_code(1);
}

#[test]
fn exec_does_not_run_when_nothing_is_selected() {
    let repo = chain().build();
    repo.downwind(["affected", "--base", "main", "--exec", "touch ran"]).assert_success();
    assert!(!repo.path("ran").exists());
}

#[test]
fn exec_passes_each_of_very_many_targets_once() {
    // Together the names exceed the 128 KiB that Linux allows one argument, such as a script.
    let names: Vec<_> = (0..700).map(|index| format!("p{index:03}{}", "x".repeat(200))).collect();
    let workspace = names.iter().enumerate().fold(Workspace::new(), |workspace, (index, name)| {
        workspace.with(Crate::lib(name).at(&format!("crates/{index}")))
    });
    let run = workspace.unverified().build().downwind("affected --all --exec echo");
    let words = run.assert_success().stdout.split_whitespace();
    assert_eq!(words.filter(|word| *word != "-p").collect::<Vec<_>>(), names);
}

fn patterns_limit_the_targets(patterns: &str, expected: &[&str]) {
    let repo = chain().with(Crate::lib("b-two").dep("a")).build();
    repo.edit(A_LIB);
    repo.affected_with(format!("{patterns} --base main")).assert_mapped(expected);
}

table!(patterns_limit_the_targets {
    pattern_by_name: "b", &["b"];
    pattern_by_glob: "b*", &["b", "b-two"];
    several_patterns: "a b-two other", &["a", "b-two"];
    pattern_that_is_not_affected: "other", &[];
});

fn is_a_usage_error(args: &str, message: &str) {
    with_a_edited().downwind(args).assert_code(2).assert_stderr_has(message).assert_lines(&[]);
}

table!(is_a_usage_error {
    pattern_that_matches_nothing: "affected missing-* --base main", "missing-*";
    why_of_an_unknown_target: "why missing --base main", "missing";
    unknown_option: "affected --bogus", "--bogus";
    empty_command: "affected --exec=", "--exec";
    unknown_format: "affected --format yaml", "yaml";
    base_together_with_all: "affected --base main --all", "--all";
    missing_config_file: "--config missing.toml affected --base main", "missing.toml";
});

#[test]
fn line_output_with_no_target_list_is_one_line_that_cargo_refuses() {
    let repo = chain().build();
    repo.append(A_MANIFEST, "[broken");
    let runs = ["lines", "args"]
        .map(|format| repo.downwind(["affected", "--base", "main", "--format", format]));
    repo.discard_changes();
    for run in runs {
        assert_eq!(run.assert_code(3).lines().len(), 1, "{run}");
        for prefix in ["check", "check -p"] {
            let cargo = repo.cargo(format!("{prefix} {}", run.stdout));
            assert!(!cargo.succeeded(), "{cargo}");
        }
    }
}

#[test]
fn exec_does_not_run_with_no_target_list() {
    let repo = chain().build();
    repo.append(A_MANIFEST, "[broken");
    repo.downwind(["affected", "--base", "main", "--exec", "touch ran"]).assert_code(3);
    assert!(!repo.path("ran").exists());
}

#[test]
fn why_explains_a_skipped_target() {
    with_a_edited().why("other").assert_stdout_has("unchanged");
}

#[test]
fn why_names_the_invalidator_and_its_file() {
    let repo = chain().build();
    repo.write(".cargo/config.toml", "[env]\nX = '1'\n");
    repo.why("other").assert_stdout_has("cargo-config").assert_stdout_has(".cargo/config.toml");
}
