//! Workspaces with no module or no targets, and a Bazel that is too old.

use downwind_testkit::{BazelRepo, Crate, Selection, Workspace, scenarios, write_program};

/// What the built-in part of `WORKSPACE` loads, by repository, file and name.
const STUBS: [(&str, &str, &[&str]); 4] = [
    ("bazel_skylib", "bzl_library.bzl", &["bzl_library"]),
    (
        "rules_cc",
        "cc/defs.bzl",
        &["cc_binary", "cc_library", "cc_proto_library", "cc_toolchain", "cc_toolchain_suite"],
    ),
    ("rules_java", "java/defs.bzl", &["java_import", "java_runtime", "java_toolchain"]),
    ("rules_python", "python/defs.bzl", &["py_binary", "py_test"]),
];

const TWO_TYPES: &str = r#"
def _test(ctx):
    ctx.actions.write(ctx.outputs.executable, "true", is_executable = True)
types = [config_common.toolchain_type(name, mandatory = False) for name in ["//two:x", "//two:y"]]
two_test = rule(_test, test = True, toolchains = types)
"#;

/// A workspace of Bazel 7 that has only a `WORKSPACE`.
struct Legacy {
    repo: BazelRepo,
    flags: String,
}

impl Legacy {
    fn new() -> Self {
        let repo = BazelRepo::new("7.7.1");
        let stubs = repo.at(repo.scratch_folder());
        let mut flags = "--enable_workspace".to_owned();
        for (name, file, rules) in STUBS {
            let rule = |rule: &&str| match *rule {
                "bzl_library" | "cc_proto_library" => {
                    format!("def {rule}(name, **_):\n    native.filegroup(name = name)\n")
                }
                _ => format!("def {rule}(**attributes):\n    native.{rule}(**attributes)\n"),
            };
            stubs.write(format!("{name}/{file}"), rules.iter().map(rule).collect::<String>());
            stubs.write(stubs.path(format!("{name}/{file}")).with_file_name("BUILD"), "");
            stubs.write(format!("{name}/WORKSPACE"), "");
            flags += &format!(" --override_repository={name}={}", stubs.path(name).display());
        }
        flags += &format!(
            " --override_repository=remote_coverage_tools={}",
            repo.path("../bazel/stubs/coverage").display()
        );
        repo.remove("MODULE.bazel");
        repo.write("WORKSPACE", "");
        repo.package("a", "script_test(name = 'test')");
        repo.commit();
        Self { repo, flags }
    }

    fn args(&self, base: &str, flags: &str) -> String {
        format!(
            "--base {base} --bazel {} -- {} {flags}",
            self.repo.launcher().display(),
            self.flags
        )
    }

    fn affected(&self, base: &str, flags: &str) -> Selection {
        self.repo.affected_with(self.args(base, flags))
    }
}

#[test]
fn bazel_7() {
    let legacy = Legacy::new();
    legacy.repo.play(
        &legacy,
        scenarios![
            the_checkout_gains_no_module,
            a_base_with_no_targets_is_an_answer,
            several_toolchain_types_select_nothing_without_bzlmod,
        ],
    );
}

fn the_checkout_gains_no_module(legacy: &Legacy) {
    let repo = &legacy.repo;
    repo.write("README.md", "Words.\n");
    repo.git("add README.md");
    let status = repo.git("status --porcelain");
    legacy.affected("HEAD", "").assert_mapped(&[]);
    repo.test_with(legacy.args("HEAD", "")).assert_code(0).assert_result("//a:test", "passed");
    repo.test_with(legacy.args("HEAD", ""))
        .assert_code(0)
        .assert_journal(&[])
        .assert_skipped("//a:test", "unchanged");
    assert_eq!(repo.git("status --porcelain"), status);
}

fn a_base_with_no_targets_is_an_answer(legacy: &Legacy) {
    let repo = &legacy.repo;
    for removed in ["a BUILD", "a BUILD WORKSPACE"] {
        repo.git(format!("rm -r {removed}"));
        let base = repo.commit();
        repo.git("revert --no-edit HEAD");
        legacy
            .affected(&base, "")
            .assert_mapped(&["//a:test"])
            .assert_reason("//a:test", "new-target");
    }
}

fn several_toolchain_types_select_nothing_without_bzlmod(legacy: &Legacy) {
    let repo = &legacy.repo;
    repo.write("two/defs.bzl", TWO_TYPES);
    repo.write("two/BUILD", "load(':defs.bzl', 'two_test')\n[toolchain_type(name = name) for name in ['x', 'y']]\ntwo_test(name = 'test')\n");
    let base = repo.commit();
    repo.write("README.md", "Words.\n");
    assert_eq!(legacy.affected(&base, "--noenable_bzlmod").assert_mapped(&[]).total, 2);
}

#[test]
fn an_old_bazel_is_refused_with_the_oldest_version() {
    let repo = Workspace::new().unverified().with(Crate::lib("a")).build();
    repo.write("WORKSPACE", "");
    let bazel = repo.scratch_folder().join("bazel");
    let script = "[ $1 = version ] && echo 'Build label: 6.5.0' && exit\necho 'ERROR: Unrecognized option' >&2; exit 2";
    write_program(&bazel, format!("#!/bin/sh\n{script}\n"));
    repo.downwind(format!("affected --bazel {}", bazel.display()))
        .assert_code(2)
        .assert_stderr_has("this is Bazel 6.5.0, and downwind needs Bazel 7 or later");
}
