//! Scripts, C sources and other files that are not plain Rust code.

use downwind_testkit::{Crate, Run};

use super::{DATA, around, assert_reaches};
use crate::fixtures::{OTHER_LIB, table};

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
    script_that_changes_folder: "tests/run.sh", "cd ../..\ncat crates/owner/data/x.txt\n", &["a"];
    script_with_a_variable_for_the_root: "tests/run.sh", "cat \"$TOP\"/crates/owner/data/x.txt\n", &["a"];
    script_for_people: "release.sh", "cd ../..\ncat crates/owner/data/x.txt\n", &[];
    quoted_doctest: "src/x.rs", "/// > ```\n/// > read(\"../owner/data/x.txt\");\n/// > ```\n", &["a"];
    doctest_opened_by_an_attribute:
        "src/x.rs", "#[cfg_attr(unix, doc = \"```\")]\n/// read(\"../owner/data/x.txt\");\n/// ```\n", &["a"];
});

#[test]
fn maintenance_script_starts_nothing() {
    let repo = around(Crate::lib("a").file("release.sh", "cargo build -p other\n")).build();
    assert_reaches(&repo, OTHER_LIB, &["other"]);
}

#[test]
fn header_that_another_crate_names_still_reaches_the_source_that_includes_it() {
    let a = Crate::lib("a").build_script(r#"build.file("../../native/a.c");"#);
    let user = Crate::lib("user").code(r#"include_str!("../../../native/a.h");"#);
    let workspace = around(a).with(user).file("native/a.c", "#include \"a.h\"\n");
    assert_reaches(&workspace.file("native/a.h", "").build(), "native/a.h", &["a", "b", "user"]);
}

#[test]
fn script_starts_a_binary_by_its_path() {
    let a = Crate::lib("a").file("tests/run.sh", "test \"$(../../target/$PROFILE/cli)\" = 1\n");
    let repo = around(a).with(Crate::bin("cli")).build();
    assert_reaches(&repo, "crates/cli/src/main.rs", &["a", "cli"]);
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
