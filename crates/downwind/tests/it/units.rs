//! Units from config.

use downwind_testkit::{Crate, Dep, Repo, Runner, Workspace};

use crate::fixtures::{A_LIB, switched, trusting, with_each_runner};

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
fn crates_that_no_unit_owns_form_the_catch_all() {
    let results = configured("[units.api]\ncrates = ['a']").test_with("--all");
    results
        .assert_journal(&["a:unit", "b:unit"])
        .assert_field("/units/0/name", "api")
        .assert_field("/units/1/name", "default");
    results.assert_field("/targets/1/suites/0/unit", "default");
}

#[test]
fn a_unit_may_be_commands_and_paths_alone() {
    let repo =
        configured(&format!("[units.ui]\npaths = ['web']\ntest = {}", noting("ui"))).passed();
    repo.remove("target");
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
    ))
    .scanning();
    repo.edit("web/app.js");
    repo.test()
        .assert_code(1)
        .assert_journal(&[])
        .assert_field("/units/0/commands/1/result", "not-run");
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
fn a_unit_whose_service_goes_down_is_said_to_leave_no_green() {
    let repo = configured(
        "[units.db]\npaths = ['web']\ntest = 'touch ~/down'\nready = 'test ! -e ~/down'",
    );
    let run = repo.downwind("test db --all");
    run.assert_success().assert_stderr_has("no pass is recorded for unit:db");
}
