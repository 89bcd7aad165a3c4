//! The inputs that the engine adds to the graph of every build system.

use downwind_schema::decisions::Outcome;

use crate::fixture::{Fixture, NOTHING};

const WORKFLOW: &str = ".github/workflows/ci.yml";

/// Asserts that a comment in `path` selects everything by `rule`, and gives what then runs although
/// everything has passed before.
#[track_caller]
fn rerun_after_comment(fixture: Fixture, path: &str, rule: &str) -> Vec<String> {
    let mut fixture = fixture.without_base();
    fixture.test();
    fixture.request.against = None;
    fixture.repo.append(path, "# changed");

    let run = fixture.test();
    let selection = &run.tested.selected.selection;
    assert_eq!(selection.outcome, Outcome::Broadened);
    let changed = selection.invalidators.iter();
    let changed: Vec<_> =
        changed.map(|changed| (changed.rule.id, changed.path.to_string())).collect();
    assert_eq!(changed, [(rule, path.to_owned())]);
    assert_eq!(run.tested.selected.affected().count(), 3);
    run.ran()
}

/// The same, where no green may outlast the change.
#[track_caller]
fn assert_invalidates(fixture: Fixture, path: &str, rule: &str) {
    assert_eq!(rerun_after_comment(fixture, path, rule), ["app", "core", "other"]);
}

/// Adds a link to the base.
fn with_link(fixture: Fixture, link: &str, target: &str) -> Fixture {
    fixture.repo.symlink(link, target);
    fixture.repo.commit_to_base();
    fixture
}

#[test]
fn the_config_file_selects_everything_and_is_in_keys_only_by_its_meaning() {
    assert_eq!(
        rerun_after_comment(Fixture::with_config(""), "downwind.toml", "downwind-config"),
        NOTHING
    );
}

#[test]
fn a_global_input_invalidates_although_a_target_owns_it() {
    let fixture = Fixture::with_config("global_inputs = ['other/*']");
    assert_invalidates(fixture, "other/code", "global-input");
}

#[test]
fn a_file_that_nothing_accounts_for_invalidates() {
    assert_invalidates(Fixture::with_files(&[("stray.bin", "")]), "stray.bin", "unowned-file");
}

#[test]
fn a_ci_file_that_runs_downwind_invalidates() {
    let fixture = Fixture::with_files(&[(WORKFLOW, "run: downwind test\n")]);
    assert_invalidates(fixture, WORKFLOW, "ci-config");
}

#[test]
fn a_ci_file_that_runs_downwind_through_a_script_invalidates() {
    let files = [(WORKFLOW, "run: sh other/ci.sh\n"), ("other/ci.sh", "downwind test\n")];
    assert_invalidates(Fixture::with_files(&files), WORKFLOW, "ci-config");
}

#[test]
fn the_target_of_a_linked_config_file_selects_everything() {
    let fixture = Fixture::with_files(&[("other/config", "")]);
    let fixture = with_link(fixture, "downwind.toml", "other/config");
    assert_eq!(rerun_after_comment(fixture, "other/config", "downwind-config"), ["other"]);
}

#[test]
fn the_target_of_a_linked_global_input_invalidates() {
    let fixture = Fixture::with_config("global_inputs = ['shared/*']");
    assert_invalidates(with_link(fixture, "shared", "other"), "other/code", "global-input");
}

#[test]
fn the_target_of_a_linked_ci_file_invalidates() {
    let fixture = Fixture::with_files(&[("other/ci.yml", "run: downwind test\n")]);
    let fixture = with_link(fixture, WORKFLOW, "../../other/ci.yml");
    assert_invalidates(fixture, "other/ci.yml", "ci-config");
}

#[test]
fn the_target_of_a_linked_path_of_a_unit_selects_that_unit() {
    let fixture = Fixture::with_config("[units.web]\ncrates = ['app']\npaths = ['web/**']");
    let fixture = with_link(fixture, "web/page", "../other/code");
    fixture.repo.edit("other/code");
    assert_eq!(fixture.affected(), ["app", "other"]);
}

#[test]
fn prose_inert_files_and_other_ci_files_select_nothing() {
    let fixture = Fixture::with_config("inert = ['notes/**']");
    for path in ["README.md", "notes/data.bin", WORKFLOW] {
        fixture.repo.write(path, "run: make lint\n");
    }
    assert_eq!(fixture.affected(), NOTHING);
}

#[test]
fn a_global_input_that_git_ignores_is_in_every_fingerprint() {
    let config = "global_inputs = ['local.env']";
    let files = [("downwind.toml", config), (".gitignore", "local.env\n"), ("local.env", "")];
    let fixture = Fixture::with_files(&files).without_base();
    fixture.test();
    assert_eq!(fixture.test().ran(), NOTHING);
    fixture.repo.edit("local.env");
    assert_eq!(fixture.test().ran(), ["app", "core", "other"]);
}
