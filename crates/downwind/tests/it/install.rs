//! The ways in which users get and start downwind.

use std::fs;
use std::path::Path;
use std::process::Command;

use downwind_testkit::{Repo, Run, tool};
use serde_json::Value;

use crate::docs::own_file;
use crate::fixtures::{A_LIB, switched, with_a_green};

fn built() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_cargo-downwind")).parent().unwrap()
}

fn shell(repo: &Repo, script: &str) -> Run {
    Run::of(repo.command("bash").args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script]))
}

#[test]
fn the_archive_runs_the_main_job_also_as_a_cargo_command() {
    let repo = with_a_green(switched("a"), "");
    let folder = repo.scratch_folder();
    // Its own environment, since it reads the licences of the dependencies.
    let mut release = Command::new(own_file("scripts/release"));
    release.arg(&folder).env("DOWNWIND_RELEASE_BINARIES", built());
    Run::of(&mut release).assert_success();
    let unpack =
        "shasum -c *.sha256; tar -xzf *.tar.gz --strip-components=1; find share -type f -size +1";
    let files = shell(&repo.at(&folder), unpack);
    for name in ["downwind.1", "_downwind", "downwind.fish", "LICENSE-MIT", "THIRD-PARTY-LICENSES"]
    {
        files.assert_success().assert_stdout_has(&format!("/{name}\n"));
    }
    let page = repo.at(&folder).read("share/man/man1/downwind.1");
    assert!(
        page.contains("DOWNWIND STORE PRUNE") && page.contains(r"\-\-shard\-duration"),
        "{page}"
    );

    let installed = repo.with_env("TOP", &folder);
    let complete = "source $TOP/share/bash-completion/completions/downwind; COMP_WORDS=(downwind aff) COMP_CWORD=1; _downwind downwind aff downwind; echo $COMPREPLY";
    shell(&installed, complete).assert_lines(&["affected"]);
    repo.edit(A_LIB);
    shell(&installed, "PATH=$TOP/bin:$PATH cargo downwind test").assert_success();
    assert_eq!(repo.take_journal(), ["a:unit"]);
    // Cargo adds nothing to the fingerprint.
    repo.test().assert_skipped("a", "green");
}

#[test]
fn the_action_fits_its_schema_and_keeps_arguments_as_text() {
    let repo = with_a_green(switched("a"), "");
    let action = own_file("action.yml");
    let checker = |name| repo.command(tool("check-jsonschema").join("bin").join(name));
    let schema = ["--no-cache", "--builtin-schema", "vendor.github-actions"];
    Run::of(checker("check-jsonschema").args(schema).arg(&action)).assert_success();
    let to_json =
        "import json, sys, ruamel.yaml as y; print(json.dumps(y.YAML().load(open(sys.argv[1]))))";
    let action: Value = Run::of(checker("python").args(["-c", to_json]).arg(&action)).json();
    let script = |index: usize| action["runs"]["steps"][index]["run"].as_str().unwrap();

    let temp = repo.at(repo.scratch_folder());
    temp.symlink("downwind/bin", built().to_str().unwrap());
    let job = [("RUNNER_TEMP", ""), ("GITHUB_PATH", "path"), ("GITHUB_OUTPUT", "output")]
        .iter()
        .fold(repo.clone(), |job, (name, file)| job.with_env(name, temp.path(file)));
    shell(&job.with_env("GITHUB_ACTION_PATH", own_file("")), script(0)).assert_success();
    assert!(temp.read("output").starts_with("key=downwind-"));

    let step = |command: &str, args: &str| {
        let job =
            job.with_env("DOWNWIND_ACTION_COMMAND", command).with_env("DOWNWIND_ACTION_ARGS", args);
        shell(&job.with_env("DOWNWIND_ACTION_STORE", temp.path("a store")), script(4))
    };
    step("", "").assert_success().assert_lines(&[]);
    assert!(Path::new(temp.read("path").trim()).join("downwind").exists());
    step("test", "  --all \r\n\n").assert_success();
    assert!(repo.take_journal() == ["a:unit"] && fs::exists(temp.path("a store")).unwrap());
    step("why", "$(touch x) *").assert_code(2).assert_stderr_has("$(touch x) *");
}
