//! The commands around the tests: set-up, tasks, reports and upkeep.

use downwind_testkit::{Runner, Workspace};

use super::transcript::Transcript;
use crate::fixtures::{A_LIB, switched};

const CONFIG: &str = r#"
[trust]
recheck_percent = 0

[tasks.check]
run = "cargo check --quiet {packages}"
"#;

#[test]
fn upkeep_session() {
    let repo = Workspace::new()
        .with(switched("a"))
        .with(switched("b"))
        .file("downwind.toml", CONFIG)
        .build()
        .with_runner(Runner::Cargo);
    let mut transcript = Transcript::new(&repo);

    transcript.run("report");
    transcript.run("run check --all");
    transcript.run("test --all -- --no-run");
    transcript.note("`a` has changed.");
    repo.edit(A_LIB);
    repo.commit();
    transcript.run("run check");
    transcript.run(&format!("why {A_LIB}"));
    transcript.note("A report of live runs would differ each time.");
    repo.write("../export.jsonl", include_str!("../../../../downwind-store/tests/formats/1.jsonl"));
    transcript.run("store import ../export.jsonl --store ../other.db");
    transcript.run("report --store ../other.db");
    transcript.run("store export ../again.jsonl --store ../other.db");
    transcript.run("store prune");
    transcript.run("trim");
    transcript.run("init --ci github --share false --out ../generated");
    transcript.run("bazel-diff warmup");
    transcript.assert_snapshot("upkeep");
}
