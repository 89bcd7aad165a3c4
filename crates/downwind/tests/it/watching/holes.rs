//! A watch that cannot see everything skips nothing that rests on it, and says why.

use std::net::TcpListener;

use downwind_testkit::Repo;

use super::{pass, testing, workspace};

/// Asserts that these tests run every time and `other` only once, and that the run tells the cause.
#[track_caller]
fn assert_always_run(repo: &Repo, tests: &[&str], cause: &str) {
    repo.test().assert_code(0).run.assert_stderr_has(cause);
    repo.test().assert_code(0).assert_journal(tests).run.assert_stderr_has(cause);
}

#[test]
fn a_service_is_a_hole_until_config_calls_it_harmless() {
    let service = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = service.local_addr().unwrap().port();
    let repo = workspace([testing(
        "a",
        &format!(r#"std::net::TcpStream::connect("127.0.0.1:{port}").unwrap();"#),
    )])
    .build();
    assert_always_run(&repo, &["a"], &format!("add \"{port}\" to `services`"));
    repo.append("downwind.toml", &format!("services = ['{port}']"));
    pass(&repo);
}

#[test]
fn a_test_that_changes_a_tracked_file_always_runs() {
    let body =
        r#"fs::write("../../data/value", format!("{:?}", std::time::SystemTime::now())).unwrap();"#;
    assert_always_run(&workspace([testing("a", body)]).build(), &["a"], "it changes data/value");
}

#[test]
fn one_that_writes_it_as_it_was_is_skipped_while_it_stays_so() {
    let repo = workspace([testing("a", r#"fs::write("../../data/value", "1").unwrap();"#)]).build();
    pass(&repo);
    repo.write("data/value", "2");
    repo.test().assert_journal(&["a"]);
}

#[test]
fn tests_that_hand_a_file_on_both_run() {
    let file = r#"Path::new(env!("CARGO_TARGET_TMPDIR")).join("handed")"#;
    let crates = [
        testing("a", &format!(r#"fs::write({file}, "x").unwrap();"#)),
        testing("b", &format!("fs::read({file}).unwrap();")),
    ];
    assert_always_run(&workspace(crates).build(), &["a", "b"], "which another check has made");
}

#[test]
fn a_test_that_a_watch_would_disturb_runs_without_one() {
    // It fails under any filter, as one that installs a listener of its own would.
    let body = r#"extern "C" { fn prctl(option: i32, mode: usize, filter: usize) -> i32; }
        let (set_seccomp, with_filter) = (22, 2);
        unsafe { prctl(set_seccomp, with_filter, 0) };
        let status = fs::read_to_string("/proc/self/status").unwrap();
        assert!(status.contains(&env::var("FILTERS").unwrap()));"#;
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let filters = status.lines().find(|line| line.starts_with("Seccomp_filters")).unwrap();
    let repo = workspace([testing("a", body)]).build().with_env("FILTERS", filters);
    repo.test()
        .assert_code(0)
        .assert_journal(&["a", "a", "other"])
        .run
        .assert_stderr_has("again without a watch");
    repo.test().assert_code(0).assert_journal(&["a"]);
}
