//! What made a selection wider than the plain inputs of its targets would.

use std::collections::{BTreeMap, BTreeSet};

use downwind_schema::path::RepoPath;
use foldhash::HashSet;

use crate::graph::{Boundary, EdgeKind, Invalidator, Snapshot, Target, UNOWNED_FILE};
use crate::repo::{FileId, PathGlobs, inert};
use crate::select::{ChangeTrace, Reason, Selection};

/// A reason to select targets that may not need it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Widener {
    /// The invalidator's id, or the crate whose code computes a path.
    pub id: String,
    /// The file, the pattern of unowned files, or the line of that code.
    pub place: String,
    /// What would stop it.
    pub remedy: Remedy,
}

/// What config can do about a [`Widener`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remedy {
    /// Nothing.
    None,
    /// List its place as inert.
    Inert,
    /// List the crate's inputs under this key.
    Inputs(&'static str),
}

/// Each widener of a selection, with the number of targets that no plain input selects.
pub(super) fn wideners(
    selection: &Selection,
    head: &Snapshot,
    changed: &HashSet<FileId>,
    config_folder: &RepoPath,
) -> BTreeMap<Widener, usize> {
    let mut wideners = BTreeMap::new();
    let mut only_broadened = 0;
    for (target, reasons) in selection.affected() {
        let own: Vec<&Reason> =
            reasons.iter().filter(|reason| !matches!(reason, Reason::Invalidator(_))).collect();
        if own.is_empty() {
            only_broadened += 1;
            continue;
        }
        let widening = |reason: &Reason| match reason {
            Reason::InputChanged(trace) => widening_on(head, target, trace),
            _ => None,
        };
        let widenings: Option<BTreeSet<Widener>> = own.into_iter().map(widening).collect();
        // Only the nearest reasons are known, and a widening is often the nearest.
        if let Some(widenings) = widenings
            && !has_plain_change(head, target, changed)
        {
            for widener in widenings {
                *wideners.entry(widener).or_default() += 1;
            }
        }
    }
    let known = known_folders(head);
    for invalidator in &selection.invalidators {
        if invalidator.boundary == Boundary::All {
            wideners.insert(of_invalidator(invalidator, &known, config_folder), only_broadened);
        }
    }
    wideners
}

fn is_widening(kind: &EdgeKind) -> bool {
    matches!(kind, EdgeKind::Folder(_))
}

fn has_plain_change(head: &Snapshot, target: &Target, changed: &HashSet<FileId>) -> bool {
    let nodes = head.reachable_by([target.node], |kind| !is_widening(kind));
    nodes.iter().flat_map(|&node| &head.nodes()[node].files).any(|file| changed.contains(file))
}

/// The widening on the way from a target to a change, if there is one.
fn widening_on(head: &Snapshot, target: &Target, trace: &ChangeTrace) -> Option<Widener> {
    let mut reader = &*target.id;
    for hop in trace.hops() {
        if let EdgeKind::Folder(site) = &hop.kind {
            let tests = head.target(reader).map(|target| &head.nodes()[target.node]);
            let is_of_tests =
                tests.is_some_and(|node| node.edges.iter().any(|edge| edge.kind == hop.kind));
            let remedy = Remedy::Inputs(if is_of_tests { "test_inputs" } else { "inputs" });
            return Some(Widener { id: reader.to_string(), place: site.to_string(), remedy });
        }
        reader = hop.label.as_deref().unwrap_or(reader);
    }
    None
}

/// An unowned file stands for the outermost folder around it that holds nothing known.
fn of_invalidator(
    invalidator: &Invalidator,
    known: &HashSet<RepoPath>,
    config_folder: &RepoPath,
) -> Widener {
    let Invalidator { rule, path, .. } = invalidator;
    let id = rule.id.to_owned();
    if **rule != UNOWNED_FILE {
        return Widener { id, place: path.to_string(), remedy: Remedy::None };
    }
    let unknown =
        path.ancestors().take_while(|folder| !folder.is_root() && !known.contains(folder));
    let outermost = unknown.last().unwrap_or_else(|| path.clone());
    Widener { id, place: PathGlobs::pattern_for(&outermost, config_folder), remedy: Remedy::Inert }
}

/// The folders that hold a package, or a file with a rule of its own.
fn known_folders(head: &Snapshot) -> HashSet<RepoPath> {
    let packages = head.nodes().iter().filter(|node| node.label.is_some()).map(|node| &node.origin);
    let with_rule =
        head.invalidators().iter().filter(|invalidator| *invalidator.rule != UNOWNED_FILE);
    let with_rule = with_rule.map(|invalidator| &invalidator.path);
    // Only the CI files that changed have been read, and any other may run downwind too.
    let paths = head.tree().entries().iter().map(|entry| &entry.path);
    let ci_files = paths.filter(|path| inert::is_ci_file(path));
    packages.chain(with_rule).chain(ci_files).flat_map(RepoPath::ancestors).collect()
}
