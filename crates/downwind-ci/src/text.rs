//! Names from the repository, made fit to be shown.

use downwind_schema::digest::Digest;

/// Is invisible, and keeps its neighbours from being read as one piece of syntax.
pub(crate) const SEPARATOR: char = '\u{2060}';

/// Whether a character would end a line, reorder the text around it, or be refused by YAML.
pub(crate) fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

/// One printable line of at most `most` characters.
pub(crate) fn one_line(text: &str, most: usize) -> String {
    let printable =
        text.chars().map(|character| if is_unprintable(character) { ' ' } else { character });
    if text.chars().count() <= most {
        printable.collect()
    } else {
        printable.take(most.saturating_sub(1)).chain(['…']).collect()
    }
}

/// As [`one_line`], but a name that has to be cut keeps apart from others with the same start.
pub(crate) fn short_name(name: &str, most: usize) -> String {
    if name.chars().count() <= most { one_line(name, most) } else { with_digest(name, most) }
}

/// One printable line of at most `most` characters, which ends in a digest of the whole name.
pub(crate) fn with_digest(name: &str, most: usize) -> String {
    let digest = format!("~{:.8}", Digest::of("name", name.as_bytes()));
    one_line(name, most.saturating_sub(digest.len())).trim().to_owned() + &digest
}
