//! Text outside ASCII. Bazel keeps UTF-8 as Latin-1 characters, and some of its logs show that.

use std::borrow::Cow;

/// The text that was meant: `Ã¼` becomes `ü`, and `ü` stays.
pub(crate) fn repaired(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let bytes = text.chars().map(u8::try_from).collect::<Result<Vec<u8>, _>>().ok();
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()).map_or(text.into(), Cow::Owned)
}

/// Repairs each string in a line of JSON by itself, since only some fields need it.
pub(crate) fn repaired_json(line: &str) -> Cow<'_, str> {
    if line.is_ascii() {
        line.into()
    } else {
        line.split_inclusive('"').map(repaired).collect::<String>().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_misread_strings_change() {
        assert_eq!(repaired_json(r#"["Ã¼", "ü", "日", "a"]"#), r#"["ü", "ü", "日", "a"]"#);
    }
}
