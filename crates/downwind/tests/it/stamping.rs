//! `downwind doctor` on a stamped Bazel workspace, and what Bazel really runs again there.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use downwind_testkit::{BazelRepo, Run, scenarios};
use serde_json::{Value, json};

/// Each execution leaves a line in a file.
const RULE: &str = r#"
def _stamped(ctx):
    output = ctx.actions.declare_file(ctx.label.name + ".out")
    inputs = ctx.files.srcs + ([ctx.info_file, ctx.version_file] if ctx.attr.stamp else [])
    ctx.actions.run_shell(
        inputs = inputs, outputs = [output], mnemonic = "Stamp", arguments = [file.path for file in inputs],
        command = "echo %s >> 'JOURNAL'; cat \"$@\" > %s" % (ctx.label.name, output.path),
    )
    return DefaultInfo(files = depset([output]))

stamped = rule(_stamped, attrs = {"srcs": attr.label_list(allow_files = True), "stamp": attr.bool()})
"#;
const TARGETS: &str = r#"
load("//:stamp.bzl", "stamped")
config_setting(name = "on", values = {"stamp": "1"})
stamped(name = "version", srcs = ["source.txt"], stamp = True)
stamped(name = "polite", srcs = ["source.txt"], stamp = select({":on": True, "//conditions:default": False}))
lib(name = "app", deps = [":version"])
script_test(name = "behind", data = [":app"])
script_test(name = "apart")
"#;

fn doctor(repo: &BazelRepo, args: &str) -> Value {
    let mut command = repo.downwind_command(["--bazel", repo.launcher().to_str().unwrap()]);
    let run = Run::of(command.args(["doctor", "--format", "json"]).args(args.split_whitespace()));
    assert!(!run.assert_success().stdout.contains("s3cret"));
    let document: Value = run.json();
    assert_eq!(document["notes"], json!([]), "{run}");
    document
}

fn findings(document: &Value) -> Vec<String> {
    let name = |finding: &Value| {
        format!("{} {}", finding["id"].as_str().unwrap(), finding["subject"].as_str().unwrap())
    };
    document["findings"].as_array().unwrap().iter().map(name).collect()
}

/// The findings where the status is steady and `--stamp` is off.
const STEADY_FINDINGS: [&str; 3] = [
    "stable-status stable-status.txt",
    "volatile-status volatile-status.txt",
    "forced-stamping //app:version",
];

struct Stage {
    repo: BazelRepo,
    /// Gets a line for each execution of a stamped action.
    journal: PathBuf,
}

fn play(version: &str) {
    let repo = BazelRepo::new(version);
    let journal = repo.scratch_folder().join("executions");
    repo.write("stamp.bzl", RULE.replace("JOURNAL", journal.to_str().unwrap()));
    repo.package("app", TARGETS);
    repo.append(
        ".bazelrc",
        "build --workspace_status_command='sh status.sh'\nbuild:release --stamp",
    );
    repo.write("status.sh", "echo STABLE_VERSION s2; echo NOTE v3");
    repo.write("app/source.txt", "b");
    repo.commit();
    let stage = Stage { repo, journal };
    stage.repo.play(
        &stage,
        scenarios![
            a_volatile_key_goes_stale_and_a_stable_one_reruns,
            doctor_counts_what_takes_the_status_files,
            stamping_is_a_finding_only_outside_a_release_config,
            the_experiment_reruns_what_was_predicted,
        ],
    );
}

fn a_volatile_key_goes_stale_and_a_stable_one_reruns(stage: &Stage) {
    let repo = &stage.repo;
    let executions = [
        ("s1", "v1", "a"),
        ("s1", "v2", "a"),
        ("s2", "v2", "a"),
        ("s2", "v3", "a"),
        ("s2", "v3", "b"),
    ]
    .map(|(stable, volatile, source)| {
        repo.write("status.sh", format!("echo STABLE_VERSION {stable}; echo NOTE {volatile}"));
        repo.write("app/source.txt", source);
        fs::write(&stage.journal, "").unwrap();
        repo.bazel("build //app:version").assert_success();
        let is_stale =
            !repo.read("bazel-bin/app/version.out").contains(&format!("NOTE {volatile}"));
        (fs::read_to_string(&stage.journal).unwrap().lines().count(), is_stale)
    });
    assert_eq!(executions, [(1, false), (0, true), (1, false), (0, true), (1, false)]);
}

fn doctor_counts_what_takes_the_status_files(stage: &Stage) {
    let repo = &stage.repo;
    let steady = doctor(repo, "");
    assert_eq!(findings(&steady), STEADY_FINDINGS);
    assert_eq!(
        steady["findings"][0]["figures"],
        json!({"actions": 1, "downstream_actions": 1, "tests": 1})
    );
    assert!(steady["findings"][0]["evidence"][2].as_str().unwrap().ends_with("//app:behind"));
    assert_eq!(findings(&doctor(repo, "//app:apart")), [""; 0]);
}

fn stamping_is_a_finding_only_outside_a_release_config(stage: &Stage) {
    let repo = &stage.repo;
    assert_eq!(findings(&doctor(repo, "-- --config=release")), STEADY_FINDINGS);
    let stamped = doctor(repo, "-- --stamp --disk_cache=~/cache");
    assert_eq!(
        findings(&stamped)[1..],
        ["volatile-misses volatile-status.txt", STEADY_FINDINGS[2], "stamping-on --stamp"]
    );
    assert_eq!(stamped["findings"][0]["figures"]["actions"], 2);
}

fn the_experiment_reruns_what_was_predicted(stage: &Stage) {
    let repo = &stage.repo;
    repo.write("status.sh", "echo STABLE_TOKEN s3cret$$; echo STABLE_TREE v1-dirty; echo STABLE_COMMIT abc; echo NOTE $$");
    let proven = doctor(repo, "--experiment");
    assert_eq!(
        findings(&proven)[..3],
        ["unstable-key STABLE_TOKEN", "unstable-key STABLE_TREE", STEADY_FINDINGS[0]]
    );
    let [token, tree] = [0, 1].map(|index| proven["findings"][index]["fix"].as_str().unwrap());
    assert!(token.contains("drop `STABLE_`") && !tree.contains("drop `STABLE_`"));
    let targets = |list: &str| {
        let rows = proven["experiment"][list].as_array().unwrap().iter();
        rows.map(|row| row["target"].as_str().unwrap()).collect::<BTreeSet<_>>()
    };
    assert_eq!(targets("ran_again"), ["//app:app", "//app:version"].into());
    assert_eq!(targets("predicted"), targets("ran_again"));
    assert_eq!(proven["experiment"]["first_build_actions"], 3);
    assert!(proven["experiment"]["ms"].as_u64().unwrap() > 0);
}

#[test]
fn bazel_7() {
    play("7.7.1");
}

#[test]
fn bazel_9() {
    play("9.0.0");
}
