//! Reads the words of a script or a command line for files, programs and variables.

use bstr::ByteSlice;

use super::facts::{Anchor, Confidence, Facts, PathRef, Place, ProgramStart, Word};
use super::outputs::Output;
use super::value::{Value, WILD};
use super::vocabulary as words;

/// Adds the facts of `text`, whose first line is at `place`. Paths that start with `../` are left
/// to the caller.
pub(super) fn scan(text: &[u8], place: Place, facts: &mut Facts) {
    let changes_folder = changes_folder(text);
    for (line, code) in (place.line..).zip(text.lines()) {
        if code.trim_ascii_start().starts_with(b"#") {
            continue;
        }
        let place = Place { line, ..place };
        facts.variables.extend(variables(code).map(|name| Word { place, text: name.into() }));
        for word in code
            .split(|byte| b" \t\"'`,;:=()[]<>|&\\".contains(byte))
            .filter(|word| !word.is_empty())
        {
            note_path(&word.to_str_lossy(), changes_folder, place, facts);
        }
    }
}

pub(super) fn changes_folder(text: &[u8]) -> bool {
    text.split(|byte| !byte.is_ascii_alphanumeric()).any(words::changes_folder)
}

fn note_path(word: &str, changes_folder: bool, place: Place, facts: &mut Facts) {
    // A plain word is a file of the folder that the script starts in, unless it has left that.
    if !word.contains(['/', '.']) && !changes_folder {
        return;
    }
    let parts = word.split('/').map(|name| if name.contains(['$', '{']) { WILD } else { name });
    let known = parts.skip_while(|name| matches!(*name, "" | WILD)).collect::<Vec<_>>().join("/");
    let value = Value::new(Anchor::Unknown, &known, Confidence::Faint);
    if let Some(program) = Output::at(&value).program() {
        facts.starts.push(ProgramStart { place, program });
    }
    let path = value.path();
    if !path.starts_with("..") && !matches!(&*path, "" | WILD) {
        facts.path_refs.push(PathRef {
            place,
            anchor: Anchor::Foreign,
            path: path.into(),
            // What stands before it is most often a folder above, such as the repository's.
            upward: changes_folder || word.starts_with(['/', '$', '{']),
            in_macro: false,
            confidence: Confidence::Faint,
        });
    }
}

/// The names after a `$` and, for Python, the quoted ones in a line that reads the environment.
fn variables(line: &[u8]) -> impl Iterator<Item = &str> {
    let quotes_names = line.contains_str("environ") || line.contains_str("getenv");
    let openers: &[u8] = if quotes_names { b"$\"'" } else { b"$" };
    line.split(|byte| openers.contains(byte)).skip(1).filter_map(|rest| {
        let rest = rest.trim_start_with(|character| matches!(character, '{' | '('));
        let name = rest.split(|byte| !words::is_in_name(byte)).next()?;
        // Lower case is for a script's own variables.
        if words::is_constant_name(name) { name.to_str().ok() } else { None }
    })
}
