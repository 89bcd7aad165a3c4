//! git's attribute files, as far as they change the bytes that a checkout writes.

use bstr::ByteSlice;
use downwind_schema::digest::{Digest, Encoder};

const CONVERSIONS: [&str; 7] =
    ["binary", "crlf", "eol", "filter", "ident", "text", "working-tree-encoding"];

/// Covers each line that sets or unsets a conversion; `None` if there is none. Where the file
/// defines a macro, any line may use it.
pub(crate) fn meaning(text: &[u8]) -> Option<Digest> {
    let is_conversion = |word: &[u8]| {
        let name =
            word.trim_start_with(|character| matches!(character, '-' | '!')).split_str("=").next();
        CONVERSIONS.iter().any(|known| Some(known.as_bytes()) == name)
    };
    let has_macros = text.contains_str("[attr]");
    let lines = text.lines().map(|line| line.fields().collect::<Vec<_>>());
    let lines: Vec<_> = lines
        .filter(|words| match &words[..] {
            [pattern, rest @ ..] => {
                !pattern.starts_with(b"#")
                    && (has_macros || rest.iter().any(|word| is_conversion(word)))
            }
            [] => false,
        })
        .collect();
    let digest = lines
        .iter()
        .fold(&mut Encoder::new("attributes"), |encoder, line| encoder.list(line))
        .finish();
    (!lines.is_empty()).then_some(digest)
}
