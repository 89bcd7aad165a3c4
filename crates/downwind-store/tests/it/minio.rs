//! The S3 store, against a real MinIO server.

use std::io::ErrorKind;
use std::net::TcpListener;

use downwind_core::decide::TrustedScopes;
use downwind_engine::failure::FailureKind;
use downwind_schema::records::{Record, ResultState, StoredResult};
use downwind_testkit::{Minio, Relay};

use crate::conformance::{Backend, put};
use crate::samples::{assert_holds, day, everything, history, key, stored_result};
use crate::shared::{assert_refused, open};

crate::shared::suite!(Minio);

#[test]
fn bad_settings_are_refused_and_never_shown() {
    let server = Minio::start();
    let with = |name, value| server.access().with(name, value);
    assert_refused(&with("AWS_SECRET_ACCESS_KEY", "hunter2-wrong"), "check the credentials");
    assert_refused(&with("AWS_ACCESS_KEY_ID", "hunter2-nobody"), "check the credentials");
    assert_refused(&with("AWS_SESSION_TOKEN", "hunter2-token"), "check the credentials");
    assert_refused(&with("AWS_SESSION_TOKEN", "hunter2\n"), "AWS_SESSION_TOKEN holds a line break");
    assert_refused(&with("AWS_REGION", "hunter2 west"), "AWS_REGION is no region");
    assert_refused(&with("AWS_ALLOW_HTTP", ""), "needs AWS_ALLOW_HTTP=true");
    assert_refused(&server.access().replacing("http://", "http://me:hunter2@"), "not of the form");
    assert_refused(&server.access().replacing("s3://results", "s3://absent"), "create a bucket");
    server.put("downwind.json", "theirs");
    assert_refused(&server.access(), "not downwind's");
}

/// The metadata service is moved to a socket of this test, so that not even a bug reaches the real one.
#[test]
fn without_keys_nothing_asks_for_the_machines_role() {
    let server = Minio::start();
    let metadata = TcpListener::bind("127.0.0.1:0").unwrap();
    server.connect().append(&everything()).unwrap();
    let keyless = (server.access().with("AWS_ACCESS_KEY_ID", "").with("AWS_SECRET_ACCESS_KEY", ""))
        .with("AWS_METADATA_ENDPOINT", &format!("http://{}", metadata.local_addr().unwrap()));
    assert_refused(&keyless, "no credentials");
    assert_refused(&keyless.clone().with("AWS_ROLE_ARN", "role"), "no credentials");

    server.mc(&["anonymous", "set", "download", "store/results"]);
    let anonymous = &mut *open(&keyless.with("AWS_SKIP_SIGNATURE", "true")).unwrap();
    assert_holds(anonymous, &everything());
    assert_eq!(anonymous.forget(&|_| true).unwrap_err().kind, FailureKind::ReadOnly);
    metadata.set_nonblocking(true).unwrap();
    assert_eq!(metadata.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn the_documented_policy_keeps_a_branch_out_of_the_trusted_scope() {
    let docs = include_str!("../../../../docs/reference/store.md");
    let policy = docs.split("```").find_map(|block| block.strip_prefix("json\n")).unwrap();
    let server = Minio::start();
    let owner = &mut *server.connect();
    let trusted = stored_result("a", 1, ResultState::Green, 0);
    put(owner, [trusted.clone()]);
    let policy = policy.replace("BUCKET", "results").replace("PREFIX", "downwind");
    let branch = &mut *open(&server.user("branch", &policy)).unwrap();

    let own =
        StoredResult { scope: "fix/é".into(), ..stored_result("a", 2, ResultState::Green, 0) };
    let records = [history("run-1", 1), vec![Record::Result(own)]].concat();
    branch.append(&records).unwrap();
    for failure in [
        branch.append(&[Record::Result(stored_result("a", 3, ResultState::Green, 0))]).unwrap_err(),
        branch.put_blob(&key(1), b"", day(0)).unwrap_err(),
        branch.forget(&|_| true).unwrap_err(),
    ] {
        assert_eq!(failure.kind, FailureKind::ReadOnly, "{failure}");
    }
    assert_holds(branch, &[records, vec![Record::Result(trusted)]].concat());

    let red = StoredResult { scope: "fix/é".into(), ..stored_result("a", 1, ResultState::Red, 1) };
    put(branch, [red.clone()]);
    assert_eq!(owner.results(&[key(1), key(3)]).unwrap(), [red]);
}

/// A policy on the folder is all that keeps a user to a scope.
#[test]
fn a_result_counts_only_in_the_folder_of_its_scope() {
    let server = Minio::start();
    let store = &mut *server.connect();
    let green = stored_result("a", 1, ResultState::Green, 0);
    let id = format!("{}-{}", "0".repeat(15), "0".repeat(32));
    let history = serde_json::json!([Record::Result(green.clone())]);
    server.put(&format!("runs/main/results/{id}.run"), &history.to_string());
    for (scope, found) in [("fix", vec![]), ("main", vec![green.clone()])] {
        let pack = serde_json::json!([{"mark": green}]);
        server.put(&format!("marks/{scope}/{id}-g"), &pack.to_string());
        server.put(&format!("index/keys/0/{}/{id}-g.{scope}", key(1)), "");
        assert_eq!(store.results(&[key(1)]).unwrap(), found);
        assert_holds(store, &found.into_iter().map(Record::Result).collect::<Vec<_>>());
    }
}

#[test]
fn pruning_everything_leaves_only_the_label_the_inputs_and_what_is_not_downwinds() {
    let server = Minio::start();
    let store = &mut *server.connect();
    store.append(&everything()).unwrap();
    store.put_blob(&key(1), b"blob", day(0)).unwrap();
    for folder in ["marks/main", "index", "runs", "timings", "blobs"] {
        server.put(&format!("{folder}/theirs"), "theirs");
    }
    assert_eq!(store.prune(day(9), day(9)).unwrap(), 6);
    let left = server.mc(&["find", "store/results"]);
    let others: Vec<_> = left
        .lines()
        .filter(|name| !name.ends_with("/theirs") && !name.contains("/inputs/"))
        .collect();
    assert_eq!((left.lines().count(), others), (7, vec!["store/results/downwind/downwind.json"]));
}

#[test]
fn a_poll_that_finds_no_new_run_is_one_request() {
    let server = Minio::start();
    let relay = Relay::to(&server);
    let store = &mut *open(&relay.access()).unwrap();
    for runs in 1..3 {
        server.connect().append(&history(&runs.to_string(), 1)).unwrap();
        assert_eq!(store.starts("fix/é", day(0)).unwrap().len(), runs);
        relay.take_requests();
        assert_eq!(store.starts("fix/é", day(0)).unwrap().len(), runs);
        assert_eq!(relay.take_requests(), 1);
    }
}

#[test]
fn the_stores_own_credentials_come_first_and_are_not_mixed_with_others() {
    let server = Minio::start();
    let mut access = server.access();
    for (name, value) in server.variables().iter().filter(|(name, _)| name.starts_with("AWS_")) {
        access = access.with(name, "").with(&format!("DOWNWIND_{name}"), value);
    }
    let of_tests =
        ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"];
    let access = of_tests.iter().fold(access, |access, name| access.with(name, "of-the-tests"));
    open(&access).unwrap().append(&everything()).unwrap();
    assert_holds(&mut *server.connect(), &everything());
}

#[test]
fn a_server_without_conditional_writes_is_usable() {
    let server = Minio::start();
    let relay = Relay::to(&server);
    relay.refuse_conditional_writes();
    let store = &mut *open(&relay.access()).unwrap();
    let greens =
        [("a", 1), ("b", 2)].map(|(target, key)| stored_result(target, key, ResultState::Green, 0));
    put(store, greens.clone());
    assert_eq!(store.forget(&|target| target == "a").unwrap(), 1);
    assert_eq!(store.results(&[key(1), key(2)]).unwrap(), greens[1..]);
}

fn of_main() -> TrustedScopes {
    TrustedScopes::Branch { own: "pr:new".into(), trusted: "main".into() }
}

#[test]
fn a_look_up_does_not_grow_with_the_runs_at_its_keys() {
    let server = Minio::start();
    let relay = Relay::to(&server);
    let (writer, reader) = (&mut *server.connect(), &mut *open(&relay.access()).unwrap());
    let mut requests = Vec::new();
    for runs in [0..6, 6..60] {
        let last = runs.end - 1;
        for run in runs {
            let passed = stored_result("a", 1, ResultState::Green, run);
            let elsewhere = StoredResult { scope: format!("pr:{run}"), ..passed.clone() };
            put(writer, [passed, elsewhere, stored_result("b", 2, ResultState::Red, run)]);
        }
        relay.take_requests();
        let mut found = reader.deciding_results(&[key(1), key(2)], &of_main()).unwrap();
        requests.push(relay.take_requests());
        found.retain(|result| result.scope == "main");
        let newest = [("a", 1, ResultState::Green), ("b", 2, ResultState::Red)];
        assert_eq!(
            found,
            newest.map(|(target, key, state)| stored_result(target, key, state, last))
        );
    }
    assert_eq!(requests, [5, 5]);
}

#[test]
fn with_any_clocks_a_short_look_up_gives_no_green_that_a_whole_one_does_not() {
    let server = Minio::start();
    let store = &mut *server.connect();
    let mut rng = fastrand::Rng::with_seed(7);
    let keys: Vec<_> = (0..12).map(key).collect();
    let mut greens = 0;
    for round in 0..10 {
        for number in 0..12 {
            let state =
                [ResultState::Green, ResultState::Green, ResultState::Flaky, ResultState::Red]
                    [rng.usize(..4)];
            let result = StoredResult {
                scope: ["main", "pr:new", "other"][rng.usize(..3)].into(),
                suite: ["lib", "doctests"][rng.usize(..2)].into(),
                ..stored_result("a", number, state, round + rng.i64(0..4))
            };
            put(store, [result]);
        }
        let whole = store.results(&keys).unwrap();
        let mut short = store.deciding_results(&keys, &of_main()).unwrap();
        short.retain(|result| result.state == ResultState::Green && of_main().reads(&result.scope));
        assert!(short.iter().all(|green| whole.contains(green)), "round {round}");
        greens += short.len();
    }
    assert!(greens > 20, "only {greens} greens were found");
}

#[test]
fn a_false_pointer_hides_no_failure() {
    let server = Minio::start();
    let store = &mut *server.connect();
    put(store, [stored_result("a", 1, ResultState::Green, 0)]);
    put(store, [stored_result("a", 1, ResultState::Red, 1)]);
    let listing = server.mc(&["find", "store/results/downwind/index/keys"]);
    let real = listing.lines().find(|name| name.contains("_f_")).unwrap();
    let (_, suites) = real.split_once("_f_").unwrap();
    let id = format!("{}-{}", "0".repeat(15), "0".repeat(32));
    server.put(
        &format!("index/keys/0/{}/-{}_f_{:.12}-{id}-f.main", key(1), "0".repeat(15), suites),
        "",
    );
    let found = store.deciding_results(&[key(1)], &of_main()).unwrap();
    assert_eq!(found, [stored_result("a", 1, ResultState::Red, 1)]);
}
