//! Finds known values in text, in one pass.
//!
//! The search is for short pieces of each value. That finds a value of which only a part was
//! printed, and it bounds how many matches can end at one byte.

use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::escapes::spellings;
use super::fields::fields;
use super::mask::MASK;
use super::{harmless, urls};

/// A shorter value would match ordinary text.
const SHORTEST_SECRET: usize = 4;
/// A shorter match counts only as a whole word.
const SHORTEST_INSIDE_A_WORD: usize = 6;
/// How many bytes of a longer value are enough to know it by.
const PIECE: usize = 10;
/// The pieces of a longer value do not overlap, so that the automaton stays small.
const LONGEST_WITH_EVERY_PIECE: usize = 256;

/// The values to mask.
pub(super) struct Secrets {
    /// `None` if it could not be built. Then all text is masked.
    pieces: Option<AhoCorasick>,
    /// How values start and end, for text that was cut less than a piece into one.
    starts: BTreeSet<Vec<u8>>,
    ends: BTreeSet<Vec<u8>>,
}

impl Secrets {
    pub(super) fn new<'a>(values: impl Iterator<Item = &'a str>) -> Self {
        let spellings: BTreeSet<String> = values.flat_map(parts).flat_map(spellings).collect();
        let mut pieces = BTreeSet::new();
        let mut starts = BTreeSet::new();
        let mut ends = BTreeSet::new();
        for spelling in spellings.iter().map(String::as_bytes) {
            let length = spelling.len().min(PIECE);
            let step = if spelling.len() > LONGEST_WITH_EVERY_PIECE { PIECE } else { 1 };
            pieces.extend(spelling.windows(length).step_by(step));
            pieces.insert(&spelling[spelling.len() - length..]);
            for cut in SHORTEST_INSIDE_A_WORD..length {
                starts.insert(spelling[..cut].to_vec());
                ends.insert(spelling[spelling.len() - cut..].to_vec());
            }
        }
        // Indentation and rules are in much text, and tell nothing.
        pieces.retain(|piece| !piece.iter().all(|byte| b" -=".contains(byte)));
        let automaton =
            AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(pieces);
        Self { pieces: automaton.ok(), starts, ends }
    }

    pub(super) fn mask(&self, text: &str) -> String {
        let Some(pieces) = &self.pieces else { return MASK.to_owned() };
        let bytes = text.as_bytes();
        let cuts = || (SHORTEST_INSIDE_A_WORD..PIECE.min(bytes.len() + 1)).rev();
        let at_start = cuts().map(|cut| 0..cut).find(|cut| self.ends.contains(&bytes[cut.clone()]));
        let at_end = cuts()
            .map(|cut| bytes.len() - cut..bytes.len())
            .find(|cut| self.starts.contains(&bytes[cut.clone()]));
        let found = pieces.find_overlapping_iter(bytes).map(|found| found.range());
        let found =
            found.filter(|range| range.len() >= SHORTEST_INSIDE_A_WORD || is_word(bytes, range));

        let mut masked = String::new();
        let mut copied = 0;
        for range in joined(text, at_start.into_iter().chain(found).chain(at_end)) {
            masked.push_str(&text[copied..range.start]);
            masked.push_str(MASK);
            copied = range.end;
        }
        masked + &text[copied..]
    }
}

/// Widens matches to whole characters, and joins those that touch.
fn joined(text: &str, matches: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for found in matches {
        let mut range = text.floor_char_boundary(found.start)..text.ceil_char_boundary(found.end);
        while let Some(earlier) = ranges.pop_if(|earlier| earlier.end >= range.start) {
            range = earlier.start.min(range.start)..earlier.end.max(range.end);
        }
        ranges.push(range);
    }
    ranges
}

/// The value, and the parts of it that a program may print alone.
fn parts(value: &str) -> impl Iterator<Item = &str> {
    // A URL's scheme is in every other URL too.
    let whole = match value.split_once("://") {
        Some((scheme, rest)) if scheme.bytes().all(|byte| byte.is_ascii_lowercase()) => rest,
        _ => value,
    };
    let lines = whole.lines().map(str::trim);
    let parts = [whole].into_iter().chain(lines).chain(fields(whole)).chain(urls::password(value));
    parts.filter(|part| part.len() >= SHORTEST_SECRET && !harmless::is_setting(part))
}

fn is_word(text: &[u8], range: &Range<usize>) -> bool {
    let neighbours = [text[..range.start].last(), text.get(range.end)];
    !neighbours.into_iter().flatten().any(u8::is_ascii_alphanumeric)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(values: &[&str], text: &str) -> String {
        Secrets::new(values.iter().copied()).mask(text)
    }

    #[test]
    fn a_value_is_masked_however_it_is_escaped() {
        let value = "p\"é /+\n1";
        for printed in [
            value,
            r#"p\"é /+\n1"#,
            r#"p\\\"é /+\\n1"#,
            r#"p\"\u00e9 /+\n1"#,
            r#"p\"\xc3\xa9 /+\n1"#,
            "p%22%C3%A9%20%2F%2B%0A1",
            "p%22%C3%A9+%2F%2B%0A1",
        ] {
            assert_eq!(masked(&[value], &format!("<{printed}>")), "<***>", "{printed}");
        }
    }

    #[test]
    fn each_line_of_a_value_and_the_password_of_a_url_are_masked_alone() {
        let values = ["BEGIN\r\n  hunter2\r\nEND", "postgres://me:s3cret@db.test/app"];
        assert_eq!(masked(&values, "> hunter2, s3cret."), "> ***, ***.");
    }

    #[test]
    fn a_password_among_other_fields_is_masked_alone() {
        for (value, password) in [
            ("host=x password=s3cr3tpw", "s3cr3tpw"),
            ("Server=x;Pwd=sunshine;Port=1", "sunshine"),
            ("Server=x;Pwd=a&b c1;Port=1", "a&b c1"),
            ("a=1&sig=k9Zq&b=2", "k9Zq"),
            ("host=x password='a b;c' port=1", "a b;c"),
            (r#"{"user": "app", "pass": "sunshine"}"#, "sunshine"),
            ("-u app --password sunshine -v", "sunshine"),
            ("app:sunshine", "sunshine"),
            ("Bearer k9ZqT", "k9ZqT"),
        ] {
            assert_eq!(masked(&[value], &format!("got <{password}>")), "got <***>", "{value}");
        }
    }

    #[test]
    fn the_names_and_ordinary_words_of_a_value_stay_readable() {
        let values = ["host=backend user=admin port=5432 password=s3cr3tpw", "Make this test fail"];
        let text = "this user, admin, has no password for backend:5432, so host checks fail";
        assert_eq!(masked(&values, text), text);
    }

    #[test]
    fn a_value_that_was_cut_is_masked() {
        let values = ["abcdefghijklmnopqrstuvwxyz"];
        assert_eq!(masked(&values, "uvwxyz, defghijklmno… abcdefg"), "***, ***… ***");
    }

    #[test]
    fn a_long_value_and_values_that_overlap_are_masked_whole() {
        let long: String = (0..333).map(|number| number.to_string()).collect();
        assert_eq!(masked(&[&long], &format!("<{long}>")), "<***>");
        assert_eq!(masked(&["xxabcdefyy", "abcdef"], "<xxabcdefyy>"), "<***>");
        assert_eq!(masked(&["abcdefgh", "efghijkl"], "<abcdefghijkl>"), "<***>");
    }

    #[test]
    fn ordinary_text_stays_readable() {
        let values = ["1", "abc", "pass", "{\n  true\n}", "https://hooks.test/x1"];
        let text = "1 abc passed: true, see https://docs.test";
        assert_eq!(masked(&values, text), text);
        assert_eq!(masked(&values, "a pass"), "a ***");
    }
}
