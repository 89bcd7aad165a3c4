//! The parts from which the names of objects are made.

use downwind_schema::digest::Digest;
use jiff::Timestamp;

/// Some servers allow a segment 255 bytes, and one may hold this beside an id.
const LONGEST_TEXT: usize = 160;
const TIME_DIGITS: usize = 15;

/// Text as one segment, in which nothing means anything to a path, a URL or a policy.
///
/// Other bytes become `=` and two hexadecimal digits. Long text is cut, and ends in `==` and a hash.
pub(super) fn escaped(text: &str) -> String {
    let mut name = String::new();
    for byte in text.bytes() {
        match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'-' => name.push(byte.into()),
            b'.' if !name.is_empty() => name.push('.'),
            _ => name.push_str(&format!("={byte:02X}")),
        }
    }
    if name.is_empty() || name.len() > LONGEST_TEXT {
        name.truncate(LONGEST_TEXT - 34);
        name.push_str(&format!("=={:.32}", Digest::of("name", text)));
    }
    name
}

/// The text of a name that was not cut.
pub(super) fn unescaped(name: &str) -> Option<String> {
    let encoded = name.replace('=', "%");
    let text = percent_encoding::percent_decode_str(&encoded).decode_utf8().ok()?;
    (escaped(&text) == name).then(|| text.into_owned())
}

/// A time in milliseconds, such that names sort by it.
pub(super) fn time(at: Timestamp) -> String {
    format!("{:0TIME_DIGITS$}", at.as_millisecond().max(0))
}

/// A name that starts with a time, and that no other object has had.
pub(super) fn new_id(at: Timestamp) -> String {
    format!("{}-{}", time(at), uuid::Uuid::now_v7().simple())
}

/// Whether [`new_id`] could have made this. Objects with other names are not ours to read or delete.
pub(super) fn is_id(name: &str) -> bool {
    name.split_once('-').is_some_and(|(time, unique)| {
        (time.len(), unique.len()) == (TIME_DIGITS, 32)
            && time.bytes().chain(unique.bytes()).all(|byte| byte.is_ascii_hexdigit())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_becomes_one_plain_segment_of_its_own() {
        assert_eq!(escaped("release/1.2_x-y"), "release=2F1.2_x-y");
        assert_eq!(escaped("../*=é"), "=2E.=2F=2A=3D=C3=A9");
        for text in ["main", "../*=é", "%41", "=41"] {
            assert_eq!(unescaped(&escaped(text)).as_deref(), Some(text));
        }
        let cut = [String::new(), "é".repeat(99), "é".repeat(100)].map(|text| escaped(&text));
        assert!(cut.iter().all(|name| name.len() <= LONGEST_TEXT && unescaped(name).is_none()));
        assert_ne!(cut[1], cut[2]);
    }
}
