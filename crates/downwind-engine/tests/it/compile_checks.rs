//! Deployed targets are compiled by themselves, up to a cap.

use downwind_core::decide::Decision;
use downwind_schema::decisions::Cause;
use downwind_schema::records::Ending;
use downwind_schema::results::Status;

use crate::fixture::{Fixture, NOTHING};

fn with_two_deployed(config: &str) -> Fixture {
    let manifest = "
        app = { files = ['app'], deps = ['core'], deployed = true }
        core = { files = ['core'] }
        other = { files = ['other'], deployed = true }";
    Fixture::with_files(&[("toy.toml", manifest), ("downwind.toml", config)])
}

#[test]
fn a_compile_check_fails_apart_from_the_tests_of_its_target() {
    let fixture = with_two_deployed("").passed();
    fixture.repo.append("core/code", "BROKEN");
    let run = fixture.test();
    assert_eq!(run.ran(), ["app", "compile app", "core"]);
    assert_eq!(run.status("compile app"), Status::Failed);
    assert_eq!(run.tested.ending, Ending::Failed);
    assert!(!run.jobs[1].is_for_tests);
    assert_eq!(fixture.test().ran(), ["compile app"]);
}

#[test]
fn the_cap_limits_no_test_and_a_skipped_check_takes_no_place() {
    let fixture = with_two_deployed("gates.max = 1").without_base();
    let first = fixture.test();
    assert_eq!(first.ran(), ["app", "compile app", "core", "other"]);
    assert!(matches!(first.check("compile other").decision, Decision::Capped { .. }));
    assert_eq!(fixture.test().ran(), ["compile other"]);
    assert_eq!(fixture.test().ran(), NOTHING);
}

#[test]
fn a_red_comes_before_the_rank() {
    let fixture = with_two_deployed("gates = { max = 1, rank = ['other'] }").without_base();
    fixture.repo.append("app/code", "BROKEN");
    assert_eq!(fixture.test().ran(), ["app", "compile other", "core", "other"]);
    assert_eq!(fixture.test().status("compile app"), Status::Failed);

    fixture.repo.edit("other/code");
    let run = fixture.test();
    assert_eq!(run.ran(), ["compile app", "other"]);
    assert_eq!(run.cause("compile app"), Some(Cause::Red));
}
