//! What downwind really prints fits its schemas, as another tool validates them.

use std::fs;
use std::path::Path;

use downwind_testkit::{Repo, Run, tool};

use super::own_file;
use crate::fixtures::{A_LIB, chain_from, switched};

pub const NAMES: [&str; 9] = [
    "config",
    "affected",
    "test",
    "plan",
    "shard-result",
    "report",
    "replay",
    "doctor",
    "store-stats",
];

pub fn validate(repo: &Repo, name: &str, files: &[impl AsRef<Path>]) -> Run {
    let mut command = repo.command(tool("check-jsonschema").join("bin/check-jsonschema"));
    command
        .args(["--no-cache", "--schemafile"])
        .arg(own_file(&format!("docs/schemas/{name}.json")));
    Run::of(command.args(files.iter().map(AsRef::as_ref)))
}

#[test]
fn each_document_fits_its_schema() {
    let repo = chain_from(switched("a")).unverified().build();
    repo.edit(A_LIB);
    repo.commit();
    repo.write("unowned", "");
    repo.set_switch("a", true);
    let folder = repo.scratch_folder();
    for (name, args) in [
        ("affected", "affected --format json"),
        ("plan", "plan --shards 2"),
        ("test", "test --format json"),
        ("report", "report --format json"),
        ("replay", "replay --format json"),
        ("doctor", "doctor --format json"),
        ("store-stats", "store stats --format json"),
    ] {
        let file = folder.join(format!("{name}.json"));
        fs::write(&file, repo.downwind(args).stdout).unwrap();
        validate(&repo, name, &[file]).assert_success();
    }
    repo.downwind(format!("test --plan {0}/plan.json --shard 1 --results {0}", folder.display()));
    validate(&repo, "shard-result", &[folder.join("shard-1.json")]).assert_success();
    validate(&repo, "test", &[folder.join("affected.json")]).assert_code(1);
}
