//! A plan, results and a config that the first release wrote. Stores have their own tests.

use downwind_testkit::{Crate, Workspace};

const FIRST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1");

#[test]
fn a_gate_reads_a_plan_and_results_of_schema_1() {
    let repo = Workspace::new().with(Crate::lib("a")).unverified().build();
    let outside = repo.scratch_folder();
    repo.downwind(format!(
        "-C {} gate --plan {FIRST}/plan.json --results {FIRST}/results",
        outside.display()
    ))
    .assert_code(1)
    .assert_stdout_has("1 of 2 shards passed")
    .assert_stdout_has("- `a`: passed")
    .assert_stdout_has("`t`: `b/src/lib.rs:1:18: boom`");
}

#[test]
fn the_first_generated_config_still_turns_on_shadow_mode() {
    let repo = Workspace::new().with(Crate::lib("a")).build();
    repo.downwind(format!("--config {FIRST}/config.toml plan --all"))
        .assert_success()
        .assert_stderr_has("since shadow mode skips nothing");
}
