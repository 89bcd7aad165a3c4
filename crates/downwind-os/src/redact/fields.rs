//! The fields of a value that holds several, such as a connection string or a command line.
//!
//! A program takes such a value apart, and may print the password alone.

use super::harmless::{self, lists};

/// The names, in lower case, of fields that say where to connect and how.
const HARMLESS_FIELDS: &str = "host hostname server port user username dbname database db schema \
    driver sslmode charset encoding timeout region type";

const QUOTES: [char; 2] = ['"', '\''];
/// What may stand between the fields of a list.
const SEPARATORS: [char; 4] = [' ', ';', '&', ','];

/// The fields that may be a secret.
pub(super) fn fields(value: &str) -> Vec<&str> {
    let mut fields = words(value);
    // A password may hold a separator that is not its list's, as in `user=a;password=b&c`.
    for separator in SEPARATORS {
        for (name, assigned) in value.split(separator).filter_map(|item| item.split_once('=')) {
            if !is_harmless_field(name.trim()) {
                fields.push(assigned.trim().trim_matches(QUOTES));
            }
        }
    }
    // Between quotes it may hold any, as in `password='b c'`.
    for quote in QUOTES {
        let quoted = value.split(quote).skip(1).step_by(2);
        fields.extend(quoted.filter(|text| text.contains(is_delimiter)));
    }
    fields.retain(|field| !harmless::is_place(field));
    fields
}

/// Each word that is assigned to a name, or that is no word of ordinary text.
fn words(value: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut previous = "";
    let mut is_assigned = false;
    for piece in value.split_inclusive(is_delimiter) {
        let word = piece.trim_end_matches(is_delimiter);
        if !word.is_empty() {
            let may_be_secret =
                if is_assigned { !is_harmless_field(previous) } else { !is_ordinary(word) };
            if may_be_secret {
                found.push(word);
            }
            previous = word;
            // The word after a flag is its value.
            is_assigned = word.starts_with('-');
        }
        is_assigned |= piece.ends_with(['=', ':']);
    }
    found
}

fn is_delimiter(character: char) -> bool {
    character.is_whitespace() || "=;&,:@?|\"'(){}[]".contains(character)
}

fn is_harmless_field(name: &str) -> bool {
    lists(HARMLESS_FIELDS, &name.trim_start_matches('-').to_ascii_lowercase())
}

/// Whether a word is like `token`, `Bearer`, `END` or `--no-run`, which are in many reports.
fn is_ordinary(word: &str) -> bool {
    word.split(['-', '_', '.']).all(|part| {
        let is_capitalised = part.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
        let is_upper_case = part.bytes().all(|byte| byte.is_ascii_uppercase());
        part.bytes().all(|byte| byte.is_ascii_alphabetic()) && (is_capitalised || is_upper_case)
    })
}
