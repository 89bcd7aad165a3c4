//! Names that hold a path: variables, constants and functions of one file.

use std::borrow::Cow;
use std::ops::Range;

use super::facts::{Anchor, Confidence};
use super::keyword_filter::KeywordFilter;
use super::lexer::{NOWHERE, TokenKind, Tokens};
use super::outline::Outline;
use super::value::{UnknownDepth, Value};
use super::vocabulary as words;

/// More live names than any real file has. Past it, values are reported where they are made.
const LIMIT: usize = 128;

/// One name and its value.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Binding<'a> {
    pub(super) name: &'a [u8],
    pub(super) value: Value,
    scope: Range<usize>,
    /// The bracket that opens the block which declares it.
    pub(super) block: usize,
    /// A constant, static or function, and so visible before its definition.
    pub(super) is_item: bool,
}

/// The names that are being followed.
#[derive(Clone, Debug, Default)]
pub(super) struct Bindings<'a> {
    all: Vec<Binding<'a>>,
    /// Admits the keywords, and every name that has been bound.
    pub(super) keywords: KeywordFilter,
}

/// What became of a value.
pub(super) enum Bound {
    /// Every use of it is in this file, and will be seen.
    Privately,
    /// Other files can use it too, or it has no name.
    No,
}

impl<'a> Bindings<'a> {
    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The items alone, with which to read the file again.
    pub(super) fn items(&self) -> Self {
        Self {
            all: self.all.iter().filter(|binding| binding.is_item).cloned().collect(),
            keywords: self.keywords.clone(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn find(&self, name: &[u8], at: usize) -> Option<&Binding<'a>> {
        self.all.iter().rfind(|binding| binding.name == name && binding.scope.contains(&at))
    }

    pub(super) fn find_mut(&mut self, name: &[u8], at: usize) -> Option<&mut Binding<'a>> {
        self.all.iter_mut().rfind(|binding| binding.name == name && binding.scope.contains(&at))
    }

    /// The relative path that the name at `at` stands for.
    pub(super) fn text_of(&self, tokens: &Tokens<'a>, at: usize) -> Option<Cow<'a, str>> {
        self.text_named(tokens, tokens.at(at), at)
    }

    /// The relative path that `name` stands for: a followed value, or the file's only string
    /// constant of that name.
    pub(super) fn text_named(
        &self,
        tokens: &Tokens<'a>,
        name: &[u8],
        at: usize,
    ) -> Option<Cow<'a, str>> {
        if let Some(Binding { value, .. }) = self.find(name, at) {
            let is_relative =
                value.anchor == Anchor::WorkingFolder && value.unknown_depth == UnknownDepth::None;
            return is_relative.then(|| value.text.clone().into());
        }
        if !words::is_constant_name(name) {
            return None;
        }
        let mut definitions = tokens.constants.iter().copied().filter(|&at| tokens.at(at) == name);
        let definition = definitions.next()?;
        if definitions.next().is_some() {
            return None;
        }
        let equals = (definition..definition + 8).find(|&at| tokens.at(at) == b"=")?;
        if tokens.at(equals + 2) == b";" { tokens.string(equals + 1) } else { None }
    }

    /// Stops following a variable once the `let` at `keyword` gives its name to something else.
    pub(super) fn shadow(&mut self, tokens: &Tokens<'a>, keyword: usize) {
        let at = keyword + 1 + usize::from(tokens.at(keyword + 1) == b"mut");
        let name = tokens.at(at);
        if self.all.len() >= LIMIT || self.find(name, at).is_none() {
            return;
        }
        let Some(end) = tokens.siblings(at).find(|&at| tokens.at(at) == b";") else { return };
        // A value made from the old one is most likely the same path in another type.
        if (at + 1..end).all(|at| tokens.at(at) != name) {
            let value = Value::new(Anchor::Unknown, ".", Confidence::Faint);
            let block = tokens.parent(at);
            let scope = end..tokens.close_of(block);
            self.all.push(Binding { name, value, scope, block, is_item: false });
        }
    }

    /// Gives a value the name that the code around its expression gives it.
    pub(super) fn bind(
        &mut self,
        outline: &Outline<'a>,
        span: &Range<usize>,
        value: &Value,
        shares_items: bool,
    ) -> Bound {
        let tokens = outline.tokens;
        self.all.retain(|binding| binding.scope.end > span.start);
        if self.all.len() >= LIMIT {
            return Bound::No;
        }
        if let Some(name) = item_name(outline, span) {
            let binding = Binding {
                name: tokens.at(name),
                value: value.clone(),
                scope: 0..NOWHERE,
                block: NOWHERE,
                is_item: true,
            };
            // Two items of one name, as under different `cfg`s, cannot be told apart.
            match self.all.iter().find(|other| other.is_item && other.name == binding.name) {
                Some(other) if *other != binding => return Bound::No,
                Some(_) => {}
                None => {
                    self.keywords.add(binding.name);
                    self.all.push(binding);
                }
            }
            let block = tokens.parent(name);
            let is_public = tokens.statement_before(name).any(|at| tokens.at(at) == b"pub");
            let is_free = block == NOWHERE
                || tokens.before(block, 2) == b"mod"
                || outline.function_name(block).is_some();
            // An item that its own file never uses is there for a file that includes this one.
            let is_used =
                || (0..tokens.len()).any(|at| at != name && tokens.at(at) == tokens.at(name));
            return if is_free && !is_public && !shares_items && is_used() {
                Bound::Privately
            } else {
                Bound::No
            };
        }
        let Some(name) = variable_name(tokens, span) else { return Bound::No };
        let block = tokens.parent(span.start);
        let scope = span.end..tokens.close_of(block);
        let mut value = value.clone();
        if tokens.before(name, 1) == b"mut" && climbs_in_loop(tokens, name, scope.clone()) {
            value.climb_unknown(UnknownDepth::Any);
        }
        self.keywords.add(tokens.at(name));
        self.all.push(Binding { name: tokens.at(name), value, scope, block, is_item: false });
        Bound::Privately
    }
}

/// The constant that an expression initialises, or the function whose last expression it is.
fn item_name(outline: &Outline<'_>, span: &Range<usize>) -> Option<usize> {
    let tokens = outline.tokens;
    match (tokens.before(span.start, 1), tokens.at(span.end)) {
        (b"=", b";") => {
            let is_keyword = |&at: &usize| {
                matches!(tokens.at(at), b"const" | b"static") && tokens.at(at + 2) == b":"
            };
            tokens.statement_before(span.start).find(is_keyword).map(|keyword| keyword + 1)
        }
        (b"{" | b";" | b"}", b"}") => outline.function_name(tokens.parent(span.start)),
        _ => None,
    }
}

/// The one variable of `let x = …`, `let Some(x) = …` or `for x in …`.
fn variable_name(tokens: &Tokens<'_>, span: &Range<usize>) -> Option<usize> {
    let name = match (tokens.before(span.start, 1), tokens.at(span.end)) {
        (b"in", b"{") if tokens.before(span.start, 3) == b"for" => span.start - 2,
        (b"=", b";" | b"{" | b"else" | b"&") => {
            let before_sign = tokens.statement_before(span.start - 1);
            let keyword = before_sign
                .take_while(|&at| tokens.at(at) != b"=")
                .find(|&at| tokens.at(at) == b"let")?;
            let pattern =
                keyword + if matches!(tokens.at(keyword + 1), b"Ok" | b"Some") { 3 } else { 1 };
            let name = pattern + usize::from(matches!(tokens.at(pattern), b"mut" | b"ref"));
            if !matches!(tokens.at(name + 1), b"=" | b":" | b")") {
                return None;
            }
            name
        }
        _ => return None,
    };
    (tokens.kind(name) == Some(TokenKind::Word) && tokens.at(name) != b"_").then_some(name)
}

/// Whether a loop in `scope` may shorten the variable named at `name`.
fn climbs_in_loop(tokens: &Tokens<'_>, name: usize, scope: Range<usize>) -> bool {
    let start = scope.start;
    let is_loop_head =
        |at: usize| tokens.statement_before(at).any(|word| words::repeats(tokens.at(word)));
    scope.filter(|&at| tokens.at(at) == tokens.at(name)).any(|at| {
        let shortens = tokens.reads(at + 1, &[".", "pop"])
            || tokens.reads(at + 1, &[".", "push", "(", "\"..\""])
            || tokens.at(at + 1) == b"=";
        shortens
            && tokens.enclosing(at).take_while(|&open| open >= start).chain([at]).any(is_loop_head)
    })
}
