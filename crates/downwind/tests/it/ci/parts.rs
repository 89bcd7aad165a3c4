//! One suite, split over shards by the times of its tests.

use std::ops::Range;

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
    let a = Crate::lib("a")
        .manifest("[lib]\ndoctest = false\ntest = false")
        .file("tests/it.rs", &tests(0..12));
    let repo = trusting(Workspace::new().with(a), "").build().with_runner(runner);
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
