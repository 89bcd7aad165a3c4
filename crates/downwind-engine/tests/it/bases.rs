//! What a head is compared with. After a push, only a commit that has passed will do.

use downwind_engine::request::{Against, Request};
use downwind_schema::decisions::InputEvidence;
use downwind_schema::results::Status;

use crate::fixture::{Fixture, NOTHING, StoreFault, fail};

const ALL: [&str; 3] = ["app", "core", "other"];

/// The CI job of a push to `main`.
fn push_job() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.ci.is_known_system = true;
    fixture.request.against = Some(Against::Passed(Some("main".to_owned())));
    fixture
}

fn push_edit(fixture: &Fixture, path: &str) {
    fixture.repo.edit(path);
    fixture.repo.commit_to_base();
}

#[test]
fn a_push_is_compared_with_the_last_commit_that_passed() {
    let fixture = push_job();
    assert_eq!(fixture.affected(), ALL);
    fixture.test();
    // A commit is no base for itself.
    assert_eq!(fixture.affected(), ALL);

    push_edit(&fixture, "app/code");
    assert_eq!(fixture.affected(), ["app"]);
    fixture.test_with(|job, report| fail("app", job, report));
    push_edit(&fixture, "other/code");
    assert_eq!(fixture.affected(), ["app", "other"]);

    fixture.test();
    push_edit(&fixture, "other/code");
    assert_eq!(fixture.affected(), ["other"]);
}

#[test]
fn a_commit_that_passed_and_then_failed_is_no_base() {
    let mut fixture = push_job();
    fixture.test();
    fixture.request.no_cache = true;
    fixture.test_with(|job, report| fail("app", job, report));
    fixture.request.no_cache = false;
    push_edit(&fixture, "other/code");
    assert_eq!(fixture.affected(), ALL);
}

#[test]
fn only_a_whole_clean_pass_in_ci_makes_a_base() {
    type LesserRun = fn(&mut Fixture);
    let lesser_runs: [(&str, LesserRun); 7] = [
        ("with a capped compile check", |fixture| {
            fixture.repo.append("toy.toml", "tool = { files = ['other'], deployed = true }");
            fixture.repo.write("downwind.toml", "gates.max = 0");
            fixture.repo.commit_to_base();
            fixture.test();
        }),
        ("outside CI", |fixture| {
            fixture.ci.is_known_system = false;
            fixture.test();
        }),
        ("with a pattern", |fixture| {
            fixture.request.patterns = vec!["app".to_owned()];
            fixture.test();
        }),
        ("against a base that is taken as passed", |fixture| {
            fixture.request.evidence = Some(InputEvidence::Scanned);
            fixture.request.against = Some(Against::Revision("main".to_owned()));
            fixture.test();
        }),
        ("with uncommitted changes", |fixture| {
            fixture.repo.edit("app/code");
            fixture.test();
        }),
        ("with changes during the run", |fixture| {
            fixture.test_with(|_, _| fixture.repo.edit("app/code"));
        }),
        ("with a flaky test", |fixture| {
            fixture.test_with(|job, report| {
                report.results.insert(job.suites[0].clone(), Status::Flaky.into());
            });
        }),
    ];
    for (name, lesser_run) in lesser_runs {
        let mut fixture = push_job();
        let request = fixture.request.clone();
        lesser_run(&mut fixture);
        fixture.request = Request { evidence: fixture.request.evidence, ..request };
        push_edit(&fixture, "other/code");
        assert!(fixture.select().base.is_none(), "{name}");
    }
}

#[test]
fn a_passed_commit_is_no_base_where_a_green_would_not_count() {
    let mut fixture = push_job();
    fixture.test();
    push_edit(&fixture, "other/code");
    fixture.store.fault = Some(StoreFault::FailedLookups);
    assert_eq!(fixture.affected(), ALL);
    fixture.store.fault = None;
    assert_eq!(fixture.affected(), ["other"]);
    fixture.request.no_cache = true;
    assert_eq!(fixture.affected(), ALL);
    fixture.request.no_cache = false;
    fixture.set_variable("TOY_FLAGS", "1");
    assert_eq!(fixture.affected(), ALL);
}

#[test]
fn a_clean_default_branch_is_not_compared_with_itself_unless_it_is_named() {
    let mut fixture = Fixture::new();
    assert_eq!(fixture.affected(), NOTHING);
    fixture.request.against = Some(Against::DefaultBranch);
    assert_eq!(fixture.affected(), ALL);
    fixture.repo.edit("app/code");
    assert_eq!(fixture.affected(), ["app"]);
    fixture.request.against = Some(Against::Target(Some("main".to_owned())));
    assert_eq!(fixture.affected(), ALL);
}

#[test]
fn tests_run_only_for_the_commit_that_is_checked_out() {
    let mut fixture = Fixture::new().passed();
    fixture.repo.edit("app/code");
    fixture.repo.commit();
    fixture.request.head = Some("feature".to_owned());
    assert_eq!(fixture.test().ran(), ["app"]);
    fixture.request.head = Some("main".to_owned());
    let refusal = fixture.try_test(&fixture.request, &|_, _| panic!("nothing may run"));
    assert!(refusal.is_err_and(|failure| failure.cause.contains("`main` is not checked out")));
}
