//! Turns a path that can be followed no further into facts.

use bstr::ByteSlice;

use super::facts::{Anchor, Confidence, PathRef, Program, Word, is_vague};
use super::flow::Expression;
use super::outputs::Output;
use super::scanner::Scanner;
use super::value::{UnknownDepth, Value, WILD};
use super::{programs, vocabulary as words};

/// Reports a value at the place where the code hands it on.
pub(super) fn report(scanner: &mut Scanner<'_>, expression: &Expression, at: usize) {
    let tokens = scanner.flow.tokens;
    let outline = scanner.flow.outline;
    let mut value = expression.value.clone();
    let open = tokens.parent(expression.span.start);
    let is_spelled_out = value.anchor == Anchor::WorkingFolder && tokens.quoted(at).is_some();
    match outline.macro_name(open) {
        Some(name @ (b"include" | b"include_str" | b"include_bytes")) => {
            value.confidence = Confidence::Sure;
            if is_spelled_out {
                value.anchor =
                    if name == b"include" { Anchor::IncludedSource } else { Anchor::SourceFolder };
            }
        }
        _ if is_spelled_out && is_macro_argument(scanner, at) => {
            value.anchor = Anchor::MacroArgument
        }
        _ => {}
    }
    let is_opened = words::opens(tokens.before(open, 1)) || words::opens(tokens.before(open, 3));
    if is_opened && is_spelled_out {
        value.confidence = Confidence::Sure;
    }

    // In a root package, nothing else would show that prose is read.
    let is_prose_glob = value.text == "*.md" && value.anchor != Anchor::Unknown;
    if is_prose_glob {
        value.text.insert_str(0, "./");
        value.confidence = value.confidence.max(Confidence::Possible);
    }

    if value.climbs_from_unknown() {
        scanner.facts.unresolved_parents.push(outline.place(at));
    }
    if value.text.starts_with('/') && value.anchor != Anchor::Unknown
        || report_output(scanner, &value, at)
    {
        return;
    }
    let path = value.path();
    let is_vague = is_vague(&path);
    let upward = value.unknown_depth != UnknownDepth::None;
    let is_working_folder = value.anchor == Anchor::WorkingFolder
        && !is_spelled_out
        && value.confidence > Confidence::Faint
        && value.text.starts_with('.')
        && !path.ends_with(WILD);
    if is_vague && (value.anchor == Anchor::Package || is_working_folder) {
        // The working folder is that of whoever runs the code, which in shipped code is its user.
        let most = if is_working_folder { Confidence::Likely } else { Confidence::Sure };
        scanner.facts.escaped_dirs.push((outline.place(at), value.confidence.min(most)));
    }
    if is_vague && (upward || path.starts_with("..")) && matches!(value.anchor, Anchor::Variable(_))
    {
        // The variable's default may be a folder of the repository.
        scanner.facts.unresolved_parents.push(outline.place(at));
    }
    match value.anchor {
        Anchor::Unknown if is_vague => {
            if upward || path.starts_with("..") {
                scanner.facts.unresolved_parents.push(outline.place(at));
            }
        }
        // `file!()` alone, as in a log message, and an empty `PathBuf`.
        Anchor::SourceFolder if path == "self" => {}
        Anchor::WorkingFolder if value.text.is_empty() => {}
        Anchor::WorkingFolder | Anchor::Unknown
            if !is_vague
                && !upward
                && !path.contains('/')
                && value.confidence < Confidence::Sure =>
        {
            if !path.contains(' ') || path.contains('.') {
                let word = Word { place: outline.place(at), text: path.into() };
                if value.anchor == Anchor::Unknown {
                    scanner.facts.joined_words.push(word.clone());
                }
                scanner.facts.words.push(word);
            }
        }
        // Text such as `{} of {}` is no path of unknown files.
        _ if path == WILD
            && !value.text.starts_with("./")
            && value.confidence < Confidence::Sure
            && !value.text.starts_with("**/") => {}
        _ => {
            let confidence =
                if is_vague { weigh(scanner, &value, expression, at) } else { value.confidence };
            let place = outline.place(at);
            let anchor = value.anchor;
            scanner.facts.path_refs.push(PathRef {
                place,
                anchor,
                path: path.into(),
                upward,
                in_macro: is_in_macro(scanner, at),
                confidence,
            });
        }
    }
}

/// A string that names a file is reported even where its variable is followed, since code that
/// the scan does not understand may use it from another folder.
pub(super) fn report_if_exact(scanner: &mut Scanner<'_>, expression: &Expression, at: usize) {
    let names_file = || {
        expression.value.components().last().is_some_and(|name| name.contains('.') && *name != "..")
    };
    if scanner.flow.tokens.quoted(at).is_some() && names_file() {
        report(scanner, expression, at);
    }
}

/// Handles a path into the target folder, which holds programs but no inputs.
fn report_output(scanner: &mut Scanner<'_>, value: &Value, at: usize) -> bool {
    let program = match Output::at(value) {
        Output::Built(program) => program,
        Output::Scratch => return true,
        Output::Elsewhere(program) => {
            let program =
                program.or_else(|| programs::named_in_unknown_folder(&scanner.flow, value, at));
            scanner.note_starts(at, program.into_iter().collect());
            return false;
        }
    };
    // The program's own path, handed to code that climbs from it out of the scan's sight.
    let body = || scanner.flow.outline.function_body(at);
    let tokens = scanner.flow.tokens;
    let climbs_unseen =
        || tokens.at(at) == b"current_exe" && body().any(|at| words::climbs(tokens.at(at)));
    let program = program.or_else(|| climbs_unseen().then(Program::any_binary));
    scanner.note_starts(at, program.into_iter().collect());
    value.unknown_depth != UnknownDepth::Any
}

/// How likely it is that a text such as `..` is opened.
fn weigh(scanner: &Scanner<'_>, value: &Value, expression: &Expression, at: usize) -> Confidence {
    let tokens = scanner.flow.tokens;
    let is_compared = |token: &[u8]| matches!(token, b"==" | b"!=");
    let before = tokens.before(expression.span.start, 1);
    let after = tokens.at(expression.span.end);
    if is_compared(before) || is_compared(after) {
        return Confidence::Faint;
    }
    let is_bare_cwd =
        value.path().trim_end_matches(WILD).is_empty() && value.unknown_depth == UnknownDepth::None;
    let does_io = |at| words::does_io(tokens.at(at));
    if value.confidence == Confidence::Sure {
        Confidence::Sure
    } else if !is_bare_cwd && scanner.flow.outline.function_body(at).any(does_io) {
        Confidence::Likely
    } else if *scanner.does_io.get_or_init(|| (0..tokens.len()).any(does_io))
        || value.is_pattern_above()
        || !is_bare_cwd && is_called_a_folder(scanner, expression.span.start)
    {
        Confidence::Possible
    } else {
        value.confidence
    }
}

/// Whether the constant, field or function that takes the value at `at` is named for folders.
/// A constant is taken for one whatever its name.
fn is_called_a_folder(scanner: &Scanner<'_>, at: usize) -> bool {
    let tokens = scanner.flow.tokens;
    let taker = match tokens.before(at, 1) {
        b"=" => tokens.statement_before(at).find(|&name| tokens.at(name + 1) == b":"),
        b":" => at.checked_sub(2),
        _ => tokens.parent(at).checked_sub(1),
    };
    let name = taker.map(|name| tokens.at(name)).unwrap_or_default();
    words::is_constant_name(name)
        || name.to_ascii_lowercase().split_str("_").any(words::suggests_folder)
}

/// Whether the string at `at` is only compared, shown, or read by the compiler itself.
pub(super) fn is_plain_text(scanner: &Scanner<'_>, at: usize) -> bool {
    let tokens = scanner.flow.tokens;
    let outline = scanner.flow.outline;
    let open = tokens.parent(at);
    let in_plain_attribute = || {
        let mut groups =
            tokens.enclosing(at).take_while(|&open| outline.macro_name(open).is_none());
        groups.any(|open| {
            outline.is_attribute(open) && words::is_plain_attribute(tokens.at(open + 1))
        })
    };
    let is_put_in = tokens.before(at, 1) == b"," && tokens.at(at).starts_with(b"\"../");
    let lists_special_names =
        tokens.at(at) == b"\"..\"" && tokens.before(at, 2) == b"\".\"" && tokens.at(at + 1) == b"]";
    matches!(tokens.before(at, 1), b"==" | b"!=")
        || lists_special_names
        || matches!(tokens.at(at + 1), b"==" | b"!=" | b"=>" | b"|")
            && !is_macro_argument(scanner, at)
        || (tokens.before(open, 2) == b"."
            && words::takes_plain_text(tokens.before(open, 1))
            && !is_put_in)
        || matches!(outline.macro_name(open), Some(b"matches" | b"env" | b"option_env"))
        || in_plain_attribute()
}

/// Whether the token at `at` is a macro's name or in its arguments. `include!` and its like count.
pub(super) fn is_in_macro(scanner: &Scanner<'_>, at: usize) -> bool {
    let tokens = scanner.flow.tokens;
    let outline = scanner.flow.outline;
    let includes = |open| outline.macro_name(open).is_some_and(|name| name.starts_with(b"include"));
    let is_called = tokens.at(at + 1) == b"!" && !words::is_plain_macro(tokens.at(at));
    is_macro_argument(scanner, at) || is_called || tokens.enclosing(at).any(includes)
}

fn is_macro_argument(scanner: &Scanner<'_>, at: usize) -> bool {
    let tokens = scanner.flow.tokens;
    let outline = scanner.flow.outline;
    let mut groups = tokens.enclosing(at).take_while(|&open| outline.function_name(open).is_none());
    groups.any(|open| {
        outline.is_attribute(open)
            || outline.macro_name(open).is_some_and(|name| !words::is_plain_macro(name))
    })
}
