//! The paths where a check keeps its own files, and the ports that it opens.
//!
//! The content of what a check clears away unread is no input. But the check may need the folder
//! and the names in it, and what another check of the same run leaves there can break it.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use downwind_schema::reads::PathState;
use downwind_schema::steps::{Input, InputKind};
use downwind_trace::{Seen, Trace};
use foldhash::HashSet;

use super::places::{Area, Places};

/// What `tempfile`, `mktemp`, rustdoc, rustc and gcc put before six or more random characters.
const RANDOM_AFTER: [&str; 5] = [".tmp", "tmp.", "rustdoctest", "rustc", "cc"];

/// What starts the name of the claim on a port. Its number follows.
pub(crate) const PORT: &str = "port ";

/// Whether a step has only seen a path in order to make room for its own files. `written_in` has the
/// paths that it has written, and the folders above those.
pub(super) fn is_scratch(
    trace: &Trace,
    written_in: &HashSet<&Path>,
    path: &Path,
    seen: Seen,
) -> bool {
    match seen {
        Seen::File { is_opened: true, .. } => false,
        Seen::Whole(PathState::Folder | PathState::Absent)
            if written_in.contains(path) || trace.ensured.contains(path) =>
        {
            true
        }
        _ => path.ancestors().any(|place| is_own(trace, place)),
    }
}

/// Whether a check might have failed without what it has found at such a path. It would have made a
/// folder that it tried to make, and need not have known the files that it cleared out of one.
pub(super) fn may_need(trace: &Trace, places: &Places<'_>, path: &Path, seen: Seen) -> bool {
    let is_asked_about = matches!(seen, Seen::File { .. } | Seen::Whole(PathState::Listing(_)));
    seen != Seen::Whole(PathState::Absent)
        && (is_asked_about || is_top(trace, path) && !trace.ensured.contains(path))
        && !places.is_provided(path)
        && !is_gone_for_good(path)
}

/// Whether a step has found nothing at such a path, and has then made it under a name of its choice.
pub(super) fn was_vacant(trace: &Trace, path: &Path, seen: Seen) -> bool {
    seen == Seen::Whole(PathState::Absent) && trace.written.contains(path) && !has_random_name(path)
}

/// Whether a step has written a file of its choice without any look at what was there.
pub(super) fn is_written_blindly(trace: &Trace, path: &Path) -> bool {
    !trace.seen.contains_key(path) && !has_random_name(path)
}

/// What was `prepared` for every step is no step's own.
pub(super) fn claims(
    trace: &Trace,
    prepared: &BTreeSet<PathBuf>,
    places: &Places<'_>,
) -> Vec<Input> {
    // Many tests write or add to one log, and none minds the others.
    let minds_others = |path: &Path| {
        matches!(trace.seen.get(path), Some(Seen::Whole(PathState::Absent | PathState::Folder)))
            || path.symlink_metadata().ok().is_none_or(|left| has_own_permissions(&left))
            || trace.removed.contains(path)
    };
    let is_claimed = |path: &Path| {
        !matches!(places.area(path), Area::State(_) | Area::Toolchain)
            && !prepared.contains(path)
            && is_top(trace, path)
            && minds_others(path)
    };
    let claim = |path: &PathBuf| match is_gone_for_good(path) {
        false => Some(InputKind::Claim(places.name(path))),
        // The name may be a chosen one after all. Two checks that make random names do not meet.
        true => shape(&places.name(path)).map(InputKind::Provided),
    };
    let paths =
        trace.written.union(&trace.removed).filter(|path| is_claimed(path)).filter_map(claim);
    let ports = trace.bound_ports.iter().map(|port| format!("{PORT}{port}").into_bytes());
    let sockets = trace.abstract_sockets.keys().map(|name| [b"socket ", &name[..]].concat());
    paths.chain(ports.chain(sockets).map(InputKind::Claim)).map(Input::from).collect()
}

/// A path with `*` for its last name from where that may be random. `None` if no part is, or a known
/// generator has made the name.
pub(crate) fn shape(path: &[u8]) -> Option<Vec<u8>> {
    let path = str::from_utf8(path).ok()?;
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    if !looks_random(name) || has_generators_start(name) {
        return None;
    }
    let is_plain = |word: &&str| turns(word) == 0 && !word.contains(|it: char| it.is_ascii_digit());
    let start: Vec<&str> = words(name).take_while(is_plain).collect();
    Some(format!("{folder}{}*", start.join("-")).into_bytes())
}

/// A file that is overwritten keeps its permissions, so only the first to write it can choose them.
fn has_own_permissions(left: &Metadata) -> bool {
    left.is_file() && downwind_os::notable_permissions(left) != 0
}

fn is_own(trace: &Trace, path: &Path) -> bool {
    trace.written.contains(path) || trace.removed.contains(path)
}

fn is_top(trace: &Trace, path: &Path) -> bool {
    !path.ancestors().skip(1).any(|folder| is_own(trace, folder))
}

/// No other check can know such a name, and each run would store a new one.
fn is_gone_for_good(path: &Path) -> bool {
    has_random_name(path) && path.symlink_metadata().is_err()
}

pub(crate) fn has_random_name(path: &Path) -> bool {
    looks_random(&path.file_name().unwrap_or_default().to_string_lossy())
}

/// A random name that passes for a chosen one only costs a record.
fn looks_random(name: &str) -> bool {
    // A process id, a time or a hash, but not a year.
    let has_number =
        name.split(|letter: char| !letter.is_ascii_digit()).any(|digits| digits.len() > 4);
    has_generators_start(name)
        || has_number
        || words(name).any(|word| word.len() >= 8 && turns(word) >= 4)
}

fn has_generators_start(name: &str) -> bool {
    RANDOM_AFTER.iter().any(|start| {
        let rest = name.strip_prefix(start).and_then(|rest| words(rest).next());
        rest.is_some_and(|rest| {
            rest.len() >= 6 && (start.contains("tmp") || rest.len() == 6 || turns(rest) > 0)
        })
    })
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|letter: char| !letter.is_ascii_alphanumeric())
}

/// How often a word changes between letters and digits, or goes on with a capital.
fn turns(word: &str) -> usize {
    let is_turn = |[first, second]: &&[u8; 2]| {
        first.is_ascii_digit() != second.is_ascii_digit()
            || first.is_ascii_lowercase() && second.is_ascii_uppercase()
    };
    word.as_bytes().array_windows().filter(is_turn).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_generated_name_looks_random() {
        for name in [
            ".tmpabcdef",
            "tmp.Xa91bQzz0k",
            "app-48213",
            "rustdoctestKq3zPa",
            "ccA1b2C3.o",
            "9f3a1c7e-db",
        ] {
            assert!(looks_random(name), "{name}");
        }
        for name in [
            "out",
            "testOutput",
            "TestData",
            "sha256",
            "report-2024",
            "ccache-dir",
            "rustc-tests",
            "tmp.txt",
        ] {
            assert!(!looks_random(name), "{name}");
        }
    }
}
