//! The many ways to name one file. Each must be followed, and none may widen to the whole tree.
//!
//! In a row, `$DIR` is the folder of the file, from the workspace root. Every row is tried with
//! that folder outside every crate, and inside another crate.

use downwind_testkit::{Crate, Workspace};

use crate::fixtures::{OTHER_LIB, chain_from, table};

const IMPORTS: &str = "#[allow(unused_imports)]\nuse std::{env, fs, path::{Path, PathBuf}};";

/// Breaks the workspace by changing the 1 in `$DIR/file` to a 2.
fn assert_followed(workspace: impl Fn(&str) -> Workspace, file: &str, expected: &[&str]) {
    for (folder, owner) in [("shared", &[][..]), ("crates/owner/data", &["owner"])] {
        let repo = workspace(folder).with(Crate::lib("owner")).build();
        repo.replace(&format!("{folder}/{file}"), "1", "2");
        repo.verify_broken();
        repo.affected().assert_mapped_allowing(expected, owner);
        repo.discard_changes();
        repo.edit(OTHER_LIB);
        repo.affected().assert_mapped(&["other"]);
    }
}

/// `a` is made from `code`, and reads `$DIR/x.txt`.
fn assert_text_followed(code: &str, a: impl Fn(&str) -> Crate, expected: &[&str]) {
    let workspace = |folder: &str| {
        chain_from(a(&code.replace("$DIR", folder))).file(&format!("{folder}/x.txt"), "1")
    };
    assert_followed(workspace, "x.txt", expected);
}

/// `expression` is the file's content, in library code.
fn included(expression: &str) {
    let a = |expression: &str| {
        Crate::lib("a")
            .code(&format!("pub fn content() -> String {{ ({expression}).to_string() }}"))
            .test(r#"assert_eq!(a::content(), "1");"#)
    };
    assert_text_followed(expression, a, &["a", "b"]);
}

table!(included {
    include_bytes: r#"include_bytes!("../../../$DIR/x.txt")[0] as char"#;
    include_code: r#"include!("../../../$DIR/x.txt")"#;
    include_raw_string: r##"include_str!(r#"../../../$DIR/x.txt"#)"##;
    include_with_escapes: r#"include_str!("..\x2f../../$DIR/\u{78}.txt")"#;
    include_with_a_continued_line: "include_str!(\"../../../\\\n    $DIR/x.txt\")";
    include_qualified: r#"::core::include_str!("../../../$DIR/x.txt")"#;
    include_in_braces: r#"include_str! { "../../../$DIR/x.txt" }"#;
    include_spread_over_lines: "include_str ! (\n// why\n\"../../../$DIR/x.txt\",\n)";
    include_with_detours: r#"include_str!("./../src/../../../$DIR//x.txt")"#;
    include_concatenated: r#"include_str!(concat!("../../", concat!("../$DIR", "/x"), ".txt"))"#;
    include_after_tricky_tokens:
        r##"{ let _: (char, &'static str) = ('"', r#"/*"#); include_str!("../../../$DIR/x.txt") }"##;
    include_through_a_local_macro: r#"{
        macro_rules! data { ($name:literal) => { include_str!(concat!("../../../$DIR/", $name)) } }
        data!("x.txt")
    }"#;
});

/// `declaration` declares the module `part`, whose `N` comes from `$DIR/file`.
fn module(declaration: &str, file: &str, part: &str) {
    let workspace = |folder: &str| {
        let a = Crate::lib("a")
            .code(&declaration.replace("$DIR", folder))
            .file("src/inline/mod.txt", "Makes the folder exist.")
            .test("assert_eq!(a::part::N, 1);");
        chain_from(a)
            .file(&format!("{folder}/part.rs"), part)
            .file(&format!("{folder}/{file}"), "pub const N: u32 = 1;\n")
    };
    assert_followed(workspace, file, &["a", "b"]);
}

const PART: &str = r#"#[path = "../../../$DIR/part.rs"] pub mod part;"#;

table!(module {
    path_raw_string: r#"#[path=r"../../../$DIR/x.rs"] pub mod part;"#, "x.rs", "";
    path_in_cfg_attr: r#"#[cfg_attr(unix, path = "../../../$DIR/x.rs")] pub mod part;"#, "x.rs", "";
    path_among_attributes:
        r#"#[path = "../../../$DIR/x.rs"] #[allow(unused)] /** Docs. */ pub mod part;"#, "x.rs", "";
    path_in_an_inline_module:
        r#"mod inline { #[path = "../../../../$DIR/x.rs"] pub mod part; } pub use inline::part;"#,
        "x.rs", "";
    path_on_an_inline_module:
        r#"#[path = "../../../$DIR"] pub mod part { mod x; pub use x::N; }"#, "x.rs", "";
    module_of_a_path_module: PART, "x.rs", "mod x; pub use x::N;";
    module_folder_of_a_path_module: PART, "x/mod.rs", "mod x; pub use x::N;";
    path_in_a_path_module: PART, "deep/y.rs", r#"#[path = "deep/y.rs"] mod x; pub use x::N;"#;
    include_in_a_path_module: PART, "x.in", r#"include!("x.in");"#;
    include_in_an_included_file:
        r#"pub mod part { include!("../../../$DIR/part.rs"); }"#, "x.in", r#"include!("x.in");"#;
});

fn reading(path: &str) -> String {
    format!("{IMPORTS}\nassert_eq!(fs::read({path}).unwrap(), b\"1\");")
}

/// `path` is an expression in an integration test.
fn opened(path: &str) {
    assert_text_followed(path, |path| Crate::lib("a").test(&reading(path)), &["a"]);
}

table!(opened {
    literal: r#""../../$DIR/x.txt""#;
    path_new: r#"Path::new("../../$DIR/x.txt")"#;
    concatenated: r#"concat!(env!("CARGO_MANIFEST_DIR"), "/../../$DIR/x.txt")"#;
    joined: r#"Path::new(env!("CARGO_MANIFEST_DIR")).join("../../$DIR/x.txt")"#;
    joined_step_by_step:
        r#"PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..").join("..").join("$DIR").join("x.txt")"#;
    joined_from_the_working_folder: r#"Path::new("..").join("..").join("$DIR/x.txt")"#;
    joined_to_current_dir: r#"env::current_dir().unwrap().join("../../$DIR/x.txt")"#;
    joined_to_the_run_time_variable:
        r#"PathBuf::from(env::var("CARGO_MANIFEST_DIR").unwrap()).join("../../$DIR/x.txt")"#;
    parents: r#"Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent().unwrap().parent().expect("a root").join("$DIR/x.txt")"#;
    ancestors: r#"Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join("$DIR/x.txt")"#;
    canonicalized: r#"Path::new("../..").canonicalize().unwrap().join("$DIR/x.txt")"#;
    formatted: r#"format!("{}/../../$DIR/x.txt", env!("CARGO_MANIFEST_DIR"))"#;
    formatted_from_a_binding:
        r#"{ let here = env!("CARGO_MANIFEST_DIR"); format!("{here}/../../$DIR/x.txt") }"#;
    formatted_with_an_unknown_name: r#"format!("../../$DIR/{}.txt", char::from(120))"#;
    constant: r#"{ const DATA: &str = "../../$DIR"; Path::new(DATA).join("x.txt") }"#;
    bindings: r#"{
        let here = Path::new(env!("CARGO_MANIFEST_DIR"));
        let root = here.parent().unwrap().parent().unwrap();
        root.join("$DIR").join("x.txt")
    }"#;
    popped_and_pushed: r#"{
        let mut path = PathBuf::from(env!("CARGO_MANIFEST_DIR"));
        path.pop();
        path.pop();
        path.push("$DIR");
        path.push("x.txt");
        path
    }"#;
    listed: r#"fs::read_dir("../../$DIR").unwrap().next().unwrap().unwrap().path()"#;
});

const LITERAL: &str = r#""../../$DIR/x.txt""#;

#[test]
fn opened_by_a_unit_test() {
    assert_text_followed(LITERAL, |path| Crate::lib("a").unit_test(&reading(path)), &["a"]);
}

#[test]
fn opened_by_a_doctest() {
    let a = |path: &str| Crate::lib("a").doctest(&reading(path).replace('\n', " "));
    assert_text_followed(LITERAL, a, &["a"]);
}

#[test]
fn included_by_a_test() {
    let body = r#"assert_eq!(include_str!("../../../$DIR/x.txt"), "1");"#;
    assert_text_followed(body, |body| Crate::lib("a").test(body), &["a"]);
}

#[test]
fn opened_by_a_build_script() {
    assert_text_followed(LITERAL, |path| Crate::lib("a").build_script(&reading(path)), &["a", "b"]);
}

#[test]
fn named_to_cargo_by_a_build_script() {
    // The file's name is otherwise hidden, as when another program does the reading.
    let script = r#"let line = "cargo:rerun-if-changed=../../$DIR/x.txt";
        println!("{line}");
        assert_eq!(std::fs::read(&line[23..]).unwrap(), b"1");"#;
    assert_text_followed(script, |body| Crate::lib("a").build_script(body), &["a", "b"]);
}

fn opened_by_a_helper(path: &str, helper_folder: &str) {
    let workspace = |folder: &str| {
        let check = reading(&path.replace("$DIR", folder));
        let helper = Crate::lib("helper").code(&format!("pub fn check() {{ {check} }}"));
        chain_from(Crate::lib("a").dev_dep("helper").test("helper::check();"))
            .with(helper.at(helper_folder))
            .file(&format!("{folder}/x.txt"), "1")
    };
    assert_followed(workspace, "x.txt", &["a", "helper"]);
}

table!(opened_by_a_helper {
    helper_in_a_dev_dependency:
        r#"Path::new(env!("CARGO_MANIFEST_DIR")).join("../$DIR/x.txt")"#, "helper";
    helper_that_relies_on_its_callers_working_folder: LITERAL, "crates/helper";
});
