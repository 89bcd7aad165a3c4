//! Reads one Rust file from start to end, and collects its facts.

use std::cell::OnceCell;

use bstr::ByteSlice;

use super::bindings::{Bindings, Bound};
use super::facts::{Confidence, Facts, Program, Start};
use super::flow::{Expression, Flow, split_placeholder};
use super::lexer::{Kind, Tokens};
use super::outline::Outline;
use super::value::{Drift, Value, WILD};
use super::{doctests, programs, shell, vocabulary as words};

/// Items that are defined in terms of later ones are followed this deep.
const READINGS: usize = 4;
/// Past this, each call is taken to mean the most that it can, which keeps a huge function linear.
const MOST_SEARCHED: usize = 5_000_000;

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
    let mut readings = 0;
    loop {
        readings += 1;
        let known = items.len();
        let mut reader = Reader {
            flow: Flow::new(&outline, items),
            facts: Facts::default(),
            // Uses of an item that turns up last are missed, so it is reported where it is defined.
            shares_items: tokens.opens_files || readings == READINGS,
            searched: 0,
            does_io: OnceCell::new(),
            computes_variable_names: false,
        };
        reader.read();
        items = reader.flow.bindings.items();
        if items.len() == known || readings == READINGS {
            return reader.facts;
        }
    }
}

/// One reading of a file.
pub(super) struct Reader<'a> {
    pub(super) flow: Flow<'a>,
    pub(super) facts: Facts,
    /// Whether code that is not being read sees the file's private items, as child modules do.
    shares_items: bool,
    /// How many tokens have been searched for what a call means.
    searched: usize,
    pub(super) does_io: OnceCell<bool>,
    /// Whether it reads a variable whose name is not written in the call.
    pub(super) computes_variable_names: bool,
}

impl Reader<'_> {
    fn read(&mut self) {
        let tokens = self.flow.tokens;
        for at in 0..tokens.len() {
            if tokens.kind(at) == Some(Kind::Text) {
                self.read_text(at);
            } else if self.flow.bindings.sieve.admits(tokens.at(at))
                && tokens.kind(at) == Some(Kind::Word)
            {
                self.read_word(at);
            }
        }
        if self.computes_variable_names {
            self.note_possible_variables();
        }
    }

    fn read_word(&mut self, at: usize) {
        let tokens = self.flow.tokens;
        let outline = self.flow.outline;
        match tokens.at(at) {
            b"mod" => self.facts.modules.extend(outline.module(at)),
            b"let" if !self.flow.bindings.is_empty() => self.flow.bindings.shadow(tokens, at),
            b"pop" if tokens.reads(at + 1, &["(", ")", ";"]) => self.note_pop(at),
            b"parent" | b"ancestors" | b"set_file_name" => self.note_unfollowed_climb(at),
            word if words::changes_ending(word) => self.facts.new_endings.push(outline.place(at)),
            b"migrate" | b"embed_migrations" => self.note_default_folder(at, "migrations"),
            b"rerun_if_changed" => self.facts.limits_reruns = true,
            word if words::finds_workspace(word) => self.note_workspace_search(at),
            word if programs::may_start(word) => self.read_start(at),
            b"env" | b"option_env" if tokens.at(at + 1) == b"!" => self.note_variable(at, at + 2),
            b"var" | b"var_os" => self.note_variable_call(at),
            b"vars" | b"vars_os" => self.note_all_variables(at),
            b"env" if matches!(tokens.at(at + 1), b"," | b")") => self.note_field_variable(at),
            _ => {}
        }
        if let Some(seed) = self.flow.word_seed(at)
            && !self.flow.is_absorbed(at)
            && !self.mutate(at)
        {
            self.settle(self.flow.grow(seed), at);
        }
    }

    fn read_text(&mut self, at: usize) {
        let tokens = self.flow.tokens;
        let Some(raw) = tokens.quoted(at) else { return };
        self.note_variables_in(at, raw);
        if raw.starts_with(b"cargo") {
            self.facts.limits_reruns |= raw.contains_str("rerun-if-");
        } else if words::finds_workspace(tokens.at(at)) {
            self.note_workspace_search(at);
        }
        if raw.starts_with(b"cargo") || raw.starts_with(b"CARGO") || raw.starts_with(b"NEXTEST") {
            self.read_start(at);
            if self.is_exhausted() || programs::inspects_workspace(&self.flow, at) {
                // Shipped code asks about its user's workspace.
                self.note_whole_workspace(at, Confidence::Possible);
            }
        }
        if matches!(raw, b"-p" | b"--package" | b"--bin" | b"--example") {
            self.read_start(at);
        }
        self.note_new_ending(at, raw);
        if self.flow.is_absorbed(at) || self.is_plain_text(at) {
            return;
        }
        self.note_embedded_paths(at, raw);
        if raw.contains(&b' ') && programs::is_for_a_shell(&self.flow, at) {
            let line = tokens.string(at).unwrap_or_default();
            shell::scan(line.as_bytes(), self.flow.outline.place(at), &mut self.facts);
        }
        let seed = self.flow.text_seed(at);
        let continues_capture = seed.as_ref().is_some_and(|seed| seed.span.len() > 1);
        self.note_captures(at, raw, continues_capture);
        if let Some(seed) = seed {
            self.settle(self.flow.grow(seed), at);
        }
    }

    fn read_start(&mut self, at: usize) {
        let is_exhausted = self.searches_body(at);
        let programs = if is_exhausted {
            vec![Program::unclear()]
        } else {
            programs::started_at(&self.flow, at)
        };
        self.note_starts(at, programs);
    }

    /// Counts one search of the function around `at`, and tells whether too many have been made.
    pub(super) fn searches_body(&mut self, at: usize) -> bool {
        if !self.is_exhausted() {
            self.searched += self.flow.outline.function_body(at).len();
        }
        self.is_exhausted()
    }

    fn is_exhausted(&self) -> bool {
        self.searched > MOST_SEARCHED
    }

    /// Follows a finished expression into a name, or else reports it.
    fn settle(&mut self, expression: Expression, at: usize) {
        let tokens = self.flow.tokens;
        let outline = self.flow.outline;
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
                self.flow.bindings.bind(outline, span, value, self.shares_items)
            {
                return self.report_if_exact(&expression, at);
            }
            if tokens.before(span.start, 1) == b"=" && tokens.at(span.end) == b";" {
                let block = tokens.parent(span.start);
                let variable =
                    self.flow.bindings.find_mut(tokens.before(span.start, 2), span.start);
                match variable {
                    Some(variable) if variable.block == block => {
                        return variable.value = value.clone();
                    }
                    Some(variable) if variable.value == *value => return,
                    _ => {}
                }
            }
        }
        self.report(&expression, at);
    }

    /// Applies `name.push(…)` and its like to the variable named at `at`.
    fn mutate(&mut self, at: usize) -> bool {
        let tokens = self.flow.tokens;
        let Some(binding) = self.flow.bindings.find(tokens.at(at), at) else { return false };
        let mut value = binding.value.clone();
        let is_certain = binding.block == tokens.parent(at);
        let argument = || self.flow.text_of(at + 4..tokens.close_of(at + 3));
        let mut step = Value { text: ".".to_owned(), ..value.clone() };
        let changed = if is_certain { &mut value } else { &mut step };
        match (tokens.at(at + 1), tokens.at(at + 2)) {
            (b"=", _) => return true,
            (b".", b"pop") => changed.climb(1),
            (b".", b"push") if is_certain => {
                self.flow.join(changed, at + 4..tokens.close_of(at + 3))
            }
            (b".", b"push") => changed.join(&argument()),
            (b".", b"push_str") => changed.append(&argument()),
            (b"+", b"=") => changed.append(&self.flow.text_of(at + 3..at + 4)),
            (b".", b"set_extension") => changed.append(WILD),
            (b".", b"set_file_name") => {
                changed.climb(1);
                changed.join(&argument());
            }
            (b".", b"extend") => {
                let list = (at + 4..at + 6).find(|&open| tokens.at(open) == b"[");
                let parts = list.map_or_else(|| vec![at..at; 1], |open| tokens.arguments(open));
                parts.into_iter().for_each(|part| changed.join(&self.flow.text_of(part)));
            }
            _ => return false,
        }
        if step.components().first() == Some(&"..") {
            // The drift covers the folders above, but not one that the step goes on into.
            if step.components().last() != Some(&"..") {
                let mut taken = value.clone();
                taken.join(&step.text);
                self.report(&Expression { value: taken, span: at..at + 1 }, at);
            }
            value.drift(Drift::Little);
        } else if !is_certain && step.text.ends_with(WILD) && self.may_step_up(at) {
            value.drift(Drift::Any);
        } else if !is_certain {
            value.join(WILD);
        }
        if let Some(binding) = self.flow.bindings.find_mut(tokens.at(at), at) {
            binding.value = value;
        }
        true
    }

    /// Whether an unknown step at `at` may be a `..` that the function spells out elsewhere.
    fn may_step_up(&mut self, at: usize) -> bool {
        let tokens = self.flow.tokens;
        self.searches_body(at)
            || self.flow.outline.function_body(at).any(|at| tokens.at(at) == b"\"..\"")
    }

    /// Reports the followed variables that a format string captures, as in `"-I{root}"`.
    fn note_captures(&mut self, at: usize, raw: &[u8], skip_first: bool) {
        if self.flow.bindings.is_empty() || !raw.contains(&b'{') {
            return;
        }
        let template = raw.to_str_lossy();
        let mut rest = &*template;
        while let Some((before, (name, after))) = split_placeholder(rest) {
            let is_first =
                rest.len() == template.len() && (before.is_empty() || before.starts_with("cargo:"));
            if let Some(binding) =
                self.flow.bindings.find(name.as_bytes(), at).filter(|_| !(skip_first && is_first))
            {
                let mut value = binding.value.clone();
                value.append(
                    after
                        .split([' ', '"', '\''])
                        .next()
                        .filter(|tail| tail.starts_with('/'))
                        .unwrap_or_default(),
                );
                self.report(&Expression { value, span: at..at + 1 }, at);
            }
            rest = after;
        }
    }

    pub(super) fn note_starts(&mut self, at: usize, programs: Vec<Program>) {
        for program in programs {
            self.facts.starts.push(Start { place: self.flow.outline.place(at), program });
        }
    }
}
