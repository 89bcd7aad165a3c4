//! The commands on a Bazel workspace, with a real server and a disk cache. The adapter's own tests
//! cover each kind of cache and of miss.

use downwind_testkit::{Args, BazelRepo, Crate, Run, Workspace, scenarios, write_program};
use serde_json::{Value, json};

use crate::ci::Planned;

const RULES: &str = r#"
lib(name = "lib", srcs = ["lib.txt"])
script_test(name = "it", data = [":lib"], script = "! grep -q broken api/lib.out")
script_test(name = "other", script = "[ ! -e POISON ]")
"#;

const BOTH: [&str; 2] = ["//api:it", "//api:other"];
const NONE: [&str; 0] = [];

fn downwind(repo: &BazelRepo, args: impl Args) -> Run {
    Run::of(
        repo.downwind_command(["--bazel", repo.launcher().to_str().unwrap()]).args(args.words()),
    )
}

fn play_all(version: &str) {
    let repo = BazelRepo::new(version);
    repo.package("api", &RULES.replace("POISON", repo.path("poison").to_str().unwrap()));
    repo.write("api/lib.txt", "lib\n");
    repo.append(".bazelrc", "build --disk_cache=~/cache\ntest --test_env=TOKEN=s3cret");
    repo.commit();
    downwind(&repo, "doctor").assert_success().assert_stdout_has("none on record");
    let first = downwind(&repo, "test --via cache");
    first.assert_success().assert_stderr_has("nearly every test missed the cache");
    assert_eq!(repo.take_tests_run(), BOTH);
    repo.play(
        &repo,
        scenarios![
            affected_lists_the_misses_with_their_causes,
            cache_diff_speaks_the_other_interface,
            lost_evidence_selects_everything_or_poisons_the_pipe,
            test_runs_the_misses_and_records_them,
            doctor_names_the_options_that_differ,
            a_plan_splits_the_misses_and_the_gate_checks_their_results,
            shadow_and_no_cache_really_execute,
            a_units_time_limit_stops_a_test_that_hangs,
            variables_from_an_rc_file_or_a_wrapper_are_masked_in_results,
        ],
    );
}

#[test]
fn bazel_7() {
    play_all("7.7.1");
}

#[test]
fn bazel_9() {
    play_all("9.0.0");
}

#[test]
#[ignore = "for any other version: set DOWNWIND_TEST_BAZEL to it"]
fn another_bazel() {
    play_all(&std::env::var("DOWNWIND_TEST_BAZEL").unwrap());
}

fn affected_lists_the_misses_with_their_causes(repo: &BazelRepo) {
    downwind(repo, "affected --via cache --fresh --exec false").assert_success().assert_lines(&[]);
    repo.append("api/lib.txt", "# gives the same output");
    downwind(repo, "affected --via cache")
        .assert_lines(&["//api:it"])
        .assert_stderr_has("  cache miss in //api:lib (Strip): //api:it\n")
        .assert_stderr_has("Affected 1 of 2 targets\n");
    let document: Value =
        downwind(repo, "affected //... -//api:other --via cache --format json").json();
    let reason =
        json!({"kind": "cache-miss", "via": [], "target": "//api:lib", "mnemonic": "Strip"});
    assert_eq!((&document["outcome"], &document["total"]), (&json!("mapped"), &json!(1)));
    assert_eq!(
        document["affected"],
        json!([{"id": "//api:it", "reasons": [reason], "evidence": "observed"}])
    );
    downwind(repo, ["affected", "--via=cache", "--exec", "echo got"])
        .assert_lines(&["got //api:it"]);
    downwind(repo, "why //api:all --via cache").assert_lines(&[
        "//api:it is affected:",
        "  cache miss in //api:lib (Strip)",
        "//api:other is skipped as remote-hit: every shard passed from the cache",
    ]);
    assert_eq!(repo.journal(), NONE);

    downwind(repo, "affected --mode precise").assert_success().assert_lines(&[]);
    assert_eq!(repo.journal(), ["build //api:lib"]);
}

fn cache_diff_speaks_the_other_interface(repo: &BazelRepo) {
    repo.edit("api/lib.txt");
    let args = "cache diff --mode=overreport --output=json --bazel-flag=--keep_going \
                --bazel-startup-flag=--nohome_rc --announce-bazel-rc=false -- //... -//api:other";
    let cause = json!({"target": "//api:lib", "mnemonic": "Strip"});
    assert_eq!(
        downwind(repo, args).assert_success().json::<Value>(),
        json!({
            "mode": "overreport", "total_tests": 1, "affected_count": 1,
            "affected": [{"label": "//api:it", "caused_by": [cause]}],
        })
    );
    downwind(repo, ["cache", "diff", "--format=json", "--exec=echo got"])
        .assert_lines(&["got //api:it"]);
    assert_eq!(repo.journal(), NONE);
}

fn lost_evidence_selects_everything_or_poisons_the_pipe(repo: &BazelRepo) {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let unreachable = format!("--via cache -- --remote_cache=http://{closed}");
    downwind(repo, format!("affected {unreachable}"))
        .assert_success()
        .assert_lines(&BOTH)
        .assert_stderr_has("warning: every target is selected");
    downwind(repo, format!("test --strict {unreachable}")).assert_code(3);
    downwind(repo, "affected --via cache -- --disk_cache=")
        .assert_code(2)
        .assert_stderr_has("--remote_cache=URL");
    repo.write("bad/BUILD", "(");
    let run = downwind(repo, "cache diff");
    run.assert_code(3).assert_stderr_has("bad/BUILD").assert_stdout_has("--downwind-failed");
    assert_eq!(repo.journal(), NONE);
}

/// The check records of one run, as the store gives them back.
fn checks(repo: &BazelRepo, run: &Value) -> Vec<Value> {
    let export = repo.downwind("store export");
    assert!(!export.assert_success().stdout.contains("s3cret"));
    let records =
        export.lines().into_iter().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let own = records.filter(|record| record["kind"] == "check" && record["run"] == *run);
    own.map(|check| {
        json!([check["target"], check["proof"], check["cause"], check["result"]["status"]])
    })
    .collect()
}

fn test_runs_the_misses_and_records_them(repo: &BazelRepo) {
    repo.append("api/lib.txt", "broken");
    let document: Value = downwind(repo, "test --via cache --format json").assert_code(1).json();
    assert_eq!(repo.take_tests_run(), ["//api:it"]);
    let missed = &document["targets"][0];
    let other = &document["targets"][1];
    assert_eq!([&missed["decision"], &missed["result"]], ["run", "failed"]);
    assert_eq!([&other["decision"], &other["proof"]], ["skip", "remote-hit"]);
    assert_eq!(checks(repo, &document["run"]), [json!(["//api:it", null, "no-hit", "failed"])]);

    repo.discard_changes();
    downwind(repo, "test --via cache").assert_success().assert_stderr_has("0 of 2 targets run");
    assert_eq!(repo.journal(), NONE);
}

fn doctor_names_the_options_that_differ(repo: &BazelRepo) {
    downwind(repo, "doctor").assert_success().assert_stdout_has("are those of the baseline");
    repo.write("downwind.toml", "[bazel]\nargs = [\"--test_timeout=7\"]\n");
    let run = downwind(repo, "doctor -- --test_env=TOKEN=an0ther --remote_header=key=an0ther");
    run.assert_stdout_has(
        "  --test_env=TOKEN has another value\n  --test_timeout is set only here\n",
    );
    assert!(
        !["s3cret", "an0ther"]
            .iter()
            .any(|secret| (run.stdout.clone() + &run.stderr).contains(secret))
    );
}

fn shadow_and_no_cache_really_execute(repo: &BazelRepo) {
    downwind(repo, "test --via cache --no-cache").assert_success();
    assert_eq!(repo.take_tests_run(), BOTH);

    // The cache cannot know of this input.
    repo.write("poison", "");
    let run = downwind(repo, "test --via cache --shadow --format json -- --keep_going");
    run.assert_code(1).assert_stderr_has("would have hidden the failure of: //api:other");
    assert_eq!(repo.take_tests_run(), BOTH);
    assert_eq!(
        checks(repo, &run.json::<Value>()["run"]),
        [
            json!(["//api:it", "remote-hit", "shadow", "passed"]),
            json!(["//api:other", "remote-hit", "shadow", "failed"])
        ]
    );
}

#[test]
fn the_nearest_workspace_file_or_an_argument_chooses_the_build_system() {
    let repo = Workspace::new().with(Crate::lib("a")).build();
    repo.downwind("affected --via cache").assert_code(2).assert_stderr_has("no Bazel workspace");
    repo.downwind("affected --build-system cargo --via cache").assert_code(2);

    repo.write("MODULE.bazel", "");
    repo.write("tools/MODULE.bazel", "");
    repo.downwind("affected --all").assert_lines(&["a"]);
    for args in ["-C tools affected", "affected --build-system bazel"] {
        let run = repo.downwind(format!("{args} --configuration=x"));
        run.assert_code(2).assert_stderr_has("no configuration is called `x`");
    }
    repo.downwind("affected --via cache --bazel ./none")
        .assert_code(2)
        .assert_stderr_has("--bazel PATH");
}

fn a_plan_splits_the_misses_and_the_gate_checks_their_results(repo: &BazelRepo) {
    repo.append("api/lib.txt", "broken");
    repo.package("web", "script_test(name = 'ui', size = 'small', tags = ['browser'])");
    let plan = |args| Planned::of(repo, &downwind(repo, format!("plan --via cache {args}")));
    let groups = |args| {
        plan(args).plan["shards"]
            .as_array()
            .unwrap()
            .iter()
            .map(|shard| shard["group"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(groups("--group-by tag"), ["browser", "other"]);
    assert_eq!(groups("--group-by size"), ["medium", "small"]);
    assert_eq!(groups("--group-by language"), ["script"]);

    let planned = plan("--group-by label");
    assert_eq!(planned.shards(), ["//api:it", "//web:ui"]);
    downwind(repo, format!("test {} --shard 2", planned.files())).assert_success();
    assert_eq!(repo.take_tests_run(), ["//web:ui"]);
    downwind(repo, format!("test {} --shard 1", planned.files())).assert_code(1);
    planned.gate(repo, "--group //web").assert_success();
    planned
        .gate(repo, "")
        .assert_code(1)
        .assert_stdout_has("- `//api:other`: Bazel's cache holds its pass");
}

fn a_units_time_limit_stops_a_test_that_hangs(repo: &BazelRepo) {
    repo.package("slow", "script_test(name = 'hangs', script = 'sleep 600')");
    repo.write("downwind.toml", "[units.slow]\ncrates = ['//slow:*']\ntimeout = '2s'\n");
    let run = downwind(repo, "test //slow:all --via cache --format json");
    run.assert_code(1).assert_stderr_has("the unit slow reached its time limit");
    let document: Value = run.json();
    assert_eq!(document["targets"][0]["result"], "failed", "{run}");
    assert_eq!(document["units"][0]["timed_out"], true, "{run}");
    assert_eq!(document["units"][0]["blamed"], json!(["//slow:hangs"]), "{run}");
}

fn variables_from_an_rc_file_or_a_wrapper_are_masked_in_results(repo: &BazelRepo) {
    let script = "echo saw $TOKEN $FOR_ACTIONS $EXPORTED end; false";
    repo.package("loud", &format!("script_test(name = 'test', script = '{script}')"));
    repo.append(".bazelrc", "test --action_env=FOR_ACTIONS=narwhal --test_env=EXPORTED");
    let wrapper = repo.scratch_folder().join("bazel");
    let launcher = repo.launcher().display();
    write_program(&wrapper, format!("#!/bin/sh\nEXPORTED=beluga exec '{launcher}' \"$@\"\n"));
    let wrapped = |args: &str| repo.downwind(format!("--bazel {} {args}", wrapper.display()));

    let planned = Planned::of(repo, &wrapped("plan //loud:test --via cache"));
    wrapped(&format!("test {} --shard 1", planned.files())).assert_code(1);
    planned.gate(repo, "--junit junit.xml").assert_code(1);
    let junit = repo.read("junit.xml");
    assert!(junit.contains("saw *** *** *** end"), "{junit}");
}
