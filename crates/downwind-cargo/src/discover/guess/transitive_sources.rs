//! Files that a source names, and that may name others in turn.

use downwind_core::repo::{FileId, Mode};
use downwind_schema::path::RepoPath;

use super::path_candidates::PathCandidate;
use crate::discover::source::{Referrer, Source, Visit};
use crate::inventory::{Crate, Inventory, Role};
use crate::scan::{Anchor, Confidence, Language, PathRef, foreign_language};
use crate::workspace::MANIFEST;

/// Queues what to read next, given that `candidate` leads to `path`.
pub(in crate::discover) fn queue(
    inventory: &Inventory<'_>,
    referrer: &Referrer<'_>,
    candidate: PathCandidate,
    path: &RepoPath,
    path_ref: &PathRef,
    pending: &mut Vec<Visit>,
) {
    let tree = inventory.tree;
    if let Some(file) = tree.find(path) {
        if let Some(language) = language_of_named_file(inventory, file, path_ref) {
            pending.push(candidate.into_visit(referrer.role, language));
        }
    } else if !referrer.krate.folder.is_within(path) {
        for file in tree.below(path) {
            if let Some(language) = language_in_named_folder(inventory, referrer, file, path_ref) {
                let path = &tree[file].path;
                let name = path.file_name().to_vec();
                pending.push(Visit::new(path.parent(), name, referrer.role, language));
            }
        }
    }
}

/// Queues the scripts and other sources in its crate's folder that a test or build script names by
/// one word.
pub(in crate::discover) fn queue_named_by_word(
    inventory: &Inventory<'_>,
    krate: &Crate<'_>,
    source: &Source,
    pending: &mut Vec<Visit>,
) {
    for word in &source.facts.words {
        let role = source.role_at(word.place);
        let name = if &*word.text == "make" { "Makefile" } else { &word.text };
        if !krate.is_shipped(role)
            && name != MANIFEST
            && let Some(language) = foreign_language(name.as_bytes())
            && inventory.tree.find(&krate.folder.child(name)).is_some()
        {
            pending.push(Visit::new(krate.folder.clone(), name.into(), role, language));
        }
    }
}

/// How to read a file that a source names, unless it is mere data.
fn language_of_named_file(
    inventory: &Inventory<'_>,
    file: FileId,
    path_ref: &PathRef,
) -> Option<Language> {
    let entry = &inventory.tree[file];
    let name = entry.path.file_name();
    if path_ref.anchor == Anchor::IncludedSource {
        Some(Language::Rust)
    } else if name.ends_with(b".md") {
        let is_meant =
            path_ref.confidence == Confidence::Sure || path_ref.anchor == Anchor::MacroArgument;
        is_meant.then_some(Language::Markdown)
    } else if name.ends_with(b".rs") || name.ends_with(b".in") {
        // These anchors are those of `include!` with a computed path, and of a file that a test compiles.
        let may_be_compiled = matches!(
            path_ref.anchor,
            Anchor::MacroArgument | Anchor::Package | Anchor::Workspace | Anchor::Variable(_)
        );
        (may_be_compiled || inventory.owner(file).is_none()).then_some(Language::Rust)
    } else if !name.contains(&b'.') && entry.mode == Mode::Executable {
        Some(Language::Shell)
    } else if is_cargos_manifest(inventory, file) {
        None
    } else {
        foreign_language(name)
    }
}

/// How to read a file in a folder that a source names. Few are read, since a crate's own files are
/// read anyway, and other crates' folders are mostly data.
fn language_in_named_folder(
    inventory: &Inventory<'_>,
    referrer: &Referrer<'_>,
    file: FileId,
    path_ref: &PathRef,
) -> Option<Language> {
    let name = inventory.tree[file].path.file_name();
    let is_unowned = inventory.owner(file).is_none();
    if name.ends_with(b".rs") {
        return (is_unowned || path_ref.anchor == Anchor::IncludedSource).then_some(Language::Rust);
    }
    if name.ends_with(b".md") {
        return (path_ref.anchor == Anchor::SourceFolder).then_some(Language::Markdown);
    }
    let language = foreign_language(name)?;
    let is_read = if name == MANIFEST.as_bytes() {
        !is_cargos_manifest(inventory, file)
    } else if referrer.role == Role::Test {
        language == Language::Shell && !inventory.owns(referrer.krate, file)
    } else {
        is_unowned
    };
    is_read.then_some(language)
}

/// Whether a file is the manifest of a crate or of the workspace, whose paths Cargo follows. Any
/// other manifest is a fixture.
fn is_cargos_manifest(inventory: &Inventory<'_>, file: FileId) -> bool {
    let path = &inventory.tree[file].path;
    path.file_name() == MANIFEST.as_bytes()
        && (inventory.owner(file).is_some_and(|owner| owner.folder == path.parent())
            || *path == inventory.workspace.manifest())
}
