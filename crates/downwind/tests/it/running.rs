//! `downwind test`, with each runner.

use downwind_testkit::{Crate, Repo, Runner, Workspace, journal_entry, write_program};

use crate::fixtures::{A_LIB, chain, tested, with_each_runner};

with_each_runner!(
    only_affected_tests_run,
    nothing_runs_when_nothing_is_selected,
    failures_stop_nothing_and_are_reported_per_package,
    failing_doctest_alone_fails_the_run,
    crate_with_no_tests_is_compiled,
    example_is_compiled,
    build_failure_is_reported,
    build_failure_does_not_stop_crates_that_do_not_need_it,
    features_and_profile_can_follow_the_dashes,
    features_can_come_from_config,
    name_filter_can_follow_the_dashes,
    filter_that_matches_nothing_is_no_failure,
    users_own_target_runner_is_still_used,
    test_with_its_own_harness_runs,
    harness_that_lists_no_test_runs,
);

/// Builds a workspace that need not pass its tests, takes it as passed, and edits `a`.
fn with_a_edited(workspace: Workspace, runner: Runner) -> Repo {
    let repo = workspace.unverified().build().with_runner(runner).scanning();
    repo.edit(A_LIB);
    repo
}

fn only(a: Crate) -> Workspace {
    Workspace::new().with(a).with(tested("other"))
}

fn only_affected_tests_run(runner: Runner) {
    let workspace = only(tested("a").test(&journal_entry("a:it")))
        .with(tested("b").dep("a"))
        .manifest("default-members = ['crates/other']");
    let repo = workspace.build().with_runner(runner).passed();
    repo.edit(A_LIB);
    let results = repo.test();
    results
        .assert_code(0)
        .assert_journal(&["a:unit", "a:it", "a:doc", "b:unit", "b:doc"])
        .assert_result("a", "passed")
        .assert_result("b", "passed")
        .assert_skipped("other", "unchanged");
    assert_eq!(results.outcome, "mapped");
    results.run.assert_stderr_has("skipped");
}

fn nothing_runs_when_nothing_is_selected(runner: Runner) {
    let repo = only(tested("a")).build().with_runner(runner).passed();
    repo.remove("target");
    repo.test().assert_code(0).assert_journal(&[]).assert_skipped("a", "unchanged");
    assert!(!repo.path("target/debug").exists());
}

fn failures_stop_nothing_and_are_reported_per_package(runner: Runner) {
    let a = Crate::lib("a").unit_test(r#"panic!("it went wrong");"#).test(&journal_entry("a:it"));
    let workspace = only(a)
        .with(Crate::lib("b").dep("a").unit_test("").doctest("panic!();"))
        .with(tested("c").dep("a"));
    let results = with_a_edited(workspace, runner).test();
    results
        .assert_code(1)
        .assert_journal(&["a:unit", "a:it", "b:unit", "b:doc", "c:unit", "c:doc"])
        .assert_result("a", "failed")
        .assert_result("b", "failed")
        .assert_result("c", "passed");
    results.run.assert_stderr_has("it went wrong");
}

fn failing_doctest_alone_fails_the_run(runner: Runner) {
    let a = Crate::lib("a").doctest("does not compile");
    with_a_edited(only(a), runner).test().assert_code(1).assert_result("a", "failed");
}

fn crate_with_no_tests_is_compiled(runner: Runner) {
    let b = Crate::empty("b")
        .dep("a")
        .manifest("[[bin]]\nname = 'b'\npath = 'src/main.rs'\ntest = false")
        .file("src/main.rs", "fn main() { a::value(); }\n");
    let a = Crate::lib("a").manifest("[lib]\ntest = false\ndoctest = false");
    let repo = with_a_edited(only(a).with(b), runner);
    repo.test().assert_code(0).assert_result("a", "passed").assert_result("b", "passed");
    repo.replace(A_LIB, "value", "renamed");
    repo.test().assert_code(1).run.assert_stderr_has("Compiling the binary b by itself");
    // Without its gate, the binary is compiled with the tests.
    repo.write("downwind.toml", "[gates]\nmax = 0");
    repo.test().assert_code(1).assert_result("b", "failed");
}

fn example_is_compiled(runner: Runner) {
    let a = Crate::lib("a").file("examples/demo.rs", "fn main() { a::missing(); }\n");
    with_a_edited(only(a), runner).test().assert_code(1).assert_result("a", "failed");
}

fn build_failure_is_reported(runner: Runner) {
    let a = tested("a").code(r#"compile_error!("it does not build");"#);
    let results = with_a_edited(only(a).with(tested("b").dep("a")), runner).test();
    results
        .assert_code(1)
        .assert_journal(&[])
        .assert_result("a", "failed")
        .assert_result("b", "not-run")
        .assert_skipped("other", "unchanged");
    results.run.assert_stderr_has("it does not build");
}

fn build_failure_does_not_stop_crates_that_do_not_need_it(runner: Runner) {
    let b = tested("b").dep("a").code("not Rust");
    let workspace = only(tested("a")).with(b).with(tested("c").dep("b"));
    let results = with_a_edited(workspace, runner).test();
    results.assert_code(1).assert_journal(&["a:unit", "a:doc"]);
    results.assert_result("a", "passed").assert_result("b", "failed").assert_result("c", "not-run");
}

fn needing_the_feature(more: &str) -> Crate {
    let check = "assert!(a::AS_ASKED);";
    Crate::lib("a")
        .feature("extra", &[])
        .code(&format!(r#"pub const AS_ASKED: bool = cfg!(all(feature = "extra", {more}));"#))
        .test(&format!("{}{check}", journal_entry("a:it")))
        .doctest(check)
}

fn features_and_profile_can_follow_the_dashes(runner: Runner) {
    with_a_edited(only(needing_the_feature("not(debug_assertions)")), runner)
        .test_with("--base main -- --features extra --release")
        .assert_code(0)
        .assert_journal(&["a:it", "a:doc"]);
}

fn features_can_come_from_config(runner: Runner) {
    let workspace = only(needing_the_feature("debug_assertions"))
        .file("downwind.toml", "[cargo]\nargs = ['--all-features']");
    with_a_edited(workspace, runner).test().assert_code(0).assert_journal(&["a:it", "a:doc"]);
}

fn name_filter_can_follow_the_dashes(runner: Runner) {
    with_a_edited(only(tested("a").test("panic!();")), runner)
        .test_with("--base main -- unit")
        .assert_code(0)
        .assert_journal(&["a:unit"]);
}

fn filter_that_matches_nothing_is_no_failure(runner: Runner) {
    let repo = with_a_edited(only(tested("a")), runner);
    for filter in ["no_such_test", "--examples"] {
        repo.test_with(format!("--base main -- {filter}")).assert_code(0).assert_journal(&[]);
    }
}

fn users_own_target_runner_is_still_used(runner: Runner) {
    let check = r#"assert_eq!(std::env::var("WRAPPED").unwrap(), "yes");"#;
    let repo = only(Crate::lib("a").unit_test(check).doctest(check))
        .file(".cargo/config.toml", "[target.'cfg(unix)']\nrunner = ['./wrap.sh', 'yes']\n")
        .unverified()
        .build()
        .scanning()
        .with_runner(runner);
    write_program(&repo.path("wrap.sh"), "#!/bin/sh\nexport WRAPPED=\"$1\"\nshift\nexec \"$@\"\n");
    repo.commit_to_base();
    repo.verify_passing();
    repo.edit(A_LIB);
    repo.test().assert_code(0).assert_journal(&["a:unit", "a:doc"]);
}

fn test_with_its_own_harness_runs(runner: Runner) {
    // It answers nextest's request for a list as a harness must.
    let main = r#"fn main() {
        let has = |flag: &str| std::env::args().any(|argument| argument == flag);
        match (has("--list"), has("--ignored")) {
            (true, true) => {}
            (true, false) => println!("own: test"),
            (false, _) => std::process::exit(5),
        }
    }"#;
    let a = Crate::lib("a")
        .manifest("[[test]]\nname = 'own'\nharness = false")
        .file("tests/own.rs", main);
    with_a_edited(only(a), runner).test().assert_code(1).assert_result("a", "failed");
}

/// Its one test is `a:own`, which it does not list. It fails once `data` is gone.
fn with_a_silent_harness() -> Workspace {
    let main = format!(
        r#"fn main() {{ if std::env::args().all(|it| it != "--list") {{ {} std::fs::read("data").unwrap(); }} }}"#,
        journal_entry("a:own")
    );
    let a = Crate::lib("a").manifest("[[test]]\nname = 'own'\nharness = false");
    only(a.file("tests/own.rs", &main).file("data", ""))
}

fn harness_that_lists_no_test_runs(runner: Runner) {
    for mode in ["a --all", "a --all --mode precise"] {
        let repo = with_a_edited(with_a_silent_harness(), runner);
        repo.test_with(mode).assert_code(0).assert_journal(&["a:own"]);
        repo.remove("crates/a/data");
        repo.test_with(mode).assert_code(1).assert_result("a", "failed");
    }
}

#[test]
fn harness_that_nextests_config_leaves_out_does_not_run() {
    let config = "[profile.default]\ndefault-filter = 'not binary(own)'\n";
    let workspace = with_a_silent_harness().file(".config/nextest.toml", config);
    with_a_edited(workspace, Runner::Nextest).test().assert_code(0).assert_journal(&[]);
}

/// A test that passes only if nextest runs it, or only if nextest does not.
fn expecting_nextest(expected: bool) -> Workspace {
    let check = format!(r#"assert_eq!(std::env::var("NEXTEST").is_ok(), {expected});"#);
    only(Crate::lib("a").unit_test(&check))
}

#[test]
fn the_runner_follows_the_repository_and_the_call_and_not_what_is_installed() {
    let config = "[units.one]\ncrates = ['a']";
    let repo = expecting_nextest(true).file("downwind.toml", config).unverified().build();
    let plain = repo.test_with("--all");
    plain.assert_code(1).run.assert_stderr_has("Tests run with `cargo test`, since");
    assert_eq!(plain.run.stderr.matches("Tests run with").count(), 1, "{}", plain.run);
    let with_argument = repo.test_with("a --all -- --retries 1");
    with_argument.assert_code(0).run.assert_stderr_has("nextest, since `--retries` needs it");

    repo.write(".config/nextest.toml", "");
    let without_nextest = repo.with_runner(Runner::Cargo);
    without_nextest.downwind("plan --all").assert_success();
    without_nextest.downwind("test --all").assert_code(2).assert_stderr_has("is not installed");
    assert_eq!(repo.take_journal(), [""; 0]);
    let with_file = repo.test_with("a --all");
    with_file.assert_code(0).run.assert_stderr_has("since the workspace has .config/nextest.toml");
}

#[test]
fn config_can_choose_cargo_over_nextest() {
    let workspace = expecting_nextest(false).file("downwind.toml", "[cargo]\nrunner = 'cargo'");
    with_a_edited(workspace, Runner::Nextest).test().assert_code(0).assert_journal(&["a:unit"]);
}

#[test]
fn config_that_demands_a_missing_nextest_is_an_error() {
    let workspace = chain().file("downwind.toml", "[cargo]\nrunner = 'nextest'");
    let run = with_a_edited(workspace, Runner::Cargo).downwind("test --base main");
    run.assert_code(2).assert_stderr_has("nextest");
}

#[test]
fn nextest_expression_narrows_the_selection_and_never_widens_it() {
    let workspace = Workspace::new()
        .with(Crate::lib("a").dep("other").unit_test("").test("panic!();"))
        .with(Crate::lib("other").unit_test(""));
    with_a_edited(workspace, Runner::Nextest)
        .test_with("--base main -- -E test(=unit)")
        .assert_code(0)
        .assert_journal(&["a:unit"]);
}

#[test]
fn repositorys_nextest_config_still_applies() {
    let workspace = only(Crate::lib("a").unit_test("panic!();"))
        .file(".config/nextest.toml", "[profile.default]\nretries = 1\n");
    let results = with_a_edited(workspace, Runner::Nextest).test();
    results.assert_code(1).assert_journal(&["a:unit", "a:unit"]);
}

#[test]
fn strict_runs_nothing_when_the_outcome_is_unknown() {
    let repo = with_a_edited(only(tested("a")), Runner::Cargo);
    repo.downwind("test --base no-such-branch --strict").assert_code(3);
    assert_eq!(repo.take_journal(), [""; 0]);
}

#[test]
fn tests_run_from_a_subfolder_of_a_nested_workspace() {
    let repo = with_a_edited(only(tested("a")).below("rust"), Runner::Cargo);
    repo.at("crates/other/src").test().assert_code(0).assert_journal(&["a:unit", "a:doc"]);
}
