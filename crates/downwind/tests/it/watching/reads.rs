//! The files that tests read, and what a pass must be there for.

use downwind_testkit::{Repo, Runner, journal_entry};

use super::{assert_caught, pass, passed, testing, untested, workspace};
use crate::fixtures::{table, with_each_runner};

/// No scan could follow this way to the repository's root.
const ROOT: &str = r#"let root = PathBuf::from("../".repeat(2));"#;

fn is_an_input(body: &str, change: fn(&Repo)) {
    let repo = passed([testing("a", &format!("{ROOT}\n{body}"))]);
    change(&repo);
    assert_caught(&repo);
}

table!(is_an_input {
    a_file_at_a_computed_path: r#"assert_eq!(fs::read(root.join("data/value")).unwrap(), b"1");"#,
        |repo| repo.write("data/value", "2");
    a_path_with_nothing_at_it: r#"assert!(!root.join("data/new/file").exists());"#,
        |repo| repo.write("data/new/file", "");
    the_names_in_a_folder: r#"assert_eq!(fs::read_dir(root.join("data")).unwrap().count(), 1);"#,
        |repo| repo.write("data/more", "");
    a_file_that_git_ignores: r#"assert!(fs::read(root.join("data/local")).is_err());"#,
        |repo| { repo.append(".gitignore", "local"); repo.write("data/local", ""); };
    a_comment_in_the_manifest: r#"drop(root); assert!(!fs::read_to_string("Cargo.toml").unwrap().contains("remark"));"#,
        |repo| repo.append("crates/a/Cargo.toml", "# remark");
    a_file_that_a_child_reads: r#"assert_eq!(Command::new("cat").arg(root.join("data/value")).output().unwrap().stdout, b"1");"#,
        |repo| repo.write("data/value", "2");
    a_file_that_becomes_a_link: r#"assert!(!root.join("data/value").is_symlink());"#,
        |repo| { repo.remove("data/value"); repo.write("one", "1"); repo.symlink("data/value", "../one"); };
});

#[test]
fn a_file_that_nothing_read_runs_nothing() {
    let repo = passed([testing("a", "")]);
    for path in [
        "README.md",
        "tool.cfg",
        "web/app.js",
        "crates/a/notes.txt",
        "crates/a/src/unused.rs",
        "data/value",
    ] {
        repo.write(path, "new");
    }
    repo.test().assert_code(0).assert_journal(&[]).assert_skipped("a", "unchanged");
    repo.affected().assert_mapped(&[]);
}

fn an_edit_to_one_test_file_runs_that_binary_alone(runner: Runner) {
    let second = format!("#[test] fn second() {{ {} }}\n", journal_entry("second"));
    let repo =
        workspace([testing("a", "").file("tests/second.rs", &second)]).build().with_runner(runner);
    pass(&repo);
    repo.edit("crates/a/tests/second.rs");
    repo.test().assert_code(0).assert_journal(&["second"]);
}
with_each_runner!(an_edit_to_one_test_file_runs_that_binary_alone);

#[test]
fn a_doctest_is_watched() {
    let reads = r#"assert_eq!(std::fs::read("../".repeat(2) + "data/value").unwrap(), b"1");"#;
    let repo = passed([downwind_testkit::Crate::lib("a").doctest(reads)]);
    repo.write("data/value", "2");
    repo.test().assert_code(1).assert_journal(&["a:doc"]);
}

#[test]
fn a_setup_script_of_nextest_is_watched() {
    let config = "experimental = ['setup-scripts']\n[scripts.setup.check]\ncommand = 'grep -qx 1 data/value'\n\
                  [[profile.default.scripts]]\nfilter = 'all()'\nsetup = 'check'\n";
    let repo = workspace([]).file(".config/nextest.toml", config).build();
    pass(&repo);
    repo.write("data/value", "2");
    repo.test().assert_code(1);
}

#[test]
fn with_an_empty_store_everything_runs_once_unless_the_scan_is_chosen() {
    let repo = workspace([testing("a", "panic!();")]).build();
    repo.edit("crates/other/src/lib.rs");
    let scanned = repo.test_with("--base main --evidence scanned");
    scanned.assert_code(0).assert_journal(&["other"]).assert_field("/evidence", "scanned");

    // The pass of `other` was not watched.
    let observed = repo.test();
    observed.assert_code(1).assert_journal(&["a", "other"]).assert_field("/evidence", "observed");
    observed.run.assert_stderr_has("Everything runs once");
}

#[test]
fn affected_goes_by_recorded_reads_once_there_are_any_and_says_so() {
    let reads = format!(r#"{ROOT} fs::read(root.join("crates/b/table")).unwrap();"#);
    let repo = workspace([testing("a", &reads), untested("b").file("table", "1\n")]).build();
    let evidence = || repo.affected().run().json::<serde_json::Value>()["evidence"].clone();
    repo.edit("crates/b/table");
    assert_eq!(evidence(), "scanned");
    repo.discard_changes();
    pass(&repo);
    repo.edit("crates/b/table");
    repo.test().assert_journal(&["a"]);
    repo.affected().assert_mapped(&["a"]);
    assert_eq!(evidence(), "observed");
}

#[test]
fn why_names_the_input_that_no_commit_shows() {
    let repo = workspace([testing("a", r#"let _ = fs::read("local.cfg");"#)])
        .file("crates/a/.gitignore", "local.cfg")
        .build();
    pass(&repo);
    repo.write("crates/a/local.cfg", "");
    repo.why("a").assert_stdout_has("crates/a/local.cfg");
}

#[test]
fn a_skipped_test_runs_after_all_once_another_has_written_what_it_reads() {
    let writes = r#"if env::var("MODE").is_ok() { fs::write("../../data/local", "x").unwrap(); }"#;
    let reads = r#"assert!(!Path::new("../../data/local").exists());"#;
    let repo = workspace([testing("a", writes), testing("b", reads)])
        .file("data/.gitignore", "local")
        .build();
    pass(&repo);
    repo.with_env("MODE", "write").test().assert_code(1).assert_journal(&["a", "a", "b"]);
}

#[test]
fn the_folders_on_the_way_to_a_path_count() {
    let searches_upwards = r#"let project = fs::canonicalize("fixtures/project").unwrap();
        assert!(project.join("../../Cargo.toml").exists() && project.ends_with("a/fixtures/project"));"#;
    let repo = passed([testing("a", searches_upwards).file("fixtures/project/file", "")]);
    repo.git("mv crates/a/fixtures fixtures");
    repo.symlink("crates/a/fixtures", "../../fixtures");
    assert_caught(&repo);

    let is_optional =
        r#"assert_eq!(fs::read("conf/local").unwrap_err().kind(), std::io::ErrorKind::NotFound);"#;
    let repo = passed([testing("a", is_optional).file("conf/default", "")]);
    repo.remove("crates/a/conf");
    repo.write("crates/a/conf", "");
    assert_caught(&repo);
}

#[test]
fn undoing_an_edit_finds_the_old_pass_of_a_test_that_looks_for_other_names_in_each_run() {
    let looks = r#"a::f(); assert!(!Path::new(&format!("lock-{}", std::process::id())).exists());"#;
    let repo = passed([testing("a", looks).code("pub fn f() {}")]);
    repo.append("crates/a/src/lib.rs", "// edited");
    repo.test().assert_code(0).assert_journal(&["a"]);
    repo.discard_changes();
    repo.test().assert_code(0).assert_journal(&[]);
}
