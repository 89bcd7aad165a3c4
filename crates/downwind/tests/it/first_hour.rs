//! What a new user sees, and commands that must fit together.

use downwind_testkit::{Crate, Repo, Workspace};
use serde_json::Value;

use crate::fixtures::{A_LIB, chain, switched, trusting};

fn one_switch() -> Repo {
    trusting(Workspace::new().with(switched("a")).with(switched("b")), "").build()
}

#[test]
fn targets_are_grouped_by_cause_and_listed_whole_on_request() {
    let users = (0..8).map(|number| Crate::lib(&format!("user{number}")).dep("a"));
    let repo = users.fold(chain(), Workspace::with).unverified().build();
    repo.edit(A_LIB);
    repo.edit("crates/other/src/lib.rs");
    let brief = repo.downwind("affected --base main").stderr;
    let lines: Vec<&str> = brief.lines().collect();
    assert!(lines[0].starts_with("Affected 11 of 11 targets (base: main"), "{brief}");
    assert_eq!(
        lines[1],
        "  crates/a/src/lib.rs changed: a, b, user0, user1, user2, user3 and 4 more"
    );
    assert_eq!(lines[2], "  crates/other/src/lib.rs changed: other");
    repo.downwind("affected --base main -v")
        .assert_stderr_has("    user7 ← crates/a/src/lib.rs changed, via a\n");
}

#[test]
fn why_takes_a_file_and_names_the_tests_that_failed() {
    let reader =
        Crate::lib("reader").test(r#"std::fs::read(["..", "..", "NOTES"].join("/")).unwrap();"#);
    let repo = trusting(Workspace::new().with(switched("a")).with(reader), "")
        .file("NOTES", "")
        .file("README.md", "")
        .build();
    repo.downwind(format!("why {A_LIB}")).assert_lines(&[
        "By a scan of the sources, crates/a/src/lib.rs may be an input of:",
        "  a",
    ]);
    let run = repo.downwind("test --all");
    assert!(
        !run.assert_success().stderr.contains("Timing report")
            && !run.stderr.contains("unit default"),
        "{run}"
    );
    repo.downwind("why NOTES README.md").assert_lines(&[
        "NOTES is an input of:",
        "  reader",
        "README.md is an input of no target, so an edit to it runs nothing",
    ]);

    repo.set_switch("a", true);
    repo.downwind("test a --all --no-cache")
        .assert_code(1)
        .assert_stderr_has("Failed: a, in unit\n");
    repo.downwind("why a --all").assert_stdout_has("\n  failed: unit\n");
}

#[test]
fn a_build_is_not_called_a_pass_and_a_wanted_timing_report_is_named() {
    let run = one_switch().downwind("test --all -- --no-run --timings");
    run.assert_success()
        .assert_stderr_has("Built, and no test has run: 2 of 2 targets built")
        .assert_stderr_has("Timing report saved");
}

#[test]
fn bare_commands_agree_on_their_files_and_the_gate_says_what_failed_and_what_is_missing() {
    let repo = one_switch();
    let planned = repo.downwind("plan --all --shards 2");
    assert!(
        !planned.assert_success().stderr.contains("about"),
        "a default is shown as a time\n{planned}"
    );
    let plan: Value = planned.json();
    let first = plan["shards"][0]["targets"][0].as_str().unwrap();
    repo.set_switch(first, true);
    repo.downwind("test --shard 1").assert_code(1);
    let gate = repo.downwind("gate");
    gate.assert_code(1)
        .assert_stdout_has("  - `unit`: `crates/")
        .assert_stdout_has("### Should have run, and left no result (1)")
        .assert_stdout_has("### Ran (1)");
}

#[test]
fn a_plan_whose_shards_never_ran_is_no_green_run() {
    let repo = one_switch();
    repo.downwind("plan --all").assert_success();
    let runs = |outcome: &str| {
        let report: Value = repo.downwind("report --format json").json();
        let mut outcomes = report["cost"]["by_outcome"].as_array().unwrap().iter();
        outcomes.find(|spent| spent["name"] == outcome).unwrap()["runs"].clone()
    };
    assert_eq!([runs("green"), runs("unfinished")], [0, 1]);
    repo.downwind("test --shard 1").assert_success();
    assert_eq!([runs("green"), runs("unfinished")], [1, 0]);
}

#[test]
fn documents_that_were_printed_into_the_checkout_select_nothing() {
    let repo = one_switch().scanning();
    repo.edit(A_LIB);
    repo.commit_to_base();
    let documents = [
        ("plan.json", "plan --all"),
        ("affected.json", "affected --all --format json"),
        ("report.json", "report --format json"),
        ("report.html", "report --format html"),
        ("replay.json", "replay --format json"),
        ("doctor.json", "doctor --format json"),
        ("export.jsonl", "store export"),
        ("summary.md", "gate --junit junit.xml"),
    ];
    for (file, command) in documents {
        repo.write(file, repo.downwind(command).stdout);
    }
    repo.affected().assert_mapped(&[]);
    repo.write("other.json", r#"{"schema":1}"#);
    repo.affected().assert_broadened("unowned-file");
}

#[test]
fn a_mistyped_path_creates_no_store() {
    let repo = one_switch();
    for command in [
        "affected",
        "why a",
        "doctor",
        "replay",
        "report",
        "store stats",
        "store prune",
        "store export",
        "store import missing.jsonl",
    ] {
        let run = repo.downwind(format!("{command} --store ../typo/store.db"));
        assert!(!repo.path("../typo").exists(), "{run}");
    }
}

#[test]
fn doctor_names_the_measured_causes_first() {
    let reads = |name: &str, body: &str| {
        Crate::lib(name)
            .test(&format!("{body} std::thread::sleep(std::time::Duration::from_millis(20));"))
    };
    let workspace = Workspace::new()
        .with(reads("numbered", r#"let _ = std::env::var(["TICK", "ET"].concat());"#))
        .with(reads("steady", ""));
    let repo = trusting(workspace, "").build();
    for ticket in ["1", "2", "3"] {
        repo.with_env("TICKET", ticket).test_with("--all").assert_code(0);
    }
    repo.with_env("TICKET", "4")
        .downwind("test --all --shadow")
        .assert_success()
        .assert_stderr_has("since shadow mode skips nothing")
        .assert_stderr_has("the variable TICKET is not as in the last pass: numbered");
    let document: Value = repo.downwind("doctor --format json").json();
    let findings = document["findings"].as_array().unwrap();
    assert!(
        findings.is_sorted_by_key(|finding| std::cmp::Reverse(finding["figures"]["ms"].as_u64())),
        "{document}"
    );
    let of = |id: &str| findings.iter().find(|finding| finding["id"] == id).unwrap();
    assert_eq!(
        (&of("varying-variable")["subject"], &of("varying-variable")["figures"]["runs"]),
        (&"TICKET".into(), &3.into())
    );
    assert!(
        of("varying-variable")["fix"].as_str().unwrap().contains(r#"`ignore_env = ["TICKET"]`"#)
    );
    assert_eq!(of("shadow-mode")["figures"]["runs"], 1);
}

#[test]
fn doctor_says_why_everything_is_selected_and_knows_the_ci_system() {
    let code = r#"pub fn all() { for _ in std::env::vars() {} }"#;
    let repo = chain()
        .with(Crate::lib("lister").code(code))
        .file(".github/workflows/lint.yml", "")
        .file("downwind.toml", "[trust]\nevidence = 'scanned'\n")
        .build();
    repo.write("stray/data.bin", "");
    let run = repo.downwind("doctor");
    assert!(
        run.stdout.starts_with(
            "wide-selection: all 4 targets are selected now, since stray/data.bin changed"
        ),
        "{run}"
    );
    assert!(
        run.stdout.contains(r#"`ignore_env = ["GITHUB_SHA", "#)
            && !run.stdout.contains("BUILDKITE"),
        "{run}"
    );
}
