//! The paths outside the checkout that a check makes or clears for itself.
//!
//! What an earlier run has left there is no input. What another check of the same run leaves there
//! can still break it, so the two must run together.

use std::path::Path;

use downwind_schema::reads::PathState;
use downwind_schema::steps::{Input, InputKind, Look, Place};
use downwind_trace::{Seen, Trace};

use super::places::{Area, Places};

/// The lengths of the random part of a temporary name, and of a process id or a time, at least.
const RANDOM_LETTERS: usize = 6;
const RANDOM_DIGITS: usize = 4;

pub(super) fn claims(trace: &Trace, places: &Places<'_>) -> Vec<Input> {
    let is_own = |path: &Path| trace.written.contains(path) || trace.removed.contains(path);
    // Many tests write or add to one log, and none minds the others.
    let minds_others = |path: &Path| {
        matches!(trace.seen.get(path), Some(Seen::Whole(PathState::Absent | PathState::Folder)))
            || trace.removed.contains(path)
    };
    let mut claims = Vec::new();
    for path in trace.written.union(&trace.removed) {
        let is_top = !path.ancestors().skip(1).any(is_own);
        let is_outside =
            matches!(places.area(path), Area::Output | Area::Temporary | Area::Machine);
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        // Each run would store new names, which no other check can know.
        let is_passing = looks_random(name) && path.symlink_metadata().is_err();
        if is_top && is_outside && minds_others(path) && !is_passing {
            let kinds = places.inputs(path, Look::Kind).into_iter().filter_map(|it| it.kind());
            claims.extend(kinds.filter_map(|kind| match kind {
                InputKind::Path(Place::Output | Place::Machine, _, name) => {
                    Some(InputKind::Claim(name).into())
                }
                _ => None,
            }));
        }
    }
    claims
}

fn looks_random(name: &[u8]) -> bool {
    let is_random = |word: &[u8]| {
        let digits = word.iter().filter(|byte| byte.is_ascii_digit()).count();
        let is_mixed = word.iter().skip(1).any(u8::is_ascii_uppercase) || digits > 1;
        digits >= RANDOM_DIGITS || word.len() >= RANDOM_LETTERS && is_mixed
    };
    name.starts_with(b".tmp") || name.split(|byte| !byte.is_ascii_alphanumeric()).any(is_random)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_generated_name_looks_random() {
        for name in [".tmpabcdef", "tmp.Xa91bQzz0k", "app-48213", "rustdoctestKq3zPa", "ccA1b2C3.o"]
        {
            assert!(looks_random(name.as_bytes()), "{name}");
        }
        for name in ["out", "app-test", "Project", "case_12", "sqlite3.db", "utf8-names"] {
            assert!(!looks_random(name.as_bytes()), "{name}");
        }
    }
}
