//! Tests that meet in a file run together, in whichever units and shards they are.

use downwind_testkit::{Crate, Repo, Run, Workspace};

use super::{pass, passed, testing, untested, workspace};
use crate::fixtures::trusting;

const LEAVES_LOG: &str = r#"std::fs::write("../../data/a.log", "").unwrap();"#;
const LISTS_DATA: &str = r#"assert_eq!(std::fs::read_dir("../../data").unwrap().count(), 1);"#;
const SCRATCH: &str =
    r#"let scratch = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("issue-12345");"#;

/// `a` and `b` have passed with these tests, and the checkout is as a fresh one.
fn two_crates(a: &str, b: &str, config: &str) -> Repo {
    let start = Workspace::new().with(testing("a", a)).with(testing("b", b));
    let start = start.file("data/value", "1").file(".gitignore", "/target\n*.log");
    let repo = trusting(start, config).build();
    repo.test().assert_code(0);
    repo.git("clean -fxq data");
    repo
}

fn add_test(repo: &Repo, package: &str, body: &str) {
    repo.write(format!("crates/{package}/tests/new.rs"), format!("#[test] fn new() {{ {body} }}"));
}

/// Plans, runs each shard as if in a fresh checkout, and gives the gate's run.
fn through_shards(repo: &Repo) -> Run {
    repo.commit();
    let results = repo.scratch_folder();
    let plan = repo.scratch_folder().join("plan.json");
    let planned = repo.downwind("plan --shards 2");
    std::fs::write(&plan, &planned.assert_success().stdout).unwrap();
    let files = format!("--plan {} --results {}", plan.display(), results.display());
    for shard in 1..=planned.json::<serde_json::Value>()["shards"].as_array().unwrap().len() {
        repo.downwind(format!("test --shard {shard} {files}"));
        repo.git("clean -fdxq");
    }
    repo.downwind(format!("gate {files}"))
}

#[test]
fn a_reader_that_has_passed_alone_in_its_shard_does_not_end_the_failure() {
    let repo = two_crates("", LISTS_DATA, "");
    add_test(&repo, "a", LEAVES_LOG);
    repo.edit("crates/b/src/lib.rs");
    through_shards(&repo).assert_code(1);
    repo.write("README.md", "");
    through_shards(&repo).assert_code(1).assert_stdout_has("`b`: failed");
}

#[test]
fn a_shard_takes_on_a_skipped_writer() {
    let repo = two_crates(LEAVES_LOG, "", "");
    add_test(&repo, "b", LISTS_DATA);
    through_shards(&repo).assert_code(1).assert_stdout_has("`b`: failed");
}

#[test]
fn a_shard_takes_on_the_readers_of_what_it_leaves_in_the_target_folder() {
    let repo = two_crates("", &format!("{SCRATCH} assert!(!scratch.exists());"), "");
    add_test(&repo, "a", &format!(r#"{SCRATCH} std::fs::write(scratch, "").unwrap();"#));
    through_shards(&repo).assert_code(1).assert_stdout_has("`b`: failed");
}

#[test]
fn tests_that_get_along_pass_in_shards_and_say_why_they_run() {
    let repo = two_crates(LEAVES_LOG, r#"fs::read_dir("../../data").unwrap().count();"#, "");
    repo.write("README.md", "");
    through_shards(&repo).assert_code(0).assert_stdout_has("it shares a file");
    repo.downwind("why a b").assert_stdout_has("it meets another test in a file");
}

#[test]
fn a_writer_in_another_unit_runs_before_its_new_reader() {
    let repo = two_crates(LEAVES_LOG, "", "[units.one]\ncrates = ['a']");
    add_test(&repo, "b", LISTS_DATA);
    repo.test().assert_code(1).assert_result("b", "failed");
}

#[test]
fn a_test_that_tidies_its_folder_away_meets_one_that_leaves_a_file_there() {
    let counts = format!(
        "{SCRATCH} std::fs::create_dir_all(&scratch).unwrap();
        let count = std::fs::read_dir(&scratch).unwrap().count();
        std::fs::remove_dir_all(scratch).unwrap();
        assert_eq!(count, 0);"
    );
    let leaves = format!(
        r#"{SCRATCH} std::fs::create_dir_all(&scratch).unwrap();
        std::fs::write(scratch.join("file"), "").unwrap();"#
    );
    let repo = two_crates("", &counts, "");
    add_test(&repo, "a", &leaves);
    repo.test().assert_code(1).assert_result("b", "failed");

    let repo = two_crates(&leaves, "", "");
    add_test(&repo, "b", &counts);
    repo.test().assert_code(1).assert_result("b", "failed");
}

#[test]
fn the_folder_for_the_files_of_tests_goes_with_the_last_integration_test() {
    let writes = r#"std::fs::write("../../target/tmp/file", "").unwrap();"#;
    let start = Workspace::new().with(untested("a").test(""));
    let repo = trusting(start.with(Crate::lib("b").unit_test(writes)), "").build();
    pass(&repo);
    repo.remove("target");
    repo.edit("crates/b/src/lib.rs");
    repo.test().assert_code(0);
    repo.remove("crates/a/tests");
    repo.test().assert_code(1).assert_result("b", "failed");
}

#[test]
fn a_new_test_meets_a_skipped_one_that_makes_the_same_path() {
    let path = r#"concat!(env!("CARGO_TARGET_TMPDIR"), "/project")"#;
    let makes_folder = format!("std::fs::create_dir({path}).unwrap();");
    let makes_file = format!("std::fs::File::create_new({path}).unwrap();");
    for body in [makes_folder, makes_file] {
        let repo = passed([testing("a", &body)]);
        repo.write("crates/a/tests/copy.rs", format!("#[test] fn copy() {{ {body} }}"));
        repo.test().assert_code(1);
    }
}

#[test]
fn tests_that_make_the_same_path_are_skipped_only_once_they_have_passed_together() {
    let makes = |function: &str| format!("{SCRATCH} std::fs::{function}(scratch).unwrap();");
    let repo = two_crates(&makes("create_dir_all"), "", "");
    add_test(&repo, "b", &makes("create_dir"));
    repo.test_with("b").assert_code(0);
    repo.test().assert_code(1).assert_result("b", "failed");

    add_test(&repo, "b", &makes("create_dir_all"));
    repo.test_with("b").assert_code(0);
    repo.test().assert_code(0).assert_journal(&["a"]);
    repo.test().assert_code(0).assert_journal(&[]);
}

const MAKES_REPORTS: &str = r#"std::fs::create_dir_all("../../target/reports").unwrap();"#;
const NEEDS_REPORTS: &str = r#"std::fs::create_dir("../../target/reports/b").unwrap();"#;

#[test]
fn a_test_runs_once_the_maker_of_its_folder_has_changed_or_gone() {
    let repo = two_crates(MAKES_REPORTS, NEEDS_REPORTS, "");
    repo.remove("target");
    repo.test().assert_code(0).assert_journal(&[]);
    repo.remove("crates/a/tests");
    repo.test().assert_code(1).assert_result("b", "failed");
}

#[test]
fn a_folder_of_somebody_else_counts_for_a_test_that_only_makes_a_path_in_it() {
    let repo = workspace([testing("b", NEEDS_REPORTS)]).build();
    repo.write("target/reports/mine", "");
    pass(&repo);
    repo.remove("target");
    repo.test().assert_code(1).assert_result("b", "failed");
}

#[test]
fn a_folder_that_a_script_no_longer_makes_is_gone() {
    let repo = passed([untested("a").build_script(MAKES_REPORTS), testing("b", NEEDS_REPORTS)]);
    repo.write("crates/a/build.rs", "fn main() {}");
    for _ in 0..2 {
        repo.test().assert_code(1).assert_result("b", "failed");
    }
}

#[test]
fn a_file_counts_that_a_test_asks_for_and_then_clears_away() {
    let script =
        format!(r#"{MAKES_REPORTS} std::fs::write("../../target/reports/old", "").unwrap();"#);
    let tidies = r#"assert!(Path::new("../../target/reports/old").exists());
        fs::remove_dir_all("../../target/reports").unwrap();"#;
    let repo = workspace([untested("a").build_script(&script), testing("b", tidies)]).build();
    repo.test().assert_code(0);
    repo.replace("crates/a/build.rs", "old", "new");
    repo.test().assert_code(1).assert_result("b", "failed");
}

#[test]
fn a_script_meets_a_test_that_has_had_its_folder_to_itself() {
    let alone = r#"fs::create_dir("../../target/reports").unwrap(); fs::remove_dir("../../target/reports").unwrap();"#;
    let repo = passed([untested("a"), testing("b", alone)]);
    repo.write("crates/a/build.rs", format!("fn main() {{ {MAKES_REPORTS} }}"));
    repo.test().assert_code(1).assert_result("b", "failed");
}

#[test]
fn a_test_that_changes_what_the_build_has_made_runs_with_its_users() {
    let seeds = r#"std::fs::write(std::env::var("OUT_DIR").unwrap() + "/seed", "1").unwrap();"#;
    let seed = r#"concat!(env!("OUT_DIR"), "/seed")"#;
    let repo = passed([testing("a", &format!(r#"assert_eq!(fs::read({seed}).unwrap(), b"1");"#))
        .build_script(seeds)]);
    repo.write(
        "crates/a/tests/first.rs",
        format!(r#"#[test] fn it() {{ std::fs::write({seed}, "2").unwrap() }}"#),
    );
    repo.test().assert_code(1);

    let starts = r#"assert!(std::process::Command::new(env!("CARGO_BIN_EXE_b")).status().unwrap().success());"#;
    let repo = passed([testing("a", ""), Crate::bin("b").test(starts)]);
    add_test(
        &repo,
        "a",
        r#"std::fs::copy("/bin/false", "../../target/debug/new").unwrap();
        std::fs::rename("../../target/debug/new", "../../target/debug/b").unwrap();"#,
    );
    repo.test().assert_code(1);
}

#[test]
fn a_new_test_runs_with_a_skipped_one_that_opens_the_same_port_or_scratch_file() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let opens = format!(r#"std::net::TcpListener::bind("{port}").unwrap();"#);
    let tidies = r#"std::fs::write("../../test.db", "").unwrap(); std::fs::remove_file("../../test.db").unwrap();"#;
    for body in [&opens, tidies] {
        let repo = two_crates(body, "", "");
        add_test(&repo, "b", body);
        repo.test().assert_code(0).assert_journal(&["a"]);
    }
}

#[test]
fn a_command_runs_again_once_a_later_build_has_changed_what_it_read() {
    let script = r#"std::fs::copy("api", "../../api.log").unwrap();"#;
    let start = Workspace::new().with(untested("a").build_script(script).file("api", "good"));
    let start = start.file(".gitignore", "/target\n*.log").file("web/page", "");
    let repo = trusting(start, "[units.web]\npaths = ['web']\ntest = 'grep good api.log'").build();
    repo.cargo("build").assert_success();
    pass(&repo);
    repo.write("crates/a/api", "bad");
    repo.write("web/page", "new");
    repo.test().assert_code(1).run.assert_stderr_has("Failed: unit:web (test)");
}

#[test]
fn a_command_that_builds_one_program_gets_the_others_fresh() {
    let start = Workspace::new().with(Crate::bin("a").test("")).with(Crate::bin("b"));
    let config = "[units.web]\ncrates = ['b']\ntest = 'target/debug/a; cargo run -q -p b'";
    let repo = trusting(start, config).build();
    repo.cargo("build").assert_success();
    repo.test().assert_code(0);
    repo.write("crates/a/src/main.rs", "fn main() { panic!() }");
    repo.test_with("web").assert_code(1);
}

#[test]
fn the_names_count_in_a_given_folder_that_a_test_lists_and_then_removes() {
    let body = r#"assert_eq!(fs::read_dir("../../target/dist").unwrap().count(), 1);
        fs::remove_dir_all("../../target/dist").unwrap();"#;
    let repo = workspace([testing("b", body)]).unverified().build();
    for ran in [&["b", "other"][..], &[]] {
        repo.write("target/dist/one", "");
        repo.test().assert_code(0).assert_journal(ran);
    }
    repo.write("target/dist/two", "");
    repo.test().assert_code(1).assert_result("b", "failed");
}

#[test]
fn a_test_that_has_passed_alone_does_not_keep_the_file_that_its_partner_would_make_first() {
    let first_wins = |text: &str| {
        format!(
            r#"{SCRATCH} if !scratch.exists() {{ std::fs::write(&scratch, "{text}").unwrap(); }}
            assert!(std::fs::read_to_string(scratch).unwrap().contains("{text}"));"#
        )
    };
    for config in ["", "[units.first]\ncrates = ['a']"] {
        let repo = two_crates(&first_wins("users"), "", config);
        add_test(&repo, "b", &first_wins("users orders"));
        let tested = repo.test();
        tested
            .assert_code(1)
            .assert_result("b", "failed")
            .run
            .assert_stderr_has("so that they start without it");
        let displaced =
            std::fs::read_dir(repo.path("target/downwind/displaced")).unwrap().flatten();
        let kept = displaced.filter_map(|slot| std::fs::read(slot.path().join("issue-12345")).ok());
        assert_eq!(kept.collect::<Vec<_>>(), [b"users orders"]);
    }
}

#[test]
fn a_library_that_an_unrelated_script_builds_hides_the_systems() {
    let loads = r#"unsafe extern "C" { fn dlopen(name: *const u8, flags: i32) -> *const u8; }
        assert!(unsafe { dlopen(c"libplugin.so".as_ptr().cast(), 2) }.is_null());"#;
    let links = r#"//! ```
        //! #[link(name = "m")] unsafe extern "C" { fn j0(x: f64) -> f64; }
        //! assert_eq!(unsafe { j0(0.0) }, 1.0);
        //! ```"#;
    let compiles = "echo 'double j0(double x) { return 2; }' | cc -xc - -fPIC";
    for (reader, command) in [
        (testing("b", loads), "-shared -o $OUT_DIR/libplugin.so"),
        (testing("b", loads), "-shared -o $OUT_DIR/../../../libplugin.so"),
        (
            Crate::lib("b").file("src/lib.rs", links),
            "-c -o $OUT_DIR/j0.o; cd $OUT_DIR; ar rcs libm.a j0.o",
        ),
    ] {
        let repo = passed([testing("a", ""), reader]);
        let script = format!(
            r#"fn main() {{
                assert!(std::process::Command::new("sh").args(["-ec", "{compiles} {command}"]).status().unwrap().success());
                println!("cargo:rustc-link-search=native={{}}", std::env::var("OUT_DIR").unwrap());
            }}"#
        );
        repo.write("crates/a/build.rs", script);
        repo.test().assert_code(1).assert_result("b", "failed");
        repo.remove("target");
        repo.edit("crates/b/src/lib.rs");
        repo.test().assert_code(1).assert_result("b", "failed");
    }
}

fn write_test(repo: &Repo, name: &str, body: &str) {
    repo.write(format!("crates/a/tests/{name}.rs"), format!("#[test] fn it() {{ {body} }}"));
}

#[test]
fn a_reader_between_two_writers_finds_what_the_first_has_left() {
    let writes = |file: &str, text: &str| {
        format!(r#"std::fs::write("../../data/{file}", "{text}").unwrap();"#)
    };
    let removes = r#"std::fs::remove_file("../../data/a.log").unwrap();"#;
    let reads = r#"assert!(!fs::read("../../data/a.log").is_ok_and(|text| text == b"bad"));
        assert_eq!(fs::read("../../data/value").unwrap(), b"1");"#;
    for (first, last) in [
        (writes("value", "2"), writes("value", "1")),
        (writes("a.log", "bad"), writes("a.log", "good")),
        (writes("a.log", "bad"), writes("a.log", "good") + removes),
    ] {
        let repo = two_crates(reads, "", "");
        write_test(&repo, "first", &first);
        write_test(&repo, "last", &last);
        for _ in 0..2 {
            repo.test().assert_code(1).assert_result("a", "failed");
            repo.git("clean -fxq data");
        }
    }
}

#[test]
fn a_reader_that_comes_before_a_new_writer_does_not_find_its_file() {
    let repo = two_crates(r#"assert!(!Path::new("../../data/a.log").exists());"#, "", "");
    add_test(&repo, "b", LEAVES_LOG);
    repo.test().assert_code(0).assert_journal(&["a"]);
}

#[test]
fn a_skipped_test_that_has_found_its_folder_made_would_make_it_now() {
    let makes = |function: &str| format!("{SCRATCH} std::fs::{function}(scratch).unwrap();");
    let repo = two_crates(&makes("create_dir_all"), &makes("create_dir_all"), "");
    repo.remove("crates/a/tests");
    add_test(&repo, "b", &makes("create_dir"));
    repo.test().assert_code(1).assert_result("b", "failed");
}

#[test]
fn a_test_that_a_build_has_revived_runs_before_those_that_it_breaks() {
    let repo = two_crates(r#"let _ = fs::remove_dir_all("../../data/out.log");"#, "", "");
    let script = r#"std::fs::create_dir_all("../../data/out.log").unwrap();
        std::fs::write("../../data/out.log/page", "").unwrap();"#;
    repo.write("crates/b/build.rs", format!("fn main() {{ {script} }}"));
    add_test(&repo, "b", r#"std::fs::read("../../data/out.log/page").unwrap();"#);
    repo.test().assert_code(1).assert_result("b", "failed");
}

#[test]
fn a_test_that_finds_a_port_closed_runs_with_one_that_opens_it() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let repo = two_crates(&format!(r#"std::net::TcpListener::bind("{port}").unwrap();"#), "", "");
    add_test(&repo, "b", &format!(r#"std::net::TcpStream::connect("{port}").unwrap_err();"#));
    repo.test().assert_code(0).assert_journal(&["a"]);
}

#[test]
fn a_test_that_makes_a_private_file_meets_one_that_writes_it_first() {
    let makes = r#"use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
        let mut options = fs::File::options();
        let file = options.write(true).create(true).truncate(true).mode(0o600).open("../../data/key.log");
        assert_eq!(file.unwrap().metadata().unwrap().mode() & 0o777, 0o600);"#;
    let repo = two_crates("", makes, "");
    add_test(&repo, "a", r#"std::fs::write("../../data/key.log", "").unwrap();"#);
    repo.test().assert_code(1).assert_result("b", "failed");
}
