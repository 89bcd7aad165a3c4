//! Units from config.

use downwind_testkit::{Crate, Dep, Repo, Runner, Workspace};

use crate::fixtures::{A_LIB, B_LIB, switched, trusting, with_each_runner};

/// A shell command, quoted for TOML, that writes to the journal.
fn noting(entry: &str) -> String {
    format!("'echo {entry} >> \"$FIXTURE_JOURNAL\"'")
}

/// The crates `a` and `b`, and a folder `web`.
fn configured(units: &str) -> Repo {
    trusting(Workspace::new().with(switched("a")).with(switched("b")).file("web/app.js", ""), units)
        .build()
}

#[test]
fn trigger_paths_select_a_units_crates_and_nothing_else() {
    let repo = configured("[units.api]\ncrates = ['a']\npaths = ['web']");
    repo.edit("web/app.js");
    repo.affected().assert_mapped(&["a"]);
    repo.test().assert_journal(&["a:unit"]);
    repo.edit("web/app.js");
    repo.test().assert_journal(&["a:unit"]);
}

#[test]
fn crates_that_no_unit_owns_form_the_catch_all() {
    let results = configured("[units.api]\ncrates = ['a']").test_with("--all");
    results
        .assert_journal(&["a:unit", "b:unit"])
        .assert_field("/units/0/name", "api")
        .assert_field("/units/1/name", "default");
    results.assert_field("/targets/1/suites/0/unit", "default");
}

#[test]
fn a_units_build_still_runs_when_its_tests_are_skipped() {
    let repo = configured(&format!("[units.api]\ncrates = ['a']\nbuild = {}", noting("image")));
    repo.edit(B_LIB);
    repo.test().assert_journal(&["b:unit"]);
    repo.edit(A_LIB);
    repo.test().assert_journal(&["a:unit", "image"]);
    repo.test().assert_code(0).assert_journal(&["image"]).assert_skipped("a", "green");
}

#[test]
fn always_run_and_smoke_units_never_skip_on_a_green() {
    let repo = configured(&format!(
        "[units.x]\ncrates = ['a']\nalways_run = true\n[units.y]\ncrates = ['b']\nsmoke = {}",
        noting("smoke")
    ));
    for _ in 0..2 {
        repo.test_with("--all").assert_journal(&["a:unit", "b:unit", "smoke"]);
    }
    repo.test().assert_journal(&[]).assert_skipped("a", "unchanged");
}

#[test]
fn a_unit_may_be_commands_and_paths_alone() {
    let repo = configured(&format!("[units.ui]\npaths = ['web']\ntest = {}", noting("ui")));
    repo.test().assert_journal(&[]);
    repo.edit("web/app.js");
    let selection = repo.affected();
    assert_eq!(
        selection.assert_mapped(&[]).run().json::<serde_json::Value>()["units"][0]["id"],
        "unit:ui"
    );
    repo.why("ui").assert_stdout_has("web/app.js").assert_stdout_has("unit:ui runs (test)");
    repo.test().assert_code(0).assert_journal(&["ui"]);
    repo.test().assert_journal(&[]).assert_field("/units/0/commands/0/proof", "green");
    assert!(!repo.path("target").exists());
}

#[test]
fn a_failed_build_command_fails_the_run_and_stops_the_smoke_test() {
    let repo = configured(&format!(
        "[units.ui]\npaths = ['web']\nbuild = \"false\\ntrue\"\nsmoke = {}",
        noting("smoke")
    ));
    repo.edit("web/app.js");
    repo.test()
        .assert_code(1)
        .assert_journal(&[])
        .assert_field("/units/0/commands/1/result", "not-run");
}

#[test]
fn only_runs_whose_service_is_ready_read_or_write_its_greens() {
    let repo = configured("[units.db]\ncrates = ['a']\nready = 'test -e \"$FIXTURE_JOURNAL-db\"'");
    repo.test_with("a --all").assert_code(0).assert_cause("a", "no-key");
    repo.set_switch("db", true);
    repo.test_with("a --all").assert_cause("a", "no-green");
    repo.set_switch("db", false);
    repo.set_switch("a", true);
    repo.test_with("a --all").assert_code(1).assert_cause("a", "no-key");
    repo.set_switch("db", true);
    repo.test_with("a --all").assert_skipped("a", "green");
}

#[test]
fn a_units_name_selects_its_crates_and_its_definition_is_in_the_key() {
    let repo = configured("[units.api]\ncrates = ['a']");
    repo.test_with("api --all").assert_journal(&["a:unit"]);
    repo.append("downwind.toml", "env = { MODE = 'other' }");
    repo.why("a").assert_stdout_has("differs in unit from");
}

with_each_runner!(
    a_crate_in_two_units_runs_with_the_features_and_environment_of_each,
    a_subset_has_the_features_of_its_unit_and_of_no_other
);

fn a_crate_in_two_units_runs_with_the_features_and_environment_of_each(runner: Runner) {
    let check = r#"assert_eq!(cfg!(feature = "x"), std::env::var("WITH_X").is_ok());"#;
    let units = "[units.plain]\ncrates = ['a']\n[units.rich]\ncrates = ['a']\nfeatures = ['x']\nenv = { WITH_X = '1' }";
    let repo =
        trusting(Workspace::new().with(Crate::lib("a").feature("x", &[]).unit_test(check)), units)
            .build()
            .with_runner(runner);
    repo.test_with("--all").assert_code(0).assert_journal(&["a:unit", "a:unit"]);
    repo.test_with("--all").assert_skipped("a", "green");
}

fn sharing() -> Workspace {
    let shared = Crate::lib("shared").feature("x", &[]).feature("y", &[]);
    let workspace = Workspace::new()
        .with(
            shared.code(r#"pub const ON: [bool; 2] = [cfg!(feature = "x"), cfg!(feature = "y")];"#),
        )
        .with(Crate::lib("a").dep("shared").unit_test("assert_eq!(shared::ON, [true, false]);"))
        .with(Crate::lib("inside").dep(Dep::path("shared").features(&["x"])))
        .with(Crate::lib("outside").dep(Dep::path("shared").features(&["x", "y"])));
    trusting(workspace, "[units.u]\ncrates = ['a', 'inside']")
}

fn a_subset_has_the_features_of_its_unit_and_of_no_other(runner: Runner) {
    let repo = sharing().build().with_runner(runner);
    repo.edit(A_LIB);
    repo.test().assert_code(0).assert_journal(&["a:unit"]);
}

#[test]
fn a_feature_lost_within_a_unit_selects_its_users_there() {
    let repo = sharing().build();
    repo.replace("crates/inside/Cargo.toml", "[\"x\"]", "[]");
    repo.affected().assert_mapped(&["a", "inside"]);
}

#[test]
fn a_service_that_goes_down_before_or_during_its_unit_leaves_no_green() {
    let up = "touch \"$FIXTURE_JOURNAL-db\"";
    let down = "rm \"$FIXTURE_JOURNAL-db\"";
    for (earlier, own) in [(down, up), ("true", down)] {
        let repo = configured(&format!(
            "[units.a]\ncrates = ['a']\ntest = '{earlier}'\n\
             [units.db]\npaths = ['crates/a']\ntest = '{own}'\nready = 'test -e \"$FIXTURE_JOURNAL-db\"'"
        ));
        repo.set_switch("db", true);
        repo.downwind("test --all")
            .assert_success()
            .assert_stderr_has("no green is recorded for unit:db");
    }
}

#[test]
fn the_files_and_variables_that_a_command_names_are_its_inputs() {
    let repo =
        configured("[units.u]\npaths = ['crates/b']\ntest = 'sh crates/a/check.sh \"${MODE:-}\"'");
    repo.write("crates/a/check.sh", "test \"$1\" != bad\n");
    repo.commit_to_base();
    repo.test_with("u --all").assert_code(0);
    repo.with_env("MODE", "bad").test_with("u --all").assert_code(1);
    repo.write("crates/a/check.sh", "exit 1\n");
    repo.test_with("u").assert_code(1);
}

#[test]
fn a_red_smoke_test_of_an_unchanged_unit_gets_its_build() {
    let repo = configured(
        "[units.u]\npaths = ['crates/a']\nbuild = 'touch \"$FIXTURE_JOURNAL-built\"'\n\
         smoke = 'rm \"$FIXTURE_JOURNAL-built\"; test ! -e \"$FIXTURE_JOURNAL-fail\"'",
    );
    repo.set_switch("fail", true);
    repo.test_with("u --all").assert_code(1);
    repo.set_switch("fail", false);
    repo.test_with("u").assert_code(0).assert_field("/units/0/commands/1/result", "passed");
}
