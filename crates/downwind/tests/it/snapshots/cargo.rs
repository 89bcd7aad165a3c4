//! Sessions in a Cargo workspace.

use downwind_testkit::{Crate, Repo, Runner, Workspace};

use super::transcript::Transcript;
use crate::fixtures::{A_LIB, OTHER_LIB, switched};

const CONFIG: &str = r#"
inert = ["notes"]
global_inputs = ["ci.env"]

[trust]
recheck_percent = 0

[units.web]
paths = ["web"]
test = "grep -q page web/index.html"

# `smoke` needs `build` to have passed.
[units.image]
paths = ["image"]
build = "grep -q FROM image/Dockerfile"
smoke = "true"
"#;

/// The binary `app` depends on `a`, and is compiled as a gate. `other` stands apart.
fn workspace() -> Repo {
    Workspace::new()
        .with(switched("a"))
        .with(Crate::bin("app").dep("a"))
        .with(switched("other"))
        .file("downwind.toml", CONFIG)
        .file("ci.env", "A=1\n")
        .file("notes/plan.txt", "plan\n")
        .file("web/index.html", "page\n")
        .file("image/Dockerfile", "FROM scratch\n")
        .unverified()
        .build()
        .with_runner(Runner::Cargo)
}

#[test]
fn cargo_session() {
    let repo = workspace();
    let mut transcript = Transcript::new(&repo);

    transcript.note("An inert file has changed.");
    repo.edit("notes/plan.txt");
    transcript.run("affected");
    transcript.run("test --evidence scanned");
    repo.commit();

    transcript.note("So has a global input.");
    repo.edit("ci.env");
    transcript.run("affected");
    transcript.run("affected --format json");
    repo.commit_to_base();

    transcript
        .note("That is now the base. The crate `a` and the paths of both units have changed.");
    repo.edit(A_LIB);
    repo.commit();
    repo.edit("web/index.html");
    repo.edit("image/Dockerfile");
    repo.commit();
    transcript.run("affected");
    transcript.run("affected --format args");
    transcript.run("affected --format json");
    transcript.run("affected --exec 'echo selected'");
    transcript.run("affected --all");
    transcript.run("affected --base missing");
    transcript.run("affected --base missing --strict");
    transcript.run("why app");
    transcript.run("why other");
    transcript.run("replay --commits 4");
    transcript.run("replay --commits 2 --format json");
    transcript.assert_snapshot("cargo_selection");

    transcript.note("Nothing has passed yet.");
    transcript.run("test");
    transcript.note("The passes are stored.");
    transcript.run("affected");
    transcript.run("test");
    transcript.run("test --format json");
    transcript.run("why a");
    transcript.run("test --shadow --format json");

    transcript.note("The test of `a` begins to fail, with no change to its inputs.");
    repo.set_switch("a", true);
    transcript.run("test a --no-cache");
    transcript.note("The failure is stored.");
    transcript.run("why a");
    transcript.run("test a --format json");
    transcript.note("The test passes again, and the build command of `image` fails.");
    repo.set_switch("a", false);
    repo.write("image/Dockerfile", "broken\n");
    transcript.run("test");
    transcript.note("The crate `other` does not compile.");
    repo.append(OTHER_LIB, "compile_error!(\"broken\");");
    transcript.run("test other");
    repo.discard_changes();
    transcript.note("`other` reads a computed path, and nobody owns a new file.");
    repo.append(
        OTHER_LIB,
        r#"pub fn read(name: &str) { let _ = std::fs::read(format!("../../{name}")); }"#,
    );
    repo.write("stray/data.txt", "data\n");
    repo.commit();
    transcript.run("affected");
    transcript.run("doctor");
    transcript.run("doctor --format json");
    transcript.assert_snapshot("cargo_test");

    transcript.run("store stats");
    transcript.run("store stats --format json");
    transcript.store();
    transcript.assert_snapshot("cargo_store");
}

#[test]
fn cargo_precise_session() {
    let reads_a_file = r#"assert_eq!(a::value(), 1); std::fs::read("data.txt").unwrap();"#;
    let repo = Workspace::new()
        .with(Crate::lib("a").manifest("[lib]\ndoctest = false"))
        .with(Crate::empty("b").dep("a").test(reads_a_file).file("data.txt", "data\n"))
        .file("downwind.toml", "[trust]\nrecheck_percent = 0\n")
        .build()
        .with_runner(Runner::Cargo);
    let mut transcript = Transcript::new(&repo);
    transcript.run("test --all --mode precise");

    transcript.note("`a` has gained a function that `b` does not link.");
    repo.append(A_LIB, "pub fn unused() -> u32 { 2 }");
    transcript.run("affected --mode precise --format json");
    transcript.run("why b --mode precise");
    transcript.run("test --mode precise --format json");

    transcript.note("A file that the test of `b` reads has changed.");
    repo.edit("crates/b/data.txt");
    transcript.run("why b --mode precise");
    transcript.run("test --mode precise");

    transcript.note("The function that `b` calls has changed, which fails its test.");
    repo.replace(A_LIB, "{ 1 }", "{ 3 }");
    transcript.run("test --mode precise");
    transcript.assert_snapshot("cargo_precise");

    transcript.store();
    transcript.assert_snapshot("cargo_precise_store");
}
