//! A build script or a command that passes only on what an earlier run has left in the target folder.

use downwind_testkit::{Crate, Repo, Workspace};

use super::{passed, testing, untested, workspace};
use crate::fixtures::trusting;

const WRITES_HEADER: &str = r#"std::fs::write("../../target/a.h", "").unwrap();"#;
const READS_HEADER: &str = r#"std::fs::read("../../target/a.h").unwrap();"#;
/// Without it, any change of the package would run a script again.
const ONCE: &str = r#"println!("cargo::rerun-if-changed=build.rs");"#;

fn script(body: &str) -> String {
    format!("fn main() {{ {body} {ONCE} }}")
}

fn with_script(package: Crate, body: &str) -> Crate {
    package.file("build.rs", &script(body))
}

#[track_caller]
fn assert_fails_twice(repo: &Repo) {
    for _ in 0..2 {
        repo.test().assert_code(1);
    }
}

#[test]
fn a_script_does_not_find_a_folder_that_no_script_makes_any_more() {
    let makes = r#"std::fs::create_dir_all("../../target/gen").unwrap();"#;
    let writes = r#"std::fs::write("../../target/gen/b.h", "").unwrap();"#;
    let repo = passed([with_script(testing("a", ""), &format!("{makes} {writes}"))]);
    repo.write("crates/a/build.rs", script(writes));
    assert_fails_twice(&repo);

    let b = with_script(testing("b", "").build_dep("a"), writes);
    let repo = passed([with_script(untested("a"), makes), b]);
    repo.replace("crates/a/build.rs", "gen", "generated");
    assert_fails_twice(&repo);
}

#[test]
fn a_test_does_not_find_the_folder_of_a_removed_script_beside_the_programs() {
    let a = testing("a", r#"fs::write("../../target/debug/logs/a", "").unwrap();"#);
    let repo =
        passed([with_script(a, r#"std::fs::create_dir_all("../../target/debug/logs").unwrap();"#)]);
    repo.remove("crates/a/build.rs");
    assert_fails_twice(&repo);
}

#[test]
fn a_script_runs_again_without_the_file_of_a_removed_one() {
    let b = with_script(testing("b", "").build_dep("a"), READS_HEADER);
    let repo = passed([with_script(untested("a"), WRITES_HEADER), b]);
    repo.remove("crates/a/build.rs");
    assert_fails_twice(&repo);
}

#[test]
fn a_script_does_not_find_what_a_clean_build_makes_after_it() {
    let starts = r#"std::process::Command::new("../../target/debug/a").status().unwrap();"#;
    for body in [READS_HEADER, starts] {
        let a = with_script(Crate::bin("a").test("").build_dep("b"), WRITES_HEADER);
        let repo = passed([a, testing("b", "")]);
        repo.write("crates/b/build.rs", script(body));
        assert_fails_twice(&repo);
    }
}

#[test]
fn a_command_starts_without_its_own_leftovers_and_loses_nobody_elses() {
    let reports = |name: &str| {
        format!(
            "set -e; mkdir -p target/reports; echo ok > target/reports/{name}; grep ok target/reports/old"
        )
    };
    let start = Workspace::new().with(testing("a", "")).file("web/test.sh", &reports("old"));
    let repo = trusting(start, "[units.web]\npaths = ['web']\ntest = 'sh web/test.sh'").build();
    repo.test().assert_code(0);
    repo.write("web/test.sh", reports("new"));
    assert_fails_twice(&repo);

    repo.write("target/reports/mine", "notes");
    repo.test();
    assert_eq!(repo.read("target/reports/mine"), "notes");
}

#[test]
fn a_script_gets_the_cfg_that_a_file_of_flags_has_now() {
    let a = with_script(testing("a", ""), r#"std::env::var("CARGO_CFG_FAST").unwrap();"#);
    let start = Workspace::new().with(a).file("flags", "--cfg=fast\n");
    let start = start.file(".cargo/config.toml", "build.rustflags = ['@flags']");
    let repo = trusting(start, "").build();
    repo.test().assert_code(0);
    repo.write("flags", "--cfg=slow\n");
    assert_fails_twice(&repo);
}

#[test]
fn the_names_count_that_cargo_makes_variables_from() {
    let tool = "[[bin]]\nname = 'tool'\npath = 'src/cli.rs'\nrequired-features = ['cli']";
    let a = testing("a", r#"let _ = env!("CARGO_BIN_EXE_tool");"#).feature("cli", &[]);
    let repo = passed([a.manifest(tool).file("src/cli.rs", "fn main() {}")]);
    repo.replace("crates/a/Cargo.toml", "'tool'", "'renamed'");
    assert_fails_twice(&repo);

    let a = with_script(untested("a"), r#"println!("cargo:include=here");"#);
    let b = with_script(testing("b", "").dep("a"), r#"std::env::var("DEP_OLD_INCLUDE").unwrap();"#);
    let repo = workspace([a, b]).unverified().build();
    repo.replace("crates/a/Cargo.toml", "[package]", "[package]\nlinks = 'old'");
    repo.test().assert_code(0);
    repo.replace("crates/a/Cargo.toml", "'old'", "'new'");
    assert_fails_twice(&repo);
}

#[test]
fn a_command_keeps_what_the_scripts_of_its_own_build_have_made() {
    let start = Workspace::new().with(with_script(testing("a", READS_HEADER), WRITES_HEADER));
    let config = "[units.web]\npaths = ['web']\ntest = 'cat web/page && cargo test -p a'";
    let repo = trusting(start.file("web/page", "1"), config).build();
    for page in ["2", "3"] {
        repo.write("web/page", page);
        repo.test_with("web").assert_code(0);
    }
}

#[test]
fn a_test_rests_on_the_script_that_has_made_the_folder_of_its_file() {
    let makes = r#"std::fs::create_dir_all("../../target/assets").unwrap();"#;
    let writes = r#"std::fs::write("../../target/assets/logo", "").unwrap();"#;
    let a = testing("a", r#"fs::read("../../target/assets/logo").unwrap();"#);
    let repo = passed([a, with_script(testing("b", ""), &format!("{makes} {writes}"))]);
    repo.write("crates/b/build.rs", script(makes));
    assert_fails_twice(&repo);
}

#[test]
fn a_test_does_not_find_what_a_macro_has_left_for_a_removed_crate() {
    let writes = r#"#[proc_macro] pub fn export(input: TokenStream) -> TokenStream {
        std::fs::write("target/schema", "").unwrap(); input }"#;
    let repo = passed([
        testing("a", r#"fs::read("../../target/schema").unwrap();"#),
        testing("b", "").dep("macros").code("macros::export!();"),
        Crate::proc_macro("macros").code(writes),
    ]);
    repo.remove("crates/b");
    repo.replace("Cargo.toml", "\"crates/b\", ", "");
    assert_fails_twice(&repo);
}
