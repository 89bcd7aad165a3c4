//! Tells whether a wrapper stands between downwind and Bazel.
//!
//! A wrapper can turn any file into options or variables, and Bazel does not know that the file was
//! read. So what Bazel says through a wrapper holds for one tree only.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use downwind_core::repo::ci_scripts;
use downwind_schema::path::RepoPath;

use super::preconditions::locate_program;
use crate::client::bazel::Bazel;
use crate::client::preflight::Preflight;
use crate::error::Error;
use crate::query::layout::WorkTree;
use crate::rules::BAZEL_VERSION;
use crate::workspace_root::WORKSPACE_FILES;

/// Bazelisk and the launchers of Bazel's packages hand over to this file.
const USUAL_WRAPPER: &str = "tools/bazel";
/// They set this variable when they hand over, also to a wrapper with another name.
const HANDED_OVER: &str = "BAZEL_REAL";

/// Launchers that only find and start Bazel change these.
const LAUNCHER_VARIABLES: [&str; 9] =
    ["HOME", "JAVA_HOME", "LD_LIBRARY_PATH", "OLDPWD", "PATH", "PWD", "SHLVL", "TEST_TMPDIR", "_"];

/// A script can have an archive at its end.
const LONGEST_SCRIPT: u64 = 1 << 20;

/// The variables among `names` whose value in Bazel differs from downwind's own, with Bazel's value.
pub(super) fn changed_variables<'a>(
    preflight: &'a Preflight,
    names: impl IntoIterator<Item = &'a str>,
) -> BTreeMap<&'a str, Option<&'a str>> {
    let values = names.into_iter().map(|name| (name, preflight.options.variable(name)));
    values.filter(|(name, value)| env::var(name).ok().as_deref() != *value).collect()
}

/// `variables` has those that reach an action or a repository rule.
pub(crate) fn is_wrapped<'a>(
    bazel: &Bazel,
    preflight: &'a Preflight,
    work_tree: WorkTree<'_>,
    variables: impl IntoIterator<Item = &'a str>,
) -> bool {
    let changed = changed_variables(preflight, variables);
    preflight.flags_from_wrapper.is_some()
        || changed.keys().any(|name| !LAUNCHER_VARIABLES.contains(name))
        || preflight.options.variable(HANDED_OVER).is_some()
        || work_tree.on_disk(&work_tree.workspace.child(USUAL_WRAPPER)).is_file()
        || program_in(work_tree.root, bazel).is_some_and(|path| work_tree.tree.contains(&path))
        || named_file(&script(bazel), work_tree).is_some()
}

/// Where the Bazel program is below a folder, if it is there or is a link to there.
pub(crate) fn program_in(root: &Path, bazel: &Bazel) -> Option<RepoPath> {
    let program = bazel.folder.join(locate_program(&bazel.program)?);
    let unfollowed = program.parent()?.canonicalize().ok()?.join(program.file_name()?);
    let inside = |path: PathBuf| {
        RepoPath::root().join(path.strip_prefix(root).ok()?.as_os_str().as_encoded_bytes())
    };
    inside(unfollowed).or_else(|| inside(program.canonicalize().ok()?))
}

/// Refuses a script that would read the checkout's files where it should read a scratch copy's.
pub(crate) fn check_stays_in_copy(bazel: &Bazel, work_tree: WorkTree<'_>) -> Result<(), Error> {
    let Some(checkout) = work_tree.beside else { return Ok(()) };
    let script = script(bazel);
    let prefix = [checkout.as_os_str().as_encoded_bytes(), b"/"].concat();
    let mut named = script.split_str(&prefix).skip(1).find_map(|rest| {
        let end = rest.find_byteset(b" \t\r\n\"';:)`").unwrap_or(rest.len());
        RepoPath::root().join(&rest[..end]).filter(|path| work_tree.tree.get(path).is_some())
    });
    // A script that the commit lacks may look for files beside itself.
    if named.is_none() && program_in(checkout, bazel).is_some() {
        named = named_file(&script, work_tree);
    }
    named.map_or(Ok(()), |path| Err(Error::ReachesCheckout(path.to_string())))
}

/// The files of the checkout that a wrapper may read: those that it names, and that those name.
pub(crate) fn named_files(bazel: &Bazel, work_tree: WorkTree<'_>) -> BTreeSet<RepoPath> {
    let mut pending = vec![work_tree.workspace.child(USUAL_WRAPPER)];
    pending.extend(program_in(work_tree.root, bazel));
    let mut found = BTreeSet::new();
    let add_named = |text: &[u8], folder: &RepoPath, pending: &mut Vec<RepoPath>| {
        for path in path_endings(text) {
            pending.extend(
                [folder, work_tree.workspace, &RepoPath::root()]
                    .iter()
                    .filter_map(|start| start.join(path)),
            );
        }
    };
    add_named(&script(bazel), work_tree.workspace, &mut pending);
    while let Some(path) = pending.pop() {
        let place = work_tree.on_disk(&path);
        if place.is_file() && !path.as_bytes().starts_with(b".git/") && found.insert(path.clone()) {
            let text = beginning(&place);
            if text.starts_with(b"#!") || path.as_bytes().ends_with(b"sh") {
                add_named(&text, &path.parent(), &mut pending);
            }
        }
    }
    found
}

/// The text of the Bazel program; nothing if it is no script.
fn script(bazel: &Bazel) -> Vec<u8> {
    let text = locate_program(&bazel.program).map(|program| beginning(&bazel.folder.join(program)));
    text.filter(|text| text.starts_with(b"#!")).unwrap_or_default()
}

/// Nothing if the file cannot be read.
fn beginning(path: &Path) -> Vec<u8> {
    let mut text = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(LONGEST_SCRIPT).read_to_end(&mut text));
    text
}

/// Each path in a script, also without its first parts, which may be variables as in `$TOP/ci/flags`.
fn path_endings(script: &[u8]) -> impl Iterator<Item = &[u8]> {
    ci_scripts::named_paths(script).flat_map(|word| {
        let starts = word.find_iter("/").map(|slash| slash + 1);
        [0].into_iter().chain(starts).map(move |start| &word[start..])
    })
}

/// A file of the tree that a script names, apart from those that every launcher looks for.
fn named_file(script: &[u8], work_tree: WorkTree<'_>) -> Option<RepoPath> {
    let is_usual = |path: &[u8]| {
        let mut usual = WORKSPACE_FILES.iter().chain(BAZEL_VERSION.patterns());
        usual.any(|name| name.as_bytes() == path)
    };
    path_endings(script).find_map(|path| {
        if is_usual(path) {
            return None;
        }
        let mut candidates = work_tree.workspace.ancestors().filter_map(|folder| folder.join(path));
        candidates.find(|candidate| work_tree.tree.get(candidate).is_some())
    })
}
