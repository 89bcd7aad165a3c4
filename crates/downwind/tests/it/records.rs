//! What a run leaves in the store.

use downwind_testkit::{Crate, Dep, Run, Runner, Workspace};
use serde_json::json;

use crate::fixtures::{A_LIB, switched, trusting};

#[test]
fn a_nextest_run_records_its_origin_decisions_results_and_costs() {
    let a = switched("a").dep(Dep::registry("x", "1"));
    let repo =
        trusting(Workspace::new().published(Crate::lib("x")).with(a).with(switched("b")), "")
            .build()
            .scanning();
    repo.edit(A_LIB);
    repo.set_switch("a", true);
    let repo = repo
        .with_runner(Runner::Nextest)
        .with_env("DOWNWIND_RUN_ID", "77")
        .with_env("DOWNWIND_RUN_URL", "https://ci.example/77");
    repo.test_with("--base main --lane nightly").assert_code(1);

    let start = &repo.records("start")[0];
    let end = &repo.records("end")[0];
    let branch = repo.git("branch --show-current");
    let commit = repo.git("rev-parse HEAD");
    let origin = json!({"commit": commit.trim(), "tree": start["origin"]["tree"], "branch": branch.trim(), "scope": branch.trim(),
        "lane": "nightly", "ci_run": "77", "pipeline": "77", "link": "https://ci.example/77"});
    assert_eq!((&start["origin"], &end["origin"], &end["run"]), (&origin, &origin, &start["run"]));
    assert_eq!((&end["ending"], &end["units"][0]["blamed"]), (&json!("failed"), &json!(["a"])));
    let compiled = end["units"][0]["compiled"]
        .as_array()
        .unwrap()
        .iter()
        .map(|package| json!([package["package"], package["first_party"]]));
    assert_eq!(compiled.collect::<Vec<_>>(), [json!(["a", true]), json!(["x", false])]);
    assert!(end["units"][0]["sccache"].is_null());

    let checks = repo.records("check");
    let check = |target: &str| {
        checks.iter().find(|check| check["target"] == target && check["suite"] == "lib").unwrap()
    };
    let test = &check("a")["result"]["tests"][0];
    assert_eq!((&check("a")["cause"], &check("a")["changed"]), (&json!("no-green"), &json!(A_LIB)));
    assert!(test["name"] == "unit" && test["status"] == "failed" && test["ms"].is_u64(), "{test}");
    assert!(checks.iter().all(|check| check["target"] == "a"), "what is skipped is only counted");
    assert_eq!(end["skipped"]["unchanged"]["checks"], 2, "{end}");

    repo.edit(A_LIB);
    repo.test();
    assert_ne!(
        repo.records("start")[1]["origin"]["tree"],
        origin["tree"],
        "an edit changes the tree's id"
    );
}

#[test]
fn the_values_of_variables_reach_no_record_or_output() {
    let config = "env = ['TOKEN']\n[units.u]\ncrates = ['a']\nenv = { PASSWORD = 'hunter2-unit' }";
    let repo = trusting(Workspace::new().with(switched("a")), config).build();
    let store = repo.scratch_folder().join("store");
    let repo = repo.with_env("DOWNWIND_STORE", &store).with_env("TOKEN", "hunter2-env");
    let run = repo
        .with_env("DOWNWIND_RUN_URL", "https://me:hunter2@ci.example/1?token=hunter2")
        .test_with("--all")
        .run;
    let why = repo.with_env("TOKEN", "hunter2-other").downwind("why a --all");
    why.assert_stdout_has("variable TOKEN");
    let file = String::from_utf8_lossy(&std::fs::read(store).unwrap()).into_owned();
    assert!(file.contains("variable TOKEN"));
    assert!(![file, run.to_string(), why.to_string()].iter().any(|text| text.contains("hunter2")));
}

#[test]
fn sccache_counts_are_recorded() {
    let repo =
        trusting(Workspace::new().with(Crate::lib("a")).with(switched("b").dep("a")), "").build();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let repo = repo
        .with_env("RUSTC_WRAPPER", "sccache")
        .with_env("SCCACHE_DIR", repo.scratch_folder())
        .with_env("SCCACHE_SERVER_PORT", port.to_string())
        .with_env("SCCACHE_IDLE_TIMEOUT", "60");
    let server = |flag| Run::of(repo.command("sccache").arg(flag));
    server("--start-server").assert_success();
    repo.test_with("--all");
    repo.cargo("clean");
    repo.test_with("--all --no-cache");
    server("--stop-server");
    let counts: Vec<_> =
        repo.records("end").iter().map(|end| end["units"][0]["sccache"].clone()).collect();
    assert_eq!(counts, [json!({"hits": 0, "misses": 1}), json!({"hits": 1, "misses": 0})]);
}
