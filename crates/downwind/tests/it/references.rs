//! Files that a crate reads from outside its own sources.

use downwind_testkit::{Crate, Repo, Workspace};

use crate::fixtures::{A_LIB, OTHER_LIB, chain, chain_from};

const MODULE: &str = "pub const N: u32 = 1;\n";
const CHECK_MODULE: &str = "#[test]\nfn is_one() { assert_eq!(part::N, 1); }";

/// Builds the workspace, and changes the 1 in `path` to a 2.
fn broken_at(workspace: Workspace, path: &str) -> Repo {
    let repo = workspace.build();
    repo.replace(path, "1", "2");
    repo.verify_broken();
    repo
}

/// `a`, which has a dependent, and `other` are bystanders unless they own the file.
fn read_by(reader: Crate, path: &str, content: &str) -> Repo {
    broken_at(chain().with(reader).file(path, content), path)
}

fn including(argument: &str) -> Crate {
    Crate::lib("reader")
        .code(&format!("pub const TEXT: &str = include_str!({argument});"))
        .test(r#"assert_eq!(reader::TEXT, "1");"#)
}

fn opening(path: &str) -> Crate {
    Crate::lib("reader").test(&format!(r#"assert_eq!(std::fs::read({path:?}).unwrap(), b"1");"#))
}

fn with_module(declaration: &str) -> Crate {
    Crate::lib("reader").code(declaration).code(CHECK_MODULE)
}

#[test]
fn included_file_outside_every_crate_selects_its_reader() {
    read_by(including(r#""../../../shared/x.txt""#), "shared/x.txt", "1")
        .affected()
        .assert_mapped(&["reader"])
        .assert_input_changed("reader", "shared/x.txt", &[]);
}

#[test]
fn included_file_named_from_the_manifest_folder_selects_its_reader() {
    let reader = including(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/x.txt")"#);
    read_by(reader, "shared/x.txt", "1").affected().assert_mapped(&["reader"]);
}

#[test]
fn included_file_inside_another_crate_selects_its_reader() {
    read_by(including(r#""../../other/x.txt""#), "crates/other/x.txt", "1")
        .affected()
        .assert_mapped_allowing(&["reader"], &["other"]);
}

#[test]
fn path_module_outside_every_crate_selects_its_reader() {
    let reader = with_module("#[path = \"../../../shared/part.rs\"]\nmod part;");
    read_by(reader, "shared/part.rs", MODULE).affected().assert_mapped(&["reader"]);
}

#[test]
fn path_module_that_is_also_a_module_of_another_crate_selects_its_reader() {
    let workspace = chain()
        .with(with_module("#[path = \"../../other/src/part.rs\"]\nmod part;"))
        .with(Crate::lib("other").code("pub mod part;").file("src/part.rs", MODULE));
    broken_at(workspace, "crates/other/src/part.rs").affected().assert_mapped(&["reader", "other"]);
}

#[test]
fn shared_folder_that_a_build_script_lists_selects_its_reader() {
    let a = Crate::lib("a").build_script(
        r#"for entry in std::fs::read_dir("../../proto").unwrap() {
            assert_eq!(std::fs::read(entry.unwrap().path()).unwrap(), b"1");
        }"#,
    );
    let repo = broken_at(chain_from(a).file("proto/x.proto", "1"), "proto/x.proto");
    repo.affected().assert_mapped(&["a", "b"]).assert_input_changed("b", "proto/x.proto", &["a"]);
    repo.discard_changes();
    repo.write("proto/added.proto", "2");
    repo.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn run_time_fixture_outside_every_crate_selects_its_reader() {
    read_by(opening("../../fixtures/x.txt"), "fixtures/x.txt", "1")
        .affected()
        .assert_mapped(&["reader"]);
}

#[test]
fn run_time_fixture_in_another_crate_selects_its_reader() {
    read_by(opening("../other/tests/x.txt"), "crates/other/tests/x.txt", "1")
        .affected()
        .assert_mapped_allowing(&["reader"], &["other"]);
}

#[test]
fn run_time_fixture_of_its_own_selects_its_reader() {
    read_by(opening("tests/x.txt"), "crates/reader/tests/x.txt", "1")
        .affected()
        .assert_mapped(&["reader"]);
}

fn linked_to(target: &str) -> Workspace {
    chain().with(with_module("mod part;")).symlink("crates/reader/src/part.rs", target)
}

#[test]
fn symlink_target_outside_every_crate_selects_its_reader() {
    let workspace = linked_to("../../../shared/part.rs").file("shared/part.rs", MODULE);
    broken_at(workspace, "shared/part.rs").affected().assert_mapped(&["reader"]);
}

#[test]
fn symlink_target_in_another_crate_selects_its_reader() {
    let path = "crates/other/src/part.rs";
    broken_at(linked_to("../../other/src/part.rs").file(path, MODULE), path)
        .affected()
        .assert_mapped_allowing(&["reader"], &["other"]);
}

#[test]
fn chain_of_symlinks_is_followed_and_each_link_is_an_input() {
    let workspace = linked_to("../../../links/part.rs")
        .symlink("links/part.rs", "../shared/part.rs")
        .file("shared/part.rs", MODULE)
        .file("shared/second.rs", "pub const N: u32 = 2;\n");
    let repo = broken_at(workspace, "shared/part.rs");
    repo.affected().assert_mapped(&["reader"]);
    repo.discard_changes();
    repo.remove("links/part.rs");
    repo.symlink("links/part.rs", "../shared/second.rs");
    repo.affected().assert_mapped(&["reader"]);
}

#[test]
fn symlinked_source_folder_is_followed() {
    let workspace = chain()
        .with(with_module("mod part;"))
        .symlink("crates/reader/src/part", "../../../shared")
        .file("shared/mod.rs", "mod inner;\npub use inner::N;\n")
        .file("shared/inner.rs", MODULE);
    broken_at(workspace, "shared/inner.rs").affected().assert_mapped(&["reader"]);
}

#[test]
fn symlinked_fixture_folder_is_followed() {
    let workspace = chain()
        .with(opening("tests/data/x.txt"))
        .symlink("crates/reader/tests/data", "../../../shared")
        .file("shared/x.txt", "1");
    broken_at(workspace, "shared/x.txt").affected().assert_mapped(&["reader"]);
}

#[test]
fn reference_through_a_symlinked_folder_is_followed() {
    let workspace = chain()
        .with(including(r#""../../../current/x.txt""#))
        .symlink("current", "versions/one")
        .file("versions/one/x.txt", "1");
    broken_at(workspace, "versions/one/x.txt").affected().assert_mapped(&["reader"]);
}

#[test]
fn looping_and_dangling_symlinks_do_no_harm() {
    let repo = chain()
        .symlink("crates/a/src/ping", "pong")
        .symlink("crates/a/src/pong", "ping")
        .symlink("crates/a/src/dangling", "nowhere")
        .build();
    repo.edit(A_LIB);
    repo.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn readme_included_as_crate_docs_selects_its_reader() {
    let reader = Crate::empty("reader").code(r#"#![doc = include_str!("../../../README.md")]"#);
    read_by(reader, "README.md", "```\nassert_eq!(1, 3 - 2);\n```\n")
        .affected()
        .assert_mapped(&["reader"]);
}

#[test]
fn readme_included_through_the_manifests_readme_key() {
    let reader = Crate::empty("reader")
        .manifest("readme = '../../README.md'")
        .code(r#"#![doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]"#);
    read_by(reader, "README.md", "```\nassert_eq!(1, 3 - 2);\n```\n")
        .affected()
        .assert_mapped(&["reader"]);
}

/// Macros that take a path from the caller's manifest folder, and reject any content but 1.
fn file_macros() -> Crate {
    Crate::proc_macro("macros").code(
        r#"fn check(input: TokenStream) {
            let input = input.to_string();
            let folder = std::env::var("CARGO_MANIFEST_DIR").unwrap();
            let mut path = std::path::PathBuf::from(folder);
            path.push(input.split('"').nth(1).unwrap());
            if path.is_dir() {
                path = path.read_dir().unwrap().next().unwrap().unwrap().path();
            }
            assert_eq!(std::fs::read(path).unwrap(), b"1");
        }
        #[proc_macro]
        pub fn bind(input: TokenStream) -> TokenStream { check(input); TokenStream::new() }
        #[proc_macro_attribute]
        pub fn schema(input: TokenStream, item: TokenStream) -> TokenStream { check(input); item }"#,
    )
}

fn assert_macro_use_reads_the_file(code: &str) {
    let path = "crates/other/wit/x.wit";
    let a = Crate::lib("a").dep("macros").code(code);
    broken_at(chain_from(a).with(file_macros()).file(path, "1"), path)
        .affected()
        .assert_mapped_allowing(&["a", "b"], &["other"]);
}

#[test]
fn macro_argument_names_a_file_in_another_crate() {
    assert_macro_use_reads_the_file(r#"macros::bind!("../other/wit/x.wit");"#);
}

#[test]
fn attribute_argument_names_a_file_in_another_crate() {
    assert_macro_use_reads_the_file("#[macros::schema(path = \"../other/wit/x.wit\")]\nstruct S;");
}

#[test]
fn macro_argument_names_a_folder_in_another_crate() {
    assert_macro_use_reads_the_file(r#"macros::bind!({ path: "../other/wit", async: true });"#);
}

#[test]
fn deleting_a_named_file_selects_the_reader() {
    let repo = read_by(opening("../../fixtures/x.txt"), "fixtures/x.txt", "1");
    repo.remove("fixtures");
    repo.affected().assert_mapped(&["reader"]);
}

#[test]
fn creating_a_named_file_selects_the_reader() {
    let a = Crate::lib("a").test(r#"assert!(std::fs::read("../other/x.txt").is_err());"#);
    let repo = chain_from(a).build();
    repo.write("crates/other/x.txt", "1");
    repo.verify_broken();
    repo.affected().assert_mapped_allowing(&["a"], &["other"]);
}

#[test]
fn deleting_a_file_together_with_its_reference_does_not_broaden() {
    let workspace = chain().with(opening("../../fixtures/x.txt")).file("fixtures/x.txt", "1");
    let repo = workspace.build();
    repo.remove("fixtures");
    repo.remove("crates/reader/tests");
    repo.affected().assert_mapped(&["reader"]);
}

#[test]
fn path_in_a_comment_is_no_reference() {
    let comments = "// include_str!(\"../../other/src/lib.rs\")\n\
                    /* #[path = \"../../other/src/lib.rs\"] /* nested */ mod x; */";
    let repo = chain_from(Crate::lib("a").code(comments)).build();
    repo.edit(OTHER_LIB);
    repo.affected().assert_mapped(&["other"]);
}

#[test]
fn source_that_does_not_lex_still_selects_its_crate() {
    let repo = chain().build();
    repo.write(A_LIB, b"pub fn f( { \"unterminated \xff\xfe");
    repo.affected().assert_includes(&["a", "b"]);
}

#[test]
fn why_shows_the_file_the_chain_and_the_line_of_the_reference() {
    let schema =
        Crate::lib("schema").code(r#"pub const X: &str = include_str!("../../../x.txt");"#);
    let repo = Workspace::new()
        .with(schema)
        .with(Crate::lib("middle").dep("schema"))
        .with(Crate::lib("api").dep("middle"))
        .file("x.txt", "1\n")
        .build();
    repo.edit("x.txt");
    repo.why("api")
        .assert_stdout_has("x.txt")
        .assert_stdout_has("middle")
        .assert_stdout_has("crates/schema/src/lib.rs:2");
}

#[test]
fn ignored_file_that_a_source_names_is_said_to_be_uncovered() {
    let a = Crate::lib("a").test(r#"let _ = std::fs::read("../../.env");"#);
    let repo = chain_from(a).file(".gitignore", "/target\n.env\n").file(".env", "X=1\n").build();
    repo.edit(OTHER_LIB);
    let selection = repo.affected();
    selection.assert_mapped_allowing(&["other"], &["a"]);
    assert!(selection.notes.iter().any(|note| note.contains(".env")), "{selection}");
}
