//! Signs of paths that are no expression to follow: a piece of a longer text, a step from an
//! unknown path, or a tool's own search.

use std::sync::LazyLock;

use bstr::ByteSlice;
use memchr::memmem::Finder;

use super::facts::{Anchor, Confidence, PathRef};
use super::flow::Expression;
use super::outputs::Output;
use super::scanner::Scanner;
use super::value::Value;
use super::{programs, report, vocabulary as words};

static PARENT_FOLDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("../"));

/// Reports paths within a longer text, as in `-I../include` or `cat ../data/x`.
pub(super) fn note_embedded_paths(scanner: &mut Scanner<'_>, at: usize, raw: &[u8]) {
    let ends_path = |byte: &u8| byte.is_ascii_whitespace() || b"\"'`,;:)]>\\".contains(byte);
    // A flag may end in the dots, as `-I..` does.
    let is_flag = raw.starts_with(b"-") && !raw.contains(&b' ');
    let last = (is_flag && raw.ends_with(b"..") && !raw.ends_with(b"...")).then(|| raw.len() - 2);
    let mut resume = 0;
    for start in PARENT_FOLDER.find_iter(raw).chain(last) {
        if start < resume {
            continue;
        }
        resume = raw[start..].iter().position(ends_path).map_or(raw.len(), |length| start + length);
        let value = Value::new(
            Anchor::WorkingFolder,
            &raw[start..resume].to_str_lossy(),
            Confidence::Faint,
        );
        let is_whole = start == 0 && resume == raw.len();
        let head = &raw[..start];
        // A placeholder that opens the text is followed as part of the format.
        let continues_placeholder = head.ends_with(b"}/")
            && !head.starts_with(b"$")
            && head.rfind_byte(b'{').is_some_and(|open| open > 0);
        let is_inside_path =
            head.ends_with(b"/") && !head.ends_with(b"//") && !continues_placeholder;
        if !is_whole && !is_inside_path {
            scanner.note_starts(at, Output::at(&value).program().into_iter().collect());
            let place = scanner.flow.outline.place(at);
            let is_path =
                is_flag || value.is_pattern_above() && programs::is_for_a_shell(&scanner.flow, at);
            let confidence = if is_path { Confidence::Possible } else { value.confidence };
            let anchor = value.anchor.clone();
            scanner.facts.path_refs.push(PathRef {
                place,
                anchor,
                path: value.path().into(),
                upward: false,
                in_macro: report::is_in_macro(scanner, at),
                confidence,
            });
        }
    }
}

/// Notes `x.pop();` where `x` may be a path that is not being followed.
pub(super) fn note_pop(scanner: &mut Scanner<'_>, at: usize) {
    let is_exhausted = scanner.searches_body(at);
    let tokens = scanner.flow.tokens;
    let outline = scanner.flow.outline;
    let handles_paths = |at| tokens.at(at).ends_with(b"PathBuf") || words::does_io(tokens.at(at));
    let is_followed = scanner.flow.bindings.find(tokens.before(at, 2), at).is_some();
    let in_function = || {
        let body = outline.function_body(at);
        tokens.statement_before(body.start).last().unwrap_or(body.start)..body.end
    };
    if !is_followed && (is_exhausted || in_function().any(handles_paths)) {
        scanner.facts.unresolved_parents.push(outline.place(at));
    }
}

/// Notes `Path::parent(x)`, and `x.set_file_name(…)` where `x` is not being followed.
pub(super) fn note_unfollowed_climb(scanner: &mut Scanner<'_>, at: usize) {
    let tokens = scanner.flow.tokens;
    let owner = scanner.flow.tokens.before(at, 2);
    let climbs = match (tokens.before(at, 1), tokens.at(at)) {
        (b"::", _) => owner.contains_str("Path") && !scanner.flow.is_absorbed(at),
        (b".", b"set_file_name") => scanner.flow.bindings.find(owner, at).is_none(),
        _ => false,
    };
    if climbs {
        scanner.facts.unresolved_parents.push(scanner.flow.outline.place(at));
    }
}

/// Notes a string such as `.out` or `{stem}.out`, which may become the ending of a path.
pub(super) fn note_new_ending(scanner: &mut Scanner<'_>, at: usize, raw: &[u8]) {
    let rest = raw
        .strip_prefix(b"{")
        .and_then(|inside| inside.split_once_str("}"))
        .map_or(raw, |(_, after)| after);
    if let [b'.', first, ending @ ..] = rest
        && first.is_ascii_alphabetic()
        && ending.iter().all(|byte| words::is_in_name(byte) || *byte == b'.')
    {
        scanner.facts.new_endings.push(scanner.flow.outline.place(at));
    }
}

/// Notes the folder that the macro named at `at` reads if it is given none.
pub(super) fn note_default_folder(scanner: &mut Scanner<'_>, at: usize, folder: &str) {
    if scanner.flow.tokens.reads(at + 1, &["!", "(", ")"]) {
        let value = Value::new(Anchor::Package, folder, Confidence::Sure);
        report::report(scanner, &Expression { value, span: at..at + 4 }, at);
    }
}

/// Notes code that asks Cargo or git where the workspace is.
pub(super) fn note_workspace_search(scanner: &mut Scanner<'_>, at: usize) {
    let tokens = scanner.flow.tokens;
    let import = tokens.enclosing(at).take_while(|&open| tokens.before(open, 1) == b"::").last();
    if tokens.statement_before(import.unwrap_or(at)).all(|at| tokens.at(at) != b"use") {
        note_whole_workspace(scanner, at, Confidence::Sure);
    }
}

pub(super) fn note_whole_workspace(scanner: &mut Scanner<'_>, at: usize, confidence: Confidence) {
    let place = scanner.flow.outline.place(at);
    let anchor = Anchor::Workspace;
    scanner.facts.path_refs.push(PathRef {
        place,
        anchor,
        path: "".into(),
        upward: true,
        in_macro: report::is_in_macro(scanner, at),
        confidence,
    });
}
