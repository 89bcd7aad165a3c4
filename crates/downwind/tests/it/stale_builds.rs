//! Cargo trusts modification times. downwind does not.

use std::fs::File;
use std::time::SystemTime;

use downwind_testkit::{Crate, Repo, Runner, Workspace};

use crate::fixtures::{A_LIB, B_LIB, switched, table, trusting};

pub fn replace_backdated(repo: &Repo, path: &str, old: &str, new: &str) {
    repo.replace(path, old, new);
    File::options()
        .write(true)
        .open(repo.path(path))
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH)
        .unwrap();
}

/// `b` checks a library, a binary, a build script and its own test file, each of which holds a 1.
fn checked() -> Repo {
    let script = r#"println!("cargo:rerun-if-changed=build.rs");
        println!("cargo:rustc-env=BUILT={}", std::fs::read_to_string("../../unwatched.txt").unwrap());"#;
    let test = r#"assert_eq!(a::value(), 1);
        assert_eq!(env!("BUILT"), "1");
        assert_eq!(std::process::Command::new(env!("CARGO_BIN_EXE_b")).output().unwrap().stdout, b"1");
        assert!(true);"#;
    let b = Crate::bin("b").dep("a").build_script(script).test(test);
    trusting(Workspace::new().with(Crate::lib("a")).with(b).file("unwatched.txt", "1"), "").build()
}

fn backdated_edit_fails(path: &str, old: &str, new: &str) {
    let repo = checked();
    repo.test_with("--all").assert_code(0);
    replace_backdated(&repo, path, old, new);
    repo.test_with("--all").assert_code(1).assert_result("b", "failed");
}

table!(backdated_edit_fails {
    an_older_library_source_is_rebuilt: A_LIB, "1", "2";
    an_older_binary_source_is_rebuilt: "crates/b/src/main.rs", "1", "2";
    an_older_test_source_is_rebuilt: "crates/b/tests/it.rs", "true", "false";
    a_file_that_a_build_script_reads_without_watching_is_read_again: "unwatched.txt", "1", "2";
});

fn unknown_output_is_rebuilt(path: &str) {
    let repo = checked();
    repo.cargo("test --workspace").assert_success();
    replace_backdated(&repo, path, "1", "2");
    repo.cargo("test --workspace").assert_success();
    repo.test().assert_code(1).assert_result("b", "failed");
}

table!(unknown_output_is_rebuilt {
    a_library_that_downwind_did_not_build_is_rebuilt: A_LIB;
    a_binary_that_downwind_did_not_build_is_rebuilt: "crates/b/src/main.rs";
    a_build_script_that_downwind_did_not_run_is_run_again: "unwatched.txt";
});

#[test]
fn a_build_of_other_content_between_two_runs_is_noticed() {
    let repo = checked();
    repo.test_with("--all").assert_code(0);
    repo.replace(A_LIB, "1", "2");
    repo.cargo("test --workspace --no-run").assert_success();
    replace_backdated(&repo, A_LIB, "{ 2 }", "{ 1 }");
    repo.test_with("--all --no-cache").assert_code(0);
}

#[test]
fn a_binary_in_a_separate_build_folder_is_rebuilt() {
    let repo = checked();
    let repo =
        repo.with_env("CARGO_BUILD_BUILD_DIR", repo.scratch_folder()).with_runner(Runner::Cargo);
    repo.test_with("--all").assert_code(0);
    replace_backdated(&repo, "crates/b/src/main.rs", "1", "2");
    repo.test_with("--all").assert_code(1);
}

#[test]
fn what_is_known_to_be_current_is_not_rebuilt() {
    let repo =
        trusting(Workspace::new().with(switched("a")).with(switched("b").dep("a")), "").build();
    repo.test_with("--all").assert_code(0);
    let again = repo.test_with("--all --no-cache");
    assert!(
        !again.assert_journal(&["a:unit", "b:unit"]).run.stderr.contains("Compiling"),
        "{}",
        again.run
    );
    repo.edit(B_LIB);
    let edited = repo.test_with("--all").run;
    assert!(
        edited.stderr.contains("Compiling b") && !edited.stderr.contains("Compiling a"),
        "{edited}"
    );
}

fn file_that_a_build_script_no_longer_writes_is_gone(first_build: fn(&Repo)) {
    let script = r#"std::fs::write(std::env::var("OUT_DIR").unwrap() + "/old.rs", "").unwrap();"#;
    let a = switched("a")
        .build_script(script)
        .code(r#"include!(concat!(env!("OUT_DIR"), "/old.rs"));"#);
    let repo = trusting(Workspace::new().with(a), "").build();
    first_build(&repo);
    repo.replace("crates/a/build.rs", "old.rs", "new.rs");
    repo.test().assert_code(1).assert_result("a", "failed");
    repo.replace("crates/a/build.rs", "new.rs", "old.rs");
    repo.test_with("--all --no-cache").assert_code(0);
    assert!(!repo.test_with("--all --no-cache").assert_code(0).run.stderr.contains("Compiling"));
}

table!(file_that_a_build_script_no_longer_writes_is_gone {
    leftover_of_downwind: |repo| _ = repo.test_with("--all").assert_code(0);
    leftover_of_cargo: |repo| _ = repo.cargo("test --workspace").assert_success();
});

#[test]
fn a_build_script_runs_again_for_variables_that_it_does_not_watch() {
    let script = r#"println!("cargo:rerun-if-changed=build.rs");
        assert!(std::process::Command::new("sh").arg("../../check").status().unwrap().success());"#;
    let workspace = Workspace::new().with(switched("a").build_script(script));
    let repo = trusting(workspace.file("check", "test -z \"$CFLAGS$FLAVOUR\""), "").build();
    let home = repo.scratch_folder();
    let with_config = repo.with_env("CARGO_HOME", &home);
    repo.at(home).write("config.toml", "[env]\nFLAVOUR = 'bad'\n");
    for (changed, args) in [
        (&repo.with_env("CFLAGS", "-g"), "--all"),
        (&with_config, "--all"),
        (&repo, "--all -- --config env.FLAVOUR='bad'"),
    ] {
        repo.test_with("--all --no-cache").assert_code(0);
        changed.test_with(args).assert_code(1);
    }
}
