//! Units: their inputs, their commands, their services and their time limits.

use std::fs;

use downwind_engine::backend::{JobReport, Stop};
use downwind_engine::failure::Failure;
use downwind_engine::ports::Signals;
use downwind_schema::decisions::Cause;
use downwind_schema::records::{Ending, ResultState};
use downwind_schema::results::Status;

use crate::fixture::{Fixture, NOTHING};

/// `app` is in the unit `web`, which has these further keys.
fn with_unit(keys: &str) -> Fixture {
    let config = format!("[units.web]\ncrates = ['app']\npaths = ['web/**']\n{keys}");
    Fixture::with_files(&[("downwind.toml", &config), ("web/page", "page\n")])
}

#[test]
fn the_paths_of_a_unit_select_its_targets_and_its_commands() {
    let fixture = with_unit("test = 'true'").passed();
    assert_eq!(fixture.test().ran(), NOTHING);
    fixture.repo.edit("web/page");
    assert_eq!(fixture.test().ran(), ["app", "test"]);
    assert_eq!(fixture.test().ran(), NOTHING);

    fixture.repo.edit("core/code");
    let run = fixture.test();
    assert_eq!(run.ran(), ["app", "core", "test"]);
    let jobs: Vec<_> = run.jobs.iter().map(|job| &job.targets).collect();
    assert_eq!(jobs, [&["app"], &["core"]]);
}

#[test]
fn a_script_that_a_command_names_is_an_input_of_the_commands_alone() {
    let fixture = with_unit("test = 'sh check.sh'");
    fixture.repo.write("check.sh", "true\n");
    fixture.repo.commit_to_base();
    fixture.test();
    fixture.repo.write("check.sh", "false\n");
    let run = fixture.test();
    assert_eq!(run.ran(), ["test"]);
    assert_eq!(run.tested.ending, Ending::Failed);
    assert_eq!(run.blamed(), ["unit:web"]);
    assert_eq!(fixture.test().cause("test"), Some(Cause::Red));
}

#[test]
fn a_link_to_a_folder_that_a_command_names_makes_its_files_inputs() {
    let fixture = with_unit("test = 'grep -q good -R data'");
    fixture.repo.write("core/samples/first", "good\n");
    fixture.repo.symlink("data", "core/samples");
    fixture.repo.commit_to_base();
    let fixture = fixture.without_base();
    assert_eq!(fixture.test().tested.ending, Ending::Passed);
    fixture.repo.write("core/samples/first", "bad\n");
    assert_eq!(fixture.test().blamed(), ["unit:web"]);
}

#[test]
fn commands_run_in_order_with_the_variables_of_the_unit() {
    let fixture = with_unit(
        r#"env.WORD = 'set'
        smoke = 'echo smoke >> "$SCRATCH/log"'
        build = 'echo build >> "$SCRATCH/log"'
        test = 'echo test $WORD >> "$SCRATCH/log"'"#,
    )
    .without_base();
    fixture.test();
    let log = fs::read_to_string(fixture.scratch.join("log")).unwrap();
    assert_eq!(log, "test set\nbuild\nsmoke\n");
}

#[test]
fn a_build_runs_whenever_its_unit_is_selected() {
    let fixture = with_unit("test = 'true'\nbuild = 'true'").passed();
    assert_eq!(fixture.test().ran(), NOTHING);
    fixture.repo.edit("app/code");
    assert_eq!(fixture.test().ran(), ["app", "build", "test"]);
    assert_eq!(fixture.test().ran(), ["build"]);
}

#[test]
fn a_smoke_test_runs_only_after_a_build_that_has_passed() {
    let mut fixture = with_unit("build = 'test -z \"$NO_BUILD\"'\nsmoke = 'test -z \"$NO_SMOKE\"'")
        .without_base();
    fixture.set_variable("NO_BUILD", "1");
    let run = fixture.test();
    assert_eq!(run.status("build"), Status::Failed);
    assert_eq!(run.status("smoke"), Status::NotRun);

    fixture.set_variable("NO_BUILD", "");
    fixture.set_variable("NO_SMOKE", "1");
    assert_eq!(fixture.test().status("smoke"), Status::Failed);
    // Nothing has changed, so only the smoke test's red can call for the build.
    fixture.request.against = None;
    assert_eq!(fixture.test().ran(), ["build", "smoke"]);
}

#[test]
fn an_exempt_unit_never_skips_on_a_green_but_does_when_unchanged() {
    for keys in ["always_run = true", "build = 'true'\nsmoke = 'true'"] {
        let fixture = with_unit(keys).passed();
        assert_eq!(fixture.test().ran(), NOTHING);
        fixture.repo.edit("app/code");
        fixture.test();
        assert_eq!(fixture.test().cause("app"), Some(Cause::Exempt), "{keys}");
    }
}

const NEEDS_SERVICE: &str = "ready = 'test ! -e \"$SCRATCH/down\"'";

#[test]
fn while_its_service_is_down_a_unit_neither_reads_nor_writes_greens() {
    let fixture = with_unit(NEEDS_SERVICE).without_base();
    let down = fixture.scratch.join("down");
    fs::write(&down, "").unwrap();
    let run = fixture.test();
    assert_eq!(run.status("app"), Status::Passed);
    run.assert_told("NoKey");
    assert_eq!(fixture.stored(ResultState::Green), ["core", "other"]);

    fs::remove_file(&down).unwrap();
    assert_eq!(fixture.test().ran(), ["app"]);
    assert_eq!(fixture.test().ran(), NOTHING);
    fs::write(&down, "").unwrap();
    assert_eq!(fixture.test().cause("app"), Some(Cause::NoKey));
}

#[test]
fn a_service_that_goes_down_during_the_run_leaves_no_green() {
    let fixture = with_unit(NEEDS_SERVICE).without_base();
    let run = fixture.test_with(|_, _| fs::write(fixture.scratch.join("down"), "").unwrap());
    run.assert_told(r#"InputsChanged { targets: {"app"}, needs_service: true"#);
    assert_eq!(fixture.stored(ResultState::Green), ["core", "other"]);
}

#[test]
fn a_service_that_was_down_when_its_unit_began_leaves_no_green() {
    let config =
        format!("units.first.crates = ['core']\n[units.web]\ncrates = ['app']\n{NEEDS_SERVICE}");
    let fixture = Fixture::with_config(&config).without_base();
    let down = fixture.scratch.join("down");
    fixture.test_with(|job, _| match &*job.suites[0].target {
        "core" => fs::write(&down, "").unwrap(),
        "app" => fs::remove_file(&down).unwrap(),
        _ => {}
    });
    assert_eq!(fixture.stored(ResultState::Green), ["core", "other"]);
}

#[test]
fn a_job_that_reaches_its_time_limit_fails_its_unit_alone() {
    let fixture = with_unit("timeout = '1h'\ntest = 'true'").without_base();
    let run = fixture.test_with(|job, report| {
        if job.deadline.is_some() {
            *report = JobReport { stop: Some(Stop::TimedOut), ..JobReport::default() };
        }
    });
    run.assert_told("UnitTimedOut");
    assert!(run.tested.units[0].timed_out);
    assert_eq!(run.blamed(), ["app"]);
    assert_eq!(run.status("test"), Status::NotRun);
    assert_eq!(fixture.stored(ResultState::Green), ["core", "other"]);
}

#[test]
fn a_command_is_ended_at_the_time_limit() {
    let fixture = with_unit("timeout = '1s'\ntest = 'sleep 600'\nbuild = 'true'").without_base();
    let run = fixture.test();
    assert!(run.tested.units[0].timed_out);
    assert_eq!(run.status("test"), Status::Failed);
    assert_eq!(run.status("build"), Status::NotRun);
}

#[test]
fn the_greens_of_a_unit_survive_an_error_in_the_next() {
    let fixture = with_unit("").without_base();
    let run = fixture.try_test(&fixture.request, &|job, _| match &*job.suites[0].target {
        "app" => Ok(()),
        _ => Err(Failure::usage("the build tool is gone", "")),
    });
    assert!(run.is_err());
    assert_eq!(fixture.stored(ResultState::Green), ["app"]);
}

#[test]
fn no_unit_starts_once_the_run_is_to_stop() {
    let interrupted = with_unit("").without_base();
    let run = interrupted.test_with(|_, _| interrupted.signals.interrupt());
    assert_eq!(run.tested.ending, Ending::Cancelled);
    assert_eq!(run.ran(), ["app"]);

    let superseded = with_unit("").without_base();
    let run = superseded.test_with(|_, _| superseded.signals.cancel());
    assert_eq!(run.tested.ending, Ending::Superseded);
    assert_eq!(run.ran(), ["app"]);
    assert_eq!(superseded.stored(ResultState::Green), ["app"]);
}

#[test]
fn a_variable_that_a_command_names_is_in_its_key() {
    let mut fixture = with_unit("test = 'test \"${MODE:-}\" != bad'").without_base();
    fixture.test();
    fixture.set_variable("MODE", "bad");
    let run = fixture.test();
    assert_eq!(run.ran(), ["test"]);
    assert_eq!(run.status("test"), Status::Failed);
}
