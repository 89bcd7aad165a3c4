//! The expressions at which a path begins.

use bstr::ByteSlice;

use super::facts::{Anchor, Confidence};
use super::flow::{Expression, Flow};
use super::lexer::TokenKind;
use super::value::{LONGEST_PATH, TEST_EXECUTABLE, Value};
use super::vocabulary as words;

impl Flow<'_> {
    /// The known folder, or the followed name, that the word at `at` stands for.
    pub(super) fn word_seed(&self, at: usize) -> Option<Expression> {
        let tokens = self.tokens;
        let call = |value, open: usize| {
            Some(Expression { value, span: self.path_start(at)..tokens.after(open) })
        };
        let is_method = || tokens.before(at, 1) == b".";
        let takes_nothing = || tokens.reads(at + 1, &["(", ")"]);
        let unknown_receiver = || {
            let value = Value::new(Anchor::Unknown, ".", Confidence::Faint);
            Some(Expression { value, span: at - 1..at - 1 })
        };
        match tokens.at(at) {
            b"env" | b"option_env" if tokens.at(at + 1) == b"!" => {
                call(Value::of_variable(&self.variable_name(at + 2)?, true), at + 2)
            }
            b"var" | b"var_os" if tokens.at(at + 1) == b"(" => {
                call(Value::of_variable(&self.variable_name(at + 1)?, false), at + 1)
            }
            b"current_dir" if takes_nothing() && !is_method() => {
                call(Value::new(Anchor::WorkingFolder, ".", Confidence::Possible), at + 1)
            }
            b"current_exe" if takes_nothing() => {
                call(Value::new(Anchor::Workspace, TEST_EXECUTABLE, Confidence::Sure), at + 1)
            }
            b"file" if tokens.reads(at + 1, &["!", "(", ")"]) => {
                call(Value::new(Anchor::SourceFolder, "self", Confidence::Faint), at + 2)
            }
            b"new" if takes_nothing() && tokens.before(at, 2).ends_with(b"PathBuf") => {
                call(Value::new(Anchor::WorkingFolder, "", Confidence::Faint), at + 1)
            }
            // To make a folder reads nothing in it.
            b"parent" if tokens.before(tokens.parent(at), 1) == b"create_dir_all" => None,
            b"parent" | b"ancestors" if takes_nothing() && is_method() => unknown_receiver(),
            b"with_file_name" if is_method() => unknown_receiver(),
            name if !self.bindings.is_empty() => {
                let binding = self.bindings.find(name, at)?;
                let declares =
                    matches!(tokens.before(at, 1), b"fn" | b"const" | b"static" | b"let");
                let is_other = is_method() || matches!(tokens.at(at + 1), b":" | b"!" | b"::");
                let is_call = binding.is_item && tokens.at(at + 1) == b"(";
                let end = if is_call { tokens.after(at + 1) } else { at + 1 };
                let span = self.path_start(at)..end;
                (!declares && !is_other).then(|| Expression { value: binding.value.clone(), span })
            }
            _ => None,
        }
    }

    /// The variable that the call whose arguments open at `open` reads. A constant is taken to
    /// hold its own name, unless this file defines it.
    pub(super) fn variable_name(&self, open: usize) -> Option<String> {
        let tokens = self.tokens;
        let argument = tokens.arguments(open).into_iter().next()?;
        let last = argument.end - 1;
        let name = tokens.string(last).or_else(|| self.bindings.text_of(tokens, last));
        let own_name =
            || words::is_constant_name(tokens.at(last)).then(|| tokens.at(last).to_str_lossy());
        name.or_else(own_name).map(String::from)
    }

    /// The path that the string at `at` may begin.
    pub(super) fn text_seed(&self, at: usize) -> Option<Expression> {
        let tokens = self.tokens;
        let raw = tokens.quoted(at)?;
        if raw.is_empty() || raw.len() > LONGEST_PATH {
            return None;
        }
        let literal =
            tokens.string(at).filter(|text| !raw.contains(&b'\n') || !text.contains('\n'))?;
        let open = tokens.parent(at);
        if let Some(call) = self.manifest_folder_call(at) {
            return Some(call);
        }
        let callee = if at == open + 1 { self.outline.macro_name(open) } else { None };
        let directive =
            literal.strip_prefix("cargo:").and_then(|rest| rest.split_once("rerun-if-changed="));
        let text = directive.map_or(&*literal, |(_, path)| path);
        let is_format = callee.is_some_and(words::formats)
            || (directive.is_some() && callee.is_some_and(words::prints));

        let mut span = at..at + 1;
        let mut value = if is_format {
            span.end = tokens.close_of(open);
            let evaluate = |at| {
                let seed = self.word_seed(at)?;
                (tokens.kind(at) == Some(TokenKind::Word)).then(|| self.grow(seed))
            };
            self.formatted(text, at, evaluate)
        } else if let Some((name, rest)) = split_variable(text) {
            let mut value = Value::of_variable(name, true);
            value.append(rest);
            value
        } else if text.starts_with("/../") {
            // No absolute path starts like this, so it continues a folder that is named elsewhere.
            Value::new(Anchor::Unknown, text, Confidence::Faint)
        } else {
            Value::new(Anchor::WorkingFolder, text, Confidence::Faint)
        };
        if directive.is_some() {
            value.confidence = Confidence::Sure;
        }
        // `unknown.join("x")` goes on from a folder that could not be followed.
        let joins =
            tokens.before(at, 3) == b"." && matches!(tokens.before(at, 2), b"join" | b"push");
        if joins && tokens.at(at + 1) == b")" {
            value.anchor = Anchor::Unknown;
            span = at - 3..at + 2;
        }
        Some(Expression { value, span })
    }

    /// A wrapper of `env::var`, as in `getenv("CARGO_MANIFEST_DIR")`, with the string at `at`.
    fn manifest_folder_call(&self, at: usize) -> Option<Expression> {
        let tokens = self.tokens;
        let callee = at.checked_sub(2)?;
        let is_wrapper = tokens.reads(callee + 1, &["(", "\"CARGO_MANIFEST_DIR\"", ")"])
            && tokens.kind(callee) == Some(TokenKind::Word)
            && !matches!(tokens.at(callee), b"var" | b"var_os")
            && tokens.before(callee, 1) != b".";
        is_wrapper.then(|| Expression {
            value: Value::of_variable("CARGO_MANIFEST_DIR", false),
            span: self.path_start(callee)..at + 2,
        })
    }
}

/// Splits `$NAME/rest` or `${NAME}/rest`, as macros that embed folders accept.
fn split_variable(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('$')?;
    let (name, rest) = text.split_at(text.find('/').unwrap_or(text.len()));
    let name = name.trim_matches(['{', '}']);
    words::is_constant_name(name.as_bytes()).then_some((name, rest))
}
