//! What is in a fingerprint, and what stays out. `why` compares keys without building anything.

use downwind_testkit::{Crate, Dep, Repo, Runner, Workspace, write_program};

use crate::fixtures::{A_LIB, switched, table, trusting, with_a_green};

/// A workspace of `a` alone, which has passed at a key made from the scan.
fn with_a_scanned_green(a: Crate, more: &str) -> Repo {
    trusting(Workspace::new().with(a), more).build().scanning().passed()
}

#[track_caller]
fn assert_differs(repo: &Repo, args: &str, part: &str) {
    repo.downwind(format!("why a --all -- {args}"))
        .assert_stdout_has(&format!("differs in {part} from"));
}

#[track_caller]
fn assert_same(repo: &Repo, args: &str) {
    repo.downwind(format!("why a --all -- {args}"))
        .assert_stdout_has("it passed with these inputs");
}

#[test]
fn the_environment_of_the_tools_is_in_the_key_and_other_variables_are_not() {
    let repo = with_a_scanned_green(switched("a"), "");
    for name in
        ["RUSTFLAGS", "RUSTDOCFLAGS", "CI", "CARGO_PROFILE_BENCH_LTO", "NEXTEST_RETRIES", "CFLAGS"]
    {
        assert_differs(&repo.with_env(name, "-g"), "", &format!("variable {name}"));
    }
    for (name, part) in
        [("DOWNWIND_SALT", "salt"), ("DOWNWIND_IMAGE", "image"), ("CI_JOB_IMAGE", "image")]
    {
        assert_differs(&repo.with_env(name, "1"), "", part);
    }
    for (name, value) in [
        ("GITHUB_RUN_ID", "1"),
        ("CARGO_TERM_COLOR", "never"),
        ("CARGO_BUILD_JOBS", "1"),
        ("UNRELATED", "1"),
    ] {
        assert_same(&repo.with_env(name, value), "");
    }
}

#[test]
fn variables_that_sources_or_config_name_are_in_the_key_unless_ignored() {
    let code = r#"pub fn read() { let _ = (option_env!("BUILT_WITH"), std::env::var_os("BUILD_NUMBER")); }"#;
    let repo = with_a_scanned_green(
        switched("a").code(code),
        "ignore_env = ['BUILD_N*']\nenv = ['DB_*']\n[crates.a]\nenv = ['OWN']",
    );
    for name in ["BUILT_WITH", "DB_URL", "OWN"] {
        assert_differs(&repo.with_env(name, "1"), "", &format!("variable {name}"));
    }
    assert_same(&repo.with_env("BUILD_NUMBER", "1"), "");
}

#[test]
fn code_that_reads_the_whole_environment_is_keyed_on_all_of_it() {
    let repo = with_a_scanned_green(
        switched("a").code("pub fn all() -> usize { std::env::vars().count() }"),
        "",
    );
    assert_same(&repo.with_env("OLDPWD", "/"), "");
    assert_differs(&repo.with_env("ANYTHING", "1"), "", "variable ANYTHING");
}

#[test]
fn arguments_are_in_the_key_unless_they_cannot_change_a_result() {
    let workspace = Workspace::new().with(switched("a").feature("x", &[]));
    let repo = trusting(workspace, "").build().with_runner(Runner::Nextest);
    repo.test_with("--all").assert_code(0);
    for args in
        ["--release", "name", "--lib", "-- --include-ignored", "--retries 1", "--test-threads 1"]
    {
        assert_differs(&repo, args, "command");
    }
    assert_differs(&repo, "--features x", "command, inputs");
    for args in [
        "--no-fail-fast",
        "--fail-fast",
        "--locked",
        "--color never",
        "--status-level=all",
        "--target-dir /nowhere",
    ] {
        assert_same(&repo, args);
    }
}

#[test]
fn the_runner_and_nextest_version_are_in_the_key() {
    let repo = trusting(Workspace::new().with(switched("a")), "").build();
    // It chooses nextest, and is not itself in the key.
    repo.test_with("--all -- --status-level=all").assert_code(0);
    assert_differs(&repo, "", "runner");
}

#[test]
fn the_compiler_version_is_in_the_key() {
    let repo = trusting(Workspace::new().with(switched("a")), "").build();
    let rustc = repo.scratch_folder().join("rustc");
    let install = |version: &str| {
        write_program(
            &rustc,
            format!(
                "#!/bin/sh\nrustc \"$@\" || exit\n[ \"$1\" != -vV ] || echo 'build: {version}'\n"
            ),
        );
    };
    let repo = repo.with_env("RUSTC", &rustc);
    install("one");
    repo.test_with("--all").assert_code(0);
    install("two");
    assert_differs(&repo, "", "toolchain");
}

#[test]
fn cargo_config_outside_the_repository_is_in_the_key_by_meaning() {
    let repo = with_a_green(switched("a"), "");
    repo.write("../.cargo/config.toml", "# Mine.\n[term]\ncolor = 'never'\n[build]\njobs = 1\n");
    assert_same(&repo, "");
    repo.write("../.cargo/config.toml", "[env]\nMODE = '1'\n");
    assert_differs(&repo, "", "Cargo config");
}

#[test]
fn a_salt_changes_every_key_and_other_trust_settings_change_none() {
    let repo = with_a_green(switched("a"), "");
    repo.append("downwind.toml", "ttl = '30d'");
    assert_same(&repo, "");
    repo.append("downwind.toml", "salt = 'again'");
    assert_differs(&repo, "", "salt");
}

#[test]
fn a_mode_and_a_global_input_are_in_the_key() {
    let repo = with_a_scanned_green(switched("a"), "");
    repo.write("unowned.cfg", "");
    assert_differs(&repo, "", "global inputs");
    repo.remove("unowned.cfg");
    write_program(&repo.path(A_LIB), repo.read(A_LIB));
    assert_differs(&repo, "", "inputs");
}

#[test]
fn a_feature_that_another_crate_turns_on_is_in_the_key() {
    let workspace = Workspace::new()
        .with(Crate::lib("shared").feature("x", &[]))
        .with(switched("a").dep("shared"));
    let repo = trusting(workspace.with(Crate::lib("b").dep(Dep::path("shared").features(&[]))), "")
        .build();
    repo.test_with("a --all").assert_code(0);
    repo.replace("crates/b/Cargo.toml", "features = []", "features = ['x']");
    assert_differs(&repo, "", "inputs");
}

#[test]
fn an_ignored_file_that_a_source_names_is_in_its_readers_key() {
    let a = Crate::lib("a").unit_test(r#"std::fs::read("../../local.env").unwrap();"#);
    let repo = trusting(Workspace::new().with(a).with(switched("b")), "").build().scanning();
    repo.write(".git/info/exclude", "local.env\n");
    repo.write("local.env", "1");
    repo.test_with("--all").assert_code(0);
    repo.write("local.env", "2");
    assert_differs(&repo, "", "untracked local.env");
    repo.test_with("--all").assert_journal(&["a:unit"]);
}

#[test]
fn an_ignored_file_that_a_word_names_is_in_the_key() {
    let a = Crate::lib("a").dev_dep("helper").test(r#"let _ = ("own.local", "src/own.local");"#);
    let helper = Crate::lib("helper").code(r#"pub const SETTINGS: &str = "helper.local";"#);
    let repo = trusting(Workspace::new().with(a).with(helper), "").build().scanning();
    repo.test_with("--all").assert_code(0);
    repo.write(".git/info/exclude", "*.local");
    repo.write("crates/a/unnamed.local", "");
    assert_same(&repo, "");
    for name in ["own", "src/own", "helper"] {
        repo.write(format!("crates/a/{name}.local"), "");
        assert_differs(&repo, "", &format!("ignored crates/a/{name}.local"));
        repo.remove(&format!("crates/a/{name}.local"));
    }
}

#[test]
fn a_test_scripts_variables_are_in_the_key() {
    let a = switched("a").file("tests/run.sh", "test \"${MODE:-ok}\" = ok\n");
    let repo = with_a_scanned_green(a.file("release.sh", "echo $VERSION\n"), "");
    assert_differs(&repo.with_env("MODE", "1"), "", "variable MODE");
    assert_same(&repo.with_env("VERSION", "1"), "");
}

fn is_refused(spoil: fn(&Repo), cause: &str) {
    let repo = trusting(Workspace::new().with(switched("a")), "").build();
    spoil(&repo);
    for _ in 0..2 {
        let results = repo.test_with("--all");
        results
            .assert_code(0)
            .assert_journal(&["a:unit"])
            .assert_cause("a", "no-key")
            .run
            .assert_stderr_has(cause);
    }
    assert_eq!(repo.records("mark").len(), 0);
}

table!(is_refused {
    an_index_that_does_not_parse_gives_no_key: |repo| repo.write(".git/index", "DIRC not an index at all, and long enough to be read"), "index";
    a_pattern_that_matches_no_file_gives_no_key: |repo| repo.append("downwind.toml", "[crates.a]\ninputs = ['gone/**']"), "gone/**";
    an_unmodelled_input_gives_no_key: depend_on_a_crate_outside, "outside the repository";
});

fn depend_on_a_crate_outside(repo: &Repo) {
    repo.write(
        "../outside/Cargo.toml",
        "[package]\nname = 'outside'\nedition = '2021'\n[workspace]\n",
    );
    repo.write("../outside/src/lib.rs", "");
    repo.append("crates/a/Cargo.toml", "[dependencies]\noutside = { path = '../../../outside' }");
}

table!(a_computed_variable_is_in_the_key {
    a_formatted_name: r#"std::env::var(format!("{}_URL", "DB"))"#, "DB_URL";
    a_joined_name: r#"std::env::var(String::from("DB") + "_URL")"#, "DB_URL";
    a_name_with_a_computed_end: r#"std::env::var(format!("proxy_{}", 1))"#, "proxy_1";
    a_name_from_a_list: r#"["foo_a", "foo_b"].map(std::env::var)"#, "foo_b";
    a_name_in_a_short_constant: r#"{ const P: &str = "mode"; std::env::var(P) }"#, "mode";
    a_name_given_to_an_alias: r#"{ use std::env::{var as v}; v("mode") }"#, "mode";
});

fn a_computed_variable_is_in_the_key(read: &str, name: &str) {
    let repo = with_a_scanned_green(
        switched("a").code(&format!("pub fn read() {{ let _ = {read}; }}")),
        "",
    );
    assert_differs(&repo.with_env(name, "1"), "", &format!("variable {name}"));
    assert_same(&repo.with_env("UNRELATED", "1"), "");
}

table!(an_ignored_file_in_an_input_folder_is_in_the_key {
    in_a_folder_that_a_test_lists: r#"std::fs::read_dir("fixtures").unwrap();"#, "";
    in_a_folder_with_computed_names: r#"let _ = std::fs::read(format!("fixtures/{}", 1));"#, "";
    in_a_declared_folder: "", "[crates.a]\ntest_inputs = ['crates/a/fixtures']";
    in_a_units_paths: "", "[units.u]\ncrates = ['a']\npaths = ['crates/*/fixtures/**']";
});

fn an_ignored_file_in_an_input_folder_is_in_the_key(test: &str, config: &str) {
    let repo =
        with_a_scanned_green(Crate::lib("a").test(test).file("fixtures/deep/tracked", ""), config);
    repo.write(".git/info/exclude", "*.gen\nnode_modules");
    repo.write("crates/a/fixtures/node_modules/x", "");
    repo.write("crates/a/unnamed.gen", "");
    assert_same(&repo, "");
    repo.write("crates/a/fixtures/deep/b.gen", "");
    assert_differs(&repo, "", "ignored crates/a/fixtures/deep/b.gen");
}

#[test]
fn what_a_test_adds_to_its_input_folder_does_not_cost_a_fresh_checkout_the_green() {
    let test = r#"for _ in std::fs::read_dir("fixtures").unwrap() {}
        std::fs::write(["fix", "tures/out.gen"].concat(), "").unwrap();"#;
    let a = Crate::lib("a").test(test).file("fixtures/.gitignore", "*.gen");
    let repo = with_a_green(a, "");
    repo.remove("crates/a/fixtures/out.gen");
    assert_same(&repo, "");
}

#[test]
fn the_config_of_a_cargo_home_in_the_checkout_is_in_the_key() {
    let repo = trusting(Workspace::new().with(switched("a")), "").build();
    repo.write(".git/info/exclude", ".home");
    let repo = repo.with_env("CARGO_HOME", repo.path(".home"));
    repo.test_with("--all").assert_code(0);
    repo.write(".home/config.toml", "[profile.dev]\ndebug-assertions = false\n");
    assert_differs(&repo, "", "Cargo config");
}

#[test]
fn an_ignored_test_that_cargo_finds_is_run() {
    let repo = with_a_green(switched("a"), "");
    repo.write(".git/info/exclude", "local.rs");
    repo.write("crates/a/tests/local.rs", "#[test] fn passes() {}");
    repo.test_with("--all").assert_result("a", "passed");
    repo.write("crates/a/tests/local.rs", "#[test] fn fails() { panic!() }");
    repo.test_with("--all").assert_code(1);
}

#[test]
fn a_declared_variable_reruns_a_build_script_that_does_not_name_it_to_cargo() {
    let script = r#"println!("cargo:rerun-if-changed=build.rs");
        let status = std::process::Command::new("sh").args(["-c", "test x$MODE != xbad"]).status();
        assert!(status.unwrap().success());"#;
    let repo = with_a_green(switched("a").build_script(script), "env = ['MODE']");
    repo.with_env("MODE", "bad").test_with("--all").assert_code(1);
}
