//! What must hold for the masking of secrets, whatever surrounds them.

use bstr::ByteSlice;
use downwind_os::{
    fits_redacted_arguments, hide_variable, redact, redact_arguments, redact_link, redact_output,
};

const SECRET: &str = "zq81-known-secret-77";

pub(crate) fn samples() -> Vec<Vec<u8>> {
    [
        "see https://me:pass%20word@host.test:8080/a?token=abc&page=1#top and clickhouse+http://u:p@[::1]/db",
        "--remote_header=Authorization=Bearer\nabc\n--test_env\nKEY=value\n--config\nenv.A=\"b\"\n--\nfilter",
        "{\"password\": \"a\\u0041\\n\"} \x1b[31mAuthorization: Basic YTpi\x1b[0m",
    ]
    .map(Vec::from)
    .into()
}

pub(crate) fn check(bytes: &[u8]) {
    let text = bytes.to_str_lossy();
    redact(&text);
    redact_link(&text);
    let words: Vec<String> = text.lines().map(String::from).collect();
    assert!(fits_redacted_arguments(&words, &redact_arguments(&words)));
    static HIDDEN: std::sync::Once = std::sync::Once::new();
    HIDDEN.call_once(|| hide_variable("API_TOKEN", SECRET));
    assert!(!redact_output(&format!("{text} {SECRET} {text}")).contains(SECRET));
}
