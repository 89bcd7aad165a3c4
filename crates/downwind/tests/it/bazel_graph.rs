//! Selection by Bazel's graph, with real servers. `mutations` covers each class of metadata.

use std::fs;
use std::path::PathBuf;

use downwind_testkit::{Repo, Selection, TestResults, scenarios, write_program};

use crate::bazel_exactness;
use crate::bazel_monorepo::{CORE_USERS, Monorepo};
use crate::blocking::wait_until;
use crate::{bazel_diff, bazel_wrappers, ci, docs};

const CONFIGURATIONS: &str = "[bazel.configurations]\nlinux = []\nmac = ['--platforms=//machine:mac', '--extra_execution_platforms=//machine:mac']\n";

fn play_all(version: &'static str) {
    let repo = Monorepo::new(version);
    repo.play(
        &repo,
        scenarios![
            a_base_from_a_scratch_copy_has_the_digests_of_the_checkout,
            a_source_edit_needs_no_bazel_while_the_preconditions_hold,
            a_damaged_or_foreign_model_is_rebuilt,
            bazel_exactness::only_a_listing_follows_the_branches_that_are_not_taken,
            bazel_exactness::a_test_that_fails_analysis_shows_the_error,
            bazel_exactness::a_base_that_was_stored_for_every_kind_serves_tests,
            bazel_exactness::a_copy_of_the_base_takes_the_repositories_that_are_fetched,
            bazel_exactness::a_repository_is_not_lent_if_a_folder_that_it_watches_has_appeared,
            bazel_exactness::an_rc_file_counts_under_its_absolute_path,
            bazel_exactness::a_dump_in_a_new_format_loses_no_variable,
            bazel_wrappers::a_wrapper_may_ask_git_read_its_arguments_and_source_a_file,
            bazel_wrappers::flags_for_cquery_alone_are_noticed,
            declared_configurations_take_their_own_branches,
            each_configuration_and_unit_runs_its_part,
            a_package_that_does_not_load_gives_no_narrow_list,
            an_answer_that_is_cut_short_is_unknown,
            the_universe_is_that_of_bazel_test,
            what_no_attribute_shows_is_never_skipped,
            a_warm_servers_stale_repository_is_not_believed_later,
            two_targets_with_one_output_fail_the_whole_set,
            ignored_links_count_though_a_copy_lacks_them,
            declared_inputs_are_followed_through_links,
            bazel_wrappers::the_base_is_asked_through_its_own_copy_of_a_wrapper,
            bazel_wrappers::an_answer_from_elsewhere_is_not_believed,
            bazel_wrappers::a_source_that_feeds_a_wrapper_selects_all_and_changes_keys,
            why_shows_the_way_from_the_test_to_the_change,
            test_runs_the_selection_and_leaves_greens,
            a_final_failure_is_stored_while_bazel_still_runs,
            docs::examples::the_bazel_guide_runs,
            ci::by_graph::a_sharded_push_becomes_the_base_of_the_next,
            bazel_diff::the_two_steps_give_the_impacted_targets_and_their_distances,
            bazel_diff::options_narrow_the_list_and_widen_the_hashes,
            bazel_diff::a_dangling_dependency_impacts_nothing_and_fails_cquery,
        ],
    );
}

#[test]
fn bazel_7() {
    play_all("7.7.1");
}

#[test]
fn bazel_9() {
    play_all("9.0.0");
}

#[test]
#[ignore = "for any other version: set DOWNWIND_TEST_BAZEL to it"]
fn another_bazel() {
    play_all(std::env::var("DOWNWIND_TEST_BAZEL").unwrap().leak());
}

/// A program that stands for Bazel, notes each call, and then runs `script`.
pub struct Wrapper {
    pub program: PathBuf,
}

impl Wrapper {
    pub fn new(repo: &Monorepo, script: &str) -> Self {
        let program = repo.scratch_folder().join("bazel");
        let script = script.replace("BAZEL", &format!("'{}' \"$@\"", repo.launcher().display()));
        write_program(&program, format!("#!/bin/sh\necho \"$*\" >> \"$0.calls\"\n{script}\n"));
        Self { program }
    }

    /// The selection, and whether it took a call.
    pub fn affected(&self, view: &Repo) -> (Selection, bool) {
        let selection =
            view.affected_with(format!("--base main --bazel {}", self.program.display()));
        (selection, fs::remove_file(self.program.with_extension("calls")).is_ok())
    }
}

pub fn used_scratch(selection: &Selection) -> bool {
    selection.run().stderr.contains("in a scratch copy")
}

fn a_base_from_a_scratch_copy_has_the_digests_of_the_checkout(repo: &Monorepo) {
    // The copy needs this too, or its options would differ.
    repo.write("user.bazelrc", "test --test_env=TOKEN=s3cret\n");
    repo.package("new", "script_test(name = 'test')");
    repo.append("core/BUILD", "lib(name = 'spare')");
    let state =
        || (repo.git("status --porcelain --ignored"), fs::read(repo.path(".git/index")).unwrap());
    let before = state();
    let selection = repo.affected_by("");
    selection.assert_mapped(&["//new:test"]).assert_reason("//new:test", "new-target");
    assert!(used_scratch(&selection) && state() == before, "{selection}");
    assert_eq!(fs::read_dir(repo.path("../tmp")).unwrap().count(), 0, "scratch files are left");

    // The base does not have this package, and the stored model of all that it has will do.
    assert!(!used_scratch(repo.affected_by("//new/...").assert_mapped(&["//new:test"])));
    let cached =
        repo.at("../home/.cache").files().into_iter().flat_map(|file| fs::read(file).unwrap());
    assert!(!String::from_utf8_lossy(&cached.collect::<Vec<_>>()).contains("s3cret"));
}

fn a_source_edit_needs_no_bazel_while_the_preconditions_hold(repo: &Monorepo) {
    // After a build the server has also seen every source, though not to load anything.
    repo.bazel("test //core:test").assert_success();
    let bazel = Wrapper::new(repo, "exec BAZEL");
    let asked = |view: &Repo| {
        let (selection, asked) = bazel.affected(view);
        assert!(!used_scratch(selection.assert_mapped(CORE_USERS)), "{selection}");
        asked
    };
    repo.edit("core/a.txt");
    assert!(asked(repo));
    repo.edit("core/b.txt");
    repo.edit("README.md");
    assert!(!asked(repo));

    let store =
        repo.at("../home/.cache").files().into_iter().find(|file| file.ends_with("store.sqlite"));
    let elsewhere = repo.cloned("--branch main").with_env("DOWNWIND_STORE", store.unwrap());
    elsewhere.edit("core/a.txt");
    assert!(!asked(&elsewhere), "the snapshot is not portable");

    repo.write("user.bazelrc", "test --test_output=errors\n");
    assert!(asked(repo), "an ignored rc file appeared");
}

fn a_damaged_or_foreign_model_is_rebuilt(repo: &Monorepo) {
    let store = repo.scratch_folder().join("store.sqlite");
    let view = repo.with_env("DOWNWIND_STORE", &store);
    let bazel = Wrapper::new(repo, "exec BAZEL");
    let asked = |bazel: &Wrapper| {
        let (selection, asked) = bazel.affected(&view);
        selection.assert_mapped(CORE_USERS);
        asked
    };
    repo.edit("core/a.txt");
    assert!(asked(&bazel));
    let blobs = rusqlite::Connection::open(&store).unwrap();
    let is_model = "length(bytes) = (SELECT max(length(bytes)) FROM blobs)";
    for which in [is_model.to_owned(), format!("NOT {is_model}")] {
        let damage =
            format!("UPDATE blobs SET bytes = substr(bytes, 1, length(bytes) - 1) WHERE {which}");
        assert!(blobs.execute(&damage, []).unwrap() > 0);
        assert!(asked(&bazel) && !asked(&bazel));
    }
    assert!(asked(&Wrapper::new(repo, "# Another release.\nexec BAZEL")));
}

fn declared_configurations_take_their_own_branches(repo: &Monorepo) {
    repo.edit("pick/mac.txt");

    let config = repo.scratch_folder().join("downwind.toml");
    fs::write(&config, CONFIGURATIONS).unwrap();
    let declared = |args: &str| repo.affected_by(&format!("--config {} {args}", config.display()));
    let under = |selection: Selection| {
        selection
            .affected
            .iter()
            .map(|target| format!("{} {:?}", target.id, target.configurations))
            .collect::<Vec<_>>()
    };
    assert_eq!(under(declared("")), [r#"//pick:test ["mac"]"#]);
    declared("--configuration linux").assert_mapped(&[]);
    repo.discard_changes();
    repo.edit("core/a.txt");
    let expected = [
        r#"//api:test ["linux", "mac"]"#,
        r#"//core:mac_only ["mac"]"#,
        r#"//core:test ["linux", "mac"]"#,
    ];
    assert_eq!(under(declared("")), expected);
}

fn each_configuration_and_unit_runs_its_part(repo: &Monorepo) {
    let config = repo.scratch_folder().join("downwind.toml");
    let configurations = "[bazel.configurations]\na = ['--test_arg=a']\nb = ['--test_arg=b']";
    let unit = "[units.site]\ncrates = ['//web:t*']\npaths = ['README.md']\ntest = 'exit 1'";
    fs::write(&config, format!("{configurations}\n{unit}\n")).unwrap();
    repo.edit("README.md");
    let args = format!("//web:all --base main --config {}", config.display());
    let tested = repo.with_bazel(repo).scanning().test_with(args);
    tested.assert_code(1).assert_skipped("//web:checked", "unchanged");
    tested.assert_journal(&["test //web:test"; 2]).assert_field("/units/0/blamed/0", "unit:site");
}

fn a_package_that_does_not_load_gives_no_narrow_list(repo: &Monorepo) {
    repo.replace("pick/BUILD", "mac.txt", "@nowhere//:mac");
    let selection = repo.affected_by("");
    assert!(selection.assert_mapped(&["//pick:test"]).affected[0].only_other_branches);
    selection.assert_reason("//pick:test", "gap");

    repo.append("core/BUILD", "lib(");
    let run = repo.downwind("affected --base main");
    run.assert_code(3)
        .assert_stderr_has("core/BUILD")
        .assert_lines(&["--downwind-failed::no-target-list"]);
    repo.affected_by("//api/... //web/...").assert_unknown();

    let broken = repo.commit();
    repo.git("revert --no-edit HEAD");
    let selection = repo.with_bazel(repo).affected_with(["--base", &broken]);
    selection.assert_unknown().run().assert_stderr_has("the base cannot be modelled");
}

fn an_answer_that_is_cut_short_is_unknown(repo: &Monorepo) {
    repo.edit("core/a.txt");
    for (output, cut) in [("streamed_proto", "head -c -9"), ("graph", "head -n -1")] {
        let script =
            format!("case \"$*\" in *--output={output}*) BAZEL | {cut};; *) exec BAZEL;; esac");
        let (selection, _) = Wrapper::new(repo, &script).affected(repo);
        selection.assert_unknown().run().assert_stderr_has("cut short");
        assert!(!selection.ids().contains("//core:mac_only"));
    }
}

fn the_universe_is_that_of_bazel_test(repo: &Monorepo) {
    repo.edit("core/a.txt");
    repo.downwind("affected --base main").assert_lines(CORE_USERS);
    repo.downwind(["affected", "--base", "main", "--exec", "bazel test"]).assert_success();
    repo.affected_by("//... -//api/... //core:online")
        .assert_mapped(&["//core:online", "//core:test"]);
    repo.edit("web/unused.txt");
    let built = ["//api:api", "//api:generate", "//core:core", "//web:unused"];
    repo.affected_by("--kind all").assert_mapped(&[CORE_USERS, &built].concat());
}

const HIDDEN_INPUTS: &str = r#"
def _version(ctx):
    output = ctx.actions.declare_file("version.txt")
    ctx.actions.run_shell(inputs = [ctx.info_file], outputs = [output], command = "touch " + output.path)
    return DefaultInfo(files = depset([output]))
version = rule(_version)

def _check(ctx):
    return [AnalysisTestResultInfo(success = True, message = "")]
def check(name):
    testing.analysis_test(name, _check)
"#;

fn what_no_attribute_shows_is_never_skipped(repo: &Monorepo) {
    repo.write("hidden/defs.bzl", HIDDEN_INPUTS);
    repo.write("hidden/assets/tracked.txt", "");
    repo.append(".gitignore", "*.gen");
    let rules = "version(name = 'version')\ncheck('analysis')\n\
        script_test(name = 'stamped', data = [':version'])\nscript_test(name = 'folder', data = ['assets'])";
    repo.package("hidden", rules);
    repo.write(
        "hidden/BUILD",
        format!("load(':defs.bzl', 'check', 'version')\n{}", repo.read("hidden/BUILD")),
    );
    let base = repo.commit();
    let view = repo.with_bazel(repo);
    let selection = view.affected_with(["//hidden:all", "--base", &base]);
    let tested = ["1", "2"].map(|content| {
        repo.write("hidden/assets/ignored.gen", content);
        view.test_with("//hidden:folder --all")
    });
    selection.assert_mapped(&["//hidden:analysis", "//hidden:stamped"]);
    tested[1].assert_code(0).assert_cause("//hidden:folder", "no-green");
}

fn two_targets_with_one_output_fail_the_whole_set(repo: &Monorepo) {
    let output = "ctx.actions.declare_file('same')";
    let code = format!(
        "def _write(ctx):\n    output = {output}\n    ctx.actions.write(output, ctx.label.name)\n    \
         return DefaultInfo(files = depset([output]))\nwrite = rule(_write)\n"
    );
    repo.write("clash/defs.bzl", code);
    let rules = "[(write(name = name), script_test(name = name + '_test', data = [name])) for name in ['a', 'b']]";
    repo.package("clash", rules);
    repo.write("clash/BUILD", format!("load(':defs.bzl', 'write')\n{}", repo.read("clash/BUILD")));
    for _ in 0..2 {
        repo.downwind("test --base main").assert_code(3).assert_stderr_has("conflicting actions");
    }
}

fn ignored_links_count_though_a_copy_lacks_them(repo: &Monorepo) {
    repo.append(".gitignore", "node_modules");
    repo.write("js/util/code.js", "1\n");
    repo.symlink("js/node_modules/util", "../util");
    let rules = "script_test(name = 'own', data = ['util/code.js'])\n\
        script_test(name = 'folder', data = ['node_modules'])\n\
        script_test(name = 'glob', data = glob(['node_modules/**'], allow_empty = True))";
    repo.package("js", rules);
    let base = repo.commit();
    let affected = || repo.with_bazel(repo).affected_with(["//js:all", "--base", &base]);
    repo.append("js/BUILD", "lib(name = 'spare')");
    let with_a_copy = affected();
    repo.git("checkout js/BUILD");
    repo.edit("js/util/code.js");
    let selection = affected();
    assert!(used_scratch(&with_a_copy));
    selection.assert_mapped(&["//js:folder", "//js:glob", "//js:own"]);
}

fn declared_inputs_are_followed_through_links(repo: &Monorepo) {
    let config =
        "global_inputs = ['cfg/*.env']\n[units.site]\ncrates = ['//web:test']\npaths = ['site']\n";
    let files = [
        ("downwind.toml", config),
        ("test.env", "1\n"),
        ("ci.yml", "run: downwind test\n"),
        ("flags.rc", "test --test_env=LINKED=1\n"),
        ("other.rc", "test --test_env=LINKED=2\n"),
        ("page.md", "1\n"),
    ];
    for (name, content) in files {
        repo.write(format!("real/{name}"), content);
    }
    repo.remove("downwind.toml");
    repo.append(".bazelrc", "import %workspace%/first.rc");
    for (link, target) in [
        ("downwind.toml", "real/downwind.toml"),
        ("cfg", "real"),
        (".github/workflows/ci.yml", "../../cfg/ci.yml"),
        ("first.rc", "second.rc"),
        ("second.rc", "real/flags.rc"),
        ("site/page", "../real/page.md"),
    ] {
        repo.symlink(link, target);
    }
    let base = repo.commit();
    let affected = || {
        let selection = repo.with_bazel(repo).affected_with(["//web:all", "--base", &base]);
        repo.discard_changes();
        selection
    };
    repo.edit("real/page.md");
    let of_unit = affected();
    let edits = [("test.env", "2"), ("ci.yml", "# 2"), ("downwind.toml", "# 2")];
    let mut widened: Vec<Selection> = Vec::new();
    for (name, line) in edits {
        repo.append(&format!("real/{name}"), line);
        widened.push(affected());
    }
    repo.remove("second.rc");
    repo.symlink("second.rc", "real/other.rc");
    widened.push(affected());
    of_unit.assert_mapped(&["//web:test"]);
    for (selection, rule) in
        widened.iter().zip(["global-input", "ci-config", "downwind-config", "bazelrc"])
    {
        selection.assert_reason("//web:checked", "invalidator").run().assert_stdout_has(rule);
    }
}

const UNTRACKED_READ: &str = r#"
def _pins(ctx):
    ctx.file("pins", ctx.execute(["cat", str(ctx.workspace_root) + "/pins.cfg"]).stdout)
    ctx.file("BUILD", "exports_files(['pins'])")
pins = repository_rule(_pins, local = True)
"#;

fn a_warm_servers_stale_repository_is_not_believed_later(repo: &Monorepo) {
    repo.write("pinned/defs.bzl", UNTRACKED_READ);
    repo.write("pins.cfg", "1\n");
    repo.package("pinned", "script_test(name = 'test', data = ['@pins//:pins'])");
    repo.append(
        "MODULE.bazel",
        "pins = use_repo_rule('//pinned:defs.bzl', 'pins')\npins(name = 'pins')",
    );
    let base = repo.commit();
    let affected = || repo.with_bazel(repo).affected_with(["//pinned:test", "--base", &base]);
    affected();
    repo.edit("pins.cfg");
    affected();
    repo.bazel("shutdown");
    let selection = affected();
    selection.assert_mapped(&["//pinned:test"]);
}

fn why_shows_the_way_from_the_test_to_the_change(repo: &Monorepo) {
    repo.edit("core/a.txt");
    repo.downwind("why //api:test --base main")
        .assert_stdout_has(
            "//api:test is affected:\n  core/a.txt changed\n    //api:test depends on //api:api\n",
        )
        .assert_stdout_has("    //api:generate depends on //core:core\n");
    repo.discard_changes();
    repo.replace("deps/fix.patch", "fixed", "mended");
    let selection = repo.affected_by("");
    assert_eq!(selection.reasons("//deps:patched")[0].path.as_deref(), Some("deps/fix.patch"));
}

fn test_runs_the_selection_and_leaves_greens(repo: &Monorepo) {
    let test = |args: &str| -> TestResults {
        repo.with_bazel(repo)
            .test_with(format!("//api:test //core:test //web:test --base main {args}"))
    };
    test("").assert_code(0).assert_result("//web:test", "passed");
    repo.edit("core/a.txt");
    test("")
        .assert_code(0)
        .assert_skipped("//web:test", "unchanged")
        .assert_result("//api:test", "passed");
    test("").assert_code(0).assert_skipped("//core:test", "green").assert_journal(&[]);
    test("--no-cache").assert_code(0).assert_journal(&[
        "test //api:test",
        "test //core:test",
        "test //web:test",
    ]);
    for value in ["1", "2"] {
        let tested = repo
            .with_bazel(repo)
            .with_env("MODE", value)
            .test_with("//core:test --base main -- --test_env=MODE");
        tested.assert_code(0).assert_cause("//core:test", "no-green");
    }
    repo.append("core/a.txt", "broken");
    test("").assert_code(1).assert_result("//core:test", "failed");
}

/// One shard fails once the other test is in its second attempt. All else waits to be released.
const HELD_TESTS: &str = r#"
AWAIT = "until [ -e SIGNALS/%s ]; do sleep 0.1; done; "
script_test(
    name = "retried",
    flaky = True,
    script = "mkdir SIGNALS/tried && exit 1; touch SIGNALS/retried; " + AWAIT % "released",
)
script_test(
    name = "sharded",
    shard_count = 2,
    script = AWAIT % "retried" + "[ $TEST_SHARD_INDEX = 0 ] && exit 1; " + AWAIT % "released",
)
"#;

fn a_final_failure_is_stored_while_bazel_still_runs(repo: &Monorepo) {
    let signals = repo.scratch_folder();
    repo.package("held", &HELD_TESTS.replace("SIGNALS", &signals.display().to_string()));
    let view = repo.with_bazel(repo).with_env("DOWNWIND_STORE", signals.join("store"));
    let reds = || -> Vec<String> {
        let results = view.records("mark").into_iter().filter(|result| result["state"] == "red");
        results.map(|result| result["target"].as_str().unwrap().to_owned()).collect()
    };
    let args = "test //held:all --all -- --jobs=3 --local_test_jobs=3 --test_timeout=120";
    std::thread::scope(|scope| {
        let run = scope.spawn(|| view.downwind(args));
        wait_until("the test is retried", || signals.join("retried").exists());
        wait_until("a red is stored", || !reds().is_empty());
        let early = reds();
        fs::write(signals.join("released"), "").unwrap();
        run.join().unwrap().assert_code(1);
        assert_eq!(early, ["//held:sharded"]);
    });
}
