//! What is outside the repository.

use std::fs;

use downwind_testkit::{Run, write_program};

use super::{assert_caught, pass, passed, testing, workspace};
use crate::ci::with_named_store;

#[test]
fn a_file_outside_counts_by_its_content() {
    let repo = workspace([testing(
        "a",
        r#"assert_eq!(fs::read(env::var("FILE").unwrap()).unwrap(), b"1");"#,
    )])
    .build();
    let file = repo.scratch_folder().join("file");
    let repo = repo.with_env("FILE", &file);
    fs::write(&file, "1").unwrap();
    pass(&repo);
    fs::write(&file, "1").unwrap();
    repo.test().assert_journal(&[]);
    fs::write(&file, "2").unwrap();
    assert_caught(&repo);
}

#[test]
fn a_program_counts_by_its_content_and_by_its_place_on_the_path() {
    let repo = workspace([testing(
        "a",
        r#"assert!(Command::new("checker").status().unwrap().success());"#,
    )])
    .build();
    let [first, second] = [repo.scratch_folder(), repo.scratch_folder()];
    let inherited = std::env::var("PATH").unwrap();
    let repo =
        repo.with_env("PATH", format!("{}:{}:{inherited}", first.display(), second.display()));
    write_program(&second.join("checker"), "#!/bin/sh\nexit 0\n");
    pass(&repo);
    write_program(&first.join("checker"), "#!/bin/sh\nexit 1\n");
    assert_caught(&repo);
    fs::rename(first.join("checker"), second.join("checker")).unwrap();
    assert_caught(&repo);
}

#[test]
fn the_same_commit_in_another_folder_and_job_runs_nothing() {
    let body = r#"fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../data/value")).unwrap();
        assert!(env::vars().count() > 0);
        let scratch = env::temp_dir().join(std::process::id().to_string());
        fs::write(&scratch, "x").unwrap();
        fs::read(scratch).unwrap();"#;
    let repo = with_named_store(&workspace([testing("a", body).build_script("")]).build());
    let in_job = |repo: &downwind_testkit::Repo, number: &str| {
        ["GITHUB_RUN_ID", "RUNNER_NAME", "ImageVersion"]
            .iter()
            .fold(repo.clone(), |repo, name| repo.with_env(name, number))
    };
    in_job(&repo, "1").test_with("--all").assert_code(0);
    let clone = repo.cloned("");
    in_job(&clone, "2").test_with("--all").assert_code(0).assert_journal(&[]);
    assert!(!clone.path("target").exists());
}

#[test]
fn a_file_that_a_search_upwards_would_find_counts() {
    let body = r#"assert!(env::current_dir().unwrap().ancestors().all(|folder| !folder.join("app.cfg").exists()));"#;
    let repo = passed([testing("a", body)]);
    repo.write("../app.cfg", "");
    assert_caught(&repo);
}

#[test]
fn a_port_that_a_test_opens_must_still_be_free() {
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let body = format!(
        r#"let _server = std::net::TcpListener::bind("{address}").unwrap();
        std::net::TcpStream::connect("{address}").unwrap();"#
    );
    let repo = passed([testing("a", &body)]);
    let _other_server = std::net::TcpListener::bind(address).unwrap();
    assert_caught(&repo);
}

#[test]
fn another_umask_or_limit_needs_another_pass() {
    let repo = workspace([testing("a", "")]).build();
    let skips_after = |setting: &str| {
        let mut shell = repo.command("sh");
        shell.args(["-c", &format!("umask 022; ulimit -n 512; {setting}; exec \"$0\" test")]);
        let run = Run::of(shell.arg(env!("CARGO_BIN_EXE_downwind")));
        run.assert_success().stderr.contains("0 of 2 targets run")
    };
    assert!(!skips_after("true") && skips_after("true"));
    assert!(!skips_after("umask 002"));
    assert!(!skips_after("ulimit -n 500"));
}
