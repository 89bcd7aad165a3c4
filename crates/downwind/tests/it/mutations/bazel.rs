//! The mutations of a Bazel workspace. The truth is the tests that Bazel executes although a disk
//! cache holds every result of the base.

use std::collections::BTreeSet;
use std::ops::Deref;

use downwind_testkit::Expected::{BroadenedToAll, Mapped, MappedUnseen, Unknown};
use downwind_testkit::{Mutant, Mutation, Repo, Selection, check_mutations};

use super::{Seeded, mutations, of_every_system};
use crate::bazel_monorepo::{CORE_USERS, Monorepo, TOOL_USERS};

const LOCKFILE: &str = "MODULE.bazel.lock";

pub struct Packages {
    repo: Monorepo,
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
    let packages = Packages { repo, flags };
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

pub fn all() -> Vec<Mutation<Packages>> {
    let mut all: Vec<Mutation<Packages>> = mutations![
        "source", "behind a generated file and an alias" => Mapped(CORE_USERS), |it| it.edit("core/a.txt");
        "source", "behind a link" => Mapped(&["//web:test"]), |it| it.edit("shared/linked.txt");
        "source", "in a folder that is a source" => MappedUnseen(&["//web:test"]), |it| it.edit("web/assets/logo.svg");
        "source", "of a toolchain that an aspect finds beyond a transition" => Mapped(&["//tool:gather"]), |it| it.edit("tool/fast.txt");
        "source", "of an aspect" => Mapped(&["//tool:lint"]), |it| it.edit("tool/lint.cfg");
        "build-file", "case 56, an edge added and one removed" => Mapped(&["//api:test", "//web:test"]), |it| {
            it.replace("web/BUILD", "\"assets\"", "\"assets\", \"//core\"");
            it.replace("api/BUILD", "data = [\":api\"]", "data = []");
        };
        "build-file", "case 56, a globbed file added" => Mapped(CORE_USERS), |it| it.write("core/c.txt", "c\n");
        "build-file", "case 56, a globbed file deleted" => Mapped(CORE_USERS), |it| it.remove("core/b.txt");
        "build-file", "a command, and a package's features" => Mapped(&["//api:test", "//web:checked", "//web:test"]), |it| {
            it.replace("api/BUILD", "cat $<", "rev $<");
            it.replace("web/BUILD", "package(", "package(features = ['loud'], ");
        };
        "build-file", "its name" => MappedUnseen(&["//pick:test"]), |it| drop(it.git("mv pick/BUILD pick/BUILD.bazel"));
        "build-file", "visibility" => Mapped(CORE_USERS), |it| it.replace("core/BUILD", "public", "private");
        "starlark-file", "case 57, a macro" => Mapped(&["//api:checked", "//web:checked"]),
            |it| it.replace("macros.bzl", "echo checked", "echo twice");
        "starlark-file", "case 57, a rule" => Mapped(&["//web:test"]), |it| it.replace("banner.bzl", "\"banner \"", "\"flag \"");
        "starlark-file", "cases 57 and 59, a file that nothing loads, and comments" => Mapped(&[]), |it| {
            it.write("core/new.bzl", "X = 1\n");
            for file in ["MODULE.bazel", ".bazelrc", "machine/shared.rc", "core/BUILD", "macros.bzl"] {
                it.write(file, format!("# A comment.\n{}", it.read(file)));
            }
        };
        "package-list", "a folder that is no longer ignored" => Mapped(&["//parked:test"]),
            |it| it.replace(".bazelignore", "parked\n", "");
        "module-file", "case 60, a version" => Mapped(&["//deps:published"]),
            |it| it.replace("MODULE.bazel", "version = \"1.0\"", "version = \"1.1\"");
        "module-file", "the module's own name" => BroadenedToAll, |it| it.replace("MODULE.bazel", "monorepo", "renamed");
        "module-lockfile", "a repository that it pins" => Mapped(&["//deps:two"]), |it| it.replace(LOCKFILE, "two-1.0", "two-1.9");
        "repository-input", "case 60, a lockfile that is also a source" => Mapped(&["//deps:hub_one", "//deps:hub_two", "//deps:one"]),
            |it| it.replace("deps/packages.lock", "one 1.0", "one 1.1");
        "repository-input", "a patch" => Mapped(&["//deps:patched"]), |it| it.replace("deps/fix.patch", "fixed", "mended");
        "local-override", "case 60, a source" => Mapped(&["//deps:local", "//old:test"]), |it| it.edit("third_party/local/local.txt");
        "workspace-file", "a repository's definition" => Mapped(&["//old:test"]), |it| {
            let file = if it.repo.version.starts_with('7') { "WORKSPACE.bzlmod" } else { "MODULE.bazel" };
            it.replace(file, "['local.txt']", "[]");
        };
        "bazel-toolchain", "case 61, a source" => Mapped(TOOL_USERS), |it| it.edit("tool/first.txt");
        "bazel-toolchain", "case 61, a registration" => Mapped(TOOL_USERS), |it| it.replace("MODULE.bazel", "tool:first", "tool:second");
        "bazel-toolchain", "two types swap by their declarations" => Mapped(&["//pair:test"]),
            |it| it.replace("pair/BUILD", "toolchain = name", "toolchain = {'x': 'y', 'y': 'x'}[name]");
        // The disk cache has this result from the mutation above.
        "bazel-toolchain", "two types swap by their order" => MappedUnseen(&["//pair:test"]),
            |it| it.replace("MODULE.bazel", r#""//pair:a_x", "//pair:b_y", "//pair:a_y", "//pair:b_x""#, r#""//pair:a_y", "//pair:b_x", "//pair:a_x", "//pair:b_y""#);
        "platform", "case 61, a property" => BroadenedToAll, |it| it.replace("machine/BUILD", "small", "large");
        "bazelrc", "case 58, a flag" => BroadenedToAll, |it| it.append(".bazelrc", "test --test_env=NEW=1");
        "bazelrc", "case 58, a flag in an import" => BroadenedToAll, |it| it.replace("machine/shared.rc", "=1", "=2");
        "bazel-version", "case 58" => BroadenedToAll, |it| it.write(".bazelversion", it.repo.version);
        "option-file", "a status script" => BroadenedToAll, |it| it.append("machine/status.sh", "echo STABLE_X 1");
        "git-attributes", "other line endings" => BroadenedToAll, |it| it.write("core/.gitattributes", "*.sh eol=crlf\n");
        "git-attributes", "an attribute for a forge" => Mapped(&[]), |it| it.write(".gitattributes", "*.bzl linguist-vendored\n");
        "unsupported-option", "an aspect for every target" => Unknown,
            |it| it.append(".bazelrc", "build --aspects=//tool:defs.bzl%lint");
    ];
    all.extend(of_every_system());
    all
}

impl Mutant for Packages {
    fn reset(&self) {
        self.discard_changes();
    }

    fn select(&self) -> Selection {
        let selection = self.repo.affected_by(&format!("-- {}", self.flags));
        let lockfile = self.git(["diff", "--numstat", LOCKFILE]);
        assert!(lockfile.is_empty() || self.read(LOCKFILE).contains("two-1.9"), "it was rewritten");
        selection
    }

    fn rerun(&self) -> BTreeSet<String> {
        self.repo.tests_rerun(&self.flags)
    }
}

impl Seeded for Packages {}

impl Deref for Packages {
    type Target = Repo;

    fn deref(&self) -> &Repo {
        &self.repo
    }
}
