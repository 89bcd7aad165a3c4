//! A watch that cannot see everything skips nothing that rests on it, and says why.

use std::net::TcpListener;

use downwind_testkit::Repo;

use super::{assert_caught, pass, passed, testing, workspace};
use crate::fixtures::table;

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

#[test]
fn a_test_that_passes_while_a_service_is_down_runs_once_it_is_up() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let body = format!(
        r#"assert!(std::net::TcpStream::connect("127.0.0.1:{port}").is_err());
        assert!(std::os::unix::net::UnixStream::connect("../../../socket").is_err());
        let own = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        std::net::TcpStream::connect(own.local_addr().unwrap()).unwrap();"#
    );
    let repo = passed([testing("a", &body)]);
    let service = TcpListener::bind(("127.0.0.1", port)).unwrap();
    assert_caught(&repo);
    drop(service);
    pass(&repo);
    let _service = std::os::unix::net::UnixListener::bind(repo.path("../socket")).unwrap();
    assert_caught(&repo);
}

#[test]
fn a_file_that_a_test_generates_becomes_its_input_once_it_is_committed() {
    let repo = workspace([testing("a", r#"fs::write("schema", "1").unwrap();"#)]).build();
    repo.test().assert_code(0);
    repo.write("crates/a/schema", "edited by hand");
    repo.commit();
    repo.test().assert_journal(&["a"]).run.assert_stderr_has("it changes crates/a/schema");
}

#[test]
fn a_test_that_writes_into_the_folder_of_another_always_runs() {
    let folder = r#"Path::new(env!("CARGO_TARGET_TMPDIR")).join("made")"#;
    let crates = [
        testing("a", &format!("fs::create_dir({folder}).unwrap();")),
        testing("b", &format!(r#"fs::write({folder}.join("file"), "").unwrap();"#)),
    ];
    assert_always_run(&workspace(crates).build(), &["a", "b"], "which another check has made");
}

fn is_no_hole(body: &str) {
    passed([testing("a", body)]);
}

table!(is_no_hole {
    setting_the_mode_that_a_file_has: r#"let mode = fs::metadata("../../data/value").unwrap().permissions();
        fs::set_permissions("../../data/value", mode).unwrap();"#;
    a_hard_link_to_a_fixture: r#"fs::hard_link("../../data/value", Path::new(env!("CARGO_TARGET_TMPDIR")).join("link")).unwrap();"#;
    a_socket_of_its_own: r#"let path = env::temp_dir().join(std::process::id().to_string());
        let _ = fs::remove_file(&path);
        std::os::unix::net::UnixListener::bind(path).unwrap();"#;
    its_own_file_in_a_listing: r#"fs::write("../../data/own", "").unwrap();
        assert_eq!(fs::read_dir("../../data").unwrap().count(), 2);
        fs::remove_file("../../data/own").unwrap();"#;
});

#[test]
fn a_test_whose_folder_another_gives_permissions_always_runs() {
    let permits = r#"let permissions = fs::metadata("../../data").unwrap().permissions();
        fs::set_permissions("../../data", permissions).unwrap();"#;
    let crates = [testing("a", permits), testing("b", r#"fs::metadata("../../data").unwrap();"#)];
    let repo = workspace(crates).build();
    let cause = "whose permissions another check sets";
    repo.test().assert_code(0).run.assert_stderr_has(cause);
    repo.test().assert_code(0).assert_journal(&["b"]);
}

#[test]
fn a_test_that_writes_among_the_repositorys_own_files_always_runs() {
    let repo = workspace([testing("a", r#"fs::write("../../.git/hook", "").unwrap();"#)]).build();
    assert_always_run(&repo, &["a"], "give it a repository of its own");
}

#[test]
fn a_test_that_goes_on_with_a_build_outside_the_target_folder_always_runs() {
    let builds = r#"let mut cargo = Command::new(env!("CARGO"));
        assert!(cargo.arg("check").current_dir("../../fixture").status().unwrap().success());"#;
    let manifest = "[package]\nname = 'fixture'\nedition = '2021'\n[workspace]";
    let start = workspace([testing("a", builds)]).file("fixture/Cargo.toml", manifest);
    let start = start.file("fixture/.gitignore", "target\nCargo.lock");
    let repo = start.file("fixture/src/lib.rs", "").build();
    repo.test().assert_code(0);
    assert_always_run(&repo, &["a"], "a build that an earlier run left");
}
