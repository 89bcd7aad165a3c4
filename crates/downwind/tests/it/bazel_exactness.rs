//! Scenarios on how little is selected, and how little Bazel is asked. `bazel_graph` plays them.

use std::fs;

use crate::bazel_graph::{Wrapper, used_scratch};
use crate::bazel_monorepo::{CORE_USERS, Monorepo};

/// Its rule has a transition, so Bazel knows its configuration only after analysis has begun.
const TRANSITIONED: &str = r#"
MODE = "//command_line_option:compilation_mode"
to_opt = transition(implementation = lambda _, __: {MODE: "opt"}, inputs = [], outputs = [MODE])
def _test(ctx):
    ctx.actions.write(ctx.outputs.executable, "true", is_executable = True)
opt_test = rule(_test, test = True, cfg = to_opt)
"#;

pub fn only_a_listing_follows_the_branches_that_are_not_taken(repo: &Monorepo) {
    repo.write("pick/defs.bzl", TRANSITIONED);
    repo.write(
        "pick/BUILD",
        format!(
            "load(':defs.bzl', 'opt_test')\n{}opt_test(name = 'opt')\n",
            repo.read("pick/BUILD")
        ),
    );
    let args = format!("//pick:all --base {}", repo.commit());
    let view = repo.with_bazel(repo);
    view.test_with(&*args).assert_code(0).assert_result("//pick:test", "passed");
    view.affected_with(&*args).assert_mapped(&[]);

    repo.edit("pick/mac.txt");
    let selection = view.affected_with(&*args);
    assert!(selection.assert_mapped(&["//pick:test"]).affected[0].only_other_branches);
    selection.run().assert_stderr_has("[bazel.configurations]");
    view.test_with(&*args).assert_code(0).assert_skipped("//pick:test", "unchanged");

    repo.edit("pick/other.txt");
    let selection = view.affected_with(&*args);
    assert!(!selection.assert_mapped(&["//pick:test"]).affected[0].only_other_branches);
    assert_eq!(selection.reasons("//pick:test")[0].path.as_deref(), Some("pick/other.txt"));
}

pub fn a_test_that_fails_analysis_shows_the_error(repo: &Monorepo) {
    repo.affected_by("").assert_mapped(&[]);
    repo.replace("core/BUILD", "public", "private");
    let run = repo.downwind("affected --base main");
    run.assert_lines(CORE_USERS)
        .assert_stderr_has("//api:test fails analysis")
        .assert_stderr_has("not visible");
    assert!(!run.stderr.contains("removed"), "{run}");
}

pub fn a_base_that_was_stored_for_every_kind_serves_tests(repo: &Monorepo) {
    let view = repo.with_env("DOWNWIND_STORE", repo.scratch_folder().join("store"));
    let bazel = Wrapper::new(repo, "exec BAZEL");
    view.affected_with(format!("--kind all --base main --bazel {}", bazel.program.display()))
        .assert_mapped(&[]);
    fs::remove_file(bazel.program.with_extension("calls")).unwrap();

    repo.edit("core/a.txt");
    let (selection, asked) = bazel.affected(&view);
    selection.assert_mapped(CORE_USERS);
    assert!(!asked, "{selection}");

    repo.append("core/BUILD", "lib(name = 'spare')");
    let why = view.downwind(format!("why //... --base main --bazel {}", bazel.program.display()));
    assert!(!why.assert_stdout_has("core/a.txt").stderr.contains("scratch copy"), "{why}");
}

/// It notes each time that it runs.
const COUNTED: &str = r#"
def _counted(ctx):
    ctx.execute(["sh", "-c", "echo >> COUNTER"])
    ctx.file("value", ctx.read(Label(":value.lock")) + ctx.getenv("FLAVOUR", ""))
    ctx.file("BUILD", "exports_files(['value'])")
counted = repository_rule(_counted)
"#;

/// Commits a test that depends on a repository of that rule, and gives how often the rule has run.
fn add_counted_repository(repo: &Monorepo) -> impl Fn() -> usize {
    let counter = repo.scratch_folder().join("counter");
    repo.write("counted/defs.bzl", COUNTED.replace("COUNTER", counter.to_str().unwrap()));
    repo.write("counted/value.lock", "1");
    repo.write("counted/a.txt", "a\n");
    repo.package(
        "counted",
        "script_test(name = 'test', data = ['@counted//:value'] + glob(['*.txt']))",
    );
    repo.append(
        "MODULE.bazel",
        "counted = use_repo_rule('//counted:defs.bzl', 'counted')\ncounted(name = 'counted')",
    );
    move || fs::read(&counter).unwrap().len()
}

pub fn a_copy_of_the_base_takes_the_repositories_that_are_fetched(repo: &Monorepo) {
    let runs = add_counted_repository(repo);
    let args = format!("//counted:all --base {}", repo.commit());
    let affected = || {
        repo.with_bazel(repo)
            .with_env("DOWNWIND_STORE", repo.scratch_folder().join("store"))
            .affected_with(&*args)
    };

    repo.append("counted/BUILD", "script_test(name = 'new', data = ['new.sh'])");
    repo.write("counted/new.sh", "");
    assert!(used_scratch(affected().assert_mapped(&["//counted:new"])));
    assert_eq!(runs(), 1);

    repo.write("counted/value.lock", "2");
    affected().assert_mapped(&["//counted:new", "//counted:test"]);
    assert_eq!(runs(), 3);
}

pub fn a_repository_is_not_lent_if_a_folder_that_it_watches_has_appeared(repo: &Monorepo) {
    let rule = r#"
def _probe(ctx):
    folder = ctx.workspace_root.get_child("plugins")
    ctx.watch(folder)
    ctx.file("BUILD", "exports_files(['found'])")
    ctx.file("found", str(folder.exists))
probe = repository_rule(_probe)
"#;
    repo.write("probing/probe.bzl", rule);
    repo.append("MODULE.bazel", "use_repo_rule('//probing:probe.bzl', 'probe')(name = 'probe')");
    repo.package("probing", "script_test(name = 'test', data = ['@probe//:found'])");
    let base = repo.commit();
    repo.package("plugins", "");
    repo.with_bazel(repo)
        .affected_with(format!("//probing:all --base {base}"))
        .assert_mapped(&["//probing:test"]);
}

pub fn an_rc_file_counts_under_its_absolute_path(repo: &Monorepo) {
    repo.write("ci.bazelrc", "test --test_env=MODE=good\n");
    let base = repo.commit();
    repo.write("ci.bazelrc", "test --test_env=MODE=bad\n");
    repo.write("user.bazelrc", format!("import {}\n", repo.path("ci.bazelrc").display()));
    let selection = repo.with_bazel(repo).affected_with(format!("--base {base}"));
    selection.assert_broadened("bazelrc");
}

pub fn a_dump_in_a_new_format_loses_no_variable(repo: &Monorepo) {
    let _ = add_counted_repository(repo);
    let base = repo.commit();
    let asks_again = |script: &str, flavour: &str| {
        let bazel = Wrapper::new(repo, script);
        let view = repo.with_env("DOWNWIND_STORE", bazel.program.with_file_name("store"));
        let args = format!("//counted:all --base {base} --bazel {}", bazel.program.display());
        view.affected_with(&*args);
        fs::remove_file(bazel.program.with_extension("calls")).unwrap();
        view.with_env("FLAVOUR", flavour).affected_with(&*args).assert_mapped(&[]);
        bazel.program.with_extension("calls").exists()
    };
    let renamed = |kind: &str| {
        format!(
            "case $1 in dump) BAZEL | sed 's/^[A-Z]*_ENVIRONMENT_VARIABLE:/{kind}:/';; *) exec BAZEL;; esac"
        )
    };
    assert!(asks_again(&renamed("REPO_ENV"), "mint"));
    assert!(asks_again(&renamed("SETTING"), "lime"));
}
