//! Finds the files, programs and variables that a source file names, without compiling it.
//!
//! The scan works on tokens. It starts at each expression that can begin a path (`seeds`), follows
//! it through calls (`flow`) and names (`bindings`), and where it can follow no further reports
//! the folder that is known (`report`). `clues` has what is no such expression.

mod bindings;
mod clues;
mod doctests;
mod facts;
mod flow;
mod foreign;
mod lexer;
mod outline;
mod outputs;
mod programs;
mod report;
mod rust;
mod script;
mod seeds;
mod shell;
mod sieve;
#[cfg(test)]
mod tests;
mod value;
mod variables;
mod vocabulary;

use std::sync::Mutex;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::bounded;

pub(crate) use facts::{Anchor, Confidence, Facts, Mention, Module, Place, Program, Start, Word};
pub(crate) use foreign::{foreign_language, is_foreign};
pub(crate) use programs::cargo_call;

/// How a file is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Language {
    Rust,
    /// Documentation whose examples are doctests.
    Markdown,
    /// A CI file, or a script that one calls.
    Script,
    /// A symbolic link. Its target is its only word.
    Link,
    /// Source or config in another language, which a build script, macro or test may use.
    Foreign,
    /// The same, for a script whose words can be paths.
    Shell,
}

/// Larger files are scanned one at a time, so that their memory does not add up.
const LARGE: usize = 1 << 20;
static LARGE_SCAN: Mutex<()> = Mutex::new(());

/// The most that a file which is too large to scan can say.
pub(crate) fn unscanned(language: Language) -> Facts {
    let place = Place { line: 0, test_only: language == Language::Markdown, in_template: false };
    Facts {
        unscanned: Some(place),
        starts: vec![Start { place, program: Program::unclear() }],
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
