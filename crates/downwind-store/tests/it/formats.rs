//! Files as released versions wrote them. Never change one; add another with each format.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use downwind_schema::records::{FORMAT, ResultState};
use downwind_store::{Address, import};
use downwind_testkit::{ClickHouse, Minio};

use crate::conformance::Backend;
use crate::samples::{
    Scratch, assert_holds, day, everything, history, key, stored_result, traced_green,
};

fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/formats", name].iter().collect()
}

#[test]
fn a_store_of_every_format_opens_whole_and_takes_new_records() {
    for format in 1..=FORMAT {
        let scratch = Scratch::new();
        fs::copy(fixture(&format!("{format}.sqlite")), scratch.file()).unwrap();
        assert_whole_and_usable(&scratch);
    }
}

#[test]
fn a_clickhouse_store_of_every_format_opens_whole_and_takes_new_records() {
    for format in 1..=FORMAT {
        let server = ClickHouse::start();
        let dump = fs::read_to_string(fixture(&format!("{format}.clickhouse.sql"))).unwrap();
        for statement in dump.split_terminator(";\n") {
            server.sql(statement);
        }
        assert_whole_and_usable(&server);
    }
}

#[test]
fn a_minio_store_of_every_format_opens_whole_and_takes_new_records() {
    for format in 1..=FORMAT {
        let server = Minio::start();
        let dump = fs::read(fixture(&format!("{format}.s3.json"))).unwrap();
        for (name, content) in serde_json::from_slice::<BTreeMap<String, String>>(&dump).unwrap() {
            server.put(&name, &content);
        }
        assert_whole_and_usable(&server);
    }
}

fn assert_whole_and_usable(backend: &dyn Backend) {
    let store = &mut *backend.connect();
    assert_holds(store, &everything());
    assert_eq!(store.results(&[key(1)]).unwrap(), [traced_green()]);
    assert_eq!(store.results(&[key(3)]).unwrap(), [stored_result("c", 3, ResultState::Red, 0)]);
    assert_eq!(store.red_targets().unwrap(), ["c"]);
    assert_eq!(store.starts("fix/é", day(0)).unwrap().len(), 1);
    store.append(&history("run-2", 2)).unwrap();
    assert_eq!(store.stats().unwrap().runs, 2);
}

#[test]
fn an_export_of_every_format_imports_whole() {
    for format in 1..=FORMAT {
        let scratch = Scratch::new();
        let store = &mut *scratch.connect();
        import(store, &mut &fs::read(fixture(&format!("{format}.jsonl"))).unwrap()[..], "export")
            .unwrap();
        assert_holds(store, &everything());
    }
}

#[test]
fn another_programs_database_is_refused_and_left_alone() {
    let scratch = Scratch::new();
    rusqlite::Connection::open(scratch.file())
        .unwrap()
        .execute_batch("CREATE TABLE theirs (x)")
        .unwrap();
    let before = fs::read(scratch.file()).unwrap();
    let failure = Address::File(scratch.file()).open().err().unwrap();
    assert!(failure.cause.contains("not downwind's"), "{failure}");
    assert_eq!(fs::read(scratch.file()).unwrap(), before);
}
