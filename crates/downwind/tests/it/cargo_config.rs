//! Cargo's config beyond `.cargo/config.toml`: included files, `--config`, and a moved lockfile.

use downwind_testkit::{Crate, Dep, Runner, Workspace, write_program};

use crate::fixtures::{chain, chain_from, switched, trusting};

const CONFIG: &str = ".cargo/config.toml";

#[test]
fn included_files_and_what_they_name_broaden_even_in_a_crates_folder() {
    let repo = chain()
        .file(
            CONFIG,
            "include = ['outer.toml', { path = '../crates/a/late.toml', optional = true }]",
        )
        .file(".cargo/outer.toml", "include = [{ path = '../crates/a/inner.toml' }]")
        .file(
            "crates/a/inner.toml",
            "build.rustdocflags = ['--html-in-header', 'crates/a/head.html']",
        )
        .file("crates/a/head.html", "")
        .file("crates/a/given.toml", "include = ['nested.toml']")
        .file("crates/a/nested.toml", "")
        .build();
    for path in ["crates/a/inner.toml", "crates/a/late.toml", "crates/a/head.html"] {
        repo.write(path, "env.CHANGED = '1'");
        repo.affected().assert_broadened("cargo-config");
        repo.discard_changes();
    }
    repo.write("crates/a/nested.toml", "env.CHANGED = '1'");
    repo.affected().assert_mapped(&["a", "b"]);
    for given in ["crates/a/given.toml", "include=[\"crates/a/given.toml\"]"] {
        let selection = repo.affected_with(["--base", "main", "--", "--config", given]);
        selection.assert_broadened("cargo-config");
    }
}

#[test]
fn a_file_that_is_included_from_outside_the_repository_is_in_the_key_and_its_runner_runs() {
    let workspace = Workspace::new()
        .with(switched("a"))
        .file(CONFIG, "include = [{ path = '../../machine/outer.toml', optional = true }]");
    let repo = trusting(workspace, "").build().with_runner(Runner::Cargo);
    repo.write("../machine/outer.toml", "include = ['inner.toml']");
    repo.write("../machine/inner.toml", "");
    repo.test_with("--all").assert_code(0);

    write_program(&repo.path("../machine/refuse"), "#!/bin/sh\nexit 1\n");
    repo.write("../machine/inner.toml", "target.'cfg(unix)'.runner = 'machine/refuse'");
    repo.test_with("--all").assert_code(1).assert_journal(&[]);
}

#[test]
fn a_moved_lockfile_is_followed_and_never_written() {
    const MOVED: &str = "crates/other/locks/Cargo.lock";
    let workspace = chain_from(Crate::lib("a").dep(Dep::registry("leaf", "1")));
    // Before Cargo 1.97 the setting needs unlocking.
    let repo = workspace.published(Crate::lib("leaf")).build().with_env("RUSTC_BOOTSTRAP", "1");
    repo.write(MOVED, repo.read("Cargo.lock"));
    repo.remove("Cargo.lock");
    repo.write(
        CONFIG,
        format!("unstable.lockfile-path = true\nresolver.lockfile-path = '{MOVED}'"),
    );
    repo.commit_to_base();

    repo.publish(&Crate::lib("leaf").version("1.1.0"));
    repo.update_lockfile("leaf");
    assert_eq!(repo.git("status --porcelain").trim(), format!("M {MOVED}"));
    repo.affected().assert_mapped(&["a", "b"]);

    repo.discard_changes();
    repo.append("crates/b/Cargo.toml", "[dev-dependencies]\nleaf = '1'");
    repo.affected().assert_mapped(&["b"]);
    assert_eq!(repo.git("status --porcelain").trim(), "M crates/b/Cargo.toml");
}

#[test]
fn a_runner_that_is_given_among_the_arguments_runs() {
    let workspace = trusting(Workspace::new().with(switched("a")), "");
    let repo = workspace.file("ci/more.toml", "target.'cfg(unix)'.runner = 'false'").build();
    let results = repo.with_runner(Runner::Cargo).test_with("--all -- --config ci/more.toml");
    results.assert_code(1).assert_journal(&[]);
}
