//! What downwind says about arguments, config and surroundings that it cannot use.

use downwind_testkit::{Runner, Workspace, write_program};

use super::transcript::Transcript;
use crate::fixtures::switched;

const BAD_CONFIGS: &[&str] = &[
    "inert = [",
    "inret = []",
    "inert = 'docs'",
    "inert = ['a[']",
    "features = 'some'",
    "cargo.runer = 'cargo'",
    "cargo.runner = 'make'",
    "cargo.args = '--release'",
    "bazel.startup = []",
    "bazel.configurations.linux = '--cpu=k8'",
    "crates.missing.inputs = ['data']",
    "crates.a.depends_on = ['missing']",
    "gates.max = -1",
    "trust.ttl = 'soon'",
    "trust.recheck_percent = 101",
    "units.web.crates = ['missing']",
    "units.web.needs = ['a']",
];

/// Valid for one build system, and ignored by the other.
const BAZEL_CONFIG: &str = "bazel.args = ['--config=ci']";
const CARGO_CONFIGS: &[&str] = &[
    "cargo.runner = 'cargo'",
    "crates.a.inputs = ['data']",
    "gates.max = 1",
    "features = 'selected'",
];

#[test]
fn refusals() {
    let repo = Workspace::new().with(switched("a")).build().with_runner(Runner::Cargo);
    let mut transcript = Transcript::new(&repo);

    transcript.note("Bazel's flags in a Cargo workspace. Some are ignored.");
    transcript.run("affected --via cache");
    transcript.run("affected --fresh");
    transcript.run("affected --kind all");
    transcript.run("affected --configuration linux");
    transcript.run("affected --bazel-startup-flag=--batch");
    transcript.run("affected --build-system bazel");
    transcript.run("doctor --experiment");
    transcript.run("cache diff");

    transcript.note("Unknown names, and flags that do not go together.");
    transcript.run("test missing");
    transcript.run("test unit:missing");
    transcript.run("why missing");
    transcript.run("affected --json");
    transcript.run("affected --all --base main");
    transcript.run("affected --head missing");
    transcript.run("affected --config missing.toml");
    transcript.run("test --plan missing.json --shard 1");
    transcript.run("gate");

    transcript.note("A store that cannot be opened.");
    repo.write("../garbage.db", "This is no database.\n");
    transcript.run("store stats --store ../garbage.db");
    transcript.run("store stats --store ftp://store");
    transcript.run("test --all --store ../garbage.db");

    transcript.note("No workspace.");
    repo.git("init --template= ../empty");
    transcript.run("-C ../empty affected");
    transcript.note("No repository.");
    repo.write("../plain/Cargo.toml", "[workspace]\n");
    transcript.run("-C ../plain affected");
    transcript.assert_snapshot("refused_commands");

    for config in BAD_CONFIGS.iter().chain([&BAZEL_CONFIG]) {
        transcript.note(&format!("downwind.toml: {config}"));
        repo.write("downwind.toml", config);
        transcript.run("affected --all");
    }
    repo.remove("downwind.toml");
    transcript.assert_snapshot("refused_config");

    transcript.note("A Bazel workspace, whose Bazel fails at once.");
    repo.remove("Cargo.toml");
    repo.remove("crates");
    repo.write("MODULE.bazel", "");
    repo.commit_to_base();
    write_program(&repo.path("../bazel"), "#!/bin/sh\nexit 37\n");
    let bazel = format!("--bazel {}", repo.folder().with_file_name("bazel").display());
    transcript.run(&format!("{bazel} test --hermetic"));
    transcript.run(&format!("{bazel} doctor --fix"));
    transcript.run(&format!("{bazel} affected --configuration missing"));
    transcript.run(&format!("{bazel} affected --via cache --kind all"));
    transcript.run(&format!("{bazel} affected --via cache --head main~1"));
    transcript.run("affected --build-system cargo");
    transcript.run("affected --bazel /missing/bazel");
    for config in CARGO_CONFIGS {
        transcript.note(&format!("downwind.toml: {config}"));
        repo.write("downwind.toml", config);
        transcript.run(&format!("{bazel} affected --all"));
    }
    transcript.assert_snapshot("refused_in_bazel");

    let mut transcript = Transcript::new(&repo.with_env("PATH", repo.scratch_folder()));
    transcript.note("git is not on PATH.");
    transcript.run("affected");
    transcript.assert_snapshot("refused_without_git");
}
