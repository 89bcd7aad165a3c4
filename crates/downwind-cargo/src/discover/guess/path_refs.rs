//! Decides what a path in a source makes an input.

use downwind_schema::path::RepoPath;

use super::path_candidates::PathCandidate;
use crate::discover::finding::{Findings, Input, Method};
use crate::discover::source::Referrer;
use crate::inventory::{Inventory, Role};
use crate::scan::{Anchor, Confidence, PathRef, is_vague};
use crate::workspace::MANIFEST;

/// Whether a path counts at all. One like `..` would bring in whole folders above the crate, so it
/// needs some confidence, and more in shipped code, which handles many paths of its users.
pub(in crate::discover) fn is_believed(path_ref: &PathRef, referrer: &Referrer<'_>) -> bool {
    let needed = if referrer.is_shipped() { Confidence::Likely } else { Confidence::Possible };
    let searches_users_project =
        referrer.is_shipped() && path_ref.upward && path_ref.anchor == Anchor::WorkingFolder;
    !is_vague(&path_ref.path) || path_ref.confidence >= needed && !searches_users_project
}

/// Finds the input for one candidate, and returns the path in git that the candidate leads to.
pub(in crate::discover) fn find(
    inventory: &Inventory<'_>,
    method: Method,
    referrer: &Referrer<'_>,
    candidate: &PathCandidate,
    path_ref: &PathRef,
    findings: &mut Findings,
) -> Option<RepoPath> {
    let node = referrer.node();
    let Some((path, links)) = candidate.destination(inventory) else {
        if let Some(path) = unversioned(inventory, candidate, path_ref) {
            findings.add(method, node, Input::Unversioned(path));
        }
        return None;
    };
    let holds_crate = referrer.krate.folder.is_within(&path);
    let is_guess = holds_crate || candidate.is_guess;
    if !is_guess {
        for ignored in inventory.disk.ignored_below(&path).iter() {
            findings.add(method, node, Input::Ignored(ignored.clone()));
        }
    }
    let widens = holds_crate || candidate.path.ends_with('*');
    let is_covered =
        links.is_empty() && is_covered_by_ownership(inventory, referrer, path_ref, &path);
    if is_covered || widens && referrer.has_declared_inputs() {
        return Some(path);
    }
    let edge = if widens { referrer.folder_edge() } else { referrer.named_edge() };
    let input = if is_guess {
        Input::Guessed { path: path.clone(), links, edge }
    } else {
        Input::Named { path: path.clone(), links, edge }
    };
    findings.add(method, node, input);
    Some(path)
}

/// The path on disk that a candidate clearly names, if git has nothing there.
fn unversioned(
    inventory: &Inventory<'_>,
    candidate: &PathCandidate,
    path_ref: &PathRef,
) -> Option<RepoPath> {
    let is_meant = path_ref.confidence == Confidence::Sure || path_ref.path.starts_with("../");
    if !is_meant || candidate.is_guess || path_ref.upward {
        return None;
    }
    let destination =
        inventory.files.follow(&candidate.folder, candidate.path.trim_end_matches('*'));
    destination.path.filter(|path| inventory.disk.is_unversioned(path))
}

/// A bare relative path leads into the crate's own folder only while the crate's own tests run, and
/// those depend on every file that it owns.
fn is_covered_by_ownership(
    inventory: &Inventory<'_>,
    referrer: &Referrer<'_>,
    path_ref: &PathRef,
    path: &RepoPath,
) -> bool {
    let Referrer { krate, role, .. } = *referrer;
    let is_at_run_time = matches!(path_ref.anchor, Anchor::WorkingFolder | Anchor::Unknown)
        && role != Role::BuildScript;
    // The manifest counts only by its meaning, which is too little for a test that reads its text.
    let opens_manifest = role == Role::Test
        && path_ref.confidence == Confidence::Sure
        && (path.file_name() == MANIFEST.as_bytes() || *path == krate.folder);
    let owns_all = || inventory.tree.at_or_below(path).all(|file| inventory.owns(krate, file));
    is_at_run_time
        && !opens_manifest
        && path.is_within(&krate.folder)
        && (!krate.shares_folder || owns_all())
}
