//! The ClickHouse store, against a real server.

use downwind_schema::digest::Digest;
use downwind_schema::records::{ResultState, StoredResult};
use downwind_testkit::{ClickHouse, Relay, SharedStore};

use crate::conformance::{Backend, put};
use crate::samples::{key, stored_result};
use crate::shared::{assert_refused, open};

crate::shared::suite!(ClickHouse);

#[test]
fn five_thousand_look_ups_are_one_request() {
    let server = ClickHouse::start();
    let relay = Relay::to(&server);
    let store = &mut *open(&relay.access()).unwrap();
    let keys: Vec<_> = (0..5000u32).map(|number| Digest::of("key", number.to_le_bytes())).collect();
    put(
        store,
        keys.iter()
            .map(|&key| StoredResult { key, ..stored_result("a", 0, ResultState::Green, 0) }),
    );
    relay.take_requests();
    assert_eq!(store.results(&keys).unwrap().len(), 5000);
    assert_eq!(relay.take_requests(), 1);
}

#[test]
fn bad_credentials_are_refused_and_never_shown() {
    let server = ClickHouse::start();
    let with = |name, value| server.access().with(name, value);
    assert_refused(&with("CLICKHOUSE_PASSWORD", "hunter2-wrong"), "check the credentials");
    assert_refused(&with("CLICKHOUSE_USER", "hunter2_nobody"), "check the credentials");
    assert_refused(
        &with("CLICKHOUSE_PASSWORD", "hunter2\n"),
        "CLICKHOUSE_PASSWORD holds a line break",
    );
    assert_refused(&server.access().replacing("://", "://hunter2:hunter2%0A@"), "line break");
    assert_refused(&server.reader(), "may not create them");
    let in_the_url = with("CLICKHOUSE_PASSWORD", "").replacing("://", "://:hunter2%2Dpassword@");
    assert_eq!(open(&in_the_url).unwrap().stats().unwrap().runs, 0);
}

/// A constraint on the column is all that keeps a user to a scope.
#[test]
fn a_row_counts_only_in_the_scope_that_its_column_names() {
    let server = ClickHouse::start();
    let store = &mut *server.connect();
    put(store, [stored_result("a", 1, ResultState::Green, 0)]);
    server.sql("CREATE TABLE results.copy ENGINE = Memory AS SELECT * FROM results.downwind_marks");
    for (scope, found) in [("fork:x:y", 0), ("main", 1)] {
        server.sql("TRUNCATE TABLE results.downwind_marks");
        server.sql(&format!(
            "INSERT INTO results.downwind_marks
             SELECT slot, id, '{scope}', target, unit, state, at, entry FROM results.copy"
        ));
        assert_eq!(store.results(&[key(1)]).unwrap().len(), found);
    }
}
