//! Splits Rust source into the few kinds of token that the scan tells apart.

use std::borrow::Cow;
use std::ops::Range;

use bstr::ByteSlice;
use logos::{Lexer, Logos};

/// Works on bytes and never fails: what is not Rust comes out as punctuation.
#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(utf8 = false)]
pub(super) enum TokenKind {
    /// An identifier, keyword or number.
    #[regex(br"(r#)?[a-zA-Z0-9_\x80-\xff]+")]
    Word,
    #[regex(br#"[bc]?""#, quoted)]
    #[regex(br##"[bc]?r#*""##, raw)]
    Text,
    #[regex(br"b?'([^\\'\n\x80-\xff]|[\xc0-\xff][\x80-\xbf]+|\\[^\n][^'\n]*)'")]
    Character,
    #[regex(br"[(\[{]")]
    Open,
    #[regex(br"[)\]}]")]
    Close,
    #[token(b"//", line_comment)]
    #[token(b"/*", block_comment)]
    Comment,
    #[regex(br"::|=>|==|!=|->|\.\.")]
    #[regex(br"[!#-'*-/:-@\\^`|~]")]
    Punctuation,
}

fn quoted(lexer: &mut Lexer<'_, TokenKind>) {
    let rest = lexer.remainder();
    let mut at = 0;
    while let Some(found) = rest.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if rest[at + found] == b'"' {
            return lexer.bump(at + found + 1);
        }
        at += found + 2;
    }
    lexer.bump(rest.len());
}

fn raw(lexer: &mut Lexer<'_, TokenKind>) {
    let hashes = lexer.slice().iter().filter(|&&byte| byte == b'#').count();
    let rest = lexer.remainder();
    let closes = |&end: &usize| {
        rest.get(end - hashes..end).is_some_and(|tail| tail.iter().all(|&byte| byte == b'#'))
    };
    let end = memchr::memchr_iter(b'"', rest).map(|quote| quote + 1 + hashes).find(closes);
    lexer.bump(end.unwrap_or(rest.len()));
}

fn line_comment(lexer: &mut Lexer<'_, TokenKind>) {
    let rest = lexer.remainder();
    lexer.bump(memchr::memchr(b'\n', rest).unwrap_or(rest.len()));
}

fn block_comment(lexer: &mut Lexer<'_, TokenKind>) {
    let rest = lexer.remainder();
    let mut depth = 1;
    let mut at = 0;
    while depth > 0 && at < rest.len() {
        match &rest[at..] {
            [b'/', b'*', ..] => {
                depth += 1;
                at += 2;
            }
            [b'*', b'/', ..] => {
                depth -= 1;
                at += 2;
            }
            _ => at += 1,
        }
    }
    lexer.bump(at);
}

/// Stands for "no token". Every accessor of [`Tokens`] accepts it, and positions near it.
pub(super) const NOWHERE: usize = u32::MAX as usize;

#[derive(Clone, Copy)]
struct Token {
    kind: TokenKind,
    start: u32,
    end: u32,
    /// The bracket that opens the group around this token.
    parent: u32,
    /// For a bracket, the other one of the pair.
    partner: u32,
}

/// The tokens of a file without its comments, with brackets paired.
pub(super) struct Tokens<'a> {
    source: &'a [u8],
    tokens: Vec<Token>,
    pub(super) doc_comments: Vec<Range<usize>>,
    /// The position after each `const` and `static`.
    pub(super) constants: Vec<usize>,
    /// It brings in other files, with `mod name;` or `include!`.
    pub(super) opens_files: bool,
}

impl<'a> Tokens<'a> {
    /// Like rustc, reads no more than 4 GiB.
    pub(super) fn new(source: &'a [u8]) -> Self {
        let source = &source[..source.len().min(NOWHERE - 16)];
        let source = source.strip_prefix(b"\xef\xbb\xbf").unwrap_or(source);
        let mut tokens: Vec<Token> = Vec::with_capacity(source.len() / 6);
        let mut doc_comments = Vec::new();
        let mut constants = Vec::new();
        let mut openers = Vec::new();
        let mut parent = u32::MAX;
        let mut lexer = TokenKind::lexer(source);
        loop {
            // A plain loop passes indentation faster than another round of the automaton.
            lexer.bump(
                lexer.remainder().iter().take_while(|byte| byte.is_ascii_whitespace()).count(),
            );
            let Some(kind) = lexer.next() else { break };
            let kind = kind.unwrap_or(TokenKind::Punctuation);
            let span = lexer.span();
            let at = tokens.len() as u32;
            let start = span.start as u32;
            let end = span.end as u32;
            let mut token = Token { kind, start, end, parent, partner: u32::MAX };
            match kind {
                TokenKind::Comment => {
                    if matches!(
                        lexer.slice(),
                        [_, b'/', b'/' | b'!', ..] | [_, b'*', b'*' | b'!', ..]
                    ) {
                        doc_comments.push(span);
                    }
                    continue;
                }
                TokenKind::Word => match lexer.slice() {
                    b"const" => constants.push(at as usize + 1),
                    b"static" if !source[..span.start].ends_with(b"'") => {
                        constants.push(at as usize + 1)
                    }
                    b"mod" | b"include" => openers.push(at as usize),
                    _ => {}
                },
                TokenKind::Open => parent = at,
                TokenKind::Close => {
                    if let Some(open) = tokens.get_mut(parent as usize) {
                        open.partner = at;
                        token.partner = parent;
                        token.parent = open.parent;
                        parent = open.parent;
                    }
                }
                _ => {}
            }
            tokens.push(token);
        }
        let tokens = Self { source, tokens, doc_comments, constants, opens_files: false };
        let opens = |at| {
            tokens.at(at) == b"mod" && tokens.at(at + 2) == b";"
                || tokens.reads(at, &["include", "!"])
        };
        Self { opens_files: openers.into_iter().any(opens), ..tokens }
    }

    pub(super) fn source(&self) -> &'a [u8] {
        self.source
    }

    pub(super) fn len(&self) -> usize {
        self.tokens.len()
    }

    pub(super) fn kind(&self, at: usize) -> Option<TokenKind> {
        self.tokens.get(at).map(|token| token.kind)
    }

    pub(super) fn offset(&self, at: usize) -> usize {
        self.tokens.get(at).map_or(self.source.len(), |token| token.start as usize)
    }

    /// The token as written; empty outside the file.
    pub(super) fn at(&self, at: usize) -> &'a [u8] {
        let span = |token: &Token| &self.source[token.start as usize..token.end as usize];
        self.tokens.get(at).map_or(&[], span)
    }

    /// The token `distance` places before `at`.
    pub(super) fn before(&self, at: usize, distance: usize) -> &'a [u8] {
        self.at(at.checked_sub(distance).unwrap_or(NOWHERE))
    }

    /// Whether these tokens come next, starting at `at`.
    pub(super) fn reads(&self, at: usize, words: &[&str]) -> bool {
        words.iter().enumerate().all(|(n, word)| self.at(at + n) == word.as_bytes())
    }

    pub(super) fn parent(&self, at: usize) -> usize {
        self.tokens.get(at).map_or(NOWHERE, |token| token.parent as usize)
    }

    /// The brackets that open the groups around a token, innermost first. No real code nests as
    /// deep as the limit, which keeps the scan linear on files that do.
    pub(super) fn enclosing(&self, at: usize) -> impl Iterator<Item = usize> {
        let parents = std::iter::successors(Some(self.parent(at)), |&open| Some(self.parent(open)));
        parents.take_while(|&open| open != NOWHERE).take(256)
    }

    /// The bracket that closes the group opened at `open`, or the end of the file.
    pub(super) fn close_of(&self, open: usize) -> usize {
        self.tokens.get(open).map_or(NOWHERE, |token| token.partner as usize).min(self.len())
    }

    /// The position after the token, or the whole group, that starts at `at`.
    pub(super) fn after(&self, at: usize) -> usize {
        if self.kind(at) == Some(TokenKind::Open) { self.close_of(at) + 1 } else { at + 1 }
    }

    /// The tokens and groups that follow each other from `at` to the end of its group.
    pub(super) fn siblings(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(at), |&at| Some(self.after(at)))
            .take_while(|&at| !matches!(self.kind(at), None | Some(TokenKind::Close)))
    }

    /// The tokens and groups before `at`, back to the start of its statement or item.
    pub(super) fn statement_before(&self, at: usize) -> impl Iterator<Item = usize> {
        let previous = |&at: &usize| {
            let at = at.checked_sub(1)?;
            let token = self.tokens.get(at)?;
            match self.at(at) {
                b";" | b"}" | b"{" | b"(" | b"[" => None,
                b")" | b"]" => Some(token.partner as usize).filter(|&open| open != NOWHERE),
                _ => Some(at),
            }
        };
        std::iter::successors(previous(&at), previous).take(256)
    }

    /// The comma-separated parts of the group opened at `open`.
    pub(super) fn arguments(&self, open: usize) -> Vec<Range<usize>> {
        let commas = self.siblings(open + 1).filter(|&at| self.at(at) == b",");
        let mut start = open + 1;
        let part = |end: usize| std::mem::replace(&mut start, end + 1)..end;
        commas.chain([self.close_of(open)]).map(part).filter(|part| !part.is_empty()).collect()
    }

    /// What stands between a string's quotes, escapes unresolved.
    pub(super) fn quoted(&self, at: usize) -> Option<&'a [u8]> {
        let token = self.at(at);
        if self.kind(at)? != TokenKind::Text {
            return None;
        }
        token.get(token.find_byte(b'"')? + 1..token.rfind_byte(b'"')?)
    }

    /// The value of a string literal.
    pub(super) fn string(&self, at: usize) -> Option<Cow<'a, str>> {
        let text = self.quoted(at)?.to_str_lossy();
        let is_raw = matches!(self.at(at), [b'r', ..] | [_, b'r', b'#' | b'"', ..] if self.at(at)[0] != b'"');
        if is_raw || !text.contains('\\') {
            return Some(text);
        }
        let mut value = String::with_capacity(text.len());
        rustc_literal_escaper::unescape_str(&text, |_, character| value.extend(character));
        Some(value.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strings(source: &str) -> Vec<String> {
        let tokens = Tokens::new(source.as_bytes());
        (0..tokens.len()).filter_map(|at| tokens.string(at)).map(String::from).collect()
    }

    #[test]
    fn quotes_in_comments_characters_and_lifetimes_open_no_string() {
        let source = r#"/* " /* nested */ " */ // "
            fn f<'a>(x: &'a u8) { ['"', '\'', '\"', 'é', '\u{22}']; b'"'; r#type; "one" }"#;
        assert_eq!(strings(source), ["one"]);
    }

    #[test]
    fn every_kind_of_string_gives_its_value() {
        let source = r###" "a\"\\" r"b\" r##"c"#"## br#"d"# c"e" "\x2e\u{2e}/\
              f" "r#\n" "###;
        assert_eq!(strings(source), ["a\"\\", "b\\", "c\"#", "d", "e", "../f", "r#\n"]);
    }

    #[test]
    fn unbalanced_brackets_end_at_the_end_of_the_file() {
        let tokens = Tokens::new(b") f(a, [b, c], d");
        assert_eq!(tokens.arguments(2), [3..4, 5..10, 11..12]);
    }
}
