//! Which crate a file belongs to, and whether it reaches that crate's dependents.

use downwind_testkit::{Crate, Repo, Workspace};

use crate::fixtures::{A_LIB, B_LIB, OTHER_LIB, chain, chain_from, table};

const MAIN: &str = "fn main() {}\n";

#[test]
fn source_moved_between_crates_selects_both() {
    let repo = Workspace::new()
        .with(Crate::lib("a").file("src/moved.rs", "pub fn moved() {}\n"))
        .with(Crate::lib("b"))
        .with(Crate::lib("other"))
        .build();
    repo.git("mv crates/a/src/moved.rs crates/b/src/moved.rs");
    repo.affected().assert_mapped(&["a", "b"]);
    repo.commit();
    repo.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn deleted_source_selects_the_owner() {
    let other = Crate::lib("other").code("mod part;").file("src/part.rs", "");
    let repo = chain().with(other).build();
    repo.remove("crates/other/src/part.rs");
    repo.verify_broken();
    repo.affected().assert_mapped(&["other"]);
}

#[test]
fn deleted_fixture_selects_the_owner() {
    let a = Crate::lib("a")
        .test(r#"std::fs::read("tests/fixtures/input.txt").unwrap();"#)
        .file("tests/fixtures/input.txt", "1");
    let repo = chain_from(a).build();
    repo.remove("crates/a/tests/fixtures/input.txt");
    repo.verify_broken();
    repo.affected().assert_mapped(&["a"]);
}

#[test]
fn nested_crate_is_apart_from_the_outer_one() {
    let repo = chain().with(Crate::lib("inner").at("crates/a/inner")).build();
    repo.edit("crates/a/inner/src/lib.rs");
    repo.affected().assert_mapped(&["inner"]);
    repo.discard_changes();
    repo.edit(A_LIB);
    repo.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn folder_whose_name_extends_another_is_apart() {
    let repo = chain().with(Crate::lib("a-extra")).build();
    repo.edit("crates/a-extra/src/lib.rs");
    repo.affected().assert_mapped(&["a-extra"]);
}

#[test]
fn new_untracked_test_selects_only_its_crate() {
    let repo = chain().build();
    repo.write("crates/a/tests/x.rs", "#[test]\nfn x() {}\n");
    repo.affected().assert_mapped(&["a"]);
}

fn stays_in_its_crate(path: &str, library_code: &str) {
    let repo = chain_from(Crate::lib("a").code(library_code).file(path, MAIN)).build();
    repo.edit(&format!("crates/a/{path}"));
    repo.affected().assert_mapped(&["a"]);
}

table!(stays_in_its_crate {
    integration_test_does_not_spread: "tests/it.rs", "";
    test_helper_does_not_spread: "tests/common/mod.rs", "";
    bench_does_not_spread: "benches/speed.rs", "";
    example_does_not_spread: "examples/demo.rs", "";
    test_data_does_not_spread: "testdata/input.txt", "";
    main_does_not_spread: "src/main.rs", "";
    extra_binary_does_not_spread: "src/bin/tool.rs", "";
    test_module_does_not_spread: "src/checks.rs", "#[cfg(test)]\nmod checks;";
    test_module_folder_does_not_spread: "src/checks/mod.rs", "#[cfg(test)]\nmod checks;";
});

fn reaches_dependents(path: &str, library_code: &str) {
    let repo = chain_from(Crate::lib("a").code(library_code).file(path, MAIN)).build();
    repo.edit(&format!("crates/a/{path}"));
    repo.affected().assert_mapped(&["a", "b"]);
}

table!(reaches_dependents {
    build_script_spreads: "build.rs", "";
    module_merely_named_tests_spreads: "src/tests.rs", "pub mod tests;";
    module_folder_merely_named_tests_spreads: "src/tests/mod.rs", "pub mod tests;";
    module_named_bin_spreads: "src/bin/mod.rs", "pub mod bin;";
    module_outside_tests_spreads: "src/real.rs", "#[cfg(not(test))]\nmod real;";
    module_for_tests_or_more_spreads: "src/both.rs", "#[cfg(any(test, unix))]\nmod both;";
    module_after_a_test_item_spreads: "src/real.rs", "#[cfg(test)]\nuse std::fs;\nmod real;";
    included_test_file_spreads: "tests/x.txt", r#"pub const X: &str = include_str!("../tests/x.txt");"#;
    included_example_spreads: "examples/demo.rs", "#[path = \"../examples/demo.rs\"]\nmod demo;";
    included_prose_spreads: "NOTES.md", r#"pub const X: &str = include_str!("../NOTES.md");"#;
});

#[test]
fn test_file_spreads_when_a_build_script_reruns_for_the_whole_package() {
    let repo = chain_from(Crate::lib("a").build_script("").test("")).build();
    repo.edit("crates/a/tests/it.rs");
    repo.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn test_file_does_not_spread_when_a_build_script_names_its_inputs() {
    let a = Crate::lib("a").build_script(r#"println!("cargo:rerun-if-changed=build.rs");"#);
    let repo = chain_from(a.test("")).build();
    repo.edit("crates/a/tests/it.rs");
    repo.affected().assert_mapped(&["a"]);
}

#[test]
fn library_outside_its_crate_brings_its_modules() {
    let repo = chain_from(Crate::empty("a").manifest("[lib]\npath = \"../../outside/lib.rs\""))
        .file("outside/lib.rs", "mod part;\n")
        .file("outside/part.rs", "")
        .build();
    for source in ["outside/lib.rs", "outside/part.rs"] {
        repo.edit(source);
        repo.affected().assert_mapped(&["a", "b"]);
        repo.discard_changes();
    }
}

fn target_outside_its_crate(manifest: &str, expected: &[&str]) {
    let repo = chain_from(Crate::lib("a").manifest(manifest)).file("outside/x.rs", MAIN).build();
    repo.edit("outside/x.rs");
    repo.affected().assert_mapped(expected);
}

table!(target_outside_its_crate {
    test_outside_its_crate: "[[test]]\nname = 'x'\npath = '../../outside/x.rs'", &["a"];
    binary_outside_its_crate: "[[bin]]\nname = 'x'\npath = '../../outside/x.rs'", &["a"];
    example_outside_its_crate: "[[example]]\nname = 'x'\npath = '../../outside/x.rs'", &["a"];
    build_script_outside_its_crate: "build = '../../outside/x.rs'", &["a", "b"];
});

fn with_root_package() -> Repo {
    let root = Crate::lib("root").at("").dep("a").test(r#"std::fs::read("data/x.txt").unwrap();"#);
    chain()
        .with(root)
        .file("data/x.txt", "1\n")
        .file("scripts/deploy.sh", "true\n")
        .file("docs/guide.md", "Guide\n")
        .build()
}

#[test]
fn root_package_owns_its_targets_folders_and_what_it_names() {
    let repo = with_root_package();
    for path in ["src/lib.rs", "tests/it.rs", "data/x.txt"] {
        repo.edit(path);
        repo.affected().assert_mapped(&["root"]);
        repo.discard_changes();
    }
}

#[test]
fn root_package_does_not_own_the_rest_of_the_tree() {
    let repo = with_root_package();
    repo.edit("docs/guide.md");
    repo.edit(OTHER_LIB);
    repo.affected().assert_mapped(&["other"]);
    repo.edit("scripts/deploy.sh");
    repo.affected().assert_broadened("unowned-file");
}

#[test]
fn root_package_may_keep_its_sources_beside_the_members() {
    let root = Crate::empty("root")
        .at("")
        .manifest("[[bin]]\nname = 'root'\npath = 'crates/core/main.rs'")
        .file("crates/core/main.rs", "mod flags;\nfn main() {}\n")
        .file("crates/core/flags.rs", "");
    let repo = chain().with(root).build();
    repo.edit("crates/core/flags.rs");
    repo.affected().assert_mapped(&["root"]);
    repo.discard_changes();
    repo.edit(B_LIB);
    repo.affected().assert_mapped(&["b"]);
}

#[test]
fn lone_package_with_no_workspace_table() {
    let repo = Workspace::new()
        .with(Crate::lib("solo").at(""))
        .file("Cargo.toml", "[package]\nname = 'solo'\nversion = '1.0.0'\nedition = '2021'\n")
        .file("README.md", "Solo\n")
        .build();
    repo.edit("README.md");
    repo.affected().assert_mapped(&[]);
    repo.edit("src/lib.rs");
    repo.affected().assert_mapped(&["solo"]);
}

fn is_inert(path: &str) {
    let repo = chain().file(path, "# text\n").build();
    repo.edit(path);
    repo.affected().assert_mapped(&[]);
}

table!(is_inert {
    prose_under_docs_selects_nothing: "docs/guide.md";
    readme_is_inert: "README.md";
    changelog_is_inert: "CHANGELOG.md";
    licence_is_inert: "LICENSE-MIT";
    issue_template_is_inert: ".github/ISSUE_TEMPLATE/bug.yml";
    pull_request_template_is_inert: ".github/pull_request_template.md";
    workflow_without_the_tool_is_inert: ".github/workflows/release.yml";
});

fn reference_overrides_inertness(path: &str) {
    let a = Crate::lib("a").test(&format!(r#"std::fs::read("../../{path}").unwrap();"#));
    let repo = chain_from(a).file(path, "# text\n").build();
    repo.edit(path);
    repo.affected().assert_mapped(&["a"]);
}

table!(reference_overrides_inertness {
    named_prose_is_an_input: "docs/guide.md";
    named_licence_is_an_input: "LICENSE-MIT";
    named_workflow_is_an_input: ".github/workflows/release.yml";
});

#[test]
fn unowned_file_broadens_and_gives_the_line_that_narrows() {
    let repo = chain().file("scripts/deploy.sh", "true\n").build();
    repo.edit("scripts/deploy.sh");
    let selection = repo.affected();
    let cause = selection.assert_broadened("unowned-file").invalidator("unowned-file");
    assert_eq!(cause.path.as_deref(), Some("scripts/deploy.sh"));
    let hint = cause.hint.as_deref().unwrap_or_default();
    assert!(hint.contains("inert") && hint.contains("scripts/"), "{selection}");
    repo.downwind("affected --base main").assert_stderr_has("inert");
}

#[test]
fn unowned_file_broadens_when_added_or_deleted() {
    let repo = chain().file("old.cfg", "1\n").build();
    repo.remove("old.cfg");
    repo.affected().assert_broadened("unowned-file");
    repo.discard_changes();
    repo.write("new.cfg", "1\n");
    repo.affected().assert_broadened("unowned-file");
}
