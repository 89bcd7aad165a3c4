//! Files that configure the whole build.

use downwind_testkit::{Crate, Dep};

use crate::fixtures::{A_LIB, chain, chain_from, table};

const TOOLCHAIN: &str = "[toolchain]\nchannel = 'stable'\n";
const TOOLCHAIN_WITH_CLIPPY: &str = "[toolchain]\nchannel = 'stable'\ncomponents = ['clippy']\n";

/// The file broadens when it is added, changed and deleted.
fn broadens(path: &str, old: &str, new: &str, invalidator: &str) {
    let repo = chain().build();
    let assert_broadened = || {
        let selection = repo.affected();
        selection.assert_broadened(invalidator).assert_reason("other", "invalidator");
        assert_eq!(selection.invalidator(invalidator).path.as_deref(), Some(path));
    };
    repo.write(path, old);
    assert_broadened();
    repo.commit_to_base();
    repo.write(path, new);
    assert_broadened();
    repo.remove(path);
    assert_broadened();
}

table!(broadens {
    cargo_config_broadens:
        ".cargo/config.toml", "[env]\nX = '1'\n", "[env]\nX = '2'\n", "cargo-config";
    cargo_config_with_no_extension_broadens:
        ".cargo/config", "[env]\nX = '1'\n", "[build]\nrustflags = ['--cfg=x']\n", "cargo-config";
    toolchain_file_broadens:
        "rust-toolchain.toml", TOOLCHAIN, TOOLCHAIN_WITH_CLIPPY, "toolchain";
    toolchain_file_with_no_extension_broadens:
        "rust-toolchain", "stable\n", TOOLCHAIN_WITH_CLIPPY, "toolchain";
    nextest_config_broadens:
        ".config/nextest.toml", "[profile.default]\nretries = 1\n",
        "[profile.default]\nretries = 2\n", "nextest-config";
    own_config_broadens:
        "downwind.toml", "inert = ['x/**']\n", "inert = ['y/**']\n", "downwind-config";
    workflow_that_runs_the_tool_broadens:
        ".github/workflows/ci.yml", "run: downwind test\n", "run: downwind test -- --release\n",
        "ci-config";
    query_data_broadens_to_all_where_its_users_are_unclear: ".sqlx/query.json", "1", "2", "sqlx";
});

fn root_manifest_broadens(old: &str, new: &str, invalidator: &str) {
    let repo = chain().manifest("[profile.dev]\nopt-level = 0").build();
    repo.replace("Cargo.toml", old, new);
    repo.affected().assert_broadened(invalidator);
    repo.downwind("affected --base main").assert_success().assert_stderr_has(invalidator);
}

table!(root_manifest_broadens {
    profile_broadens: "opt-level = 0", "overflow-checks = false", "root-profile";
    package_profile_broadens: "[profile.dev]", "[profile.dev.package.'*']", "root-profile";
    resolver_broadens: "resolver = \"2\"", "resolver = \"1\"", "root-other";
});

#[test]
fn toolchain_file_with_a_source_edit_still_broadens() {
    let repo = chain().file("rust-toolchain.toml", TOOLCHAIN).build();
    repo.write("rust-toolchain.toml", TOOLCHAIN_WITH_CLIPPY);
    repo.edit(A_LIB);
    repo.affected().assert_broadened("toolchain");
}

#[test]
fn profile_broadens_when_the_root_is_a_package() {
    let repo = chain().with(Crate::lib("root").at("")).build();
    repo.append("Cargo.toml", "[profile.test]\nopt-level = 1");
    repo.affected().assert_broadened("root-profile");
}

#[test]
fn cargo_config_above_the_workspace_broadens() {
    let repo = chain().below("rust").build();
    repo.write("../.cargo/config.toml", "[env]\nX = '1'\n");
    repo.affected().assert_broadened("cargo-config");
}

#[test]
fn unchanged_invalidators_are_not_listed() {
    let repo = chain()
        .file("rust-toolchain.toml", TOOLCHAIN)
        .file(".cargo/config.toml", "[env]\nX = '1'\n")
        .file(".github/workflows/ci.yml", "run: downwind test\n")
        .build();
    repo.edit(A_LIB);
    repo.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn query_data_broadens_to_the_users_of_sqlx() {
    let repo = chain_from(Crate::lib("a").dep(Dep::registry("sqlx", "1")))
        .published(Crate::lib("sqlx"))
        .file(".sqlx/query.json", "1\n")
        .build();
    repo.edit(".sqlx/query.json");
    let selection = repo.affected();
    selection.assert_outcome("broadened").assert_exactly(&["a", "b"]).invalidator("sqlx");
}

#[test]
fn strict_accepts_a_broadened_selection() {
    let repo = chain().build();
    repo.write("rust-toolchain.toml", TOOLCHAIN);
    repo.affected_with("--base main --strict").assert_broadened("toolchain");
}
