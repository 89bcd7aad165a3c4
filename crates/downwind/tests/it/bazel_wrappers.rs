//! Scenarios in which a script stands between downwind and Bazel. `bazel_graph` plays them.

use std::path::Path;

use downwind_testkit::write_program;

use crate::bazel_monorepo::Monorepo;

/// `BAZEL` in the script stands for the real one.
fn write_wrapper(repo: &Monorepo, path: &Path, script: &str) {
    let script = script.replace("BAZEL", &format!("'{}'", repo.launcher().display()));
    write_program(path, format!("#!/bin/sh\n{script}\n"));
}

pub fn the_base_is_asked_through_its_own_copy_of_a_wrapper(repo: &Monorepo) {
    write_wrapper(repo, &repo.path("bazelw"), r#"cd "$(dirname "$0")" && exec BAZEL "$@""#);
    repo.package("own", "script_test(name = 'a', script = 'true')\nscript_test(name = 'b')");
    let base = repo.commit();
    repo.replace("own/BUILD", "true", "false");
    let selection = repo.affected_with(format!("//own:all --base {base} --bazel ./bazelw"));
    selection.assert_mapped(&["//own:a"]);
}

pub fn an_answer_from_elsewhere_is_not_believed(repo: &Monorepo) {
    let program = repo.scratch_folder().join("bazel");
    let args = format!("affected //web:all --base main --bazel {}", program.display());
    let view = repo.with_env("DOWNWIND_STORE", program.with_file_name("store.sqlite"));
    repo.append("web/BUILD", "lib(name = 'spare')");

    // It also drops the output base, so that no second server starts.
    let drop_output_base = r#"for word; do shift; case $word in
        --output_base=*|--max_idle_secs=*) ;; shutdown) exit;; *) set -- "$@" "$word";; esac; done"#;
    let script =
        format!("{drop_output_base}\ncd '{}' && exec BAZEL \"$@\"", repo.folder().display());
    write_wrapper(repo, &program, &script);
    view.downwind(&*args)
        .assert_lines(&["//web:checked", "//web:test"])
        .assert_stderr_has("Bazel answered from the workspace");

    repo.append("web/BUILD", "lib(name = 'unstored')");
    let output_base = program.with_file_name("output");
    view.downwind(format!("{args} --bazel-startup-flag=--output_base={}", output_base.display()))
        .assert_code(3)
        .assert_stderr_has("Bazel answered from the output base");
}

pub fn a_source_that_feeds_a_wrapper_selects_all_and_changes_keys(repo: &Monorepo) {
    // It is outside the repository, names no file there, and adds no flag.
    let program = repo.scratch_folder().join("bazel");
    write_wrapper(repo, &program, r#"export MODE="$(cat fed/m*)"; exec BAZEL "$@""#);
    repo.append(".gitignore", "/fed/mode.local");
    repo.append(".bazelrc", "test --test_env=MODE");
    repo.write("fed/mode", "good\n");
    repo.package("fed", "script_test(name = 'other')\nscript_test(name = 'lint', data = ['mode'])");
    let base = repo.commit();
    let args = format!("//fed:all --base {base} --bazel {}", program.display());

    repo.write("fed/mode", "bad\n");
    // The first call stores the base for the second.
    let selections = [repo.affected_with(&*args), repo.affected_with(&*args)];
    repo.discard_changes();
    let all = format!("//fed:other --all --bazel {}", program.display());
    let tested = [repo.test_with(&*all), repo.test_with(&*all)];
    repo.write("fed/mode.local", "ignored\n");
    let with_ignored_file = repo.test_with(&*all);

    for selection in selections {
        selection.assert_unknown().run().assert_stderr_has("other options or variables");
        assert!(selection.ids().contains("//fed:other"));
    }
    tested[1].assert_skipped("//fed:other", "green");
    with_ignored_file.assert_code(0).assert_cause("//fed:other", "no-green");
}

/// It gives its flag to `test` alone, after all other arguments.
const PARTICULAR: &str = r#"set -e
. "$(git rev-parse --show-toplevel)/tools/local.env"
git describe --always --dirty > /dev/null
case $1 in
-*) echo "the command must come first" >&2; exit 2;;
test) exec BAZEL "$@" --define=flavour=$FLAVOUR;;
*) exec BAZEL "$@";;
esac"#;

pub fn a_wrapper_may_ask_git_read_its_arguments_and_source_a_file(repo: &Monorepo) {
    write_wrapper(repo, &repo.path("tools/bazel"), PARTICULAR);
    repo.write("tools/local.env", "FLAVOUR=mint\n");
    repo.append(".gitignore", "local.env");
    let rules = "config_setting(name = 'mint', define_values = {'flavour': 'mint'})\n\
        script_test(name = 'a', script = select({':mint': 'echo mint', '//conditions:default': 'true'}))\n\
        script_test(name = 'b')";
    repo.package("own", rules);
    let base = repo.commit();
    let bazelisk = repo.scratch_folder().join("bazel");
    write_program(&bazelisk, "#!/bin/sh\nBAZEL_REAL=bazel exec ./tools/bazel \"$@\"\n");
    repo.replace("own/BUILD", "echo mint", "false");
    let selection =
        repo.affected_with(format!("//own:all --base {base} --bazel {}", bazelisk.display()));
    assert!(!selection.assert_mapped(&["//own:a"]).affected[0].only_other_branches);
    assert!(!repo.read(".bazelrc").contains("startup"));
}

pub fn flags_for_cquery_alone_are_noticed(repo: &Monorepo) {
    repo.write("user.bazelrc", "cquery --define=flavour=mint\n");
    repo.affected_by("//pick:all")
        .assert_unknown()
        .run()
        .assert_stderr_has("in another configuration");
}
