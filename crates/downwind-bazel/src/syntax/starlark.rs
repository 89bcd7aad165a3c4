//! The tokens of `MODULE.bazel` and `WORKSPACE`, in which indentation means nothing.

use downwind_schema::digest::{Digest, Encoder};

/// Covers every token; `None` if there are none.
pub(crate) fn meaning(text: &[u8]) -> Option<Digest> {
    digest(&tokens(text))
}

/// Covers the arguments of every call of a function, in order; `None` if there are none.
pub(crate) fn meaning_of_calls(text: &[u8], function: &str) -> Option<Digest> {
    digest(&arguments(&tokens(text), function))
}

fn digest(tokens: &[&[u8]]) -> Option<Digest> {
    (!tokens.is_empty()).then(|| Encoder::new("starlark").list(tokens).finish())
}

fn arguments<'t>(tokens: &[&'t [u8]], function: &str) -> Vec<&'t [u8]> {
    let calls = (0..tokens.len()).filter(|&index| tokens[index] == function.as_bytes());
    let within_brackets = |index: usize| {
        let mut depth = 0;
        tokens[index + 1..].iter().copied().take_while(move |token| {
            depth += i32::from(*token == b"(") - i32::from(*token == b")");
            depth > 0
        })
    };
    let found: Vec<_> = calls.flat_map(within_brackets).collect();
    // An argument that is not spelt out depends on the rest of the file.
    let is_literal = |token: &&[u8]| b"\"'(,".contains(&token[0]);
    if found.iter().all(is_literal) { found } else { tokens.to_vec() }
}

fn tokens(mut text: &[u8]) -> Vec<&[u8]> {
    let in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
    let mut tokens = Vec::new();
    while let Some(&first) = text.first() {
        let length = match first {
            b'#' => text.iter().take_while(|&&byte| byte != b'\n').count(),
            b'"' | b'\'' => string_length(text),
            _ => text.iter().take_while(in_word).count().max(1),
        };
        let (token, rest) = text.split_at(length);
        if first != b'#' && !first.is_ascii_whitespace() {
            tokens.push(token);
        }
        text = rest;
    }
    tokens
}

fn string_length(text: &[u8]) -> usize {
    let quote = if text.starts_with(&[text[0]; 3]) { &text[..3] } else { &text[..1] };
    let mut index = quote.len();
    while index < text.len() && !text[index..].starts_with(quote) {
        index += if text[index] == b'\\' { 2 } else { 1 };
    }
    text.len().min(index + quote.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_ends_at_its_line_and_is_none_in_a_string() {
        assert_eq!(meaning(b"# it's\r\nf( a )  # b\r\n"), meaning(b"f(a)"));
        for [one, other] in
            [["'#a'", "'#b'"], [r"'\'#a'", r"'\'#b'"], ["'''\n'#a'''", "'''\n'#b'''"]]
        {
            assert_ne!(meaning(one.as_bytes()), meaning(other.as_bytes()), "{one}");
        }
        assert!(meaning(b"'never closed\\").is_some());
    }

    #[test]
    fn calls_are_compared_apart_from_the_rest_unless_they_refer_to_it() {
        let calls = |text: &str| meaning_of_calls(text.as_bytes(), "f");
        assert_eq!(calls("g(1)\nf('a')"), calls("g(2)\nf('a')"));
        assert_ne!(calls("f('a', 'b')"), calls("f('b', 'a')"));
        assert_ne!(calls("x = 'a'\nf(x)"), calls("x = 'b'\nf(x)"));
        assert_eq!(calls("g('f')"), None);
    }
}
