//! A skipped check runs after all if the run changes what it reads.

use downwind_testkit::{Crate, Repo, Run, Workspace};

use super::{assert_caught, pass, passed, testing, untested, workspace};
use crate::fixtures::trusting;

const READS_VALUE: &str = r#"assert_eq!(fs::read("../../data/value").unwrap(), b"1");"#;
const LISTS_DATA: &str = r#"assert_eq!(fs::read_dir("../../data").unwrap().count(), 1);"#;

#[test]
fn even_if_its_unit_comes_before_that_of_the_writer() {
    let units = "[units.one]\ncrates = ['a']\n[units.two]\ncrates = ['generator']";
    let repo = with_a_new_write_under(units, READS_VALUE, "value");
    repo.test().assert_code(1).assert_journal(&["a"]);
}

#[test]
fn a_shard_takes_on_the_readers_of_a_tracked_file_that_it_has_changed() {
    assert_shard_fails(&with_a_new_write(READS_VALUE, "value"));
}

/// The generator's script has just been made to write a file in `data`, and `a` has this test.
fn with_a_new_write(test: &str, file: &str) -> Repo {
    with_a_new_write_under("", test, file)
}

fn with_a_new_write_under(config: &str, test: &str, file: &str) -> Repo {
    let start = Workspace::new().with(testing("a", test)).file("data/value", "1");
    let repo = trusting(start.with(untested("generator").build_script("")), config).build();
    pass(&repo);
    let script = format!(
        r#"println!("cargo::rerun-if-changed=build.rs"); std::fs::write("../../data/{file}", "").unwrap();"#
    );
    repo.write("crates/generator/build.rs", format!("fn main() {{ {script} }}"));
    repo
}

#[test]
fn a_shard_takes_on_the_checks_that_list_a_folder_which_it_has_added_to() {
    assert_shard_fails(&with_a_new_write(LISTS_DATA, "new"));
}

#[test]
fn a_script_runs_again_where_the_file_that_it_leaves_is_missing() {
    let repo = with_a_new_write(LISTS_DATA, "new");
    assert_caught(&repo);
    repo.remove("data/new");
    assert_caught(&repo);
    repo.remove("data/new");
    repo.remove("target");
    assert_caught(&repo);
}

#[test]
fn a_test_that_is_run_alone_gets_the_file_of_another_crates_script() {
    let reads = r#"fs::read("../../generated").unwrap();"#;
    let script = r#"std::fs::write("../../generated", "").unwrap();"#;
    let generator = Crate::lib("generator").build_script(script);
    let repo =
        workspace([testing("a", reads), generator]).file(".gitignore", "/target\n/generated");
    let repo = repo.build();
    pass(&repo);
    repo.git("clean -fdxq");
    repo.test_with("a").assert_code(0).assert_journal(&["a"]);
}

#[track_caller]
fn assert_shard_fails(repo: &Repo) {
    let plan = repo.scratch_folder().join("plan.json");
    std::fs::write(&plan, &repo.downwind("plan --shards 1").assert_success().stdout).unwrap();
    let files = format!("--plan {} --results {}", plan.display(), repo.scratch_folder().display());
    repo.downwind(format!("test --shard 1 {files}"))
        .assert_code(1)
        .assert_stderr_has("this run has changed what they read: a");
    repo.downwind(format!("gate {files}")).assert_code(1).assert_stdout_has("`a`: failed");
}

#[test]
fn a_file_that_another_test_removes_counts() {
    let repo = workspace([testing("a", READS_VALUE), testing("b", "")])
        .file(".gitignore", "/target\n/data")
        .build();
    repo.write("data/value", "1");
    pass(&repo);
    repo.write(
        "crates/b/tests/new.rs",
        r#"#[test] fn new() { std::fs::remove_file("../../data/value").unwrap() }"#,
    );
    repo.test().assert_code(1).assert_result("a", "failed");
}

#[test]
fn a_file_that_another_test_writes_outside_the_checkout_counts() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("config");
    let repo =
        passed([testing("a", ""), testing("b", &format!("assert!(fs::read({file:?}).is_err());"))]);
    repo.write(
        "crates/a/tests/new.rs",
        format!(r#"#[test] fn new() {{ std::fs::write({file:?}, "").unwrap() }}"#),
    );
    repo.test().assert_code(1).assert_result("b", "failed");
}

const MAKES_FOLDER: &str = r#"fs::create_dir_all("../../target/plots").unwrap();"#;
const WRITES_PLOT: &str = r#"fs::write("../../target/plots/one", "").unwrap();"#;

#[test]
fn a_folder_that_a_test_once_made_in_the_target_folder_is_hidden() {
    let repo = passed([testing("a", &format!("{MAKES_FOLDER} {WRITES_PLOT}"))]);
    repo.replace("crates/a/tests/it.rs", MAKES_FOLDER, "");
    assert_caught(&repo);
    assert!(repo.path("target/plots/one").exists());
}

#[test]
fn a_folder_that_somebody_else_has_made_there_is_an_input() {
    let repo = workspace([testing("a", WRITES_PLOT)]).build();
    repo.write("target/plots/mine", "");
    pass(&repo);
    repo.remove("target");
    assert_caught(&repo);
}

#[test]
fn a_skipped_test_runs_if_another_looks_for_the_file_that_it_leaves() {
    let exports = r#"fs::write("../../data/exported", "").unwrap();"#;
    let crates = [testing("a", exports), testing("b", "")];
    let repo = workspace(crates).file(".gitignore", "/target\n/data/exported").build();
    pass(&repo);
    repo.remove("data/exported");
    repo.test().assert_code(0).assert_journal(&[]);
    repo.write(
        "crates/b/tests/new.rs",
        format!("use std::fs; #[test] fn new() {{ {LISTS_DATA} }}"),
    );
    repo.test().assert_code(1).assert_result("b", "failed").assert_journal(&["a"]);
}

#[test]
fn a_skipped_test_runs_if_another_looks_for_what_it_leaves_in_the_target_folder() {
    let repo = passed([testing("a", MAKES_FOLDER), testing("b", "")]);
    let looks = r#"#[test] fn new() { assert!(std::fs::read_dir("../../target/plots").is_err()) }"#;
    repo.write("crates/b/tests/new.rs", looks);
    repo.test().assert_code(1).assert_result("b", "failed").assert_journal(&["a"]);
}

#[test]
fn a_test_that_runs_after_all_sees_what_this_run_has_left_in_the_target_folder() {
    let file = r#"concat!(env!("CARGO_TARGET_TMPDIR"), "/config")"#;
    let repo =
        passed([testing("a", ""), testing("b", &format!("assert!(fs::read({file}).is_err());"))]);
    let writes = format!(r#"#[test] fn new() {{ std::fs::write({file}, "").unwrap() }}"#);
    repo.write("crates/a/tests/new.rs", writes);
    repo.test().assert_code(1).assert_result("b", "failed");
}

#[test]
fn a_file_that_a_test_makes_and_removes_counts_once_a_folder_has_its_name() {
    let repo = passed([testing(
        "a",
        r#"fs::write("out", "").unwrap(); fs::remove_file("out").unwrap();"#,
    )]);
    repo.write("crates/a/out/kept", "");
    assert_caught(&repo);
}

#[test]
fn a_file_that_a_test_has_cached_among_cargos_own_is_an_input() {
    for folder in
        ["env::current_exe().unwrap().with_file_name(\"\")", "PathBuf::from(env!(\"OUT_DIR\"))"]
    {
        let caches = format!(
            r#"let cached = {folder}.join("cached");
            if !cached.exists() {{ fs::copy("../../data/value", &cached).unwrap(); }}
            assert_eq!(fs::read(cached).unwrap(), b"1");"#
        );
        let repo = workspace([testing("a", &caches).build_script("")]).build();
        repo.test().assert_code(0);
        repo.remove("target");
        repo.cargo("test --workspace").assert_success();
        repo.test_with("--no-cache").assert_code(0);
        repo.write("data/value", "2");
        repo.remove("target");
        repo.test().assert_code(1).assert_result("a", "failed");
    }
}

#[test]
fn a_test_that_takes_the_target_folder_for_granted_depends_on_its_place() {
    let repo = passed([testing("a", r#"fs::write("../../target/report", "").unwrap();"#)]);
    repo.remove("target");
    assert_caught(&repo.with_env("CARGO_TARGET_DIR", repo.scratch_folder()));
}

#[test]
fn a_temporary_folder_that_a_test_takes_for_granted_is_an_input() {
    let folder = tempfile::tempdir().unwrap();
    let repo = passed([testing(
        "a",
        &format!(r#"fs::write({:?}, "").unwrap();"#, folder.path().join("out")),
    )]);
    drop(folder);
    assert_caught(&repo);
}

#[test]
fn a_file_that_a_macro_no_longer_writes_to_the_target_folder_is_gone() {
    let code = r#"use proc_macro::TokenStream;
        #[proc_macro] pub fn export(_: TokenStream) -> TokenStream { std::fs::write("target/schema", "").unwrap(); TokenStream::new() }"#;
    let macros =
        Crate::empty("macros").manifest("[lib]\nproc-macro = true\ndoctest = false").code(code);
    let user = Crate::lib("user")
        .manifest("[lib]\ndoctest = false")
        .dep("macros")
        .code("macros::export!();");
    let repo = passed([macros, user, testing("a", r#"fs::read("../../target/schema").unwrap();"#)]);
    repo.replace("crates/user/src/lib.rs", "macros::export!();", "");
    repo.test().assert_code(1).assert_result("a", "failed");
}

#[test]
fn a_test_does_not_read_what_another_version_of_a_skipped_one_has_left() {
    let writer = testing("a", r#"fs::write("../../schema.out", "one").unwrap();"#);
    let repo = workspace([writer, testing("b", "")]).build();
    repo.append(".gitignore", "*.out");
    pass(&repo);
    repo.write("schema.out", "two");
    let reader =
        r#"#[test] fn reads() { assert_eq!(std::fs::read("../../schema.out").unwrap(), b"two"); }"#;
    repo.write("crates/b/tests/reader.rs", reader);
    repo.test().assert_code(1).assert_result("b", "failed");
}

#[test]
fn a_skipped_test_runs_if_another_looks_for_what_it_leaves_outside() {
    let path = r#"Path::new(&env::var("SETTINGS").unwrap())"#;
    let repo =
        workspace([testing("a", &format!(r#"fs::write({path}, "").unwrap();"#)), testing("b", "")])
            .build();
    let settings = repo.scratch_folder().join("settings");
    let repo = repo.with_env("SETTINGS", &settings);
    pass(&repo);
    std::fs::remove_file(settings).unwrap();
    let reader = format!(
        "use std::{{env, path::*}}; #[test] fn defaults() {{ assert!(!{path}.exists()); }}"
    );
    repo.write("crates/b/tests/reader.rs", reader);
    repo.test().assert_code(1).assert_result("b", "failed");
}

#[test]
fn a_skipped_test_runs_if_another_reads_what_it_removes() {
    let repo = workspace([
        testing("a", r#"fs::remove_file("../../given.out").unwrap();"#),
        testing("b", ""),
    ])
    .build();
    repo.append(".gitignore", "*.out");
    repo.write("given.out", "");
    repo.test().assert_code(0);
    repo.write("given.out", "");
    repo.write(
        "crates/b/tests/reader.rs",
        r#"#[test] fn reads() { std::fs::read("../../given.out").unwrap(); }"#,
    );
    repo.test().assert_code(1);
}

#[test]
fn tests_get_the_first_build_of_a_source_that_a_later_script_rewrites() {
    let script = r#"
        println!("cargo::rerun-if-changed=wanted");
        let wanted = std::fs::read("wanted").unwrap();
        if std::fs::read("../base/src/value").unwrap() != wanted {
            std::fs::write("../base/src/value", wanted).unwrap();
        }"#;
    let base = untested("base").code(r#"pub const VALUE: &str = include_str!("value");"#);
    let user = testing("a", r#"assert_eq!(base::VALUE, include_str!("../wanted"));"#)
        .dep("base")
        .build_dep("base")
        .build_script(script);
    let start = workspace([base, user]).file("crates/base/src/value", "1");
    let repo = start.file("crates/a/wanted", "1").build();
    pass(&repo);
    repo.write("crates/a/wanted", "2");
    repo.commit();
    for is_cold in [false, true] {
        repo.git("checkout --quiet .");
        if is_cold {
            repo.remove("target");
        }
        repo.test().assert_code(1).assert_result("a", "failed");
    }
    // The file has its real time again.
    repo.cargo("test --workspace").assert_success();
}

#[test]
fn a_failure_stays_if_its_suite_has_repaired_the_checkout() {
    let body = r#"
        let program = fs::read_to_string("../../data/program").unwrap();
        let own = env::current_exe().unwrap();
        let _ = own.parent().unwrap().with_file_name(program).exists();
        if fs::read("../../data/value").unwrap() != b"1" {
            fs::write("../../data/value", "1").unwrap();
            panic!("it was stale");
        }"#;
    let start = workspace([testing("a", body), Crate::bin("tool").test("")]);
    let repo = start.file("data/program", "none").build();
    pass(&repo);
    repo.write("data/program", "tool");
    repo.write("data/value", "2");
    repo.commit();
    Run::of(repo.command("cargo").arg("clean")).assert_success();
    repo.test().assert_code(1);
}

#[test]
fn a_script_that_links_tests_needs_a_test() {
    let script =
        r#"println!("cargo::rerun-if-changed=build.rs\ncargo::rustc-link-arg-tests=-rdynamic");"#;
    let repo = passed([testing("a", "").build_script(script)]);
    repo.git("rm --quiet crates/a/tests/it.rs");
    repo.test().assert_code(1);
}

fn sets_mode(mode: &str) -> String {
    format!(
        r#"std::fs::set_permissions("../../data/value", std::os::unix::fs::PermissionsExt::from_mode({mode})).unwrap();"#
    )
}

const NEEDS_PRIVATE_FILE: &str = r#"let permissions = fs::metadata("../../data/value").unwrap().permissions();
    assert_eq!(std::os::unix::fs::PermissionsExt::mode(&permissions) & 0o077, 0);"#;

#[test]
fn permissions_that_another_step_sets_are_an_input() {
    let setters =
        [untested("a").build_script(&sets_mode("0o600")), testing("a", &sets_mode("0o600"))];
    for (setter, file) in setters.into_iter().zip(["crates/a/build.rs", "crates/a/tests"]) {
        let repo =
            workspace([setter, testing("b", NEEDS_PRIVATE_FILE).dep("a")]).unverified().build();
        let check_out_again = || {
            repo.remove("data/value");
            repo.git("checkout -q data");
        };
        for _ in 0..2 {
            repo.test().assert_code(0);
            check_out_again();
        }
        repo.remove(file);
        repo.test().assert_code(1).assert_result("b", "failed");
    }
}

#[test]
fn a_write_through_a_second_name_changes_the_tracked_file() {
    let body = r#"let copy = concat!(env!("CARGO_TARGET_TMPDIR"), "/copy");
        fs::hard_link("../../data/value", copy).unwrap(); fs::write(copy, "2").unwrap();"#;
    let repo = workspace([testing("a", body)]).unverified().build();
    repo.test().assert_code(0).run.assert_stderr_has("it changes data/value");
}
