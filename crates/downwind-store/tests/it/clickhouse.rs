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

#[test]
fn an_encrypted_connection_goes_through_the_proxy_over_tls() {
    use std::io::{BufRead, BufReader, Write, copy};
    use std::net::{TcpListener, TcpStream};

    let server = <ClickHouse as downwind_testkit::SharedStore>::start_with_tls();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let access =
        server.access().with("HTTPS_PROXY", &format!("http://{}", proxy.local_addr().unwrap()));
    let (sender, requests) = std::sync::mpsc::channel();
    let address = server.address();
    std::thread::spawn(move || {
        for mut client in proxy.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map(Result::unwrap);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            sender.send(head[0].clone()).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(&address).unwrap();
            for (mut from, mut to) in
                [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
            {
                std::thread::spawn(move || copy(&mut from, &mut to));
            }
        }
    });
    crate::shared::open(&access.clone().with("NO_PROXY", "127.0.0.1")).unwrap().stats().unwrap();
    assert!(requests.try_recv().is_err());
    crate::shared::open(&access).unwrap().stats().unwrap();
    assert_eq!(requests.try_recv().unwrap(), format!("CONNECT {} HTTP/1.1", server.address()));
}
