//! What build scripts and macros read, whether or not they tell Cargo.

use downwind_testkit::{Crate, Runner};

use super::{assert_caught, pass, passed, testing, untested, workspace};
use crate::fixtures::with_each_runner;

/// An expression for the text of `data/value`, in a build script or a macro.
const VALUE: &str = r#"std::fs::read_to_string(std::env::var("CARGO_MANIFEST_DIR").unwrap() + &"/..".repeat(2) + "/data/value").unwrap()"#;

fn with_script(expression: &str) -> Crate {
    let script = format!(
        r#"println!("cargo::rerun-if-changed=build.rs"); println!("cargo::rustc-env=VALUE={{}}", {expression});"#
    );
    untested("base").code(r#"pub const VALUE: &str = env!("VALUE");"#).build_script(&script)
}

fn with_macro(expression: &str) -> [Crate; 2] {
    let code = format!(
        r#"use proc_macro::TokenStream; #[proc_macro] pub fn value(_: TokenStream) -> TokenStream {{ format!("{{:?}}", {expression}).parse().unwrap() }}"#
    );
    let macros = Crate::empty("macros")
        .manifest("[lib]\nproc-macro = true\ndoctest = false\ntest = false")
        .code(&code);
    [macros, untested("base").dep("macros").code("pub const VALUE: &str = macros::value!();")]
}

fn user() -> Crate {
    testing("a", r#"assert_eq!(base::VALUE, "1");"#).dep("base")
}

#[test]
fn a_file_that_a_build_script_reads_rebuilds_and_runs_its_dependents() {
    let repo = passed([with_script(VALUE), user()]);
    repo.write("data/value", "2");
    assert_caught(&repo);
    repo.write("data/value", "1");
    repo.test().assert_code(0).assert_journal(&[]);
}

#[test]
fn a_file_that_a_macro_reads_rebuilds_and_runs_its_dependents() {
    let repo = passed(with_macro(VALUE).into_iter().chain([user()]));
    repo.write("data/value", "2");
    assert_caught(&repo);
}

const VARIABLE: &str =
    r#"std::env::var("EULAV".chars().rev().collect::<String>()).unwrap_or("1".into())"#;

#[test]
fn a_variable_that_a_build_script_reads_counts() {
    let repo = passed([with_script(&VARIABLE.replace("EULAV", "EDOM")), user()]);
    assert_caught(&repo.with_env("MODE", "2"));
}

#[test]
fn a_variable_that_a_macro_reads_counts() {
    let repo = passed(with_macro(VARIABLE).into_iter().chain([user()]));
    assert_caught(&repo.with_env("VALUE", "2"));
}

#[test]
fn what_plain_cargo_has_built_is_watched_before_a_pass_rests_on_it() {
    let repo = workspace([with_script(VALUE), user()]).build();
    repo.cargo("test --workspace --no-run").assert_success();
    pass(&repo);
    repo.write("data/value", "2");
    assert_caught(&repo);
}

#[test]
fn a_new_test_file_runs_alone() {
    let repo = passed([testing("a", "")]);
    repo.write("crates/a/tests/new.rs", "#[test] fn new() { panic!() }");
    repo.test().assert_code(1).assert_journal(&[]);
}

#[test]
fn a_new_build_script_or_example_is_built() {
    let repo = passed([testing("a", "")]);
    for path in ["crates/a/build.rs", "crates/a/examples/new.rs", "crates/a/src/bin/new.rs"] {
        repo.write(path, "fn main() { broken }");
        repo.test().assert_code(1);
        repo.remove(path);
    }
}

#[test]
fn a_program_that_a_test_starts_by_a_computed_name_is_built_and_counts() {
    let starts = r#"let folder = env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
        let name: String = "loot".chars().rev().collect();
        assert_eq!(Command::new(folder.join(name)).output().unwrap().stdout, b"1");"#;
    let repo = passed([testing("a", starts), Crate::bin("tool").test("")]);
    repo.replace("crates/tool/src/main.rs", "1", "2");
    assert_caught(&repo);
}

#[test]
fn a_feature_that_another_crate_turns_on_runs_the_tests_that_get_it() {
    let shared = untested("shared")
        .feature("extra", &[])
        .code(r#"pub const EXTRA: bool = cfg!(feature = "extra");"#);
    let asking = untested("asking").dep(downwind_testkit::Dep::path("shared").features(&[]));
    let repo = passed([shared, asking, testing("a", "assert!(!shared::EXTRA);").dep("shared")]);
    repo.replace("crates/asking/Cargo.toml", "features = []", "features = ['extra']");
    assert_caught(&repo);
    assert_caught(&repo);
}

#[test]
fn a_library_that_does_not_build_blocks_its_dependents_until_it_does() {
    let repo = passed([untested("base"), testing("a", "").dep("base")]);
    repo.append("crates/base/src/lib.rs", "broken");
    for _ in 0..2 {
        repo.test().assert_code(1).assert_result("base", "failed").assert_result("a", "not-run");
    }
    repo.discard_changes();
    repo.test().assert_code(0).assert_journal(&[]);
}

#[test]
fn a_program_that_the_user_has_built_is_a_hole() {
    let starts = r#"Command::new("../../target/release/tool").output().unwrap();"#;
    let repo = workspace([testing("a", starts), Crate::bin("tool")]).build();
    repo.cargo("build -p tool --release").assert_success();
    repo.test().assert_code(0).run.assert_stderr_has("which this job has not built");
    repo.test().assert_journal(&["a"]);
}

fn a_member_that_only_a_build_script_uses_is_built_once_and_costs_no_pass(runner: Runner) {
    let crates =
        [testing("a", "").build_dep("tool").build_script(""), Crate::lib("tool").doctest("")];
    let repo = workspace(crates).build().with_runner(runner);
    let first = repo.test();
    first.assert_code(0).assert_result("a", "passed");
    assert!(
        runner == Runner::Nextest || first.run.stderr.matches("Compiling tool").count() == 1,
        "{}",
        first.run
    );
    repo.test().assert_code(0).assert_journal(&[]);
}
with_each_runner!(a_member_that_only_a_build_script_uses_is_built_once_and_costs_no_pass);

#[test]
fn a_variable_that_the_compiler_also_reads_counts_for_a_macro_and_for_env() {
    let repo =
        passed(with_macro(&VARIABLE.replace("EULAV", "ROLOC_ON")).into_iter().chain([user()]));
    assert_caught(&repo.with_env("NO_COLOR", "2"));
    let base = untested("base")
        .code(r#"pub const VALUE: &str = if option_env!("LANG").is_some() { "2" } else { "1" };"#);
    assert_caught(&passed([base, user()]).with_env("LANG", "C"));
}

#[test]
fn a_field_of_the_manifest_that_a_script_or_a_macro_gets_as_a_variable_counts() {
    let field = r#"std::env::var("CARGO_PKG_LICENSE").unwrap()"#;
    for crates in [vec![with_script(field)], with_macro(field).into()] {
        let repo = workspace(crates.into_iter().chain([user()])).build();
        repo.replace("crates/base/Cargo.toml", "[package]", "[package]\nlicense = '1'");
        pass(&repo);
        repo.replace("crates/base/Cargo.toml", "license = '1'", "license = '2'");
        assert_caught(&repo);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_file_that_the_assembler_reads_counts_in_an_incremental_build() {
    let code = r#"std::arch::global_asm!(".section .rodata", ".globl BLOB", "BLOB:", ".incbin \"data/value\"", ".text");
        extern "C" { pub static BLOB: u8; }"#;
    let crates = [
        untested("base").code(code),
        testing("a", "assert_eq!(unsafe { base::BLOB }, b'1');").dep("base"),
    ];
    let repo = workspace(crates).build().with_env("CARGO_INCREMENTAL", "1");
    repo.cargo("test --workspace --no-run").assert_success();
    pass(&repo);
    repo.edit("crates/base/src/lib.rs");
    pass(&repo);
    repo.write("data/value", "2");
    assert_caught(&repo);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_file_that_generated_assembly_reads_counts_in_an_incremental_build() {
    let script = r##"let code = format!("std::arch::global_asm!({:?});", std::fs::read_to_string("blob.S").unwrap());
        std::fs::write(std::env::var("OUT_DIR").unwrap() + "/blob.rs", code).unwrap();"##;
    let code =
        r#"include!(concat!(env!("OUT_DIR"), "/blob.rs")); extern "C" { pub static BLOB: u8; }"#;
    let assembly = ".section .rodata\n.globl BLOB\nBLOB:\n.incbin \"data/value\"\n.text";
    let a = testing("a", "assert_eq!(unsafe { a::BLOB }, b'1');").code(code);
    let repo = workspace([a.build_script(script).file("blob.S", assembly)]).build();
    let repo = repo.with_env("CARGO_INCREMENTAL", "1");
    pass(&repo);
    repo.write("data/value", "2");
    assert_caught(&repo);
}

#[test]
fn a_dependency_for_another_platform_that_loses_its_library_fails_the_run() {
    let table = "[target.'cfg(windows)'.dependencies]\nwin = { path = '../win' }";
    let repo = passed([testing("a", "").manifest(table), Crate::lib("win").excluded()]);
    repo.remove("crates/win/src/lib.rs");
    assert!(!repo.downwind("test --base main").succeeded());
}

#[test]
fn a_variable_that_the_compiler_also_reads_counts_for_a_doctest() {
    let repo = passed([Crate::lib("a").doctest(r#"assert!(option_env!("COLORTERM").is_none());"#)]);
    repo.with_env("COLORTERM", "1").test().assert_code(1);
}

#[test]
fn a_vendored_crate_without_checksums_fails_the_run_though_nothing_uses_it() {
    let a = testing("a", "").dep(downwind_testkit::Dep::registry("dep", "1.0.0"));
    let repo = workspace([a]).published(Crate::lib("dep").version("1.0.0")).build();
    pass(&repo);
    repo.write("../registry/extra/Cargo.toml", "[package]\nname = 'extra'\nversion = '1.0.0'\n");
    repo.write("../registry/extra/src/lib.rs", "");
    repo.test().run.assert_stderr_has(".cargo-checksum.json");
}

#[test]
fn a_file_counts_that_two_scripts_open_for_writing_and_only_read() {
    let script = r#"println!("cargo::rerun-if-changed=build.rs");
        let file = std::fs::File::options().read(true).write(true).open(std::env::var("DATABASE").unwrap());
        assert_eq!(std::io::read_to_string(file.unwrap()).unwrap(), "1");"#;
    let repo = workspace(["a", "b"].map(|name| testing(name, "").build_script(script)))
        .unverified()
        .build();
    let database = repo.scratch_folder().join("database");
    let repo = repo.with_env("DATABASE", &database);
    std::fs::write(&database, "1").unwrap();
    pass(&repo);
    std::fs::write(&database, "2").unwrap();
    repo.test().assert_code(1);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn only_a_crate_with_assembly_depends_on_whether_the_build_is_incremental() {
    let repo = passed([testing("a", "").code(r#"std::arch::global_asm!("nop");"#)]);
    repo.with_env("CARGO_INCREMENTAL", "1").test().assert_code(0).assert_journal(&["a"]);
}

#[test]
fn a_quiet_run_needs_its_own_pass_since_tests_get_that_flag() {
    let repo = passed([testing("a", r#"assert!(env::args().all(|word| word != "--quiet"));"#)]);
    repo.test_with("-- -q").assert_code(1);
    repo.with_env("CARGO_TERM_QUIET", "true").test().assert_code(1);
    repo.write(
        "../cargo-home/config.toml",
        format!("term.quiet = true\n{}", repo.read("../cargo-home/config.toml")),
    );
    repo.test().assert_code(1);
}

#[test]
fn a_dependency_that_is_no_member_and_loses_a_declared_binary_fails_the_run() {
    let fork = Crate::lib("fork").excluded().manifest("[[bin]]\nname = 'cli'");
    let repo = passed([testing("a", "").dep("fork"), fork.file("src/bin/cli.rs", "fn main() {}")]);
    repo.remove("crates/fork/src/bin");
    assert!(!repo.downwind("test --base main").succeeded());
}

#[test]
fn the_config_that_an_argument_gives_nextest_counts() {
    let repo = workspace([testing("a", "")]).file("tool.toml", "").build();
    let repo = repo.with_runner(Runner::Nextest);
    let arguments = format!("-- --tool-config-file ci:{}", repo.path("tool.toml").display());
    repo.test_with(&*arguments).assert_code(0);
    repo.test_with(&*arguments).assert_code(0).assert_journal(&[]);
    repo.write("tool.toml", "nextest-version = '9.0.0'");
    assert!(!repo.downwind(format!("test --base main {arguments}")).succeeded());
}
