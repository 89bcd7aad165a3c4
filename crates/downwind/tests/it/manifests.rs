//! Manifests are compared by meaning.

use downwind_testkit::{Crate, Dep};

use crate::fixtures::{A_LIB, A_MANIFEST, chain, chain_from, table};

#[test]
fn comment_in_a_member_manifest_selects_nothing() {
    let repo = chain().build();
    repo.append(A_MANIFEST, "# A comment.");
    repo.affected().assert_mapped(&[]);
}

#[test]
fn comment_in_the_root_manifest_selects_nothing() {
    let repo = chain().build();
    repo.append("Cargo.toml", "# A comment.");
    repo.affected().assert_mapped(&[]);
}

#[test]
fn respelled_manifest_selects_nothing() {
    let repo = chain().build();
    repo.write(
        "crates/b/Cargo.toml",
        "[dependencies.a]\r\npath = '../a'\r\n\r\n\
         [package]\r\nedition='2021'\r\nversion='1.0.0'\r\nname='b'\r\n",
    );
    repo.affected().assert_mapped(&[]);
}

fn member_manifest_change_spreads(old: &str, new: &str) {
    let repo = chain().build();
    repo.replace(A_MANIFEST, old, new);
    repo.update_lockfile("--workspace");
    repo.affected().assert_mapped(&["a", "b"]);
}

table!(member_manifest_change_spreads {
    edition_change: "2021", "2018";
    version_change: "1.0.0", "1.0.1";
    description_change_is_visible_to_code: "[package]", "[package]\ndescription = 'New'";
    lints_change: "[package]", "[lints.rust]\nmissing_docs = 'deny'\n[package]";
    new_default_feature: "[package]", "[features]\ndefault = ['x']\nx = []\n[package]";
    new_dependency: "[package]", "[dependencies]\nother = { path = '../other' }\n[package]";
});

#[test]
fn removed_dependency_selects_the_former_user() {
    let repo = chain().build();
    repo.replace("crates/b/Cargo.toml", "a = { path = \"../a\" }", "");
    repo.update_lockfile("--workspace");
    repo.affected().assert_mapped(&["b"]);
}

#[test]
fn workspace_dependency_bump_selects_its_users_and_their_dependents() {
    let repo = chain_from(Crate::lib("a").dep(Dep::inherited("leaf")))
        .with(Crate::lib("other").dep(Dep::inherited("steady")))
        .published(Crate::lib("leaf"))
        .published(Crate::lib("leaf").version("2.0.0"))
        .published(Crate::lib("steady"))
        .manifest("[workspace.dependencies]\nleaf = '1'\nsteady = '1'")
        .build();
    repo.replace("Cargo.toml", "leaf = '1'", "leaf = '2'");
    repo.update_lockfile("--workspace");
    repo.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn unused_workspace_dependency_selects_nothing() {
    let repo = chain().build();
    repo.append("Cargo.toml", "[workspace.dependencies]\nunused = '1'");
    repo.affected().assert_mapped(&[]);
}

#[test]
fn inherited_package_field_selects_its_heirs() {
    let repo = chain_from(Crate::lib("a").manifest("description.workspace = true"))
        .manifest("[workspace.package]\ndescription = 'Old'")
        .build();
    repo.replace("Cargo.toml", "Old", "New");
    repo.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn inherited_lints_select_their_heirs() {
    let repo = chain_from(Crate::lib("a").manifest("[lints]\nworkspace = true"))
        .manifest("[workspace.lints.rust]\nmissing_docs = 'allow'")
        .build();
    repo.replace("Cargo.toml", "allow", "deny");
    repo.verify_broken();
    repo.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn new_member_is_the_only_target_selected() {
    let repo = chain().build();
    for (path, content) in chain().with(Crate::lib("new").dep("a")).render() {
        repo.write(path, content);
    }
    repo.update_lockfile("--workspace");
    repo.affected().assert_mapped(&["new"]).assert_reason("new", "new-target");
}

#[test]
fn removed_member_is_not_listed() {
    let repo = chain().member_glob("crates/*").build();
    repo.remove("crates/b");
    repo.update_lockfile("--workspace");
    assert_eq!(repo.affected().assert_mapped(&[]).total, 2);
}

#[test]
fn moved_member_is_selected_with_its_dependents() {
    let repo = chain().member_glob("crates/*").build();
    repo.git("mv crates/a crates/moved");
    repo.replace("crates/b/Cargo.toml", "../a", "../moved");
    repo.affected().assert_mapped(&["a", "b"]);
}

fn unparsable_at_the_base(manifest: &str) {
    let repo = chain().build();
    let intact = repo.read(manifest);
    repo.append(manifest, "[broken");
    repo.commit_to_base();
    repo.write(manifest, intact);
    repo.affected().assert_unknown().assert_exactly(&["a", "b", "other"]);
    repo.downwind("affected --base main --strict").assert_code(3);
}

table!(unparsable_at_the_base {
    member_manifest_that_does_not_parse_at_the_base_is_unknown: A_MANIFEST;
    root_manifest_that_does_not_parse_at_the_base_is_unknown: "Cargo.toml";
});

#[test]
fn manifest_that_does_not_parse_at_the_head_exits_3_with_cargos_message() {
    let repo = chain().build();
    repo.edit(A_LIB);
    repo.append(A_MANIFEST, "[broken");
    for command in ["affected", "affected --format json", "test", "why a"] {
        let run = repo.downwind(format!("{command} --base main"));
        run.assert_code(3).assert_stderr_has("[broken").assert_stderr_has("Cargo.toml");
    }
}

#[test]
fn folder_with_no_manifest_among_the_members_is_an_error_though_the_workspace_is_remembered() {
    let repo = chain().member_glob("crates/*").build();
    repo.affected().assert_mapped(&[]);
    repo.write("crates/notes/README.md", "Notes\n");
    repo.downwind("affected --base main").assert_code(3).assert_stderr_has("crates/notes");
}
