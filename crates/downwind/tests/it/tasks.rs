//! `[tasks.NAME]` and `downwind run`, with real clippy, rustfmt and rustdoc.

use downwind_testkit::{Crate, Repo, Run, TestResults, Workspace};

use crate::fixtures::{
    A_LIB, B_LIB, OTHER_LIB, READS_VALUE, TEXT_FROM_SCRIPT, TEXT_FROM_VARIABLE, chain,
    depend_on_download, depend_on_macro_user, keep_only_downloads, trusting, write_with_old_time,
};

const CLIPPY: &str = "[tasks.clippy]\nrun = 'cargo clippy {packages} -- -D warnings'";
const LINTED: &str = "pub fn same(value: u32) -> u32 { return value; }";

/// A workspace of `a`, whose manifest ends in its dependencies, with one task.
fn checking(a: Crate, command: &str) -> Repo {
    let workspace = Workspace::new().with(a.manifest("[dependencies]")).unverified();
    with_tasks(workspace, &format!("[tasks.check]\nrun = '{command}'"))
}

fn with_tasks(workspace: Workspace, tasks: &str) -> Repo {
    trusting(workspace, tasks).build()
}

/// The same, after a pass that a second run has then skipped on.
#[track_caller]
fn passed(workspace: Workspace, tasks: &str) -> Repo {
    let repo = with_tasks(workspace, tasks);
    run(&repo).assert_code(0);
    assert_runs(&repo, &[]);
    repo
}

#[track_caller]
fn run(repo: &Repo) -> TestResults {
    repo.run_tasks("--base main")
}

/// Asserts that the tasks pass, and run for exactly these targets.
#[track_caller]
fn assert_runs(repo: &Repo, expected: &[&str]) -> Run {
    let results = run(repo);
    let document: serde_json::Value = results.assert_code(0).run.json();
    let targets = document["targets"].as_array().unwrap().iter();
    let running = targets.filter(|target| target["decision"] == "run");
    let ids: Vec<&str> = running.map(|target| target["id"].as_str().unwrap()).collect();
    assert_eq!(ids, expected, "{}", results.run);
    results.run
}

#[test]
fn an_edit_runs_the_task_once_for_the_crate_and_its_dependents() {
    let repo = passed(chain(), CLIPPY);
    repo.edit(B_LIB);
    assert_runs(&repo, &["b"]);
    repo.edit(A_LIB);
    let stderr = assert_runs(&repo, &["a", "b"]).stderr;
    assert_eq!(stderr.matches("Running the task").count(), 1, "{stderr}");
    repo.write("README.md", "words");
    repo.write("crates/a/tests/new.md", "words");
    assert_runs(&repo, &[]);
}

#[test]
fn a_tools_config_runs_its_task_and_no_test() {
    let named = Crate::lib("a").unit_test("").code("pub fn f() -> u32 { let odd = 1; odd + 1 }");
    let repo = passed(Workspace::new().with(named), CLIPPY);
    repo.test().assert_code(0);
    repo.write("clippy.toml", "disallowed-names = ['odd']");
    run(&repo).assert_code(1).assert_result("a", "failed");
    repo.test().assert_code(0).assert_journal(&[]);
}

#[test]
fn a_failure_is_blamed_on_its_crate_and_the_others_keep_their_passes() {
    let repo = with_tasks(chain(), CLIPPY);
    repo.append(A_LIB, LINTED);
    run(&repo)
        .assert_code(1)
        .assert_result("a", "failed")
        .assert_result("b", "not-run")
        .assert_result("other", "passed")
        .run
        .assert_stderr_has("The task clippy failed because of a");
    repo.discard_changes();
    assert_runs(&repo, &["a", "b"]);
}

#[test]
fn a_file_that_a_macro_reads_unnamed_counts_although_cargo_calls_the_crate_fresh() {
    let code = r#"use proc_macro::TokenStream;
        #[proc_macro] pub fn read(_: TokenStream) -> TokenStream { std::fs::read_to_string("code.txt").unwrap().parse().unwrap() }"#;
    let workspace = Workspace::new()
        .with(Crate::empty("macros").manifest("[lib]\nproc-macro = true").code(code))
        .with(Crate::lib("a").dep("macros").code("macros::read!();"))
        .with(Crate::lib("b").dep("a"))
        .file("code.txt", "");
    let repo = with_tasks(workspace, "[tasks.check]\nrun = 'cargo check'");
    repo.cargo("check --workspace").assert_success();
    assert_runs(&repo, &["a", "b", "macros"]);
    repo.edit(B_LIB);
    assert_runs(&repo, &["b"]);
    repo.write("code.txt", "compile_error!(\"read\");");
    run(&repo).assert_code(1).assert_result("a", "failed").assert_skipped("macros", "unchanged");
}

#[test]
fn a_script_does_not_find_what_its_earlier_run_has_left() {
    let script = r#"std::fs::write(std::env::var("OUT_DIR").unwrap() + "/made.rs", "").unwrap();"#;
    let a = Crate::lib("a")
        .build_script(script)
        .code(r#"include!(concat!(env!("OUT_DIR"), "/made.rs"));"#);
    let repo = passed(Workspace::new().with(a), "[tasks.check]\nrun = 'cargo check'");
    repo.write("crates/a/build.rs", "fn main() {}");
    run(&repo).assert_code(1).assert_result("a", "failed");
}

#[test]
fn a_task_and_the_tests_do_not_rebuild_what_the_other_has_built() {
    let a = Crate::lib("a").build_script(r#"println!("cargo::rerun-if-changed=build.rs");"#);
    let repo = with_tasks(Workspace::new().with(a), "[tasks.check]\nrun = 'cargo check -v'");
    repo.test().assert_code(0);
    let stderr = assert_runs(&repo, &["a"]).stderr;
    assert!(!stderr.contains("--crate-name build_script_build"), "{stderr}");
    repo.downwind("trim").assert_success();
    let again = repo.run_tasks("--all --no-cache");
    again.assert_code(0).run.assert_stderr_has("Fresh a");
    assert!(!repo.test_with("--all --no-cache").assert_code(0).run.stderr.contains("Compiling"));
}

#[test]
fn a_new_target_and_a_broken_link_in_the_docs_are_found() {
    let tasks = "[tasks.check]\nrun = 'cargo check --all-targets'\n\
        [tasks.doc]\nrun = 'cargo doc --no-deps'\nenv = { RUSTDOCFLAGS = '-D warnings' }";
    let repo = passed(chain(), tasks);
    repo.write("crates/b/tests/new.rs", "not Rust");
    repo.append(OTHER_LIB, "/// [nowhere]\npub fn documented() {}");
    let results = run(&repo);
    results.assert_code(1).assert_result("b", "failed").assert_result("other", "failed");
    results.assert_skipped("a", "unchanged");
}

#[test]
fn a_crate_is_checked_with_the_features_that_it_has_among_all() {
    let workspace = Workspace::new()
        .with(Crate::lib("a").feature("more", &[]).test(""))
        .with(Crate::lib("b").manifest("[dependencies.a]\npath = '../a'\nfeatures = ['more']"));
    let repo = passed(workspace, "[tasks.check]\nrun = 'cargo check --all-targets {packages}'");
    repo.write("crates/a/tests/more.rs", "#[cfg(feature = \"more\")] compile_error!(\"on\");");
    run(&repo).assert_code(1).assert_result("a", "failed");
}

#[test]
fn a_command_that_compiles_nothing_rests_on_the_sources_and_on_what_it_reads() {
    let script = "for word; do [ $word = -p ] || ! grep -q \"$(cat forbidden)\" crates/$word/src/lib.rs || exit 1; done";
    let workspace = chain().file("lint.sh", script).file("forbidden", "TODO");
    let repo = passed(workspace, "[tasks.lint]\nrun = 'sh lint.sh'");
    repo.edit(A_LIB);
    assert_runs(&repo, &["a", "b"]);
    repo.write("forbidden", "FIXME");
    assert_runs(&repo, &["a", "b", "other"]);
    repo.edit(A_LIB);
    repo.append(OTHER_LIB, "// FIXME");
    run(&repo).assert_code(1).assert_result("other", "failed").assert_result("a", "passed");
    repo.write(OTHER_LIB, "");
    assert_runs(&repo, &["other"]);
}

#[test]
fn a_task_for_the_whole_repository_is_one_check() {
    let workspace = Workspace::new().with(Crate::empty("a").file("src/lib.rs", "pub fn f() {}\n"));
    let repo =
        passed(workspace, "[tasks.fmt]\nrun = 'cargo fmt --all --check'\nwhole_repository = true");
    repo.write("notes.md", "words");
    assert_runs(&repo, &[]);
    repo.append(A_LIB, "pub  fn g() {}");
    run(&repo).assert_code(1).assert_result("task:fmt", "failed");
    repo.why("task:fmt").assert_stdout_has("The task runs (fmt): it failed with these inputs");
}

#[test]
fn a_task_can_limit_its_crates_and_name_its_toolchain() {
    let tasks = "[tasks.some]\nrun = 'echo \"{packages} $RUSTUP_TOOLCHAIN\"'\ntoolchain = 'stable'\n\
        crates = ['a', 'b']\nexclude = ['b']\n[tasks.never]\nrun = 'false'";
    let repo = with_tasks(chain(), tasks);
    repo.downwind("run some --all").assert_success().assert_lines(&["-p a stable"]);
    repo.downwind("run sum").assert_code(2).assert_stderr_has("its tasks are never, some");
}

#[test]
fn without_a_watch_any_file_that_no_crate_has_runs_a_task() {
    let repo = with_tasks(chain(), "[tasks.list]\nrun = 'echo'").scanning();
    repo.edit(B_LIB);
    assert_runs(&repo, &["b"]);
    repo.write("clippy.toml", "");
    assert_runs(&repo, &["a", "b", "other"]);
}

#[test]
fn a_plan_has_the_tasks_and_its_gate_fails_with_them() {
    let repo = with_tasks(chain(), CLIPPY);
    let gate = |flags: &str| {
        repo.downwind(format!("plan --base main --plan downwind-plan.json {flags}").trim())
            .assert_success();
        repo.downwind("test --plan downwind-plan.json --shard 1");
        repo.downwind("gate")
    };
    repo.append(OTHER_LIB, LINTED);
    gate("").assert_code(1).assert_stderr_has("Shard 1 failed: other");
    gate("--no-tasks").assert_success();
    repo.why("other")
        .assert_stdout_has("For other, the task runs (clippy): it failed with these inputs");
}

/// The crate `a` needs the feature `x` of `c`, and leaves it to `b` to turn that on.
fn lending(manifest_of_b: &str) -> Workspace {
    let c = Crate::lib("c").feature("x", &[]).code("#[cfg(feature = \"x\")] pub fn x() {}");
    Workspace::new()
        .published(c)
        .with(Crate::lib("a").manifest("[dependencies]\nc = '1'").code("pub use c::x;"))
        .with(Crate::lib("b").manifest(manifest_of_b))
}

#[test]
fn a_crate_runs_when_another_stops_lending_it_a_feature_that_only_the_task_has() {
    let workspace = lending("[dependencies]\nc = '1'\n[features]\nfull = ['c/x']");
    let repo = passed(workspace, "[tasks.check]\nrun = 'cargo check --all-features'");
    repo.replace("crates/b/Cargo.toml", "['c/x']", "[]");
    run(&repo).assert_code(1).assert_result("a", "failed");
}

#[test]
fn the_config_of_the_folder_that_cargo_is_called_in_counts() {
    let workspace = Workspace::new().with(Crate::lib("a").code("fn unused() {}"));
    let repo = passed(workspace, "[tasks.check]\nrun = 'cd crates/a && cargo check'");
    repo.write("crates/a/.cargo/config.toml", "build.rustflags = ['-Dwarnings']");
    run(&repo).assert_code(1);
}

#[test]
fn a_stale_lockfile_runs_a_task_that_forbids_one() {
    let repo = passed(chain(), "[tasks.check]\nrun = 'cargo check --locked'\ncrates = ['other']");
    repo.replace("crates/b/Cargo.toml", "1.0.0", "1.0.1");
    run(&repo).assert_code(1);
}

#[test]
fn a_script_runs_again_when_the_command_sets_another_value_for_it() {
    let script = r#"println!("cargo::rerun-if-changed=build.rs");
        assert_ne!(std::env::var("BACKEND").unwrap(), "gone");"#;
    let workspace = Workspace::new()
        .with(Crate::lib("a").build_script(script))
        .file("check.sh", "export BACKEND=one\ncargo check \"$@\"");
    let repo = passed(workspace, "[tasks.check]\nrun = 'sh check.sh'");
    repo.replace("check.sh", "one", "gone");
    run(&repo).assert_code(1);
}

#[test]
fn a_member_that_stands_in_for_a_published_crate_is_a_dependency() {
    let workspace = Workspace::new()
        .published(Crate::lib("leaf"))
        .with(Crate::lib("a").manifest("[dependencies]\nleaf = '1'").code("pub use leaf::old;"))
        .with(Crate::lib("leaf").code("pub fn old() {}"))
        .with(Crate::lib("other"))
        .manifest("[patch.crates-io]\nleaf = { path = 'crates/leaf' }");
    let repo = passed(workspace, "[tasks.check]\nrun = 'cargo check {packages}'");
    repo.edit("crates/leaf/src/lib.rs");
    assert_runs(&repo, &["a", "leaf"]);
}

#[test]
fn a_test_that_nextest_starts_may_look_at_any_crate() {
    let body = r#"assert_eq!(std::fs::read_dir("../b/fixtures").unwrap().count(), 1);"#;
    let workspace = Workspace::new()
        .with(Crate::lib("a").unit_test(body))
        .with(Crate::lib("b").unit_test(""))
        .file("crates/b/fixtures/1.txt", "");
    let repo = passed(workspace, "[tasks.tests]\nrun = 'cargo nextest run {packages}'");
    repo.write("crates/b/fixtures/2.txt", "");
    run(&repo).assert_code(1);
}

#[test]
fn another_workspace_that_plain_cargo_has_built_is_watched_too() {
    let script = r#"fn main() { assert_eq!(std::fs::read("../schema.txt").unwrap(), b"good"); }"#;
    let workspace = Workspace::new()
        .with(Crate::lib("a"))
        .file("fuzz/Cargo.toml", "[workspace]\n[package]\nname = 'fuzz'\nedition = '2021'")
        .file("fuzz/src/main.rs", "fn main() {}")
        .file("fuzz/.gitignore", "/target")
        .file("fuzz/build.rs", script)
        .file("schema.txt", "good");
    let check = "cargo check --manifest-path fuzz/Cargo.toml";
    let repo =
        with_tasks(workspace, &format!("[tasks.fuzz]\nrun = '{check}'\nwhole_repository = true"));
    Run::of(repo.command("sh").args(["-c", check])).assert_success();
    run(&repo).assert_code(0);
    repo.write("schema.txt", "bad");
    run(&repo).assert_code(1);
}

#[test]
fn no_pass_rests_on_a_program_that_the_command_no_longer_builds() {
    let workspace =
        Workspace::new().with(Crate::lib("a")).file("crates/a/src/bin/tool.rs", "fn main() {}");
    let task = "[tasks.smoke]\nrun = 'cargo build && ${CARGO_TARGET_DIR:-target}/debug/tool'\nwhole_repository = true";
    let repo = passed(workspace, task);
    repo.git("mv crates/a/src/bin/tool.rs crates/a/src/bin/other.rs");
    run(&repo).assert_code(0);
    assert!(run(&repo).run.stderr.contains("Running the task smoke"));
}

#[test]
fn an_alias_from_outside_the_checkout_counts() {
    let repo = with_tasks(
        Workspace::new().with(Crate::lib("a")),
        "[tasks.lint]\nrun = 'cargo lint {packages}'",
    );
    repo.write("../.cargo/config.toml", "[alias]\nlint = 'check'");
    run(&repo).assert_code(0);
    assert_runs(&repo, &[]);
    repo.write("../.cargo/config.toml", "[alias]\nlint = 'check --features missing'");
    run(&repo).assert_code(1);
}

#[test]
fn a_task_does_not_take_what_another_has_built_with_unstable_features() {
    let workspace = Workspace::new().with(Crate::lib("a")).unverified();
    let tasks = "[tasks.unstable]\nrun = 'RUSTC_BOOTSTRAP=1 cargo check {packages}'\n[tasks.stable]\nrun = 'cargo check {packages}'";
    let repo = with_tasks(workspace, tasks);
    repo.write(A_LIB, "#![feature(never_type)]");
    repo.run_tasks("unstable --all").assert_code(0);
    repo.run_tasks("stable --all").assert_code(1);
}

#[test]
fn no_pass_of_a_task_rests_on_what_its_earlier_run_has_left_in_the_target_folder() {
    let task = |run: &str| format!("[tasks.site]\nwhole_repository = true\nrun = '{run}'");
    let start = || Workspace::new().with(Crate::lib("a").manifest("[lib]\nname = 'a'"));
    let makes =
        "mkdir -p target/site && touch target/site/$(cat name) && test -f target/site/index";
    let repo = passed(start().file("name", "index"), &task(makes));
    repo.write("name", "home");
    run(&repo).assert_code(1);

    let repo = passed(start(), &task("cargo doc --no-deps && test -f target/doc/a/index.html"));
    repo.replace("crates/a/Cargo.toml", "name = 'a'", "name = 'renamed'");
    run(&repo);
    repo.remove("target");
    run(&repo).assert_code(1);
}

#[test]
fn what_a_macro_reads_in_a_downloaded_crate_counts_for_a_task() {
    let a = Crate::empty("a").code("const _: () = assert!(x::VALUE == 1);");
    let repo = checking(a, "cargo check {packages}");
    depend_on_macro_user(&repo, READS_VALUE);
    repo.cargo("check").assert_success();
    let first = assert_runs(&repo, &["a"]);
    assert_eq!(first.stderr.matches("Checking a ").count(), 1, "{first}");
    assert_runs(&repo, &[]);
    repo.append(A_LIB, "// edited");
    let second = assert_runs(&repo, &["a"]);
    assert!(!second.stderr.contains("Checking x "), "{second}");
    repo.write("data/override", "2");
    run(&repo).assert_code(1);
}

#[test]
fn what_a_downloaded_script_reads_counts_for_tasks_and_tests_whichever_has_run_it() {
    let script = r#"let out = std::path::PathBuf::from(std::env::var("OUT_DIR").unwrap());
        println!("cargo:rerun-if-changed=build.rs");
        assert_eq!(std::fs::read(out.ancestors().nth(5).unwrap().join("board")).unwrap(), b"1");"#;
    let [task, test]: [fn(&Repo) -> TestResults; 2] = [run, Repo::test];
    for (first, second, is_cached) in [(task, test, false), (test, task, false), (task, test, true)]
    {
        let a = Crate::lib("a").unit_test("").manifest("[dependencies]");
        let workspace = Workspace::new().with(a).file("board", "1").unverified();
        let repo = with_tasks(workspace, "[tasks.check]\nrun = 'cargo check {packages}'");
        depend_on_download(&repo, &Crate::lib("x").build_script(script));
        first(&repo).assert_code(0);
        if is_cached {
            keep_only_downloads(&repo);
        }
        second(&repo).assert_code(0);
        repo.write("board", "2");
        second(&repo).assert_code(1);
    }
}

#[test]
fn a_variable_that_a_task_sets_does_not_stay_in_the_output_of_a_downloaded_script() {
    let commands: [fn(&Repo) -> TestResults; 2] = [run, Repo::test];
    for second in commands {
        let a = Crate::lib("a").code("const _: () = assert!(x::TEXT.len() == 1);").unit_test("");
        let repo = checking(a, "LIMIT=1 cargo check {packages}");
        let x = Crate::empty("x").code(TEXT_FROM_SCRIPT).build_script(TEXT_FROM_VARIABLE);
        depend_on_download(&repo, &x);
        assert_runs(&repo, &["a"]);
        repo.append(A_LIB, "// edited");
        let again = assert_runs(&repo, &["a"]);
        assert!(!again.stderr.contains(" x v1"), "{again}");
        repo.replace("downwind.toml", "LIMIT=1", "LIMIT=22");
        second(&repo).assert_code(1);
    }
}

#[test]
fn a_file_that_a_downloaded_crate_includes_counts_for_a_task_by_its_content() {
    let a = Crate::empty("a").code("const _: () = assert!(x::TEXT.len() == 1);");
    let repo = checking(a, "cargo check {packages}");
    let x = Crate::empty("x").code(r#"pub const TEXT: &str = include_str!(env!("FILE"));"#);
    depend_on_download(&repo, &x);
    let file = repo.scratch_folder().join("data");
    let repo = repo.with_env("FILE", &file);
    write_with_old_time(&file, "1");
    assert_runs(&repo, &["a"]);
    assert_runs(&repo, &[]);
    write_with_old_time(&file, "22");
    run(&repo).assert_code(1);
}

#[test]
fn a_cache_of_only_downloaded_crates_keeps_what_their_macros_have_read() {
    let commands: [fn(&Repo) -> TestResults; 2] = [run, Repo::test];
    for command in commands {
        let a = Crate::lib("a").code("const _: () = assert!(x::VALUE == 1);").unit_test("");
        let repo = checking(a, "cargo check {packages}");
        depend_on_macro_user(&repo, READS_VALUE);
        command(&repo).assert_code(0);

        keep_only_downloads(&repo);
        repo.append(A_LIB, "// edited");
        let restored = command(&repo);
        restored.assert_code(0);
        let output = restored.run;
        assert!(output.stderr.contains(" a v1") && !output.stderr.contains(" x v1"), "{output}");

        keep_only_downloads(&repo);
        repo.write("data/override", "2");
        command(&repo).assert_code(1);
    }
}

#[test]
fn tasks_and_tests_keep_each_others_builds_of_a_downloaded_crate_with_a_reading_macro() {
    let a = Crate::lib("a").unit_test("").build_script("").manifest("[build-dependencies]");
    let repo = with_tasks(
        Workspace::new().with(a).unverified(),
        "[tasks.check]\nrun = 'cargo check {packages}'",
    );
    depend_on_macro_user(&repo, READS_VALUE);
    repo.test().assert_code(0);
    let of_task = assert_runs(&repo, &["a"]);
    repo.append(A_LIB, "// edited");
    for output in [of_task, repo.test().run] {
        assert!(output.stderr.contains(" a v1") && !output.stderr.contains(" x v1"), "{output}");
    }
}

#[test]
fn a_module_in_the_folder_of_another_crate_counts_for_a_tool_that_follows_it() {
    let b = Crate::empty("b").file("src/lib.rs", "pub fn f() {}\n");
    let b = b.file("tests/it.rs", "#[path = \"../../a/shared.rs\"]\nmod shared;\n");
    let a =
        Crate::empty("a").file("src/lib.rs", "pub fn f() {}\n").file("shared.rs", "fn f() {}\n");
    let task = "[tasks.lint]\nrun = 'cargo fmt {packages} --check && cargo check {packages}'";
    let repo = passed(Workspace::new().with(a).with(b), task);
    repo.write("crates/a/shared.rs", "fn   f(){}");
    run(&repo).assert_code(1);
}

#[test]
fn config_that_the_command_names_counts_wherever_it_is() {
    const STRICT: &str = "build.rustflags = ['-Dwarnings']";
    let warns = Workspace::new().with(Crate::lib("a").code("fn unused() {}"));
    let repo = with_tasks(warns, "[tasks.check]\nrun = 'cargo --config ci check {packages}'");
    let [lax, strict] = ["lax", "strict"].map(|name| repo.scratch_folder().join(name));
    repo.write(&lax, "");
    repo.write(&strict, STRICT);
    repo.symlink("ci", lax.to_str().unwrap());
    run(&repo).assert_code(0);
    assert_runs(&repo, &[]);

    repo.write(&lax, STRICT);
    run(&repo).assert_code(1);
    repo.write(&lax, "");
    run(&repo).assert_code(0);
    repo.remove("ci");
    repo.symlink("ci", strict.to_str().unwrap());
    run(&repo).assert_code(1);
}

#[test]
fn rules_and_templates_in_one_crates_folder_count_for_all() {
    let lint = r#"for name in "$@"; do
            [ "$name" = -p ] && continue
            for rule in crates/a/rules/*; do ! grep -Ff $rule crates/$name/src/lib.rs || exit 1; done
        done"#;
    let start = Workspace::new().with(Crate::lib("a").file("rules/first.rs", "dbg!\n"));
    let start = start.with(Crate::lib("b").code("pub fn f() { todo!() }")).file("lint.sh", lint);
    let repo = passed(start, "[tasks.lint]\nrun = 'sh lint.sh {packages}'");
    for rule in ["first.rs", "second.txt"] {
        repo.write(format!("crates/a/rules/{rule}"), "todo!\n");
        run(&repo).assert_code(1).assert_result("b", "failed");
        repo.discard_changes();
    }
}
