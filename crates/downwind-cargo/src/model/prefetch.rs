//! Reads in one batch what the two sides will most likely need. In a partial clone that is one fetch.

use downwind_core::repo::{Entry, Tree};
use downwind_engine::repository::{Checkout, Revision};
use downwind_schema::path::RepoPath;
use foldhash::HashSet;

use crate::cargo::Cargo;
use crate::contents::Contents;
use crate::scan::Language;
use crate::workspace::MANIFEST;

pub(super) fn prefetch(cargo: &Cargo<'_>, head: &Revision, base: Option<&Revision>) {
    let tree = &head.tree;
    let has_manifest = |folder: &RepoPath| tree.find(&folder.child(MANIFEST)).is_some();
    let outermost = cargo.start.ancestors().filter(has_manifest).last().unwrap_or_default();
    let vendored = vendored_folders(tree);
    let is_vendored = |entry: &Entry| {
        !vendored.is_empty() && entry.path.ancestors().any(|folder| vendored.contains(&folder))
    };
    let is_needed = |&(entry, wanted): &(&Entry, Option<Language>)| match wanted {
        Some(Language::Rust) => entry.path.is_within(&outermost) && !is_vendored(entry),
        Some(Language::Link) => true,
        Some(Language::Markdown) => false,
        Some(Language::Foreign | Language::Shell | Language::Script) | None => {
            head.checkout != Checkout::Full
        }
    };
    let with_use = |entry| Some((entry, Contents::likely_use(entry)?));
    let in_head = tree.entries().iter().filter_map(with_use).filter(is_needed);
    let changes = base.map(|base| (base, tree.changes_since(&base.tree)));
    let replaced = changes
        .iter()
        .flat_map(|(base, changes)| changes.iter().filter_map(|(path, _)| base.tree.get(path)));
    // A read that fails here fails again where the file is needed, and is reported there.
    let _ = cargo.contents.load(in_head.chain(replaced.filter_map(with_use)));
}

fn vendored_folders(tree: &Tree) -> HashSet<RepoPath> {
    tree.entries()
        .iter()
        .filter(|entry| entry.path.as_bytes().ends_with(b"/.cargo-checksum.json"))
        .map(|entry| entry.path.parent())
        .collect()
}
