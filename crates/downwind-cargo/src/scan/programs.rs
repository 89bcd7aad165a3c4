//! Code that starts a workspace binary by its name, or through Cargo.

use std::borrow::Cow;
use std::ops::Range;

use bstr::ByteSlice;

use super::facts::{Anchor, Program};
use super::flow::Flow;
use super::lexer::TokenKind;
use super::outputs::program_name;
use super::value::{Value, WILD};
use super::vocabulary as words;

/// Whether [`started_at`] can find anything at this word.
pub(super) fn may_start(word: &[u8]) -> bool {
    matches!(word, b"CARGO" | b"CargoBuild" | b"Command" | b"TestCases" | b"cmd")
        || words::finds_binary(word)
}

/// The programs that the word or string at `at` shows to be started.
pub(super) fn started_at(flow: &Flow<'_>, at: usize) -> Vec<Program> {
    let tokens = flow.tokens;
    if let Some(text) = tokens.string(at) {
        return match text.split_once("_BIN_EXE_") {
            Some((_, name)) if name.is_empty() || name.contains('{') => vec![Program::any_binary()],
            Some((_, name)) => vec![Program::Binary(name.into())],
            None if matches!(&*text, "cargo" | "CARGO") => cargo_call_near(flow, at),
            // A helper in another file may make the command.
            None if text.starts_with('-') => {
                let body = flow.outline.function_body(at);
                if !body.clone().filter_map(|at| tokens.quoted(at)).any(words::compiles) {
                    return Vec::new();
                }
                let mut programs = cargo_call(&words_in(flow, body));
                programs.retain(|program| program.name().is_some_and(|name| name != WILD));
                programs
            }
            None if text.starts_with("cargo ") && is_command_line(flow, at) => {
                cargo_call(&text.split_whitespace().map(Cow::from).collect::<Vec<_>>())
            }
            None => Vec::new(),
        };
    }
    let constructs = tokens.reads(at + 1, &["::", "new", "("]);
    let is_trybuild =
        || tokens.source().contains_str("trybuild") && !tokens.source().contains_str("trycmd");
    match tokens.at(at) {
        b"CARGO" if tokens.before(at, 1) == b"::" => cargo_call_near(flow, at),
        b"CargoBuild" if constructs => escargot_call(flow, at),
        // trycmd takes the names of binaries from its case files.
        b"TestCases" if constructs && !is_trybuild() => vec![Program::any_binary()],
        b"Command" if constructs => command(flow, at + 4).into_iter().collect(),
        // duct takes the program first, and xshell after the shell.
        b"cmd" if tokens.at(at + 1) == b"!" => {
            command(flow, at + 3).or_else(|| command(flow, at + 5)).into_iter().collect()
        }
        b"cmd" if tokens.at(at + 1) == b"(" => command(flow, at + 2).into_iter().collect(),
        word if words::finds_binary(word) && tokens.before(at, 2) == b"map" => {
            vec![Program::any_binary()]
        }
        word if words::finds_binary(word) && tokens.before(at, 1) != b"fn" => {
            let open = at + 1 + usize::from(tokens.at(at + 1) == b"!");
            if tokens.at(open) == b"(" {
                vec![binary_in(flow, open, Program::Binary)]
            } else {
                Vec::new()
            }
        }
        _ => Vec::new(),
    }
}

fn command(flow: &Flow<'_>, at: usize) -> Option<Program> {
    let line = flow.tokens.string(at).or_else(|| flow.bindings.text_of(flow.tokens, at))?;
    let name = line.split_whitespace().next().filter(|name| !name.contains(['/', '{', '*']))?;
    Some(Program::Command(name.into()))
}

/// The program that the arguments opening at `open` name.
fn binary_in(flow: &Flow<'_>, open: usize, named: fn(Box<str>) -> Program) -> Program {
    let tokens = flow.tokens;
    let inside = open + 1..tokens.close_of(open);
    let is_own_name =
        |at| matches!(tokens.at(at), b"\"CARGO_PKG_NAME\"" | b"crate_name" | b"pkg_name");
    if inside.is_empty() || inside.clone().any(is_own_name) {
        return Program::OwnPackage;
    }
    let name = flow.text_of(inside);
    named(name.find('*').map_or(&*name, |unknown| &name[..=unknown]).into())
}

fn escargot_call(flow: &Flow<'_>, at: usize) -> Vec<Program> {
    let tokens = flow.tokens;
    let named = |at: usize| {
        let kind = match (tokens.before(at, 1), tokens.at(at), tokens.at(at + 1)) {
            (b".", b"bin", b"(") => Program::Binary,
            (b".", b"package", b"(") => Program::Package,
            (b".", b"example", b"(") => Program::Example,
            (b".", b"examples", b"(") => return Some(Program::Example(WILD.into())),
            _ => return None,
        };
        Some(binary_in(flow, at + 1, kind))
    };
    or_any_binary(flow.outline.function_body(at).filter_map(named).collect())
}

/// What the code that names Cargo at `at` builds. A helper may only name Cargo or make the command, and leave
/// its arguments to the rest of the file.
fn cargo_call_near(flow: &Flow<'_>, at: usize) -> Vec<Program> {
    let tokens = flow.tokens;
    let body = flow.outline.function_body(at);
    let makes_command = body.clone().any(|at| matches!(tokens.at(at), b"Command" | b"cmd"));
    let is_table_entry = tokens.before(at, 1) == b"=>" && !makes_command;
    match cargo_call(&words_in(flow, body.clone())) {
        _ if is_table_entry => Vec::new(),
        programs if programs.is_empty() && (makes_command || tokens.at(at) != b"\"cargo\"") => {
            let in_file = flow.cargo_call_of_file.get_or_init(|| {
                let starts_any =
                    tokens.source().contains_str("Command") || tokens.source().contains_str("cmd");
                cargo_call(&words_in(flow, 0..if starts_any { tokens.len() } else { 0 }))
            });
            let is_setting = |text: &[u8]| text == b"cargo" || words::is_constant_name(text);
            let has_no_arguments = body.filter_map(|at| tokens.quoted(at)).all(is_setting);
            if in_file.is_empty() && has_no_arguments {
                vec![Program::Command(WILD.into())]
            } else {
                in_file.clone()
            }
        }
        programs => programs,
    }
}

/// The binary that a path such as `target_folder().join(profile).join("cli")` may be.
pub(super) fn named_in_unknown_folder(
    flow: &Flow<'_>,
    value: &Value,
    at: usize,
) -> Option<Program> {
    let tokens = flow.tokens;
    let is_sign = |word: &[u8]| {
        word.ends_with(b"EXE_SUFFIX") || word.split_str("_").any(words::suggests_programs)
    };
    let is_joined = value.anchor == Anchor::Unknown && tokens.before(at, 2) == b"join";
    let is_formatted = || flow.outline.macro_name(tokens.parent(at)).is_some_and(words::formats);
    let near = if is_joined { at.saturating_sub(12)..at } else { at..at + 12 };
    if !is_joined && !is_formatted() {
        return None;
    }
    let mut words =
        near.filter(|&at| tokens.kind(at) == Some(TokenKind::Word)).map(|at| tokens.at(at));
    let name = *value.components().last().filter(|name| !name.starts_with(WILD))?;
    let is_program = !name.contains(['.', ' '])
        && words.any(|word| is_sign(word) && (is_joined || word.ends_with(b"SUFFIX")));
    is_program.then(|| Program::Command(program_name(name)))
}

/// Whether the string at `at` is given to `sh -c`, or to a function or macro that is named for it.
pub(super) fn is_for_a_shell(flow: &Flow<'_>, at: usize) -> bool {
    let tokens = flow.tokens;
    let is_runner = |open| {
        let name = flow.outline.macro_name(open).unwrap_or(tokens.before(open, 1));
        tokens.at(open) == b"(" && name.split_str("_").any(words::suggests_shell)
    };
    let follows_flag = || (1..12).any(|distance| tokens.before(at, distance) == b"\"-c\"");
    !is_snapshot(flow, at) && (follows_flag() || tokens.enclosing(at).take(2).any(is_runner))
}

/// Whether the token at `at` is expected output, which insta's macros take after an `@`.
fn is_snapshot(flow: &Flow<'_>, at: usize) -> bool {
    flow.tokens.before(at, 1) == b"@"
}

/// Whether the string at `at` names Cargo for a command that reads the whole workspace.
pub(super) fn inspects_workspace(flow: &Flow<'_>, at: usize) -> bool {
    let tokens = flow.tokens;
    let Some(text) = tokens.quoted(at) else { return false };
    if let Some(rest) = text.strip_prefix(b"cargo ") {
        return rest.fields().any(words::inspects) && is_command_line(flow, at);
    }
    matches!(text, b"cargo" | b"CARGO") && {
        let body = flow.outline.function_body(at);
        body.clone().any(|at| matches!(tokens.at(at), b"Command" | b"cmd"))
            && body.filter_map(|at| tokens.quoted(at)).any(words::inspects)
    }
}

/// The strings of a piece of code, as the words of a command line. `*` stands for each argument
/// that follows a string and is not itself one.
fn words_in<'a>(flow: &Flow<'a>, span: Range<usize>) -> Vec<Cow<'a, str>> {
    let tokens = flow.tokens;
    let mut found = Vec::new();
    for at in span.filter(|&at| !is_snapshot(flow, at)) {
        let Some(text) = tokens.string(at) else { continue };
        found.extend(text.split_whitespace().map(|word| Cow::from(word.to_owned())));
        let next = if tokens.reads(at + 1, &[")", ".", "arg", "("]) { at + 5 } else { at + 2 };
        if tokens.quoted(next).is_none() {
            found.push(WILD.into());
        }
    }
    found
}

/// Whether a text that starts with `cargo ` is run, rather than shown.
fn is_command_line(flow: &Flow<'_>, at: usize) -> bool {
    let tokens = flow.tokens;
    let runs = |at| {
        matches!(tokens.at(at), b"\"-c\"" | b"cmd")
            || tokens.at(at).contains_str("split_whitespace")
    };
    let is_message = tokens.before(at, 2) == b"expect"
        || flow
            .outline
            .macro_name(tokens.parent(at))
            .is_some_and(|name| words::is_plain_macro(name) && !words::formats(name));
    !is_message && (flow.outline.place(at).test_only || flow.outline.function_body(at).any(runs))
}

/// What a Cargo command line with these words builds.
pub(crate) fn cargo_call(line: &[Cow<'_, str>]) -> Vec<Program> {
    if !line.iter().any(|word| words::compiles(word.as_bytes())) {
        return Vec::new();
    }
    let named = |(position, word): (usize, &Cow<'_, str>)| {
        let next = line.get(position + 1).map_or(WILD, |next| next);
        let (flag, name) = word.split_once('=').unwrap_or((word, next));
        let name = if name.contains(['{', '$']) { WILD } else { name };
        match flag {
            "-p" | "--package" => {
                Some(Program::Package(name.split('@').next().unwrap_or(name).into()))
            }
            "--bin" => Some(Program::Binary(name.into())),
            "--example" => Some(Program::Example(name.into())),
            "--workspace" | "--manifest-path" => Some(Program::any_binary()),
            _ => None,
        }
    };
    let mut programs = or_any_binary(line.iter().enumerate().filter_map(named).collect());
    programs.dedup();
    let is_profile = |position: usize| position > 0 && line[position - 1] == "--profile";
    if line
        .iter()
        .enumerate()
        .any(|(at, word)| words::compiles_tests(word.as_bytes()) && !is_profile(at))
    {
        let tested = |program: &Program| match program {
            Program::Package(name) => Some(Program::Tests(name.clone())),
            _ => None,
        };
        let tests: Vec<_> = programs.iter().filter_map(tested).collect();
        programs.extend(tests);
    }
    programs
}

fn or_any_binary(programs: Vec<Program>) -> Vec<Program> {
    if programs.is_empty() { vec![Program::any_binary()] } else { programs }
}
