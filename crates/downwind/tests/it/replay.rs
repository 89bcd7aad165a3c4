//! `downwind replay`.

use std::path::PathBuf;

use downwind_testkit::{BazelRepo, Crate, Dep, Lockfile, Repo, Workspace};
use serde_json::{Value, json};

use crate::fixtures::{A_LIB, A_MANIFEST, OTHER_LIB, chain};
use crate::precise::{b_with, hidden};

fn replay(repo: &Repo, args: &str) -> Value {
    repo.downwind(format!("replay --format json {args}")).assert_success().json()
}

fn committing(repo: &Repo, edits: &[(&str, &str)]) {
    for (path, text) in edits {
        if text.is_empty() {
            repo.edit(path)
        } else {
            repo.write(path, text)
        }
        repo.commit();
    }
}

#[test]
fn replay_counts_selections_and_offers_config_that_works() {
    let repo = chain().build();
    let edits = [
        (A_LIB, ""),
        ("web/app/a.js", "1"),
        ("web/b.js", "1"),
        (".cargo/config.toml", "[term]\n"),
        (OTHER_LIB, ""),
    ];
    committing(&repo, &edits);
    repo.write(A_LIB, "an edit that must stay");
    let state = || (repo.git("status --porcelain"), repo.git("for-each-ref"), repo.files());
    let before = state();
    let result = replay(&repo, "--commits 5");
    assert_eq!(state(), before);
    let selected = |result: &Value| {
        let commits = result["commits"].as_array().unwrap();
        commits.iter().map(|commit| commit["selected"].clone()).collect::<Value>()
    };
    assert_eq!(selected(&result), json!([2, 3, 3, 3, 1]));
    assert_eq!(result["outcomes"], json!({"mapped": 2, "broadened": 3, "unknown": 0, "error": 0}));
    assert_eq!(
        [&result["mean_percent_selected"], &result["median_percent_selected"]]
            .map(|percent| percent.as_f64().unwrap().round()),
        [80.0, 100.0]
    );
    assert_eq!(
        result["unowned_files"],
        json!([{"id": "unowned-file", "place": "web", "commits": 2, "targets": 6}])
    );
    assert_eq!(result["invalidators"][0]["id"], "cargo-config");
    repo.downwind("replay -n 5")
        .assert_stdout_has("inert = [")
        .assert_stderr_has("Replayed 5 of 5");

    repo.write("downwind.toml", result["config"].as_str().unwrap());
    assert_eq!(selected(&replay(&repo, "--commits 5")), json!([2, 0, 0, 3, 1]));
    assert_eq!(selected(&replay(&repo, "--commits 1 --head HEAD~4 b")), json!([1]));
}

#[test]
fn replay_names_a_crate_that_only_a_computed_path_selects() {
    let computed_read = r#"let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
        std::fs::read(root.join(String::from_iter("x".chars()))).ok();"#;
    let repo = Workspace::new()
        .with(Crate::lib("a"))
        .with(b_with(computed_read).dep("a"))
        .with(Crate::lib("other"))
        .build();
    committing(&repo, &[(A_LIB, ""), (OTHER_LIB, "")]);
    let widened = &replay(&repo, "-n 2")["widened"][0];
    assert_eq!(
        [&widened["id"], &widened["key"], &widened["commits"]],
        [&json!("b"), &json!("test_inputs"), &json!(1)]
    );
}

#[test]
fn a_broken_commit_and_config_for_a_newer_crate_stop_nothing() {
    let repo = chain().build();
    let manifest = repo.read("Cargo.toml");
    committing(&repo, &[("Cargo.toml", "["), ("Cargo.toml", &manifest), (A_LIB, "")]);
    repo.write("downwind.toml", "[crates.newer]\nenv = []\n");
    let outcomes = &replay(&repo, "-n 3")["outcomes"];
    assert_eq!(*outcomes, json!({"mapped": 1, "broadened": 0, "unknown": 1, "error": 1}));
    repo.downwind("replay -n 1 nothing").assert_code(2);
    repo.cloned("--depth 1").downwind("replay").assert_code(2).assert_stderr_has("shallow");
}

#[test]
fn verifying_finds_a_miss_and_does_not_count_it_twice() {
    const FIXTURE: &str = "crates/other/data/x.txt";
    let b = b_with(&format!("assert_eq!(std::fs::read({}).unwrap(), b\"1\");", hidden(FIXTURE)));
    let other = Crate::lib("other").file("data/x.txt", "1").file("data/y/z.txt", "1");
    let repo = Workspace::new().with(b).with(other).unverified().build();
    repo.git("rm -r crates/other/data/y");
    committing(&repo, &[("crates/other/data/y", "was a folder"), (FIXTURE, "2"), (OTHER_LIB, "")]);
    let before = repo.files();
    let run = repo.downwind("replay -n 3 --verify --format json");
    let result: Value = run.assert_code(4).json();
    let expected = json!({"skips_verified": 2, "skips_not_run": 0, "already_failing": 1, "flaky": 0, "misses": 1});
    assert_eq!(
        [&result["verification"], &result["commits"][1]["misses"]],
        [&expected, &json!(["b"])]
    );
    assert_eq!(repo.files(), before);
    assert_eq!(repo.records("start").len(), 0);
}

#[test]
fn verifying_sees_past_old_failures_stale_build_scripts_and_into_commands() {
    let read = format!("std::fs::read_to_string({}).unwrap()", hidden("data/x"));
    let script =
        format!(r#"println!("cargo:rerun-if-changed=build.rs\ncargo:rustc-env=X={{}}", {read});"#);
    let a = Crate::empty("a").build_script(&script).test(r#"assert_eq!(env!("X"), "1");"#);
    let config = "inert = [\"data\"]\n[units.web]\npaths = [\"web\"]\ntest = \"sh web/test.sh\"\n";
    let workspace =
        Workspace::new().with(a.file("tests/old.rs", "#[test]\nfn fails() { panic!() }"));
    let workspace = workspace
        .file("data/x", "1")
        .file("web/test.sh", "grep -q 1 data/x")
        .file("downwind.toml", config);
    let repo = workspace.unverified().build();
    committing(&repo, &[("data/x", "2")]);
    let result: Value = repo.downwind("replay -n 1 --verify --format json").assert_code(4).json();
    assert_eq!(result["commits"][0]["misses"], json!(["a", "unit:web"]));
    repo.downwind("replay -n 1 --verify a -- --no-such-flag").assert_code(3);
}

#[test]
fn bazel_9_is_replayed_and_verified_in_a_scratch_copy() {
    let repo = BazelRepo::new("9.0.0");
    let reads_undeclared = r#"grep -q 1 "$(dirname "$(realpath b/own.txt)")/hidden.txt""#;
    repo.package("a", "script_test(name = 'test', data = ['own.txt'])");
    let rule =
        format!("script_test(name = 'test', data = ['own.txt'], script = '{reads_undeclared}')");
    repo.package("b", &rule);
    committing(&repo, &[("a/own.txt", "1"), ("b/own.txt", "1"), ("b/hidden.txt", "1")]);
    let one_more = repo.read("a/BUILD") + "script_test(name = 'new')\n";
    committing(&repo, &[("a/own.txt", "2"), ("a/BUILD", &one_more), ("b/hidden.txt", "2")]);
    repo.write("a/BUILD", "an edit that must stay");
    let state = || repo.git("status --porcelain --ignored");
    let before = state();

    let bazel = repo.launcher().display();
    let run = repo.downwind(format!("replay -n 3 --verify --format json --bazel {bazel}"));
    let result: Value = run.assert_code(4).json();
    let commits = result["commits"].as_array().unwrap().iter();
    let seen: Value = commits.map(|commit| json!([commit["selected"], commit["misses"]])).collect();
    assert_eq!(seen, json!([[1, []], [1, []], [0, ["//b:test"]]]), "{run}");
    assert_eq!(result["outcomes"]["mapped"], 3);
    assert_eq!(state(), before);
    assert_eq!(repo.at("../tmp").files(), [] as [PathBuf; 0], "scratch files are left");
}

#[test]
fn an_interrupted_replay_prints_the_commits_that_are_done() {
    let repo = chain().build();
    committing(&repo, &[(A_LIB, ""), (OTHER_LIB, "")]);
    repo.append(A_MANIFEST, "[features]\nnew = []");
    repo.commit();
    let script =
        "#!/bin/sh\n[ \"$1\" = tree ] && kill -INT $PPID && sleep 5\nexec PROGRAM \"$@\"\n";
    let run = repo.with_stand_in("cargo", script).downwind("replay -n 3 --format json");
    run.assert_stderr_has("interrupted after 2 commits");
    assert!(!run.succeeded());
    assert_eq!(run.json::<Value>()["commits"].as_array().unwrap().len(), 2);
}

#[test]
fn without_a_lockfile_cargo_is_kept_off_the_network() {
    let a = Crate::lib("a").dep(Dep::registry("x", "1"));
    let repo =
        Workspace::new().published(Crate::lib("x")).with(a).lockfile(Lockfile::Absent).build();
    for table in ["[features]\none = []", "two = []"] {
        repo.append(A_MANIFEST, table);
        repo.commit();
    }
    let log = repo.scratch_folder().join("calls");
    let script = format!("#!/bin/sh\necho \"$*\" >> {}\nexec PROGRAM \"$@\"\n", log.display());
    assert_eq!(replay(&repo.with_stand_in("cargo", &script), "-n 2")["outcomes"]["mapped"], 2);
    let calls = std::fs::read_to_string(log).unwrap();
    let resolutions: Vec<&str> = calls.lines().filter(|call| call.starts_with("tree")).collect();
    assert!(
        !resolutions.is_empty() && resolutions.iter().all(|call| call.contains("--offline")),
        "{calls}"
    );
}
