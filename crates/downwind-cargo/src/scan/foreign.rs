//! Reads C sources, schemas, scripts and tool config for the files that they use.

use std::borrow::Cow;

use bstr::ByteSlice;

use super::facts::{Anchor, Confidence, Facts, PathRef, Place, Program, ProgramStart};
use super::language::Language;
use super::programs::cargo_call;
use super::shell;
use super::value::Value;

const SOURCES: &[&str] = &[
    "S", "c", "capnp", "cc", "cpp", "cu", "cxx", "fbs", "glsl", "h", "hh", "hpp", "ld", "proto",
    "slint", "thrift", "toml", "wgsl",
];
const SCRIPTS: &[&str] = &["bash", "cmake", "mk", "py", "sh"];

/// The language of a file of this name, if it is one that brings in other files by their paths.
pub(crate) fn foreign_language(name: &[u8]) -> Option<Language> {
    let ending = name.rsplit_once_str(".").map(|(_, ending)| ending);
    let is_among = |all: &[&str]| all.iter().any(|known| Some(known.as_bytes()) == ending);
    let is_script = is_among(SCRIPTS) || matches!(name, b"Makefile" | b"CMakeLists.txt");
    if is_script { Some(Language::Shell) } else { is_among(SOURCES).then_some(Language::Foreign) }
}

pub(crate) fn is_foreign(name: &[u8]) -> bool {
    foreign_language(name).is_some()
}

pub(super) fn scan_script(text: &[u8]) -> Facts {
    // A program with no ending may as well be a binary.
    if text.contains(&0) {
        return Facts::default();
    }
    let mut facts = scan(text);
    shell::scan(text, at_line(1), &mut facts);
    facts
}

/// Each path that starts with `../`, each included file, and each program that is run through Cargo.
pub(super) fn scan(text: &[u8]) -> Facts {
    let ends_path = |byte: &u8| byte.is_ascii_whitespace() || b"\"'`,;:)]>\\".contains(byte);
    let mut facts = Facts::default();
    let mut line = 1;
    let mut resume = 0;
    for start in text.find_iter("../") {
        if start < resume {
            continue;
        }
        line += memchr::memchr_iter(b'\n', &text[resume..start]).count() as u32;
        resume =
            text[start..].iter().position(ends_path).map_or(text.len(), |length| start + length);
        facts.path_refs.push(path_ref(&text[start..resume], line));
    }
    for (line, code) in (1..).zip(text.lines()) {
        facts.path_refs.extend(included(code).map(|path| path_ref(path, line)));
    }
    if names_cargo(text) {
        facts.starts = cargo_calls(text);
    }
    facts
}

/// The file that a line such as `#include "x.h"` or `import "x.proto";` brings in.
fn included(line: &[u8]) -> Option<&[u8]> {
    let directive = line
        .trim_start_with(|character| character.is_whitespace() || matches!(character, '#' | '.'));
    let is_include = ["include", "import", "incbin", "using"]
        .iter()
        .any(|keyword| directive.starts_with_str(keyword));
    if is_include { directive.split(|byte| b"\"<>".contains(byte)).nth(1) } else { None }
}

fn path_ref(text: &[u8], line: u32) -> PathRef {
    let value = Value::new(Anchor::Foreign, &text.to_str_lossy(), Confidence::Faint);
    let confidence = if value.is_pattern_above() { Confidence::Possible } else { value.confidence };
    let path = value.path().into();
    let anchor = value.anchor;
    PathRef { place: at_line(line), anchor, path, upward: false, in_macro: true, confidence }
}

fn at_line(line: u32) -> Place {
    Place { line, test_only: false, in_template: false }
}

fn names_cargo(text: &[u8]) -> bool {
    text.contains_str("cargo") || text.contains_str("CARGO")
}

/// The programs that Cargo commands name. One that names none is too often a mere example, unless
/// it is told where to build.
fn cargo_calls(text: &[u8]) -> Vec<ProgramStart> {
    let is_cargo = |word: &Cow<'_, str>| {
        matches!(word.trim_matches(['$', '{', '}']), "cargo" | "CARGO" | "CARGO:-cargo")
    };
    let changes_folder = shell::changes_folder(text);
    let mut words = Vec::new();
    let mut starts = Vec::new();
    for (line, code) in (1..).zip(text.lines()) {
        if words.is_empty() && !names_cargo(code) {
            continue;
        }
        let fields = code.fields_with(|character| {
            character.is_whitespace() || "\"'`,;()[]\\".contains(character)
        });
        words.extend(fields.map(|word| word.to_str_lossy()));
        if matches!(code.trim_ascii_end().last(), Some(b'\\' | b',' | b'[' | b'(')) {
            continue;
        }
        let call = &words[words.iter().position(is_cargo).unwrap_or(words.len())..];
        let is_placed =
            changes_folder || call.iter().any(|word| word.starts_with("--manifest-path"));
        let named = cargo_call(call)
            .into_iter()
            .filter(|program| is_placed || *program != Program::any_binary());
        starts.extend(named.map(|program| ProgramStart { place: at_line(line), program }));
        words.clear();
    }
    starts
}
