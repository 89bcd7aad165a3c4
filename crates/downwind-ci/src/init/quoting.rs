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
    quoted(&text.replace("${{", "${{ '${{' }}"))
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
