//! The mutations of a Bazel workspace. The truth is the tests that Bazel executes although a disk
//! cache holds every result of the base.

use std::collections::BTreeSet;
use std::ops::Deref;

use downwind_testkit::Expected::{BroadenedToAll, Mapped, MappedToAll, MappedUnseen, Unknown};
use downwind_testkit::{Mutant, Mutation, Repo, Selection, check_mutations};

use super::{Seeded, mutations, of_every_system};
use crate::bazel_monorepo::{CORE_USERS, Monorepo, TOOL_USERS};

const LOCKFILE: &str = "MODULE.bazel.lock";

pub struct Packages {
    monorepo: Monorepo,
    flags: String,
}

fn check(version: &'static str) {
    let repo = Monorepo::new(version);
    let mut flags =
        format!("--lockfile_mode=update --disk_cache={}", repo.scratch_folder().display());
    // A repository that `WORKSPACE` defines, or the module where Bazel has dropped that file.
    let definition = "new_local_repository(name = 'old', path = 'third_party/local', build_file_content = \
        \"filegroup(name = 'old', srcs = ['local.txt'], visibility = ['//visibility:public'])\")";
    repo.package("old", "script_test(name = 'test', data = ['@old'])");
    if version.starts_with('7') {
        repo.write("WORKSPACE.bzlmod", format!("{definition}\n"));
        flags += " --enable_workspace";
    } else {
        let rule = "use_repo_rule('@bazel_tools//tools/build_defs/repo:local.bzl', 'new_local_repository')";
        repo.append("MODULE.bazel", &format!("new_local_repository = {rule}\n{definition}"));
    }
    let tests = repo.tests_rerun(&flags);
    repo.commit_to_base();
    let packages = Packages { monorepo: repo, flags };
    assert_eq!(
        packages.select().assert_mapped(&[]).total,
        tests.len(),
        "the universe is {tests:?}"
    );
    check_mutations(&packages, &all());
}

#[test]
fn bazel_7() {
    check("7.7.1");
}

#[test]
fn bazel_9() {
    check("9.0.0");
}

#[test]
#[ignore = "for any other version: set DOWNWIND_TEST_BAZEL to it"]
fn another_bazel() {
    check(std::env::var("DOWNWIND_TEST_BAZEL").unwrap().leak());
}

pub fn all() -> Vec<Mutation<Packages>> {
    let mut all: Vec<Mutation<Packages>> = mutations![
        "source", "behind a generated file and an alias" => Mapped(CORE_USERS), |repo| repo.edit("core/a.txt");
        "source", "behind a link" => Mapped(&["//web:test"]), |repo| repo.edit("shared/linked.txt");
        "source", "in a folder that is a source" => MappedUnseen(&["//web:test"]), |repo| repo.edit("web/assets/logo.svg");
        "source", "of a toolchain that an aspect finds beyond a transition" => Mapped(&["//tool:gather"]), |repo| repo.edit("tool/fast.txt");
        "source", "of an aspect" => Mapped(&["//tool:lint"]), |repo| repo.edit("tool/lint.cfg");
        "build-file", "an edge added and one removed" => Mapped(&["//api:test", "//web:test"]), |repo| {
            repo.replace("web/BUILD", "\"assets\"", "\"assets\", \"//core\"");
            repo.replace("api/BUILD", "data = [\":api\"]", "data = []");
        };
        "build-file", "a globbed file added" => Mapped(CORE_USERS), |repo| repo.write("core/c.txt", "c\n");
        "build-file", "a globbed file deleted" => Mapped(CORE_USERS), |repo| repo.remove("core/b.txt");
        "build-file", "a command, and a package's features" => Mapped(&["//api:test", "//web:checked", "//web:test"]), |repo| {
            repo.replace("api/BUILD", "cat $<", "rev $<");
            repo.replace("web/BUILD", "package(", "package(features = ['loud'], ");
        };
        "build-file", "default values written out" => Mapped(&[]),
            |repo| repo.replace("web/BUILD", "name = \"test\"", "name = \"test\", flaky = False, script = \"true\"");
        "build-file", "an attribute that was left out" => MappedUnseen(&["//web:test"]),
            |repo| repo.replace("web/BUILD", "name = \"test\"", "name = \"test\", flaky = True");
        "build-file", "a branch that is not taken" => MappedUnseen(&["//pick:test"]), |repo| repo.replace("pick/BUILD", "[\"mac.txt\"]", "[]");
        "build-file", "the condition of a branch" => Mapped(&["//pick:test"]), |repo| repo.replace("pick/BUILD", "os:osx", "os:linux");
        "build-file", "its name" => MappedUnseen(&["//pick:test"]), |repo| { repo.git("mv pick/BUILD pick/BUILD.bazel"); };
        "build-file", "visibility" => Mapped(CORE_USERS), |repo| repo.replace("core/BUILD", "public", "private");
        "starlark-file", "a macro" => Mapped(&["//api:checked", "//web:checked"]),
            |repo| repo.replace("macros.bzl", "echo checked", "echo twice");
        "starlark-file", "a rule" => Mapped(&["//web:test"]), |repo| repo.replace("banner.bzl", "\"banner \"", "\"flag \"");
        "starlark-file", "a file that nothing loads, and comments" => Mapped(&[]), |repo| {
            repo.write("core/new.bzl", "X = 1\n");
            for file in ["MODULE.bazel", ".bazelrc", "machine/shared.rc", "core/BUILD", "macros.bzl"] {
                repo.write(file, format!("# A comment.\n{}", repo.read(file)));
            }
        };
        "package-list", "a folder that is no longer ignored" => Mapped(&["//parked:test"]),
            |repo| repo.replace(".bazelignore", "parked\n", "");
        "module-file", "a version" => Mapped(&["//deps:published"]),
            |repo| repo.replace("MODULE.bazel", "version = \"1.0\"", "version = \"1.1\"");
        "module-file", "the module's own name" => BroadenedToAll, |repo| repo.replace("MODULE.bazel", "monorepo", "renamed");
        "module-lockfile", "a repository that it pins" => Mapped(&["//deps:two"]), |repo| repo.replace(LOCKFILE, "two-1.0", "two-1.9");
        "repository-input", "a lockfile that is also a source" => Mapped(&["//deps:hub_one", "//deps:hub_two", "//deps:one"]),
            |repo| repo.replace("deps/packages.lock", "one 1.0", "one 1.1");
        "repository-input", "a patch" => Mapped(&["//deps:patched"]), |repo| repo.replace("deps/fix.patch", "fixed", "mended");
        "local-override", "a source" => Mapped(&["//deps:local", "//old:test"]), |repo| repo.edit("third_party/local/local.txt");
        "workspace-file", "a repository's definition" => Mapped(&["//old:test"]), |repo| {
            let file = if repo.monorepo.version.starts_with('7') { "WORKSPACE.bzlmod" } else { "MODULE.bazel" };
            repo.replace(file, "['local.txt']", "[]");
        };
        "bazel-toolchain", "a source" => Mapped(TOOL_USERS), |repo| repo.edit("tool/first.txt");
        "bazel-toolchain", "a registration" => Mapped(TOOL_USERS), |repo| repo.replace("MODULE.bazel", "tool:first", "tool:second");
        "bazel-toolchain", "two types swap by their declarations" => Mapped(&["//pair:test"]),
            |repo| repo.replace("pair/BUILD", "toolchain = name", "toolchain = {'x': 'y', 'y': 'x'}[name]");
        // The disk cache has this result from the mutation above.
        "bazel-toolchain", "two types swap by their order" => MappedUnseen(&["//pair:test"]),
            |repo| repo.replace("MODULE.bazel", r#""//pair:a_x", "//pair:b_y", "//pair:a_y", "//pair:b_x""#, r#""//pair:a_y", "//pair:b_x", "//pair:a_x", "//pair:b_y""#);
        "platform", "a property" => BroadenedToAll, |repo| repo.replace("machine/BUILD", "small", "large");
        "bazelrc", "a flag" => MappedToAll, |repo| repo.append(".bazelrc", "test --test_env=NEW=1");
        "bazelrc", "a config that is not in use, an empty import and a flag for the display" => Mapped(&[]), |repo| {
            repo.write("machine/empty.rc", "");
            repo.append(".bazelrc", "build:mac --copt=-O2\nimport %workspace%/machine/empty.rc\nbuild --show_result=0");
        };
        "bazelrc", "an argument for tests" => MappedToAll, |repo| repo.append(".bazelrc", "test --test_arg=new");
        "bazelrc", "a time limit" => MappedToAll, |repo| repo.append(".bazelrc", "test --test_timeout=777");
        "bazelrc", "a repository's variable that nothing reads" => Mapped(&[]), |repo| repo.append(".bazelrc", "build --repo_env=UNREAD=1");
        "bazelrc", "a flag that no configuration holds" => BroadenedToAll, |repo| repo.append(".bazelrc", "test --flaky_test_attempts=2");
        "bazelrc", "a flag in an import" => MappedToAll, |repo| repo.replace("machine/shared.rc", "=1", "=2");
        "bazel-version", "a pinned release" => BroadenedToAll, |repo| repo.write(".bazelversion", repo.monorepo.version);
        "option-file", "a status script" => BroadenedToAll, |repo| repo.append("machine/status.sh", "echo STABLE_X 1");
        "git-attributes", "other line endings" => BroadenedToAll, |repo| repo.write("core/.gitattributes", "*.sh eol=crlf\n");
        "git-attributes", "an attribute for a forge" => Mapped(&[]), |repo| repo.write(".gitattributes", "*.bzl linguist-vendored\n");
        "unsupported-option", "an aspect for every target" => Unknown,
            |repo| repo.append(".bazelrc", "build --aspects=//tool:defs.bzl%lint");
    ];
    all.extend(of_every_system());
    all
}

impl Mutant for Packages {
    fn reset(&self) {
        self.discard_changes();
    }

    fn select(&self) -> Selection {
        let selection = self.monorepo.affected_by(&format!("-- {}", self.flags));
        let lockfile = self.git(["diff", "--numstat", LOCKFILE]);
        assert!(lockfile.is_empty() || self.read(LOCKFILE).contains("two-1.9"), "it was rewritten");
        selection
    }

    fn rerun(&self) -> BTreeSet<String> {
        self.monorepo.tests_rerun(&self.flags)
    }
}

impl Seeded for Packages {}

impl Deref for Packages {
    type Target = Repo;

    fn deref(&self) -> &Repo {
        &self.monorepo
    }
}
