//! Paths that pass through other functions, files, crates or languages on their way out of a crate.
//!
//! The file that is read always belongs to the crate `owner`, so that nothing broadens to hide a
//! miss. The code is only scanned, never compiled.

mod nested_cargo;
mod other_languages;

use downwind_testkit::{Crate, Repo, Workspace};

use crate::fixtures::{OTHER_LIB, chain_from, table};

const DATA: &str = "crates/owner/data/x.txt";

fn expand(code: &str) -> String {
    code.replace("$HERE", r#"env!("CARGO_MANIFEST_DIR")"#)
}

fn around(a: Crate) -> Workspace {
    chain_from(a).with(Crate::lib("owner").file("data/x.txt", "1\n")).unverified()
}

fn assert_reaches(repo: &Repo, edited: &str, expected: &[&str]) {
    repo.append(edited, "\n");
    repo.affected().assert_mapped_allowing(expected, &["owner", "helper"]);
    repo.discard_changes();
}

/// A test of `a` with this body reads `DATA`, and nothing in `other`.
fn named_by_a_test(body: &str) {
    let repo = around(Crate::lib("a").test(&expand(body))).build();
    assert_reaches(&repo, DATA, &["a"]);
    assert_reaches(&repo, OTHER_LIB, &["other"]);
}

table!(named_by_a_test {
    tail_given_to_a_macro: r#"macro_rules! data { ($tail:literal) => { concat!($HERE, $tail) } }
        fs::read(data!("/../owner/data/x.txt"));"#;
    tail_added_to_a_parameter:
        r#"fn load(here: &str) { fs::read(here.to_owned() + "/../owner/data/x.txt"); }"#;
    tail_in_a_command_line: r#"sh(format!("cat {}/../owner/data/x.txt", $HERE));"#;
    tail_in_a_url: r#"open(format!("file://{}/../owner/data/x.txt", $HERE));"#;
    pushed_on_an_empty_path:
        r#"let mut path = PathBuf::new(); path.push(".."); path.push("owner"); walk(path);"#;
    name_of_a_sibling_folder: r#"fs::read(self.root.with_file_name("owner").join("data/x.txt"));"#;
    put_into_a_template: r#"fs::read("$DATA/x.txt".replace("$DATA", "../owner/data"));"#;
    only_seen_to_exist: r#"assert!(Path::new("../owner/data/x.txt").canonicalize().is_ok());"#;
    in_a_command_line_from_the_root: r#"shell.args(["-c", "cd $TOP && cat crates/owner/data/x.txt"]);"#;
});

#[test]
fn shadowed_variable_loses_its_old_value() {
    named_by_a_test(
        r#"let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let folder = here();
        fs::read(folder.join("../owner/data/x.txt"));"#,
    );
}

/// A test of `a` with this body may read any file.
fn left_by_a_test(body: &str) {
    let repo = around(Crate::lib("a").test(&expand(body))).build();
    assert_reaches(&repo, DATA, &["a"]);
}

table!(left_by_a_test {
    wrapper_of_env_var: r#"walk(PathBuf::from(getenv("CARGO_MANIFEST_DIR")).parent().unwrap());"#;
    workspace_variable_of_a_tool: r#"walk(env::var("INSTA_WORKSPACE_ROOT").unwrap());"#;
    variable_set_by_a_build_script: r#"fs::read(concat!(env!("HERE"), "/../owner/data/x.txt"));"#;
    dots_given_to_the_library: r#"a::lint_dir("../..");"#;
    dots_in_a_shared_constant: r#"pub const REPO_ROOT: &str = "../..";"#;
    dots_in_a_field: r#"a::lint(Options { root: "../..".into() });"#;
    run_time_folder_handed_to_a_function_that_goes_up: r#"fn up(folder: &Path) { walk(folder.parent()); }
        up(Path::new(&env::var("CARGO_MANIFEST_DIR").unwrap()));"#;
    working_folder_handed_to_a_function_that_goes_up:
        "fn up(folder: &Path) { walk(folder.parent()); } up(&env::current_dir().unwrap());";
    parent_of_a_variables_default:
        r#"let here = option_env!("START").unwrap_or($HERE); walk(Path::new(here).parent());"#;
    cargo_metadata: r#"Command::new(env!("CARGO")).args(["metadata", "--no-deps"]).output();"#;
    cargo_fmt_in_a_shell: r#"cmd!(sh, "cargo fmt --all --check").run();"#;
    conditional_step_into_a_sibling: r#"let mut folder = PathBuf::from($HERE);
        if moved { folder.push("../owner"); }
        walk(folder.join("data"));"#;
    sliced_folder_name: "let here = $HERE; walk(&here[..here.len() - 2]);";
    parent_as_a_component: "walk(Path::new($HERE).join(Component::ParentDir));";
    root_from_a_git_command_line: r#"walk(cmd!(sh, "git rev-parse --show-toplevel").read());"#;
    glob_with_a_set_of_characters: r#"glob("../owner/data/[xy].txt");"#;
    parent_of_an_unknown_part: r#"keep($HERE); walk(Path::new(".").join(given).join("../x"));"#;
    sibling_of_a_field: "let it = Env { root: $HERE.into() }; walk(it.root.with_file_name(name));";
    sibling_of_a_parameter: "fn beside(mut path: PathBuf) { path.set_file_name(name); } beside($HERE.into());";
    parent_as_a_function: "walk(Path::parent(Path::new($HERE)));";
    file_in_any_sibling: r#"a::parse(&format!("../{name}/data/x.txt"));"#;
    glob_over_siblings: r#"for_files!("../*/data/x.txt");"#;
    dots_in_a_constant_of_any_name: r#"pub const PROJECT: &str = "../..";"#;
    dots_that_end_a_flag: r#"compiler.arg("-I..");"#;
    glob_in_a_command_line: r#"shell.args(["-c", "cat ../*/data/x.txt"]);"#;
    dots_pushed_in_a_loop: r#"let mut path = PathBuf::from($HERE);
        for step in ["..", "..", name] { path.push(step); } a::check(path);"#;
});

#[test]
fn dots_that_are_only_text_do_not_widen() {
    let repo = around(Crate::lib("a").test(r#"assert_eq!(a::normalize("../.."), 2);"#)).build();
    assert_reaches(&repo, DATA, &[]);
}

fn with_helper(code: &str, a: Crate) -> Workspace {
    around(a).with(Crate::lib("helper").code(&expand(code)))
}

fn left_through_a_helper(code: &str, body: &str) {
    let repo = with_helper(code, Crate::lib("a").dev_dep("helper").test(&expand(body))).build();
    assert_reaches(&repo, DATA, &["a"]);
}

const SEARCH: &str = r#"pub fn root() -> PathBuf {
    let mut folder = env::current_dir().unwrap();
    while !folder.join("Cargo.lock").exists() { folder.pop(); }
    folder
}"#;

table!(left_through_a_helper {
    helper_searches_upward: SEARCH, "walk(helper::root());";
    helper_returns_dots: r#"pub fn top() -> PathBuf { PathBuf::from("../..") }"#, "walk(helper::top());";
    test_goes_up_from_the_helpers_folder:
        "pub fn here() -> PathBuf { $HERE.into() }", "walk(helper::here().parent());";
    helper_goes_up_from_the_tests_folder:
        "pub fn up(folder: &Path) { walk(folder.parent()); }", "helper::up($HERE.as_ref());";
});

#[test]
fn upward_search_in_shipped_code_does_not_widen() {
    let repo = with_helper(SEARCH, Crate::lib("a").dep("helper")).build();
    assert_reaches(&repo, DATA, &[]);
}

#[test]
fn command_in_a_helper_is_the_workspaces_binary() {
    let code = r#"pub fn run() { Command::new("cli"); }"#;
    let repo = with_helper(code, Crate::lib("a").dev_dep("helper")).with(Crate::bin("cli")).build();
    assert_reaches(&repo, "crates/cli/src/main.rs", &["a", "cli"]);
}

fn test_that_reads_its_manifest_sees_every_byte(body: &str) {
    assert_reaches(&around(Crate::lib("a").test(body)).build(), "crates/a/Cargo.toml", &["a"]);
}

table!(test_that_reads_its_manifest_sees_every_byte {
    manifest_opened: r#"fs::read_to_string("Cargo.toml");"#;
    manifest_given_to_a_helper: r#"load("Cargo.toml");"#;
    manifest_in_a_listing: r#"fs::read_dir(".");"#;
});

#[test]
fn readme_that_a_build_script_names_reaches_dependents() {
    let script = r#"println!("cargo:rerun-if-env-changed=X"); render(Path::new("README.md"));"#;
    let repo = around(Crate::lib("a").build_script(script).file("README.md", "A\n")).build();
    assert_reaches(&repo, "crates/a/README.md", &["a", "b"]);
}

#[test]
fn template_of_a_root_package_is_no_mere_prose() {
    let root = Crate::lib("root").at("").code(r#"#[template(path = "mail.md")] struct Mail;"#);
    let repo = around(Crate::lib("a")).with(root).file("templates/mail.md", "Hello\n").build();
    assert_reaches(&repo, "templates/mail.md", &["root"]);
}

/// `a` brings in a file under `shared/`, which names `DATA`.
fn named_by_a_named_file(a: Crate, file: &str, expected: &[&str]) {
    let content = "```\ninclude_str!(\"../crates/owner/data/x.txt\");\n```\n";
    assert_reaches(&around(a).file(&format!("shared/{file}"), content).build(), DATA, expected);
}

fn library(code: &str) -> Crate {
    Crate::lib("a").code(&expand(code))
}

table!(named_by_a_named_file {
    computed_include: library(r#"include!(concat!($HERE, "/../../shared/x.in"));"#), "x.in", &["a", "b"];
    folder_of_modules: library(r#"automod::dir!("../../shared");"#), "x.rs", &["a", "b"];
    module_from_a_macro: library(r#"module_at!("../../../shared/x.rs");"#), "x.rs", &["a", "b"];
    doctests_from_a_macro: library(r#"#[cfg(doctest)] doctest!("../../../shared/x.md");"#), "x.md", &["a"];
    compile_tests: Crate::lib("a").test(r#"cases.pass("../../shared/*.rs");"#), "x.rs", &["a"];
    shared_c_source:
        Crate::lib("a").build_script(r#"build.file("../../shared/x.c");"#), "x.c", &["a", "b"];
    doctests_under_a_computed_name:
        library(r#"macro_rules! page { ($f:literal) => { include_str!(concat!("../../../shared/", $f)) } }"#), "x.md", &["a"];
});

#[test]
fn path_popped_by_another_function() {
    let a = Crate::lib("a").file(
        "tests/up.rs",
        &expand(
            "fn up(folder: &mut PathBuf) { folder.pop(); }
        fn test() { let mut folder = PathBuf::from($HERE); up(&mut folder); walk(folder); }",
        ),
    );
    assert_reaches(&around(a).build(), DATA, &["a"]);
}

#[test]
fn glob_of_a_root_packages_prose() {
    let root = Crate::lib("root").at("").test(r#"cases.case("*.md");"#);
    let repo = around(Crate::lib("a")).with(root).file("README.md", "Hello\n").build();
    assert_reaches(&repo, "README.md", &["root"]);
}

#[test]
fn default_migrations_of_a_root_package_that_a_member_names_too() {
    let root = Crate::lib("root").at("").code("static ALL: Migrator = sqlx::migrate!();");
    let a = library(r#"static ALL: Migrator = sqlx::migrate!("../../migrations");"#);
    let repo = around(a).with(root).file("migrations/1.sql", "select 1;\n").build();
    assert_reaches(&repo, "migrations/1.sql", &["a", "b", "root"]);
}

/// A test of `a` hands the path of another file in `DATA`'s folder to `check`.
fn found_beside_a_named_file(check: &str, reaches_all: bool) {
    let body = format!(r#"fn check(input: &str) {{ {check}; }} check("../owner/data/x.sql");"#);
    let workspace = around(Crate::lib("a").test(&body)).file("crates/owner/data/x.sql", "");
    let repo = workspace.file("crates/owner/data/y.txt", "").build();
    assert_reaches(&repo, DATA, &["a"]);
    assert_reaches(&repo, "crates/owner/data/y.txt", if reaches_all { &["a"] } else { &[] });
    assert_reaches(&repo, OTHER_LIB, &["other"]);
}

table!(found_beside_a_named_file {
    by_another_extension: r#"Path::new(input).with_extension("txt")"#, false;
    by_a_replaced_ending: r#"input.replace(".sql", ".txt")"#, false;
    by_its_folder: r#"Path::new(input).parent().unwrap().join(name)"#, true;
});

#[test]
fn a_namesake_does_not_count_where_no_ending_changes() {
    let a = Crate::lib("a").test(r#"check("../owner/data/x.sql");"#);
    assert_reaches(&around(a).file("crates/owner/data/x.sql", "").build(), DATA, &[]);
}

#[test]
fn doctest_in_a_readme_starts_at_the_source_that_includes_it() {
    let readme = "```\ninclude_str!(\"../../owner/data/x.txt\");\n```\n";
    let a = library(r#"#[doc = include_str!("../README.md")] struct Docs;"#);
    assert_reaches(&around(a.file("README.md", readme)).build(), DATA, &["a"]);
}

#[test]
fn prose_that_a_build_dependency_reads_reaches_its_users_dependents() {
    let a = Crate::lib("a").build_dep("helper").file("HELP.md", "Help\n");
    let a = a.build_script(r#"println!("cargo:rerun-if-changed=build.rs"); helper::render();"#);
    let repo = with_helper(r#"pub fn render() { load("HELP.md"); }"#, a).build();
    assert_reaches(&repo, "crates/a/HELP.md", &["a", "b"]);
}

fn named_by_an_ignored_source(code: &str) {
    let repo = around(library(code)).build();
    repo.write(".git/info/exclude", "generated.rs");
    repo.write("crates/a/src/generated.rs", r#"include_str!("../../owner/data/x.txt");"#);
    assert_reaches(&repo, DATA, &["a", "b"]);
    assert_reaches(&repo, OTHER_LIB, &["other"]);
}

table!(named_by_an_ignored_source {
    ignored_module: "mod generated;";
    ignored_include: r#"include!("generated.rs");"#;
});

fn root_from_shipped_code_counts_for_its_own_tests(root: &str) {
    let a = library(root).test(r#"fs::read(a::root().join("README.md"));"#);
    let repo = around(a).file("README.md", "Hello\n").build();
    assert_reaches(&repo, "README.md", &["a"]);
    assert_reaches(&repo, DATA, &[]);
}

table!(root_from_shipped_code_counts_for_its_own_tests {
    root_that_is_searched_for: SEARCH;
    root_that_is_spelled_out: r#"pub fn root() -> PathBuf { PathBuf::from("../..") }"#;
});

#[test]
fn a_parent_that_is_only_made_widens_nothing() {
    let body = r#"fn put(it: &Path) { fs::create_dir_all(it.parent().unwrap()); }
        keep($HERE); fs::read("../other/Cargo.toml"); fs::read("../owner/data/x.txt");"#;
    assert_reaches(
        &around(Crate::lib("a").test(&expand(body))).build(),
        "crates/owner/src/lib.rs",
        &[],
    );
}
