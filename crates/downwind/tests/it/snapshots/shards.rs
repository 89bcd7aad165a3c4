//! A run in two shards, from the plan to the gate.

use downwind_testkit::{Runner, Workspace};

use super::transcript::Transcript;
use crate::fixtures::{A_LIB, B_LIB, switched};

#[test]
fn sharded_session() {
    let repo = Workspace::new()
        .with(switched("a"))
        .with(switched("b"))
        .with(switched("other"))
        .file("downwind.toml", "[trust]\nrecheck_percent = 0\n")
        .build()
        .with_runner(Runner::Cargo);
    let mut transcript = Transcript::new(&repo);
    let files = "--plan ../plan.json --results ../results";

    transcript.run("test --all");
    transcript.note("`a` and `b` have changed, and the test of `b` fails.");
    repo.edit(A_LIB);
    repo.edit(B_LIB);
    repo.commit();
    repo.set_switch("b", true);
    transcript.run("plan --shards 2 --format github --plan ../plan.json");
    transcript.file("../plan.json");
    transcript.run(&format!("test --shard 1 {files}"));
    transcript.file("../results/shard-1.json");
    transcript.file("../results/shard-1.xml");
    transcript.run(&format!("gate {files}"));
    transcript.run(&format!("test --shard 2 {files}"));
    transcript.file("../results/shard-2.json");
    transcript.run(&format!("gate {files} --junit ../junit.xml"));
    transcript.file("../junit.xml");

    transcript.note("The second shard passes when it is retried.");
    repo.set_switch("b", false);
    transcript.run(&format!("test --shard 2 {files} --format json"));
    transcript.run(&format!("gate {files}"));
    transcript.run(&format!("test --shard 3 {files}"));
    transcript.run("plan --shards 2");
    transcript.assert_snapshot("shards");

    transcript.store();
    transcript.assert_snapshot("shards_store");
}
