//! Finds the files, programs and variables that a source file names, without compiling it.
//!
//! The scan works on tokens. It starts at each expression that can begin a path (`seeds`), follows
//! it through calls (`flow`) and names (`bindings`), and where it can follow no further reports
//! the folder that is known (`report`). `embedded_paths` has what is no such expression.

mod bindings;
mod doctests;
mod embedded_paths;
mod facts;
mod flow;
mod foreign;
mod keyword_filter;
mod language;
mod lexer;
mod outline;
mod outputs;
mod programs;
mod report;
mod rust;
mod scanner;
mod script;
mod seeds;
mod shell;
#[cfg(test)]
mod tests;
mod value;
mod variables;
mod vocabulary;

use std::sync::Mutex;

use bstr::ByteSlice;

use crate::bounded;

pub(crate) use facts::{
    Anchor, Confidence, Facts, Module, PathRef, Place, Program, ProgramStart, Word, is_vague,
};
pub(crate) use foreign::{foreign_language, is_foreign};
pub(crate) use language::Language;
pub(crate) use programs::cargo_call;

/// Larger files are scanned one at a time, so that their memory does not add up.
const LARGE: usize = 1 << 20;
static LARGE_SCAN: Mutex<()> = Mutex::new(());

/// The most that a file which is too large to scan can say.
pub(crate) fn unscanned(language: Language) -> Facts {
    let place = Place { line: 0, test_only: language == Language::Markdown, in_template: false };
    Facts {
        unscanned: Some(place),
        starts: vec![ProgramStart { place, program: Program::any_binary() }],
        variables: vec![Word { place, text: "*".into() }],
        ..Facts::default()
    }
}

/// The facts of one file.
pub(crate) fn scan(language: Language, content: &[u8]) -> Facts {
    if bounded::admit(content).is_err() {
        return unscanned(language);
    }
    let _turn = (content.len() > LARGE).then(|| LARGE_SCAN.lock());
    let mut facts = match language {
        Language::Rust => rust::scan(content),
        Language::Markdown => doctests::scan_markdown(content),
        Language::Script => script::scan(content),
        Language::Foreign => foreign::scan(content),
        Language::Shell => foreign::scan_script(content),
        Language::Link => {
            let place = Place { line: 0, test_only: false, in_template: false };
            let words = vec![Word { place, text: content.to_str_lossy().into() }];
            Facts { words, ..Facts::default() }
        }
    };
    facts.drop_repeats();
    facts
}
