//! Reads one Rust file from start to end, and collects its facts.

use bstr::ByteSlice;

use super::bindings::{Bindings, Bound};
use super::facts::{Confidence, Facts, Program};
use super::flow::{Expression, Flow, split_placeholder};
use super::lexer::{TokenKind, Tokens};
use super::outline::Outline;
use super::scanner::Scanner;
use super::value::{UnknownDepth, Value, WILD};
use super::{doctests, embedded_paths, programs, report, shell, variables, vocabulary as words};

/// Items that are defined in terms of later ones are followed this deep.
const MOST_PASSES: usize = 4;

/// The facts of a Rust file, its doctests included.
pub(super) fn scan(source: &[u8]) -> Facts {
    let tokens = Tokens::new(source);
    let mut facts = scan_tokens(&tokens);
    doctests::scan_comments(&tokens, &mut facts);
    facts
}

/// The facts of the code alone.
pub(super) fn scan_tokens(tokens: &Tokens<'_>) -> Facts {
    let outline = Outline::new(tokens);
    let mut items = Bindings::default();
    let mut passes = 0;
    loop {
        passes += 1;
        let known = items.len();
        // Uses of an item that turns up last are missed, so it is reported where it is defined.
        let shares_items = tokens.opens_files || passes == MOST_PASSES;
        let mut scanner = Scanner::new(Flow::new(&outline, items), shares_items);
        read(&mut scanner);
        items = scanner.flow.bindings.items();
        if items.len() == known || passes == MOST_PASSES {
            return scanner.facts;
        }
    }
}

fn read(scanner: &mut Scanner<'_>) {
    let tokens = scanner.flow.tokens;
    for at in 0..tokens.len() {
        if tokens.kind(at) == Some(TokenKind::Text) {
            read_text(scanner, at);
        } else if scanner.flow.bindings.keywords.admits(tokens.at(at))
            && tokens.kind(at) == Some(TokenKind::Word)
        {
            read_word(scanner, at);
        }
    }
    if scanner.computes_variable_names {
        variables::note_possible_variables(scanner);
    }
}

fn read_word(scanner: &mut Scanner<'_>, at: usize) {
    let tokens = scanner.flow.tokens;
    let outline = scanner.flow.outline;
    match tokens.at(at) {
        b"mod" => scanner.facts.modules.extend(outline.module(at)),
        b"let" if !scanner.flow.bindings.is_empty() => scanner.flow.bindings.shadow(tokens, at),
        b"pop" if tokens.reads(at + 1, &["(", ")", ";"]) => embedded_paths::note_pop(scanner, at),
        b"parent" | b"ancestors" | b"set_file_name" => {
            embedded_paths::note_unfollowed_climb(scanner, at)
        }
        word if words::changes_ending(word) => scanner.facts.new_endings.push(outline.place(at)),
        b"migrate" | b"embed_migrations" => {
            embedded_paths::note_default_folder(scanner, at, "migrations")
        }
        b"rerun_if_changed" => scanner.facts.limits_reruns = true,
        word if words::finds_workspace(word) => embedded_paths::note_workspace_search(scanner, at),
        word if programs::may_start(word) => read_start(scanner, at),
        b"env" | b"option_env" if tokens.at(at + 1) == b"!" => {
            variables::note_variable(scanner, at, at + 2)
        }
        b"var" | b"var_os" => variables::note_variable_call(scanner, at),
        b"vars" | b"vars_os" => variables::note_all_variables(scanner, at),
        b"env" if matches!(tokens.at(at + 1), b"," | b")") => {
            variables::note_field_variable(scanner, at)
        }
        _ => {}
    }
    if let Some(seed) = scanner.flow.word_seed(at)
        && !scanner.flow.is_absorbed(at)
        && !mutate(scanner, at)
    {
        bind_or_report(scanner, scanner.flow.grow(seed), at);
    }
}

fn read_text(scanner: &mut Scanner<'_>, at: usize) {
    let tokens = scanner.flow.tokens;
    let Some(raw) = tokens.quoted(at) else { return };
    variables::note_variables_in(scanner, at, raw);
    if raw.starts_with(b"cargo") {
        scanner.facts.limits_reruns |= raw.contains_str("rerun-if-");
    } else if words::finds_workspace(tokens.at(at)) {
        embedded_paths::note_workspace_search(scanner, at);
    }
    if raw.starts_with(b"cargo") || raw.starts_with(b"CARGO") || raw.starts_with(b"NEXTEST") {
        read_start(scanner, at);
        if scanner.is_exhausted() || programs::inspects_workspace(&scanner.flow, at) {
            // Shipped code asks about its user's workspace.
            embedded_paths::note_whole_workspace(scanner, at, Confidence::Possible);
        }
    }
    if matches!(raw, b"-p" | b"--package" | b"--bin" | b"--example") {
        read_start(scanner, at);
    }
    embedded_paths::note_new_ending(scanner, at, raw);
    if scanner.flow.is_absorbed(at) || report::is_plain_text(scanner, at) {
        return;
    }
    embedded_paths::note_embedded_paths(scanner, at, raw);
    if raw.contains(&b' ') && programs::is_for_a_shell(&scanner.flow, at) {
        let line = tokens.string(at).unwrap_or_default();
        shell::scan(line.as_bytes(), scanner.flow.outline.place(at), &mut scanner.facts);
    }
    let seed = scanner.flow.text_seed(at);
    let continues_capture = seed.as_ref().is_some_and(|seed| seed.span.len() > 1);
    note_captures(scanner, at, raw, continues_capture);
    if let Some(seed) = seed {
        bind_or_report(scanner, scanner.flow.grow(seed), at);
    }
}

fn read_start(scanner: &mut Scanner<'_>, at: usize) {
    let is_exhausted = scanner.searches_body(at);
    let programs = if is_exhausted {
        vec![Program::any_binary()]
    } else {
        programs::started_at(&scanner.flow, at)
    };
    scanner.note_starts(at, programs);
}

/// Follows a finished expression into a name, or else reports it.
fn bind_or_report(scanner: &mut Scanner<'_>, expression: Expression, at: usize) {
    let tokens = scanner.flow.tokens;
    let outline = scanner.flow.outline;
    let Expression { value, span } = &expression;
    // To make a path canonical is to see whether anything is there.
    let is_looked_up = || span.clone().any(|at| tokens.at(at).starts_with(b"canonicalize"));
    if tokens.at(span.end) == b"."
        && words::only_inspects(tokens.at(span.end + 1))
        && !is_looked_up()
    {
        return;
    }
    if value.leads_somewhere() {
        if let Bound::Privately =
            scanner.flow.bindings.bind(outline, span, value, scanner.shares_items)
        {
            return report::report_if_exact(scanner, &expression, at);
        }
        if tokens.before(span.start, 1) == b"=" && tokens.at(span.end) == b";" {
            let block = tokens.parent(span.start);
            let variable = scanner.flow.bindings.find_mut(tokens.before(span.start, 2), span.start);
            match variable {
                Some(variable) if variable.block == block => {
                    variable.value = value.clone();
                    return;
                }
                Some(variable) if variable.value == *value => return,
                _ => {}
            }
        }
    }
    report::report(scanner, &expression, at);
}

/// Applies `name.push(…)` and its like to the variable named at `at`.
fn mutate(scanner: &mut Scanner<'_>, at: usize) -> bool {
    let tokens = scanner.flow.tokens;
    let Some(binding) = scanner.flow.bindings.find(tokens.at(at), at) else { return false };
    let mut value = binding.value.clone();
    let is_certain = binding.block == tokens.parent(at);
    let argument = || scanner.flow.text_of(at + 4..tokens.close_of(at + 3));
    let mut step = Value { text: ".".to_owned(), ..value.clone() };
    let changed = if is_certain { &mut value } else { &mut step };
    match (tokens.at(at + 1), tokens.at(at + 2)) {
        (b"=", _) => return true,
        (b".", b"pop") => changed.climb(1),
        (b".", b"push") if is_certain => {
            scanner.flow.join(changed, at + 4..tokens.close_of(at + 3))
        }
        (b".", b"push") => changed.join(&argument()),
        (b".", b"push_str") => changed.append(&argument()),
        (b"+", b"=") => changed.append(&scanner.flow.text_of(at + 3..at + 4)),
        (b".", b"set_extension") => changed.append(WILD),
        (b".", b"set_file_name") => {
            changed.climb(1);
            changed.join(&argument());
        }
        (b".", b"extend") => {
            let list = (at + 4..at + 6).find(|&open| tokens.at(open) == b"[");
            let parts = list.map_or_else(|| vec![at..at; 1], |open| tokens.arguments(open));
            for part in parts {
                changed.join(&scanner.flow.text_of(part));
            }
        }
        _ => return false,
    }
    if step.components().first() == Some(&"..") {
        // The unknown depth covers the folders above, but not one that the step goes on into.
        if step.components().last() != Some(&"..") {
            let mut taken = value.clone();
            taken.join(&step.text);
            report::report(scanner, &Expression { value: taken, span: at..at + 1 }, at);
        }
        value.climb_unknown(UnknownDepth::Little);
    } else if !is_certain && step.text.ends_with(WILD) && may_step_up(scanner, at) {
        value.climb_unknown(UnknownDepth::Any);
    } else if !is_certain {
        value.join(WILD);
    }
    if let Some(binding) = scanner.flow.bindings.find_mut(tokens.at(at), at) {
        binding.value = value;
    }
    true
}

/// Whether an unknown step at `at` may be a `..` that the function spells out elsewhere.
fn may_step_up(scanner: &mut Scanner<'_>, at: usize) -> bool {
    let tokens = scanner.flow.tokens;
    scanner.searches_body(at)
        || scanner.flow.outline.function_body(at).any(|at| tokens.at(at) == b"\"..\"")
}

/// Reports the followed variables that a format string captures, as in `"-I{root}"`.
fn note_captures(scanner: &mut Scanner<'_>, at: usize, raw: &[u8], skip_first: bool) {
    if scanner.flow.bindings.is_empty() || !raw.contains(&b'{') {
        return;
    }
    let template = raw.to_str_lossy();
    let mut rest = &*template;
    while let Some((before, (name, after))) = split_placeholder(rest) {
        let is_first =
            rest.len() == template.len() && (before.is_empty() || before.starts_with("cargo:"));
        if !(skip_first && is_first)
            && let Some(binding) = scanner.flow.bindings.find(name.as_bytes(), at)
        {
            let mut value = binding.value.clone();
            value.append(
                after
                    .split([' ', '"', '\''])
                    .next()
                    .filter(|tail| tail.starts_with('/'))
                    .unwrap_or_default(),
            );
            report::report(scanner, &Expression { value, span: at..at + 1 }, at);
        }
        rest = after;
    }
}
