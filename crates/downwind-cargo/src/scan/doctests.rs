//! Finds the code examples in documentation, which run as tests.

use std::ops::Range;

use bstr::ByteSlice;

use super::facts::Facts;
use super::lexer::Tokens;
use super::rust;

/// The facts of the examples in a Markdown file.
pub(super) fn scan_markdown(text: &[u8]) -> Facts {
    let mut facts = Facts::default();
    scan_lines(text.lines(), 0, &mut facts);
    facts
}

/// Adds the facts of the examples in a file's doc comments.
pub(super) fn scan_comments(tokens: &Tokens<'_>, facts: &mut Facts) {
    let source = tokens.source();
    let adjacent =
        |a: &Range<usize>, b: &Range<usize>| source[a.end..b.start].trim_ascii().is_empty();
    let mut counted = 0;
    let mut lines_before = 0;
    for run in tokens.doc_comments.chunk_by(adjacent) {
        let start = run[0].start;
        let end = run[run.len() - 1].end;
        let text = &source[start..end];
        if may_hold_facts(text) {
            lines_before += memchr::memchr_iter(b'\n', &source[counted..start]).count() as u32;
            counted = start;
            let lines = text.lines().map(without_comment_marker);
            scan_lines(lines.clone(), lines_before, facts);
            // An attribute above may have opened the block, as `#[cfg_attr(unix, doc = "```")]` does.
            if text.find_iter("```").count() % 2 == 1 && lines_before > 0 {
                scan_lines([&b"```"[..]].into_iter().chain(lines), lines_before - 1, facts);
            }
        }
    }
}

fn may_hold_facts(code: &[u8]) -> bool {
    memchr::memchr(b'"', code).is_some() || code.contains_str("current_")
}

fn without_comment_marker(line: &[u8]) -> &[u8] {
    match line.trim_ascii_start() {
        [b'/', b'/' | b'*', _, rest @ ..] | [b'*', rest @ ..] => rest,
        _ => line,
    }
}

/// Scans each fenced Rust block and each indented block on its own, so that stray quotes in prose
/// cannot hide code.
fn scan_lines<'a>(lines: impl Iterator<Item = &'a [u8]>, lines_before: u32, facts: &mut Facts) {
    let mut fence: Option<(&[u8], bool)> = None;
    let mut code = Vec::new();
    let mut first_line = lines_before;
    let mut after_prose = false;
    for (number, line) in (lines_before + 1..).zip(lines) {
        // A block may stand in a quotation, or open an item of a list.
        let trimmed = line
            .trim_start_with(|character| character.is_whitespace() || character == '>')
            .trim_ascii();
        let item = trimmed
            .trim_start_with(|character| character.is_ascii_digit() || "-*+. ".contains(character));
        let trimmed = if item.starts_with(b"```") { item } else { trimmed };
        let marker = &trimmed[..trimmed.iter().take_while(|byte| b"`~".contains(byte)).count()];
        let is_code = match fence {
            Some((opening, _)) if trimmed.starts_with(opening) => {
                fence = None;
                false
            }
            Some((_, is_rust)) => is_rust,
            None if marker.len() >= 3 => {
                fence = Some((marker, is_rust(&trimmed[marker.len()..])));
                false
            }
            None => {
                !after_prose
                    && (trimmed.is_empty() || line.starts_with(b"    ") || line.starts_with(b"\t"))
            }
        };
        after_prose = !is_code && !trimmed.is_empty() && marker.len() < 3;
        if is_code {
            code.extend_from_slice(trimmed.strip_prefix(b"# ").unwrap_or(trimmed));
            code.push(b'\n');
            continue;
        }
        if may_hold_facts(&code) {
            facts.add_doctest(rust::scan_tokens(&Tokens::new(&code)), first_line);
        }
        code.clear();
        first_line = number;
    }
    if may_hold_facts(&code) {
        facts.add_doctest(rust::scan_tokens(&Tokens::new(&code)), first_line);
    }
}

/// Whether rustdoc may compile a block with this info string.
fn is_rust(info: &[u8]) -> bool {
    let mut tags =
        info.split(|byte| b", \t".contains(byte)).filter(|tag| !tag.is_empty()).peekable();
    let is_rustdoc_tag = |tag: &[u8]| {
        matches!(
            tag,
            b"rust"
                | b"no_run"
                | b"should_panic"
                | b"compile_fail"
                | b"test_harness"
                | b"standalone_crate"
        ) || tag.starts_with(b"edition")
            || tag.starts_with(b"ignore-")
            || tag.starts_with(b"{")
    };
    tags.peek().is_none() || tags.any(is_rustdoc_tag)
}
