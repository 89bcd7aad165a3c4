//! How `plan` splits the work, and what it prints.

use downwind_testkit::{Crate, Run, Workspace};
use serde_json::{Value, json};

use super::{Planned, crates};
use crate::fixtures::{A_LIB, B_LIB, switched, trusting};

#[test]
fn a_plan_drops_what_has_a_proof_and_has_no_more_shards_than_targets() {
    let repo = crates("a b c d", "");
    repo.edit(A_LIB);
    repo.test().assert_code(0);
    repo.edit(B_LIB);
    repo.edit("crates/c/src/lib.rs");
    let planned = Planned::new(&repo, "--base main --shards 8");
    assert_eq!(planned.shards(), ["b", "c"]);
    assert_eq!(
        planned.plan["targets"],
        json!([
            {"id": "a", "decision": "skip", "proof": "green"},
            {"id": "b", "decision": "run"},
            {"id": "c", "decision": "run"},
            {"id": "d", "decision": "skip", "proof": "unchanged"},
        ])
    );
    assert_eq!(Planned::new(&repo, "--base main").shards(), ["b c"]);
    assert_eq!(repo.journal(), [""; 0]);
}

#[test]
fn crates_that_share_a_build_share_a_shard() {
    let user = |name: &str, library: &str| Crate::lib(name).dep(library);
    let workspace = [user("a", "x"), user("b", "y"), user("c", "x"), user("d", "y")]
        .into_iter()
        .chain([Crate::lib("x"), Crate::lib("y")]);
    let repo = workspace.fold(Workspace::new(), Workspace::with).unverified().build();
    let mut shards = Planned::new(&repo, "--all --shards 2").shards();
    shards.sort();
    assert_eq!(shards, ["a c x", "b d y"]);
}

#[test]
fn recorded_times_balance_the_shards() {
    let repo = crates("a b c d", "");
    let record = |(target, seconds): (&str, u64)| {
        let result = json!({"status": "passed", "ms": seconds * 1000, "tests": []});
        let check = |suite, result| {
            json!({
                "kind": "check", "run": "r", "at": "2020-01-01T00:00:00Z", "unit": "default",
                "target": target, "suite": suite, "result": result,
            })
        };
        format!(
            "{}\n{}\n",
            check("lib", result),
            check("build", json!({"status": "passed", "ms": 0, "tests": []}))
        )
    };
    let export = repo.scratch_folder().join("export");
    let times = [("a", 20), ("b", 60), ("c", 20), ("d", 20)].map(record).concat();
    std::fs::write(&export, format!("{{\"downwind_export\":1}}\n{times}")).unwrap();
    repo.downwind(format!("store import {}", export.display())).assert_success();
    for size in ["--shards 2", "--shard-duration 1m", "--shard-duration 1s --shards 2"] {
        let mut shards = Planned::new(&repo, format!("--all {size}")).shards();
        shards.sort();
        assert_eq!(shards, ["a c d", "b"], "{size}");
    }
}

#[test]
fn each_group_has_its_own_shards_and_runner() {
    let config = "[units.db]\ncrates = ['api-db']\n[plan]\ngroup_by = 'unit'\nrunner = 'small'\nrunners = { db = 'large' }";
    let members = [
        switched("api-db").at("services/db"),
        switched("api-web").at("services/web"),
        switched("tool"),
    ];
    let repo =
        trusting(members.into_iter().fold(Workspace::new(), Workspace::with), config).build();
    let groups = |args: &str| Planned::new(&repo, format!("--all {args}")).groups();
    assert_eq!(groups(""), ["db: api-db", "default: api-web tool"]);
    assert_eq!(groups("--group-by path"), ["crates: tool", "services: api-db api-web"]);
    assert_eq!(
        groups("--group-by path:services/db"),
        ["other: api-web tool", "services/db: api-db"]
    );
    assert_eq!(groups("--group-by label"), ["api: api-db api-web", "tool: tool"]);
    assert_eq!(groups("--group-by language"), ["rust: api-db api-web tool"]);

    let runners = |args: &str| {
        let matrix: Value = repo.downwind(format!("plan --all --format github {args}")).json();
        matrix["include"]
            .as_array()
            .unwrap()
            .iter()
            .map(|job| job["runner"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(runners(""), ["large", "small"]);
    assert_eq!(runners("--runner db=gpu --runner any"), ["gpu", "any"]);
}

#[test]
fn an_empty_plan_is_valid_in_every_format_and_passes_the_gate() {
    let repo = crates("a", "").passed();
    for format in ["github", "buildkite", "gitlab"] {
        let run = repo.downwind(format!("plan --base main --shards 4 --format {format}"));
        assert!(!run.assert_success().json::<Value>().to_string().contains("--shard"), "{run}");
        repo.downwind("gate").assert_success().assert_stderr_has("nothing to run");
    }
    repo.downwind("test --plan downwind-plan.json --shard 1")
        .assert_code(2)
        .assert_stderr_has("no shard 1");
}

#[test]
fn downwinds_own_files_in_the_checkout_are_no_change() {
    let repo = crates("a b c", "").passed();
    repo.edit(A_LIB);
    repo.edit(B_LIB);
    let output = std::fs::File::create(repo.path("plan.json")).unwrap();
    Run::of(repo.downwind_command("plan --base main --shards 2").stdout(output)).assert_success();
    for shard in 1..=2 {
        repo.downwind(format!("test --plan plan.json --shard {shard}")).assert_success();
    }
    repo.downwind("gate --plan plan.json").assert_success();
    assert_eq!(repo.journal(), ["a:unit", "b:unit"]);
    repo.remove("plan.json");
    repo.affected().assert_mapped(&["a", "b"]);
}

#[test]
fn bad_sizes_and_groups_are_refused_and_no_other_file_is_replaced() {
    let repo = crates("a", "");
    for args in ["--shards 0", "--group-by colour", "--shard-duration soon", "--plan Cargo.toml"] {
        repo.downwind(format!("plan --all {args}")).assert_code(2);
    }
    assert!(repo.read("Cargo.toml").contains("[workspace]"));
    repo.append("downwind.toml", "[plan]\ngroup_by = 'colour'");
    repo.downwind("plan").assert_code(2).assert_stderr_has("downwind.toml:");
}
