//! Export and import.

use downwind_store::{export, import};

use crate::conformance::Backend;
use crate::samples::{Scratch, assert_holds, everything};

fn exported() -> String {
    let scratch = Scratch::new();
    let mut text = Vec::new();
    let store = &mut *scratch.connect();
    store.append(&everything()).unwrap();
    assert_eq!(export(store, None, &mut text, "export").unwrap(), 7);
    String::from_utf8(text).unwrap()
}

#[test]
fn an_export_survives_a_byte_order_mark_crlf_and_blank_lines() {
    let scratch = Scratch::new();
    let store = &mut *scratch.connect();
    let text = format!("\u{feff}{}\r\n", exported().replace('\n', " \r\n"));
    assert_eq!(import(store, &mut text.as_bytes(), "export").unwrap(), 7);
    assert_holds(store, &everything());
}

#[test]
fn a_file_that_is_cut_newer_or_no_export_brings_in_no_green() {
    let whole = exported();
    for (text, cause) in [
        (whole[..whole.len() - 20].to_owned(), "export:8"),
        (whole.replacen(":1}", ":99}", 1), "format 99"),
        ("name,result\n".to_owned(), "not downwind's"),
        (String::new(), "not downwind's"),
    ] {
        let scratch = Scratch::new();
        let store = &mut *scratch.connect();
        let failure = import(store, &mut text.as_bytes(), "export").unwrap_err();
        assert!(failure.cause.contains(cause), "{failure}");
        assert_eq!(store.stats().unwrap().greens, 0);
    }
}
