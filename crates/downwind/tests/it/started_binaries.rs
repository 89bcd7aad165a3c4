//! Tests that start a workspace binary with no Cargo dependency on it.

use downwind_testkit::{Crate, Dep, Runner, Workspace};

use crate::fixtures::{A_LIB, OTHER_LIB, chain, table, with_each_runner};

const CLI_MAIN: &str = "crates/cli/src/main.rs";
const TOOL_MAIN: &str = "crates/tool/src/main.rs";

/// The binaries `cli`, which uses `a`, and `tool`. A test of `e2e` expects `command` to print 1.
fn starting(command: &str) -> Workspace {
    // The registry holds look-alikes of the two usual helpers.
    let assert_cmd = Crate::lib("assert_cmd").code(
        r#"pub mod cargo {
            pub fn cargo_bin(name: &str) -> std::path::PathBuf {
                std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join(name)
            }
        }
        pub struct Command;
        impl Command {
            pub fn cargo_bin(name: &str) -> Option<std::process::Command> {
                Some(std::process::Command::new(cargo::cargo_bin(name)))
            }
        }"#,
    );
    let escargot = Crate::lib("escargot").code(
        r#"pub struct CargoBuild(String);
        impl CargoBuild {
            pub fn new() -> Self { Self(String::new()) }
            pub fn bin(self, name: &str) -> Self { Self(name.into()) }
            pub fn run(self) -> Option<Self> { Some(self) }
            pub fn command(self) -> std::process::Command {
                let mut command = std::process::Command::new("cargo");
                command.current_dir("../..").args(["run", "--bin", &self.0]);
                command
            }
        }"#,
    );
    let e2e = Crate::lib("e2e")
        .dev_dep(Dep::registry("assert_cmd", "1"))
        .dev_dep(Dep::registry("escargot", "1"))
        .test(&format!(
            "#[allow(unused_imports)]\nuse std::process::Command;\n\
             assert_eq!({command}.output().unwrap().stdout, b\"1\");"
        ));
    chain()
        .published(assert_cmd)
        .published(escargot)
        .with(Crate::bin("cli").dep("a"))
        .with(Crate::bin("tool"))
        .with(e2e)
}

const CARGO_BIN: &str = r#"assert_cmd::Command::cargo_bin("cli").unwrap()"#;

fn depends_on_cli_alone(command: &str) {
    let repo = starting(command).build();
    repo.replace(CLI_MAIN, "1", "2");
    repo.verify_broken();
    repo.affected().assert_mapped(&["cli", "e2e"]);
    repo.discard_changes();
    repo.edit(TOOL_MAIN);
    repo.affected().assert_mapped(&["tool"]);
}

table!(depends_on_cli_alone {
    editing_a_started_binary_selects_the_test_that_starts_it: CARGO_BIN;
    cargo_bin_as_a_function: r#"Command::new(assert_cmd::cargo::cargo_bin("cli"))"#;
    escargot_build: r#"escargot::CargoBuild::new().bin("cli").run().unwrap().command()"#;
    cargo_run_by_package: r#"Command::new("cargo").args(["run", "-p", "cli"])"#;
    cargo_run_argument_by_argument:
        r#"Command::new(env!("CARGO")).arg("run").arg("--package").arg("cli")"#;
    path_from_current_exe: r#"Command::new(
        std::env::current_exe().unwrap().parent().unwrap().parent().unwrap().join("cli"))"#;
    path_popped_from_current_exe: r#"({
        let mut path = std::env::current_exe().unwrap();
        path.pop();
        path.pop();
        path.push("cli");
        Command::new(path)
    })"#;
});

#[test]
fn unclear_name_depends_on_all_binaries() {
    let name = "&String::from_utf8(vec![99, 108, 105]).unwrap()";
    let repo = starting(&format!("assert_cmd::Command::cargo_bin({name}).unwrap()")).build();
    for (source, expected) in
        [(CLI_MAIN, &["cli", "e2e"][..]), (TOOL_MAIN, &["tool", "e2e"]), (OTHER_LIB, &["other"])]
    {
        repo.edit(source);
        repo.affected().assert_mapped(expected);
        repo.discard_changes();
    }
}

#[test]
fn dependencies_of_the_binary_reach_the_test_but_not_its_dependents() {
    let repo = starting(CARGO_BIN).with(Crate::lib("above").dep("e2e")).build();
    repo.edit(A_LIB);
    repo.affected().assert_mapped(&["a", "b", "cli", "e2e"]);
}

#[test]
fn tests_of_the_binarys_package_do_not_reach_the_test() {
    let repo = starting(CARGO_BIN).with(Crate::bin("cli").test("")).build();
    repo.edit("crates/cli/tests/it.rs");
    repo.affected().assert_mapped(&["cli"]);
}

#[test]
fn binary_is_found_by_its_own_name_rather_than_its_packages() {
    let repo = starting(r#"assert_cmd::Command::cargo_bin("short").unwrap()"#)
        .with(Crate::bin("cli").manifest("[[bin]]\nname = 'short'\npath = 'src/main.rs'"))
        .build();
    repo.edit(CLI_MAIN);
    repo.affected().assert_mapped(&["cli", "e2e"]);
}

#[test]
fn binary_started_by_a_helper_reaches_the_helpers_users() {
    let helper = Crate::lib("helper")
        .dep(Dep::registry("assert_cmd", "1"))
        .code(&format!("pub fn start() -> std::process::Command {{ {CARGO_BIN} }}"));
    let e2e = Crate::lib("e2e").dev_dep("helper").test("helper::start().output().unwrap();");
    let repo = starting(CARGO_BIN).with(helper).with(e2e).build();
    repo.edit(CLI_MAIN);
    repo.affected().assert_mapped_allowing(&["cli", "e2e"], &["helper"]);
}

with_each_runner!(started_binary_is_rebuilt_first, unchanged_binary_is_built_but_not_tested);

fn started_binary_is_rebuilt_first(runner: Runner) {
    let repo = starting(CARGO_BIN).build().with_runner(runner);
    repo.cargo("build --package cli").assert_success();
    repo.replace(CLI_MAIN, "1", "2");
    repo.test().assert_code(1).assert_result("e2e", "failed").assert_result("cli", "passed");
}

fn unchanged_binary_is_built_but_not_tested(runner: Runner) {
    let cli = Crate::bin("cli").test("panic!();");
    let repo = starting(CARGO_BIN).with(cli).unverified().build().with_runner(runner).scanning();
    repo.edit("crates/e2e/tests/it.rs");
    repo.test().assert_code(0).assert_result("e2e", "passed").assert_skipped("cli", "unchanged");
}
