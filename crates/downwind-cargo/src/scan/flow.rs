//! Follows a path through the expression that builds it.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::ops::Range;

use bstr::ByteSlice;
use foldhash::HashSet;

use super::bindings::Bindings;
use super::facts::{Anchor, Confidence, Program};
use super::lexer::{TokenKind, Tokens};
use super::outline::Outline;
use super::value::{UnknownDepth, Value, WILD};
use super::vocabulary as words;

/// A value, and the tokens of the expression that has it.
#[derive(Clone, Debug)]
pub(super) struct Expression {
    pub(super) value: Value,
    pub(super) span: Range<usize>,
}

/// Evaluates path expressions in one file.
pub(super) struct Flow<'a> {
    pub(super) outline: &'a Outline<'a>,
    pub(super) tokens: &'a Tokens<'a>,
    pub(super) bindings: Bindings<'a>,
    /// Tokens that became part of a larger path, and so are no paths of their own.
    absorbed: RefCell<HashSet<usize>>,
    /// What the strings of the whole file build, if they are taken for one Cargo command.
    pub(super) cargo_call_of_file: OnceCell<Vec<Program>>,
}

impl<'a> Flow<'a> {
    pub(super) fn new(outline: &'a Outline<'a>, bindings: Bindings<'a>) -> Self {
        Self {
            outline,
            tokens: outline.tokens,
            bindings,
            absorbed: RefCell::default(),
            cargo_call_of_file: OnceCell::new(),
        }
    }

    pub(super) fn is_absorbed(&self, at: usize) -> bool {
        self.absorbed.borrow().contains(&at)
    }

    fn absorb(&self, span: Range<usize>) {
        self.absorbed.borrow_mut().extend(span);
    }

    /// Deep nesting is left alone, so that no file can exhaust the stack.
    fn is_shallow(&self, at: usize) -> bool {
        self.tokens.enclosing(at).count() < 32
    }

    /// Extends an expression over each call around it whose result is still a known path.
    pub(super) fn grow(&self, mut expression: Expression) -> Expression {
        while self.apply_suffix(&mut expression) || self.apply_wrapper(&mut expression) {}
        expression
    }

    /// The first token of the path, such as `std::env::var`, that ends at `at`.
    pub(super) fn path_start(&self, mut at: usize) -> usize {
        while self.tokens.before(at, 1) == b"::" {
            let is_named = at >= 2 && self.tokens.kind(at - 2) == Some(TokenKind::Word);
            at -= if is_named { 2 } else { 1 };
        }
        at
    }

    fn apply_suffix(&self, expression: &mut Expression) -> bool {
        let tokens = self.tokens;
        let value = &mut expression.value;
        let at = expression.span.end;
        expression.span.end = match tokens.at(at) {
            b"?" => at + 1,
            b"[" if value.anchor == Anchor::Package && tokens.at(at + 1) == b".." => {
                value.climb_unknown(UnknownDepth::Any);
                return false;
            }
            b"+" => {
                let operand = at + 1 + usize::from(tokens.at(at + 1) == b"&");
                let is_simple = !matches!(tokens.at(operand + 1), b"." | b"(" | b"!" | b"::");
                value.append(&self.text_of(operand..operand + usize::from(is_simple)));
                if !is_simple {
                    return false;
                }
                operand + 1
            }
            b"." => {
                let Some(open) = self.call_after(at + 1) else { return false };
                match self.apply_method(value, tokens.at(at + 1), open) {
                    Some(end) => {
                        self.absorb(at + 1..at + 2);
                        end
                    }
                    None => return false,
                }
            }
            _ => return false,
        };
        true
    }

    /// The bracket that opens the arguments of the method named at `name`.
    fn call_after(&self, name: usize) -> Option<usize> {
        let tokens = self.tokens;
        match tokens.at(name + 1) {
            b"(" => Some(name + 1),
            b"::" => (name..name + 16).find(|&at| tokens.at(at) == b"("),
            _ => None,
        }
    }

    /// Returns the position after the call, unless the result is no longer a known path.
    fn apply_method(&self, value: &mut Value, name: &[u8], open: usize) -> Option<usize> {
        let tokens = self.tokens;
        let inside = open + 1..tokens.close_of(open);
        let end = tokens.after(open);
        let is_separator =
            || matches!(tokens.before(inside.end, 1), b"MAIN_SEPARATOR" | b"'/'" | b"\"/\"");
        match name {
            b"parent" => value.climb(1),
            // On a list of components, `join` takes the separator.
            b"join" if tokens.quoted(open + 1) == Some(b"/") => {}
            b"join" | b"child" => self.join(value, inside),
            b"with_file_name" => {
                value.climb(1);
                value.join(&self.text_of(inside));
            }
            b"with_extension" | b"with_added_extension" => value.append(WILD),
            b"ancestors" => {
                let steps = tokens.at(end + 3).to_str().ok().and_then(|number| number.parse().ok());
                match steps {
                    Some(steps) if tokens.reads(end, &[".", "nth", "("]) => {
                        value.climb(steps);
                        return Some(tokens.after(end + 2));
                    }
                    _ => value.climb_unknown(UnknownDepth::Any),
                }
            }
            b"find" | b"last" | b"next" | b"nth" | b"skip"
                if value.unknown_depth == UnknownDepth::Any => {}
            b"map" | b"and_then" => self.apply_function(value, inside)?,
            _ if words::keeps_path(name) => {}
            // One name out of the path, such as the profile in `OUT_DIR`, is no path.
            b"rsplit" if matches!(tokens.at(end + 1), b"nth" | b"next") && is_separator() => {
                return None;
            }
            b"components"
                if matches!(
                    tokens.at(end + 1),
                    b"nth_back" | b"next_back" | b"last" | b"count"
                ) =>
            {
                return None;
            }
            // A variable that is cut up is mostly no path, as a target's triple is not.
            _ if words::cuts_text(name)
                && value.confidence == Confidence::Sure
                && !matches!(value.anchor, Anchor::Variable(_)) =>
            {
                value.climb_unknown(UnknownDepth::Any);
                return None;
            }
            _ => return None,
        }
        Some(end)
    }

    /// As `Path::join`, which starts anew at an absolute path.
    pub(super) fn join(&self, value: &mut Value, argument: Range<usize>) {
        let is_absolute =
            |value: &Value| matches!(value.anchor, Anchor::Package | Anchor::Workspace);
        let is_empty = value.text.is_empty() && value.anchor == Anchor::WorkingFolder;
        let seed = argument.clone().take(8).find_map(|at| self.word_seed(at));
        match seed
            .filter(|seed| {
                (is_empty || is_absolute(&seed.value)) && self.is_shallow(argument.start)
            })
            .map(|seed| self.grow(seed))
        {
            Some(whole) if whole.span == argument => {
                self.absorb(argument);
                *value = whole.value;
            }
            _ => value.join(&self.text_of(argument)),
        }
    }

    /// Applies the argument of `map`: a function by name, or a closure.
    fn apply_function(&self, value: &mut Value, inside: Range<usize>) -> Option<()> {
        let tokens = self.tokens;
        if tokens.at(inside.start) != b"|" {
            match tokens.before(inside.end, 1) {
                b"parent" => {
                    self.absorb(inside);
                    value.climb(1);
                }
                name if words::keeps_path(name) || matches!(name, b"new" | b"from") => {}
                _ => return None,
            }
            return Some(());
        }
        let parameter = inside.start + 1;
        let body = inside.start + 3;
        let first_use = (body..inside.end).find(|&at| tokens.at(at) == tokens.at(parameter));
        if let Some(at) = first_use.filter(|&at| self.is_shallow(at)) {
            let result = self.grow(Expression { value: value.clone(), span: at..at + 1 });
            if result.span == (body..inside.end) {
                *value = result.value;
                return Some(());
            }
            self.absorbed.borrow_mut().retain(|at| !inside.contains(at));
        }
        let has = |test: fn(&[u8]) -> bool| inside.clone().any(|at| test(tokens.at(at)));
        if has(words::repeats) && has(words::climbs) {
            value.climb_unknown(UnknownDepth::Any);
        } else if has(words::climbs) {
            value.climb_unknown(UnknownDepth::Little);
        }
        None
    }

    fn apply_wrapper(&self, expression: &mut Expression) -> bool {
        let tokens = self.tokens;
        let mut start = expression.span.start;
        while matches!(tokens.before(start, 1), b"&" | b"*") {
            start -= 1;
        }
        let end = expression.span.end;
        let open = tokens.parent(start);
        let close = tokens.close_of(open);
        let is_argument = tokens.kind(open).is_some()
            && (start == open + 1 || tokens.before(start, 1) == b",")
            && (end == close || tokens.at(end) == b",");
        if !is_argument {
            expression.span.start = start;
            return false;
        }
        let is_first = start == open + 1;
        let is_only = is_first && end + 1 >= close;
        let rest = || tokens.arguments(open).into_iter().skip(1);
        let value = &mut expression.value;
        let callee = match self.outline.macro_name(open) {
            Some(b"concat" | b"concatcp") if is_first => {
                for part in rest() {
                    value.append(&self.text_of(part));
                }
                open - 2
            }
            Some(name) if words::formats(name) && is_first && tokens.quoted(start).is_some() => {
                open - 2
            }
            Some(b"vec") if is_first && self.is_component_list(open, value) => {
                for part in rest() {
                    value.join(&self.text_of(part));
                }
                open - 2
            }
            Some(_) => return false,
            None if tokens.at(open) == b"[" && is_first && self.is_component_list(open, value) => {
                for part in rest() {
                    value.join(&self.text_of(part));
                }
                open
            }
            None if tokens.at(open) != b"(" || !is_only => return false,
            None if words::converts_to_path(tokens.before(open, 3), tokens.before(open, 1)) => {
                if tokens.before(open, 3).contains_str("Path") {
                    value.confidence = value.confidence.max(Confidence::Possible);
                }
                open - 1
            }
            None if open > 0 && tokens.kind(open - 1) == Some(TokenKind::Punctuation) => open,
            None => return false,
        };
        expression.span = self.path_start(callee)..close + 1;
        true
    }

    /// Whether the list at `open` is turned into one path.
    fn is_component_list(&self, open: usize, first: &Value) -> bool {
        let tokens = self.tokens;
        let after = tokens.after(open);
        let is_collected = (after..after + 8).any(|at| tokens.at(at) == b"collect")
            || tokens.reads(after, &[".", "join", "(", "\"/\""]);
        tokens.before(open, 2) == b"from_iter" || (is_collected && first.leads_somewhere())
    }

    /// The text of a relative path in an argument, with `*` for each part that is not known.
    pub(super) fn text_of(&self, span: Range<usize>) -> Cow<'a, str> {
        let tokens = self.tokens;
        let is_wrapper = |&at: &usize| {
            matches!(tokens.at(at), b"&" | b"Path" | b"PathBuf" | b"::" | b"new" | b"from" | b"(")
        };
        let Some(at) = span.clone().find(|at| !is_wrapper(at)) else { return WILD.into() };
        if tokens.reads(at, &["concat", "!"])
            && tokens.after(at + 2) == span.end
            && self.is_shallow(at)
        {
            return tokens
                .arguments(at + 2)
                .into_iter()
                .map(|part| self.text_of(part).into_owned())
                .collect();
        }
        if tokens.before(span.end, 1) == b"ParentDir" {
            return "..".into();
        }
        let is_format = words::formats(tokens.at(at)) && tokens.at(at + 1) == b"!";
        let end = if is_format { tokens.after(at + 2) } else { at + 1 };
        let keeps = |at| {
            matches!(tokens.at(at), b"." | b"(" | b")" | b",") || words::keeps_path(tokens.at(at))
        };
        if !(end..span.end).all(keeps) {
            return WILD.into();
        }
        let text = match tokens.kind(at) {
            Some(TokenKind::Text) => tokens.string(at),
            Some(TokenKind::Word) if is_format => {
                tokens.string(at + 3).map(|text| self.interpolate(&text, at + 3).into())
            }
            Some(TokenKind::Word) => self.bindings.text_of(tokens, at),
            _ => None,
        };
        if text.is_some() {
            let named = if is_format { at + 3 } else { at };
            self.absorb(named..named + 1);
        }
        text.unwrap_or(WILD.into())
    }

    /// Fills in the format string at `at`, with `*` for each argument that is not known.
    fn interpolate(&self, template: &str, at: usize) -> String {
        let mut arguments = self.tokens.arguments(self.tokens.parent(at));
        arguments.retain(|argument| argument.start > at);
        self.fill(template, at, arguments.into_iter())
    }

    fn fill(
        &self,
        template: &str,
        at: usize,
        mut arguments: impl Iterator<Item = Range<usize>>,
    ) -> String {
        let mut text = String::new();
        let mut rest = template;
        while let Some((before, (name, after))) = split_placeholder(rest) {
            let argument = if name.is_empty() { arguments.next() } else { None };
            let known = match argument {
                Some(argument) if argument.len() == 1 => Some(self.text_of(argument)),
                _ => self.bindings.text_named(self.tokens, name.as_bytes(), at),
            };
            text.extend([before, known.as_deref().unwrap_or(WILD)]);
            rest = after;
        }
        text + rest
    }

    /// The value of the format string at `at`. If it starts with an argument that `evaluate` knows
    /// as a path, it continues that path.
    pub(super) fn formatted(
        &self,
        template: &str,
        at: usize,
        evaluate: impl Fn(usize) -> Option<Expression>,
    ) -> Value {
        let tokens = self.tokens;
        let Some(("", (name, rest))) = split_placeholder(template) else {
            return Value::new(
                Anchor::WorkingFolder,
                &self.interpolate(template, at),
                Confidence::Faint,
            );
        };
        let mut arguments = tokens.arguments(tokens.parent(at));
        arguments.retain(|argument| argument.start > at);
        let named = |argument: &Range<usize>| tokens.reads(argument.start, &[name, "="]);
        let first = match name {
            "" | "0" => arguments.first().cloned(),
            _ => arguments
                .iter()
                .find(|argument| named(argument))
                .map(|part| part.start + 2..part.end),
        };
        let head = match first {
            Some(argument) => argument.clone().take(16).find_map(&evaluate).and_then(|found| {
                let is_whole = found.span.end == argument.end;
                if is_whole {
                    self.absorb(argument);
                }
                is_whole.then_some(found.value)
            }),
            None => self.bindings.find(name.as_bytes(), at).map(|binding| binding.value.clone()),
        };
        let mut value = head.unwrap_or_else(|| Value::new(Anchor::Unknown, "", Confidence::Faint));
        value.append(&self.fill(
            rest,
            at,
            arguments.into_iter().skip(usize::from(name.is_empty())),
        ));
        value
    }
}

/// Splits a format string at its first placeholder: the text before, the name, the text after.
pub(super) fn split_placeholder(template: &str) -> Option<(&str, (&str, &str))> {
    let (before, rest) = template.split_once('{')?;
    let (inside, after) = rest.split_once('}')?;
    Some((before, (inside.split(':').next().unwrap_or_default(), after)))
}
