//! `--exclude`, `-p` and `+TOOLCHAIN`, as Cargo's users type them.

use downwind_testkit::{Crate, Workspace};

use crate::fixtures::{A_LIB, chain, tested, trusting};

/// `lender` does not compile, and would turn on a feature that fails `a`.
fn with_lender(config: &str) -> Workspace {
    let a = Crate::lib("a").feature("x", &[]).unit_test(r#"assert!(!cfg!(feature = "x"));"#);
    let lender = Crate::lib("lender")
        .code("not Rust")
        .manifest("[dependencies.a]\npath = '../a'\nfeatures = ['x']");
    trusting(Workspace::new().with(a).with(lender), config)
}

#[test]
fn an_excluded_crate_is_not_built_and_lends_no_features() {
    let repo = with_lender("").build();
    repo.test_with("--all --workspace --exclude lend*").assert_code(0).assert_journal(&["a:unit"]);
    repo.test_with("--all -p a").assert_code(1).assert_result("a", "failed");
    repo.downwind("test --exclude lendr").assert_code(2).assert_stderr_has("did you mean `lender`");
}

#[test]
fn config_excludes_too_and_an_excluded_dependency_still_selects_its_users() {
    let repo = trusting(chain(), "[cargo]\nexclude = ['a']").build();
    repo.edit(A_LIB);
    repo.affected().assert_mapped(&["b"]);
}

#[test]
fn a_shard_takes_the_exclusions_and_the_toolchain_from_its_plan() {
    let names_toolchain = r#"assert_eq!(std::env::var("CHOSEN").unwrap(), "custom");"#;
    let repo = with_lender("").with(Crate::lib("b").unit_test(names_toolchain)).build();
    let stand_in =
        "#!/bin/sh\nexport CHOSEN=$RUSTUP_TOOLCHAIN RUSTUP_TOOLCHAIN=stable\nexec PROGRAM \"$@\"\n";
    let repo = repo.with_stand_in("cargo", stand_in).with_stand_in("rustc", stand_in);
    repo.downwind("+custom plan --all --exclude lender --plan downwind-plan.json").assert_success();
    repo.downwind("test --plan downwind-plan.json --shard 1").assert_success();
    assert_eq!(repo.take_journal(), ["a:unit", "b:unit"]);
}

#[test]
fn a_run_says_once_what_default_members_leaves_out() {
    let workspace = Workspace::new().with(tested("a")).with(tested("b"));
    let repo = trusting(workspace, "").build();
    repo.replace("Cargo.toml", "[workspace]", "[workspace]\ndefault-members = ['crates/a']");
    let said = |args: &str| {
        let stderr = repo.downwind(args).assert_success().stderr.clone();
        stderr.matches("`default-members` leaves out b;").count()
    };
    assert_eq!([said("test --all"), said("test --all --exclude b")], [1, 0]);
}

#[test]
fn exec_puts_the_packages_where_the_command_says() {
    let repo = chain().build();
    repo.edit(A_LIB);
    let run =
        repo.downwind(["affected", "--base", "main", "--exec", "echo {packages} -- -D warnings"]);
    run.assert_success().assert_lines(&["-p a -p b -- -D warnings"]);
}
