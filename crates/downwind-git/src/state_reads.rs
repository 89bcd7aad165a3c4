//! Tells from a step's looks into the git folder which parts of git's state it depends on.
//!
//! Every call of git opens `HEAD` and the config, whatever it then does. So a few calls are known
//! by their arguments to show neither the branch nor the remotes. Any other reader may learn all.

use std::collections::BTreeSet;
use std::ffi::OsString;

use bstr::ByteSlice;
use downwind_engine::repository::StateReads;
use downwind_schema::steps::Input;

use crate::state::{BRANCH, FILE, REFS, SETTINGS};

/// What git finds its way by. Objects are named by their content, so the refs stand for them.
const PLUMBING: [&str; 5] = ["", "commondir", "gitdir", "objects", "worktrees"];
/// The flags of `rev-parse` that only ask where the repository is.
const LOCATION_FLAGS: [&str; 8] = [
    "--absolute-git-dir",
    "--git-common-dir",
    "--git-dir",
    "--is-bare-repository",
    "--is-inside-work-tree",
    "--show-cdup",
    "--show-prefix",
    "--show-toplevel",
];
/// Parts of the arguments that make a plain call show the names of refs.
const SHOWS_NAMES: [&str; 15] = [
    "%(",
    "%D",
    "%S",
    "%d",
    "%g",
    "--abbrev-ref",
    "--all",
    "--branch",
    "--contains",
    "--decorate",
    "--glob",
    "--remotes",
    "--source",
    "--symbolic",
    "@",
];

/// How much of the state a reader can learn. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    /// The files, and the index.
    Files,
    /// The commit, and the refs that it is seen to look for.
    History,
    Everything,
}

/// The names of the parts, as [`crate::state::value`] takes them. `branch` is the one checked out.
pub(crate) fn parts(reads: &StateReads<'_>, branch: Option<&str>) -> BTreeSet<Vec<u8>> {
    let of_calls = reads.calls.iter().map(|call| reach(call)).max();
    let reach = of_calls.filter(|_| !reads.has_other_reader).unwrap_or(Reach::Everything);
    let names_branch = branch.is_some_and(|branch| {
        reads
            .calls
            .iter()
            .flatten()
            .any(|argument| argument.as_encoded_bytes().contains_str(branch))
    });
    let own_ref = branch.filter(|_| !names_branch).map(|branch| format!("refs/heads/{branch}"));

    let mut parts = BTreeSet::new();
    for (path, is_read) in &reads.paths {
        let top = path.split_str("/").next().unwrap_or_default();
        let whole = [FILE.as_bytes(), path].concat();
        let names: Vec<&[u8]> = match (top, reach) {
            _ if PLUMBING.iter().any(|name| top == name.as_bytes()) => Vec::new(),
            _ if path.ends_with(b".lock") => Vec::new(),
            (b"index", _) => vec![Input::INDEX.as_bytes()],
            _ if top.starts_with(b"sharedindex.") => vec![Input::INDEX.as_bytes()],
            (b"HEAD" | b"config" | b"packed-refs" | b"refs" | b"reftable", Reach::Everything) => {
                match top {
                    // A script that only asks whether these are there, to have Cargo watch them, learns nothing.
                    _ if !is_read => Vec::new(),
                    b"config" => vec![&whole],
                    b"HEAD" if !reads.calls.is_empty() => {
                        vec![Input::COMMIT.as_bytes(), BRANCH.as_bytes(), REFS.as_bytes()]
                    }
                    b"HEAD" => vec![Input::COMMIT.as_bytes(), BRANCH.as_bytes()],
                    // Another program may know only loose refs, or only packed ones.
                    _ if reads.has_other_reader && top != b"reftable" => {
                        vec![REFS.as_bytes(), &whole]
                    }
                    _ => vec![REFS.as_bytes()],
                }
            }
            (b"config", _) => vec![SETTINGS.as_bytes()],
            (b"HEAD", Reach::History) => vec![Input::COMMIT.as_bytes()],
            (b"HEAD" | b"packed-refs", _) => Vec::new(),
            (b"reftable", _) => vec![Input::COMMIT.as_bytes(), REFS.as_bytes()],
            // git looks for a loose ref before a packed one, so its looks name the refs that it wants.
            (b"refs", _) if path == b"refs" => Vec::new(),
            (b"refs", _)
                if own_ref.as_ref().is_some_and(|own| {
                    own.as_bytes() == *path
                        || !is_read && own.as_bytes().starts_with(&[path, &b"/"[..]].concat())
                }) =>
            {
                vec![Input::COMMIT.as_bytes()]
            }
            (b"refs", _) => vec![path],
            _ => vec![&whole],
        };
        parts.extend(names.into_iter().map(<[u8]>::to_vec));
    }
    parts
}

fn reach(call: &[OsString]) -> Reach {
    let mut words = call.iter().map(|word| word.to_string_lossy());
    let subcommand = loop {
        match words.next().as_deref() {
            Some("-C" | "-c" | "--git-dir" | "--work-tree") => drop(words.next()),
            Some(option) if option.starts_with('-') => {}
            Some(subcommand) => break subcommand.to_owned(),
            None => return Reach::Files,
        }
    };
    let arguments: Vec<String> = words.map(Into::into).collect();
    let has = |part: &str| arguments.iter().any(|argument| argument.contains(part));
    let has_flag = |flag: &str| arguments.iter().any(|argument| argument == flag);
    let has_letter = |letter: char| {
        let mut flags = arguments.iter().filter_map(|argument| argument.strip_prefix('-'));
        flags.any(|letters| !letters.starts_with('-') && letters.contains(letter))
    };
    match &*subcommand {
        _ if SHOWS_NAMES.into_iter().any(has) => Reach::Everything,
        // Any ref may be the one that keeps such an object.
        _ if arguments.iter().any(|argument| names_object(argument)) => Reach::Everything,
        "rev-parse" if arguments.iter().all(|flag| LOCATION_FLAGS.contains(&&**flag)) => {
            Reach::Files
        }
        "check-attr" | "check-ignore" | "grep" | "ls-files" if !has("HEAD") => Reach::Files,
        "cat-file" | "describe" | "diff" | "diff-files" | "diff-index" | "grep" | "log"
        | "ls-files" | "ls-tree" | "rev-list" | "rev-parse" | "show" => Reach::History,
        // Config can make any other form show the branch.
        "status" if has_flag("--porcelain") && !has_letter('b') => Reach::History,
        _ => Reach::Everything,
    }
}

/// Whether a revision in an argument starts with a hash, or with enough of one.
fn names_object(argument: &str) -> bool {
    let mut revisions = argument.split([':', '^', '~']).take(1).flat_map(|range| range.split('.'));
    revisions.any(|name| name.len() >= 7 && name.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
