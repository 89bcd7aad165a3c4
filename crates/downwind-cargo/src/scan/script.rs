//! Reads scripts for the paths that they name.

use bstr::ByteSlice;
use downwind_core::repo::ci_scripts;

use super::facts::{Facts, Place, Word};

/// The files that a script may call.
pub(super) fn scan(text: &[u8]) -> Facts {
    let place = Place { line: 0, test_only: false, in_template: false };
    let called = ci_scripts::named_paths(text);
    let words = called.map(|path| Word { place, text: path.to_str_lossy().into() }).collect();
    Facts { words, ..Facts::default() }
}
