//! The structure of a file: what is test code, what is a macro's template, and its modules.

use std::cell::Cell;
use std::ops::Range;

use bstr::ByteSlice;

use super::facts::{Module, Place};
use super::lexer::{TokenKind, Tokens};

/// Answers questions about where a token stands.
pub(super) struct Outline<'a> {
    pub(super) tokens: &'a Tokens<'a>,
    /// Sorted and disjoint.
    test_code: Vec<Range<usize>>,
    /// The offset and line of the last look-up, since most look-ups move forward a little.
    cursor: Cell<(usize, u32)>,
}

impl<'a> Outline<'a> {
    pub(super) fn new(tokens: &'a Tokens<'a>) -> Self {
        let mut outline = Self { tokens, test_code: Vec::new(), cursor: Cell::new((0, 1)) };
        let mut at = 0;
        while at < tokens.len() {
            let opens = tokens.kind(at) == Some(TokenKind::Open) && outline.is_attribute(at);
            // In a template, `#[test]` marks the tests of the macro's users.
            if opens && outline.is_test_attribute(at) && !outline.in_template(at) {
                let range = outline.attributed(at);
                at = at.max(range.end - 1);
                outline.test_code.retain(|inner| inner.end <= range.start);
                outline.test_code.push(range);
            }
            at += 1;
        }
        outline
    }

    pub(super) fn place(&self, at: usize) -> Place {
        let source = self.tokens.source();
        let offset = self.tokens.offset(at);
        let newlines = |range| memchr::memchr_iter(b'\n', &source[range]).count() as u32;
        let line = match self.cursor.get() {
            (last, line) if last <= offset => line + newlines(last..offset),
            (last, line) => line - newlines(offset..last),
        };
        self.cursor.set((offset, line));
        let next = self.test_code.partition_point(|range| range.end <= at);
        let test_only = self.test_code.get(next).is_some_and(|range| range.contains(&at));
        Place { line, test_only, in_template: !test_only && self.in_template(at) }
    }

    /// Whether the bracket at `open` starts an attribute.
    pub(super) fn is_attribute(&self, open: usize) -> bool {
        let tokens = self.tokens;
        tokens.at(open) == b"["
            && matches!((tokens.before(open, 2), tokens.before(open, 1)), (_, b"#") | (b"#", b"!"))
    }

    /// The name of the macro whose arguments the bracket at `open` starts.
    pub(super) fn macro_name(&self, open: usize) -> Option<&'a [u8]> {
        let tokens = self.tokens;
        let is_call =
            tokens.before(open, 1) == b"!" && tokens.kind(open.checked_sub(2)?)? == TokenKind::Word;
        let name = tokens.before(open, 2);
        (is_call && !matches!(name, b"if" | b"while" | b"return" | b"match")).then_some(name)
    }

    /// The position of the name of the function whose body the bracket at `open` starts.
    pub(super) fn function_name(&self, open: usize) -> Option<usize> {
        let tokens = self.tokens;
        if tokens.at(open) != b"{" {
            return None;
        }
        let names_one =
            |&at: &usize| tokens.at(at) == b"fn" && tokens.kind(at + 1) == Some(TokenKind::Word);
        tokens.statement_before(open).find(names_one).map(|keyword| keyword + 1)
    }

    /// The body of the function around a token; outside any, its statement.
    pub(super) fn function_body(&self, at: usize) -> Range<usize> {
        let tokens = self.tokens;
        if let Some(open) = tokens.enclosing(at).find(|&open| self.function_name(open).is_some()) {
            return open..tokens.close_of(open);
        }
        let outermost = tokens.enclosing(at).take_while(|&open| tokens.at(open) != b"{").last();
        let at = outermost.unwrap_or(at);
        tokens.statement_before(at).last().unwrap_or(at)..self.item_end(at)
    }

    /// The declaration whose keyword `mod` is at `at`, unless the module is inline.
    pub(super) fn module(&self, at: usize) -> Option<Module> {
        let tokens = self.tokens;
        let is_generated = tokens.at(at + 1) == b"$" && tokens.at(at + 3) == b";";
        let is_named = tokens.kind(at + 1)? == TokenKind::Word && tokens.at(at + 2) == b";";
        if !is_generated && !is_named {
            return None;
        }
        let name =
            |at: usize| tokens.at(at + 1).to_str_lossy().trim_start_matches("r#").replace('$', "*");
        let inline = tokens.enclosing(at).filter(|&open| tokens.before(open, 2) == b"mod");
        let folder = |open: usize| match self.path_attributes(open - 2).pop() {
            Some((path, _)) => path,
            None => name(open - 2),
        };
        let mut nesting: Vec<String> = inline.map(folder).collect();
        nesting.reverse();
        let paths = self.path_attributes(at);
        Some(Module {
            place: self.place(at),
            name: name(at).into(),
            nesting: nesting.join("/").into(),
            by_name: paths.iter().all(|(_, conditional)| *conditional),
            paths: paths.into_iter().map(|(path, _)| path.replace('\\', "/").into()).collect(),
        })
    }

    /// The `path` attributes of the item at `at`, and whether each is under `cfg_attr`.
    fn path_attributes(&self, at: usize) -> Vec<(String, bool)> {
        let tokens = self.tokens;
        let attributes = tokens.statement_before(at).filter(|&open| self.is_attribute(open));
        let paths_in = |open: usize| {
            let keys =
                (open..tokens.close_of(open)).filter(|&key| tokens.reads(key, &["path", "="]));
            keys.filter_map(move |key| {
                Some((tokens.string(key + 2)?.into_owned(), key != open + 1))
            })
        };
        attributes.flat_map(paths_in).collect()
    }

    fn in_template(&self, at: usize) -> bool {
        let tokens = self.tokens;
        tokens.enclosing(at).any(|open| {
            tokens.before(open, 3) == b"macro_rules"
                || self.macro_name(open).is_some_and(|name| name.contains_str("quote"))
        })
    }

    fn is_test_attribute(&self, open: usize) -> bool {
        let tokens = self.tokens;
        if tokens.reads(open + 1, &["cfg", "("]) {
            return self.implies_test(open + 3, 8);
        }
        let in_path =
            |&at: &usize| tokens.kind(at) == Some(TokenKind::Word) || tokens.at(at) == b"::";
        let name = (open + 1..).take_while(in_path).last().map(|at| tokens.at(at));
        matches!(name, Some(b"test" | b"bench" | b"rstest"))
    }

    /// Whether the `cfg` predicate at `at` holds only in a test build.
    fn implies_test(&self, at: usize, depth: u8) -> bool {
        let tokens = self.tokens;
        let parts = || tokens.arguments(at + 1).into_iter();
        let implies = |part: Range<usize>| depth > 0 && self.implies_test(part.start, depth - 1);
        match (tokens.at(at), tokens.at(at + 1)) {
            (b"test" | b"doctest", b")" | b",") => true,
            (b"all", b"(") => parts().any(implies),
            (b"any", b"(") => parts().all(implies),
            _ => false,
        }
    }

    /// The tokens that the attribute at `open` applies to. Where that is unclear it errs towards
    /// too few, since code that is taken for a test's reaches no dependent.
    fn attributed(&self, open: usize) -> Range<usize> {
        let tokens = self.tokens;
        if tokens.before(open, 1) == b"!" {
            let group = tokens.enclosing(open).next();
            return group.map_or(0..tokens.len(), |group| group..tokens.close_of(group));
        }
        let is_outer =
            |&at: &usize| tokens.at(at) == b"#" || tokens.reads(at.wrapping_sub(1), &["#", "["]);
        let start = tokens.statement_before(open).take_while(|at| *at > 0 && is_outer(at)).last();
        start.unwrap_or(open)..self.item_end(open)
    }

    fn item_end(&self, at: usize) -> usize {
        let tokens = self.tokens;
        match tokens.siblings(at).find(|&at| matches!(tokens.at(at), b";" | b"," | b"{")) {
            Some(last) => tokens.after(last).min(tokens.len()),
            None => tokens.close_of(tokens.parent(at)),
        }
    }
}
