//! The ways in which programs print a value.

use std::collections::BTreeSet;

/// The punctuation that common URL encoders leave as it is.
const KEPT_IN_URLS: [&str; 6] = ["", "-._~", "-._~/", "-._*", "-._~!*'()", "-._~!*'();/?:@&=+$,#"];

/// The value itself, and as Rust's `Debug`, JSON, XML and URLs escape it.
pub(super) fn spellings(value: &str) -> BTreeSet<String> {
    let mut spellings = BTreeSet::from([value.to_owned()]);
    if value.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return spellings;
    }
    let json = json(value, false);
    spellings.extend([
        debug(value),
        debug(&debug(value)),
        value.escape_default().to_string(),
        value.as_bytes().escape_ascii().to_string(),
        debug(&json),
        json.replace('/', "\\/"),
        json,
        self::json(value, true),
        xml(value),
    ]);
    for kept in KEPT_IN_URLS {
        let upper = percent_encoded(value, kept, |byte| format!("%{byte:02X}"));
        let lower = percent_encoded(value, kept, |byte| format!("%{byte:02x}"));
        spellings.extend([upper.replace("%20", "+"), upper, lower]);
    }
    spellings
}

fn debug(value: &str) -> String {
    let quoted = format!("{value:?}");
    quoted[1..quoted.len() - 1].to_owned()
}

fn json(value: &str, is_ascii_only: bool) -> String {
    let mut escaped = String::new();
    for character in value.chars() {
        match character {
            '"' | '\\' | '\n' | '\r' | '\t' => escaped.extend(character.escape_default()),
            '\u{8}' => escaped.push_str("\\b"),
            '\u{c}' => escaped.push_str("\\f"),
            _ if character < ' ' || is_ascii_only && !character.is_ascii() => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    escaped.push_str(&format!("\\u{unit:04x}"));
                }
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

fn xml(value: &str) -> String {
    value.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn percent_encoded(value: &str, kept: &str, encode: fn(u8) -> String) -> String {
    let mut encoded = String::new();
    for byte in value.bytes() {
        if byte.is_ascii_alphanumeric() || kept.as_bytes().contains(&byte) {
            encoded.push(char::from(byte));
        } else {
            encoded.push_str(&encode(byte));
        }
    }
    encoded
}
