//! A launcher for conda-forge's Bazel that needs no network: each module that Bazel itself depends
//! on is replaced with a stub.

use std::fs;
use std::path::{Path, PathBuf};

use crate::sandbox::{Sandbox, write_file};
use crate::write_program;

pub(super) const OUTPUTS: &str = "bazel/outputs";
pub(super) const REGISTRY: &str = "bazel/registry";

const PUBLIC: &str = "package(default_visibility = [\"//visibility:public\"])\n";
const SYSTEMS: &str =
    "linux osx windows freebsd openbsd android ios watchos tvos visionos qnx none";
const PROCESSORS: &str = "x86_64 x86_32 aarch64 arm armv7 ppc ppc64le s390x riscv64 mips64";

/// Macros that Bazel's own packages load, and that no fixture uses.
const MACROS: [(&str, &[&str]); 4] = [
    ("rules_shell/shell/sh_binary.bzl", &["sh_binary"]),
    ("rules_cc/cc/cc_binary.bzl", &["cc_binary"]),
    ("rules_cc/cc/cc_library.bzl", &["cc_library"]),
    ("rules_cc/cc/defs.bzl", &["cc_binary", "cc_library", "cc_toolchain", "cc_toolchain_suite"]),
];

/// Writes the launcher for the Bazel in the conda folder `prefix`, and returns its path.
pub(super) fn install(sandbox: &Sandbox, prefix: &Path, version: &str) -> PathBuf {
    let major: u32 = version.split('.').next().unwrap().parse().unwrap();
    // The helpers that Bazel 8 and 9 would unpack themselves cannot find conda's libraries.
    let bases = fs::read_dir(prefix.join("share/bazel/install")).unwrap();
    let mut bases = bases.map(|entry| entry.unwrap().path());
    let install_base = bases.find(|base| base.join("A-server.jar").exists()).unwrap();

    let stubs = sandbox.path("bazel/stubs");
    let registry = sandbox.path(REGISTRY);
    fs::create_dir_all(&registry).unwrap();
    let mut flags = vec![
        "--repository_disable_download".to_owned(),
        format!("--registry=file://{}", registry.display()),
        "--lockfile_mode=off".to_owned(),
        // Each command would start hundreds of threads, for a few files.
        "--experimental_fsvc_threads=2".to_owned(),
        "--legacy_globbing_threads=2".to_owned(),
    ];
    if major >= 8 {
        flags.push("--incompatible_autoload_externally=".to_owned());
    }
    if major <= 8 {
        flags.push("--noenable_workspace".to_owned());
    }
    let tools = fs::read_to_string(install_base.join("embedded_tools/MODULE.bazel")).unwrap();
    for line in tools.lines().filter(|line| !line.contains("repo_name = None")) {
        let Some(rest) = line.strip_prefix("bazel_dep(name = \"") else { continue };
        let name = rest.split('"').next().unwrap();
        write_file(&stubs.join(name).join("MODULE.bazel"), format!("module(name = {name:?})\n"));
        write_file(&stubs.join(name).join("BUILD"), "");
        flags.push(format!("--override_module={name}={}", stubs.join(name).display()));
    }
    write_platforms(&stubs.join("platforms"));
    write_macros(&stubs);
    flags.push(coverage_override(&stubs.join("coverage"), major));
    let rc = sandbox.path("bazel/offline.rc");
    write_file(&rc, flags.iter().map(|flag| format!("common {flag}\n")).collect::<String>());

    // conda's own `bazel` is a script that splits its arguments at spaces.
    let script = format!(
        "#!/bin/sh\n\
         export JAVA_HOME='{prefix}/lib/jvm' PATH=/usr/bin:/bin HOME='{home}'\n\
         unset TEST_TMPDIR LD_LIBRARY_PATH\n\
         exec '{prefix}/bin/bazel-real' --nohome_rc --nosystem_rc '--bazelrc={rc}' \
         '--install_base={install_base}' '--output_user_root={outputs}' --max_idle_secs=300 \
         --host_jvm_args=-Djava.net.preferIPv4Stack=true --host_jvm_args=-XX:TieredStopAtLevel=1 \
         --host_jvm_args=-XX:+UseSerialGC '--host_jvm_args=-Duser.home={home}' \"$@\"\n",
        prefix = prefix.display(),
        home = sandbox.path("home").display(),
        rc = rc.display(),
        install_base = install_base.display(),
        outputs = sandbox.path(OUTPUTS).display(),
    );
    let launcher = sandbox.path("bazel/bin/bazel");
    write_program(&launcher, script);
    launcher
}

fn write_platforms(folder: &Path) {
    let constraints = |setting: &str, values: &str| {
        let value =
            |name| format!("constraint_value(name = {name:?}, constraint_setting = {setting:?})\n");
        let values: String = values.split(' ').map(value).collect();
        format!("{PUBLIC}constraint_setting(name = {setting:?})\n{values}")
    };
    let alias = |name: &str, actual: &str| format!("alias(name = {name:?}, actual = {actual:?})\n");
    write_file(&folder.join("os/BUILD"), constraints("os", SYSTEMS) + &alias("macos", "osx"));
    write_file(
        &folder.join("cpu/BUILD"),
        constraints("cpu", PROCESSORS) + &alias("arm64", "aarch64"),
    );
    write_file(&folder.join("BUILD"), constraints("incompatible_setting", "incompatible"));
    let host =
        format!("[\"@platforms//os:linux\", \"@platforms//cpu:{}\"]", std::env::consts::ARCH);
    write_file(&folder.join("host/constraints.bzl"), format!("HOST_CONSTRAINTS = {host}\n"));
    let platform = format!("platform(name = \"host\", constraint_values = {host})\n");
    let exports = "exports_files([\"constraints.bzl\"])\n";
    write_file(&folder.join("host/BUILD"), format!("{PUBLIC}{exports}{platform}"));
}

fn write_macros(stubs: &Path) {
    let empty_macro = |name: &&str| {
        format!(
            "def {name}(name, visibility = None, **_rest):\n    \
             native.filegroup(name = name, visibility = visibility)\n"
        )
    };
    for (path, names) in MACROS {
        write_file(&stubs.join(path), names.iter().map(empty_macro).collect::<String>());
        write_file(&stubs.join(path).with_file_name("BUILD"), "");
    }
}

/// Every test has an implicit edge to the coverage tools.
fn coverage_override(folder: &Path, major: u32) -> String {
    let groups =
        "filegroup(name = \"coverage_report_generator\")\nfilegroup(name = \"lcov_merger\")\n";
    write_file(&folder.join("BUILD"), format!("{PUBLIC}{groups}"));
    write_file(&folder.join("REPO.bazel"), "");
    let name = ["bazel_tools", "remote_coverage_tools_extension", "remote_coverage_tools"];
    let name = name.join(if major == 7 { "~" } else { "+" });
    format!("--override_repository={name}={}", folder.display())
}
