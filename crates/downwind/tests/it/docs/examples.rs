//! The examples in the docs, run. Those that need a server are only parsed, by a unit test.

use std::fs;
use std::path::Path;

use downwind_testkit::{Crate, Repo, Run, Workspace};

use super::{blocks, own_file, pages, schemas};
use crate::bazel_monorepo::Monorepo;
use crate::fixtures::table;

const ANY_TEXT: char = '…';

/// Runs a page's sessions in turn. Each command must succeed, and print the lines that are shown,
/// in that order. A block of TOML becomes the config of both sides.
fn play(repo: &Repo, page: &str) {
    let own = Path::new(env!("CARGO_BIN_EXE_downwind")).parent().unwrap().display();
    let mut count = 0;
    for (language, block) in blocks(&fs::read_to_string(own_file(page)).unwrap()) {
        if language == "toml" {
            repo.write("downwind.toml", block);
            repo.git("add downwind.toml");
            repo.git("commit --message Configure");
            repo.git("branch --force main HEAD");
        }
        if language != "console" {
            continue;
        }
        for exchange in format!("\n{block}").split("\n$ ").skip(1) {
            let (command, shown) = exchange.split_once('\n').unwrap_or((exchange, ""));
            let script = format!("PATH='{own}':$PATH; exec 2>&1; {command}");
            let run = Run::of(repo.command("sh").args(["-ec", &script]));
            let mut printed = run.assert_success().stdout.lines();
            for line in shown.lines() {
                assert!(printed.any(|actual| fits(line, actual)), "{page} shows {line:?}\n{run}");
            }
            count += 1;
        }
    }
    assert!(count > 0, "{page} has no session");
}

fn fits(shown: &str, printed: &str) -> bool {
    let Some((start, rest)) = shown.split_once(ANY_TEXT) else { return shown == printed };
    let Some(printed) = printed.strip_prefix(start) else { return false };
    (0..=printed.len()).any(|at| printed.get(at..).is_some_and(|end| fits(rest, end)))
}

/// The workspace that the guides describe.
fn shop() -> Workspace {
    let tested = |name| Crate::lib(name).code("#[test]\nfn works() {}");
    let crates = [tested("db"), tested("api").dep("db"), tested("mail")];
    crates.into_iter().fold(Workspace::new().file("web/app.js", ""), Workspace::with).unverified()
}

fn runs_in_cargo(page: &str) {
    // A recheck would make a skip a matter of chance.
    let repo = shop().file("downwind.toml", "[trust]\nrecheck_percent = 0\n").build();
    repo.edit("crates/db/src/lib.rs");
    play(&repo, page);
}

table!(runs_in_cargo {
    readme: "README.md";
    cargo_guide: "docs/guides/cargo.md";
    ci_guide: "docs/guides/ci.md";
});

pub fn the_bazel_guide_runs(repo: &Monorepo) {
    let store = repo.scratch_folder().join("store");
    let view = repo.with_bazel(repo).with_env("DOWNWIND_STORE", store);
    repo.edit("core/a.txt");
    play(&view, "docs/guides/bazel.md");
}

#[test]
fn each_config_is_accepted_and_fits_the_schema() {
    let others = ["schema", "e2e", "api-web", "server"].map(Crate::bin);
    let repo = others.into_iter().fold(shop(), Workspace::with).build();
    let mut files = Vec::new();
    for (_, page) in pages() {
        for (_, config) in blocks(&page).filter(|(language, _)| *language == "toml") {
            // A unit of Bazel labels and other workspaces have no place in this Cargo workspace.
            if !config.contains("crates = [\"//") && !config.contains("workspaces = ") {
                repo.write("downwind.toml", config);
                repo.downwind("affected --all").assert_success();
            }
            files.push(repo.scratch_folder().join("downwind.toml"));
            fs::write(files.last().unwrap(), config).unwrap();
        }
    }
    schemas::validate(&repo, "config", &files).assert_success();
}
