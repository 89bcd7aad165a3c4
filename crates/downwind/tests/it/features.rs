//! Cargo unifies features over all that it builds, so one crate's manifest can change another.

use downwind_testkit::{Crate, Dep, Runner, Workspace};

use crate::fixtures::{A_MANIFEST, B_LIB, table, tested, with_each_runner};
use crate::stale_builds::replace_backdated;

fn shared() -> Crate {
    Crate::lib("shared")
        .feature("extra", &[])
        .code(r#"pub const EXTRA: bool = cfg!(feature = "extra");"#)
}

/// `a` uses `shared` through `dep`. `b` uses it plainly, and its tests assert `check`.
fn sharing(dep: Dep, check: &str) -> Workspace {
    let check = format!("assert!({check});");
    Workspace::new()
        .with(shared())
        .with(tested("a").dep(dep))
        .with(Crate::lib("b").dep("shared").unit_test(&check).doctest(&check))
        .with(tested("other"))
}

fn with_extra() -> Dep {
    Dep::path("shared").features(&["extra"])
}

const FEATURE_OFF: &str = "features = []";
const FEATURE_ON: &str = "features = [\"extra\"]";

#[test]
fn feature_turned_on_selects_every_user_of_the_shared_crate() {
    let repo = sharing(Dep::path("shared").features(&[]), "!shared::EXTRA").build();
    repo.replace(A_MANIFEST, FEATURE_OFF, FEATURE_ON);
    repo.verify_broken();
    repo.affected().assert_mapped(&["a", "b", "shared"]);
}

#[test]
fn feature_dropped_from_a_dev_dependency_selects_every_user() {
    let repo = sharing(with_extra().dev(), "shared::EXTRA").build();
    repo.replace(A_MANIFEST, FEATURE_ON, FEATURE_OFF);
    repo.verify_broken();
    repo.affected().assert_mapped(&["a", "b", "shared"]);
}

#[test]
fn removing_the_member_that_turned_a_feature_on_selects_the_other_users() {
    let repo = sharing(with_extra(), "shared::EXTRA").member_glob("crates/*").build();
    repo.remove("crates/a");
    repo.update_lockfile("--workspace");
    repo.verify_broken();
    repo.affected().assert_mapped(&["b", "shared"]);
}

#[test]
fn feature_that_was_already_on_selects_only_the_crate_that_asks_again() {
    let repo = sharing(Dep::path("shared").features(&[]), "shared::EXTRA")
        .with(Crate::lib("other").dep(with_extra()))
        .build();
    repo.replace(A_MANIFEST, FEATURE_OFF, FEATURE_ON);
    repo.affected().assert_mapped(&["a"]);
}

fn third_party_feature_reaches_other_users(dep: Dep) {
    let forwarder = Crate::lib("forwarder")
        .dep(Dep::registry("shared", "1"))
        .feature("extra", &["shared/extra"]);
    let repo = Workspace::new()
        .published(shared())
        .published(forwarder)
        .with(Crate::lib("a").dep(dep.features(&[])))
        .with(Crate::lib("b").dep(Dep::registry("shared", "1")).test("assert!(!shared::EXTRA);"))
        .with(Crate::lib("other"))
        .build();
    repo.replace(A_MANIFEST, FEATURE_OFF, FEATURE_ON);
    repo.verify_broken();
    repo.affected().assert_mapped(&["a", "b"]);
}

table!(third_party_feature_reaches_other_users {
    feature_of_a_third_party_crate: Dep::registry("shared", "1");
    feature_forwarded_by_a_third_party_crate: Dep::registry("forwarder", "1");
});

#[test]
fn lockfile_bump_that_turns_a_feature_on_selects_the_other_users() {
    let shared_dep = Dep::registry("shared", "1");
    let repo = Workspace::new()
        .published(shared())
        .published(Crate::lib("branch").dep(shared_dep.clone()))
        .with(Crate::lib("a").dep(Dep::registry("branch", "1")))
        .with(Crate::lib("b").dep(shared_dep.clone()).test("assert!(!shared::EXTRA);"))
        .with(Crate::lib("other"))
        .build();
    repo.publish(&Crate::lib("branch").version("1.1.0").dep(shared_dep.features(&["extra"])));
    repo.update_lockfile("branch");
    repo.verify_broken();
    repo.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn features_after_the_dashes_take_part_in_resolution() {
    let repo = sharing(Dep::path("shared"), "!shared::EXTRA")
        .with(Crate::lib("a").dep("shared").feature("more", &[]))
        .build();
    repo.replace(A_MANIFEST, "more = []", "more = ['shared/extra']");
    repo.affected_with("--base main -- --all-features").assert_includes(&["a"]);
    repo.affected_with("--base main -- --features a/more").assert_mapped(&["a", "b", "shared"]);
}

with_each_runner!(
    selected_crate_sees_the_features_of_the_full_run,
    features_of_a_dev_dependency_are_restored,
    features_of_a_third_party_crate_are_restored,
    selected_features_opt_out,
    integration_tests_of_a_crate_added_for_its_features_are_not_compiled,
    target_whose_required_features_are_off_is_left_out,
    example_is_compiled_beside_a_crate_added_for_its_features,
    feature_of_a_crate_that_is_not_selected_still_applies,
);

/// Only `b` has changed. Its tests must run, and pass, and no others may run.
fn assert_b_passes_alone(workspace: Workspace, runner: Runner, args: &str) {
    let repo = workspace.build().with_runner(runner).scanning();
    repo.edit(B_LIB);
    repo.test_with(format!("--base main {args}"))
        .assert_code(0)
        .assert_journal(&["b:unit", "b:doc"])
        .assert_result("b", "passed")
        .assert_skipped("a", "unchanged");
}

fn selected_crate_sees_the_features_of_the_full_run(runner: Runner) {
    assert_b_passes_alone(sharing(with_extra(), "shared::EXTRA"), runner, "");
}

fn features_of_a_dev_dependency_are_restored(runner: Runner) {
    assert_b_passes_alone(sharing(with_extra().dev(), "shared::EXTRA"), runner, "");
}

fn features_of_a_third_party_crate_are_restored(runner: Runner) {
    let check = "assert!(shared::EXTRA);";
    let workspace = Workspace::new()
        .published(shared())
        .with(tested("a").dep(Dep::registry("shared", "1").features(&["extra"])))
        .with(Crate::lib("b").dep(Dep::registry("shared", "1")).unit_test(check).doctest(check));
    assert_b_passes_alone(workspace, runner, "");
}

fn selected_features_opt_out(runner: Runner) {
    let workspace =
        sharing(with_extra(), "!shared::EXTRA").file("downwind.toml", "features = 'selected'");
    assert_b_passes_alone(workspace.unverified(), runner, "");
}

fn feature_of_a_crate_that_is_not_selected_still_applies(runner: Runner) {
    let workspace = sharing(Dep::path("shared"), "shared::EXTRA")
        .with(tested("a").dep("shared").feature("more", &["shared/extra"]));
    assert_b_passes_alone(workspace.unverified(), runner, "-- --features a/more");
}

fn integration_tests_of_a_crate_added_for_its_features_are_not_compiled(runner: Runner) {
    let a = tested("a").dep(with_extra()).file("tests/broken.rs", "not Rust");
    assert_b_passes_alone(sharing(with_extra(), "shared::EXTRA").with(a).unverified(), runner, "");
}

fn plain_b() -> Crate {
    Crate::lib("b").dep("shared").unit_test("assert!(shared::EXTRA);").doctest("")
}

fn target_whose_required_features_are_off_is_left_out(runner: Runner) {
    let b = plain_b().feature("off", &[]).file("tests/gated.rs", "not Rust");
    let b = b.manifest("[[test]]\nname = 'gated'\nrequired-features = ['off']");
    assert_b_passes_alone(sharing(with_extra(), "true").with(b), runner, "");
}

fn example_is_compiled_beside_a_crate_added_for_its_features(runner: Runner) {
    let b =
        plain_b().file("examples/demo.rs", "const _: () = assert!(shared::EXTRA);\nfn main() {}");
    let repo = sharing(with_extra(), "true").with(b).build().with_runner(runner);
    repo.edit(B_LIB);
    repo.test().assert_code(0);
    repo.append("crates/b/examples/demo.rs", "not Rust");
    repo.test().assert_code(1).assert_result("b", "failed");
}

/// The integration test of the macro `derive` asserts `check`.
fn with_a_macro(dep: Dep, check: &str) -> Workspace {
    let derive = Crate::proc_macro("derive").dev_dep("shared").test(&format!("assert!({check});"));
    Workspace::new().with(shared()).with(tested("a").dep(dep)).with(derive)
}

#[test]
fn feature_for_the_target_selects_a_macro_with_integration_tests() {
    let repo = with_a_macro(Dep::path("shared").features(&[]), "!shared::EXTRA").build();
    repo.replace(A_MANIFEST, FEATURE_OFF, FEATURE_ON);
    repo.verify_broken();
    repo.affected().assert_mapped(&["a", "derive", "shared"]);
}

#[test]
fn integration_test_of_a_macro_gets_the_features_for_the_target() {
    let repo = with_a_macro(with_extra(), "shared::EXTRA").build().passed();
    repo.edit("crates/derive/src/lib.rs");
    repo.test().assert_code(0).assert_result("derive", "passed").assert_skipped("a", "unchanged");
}

#[test]
fn doctests_beside_a_crate_that_is_built_for_features_get_no_stale_library() {
    let b = Crate::lib("b").dep("shared").doctest("assert_eq!(b::value(), 1);");
    let workspace = Workspace::new().with(shared()).with(tested("a").dep(with_extra())).with(b);
    // Tests ignore this, so `cargo build` would make another library than the one they link.
    let repo = workspace.manifest("[profile.dev]\npanic = 'abort'").build();
    repo.cargo("test --workspace").assert_success();
    replace_backdated(&repo, B_LIB, "{ 1 }", "{ 2 }");
    repo.test().assert_code(1).assert_result("b", "failed");
}

#[test]
fn feature_that_a_build_script_gains_under_a_cfg_from_rustflags_selects_the_other_users() {
    let asking = Dep::path("shared").features(&[]).build().platform("cfg(special)");
    let repo = Workspace::new()
        .with(shared())
        .with(Crate::lib("a").dep(asking).build_script(""))
        .with(Crate::lib("b").build_dep("shared").build_script("assert!(!shared::EXTRA);"))
        .with(Crate::lib("other").dep("shared"))
        .build();
    repo.replace(A_MANIFEST, FEATURE_OFF, FEATURE_ON);
    repo.affected().assert_mapped(&["a"]);
    let special = repo.with_env("RUSTFLAGS", "--cfg special");
    special.verify_broken();
    special.affected().assert_mapped(&["a", "b", "shared"]);
}

#[test]
fn feature_that_one_macro_turns_on_for_the_tests_of_another_selects_that_one() {
    // The host has the feature all along, and no ordinary member has the dependency.
    let shared_dep = || Dep::registry("shared", "1");
    let derive = Crate::proc_macro("derive").dev_dep(shared_dep()).dev_dep("other");
    let repo = Workspace::new()
        .published(shared())
        .with(Crate::proc_macro("a").dep(shared_dep().features(&[])))
        .with(Crate::lib("b").build_dep(shared_dep().features(&["extra"])).build_script(""))
        .with(derive.feature("more", &[]).test("assert!(!shared::EXTRA);"))
        .with(Crate::lib("other"))
        .build();
    repo.replace(A_MANIFEST, FEATURE_OFF, FEATURE_ON);
    repo.verify_broken();
    repo.affected_with("--base main -- --locked --features derive/more")
        .assert_mapped(&["a", "derive"]);
    repo.commit_to_base();
    repo.edit("crates/derive/src/lib.rs");
    repo.test().assert_code(1).assert_result("derive", "failed");
}
