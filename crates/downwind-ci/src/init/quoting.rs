//! The user's text, as a literal of each language that it is written into.

use crate::text::is_unprintable;

/// A string on one line, for both YAML and TOML.
pub(super) fn quoted(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        '\n' => "\\n".to_owned(),
        _ if is_unprintable(character) => format!("\\u{:04X}", u32::from(character)),
        _ => character.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// A string in a place where GitHub evaluates expressions.
pub(super) fn github_literal(text: &str) -> String {
    quoted(&without_expressions(text))
}

/// A GitHub branch filter that matches this name alone.
pub(super) fn github_filter(branch: &str) -> String {
    let mut escaped = String::new();
    for character in branch.chars() {
        if "*?+[]!\\".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    quoted(&escaped)
}

pub(super) fn shell_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A script as the value of a YAML key whose lines are indented by `width`.
pub(super) fn yaml_script(script: &str, width: usize) -> String {
    let is_plain = |character: char| character == '\n' || !is_unprintable(character);
    if script.starts_with(char::is_whitespace) || !script.chars().all(is_plain) {
        return quoted(script);
    }
    let indented = |line: &str| match line {
        "" => "\n".to_owned(),
        line => format!("\n{:width$}{line}", ""),
    };
    format!("|{}", script.lines().map(indented).collect::<String>())
}

/// Text in a place where GitHub evaluates expressions.
pub(super) fn without_expressions(text: &str) -> String {
    text.replace("${{", "${{ '${{' }}")
}

/// A string within a GitHub expression.
pub(super) fn expression_literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
