//! Paths that pass through other functions, files, crates or languages on their way out of a crate.
//!
//! The file that is read always belongs to the crate `owner`, so that nothing broadens to hide a
//! miss. The code is only scanned, never compiled.

use downwind_testkit::{Crate, Repo, Run, Workspace};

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
});

table!(left_by_a_test {
    dots_given_to_the_library: r#"a::lint_dir("../..");"#;
    dots_in_a_shared_constant: r#"pub const REPO_ROOT: &str = "../..";"#;
    dots_in_a_field: r#"a::lint(Options { root: "../..".into() });"#;
});

#[test]
fn dots_that_are_only_text_do_not_widen() {
    let repo = around(Crate::lib("a").test(r#"assert_eq!(a::normalize("../.."), 2);"#)).build();
    assert_reaches(&repo, DATA, &[]);
}

table!(left_by_a_test {
    run_time_folder_handed_to_a_climber: r#"fn up(folder: &Path) { walk(folder.parent()); }
        up(Path::new(&env::var("CARGO_MANIFEST_DIR").unwrap()));"#;
    working_folder_handed_to_a_climber:
        "fn up(folder: &Path) { walk(folder.parent()); } up(&env::current_dir().unwrap());";
    climb_from_a_variables_default:
        r#"let here = option_env!("START").unwrap_or($HERE); walk(Path::new(here).parent());"#;
});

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
    test_climbs_from_the_helpers_folder:
        "pub fn here() -> PathBuf { $HERE.into() }", "walk(helper::here().parent());";
    helper_climbs_from_the_tests_folder:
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

table!(left_by_a_test {
    cargo_metadata: r#"Command::new(env!("CARGO")).args(["metadata", "--no-deps"]).output();"#;
    cargo_fmt_in_a_shell: r#"cmd!(sh, "cargo fmt --all --check").run();"#;
});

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

/// `a` has a file in another language that names `DATA`.
fn named_in_another_language(path: &str, content: &str, expected: &[&str]) {
    let repo = around(Crate::lib("a").file(path, content)).build();
    assert_reaches(&repo, DATA, expected);
    assert_reaches(&repo, OTHER_LIB, &["other"]);
}

table!(named_in_another_language {
    c_include: "native/a.c", "#include \"../../owner/data/x.txt\"\n", &["a", "b"];
    macro_config: "askama.toml", "[general]\ndirs = ['../owner/data']\n", &["a", "b"];
    test_script: "tests/run.sh", "cd ../..\ncat ../owner/data/x.txt\n", &["a"];
});

#[test]
fn fixture_package_takes_in_its_path_dependencies() {
    let manifest = "[dependencies]\nupper = { path = '../../../upper' }\n";
    let a = Crate::lib("a").file("tests/fixture/Cargo.toml", manifest);
    let repo = around(a).with(Crate::lib("upper").dep("other")).build();
    assert_reaches(&repo, OTHER_LIB, &["a", "other", "upper"]);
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
});

table!(left_by_a_test {
    conditional_step_into_a_sibling: r#"let mut folder = PathBuf::from($HERE);
        if moved { folder.push("../owner"); }
        walk(folder.join("data"));"#;
    sliced_folder_name: "let here = $HERE; walk(&here[..here.len() - 2]);";
    parent_as_a_component: "walk(Path::new($HERE).join(Component::ParentDir));";
    root_from_a_git_command_line: r#"walk(cmd!(sh, "git rev-parse --show-toplevel").read());"#;
    glob_with_a_set_of_characters: r#"glob("../owner/data/[xy].txt");"#;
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

/// A test of `a` builds `upper`, a library that depends on `other`.
fn built_by_a_test(a: Crate) {
    let repo = around(a).with(Crate::lib("upper").dep("other")).build();
    assert_reaches(&repo, OTHER_LIB, &["a", "other", "upper"]);
}

fn running_cargo(rest: &str) -> Crate {
    Crate::lib("a").test(&format!("Command::new(\"cargo\").{rest}.status();"))
}

table!(built_by_a_test {
    cargo_in_a_members_folder: running_cargo(r#"arg("build").current_dir("../upper")"#);
    cargo_with_a_members_manifest:
        running_cargo(r#"args(["build", "--manifest-path", "../upper/Cargo.toml"])"#);
    cargo_on_the_whole_workspace: running_cargo(r#"args(["check", "--workspace"])"#);
    cargo_in_a_test_script: Crate::lib("a").file("tests/run.sh", "cargo build -p upper\n");
});

#[test]
fn maintenance_script_starts_nothing() {
    let repo = around(Crate::lib("a").file("release.sh", "cargo build -p other\n")).build();
    assert_reaches(&repo, OTHER_LIB, &["other"]);
}

table!(named_by_a_test {
    pushed_on_an_empty_path:
        r#"let mut path = PathBuf::new(); path.push(".."); path.push("owner"); walk(path);"#;
    name_of_a_sibling_folder: r#"fs::read(self.root.with_file_name("owner").join("data/x.txt"));"#;
    put_into_a_template: r#"fs::read("$DATA/x.txt".replace("$DATA", "../owner/data"));"#;
    only_seen_to_exist: r#"assert!(Path::new("../owner/data/x.txt").canonicalize().is_ok());"#;
    in_a_command_line_from_the_root: r#"shell.args(["-c", "cd $TOP && cat crates/owner/data/x.txt"]);"#;
});

table!(left_by_a_test {
    climb_from_an_unknown_part: r#"keep($HERE); walk(Path::new(".").join(given).join("../x"));"#;
    sibling_of_a_field: "let it = Env { root: $HERE.into() }; walk(it.root.with_file_name(name));";
    sibling_of_a_parameter: "fn beside(mut path: PathBuf) { path.set_file_name(name); } beside($HERE.into());";
    parent_as_a_function: "walk(Path::parent(Path::new($HERE)));";
    file_in_any_sibling: r#"a::parse(&format!("../{name}/data/x.txt"));"#;
    glob_over_siblings: r#"for_files!("../*/data/x.txt");"#;
    dots_in_a_constant_of_any_name: r#"pub const PROJECT: &str = "../..";"#;
});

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

table!(named_in_another_language {
    script_that_changes_folder: "tests/run.sh", "cd ../..\ncat crates/owner/data/x.txt\n", &["a"];
    script_with_a_variable_for_the_root: "tests/run.sh", "cat \"$TOP\"/crates/owner/data/x.txt\n", &["a"];
    script_for_people: "release.sh", "cd ../..\ncat crates/owner/data/x.txt\n", &[];
    quoted_doctest: "src/x.rs", "/// > ```\n/// > read(\"../owner/data/x.txt\");\n/// > ```\n", &["a"];
    doctest_opened_by_an_attribute:
        "src/x.rs", "#[cfg_attr(unix, doc = \"```\")]\n/// read(\"../owner/data/x.txt\");\n/// ```\n", &["a"];
});

#[test]
fn doctest_in_a_readme_starts_at_the_source_that_includes_it() {
    let readme = "```\ninclude_str!(\"../../owner/data/x.txt\");\n```\n";
    let a = library(r#"#[doc = include_str!("../README.md")] struct Docs;"#);
    assert_reaches(&around(a.file("README.md", readme)).build(), DATA, &["a"]);
}

#[test]
fn header_that_another_crate_names_still_reaches_the_source_that_includes_it() {
    let a = Crate::lib("a").build_script(r#"build.file("../../native/a.c");"#);
    let user = Crate::lib("user").code(r#"include_str!("../../../native/a.h");"#);
    let workspace = around(a).with(user).file("native/a.c", "#include \"a.h\"\n");
    assert_reaches(&workspace.file("native/a.h", "").build(), "native/a.h", &["a", "b", "user"]);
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

table!(built_by_a_test {
    cargo_from_a_helper_in_a_members_folder: Crate::lib("a")
        .test(r#"common::check("../upper");"#)
        .file("tests/common/mod.rs", r#"pub fn check(it: &str) { Command::new("cargo").arg("check").current_dir(it); }"#);
    cargo_on_each_package: running_cargo(r#"args(["check", "-p", name])"#);
});

#[test]
fn fixture_package_outside_the_crate_takes_in_its_path_dependencies() {
    let a = running_cargo(r#"arg("check").current_dir("../../fixtures/app")"#);
    let manifest = "[dependencies]\nother = { path = '../../crates/other' }\n";
    let repo = around(a).file("fixtures/app/Cargo.toml", manifest).build();
    assert_reaches(&repo, OTHER_LIB, &["a", "other"]);
}

#[test]
fn cargo_on_another_packages_examples() {
    let a = running_cargo(r#"args(["build", "-p", "owner", "--examples"])"#);
    let example = "crates/owner/examples/demo.rs";
    assert_reaches(&around(a).file(example, "fn main() {}").build(), example, &["a"]);
}

#[test]
fn script_starts_a_binary_by_its_path() {
    let a = Crate::lib("a").file("tests/run.sh", "test \"$(../../target/$PROFILE/cli)\" = 1\n");
    let repo = around(a).with(Crate::bin("cli")).build();
    assert_reaches(&repo, "crates/cli/src/main.rs", &["a", "cli"]);
}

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

table!(left_by_a_test {
    dots_that_end_a_flag: r#"compiler.arg("-I..");"#;
    glob_in_a_command_line: r#"shell.args(["-c", "cat ../*/data/x.txt"]);"#;
    dots_pushed_in_a_loop: r#"let mut path = PathBuf::from($HERE);
        for step in ["..", "..", name] { path.push(step); } a::check(path);"#;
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

/// A test of `a` with this body runs the script at `path`, which starts `cli`.
fn script_that_a_test_runs(body: &str, path: &str, script: &str) {
    let repo =
        around(Crate::lib("a").test(body)).with(Crate::bin("cli")).file(path, script).build();
    Run::of(repo.command("chmod").args(["+x", path])).assert_success();
    repo.commit_to_base();
    assert_reaches(&repo, "crates/cli/src/main.rs", &["a", "cli"]);
}

const RUN_CLI: &str = "cargo run -p cli\n";
const OWN_SCRIPT: &str = "crates/a/tests/run.sh";

table!(script_that_a_test_runs {
    script_named_by_one_word: r#"shell.arg("smoke.sh");"#, "crates/a/smoke.sh", RUN_CLI;
    makefile_of_the_crate: r#"Command::new("make");"#, "crates/a/Makefile", RUN_CLI;
    script_in_a_listed_folder: r#"fs::read_dir("../../e2e");"#, "e2e/one.sh", RUN_CLI;
    script_of_another_crate: r#"fs::read_dir("../owner/data");"#, "crates/owner/data/one.sh", RUN_CLI;
    script_with_no_ending: r#"Command::new("tests/check");"#, "crates/a/tests/check", RUN_CLI;
    call_over_two_lines: "", OWN_SCRIPT, "cargo run \\\n  -p cli\n";
    cargo_from_a_variable: "", OWN_SCRIPT, "\"${CARGO:-cargo}\" run -p cli\n";
    call_with_a_manifest: "", OWN_SCRIPT, "cargo run --manifest-path ../cli/Cargo.toml\n";
    call_from_python: "", "crates/a/tests/run.py", "run([\n  'cargo',\n  'run', '-p', 'cli',\n])\n";
});

fn read_by_a_test_script(script: &str) {
    let workspace = around(Crate::lib("a").file("tests/run.sh", script));
    assert_reaches(&workspace.build(), DATA, &["a"]);
}

table!(read_by_a_test_script {
    glob_in_a_script: "cat ../*/data/x.txt\n";
    folder_after_a_change_of_folder: "cd ..\ngrep -r 1 owner\n";
});

#[test]
fn declared_inputs_leave_the_files_that_a_script_names() {
    let a = Crate::lib("a").file("tests/run.sh", "cat ../owner/data/x.txt\n");
    let config = "[crates.a]\ntest_inputs = ['crates/b']\n";
    assert_reaches(&around(a).file("downwind.toml", config).build(), DATA, &["a"]);
}

table!(built_by_a_test {
    cargo_from_a_constant: Crate::lib("a").file(
        "tests/nested.rs",
        r#"const TOOL: &str = env!("CARGO"); fn test() { Command::new(TOOL).arg("build").current_dir("../upper"); }"#,
    );
});

#[test]
fn cargo_alias_builds_what_it_stands_for() {
    let config = "[alias]\ngenerate = 'run -p other --'\n";
    let repo =
        around(running_cargo(r#"arg("generate")"#)).file(".cargo/config.toml", config).build();
    assert_reaches(&repo, OTHER_LIB, &["a", "other"]);
}

table!(named_by_a_named_file {
    doctests_under_a_computed_name:
        library(r#"macro_rules! page { ($f:literal) => { include_str!(concat!("../../../shared/", $f)) } }"#), "x.md", &["a"];
});
