//! What already passed on the same content is skipped, and nothing else is.

use downwind_testkit::{Crate, Dep, Lockfile, Runner, Workspace, journal_entry, switch};

use crate::fixtures::{A_LIB, switched, tested, trusting, with_a_green, with_each_runner};

#[test]
fn a_green_outlives_a_rebase_but_not_a_build_dependency() {
    let workspace = Workspace::new()
        .with(switched("a").build_dep("tool").build_script(""))
        .with(Crate::lib("tool"));
    let repo = trusting(workspace, "").build();
    repo.edit(A_LIB);
    repo.test().assert_journal(&["a:unit"]);
    repo.test().assert_code(0).assert_journal(&[]).assert_skipped("a", "green");

    repo.commit();
    repo.git("checkout --quiet main");
    repo.write("README.md", "Upstream moved on.\n");
    repo.commit();
    repo.git("checkout --quiet -");
    repo.git("rebase --quiet main");
    repo.test().assert_journal(&[]).assert_skipped("a", "green");
    repo.edit("crates/tool/src/lib.rs");
    repo.test().assert_journal(&["a:unit"]);
}

#[test]
fn a_module_outside_the_crate_is_in_the_key() {
    let a = Crate::lib("a")
        .code("#[path = \"../../../shared/x.rs\"]\npub mod x;")
        .test("assert_eq!(a::x::X, 1);");
    let repo = trusting(Workspace::new().with(a).file("shared/x.rs", "pub const X: u8 = 1;\n"), "")
        .build();
    repo.edit("shared/x.rs");
    repo.test().assert_code(0).assert_result("a", "passed");
    repo.replace("shared/x.rs", "= 1", "= 2");
    repo.test().assert_code(1).assert_result("a", "failed");
}

with_each_runner!(
    only_the_red_suite_runs_again,
    an_interrupted_run_leaves_its_unfinished_suites_to_run,
    a_filtered_pass_does_not_stand_for_the_whole,
    suites_that_fail_fast_cancelled_are_no_greens,
);

fn only_the_red_suite_runs_again(runner: Runner) {
    let a = tested("a").test(&format!("{}assert!(!{});", journal_entry("a:it"), switch("a")));
    let repo =
        trusting(Workspace::new().with(a).with(switched("b")), "").build().with_runner(runner);
    repo.set_switch("a", true);
    repo.test_with("--all").assert_code(1).assert_journal(&["a:unit", "a:it", "a:doc", "b:unit"]);
    repo.test_with("--all")
        .assert_code(1)
        .assert_journal(&["a:it"])
        .assert_cause("a", "red")
        .assert_skipped("b", "green");
    repo.set_switch("a", false);
    repo.test_with("--all").assert_code(0).assert_journal(&["a:it"]);
    repo.test_with("--all").assert_journal(&[]).assert_skipped("a", "green");
}

fn an_interrupted_run_leaves_its_unfinished_suites_to_run(runner: Runner) {
    let interrupt = r#"let pid = std::fs::read_to_string(std::env::var("PID_FILE").unwrap()).unwrap();
        std::process::Command::new("sh").args(["-c", &format!("kill -s INT {pid}; sleep 60")]).status().unwrap();"#;
    let a =
        Crate::lib("a").unit_test(&format!("if {} {{ {interrupt} }}", switch("stop"))).doctest("");
    let repo = trusting(Workspace::new().with(a), "").build().with_runner(runner);
    let pid_file = repo.scratch_folder().join("pid");
    let repo = repo.with_env("PID_FILE", &pid_file);
    repo.set_switch("stop", true);
    let mut downwind = repo.downwind_command("test --all").spawn().unwrap();
    std::fs::write(pid_file, downwind.id().to_string()).unwrap();
    let status = downwind.wait().unwrap();
    assert_eq!(status.code(), Some(130));
    assert_eq!(repo.records("end")[0]["ending"], "cancelled");

    repo.set_switch("stop", false);
    repo.take_journal();
    repo.test_with("--all").assert_code(0).assert_journal(&["a:unit", "a:doc"]);
}

fn a_filtered_pass_does_not_stand_for_the_whole(runner: Runner) {
    let repo = trusting(Workspace::new().with(switched("a").test("panic!();")), "")
        .build()
        .with_runner(runner);
    let mut filters = vec!["unit", "--lib", "-- --skip it", "--no-run"];
    if runner == Runner::Nextest {
        filters.push("-E kind(lib)");
    }
    for filter in filters {
        repo.test_with(format!("--all -- {filter}")).assert_cause("a", "no-green");
    }
    repo.test_with("--all").assert_code(1).assert_journal(&["a:unit"]);
}

fn suites_that_fail_fast_cancelled_are_no_greens(runner: Runner) {
    let workspace = Workspace::new().with(switched("a")).with(switched("b"));
    let repo =
        trusting(workspace, "").build().with_runner(runner).with_env("NEXTEST_TEST_THREADS", "1");
    repo.set_switch("a", true);
    repo.test_with("--all -- --fail-fast")
        .assert_code(1)
        .assert_journal(&["a:unit"])
        .assert_result("b", "not-run");
    repo.test_with("--all").assert_journal(&["a:unit", "b:unit"]);
}

#[test]
fn a_binary_that_exits_before_its_summary_is_no_green() {
    let a = Crate::lib("a").unit_test("std::process::exit(0);");
    let repo = trusting(Workspace::new().with(a), "").build().with_runner(Runner::Cargo);
    repo.test_with("--all").assert_result("a", "not-run");
    repo.test_with("--all").assert_journal(&["a:unit"]);
}

#[test]
fn a_source_that_a_test_edits_and_puts_back_leaves_no_green() {
    let edit = r#"let path = std::env::var("SOURCE").unwrap();
        let old = std::fs::read(&path).unwrap();
        std::fs::write(&path, "").unwrap();
        std::fs::write(&path, old).unwrap();"#;
    let a = Crate::lib("a").unit_test(&format!("if {} {{ {edit} }}", switch("edit")));
    let repo = trusting(Workspace::new().with(a).with(switched("b")), "").build().scanning();
    let repo = repo.with_env("SOURCE", repo.path(A_LIB));
    repo.set_switch("edit", true);
    repo.test_with("--all").assert_code(0).run.assert_stderr_has("inputs changed during the run");
    repo.set_switch("edit", false);
    repo.test_with("--all").assert_journal(&["a:unit"]).assert_skipped("b", "green");
}

#[test]
fn another_folder_and_remote_share_the_green() {
    let repo = trusting(
        Workspace::new().with(tested("a").dep(Dep::registry("x", "1"))).published(Crate::lib("x")),
        "",
    )
    .build();
    let store = repo.scratch_folder().join("store");
    let in_place = |repo: &downwind_testkit::Repo| {
        let flags = format!("--remap-path-prefix={}=.", repo.folder().display());
        repo.with_env("DOWNWIND_STORE", &store)
            .with_env("RUSTFLAGS", flags)
            .with_env("CARGO_TARGET_DIR", repo.scratch_folder())
    };
    in_place(&repo).test_with("--all").assert_journal(&["a:unit", "a:doc"]);
    let clone = repo.cloned("");
    clone.git("remote set-url origin /somewhere/else");
    in_place(&clone)
        .at("crates/a")
        .test_with("--all")
        .assert_journal(&[])
        .assert_skipped("a", "green");
}

#[test]
fn a_variable_that_a_test_names_is_in_its_key_alone() {
    let a =
        Crate::lib("a").unit_test(r#"if std::env::var("RUN_SLOW").is_err() { return; } panic!();"#);
    let repo = trusting(Workspace::new().with(a).with(switched("b").dep("a")), "").build();
    repo.test_with("--all").assert_code(0);
    repo.with_env("RUN_SLOW", "1")
        .test_with("--all")
        .assert_code(1)
        .assert_result("a", "failed")
        .assert_skipped("b", "green");
}

#[test]
fn an_ignored_lockfile_is_in_the_key_of_its_users() {
    let workspace = Workspace::new()
        .published(Crate::lib("x"))
        .with(switched("a").dep(Dep::registry("x", "1")))
        .with(switched("b"));
    let repo = trusting(workspace.lockfile(Lockfile::Ignored), "").build();
    repo.test_with("--all").assert_journal(&["a:unit", "b:unit"]);
    repo.publish(&Crate::lib("x").version("1.1.0"));
    repo.test_with("--all").assert_journal(&[]);
    repo.update_lockfile("x");
    repo.test_with("--all").assert_journal(&["a:unit"]).assert_skipped("b", "green");
}

#[test]
fn a_fully_green_run_compiles_nothing() {
    let repo = with_a_green(switched("a"), "");
    std::fs::remove_dir_all(repo.path("target")).unwrap();
    repo.test_with("--all").assert_code(0).assert_skipped("a", "green");
    assert!(!repo.path("target").exists());
}

#[test]
fn why_names_the_run_that_passed_or_the_part_that_differs() {
    let repo = trusting(Workspace::new().with(switched("a")), "").build();
    repo.edit(A_LIB);
    repo.why("a").assert_stdout_has("no pass is on record");
    repo.with_env("DOWNWIND_RUN_URL", "https://ci.example/7").test().assert_code(0);
    let run = repo.records("start")[0]["run"].as_str().unwrap().to_owned();
    repo.why("a")
        .assert_stdout_has("is skipped")
        .assert_stdout_has(&run)
        .assert_stdout_has("https://ci.example/7");
    repo.with_env("RUSTFLAGS", "--cfg x")
        .why("a")
        .assert_stdout_has("differs in variable RUSTFLAGS from");
    repo.edit(A_LIB);
    repo.why("a").assert_stdout_has(&format!("differs in {A_LIB}"));
    assert_eq!(repo.records("start").len(), 1, "`why` records nothing");
}

#[test]
fn a_crate_whose_dependency_does_not_compile_is_red() {
    let workspace = Workspace::new().with(Crate::lib("a")).with(switched("b").dep("a"));
    let repo = trusting(workspace, "").build();
    repo.append(A_LIB, "compile_error!(\"broken\");");
    repo.commit_to_base();
    repo.test_with("b --all").assert_code(1);
    repo.test_with("b").assert_code(1).assert_cause("b", "red");
}
