//! Cargo finds members and targets on the disk, whatever git's tree shows.

use super::{pass, testing, workspace};

#[test]
fn a_new_test_in_a_linked_folder_runs() {
    let repo = workspace([super::untested("a")])
        .file("conformance/one.rs", "")
        .symlink("crates/a/tests", "../../conformance")
        .build();
    pass(&repo);
    repo.write("conformance/two.rs", "#[test] fn two() { panic!() }");
    repo.test().assert_code(1).assert_result("a", "failed");
}

#[test]
fn a_folder_that_cargo_refuses_as_a_member_fails_the_run() {
    let repo = workspace([testing("a", "")]).member_glob("crates/*").build();
    repo.append(".gitignore", "*.log");
    pass(&repo);
    repo.write("crates/gone/left.log", "");
    assert!(!repo.downwind("test").succeeded());
}

#[test]
fn an_ignored_member_is_tested() {
    let repo = workspace([testing("a", "")]).member_glob("crates/*").build();
    repo.append(".gitignore", "/crates/made");
    pass(&repo);
    repo.write("crates/made/Cargo.toml", "[package]\nname = 'made'\nedition = '2021'");
    repo.write("crates/made/src/lib.rs", "#[test] fn fails() { panic!() }");
    repo.test().assert_code(1).assert_result("made", "failed");
}
