//! One suite, split over shards by the times of its tests.

use std::ops::Range;

use downwind_schema::parts::SuitePart;
use downwind_testkit::{Crate, Repo, Runner, Workspace, journal_entry, switch};

use super::Planned;
use crate::fixtures::{A_LIB, trusting};

const TESTS: &str = "crates/a/tests/it.rs";

/// Each sleeps, reads a file of its own, and fails while the switch of its name is on.
fn tests(numbers: Range<usize>) -> String {
    let test = |number| {
        let name = format!("t{number}");
        format!(
            "#[test]\nfn {name}() {{ {} std::thread::sleep(std::time::Duration::from_millis(400));\n\
             assert!(std::fs::read(\"{name}.bad\").is_err() && !{}); }}\n",
            journal_entry(&name),
            switch(&name)
        )
    };
    numbers.map(test).collect()
}

fn names(numbers: Range<usize>) -> Vec<String> {
    let mut names: Vec<String> = numbers.map(|number| format!("t{number}")).collect();
    names.sort();
    names
}

/// One crate with twelve tests, whose times are on record, and an edit.
fn measured(runner: Runner) -> Repo {
    measured_with(runner, "", "")
}

/// The same with `more` code among the tests.
fn measured_with(runner: Runner, more: &str, config: &str) -> Repo {
    let a = Crate::lib("a")
        .manifest("[lib]\ndoctest = false\ntest = false")
        .file("tests/it.rs", &(tests(0..12) + more));
    let repo = trusting(Workspace::new().with(a), config).build().with_runner(runner);
    // The harness of `cargo test` gives only the time of a whole suite.
    let repo = repo.with_env("RUST_TEST_THREADS", "1").with_env("NEXTEST_TEST_THREADS", "4");
    repo.test_with("--all").assert_code(0);
    repo.edit(A_LIB);
    repo
}

fn every_test_runs_once_and_only_the_gate_gives_the_green(runner: Runner) {
    let repo = measured(runner);
    repo.append(TESTS, &tests(12..14));
    let planned = Planned::new(&repo, "--all --shards 3");
    assert_eq!(planned.shards(), ["a"; 3]);
    let mut ran = Vec::new();
    for shard in 1..=3 {
        planned.run(&repo, shard).assert_success();
        let own = repo.take_journal();
        assert!((3..=7).contains(&own.len()), "{own:?}");
        ran.extend(own);
    }
    ran.sort();
    assert_eq!(ran, names(0..14));
    assert_eq!(Planned::new(&repo, "--all").shards(), ["a"]);

    planned.gate(&repo, "").assert_success();
    repo.test_with("--all").assert_skipped("a", "green").assert_journal(&[]);
    // The green rests on what every part has read.
    for name in names(0..14) {
        repo.write(format!("crates/a/{name}.bad"), "");
        assert_eq!(Planned::new(&repo, "--all").shards(), ["a"], "{name}");
        repo.remove(&format!("crates/a/{name}.bad"));
    }
}

#[test]
fn with_cargo_test_every_test_runs_once_and_only_the_gate_gives_the_green() {
    every_test_runs_once_and_only_the_gate_gives_the_green(Runner::Cargo);
}

#[test]
fn with_nextest_every_test_runs_once_and_only_the_gate_gives_the_green() {
    every_test_runs_once_and_only_the_gate_gives_the_green(Runner::Nextest);
}

#[test]
fn a_part_that_is_missing_or_has_failed_leaves_the_suite_without_a_green() {
    let repo = measured(Runner::Nextest);
    let planned = Planned::new(&repo, "--all --shards 2");
    planned.run(&repo, 1).assert_success();
    planned.gate(&repo, "").assert_code(1);
    assert_eq!(Planned::new(&repo, "--all").shards(), ["a"]);
    planned.run(&repo, 2).assert_success();
    planned.gate(&repo, "").assert_success();
    assert_eq!(Planned::new(&repo, "--all").shards(), [""; 0]);

    repo.set_switch("t5", true);
    let planned = Planned::new(&repo, "--all --no-cache --shards 2");
    let passes = (1..=2).filter(|&shard| planned.run(&repo, shard).succeeded());
    assert_eq!(passes.count(), 1);
    planned.gate(&repo, "").assert_code(1).assert_stdout_has("`t5`");
    repo.why("a").assert_stdout_has("it failed with these inputs");
}

#[test]
fn a_crate_stays_whole_if_config_says_so_and_its_tests_do_under_a_filter() {
    let repo = measured(Runner::Cargo);
    assert_eq!(Planned::new(&repo, "--all --shards 2 -- t1").shards(), ["a"]);
    repo.append("downwind.toml", "[plan]\nsplit_crates = false");
    assert_eq!(Planned::new(&repo, "--all --shards 2").shards(), ["a"]);
}

const LOGGER: &str = "static LOGGER: std::sync::OnceLock<()> = std::sync::OnceLock::new();\n";
const SETS_LOGGER: &str = "LOGGER.set(()).unwrap();";
const MAKES_FOLDER: &str = r#"std::fs::create_dir("../../target/work").unwrap();"#;

fn test_named(name: &str, body: &str) -> String {
    format!("#[test] fn {name}() {{ {body} }}\n")
}

/// Two tests with this body, of which each of the plan's first two shards gets one.
fn one_in_each_part(planned: &Planned, body: &str) -> String {
    let test = |shard: usize| {
        let checks = planned.plan["shards"][shard]["checks"].as_array().unwrap();
        let part = checks.iter().find_map(|check| check.get("part")).unwrap();
        let part: SuitePart = serde_json::from_value(part.clone()).unwrap();
        let name = (0..).map(|number| format!("new{number}")).find(|name| part.holds(name));
        test_named(&name.unwrap(), body)
    };
    test(0) + &test(1)
}

#[test]
fn a_binary_whose_tests_may_meet_stays_whole_unless_config_vouches_for_them() {
    let with_static = LOGGER.to_owned() + &test_named("logs", SETS_LOGGER);
    let with_folder = test_named("works", MAKES_FOLDER);
    for (runner, more, config, kept_for) in [
        (Runner::Cargo, &with_static, "", Some("the state of their process")),
        (Runner::Nextest, &with_static, "", None),
        (Runner::Nextest, &with_folder, "", Some("work")),
        (
            Runner::Cargo,
            &(with_static.clone() + &with_folder),
            "[plan]\nindependent_tests = true",
            None,
        ),
    ] {
        let repo = measured_with(runner, more, config);
        let run = repo.downwind("plan --all --shards 2");
        let planned = Planned::of(&repo, &run);
        if let Some(shared) = kept_for {
            run.assert_stderr_has(&format!(
                "a (test/it) is not split, since its tests may share {shared}"
            ));
            assert_eq!(planned.shards(), ["a"]);
        } else {
            planned.run_all(&repo).gate(&repo, "").assert_success();
            assert_eq!((planned.shards().len(), repo.take_journal().len()), (2, 12));
        }
    }
}

#[test]
fn a_binary_that_has_gained_a_static_since_it_was_measured_runs_in_one_process() {
    let repo = measured(Runner::Cargo);
    let new = one_in_each_part(&Planned::new(&repo, "--all --shards 2"), SETS_LOGGER);
    repo.append(TESTS, &(LOGGER.to_owned() + &new));
    let planned = Planned::new(&repo, "--all --shards 2");
    assert_eq!(planned.shards(), ["a"; 2]);
    planned.run(&repo, 1).assert_code(1);
}

#[test]
fn parts_that_begin_to_meet_make_the_gate_red_and_then_run_whole() {
    let repo = measured(Runner::Nextest);
    repo.append(TESTS, &one_in_each_part(&Planned::new(&repo, "--all --shards 2"), MAKES_FOLDER));
    let planned = Planned::new(&repo, "--all --shards 2");
    planned
        .run_all(&repo)
        .gate(&repo, "")
        .assert_code(1)
        .assert_stderr_has("the parts of a (test/it) meet at work");
    let planned = Planned::new(&repo, "--all --shards 2");
    assert_eq!(planned.shards(), ["a"]);
    planned.run(&repo, 1).assert_code(1);
}
