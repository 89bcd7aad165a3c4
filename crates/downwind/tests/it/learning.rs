//! What builds and runs are seen to read becomes an input for the scan.

use downwind_testkit::{Crate, Repo, Runner, Workspace};

use crate::fixtures::{OTHER_LIB, table, trusting, with_each_runner};
use crate::precise::{PRECISE, b_with, hidden};

const FIXTURE: &str = "crates/other/data/x.txt";
const REMINDER: &str = "until `downwind doctor --fix` writes them into config";

fn with_other(package: Crate) -> Repo {
    let other = Crate::lib("other").file("data/x.txt", "1").file("data/y.txt", "1");
    trusting(Workspace::new().with(other).with(package), "").build().scanning()
}

fn reading_the_fixture() -> Crate {
    b_with(&format!("assert_eq!(std::fs::read({}).unwrap(), b\"1\");", hidden(FIXTURE)))
}

/// The scan misses the change, and one traced run teaches it to every mode.
fn is_learned(body: &str, change: fn(&Repo)) {
    let repo = with_other(b_with(body));
    change(&repo);
    repo.affected().assert_mapped(&["other"]);
    repo.discard_changes();
    repo.test_with("--all --mode precise").assert_code(0).run.assert_stderr_has(REMINDER);
    repo.test_with("--all").assert_journal(&[]);
    repo.edit(OTHER_LIB);
    repo.affected().assert_mapped(&["other"]);
    change(&repo);
    repo.affected().assert_mapped(&["b", "other"]).run().assert_stderr_has(REMINDER);
    repo.test().assert_code(1).assert_result("b", "failed");
}

table!(is_learned {
    a_read_file_is_learned:
        &format!("assert_eq!(std::fs::read({}).unwrap(), b\"1\");", hidden(FIXTURE)),
        |repo| repo.write(FIXTURE, "2");
    a_missing_file_is_learned:
        &format!("assert!(std::fs::read({}).is_err());", hidden("crates/other/data/z.txt")),
        |repo| repo.write("crates/other/data/z.txt", "");
    a_listed_folder_is_learned:
        &format!("assert_eq!(std::fs::read_dir({}).unwrap().count(), 2);", hidden("crates/other/data")),
        |repo| repo.write("crates/other/data/z.txt", "");
});

#[test]
fn doctor_writes_learned_inputs_into_config_where_they_count_without_the_store() {
    let repo = with_other(reading_the_fixture());
    repo.append("downwind.toml", "# A comment stays.");
    repo.write("downwind.toml", repo.read("downwind.toml").replace('\n', "\r\n"));
    repo.test_with("--all --mode precise").assert_code(0);
    repo.downwind("store prune --keep 0s").assert_success();
    let finding = format!("the tests of b read {FIXTURE}");
    repo.downwind("doctor").assert_success().assert_stdout_has(&finding);
    assert!(!repo.read("downwind.toml").contains(FIXTURE));

    repo.downwind("doctor --fix").assert_success().assert_stdout_has("commit it");
    let config = repo.read("downwind.toml");
    assert!(config.contains("# A comment stays.") && !config.replace("\r\n", "").contains('\n'));
    repo.commit_to_base();
    repo.downwind("doctor").assert_stdout_has("No findings");
    repo.write(FIXTURE, "2");
    assert!(!repo.affected().assert_mapped(&["b", "other"]).run().stderr.contains(REMINDER));
    let elsewhere = repo.with_env("DOWNWIND_STORE", repo.scratch_folder().join("new.db"));
    elsewhere.affected().assert_mapped(&["b", "other"]);
}

with_each_runner!(hermetic_fails_a_test_that_reads_outside_its_inputs);

fn hermetic_fails_a_test_that_reads_outside_its_inputs(runner: Runner) {
    let repo = with_other(reading_the_fixture())
        .with_runner(runner)
        .with_env("DOWNWIND_EVIDENCE", "observed");
    for _ in 0..2 {
        let results = repo.test_with("--all --hermetic");
        results.assert_code(1).assert_result("b", "failed");
        results.run.assert_stderr_has(&format!("read outside its inputs: {FIXTURE}"));
    }
    repo.downwind("doctor --fix").assert_success();
    repo.test_with("--all --hermetic").assert_code(0).assert_result("b", "passed");
}

#[test]
fn a_file_that_rustc_read_is_in_the_key_of_the_first_green() {
    let a = Crate::lib("a")
        .code("pub const TEXT: &str = include_str!(env!(\"PLACE\"));")
        .unit_test("assert_eq!(TEXT, \"1\");")
        .build_script(&format!(
            "println!(\"cargo:rustc-env=PLACE=\\x2e\\x2e/{{}}\", {});",
            hidden(FIXTURE)
        ));
    let repo = with_other(a);
    repo.test_with("--all").assert_code(0).assert_journal(&["a:unit"]);
    repo.test_with("--all").assert_journal(&[]);
    repo.write(FIXTURE, "2");
    repo.test().assert_code(1).assert_result("a", "failed");
}

#[test]
fn what_a_build_script_names_to_cargo_is_in_the_key_of_the_first_green() {
    let script = format!(
        r#"let (path, name) = ({}, "edom_a".chars().rev().collect::<String>().to_uppercase());
        println!("cargo:rerun-if-changed={{path}}\ncargo::rerun-if-env-changed={{name}}");
        let mode = std::env::var(name).unwrap_or_default();
        println!("cargo:rustc-env=TEXT={{}}{{mode}}", std::fs::read_to_string(path).unwrap());"#,
        hidden(FIXTURE)
    );
    let a = Crate::lib("a").build_script(&script).unit_test("assert_eq!(env!(\"TEXT\"), \"1\");");
    let repo = with_other(a);
    let results = repo.test_with("--all");
    results.assert_code(0).run.assert_stderr_has(&format!("a is built from {FIXTURE}"));
    repo.test_with("--all").assert_journal(&[]);
    repo.with_env("A_MODE", "other").test_with("--all").assert_code(1);
    repo.write(FIXTURE, "2");
    repo.test().assert_code(1).assert_result("a", "failed");
}

#[test]
fn the_run_that_learns_a_program_leaves_no_green_for_its_sources() {
    let tool = Crate::bin("tool").file("src/main.rs", "fn main() { print!(\"1\") }");
    let body = format!(
        "assert_eq!(std::process::Command::new({}).output().unwrap().stdout, b\"1\");",
        hidden("target/debug/tool")
    );
    let repo = trusting(Workspace::new().with(tool).with(b_with(&body)), "").build().scanning();
    repo.cargo("build").assert_success();
    repo.replace("crates/tool/src/main.rs", "1", "2");
    repo.commit_to_base();
    repo.edit("crates/b/tests/it.rs");
    repo.test_with(PRECISE).run.assert_stderr_has("use what tool builds");
    repo.test_with("--all").assert_result("b", "failed");
}

#[test]
fn rerunning_for_gits_own_files_adds_no_input() {
    let script = format!("println!(\"cargo:rerun-if-changed={{}}\", {});", hidden(".git/HEAD"));
    let repo = with_other(Crate::lib("a").build_script(&script).unit_test(""));
    assert!(!repo.test_with("--all").assert_code(0).run.stderr.contains(REMINDER));
    repo.git("switch --create another");
    repo.test_with("--all").assert_journal(&[]);
}
