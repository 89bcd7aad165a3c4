//! The environment variables that code may read.

use bstr::ByteSlice;

use super::facts::Word;
use super::lexer::TokenKind;
use super::scanner::Scanner;
use super::value::WILD;
use super::vocabulary::{self as words, is_in_name};

/// Notes the variable that the call at `at`, whose arguments open at `open`, reads.
pub(super) fn note_variable(scanner: &mut Scanner<'_>, at: usize, open: usize) {
    if let Some(name) = scanner.flow.variable_name(open) {
        note_variable_named(scanner, at, &name);
    }
}

/// Notes a use of `var` or `var_os` at `at`: a call, a new name for it, or passing it on.
pub(super) fn note_variable_call(scanner: &mut Scanner<'_>, at: usize) {
    let tokens = scanner.flow.tokens;
    let is_of_env = tokens.before(at, 1) == b"::" && tokens.before(at, 2) == b"env";
    scanner.computes_variable_names |= match tokens.at(at + 1) {
        b"(" => {
            note_variable(scanner, at, at + 1);
            let is_literal =
                tokens.kind(at + 2) == Some(TokenKind::Text) && tokens.close_of(at + 1) <= at + 4;
            !is_literal && !matches!(tokens.before(at, 1), b"." | b"fn")
        }
        b"as" => is_of_env || matches!(tokens.before(at, 1), b"{" | b","),
        _ => is_of_env,
    };
}

/// Takes each string of the file that could be a name, or the start or end of one, for that.
pub(super) fn note_possible_variables(scanner: &mut Scanner<'_>) {
    let tokens = scanner.flow.tokens;
    let joins_parts =
        tokens.source().contains_str("}_{") || tokens.source().contains_str("join(\"_\")");
    let spells_words = tokens.source().contains_str("stringify!");
    for at in 0..tokens.len() {
        if spells_words && is_upper_case(tokens.at(at)) {
            note_variable_named(scanner, at, &tokens.at(at).to_str_lossy());
        }
        let Some(raw) = tokens.quoted(at) else { continue };
        if joins_parts && is_upper_case(raw) {
            note_variable_named(scanner, at, &format!("{}_{WILD}", raw.to_str_lossy()));
        }
        let start = &raw[..raw.iter().take_while(|byte| is_in_name(byte)).count()];
        let end = &raw[raw.len() - raw.iter().rev().take_while(|byte| is_in_name(byte)).count()..];
        let is_whole = start.len() == raw.len();
        if !raw.iter().all(|byte| is_in_name(byte) || b"{}".contains(byte)) {
            continue;
        }
        let is_part = |part: &[u8]| part.iter().any(u8::is_ascii_alphabetic);
        if is_whole && is_part(raw) {
            note_variable_named(scanner, at, &raw.to_str_lossy());
        }
        if start.ends_with(b"_") && is_part(start) {
            note_variable_named(scanner, at, &format!("{}{WILD}", start.to_str_lossy()));
        } else if end.starts_with(b"_") && is_part(end) {
            note_variable_named(scanner, at, &format!("{WILD}{}", end.to_str_lossy()));
        }
    }
}

/// Notes a read of the whole environment, by `vars` or `vars_os` at `at`.
pub(super) fn note_all_variables(scanner: &mut Scanner<'_>, at: usize) {
    let tokens = scanner.flow.tokens;
    if tokens.reads(at + 1, &["(", ")"]) && !matches!(tokens.before(at, 1), b"." | b"fn") {
        note_variable_named(scanner, at, WILD);
    }
}

/// Notes `#[arg(env)]`, with `env` at `at`, which reads the variable named like its field.
pub(super) fn note_field_variable(scanner: &mut Scanner<'_>, at: usize) {
    let tokens = scanner.flow.tokens;
    let open = tokens.parent(at);
    if matches!(tokens.before(open, 1), b"arg" | b"clap" | b"structopt")
        && let Some(colon) =
            tokens.siblings(tokens.parent(open)).take(64).find(|&at| tokens.at(at) == b":")
    {
        note_variable_named(scanner, at, &tokens.before(colon, 1).to_str_lossy().to_uppercase());
    }
}

/// Notes the variables that the string at `at` may name, for a helper or for Cargo.
pub(super) fn note_variables_in(scanner: &mut Scanner<'_>, at: usize, raw: &[u8]) {
    let length = raw.iter().take_while(|byte| is_in_name(byte)).count();
    let (name, rest) = raw.split_at(length);
    match rest {
        [] if is_upper_case(name) || !name.is_empty() && is_taken_as_variable(scanner, at) => {
            note_variable_named(scanner, at, &name.to_str_lossy());
        }
        [b'{', ..] if name.ends_with(b"_") && is_upper_case(name) => {
            note_variable_named(scanner, at, &format!("{}{WILD}", name.to_str_lossy()));
        }
        [b'$', expanded @ ..] if name.is_empty() => {
            let expanded = expanded.strip_prefix(b"{").unwrap_or(expanded);
            let name = expanded.split(|byte| !is_in_name(byte)).next().unwrap_or_default();
            if is_upper_case(name) {
                note_variable_named(scanner, at, &name.to_str_lossy());
            }
        }
        [b':', ..] if name == b"cargo" => {
            for directive in rest.split_str("rerun-if-env-changed=").skip(1) {
                note_rerun_variable(scanner, at, directive);
            }
        }
        _ => {}
    }
}

/// A name that is wholly a placeholder is spelled out elsewhere, and noted there.
fn note_rerun_variable(scanner: &mut Scanner<'_>, at: usize, text: &[u8]) {
    let end = text.find_byteset(b"{\\\n ").unwrap_or(text.len());
    let unknown = if text.get(end) == Some(&b'{') { WILD } else { "" };
    if end > 0 {
        note_variable_named(scanner, at, &format!("{}{unknown}", text[..end].to_str_lossy()));
    }
}

/// Whether the function or constant that takes the string at `at` is named for the environment.
fn is_taken_as_variable(scanner: &Scanner<'_>, at: usize) -> bool {
    let tokens = scanner.flow.tokens;
    let taker = match tokens.before(at, 1) {
        b"(" => tokens.before(at, 2),
        b"=" if tokens.before(at, 2) == b"str" => {
            let name = (at.saturating_sub(8)..at).rfind(|&name| {
                tokens.at(name + 1) == b":" && tokens.kind(name) == Some(TokenKind::Word)
            });
            name.map_or(&b""[..], |name| tokens.at(name))
        }
        b"=" => tokens.before(at, 2),
        _ => return false,
    };
    taker.split(|&byte| byte == b'_').any(words::suggests_variable)
}

pub(super) fn note_variable_named(scanner: &mut Scanner<'_>, at: usize, name: &str) {
    scanner.facts.variables.push(Word { place: scanner.flow.outline.place(at), text: name.into() });
}

/// Internal variables often start with underscores.
fn is_upper_case(name: &[u8]) -> bool {
    words::is_constant_name(&name[name.iter().take_while(|&&byte| byte == b'_').count()..])
}
