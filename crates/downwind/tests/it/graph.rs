//! How a change travels along dependencies.

use downwind_testkit::{Crate, Dep, Workspace, synthetic_workspace};

use crate::fixtures::{A_LIB, B_LIB, chain, chain_from, table};

#[test]
fn library_source_selects_the_crate_and_its_dependents() {
    let repo = chain().with(Crate::lib("c").dep("b")).build();
    repo.edit(A_LIB);
    repo.affected()
        .assert_mapped(&["a", "b", "c"])
        .assert_input_changed("a", A_LIB, &[])
        .assert_input_changed("b", A_LIB, &["a"])
        .assert_input_changed("c", A_LIB, &["b", "a"]);
}

#[test]
fn a_change_does_not_reach_dependencies() {
    let repo = chain().build();
    repo.edit(B_LIB);
    repo.affected().assert_mapped(&["b"]);
}

#[test]
fn dev_dependency_does_not_spread_to_dependents() {
    let repo = chain_from(Crate::lib("a").dev_dep("util")).with(Crate::lib("util")).build();
    repo.edit("crates/util/src/lib.rs");
    repo.affected().assert_mapped(&["util", "a"]);
}

#[test]
fn dependencies_of_a_dev_dependency_reach_the_tests() {
    let repo = chain().with(Crate::lib("c").dev_dep("b")).with(Crate::lib("d").dep("c")).build();
    repo.edit(A_LIB);
    repo.affected().assert_mapped(&["a", "b", "c"]);
}

#[test]
fn build_dependency_selects_its_users_and_their_dependents() {
    let a = Crate::lib("a").build_dep("codegen").build_script("assert_eq!(codegen::value(), 1);");
    let repo = chain_from(a).with(Crate::lib("codegen")).build();
    repo.replace("crates/codegen/src/lib.rs", "{ 1 }", "{ 2 }");
    repo.verify_broken();
    repo.affected().assert_mapped(&["codegen", "a", "b"]);
}

#[test]
fn proc_macro_selects_its_users_and_their_dependents() {
    let a = Crate::lib("a").dep("macros").code("pub const N: u32 = macros::same!(1);");
    let repo = chain_from(a).with(Crate::proc_macro("macros")).build();
    repo.replace("crates/macros/src/lib.rs", "{ input }", "{ drop(input); TokenStream::new() }");
    repo.verify_broken();
    repo.affected().assert_mapped(&["macros", "a", "b"]);
}

fn edge_spreads(dep: Dep) {
    let repo = chain_from(Crate::lib("a").dep(dep)).with(Crate::lib("low-level")).build();
    repo.edit("crates/low-level/src/lib.rs");
    repo.affected().assert_mapped(&["low-level", "a", "b"]);
}

table!(edge_spreads {
    optional_edge: Dep::path("low-level").optional();
    renamed_edge: Dep::path("low-level").renamed("alias");
    edge_renamed_to_another_members_name: Dep::path("low-level").renamed("other");
    platform_edge: Dep::path("low-level").platform("cfg(unix)");
    foreign_platform_edge: Dep::path("low-level").platform("cfg(windows)");
    platform_build_edge: Dep::path("low-level").build().platform("cfg(unix)");
});

#[test]
fn platform_dev_edge_does_not_spread() {
    let a = Crate::lib("a").dev_dep(Dep::path("util").platform("cfg(unix)"));
    let repo = chain_from(a).with(Crate::lib("util")).build();
    repo.edit("crates/util/src/lib.rs");
    repo.affected().assert_mapped(&["util", "a"]);
}

#[test]
fn edge_that_is_both_dev_and_normal_spreads() {
    let a = Crate::lib("a").dev_dep("util").dep("util");
    let repo = chain_from(a).with(Crate::lib("util")).build();
    repo.edit("crates/util/src/lib.rs");
    repo.affected().assert_mapped(&["util", "a", "b"]);
}

#[test]
fn edge_inherited_from_the_workspace_spreads() {
    let repo = chain()
        .with(Crate::lib("b").dep(Dep::inherited("a")))
        .manifest("[workspace.dependencies]\na = { path = \"crates/a\" }")
        .build();
    repo.edit(A_LIB);
    repo.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn path_crates_that_are_not_members_reach_their_users() {
    let repo = chain_from(Crate::lib("a").dep("outer"))
        .with(Crate::lib("outer").at("vendor/outer").excluded().dep("inner"))
        .with(Crate::lib("inner").at("vendor/inner").excluded())
        .build();
    for source in ["vendor/outer/src/lib.rs", "vendor/inner/src/lib.rs"] {
        repo.edit(source);
        assert_eq!(repo.affected().assert_mapped(&["a", "b"]).total, 3);
        repo.discard_changes();
    }
}

#[test]
fn member_reaches_users_through_a_crate_that_is_not_a_member() {
    let repo = chain()
        .with(Crate::lib("bridge").at("vendor/bridge").excluded().dep("a"))
        .with(Crate::lib("far").dep("bridge"))
        .build();
    repo.edit(A_LIB);
    repo.affected().assert_mapped(&["a", "b", "far"]);
}

fn patched_leaf() -> Workspace {
    chain_from(Crate::lib("a").dep(Dep::registry("leaf", "1")))
        .published(Crate::lib("leaf"))
        .with(Crate::lib("leaf").at("patches/leaf").excluded())
}

const PATCH: &str = "[patch.crates-io]\nleaf = { path = \"patches/leaf\" }";

#[test]
fn patched_path_crate_selects_its_users() {
    let repo = patched_leaf().manifest(PATCH).build();
    repo.edit("patches/leaf/src/lib.rs");
    repo.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn crate_patched_in_cargo_config_selects_its_users() {
    let repo = patched_leaf().file(".cargo/config.toml", PATCH).build();
    repo.edit("patches/leaf/src/lib.rs");
    repo.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn adding_a_patch_selects_its_users() {
    let repo = patched_leaf().build();
    repo.append("Cargo.toml", PATCH);
    repo.update_lockfile("--workspace");
    repo.affected().assert_includes(&["a", "b"]);
}

#[test]
fn patched_member_reaches_users_of_a_registry_crate_that_depends_on_it() {
    let repo = chain()
        .published(Crate::lib("a"))
        .published(Crate::lib("plugin").dep(Dep::registry("a", "1")).code("pub use a::value as a;"))
        .with(
            Crate::lib("far").dep(Dep::registry("plugin", "1")).test("assert_eq!(plugin::a(), 1);"),
        )
        .manifest("[patch.crates-io]\na = { path = \"crates/a\" }")
        .build();
    repo.replace(A_LIB, "{ 1 }", "{ 2 }");
    repo.verify_broken();
    repo.affected().assert_mapped(&["a", "b", "far"]);
}

#[test]
fn registry_crate_with_a_members_name_is_not_that_member() {
    let repo = chain()
        .published(Crate::lib("a").version("2.0.0"))
        .with(Crate::lib("far").dep(Dep::registry("a", "2")))
        .build();
    repo.edit(A_LIB);
    repo.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn crates_that_dev_depend_on_each_other_have_stable_digests() {
    let repo = Workspace::new()
        .with(Crate::lib("a").dev_dep("b"))
        .with(Crate::lib("b").dev_dep("a"))
        .with(Crate::lib("other"))
        .build();
    repo.commit();
    repo.affected().assert_mapped(&[]);
    repo.edit(A_LIB);
    let first = repo.affected();
    first.assert_mapped(&["a", "b"]);
    repo.clear_cache();
    assert_eq!(repo.affected().affected, first.affected);
}

#[test]
fn dev_dependency_on_a_dependent_or_on_itself_terminates() {
    let repo = chain_from(Crate::lib("a").dev_dep("b"))
        .with(Crate::lib("other").manifest("[dev-dependencies]\nother = { path = \".\" }"))
        .build();
    repo.edit(B_LIB);
    repo.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn default_members_do_not_limit_the_targets() {
    let repo = chain().manifest("default-members = [\"crates/other\"]").build();
    repo.edit(A_LIB);
    repo.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn generated_workspace_agrees_with_cargo_tree() {
    let repo = synthetic_workspace(120, 1).build();
    repo.edit("crates/c0040/src/lib.rs");
    let tree = repo.cargo("tree --workspace --invert c0040 --prefix none");
    let lines = tree.assert_success().lines();
    let users: Vec<_> = lines.iter().filter_map(|line| line.split_whitespace().next()).collect();
    let selection = repo.affected();
    selection.assert_mapped(&users);
    assert!((2..120).contains(&selection.affected.len()), "{selection}");
}

#[test]
fn artifact_dependency_brings_in_the_binaries_that_it_takes() {
    let tool = |name: &str| {
        let main = "fn main() { print!(\"{}\", include_str!(\"../../other/text\")); }";
        Crate::lib(name).file("src/main.rs", main)
    };
    let mut workspace = Workspace::new()
        .with(tool("tool"))
        .with(tool("outsider").excluded())
        .with(Crate::lib("plugin").manifest("[lib]\ncrate-type = ['cdylib']"))
        .with(Crate::lib("other").file("text", ""))
        .with(Crate::lib("plain").dep("tool"))
        .with(Crate::lib("above-dev").dep("dev"))
        .with(Crate::lib("above-build").dep("build-user"));
    let users = [
        ("normal", "dependencies", "tool = { path = '../tool', artifact = 'bin', lib = true }"),
        ("dev", "dev-dependencies", "tool.workspace = true"),
        (
            "build-user",
            "build-dependencies",
            "renamed = { package = 'tool', path = '../tool', artifact = ['bin:tool'], target = 'target' }",
        ),
        ("loader", "dependencies", "plugin = { path = '../plugin', artifact = 'cdylib' }"),
        ("far", "dependencies", "outsider = { path = '../outsider', artifact = 'bin' }"),
    ];
    for (name, ..) in users {
        workspace = workspace.with(Crate::lib(name));
    }
    // Stable Cargo takes these manifests only when it is unlocked.
    let repo = workspace.build().with_env("RUSTC_BOOTSTRAP", "1");
    repo.append(
        "Cargo.toml",
        "[workspace.dependencies]\ntool = { path = 'crates/tool', artifact = 'bin' }",
    );
    for (name, table, line) in users {
        repo.append(&format!("crates/{name}/Cargo.toml"), &format!("[{table}]\n{line}"));
    }
    repo.update_lockfile("--workspace -Zbindeps");
    repo.commit_to_base();
    let assert_selects = |path: &str, expected: &[&str]| {
        repo.append(path, "// changed");
        repo.affected_with("--base main -- -Zbindeps").assert_mapped(expected);
        repo.discard_changes();
    };
    let of_tool = ["tool", "normal", "dev", "build-user", "above-build"];
    assert_selects("crates/tool/src/main.rs", &of_tool);
    assert_selects("crates/plugin/src/lib.rs", &["plugin", "loader"]);
    assert_selects("crates/outsider/src/main.rs", &["far"]);
    assert_selects("crates/other/text", &[&of_tool[..], &["far", "other"]].concat());
}
