//! Strings of one word that are the name of a file or folder.

use downwind_core::graph::EdgeKind;

use crate::discover::finding::{Findings, Input, Method};
use crate::discover::source::{Referrer, Source};
use crate::inventory::{Crate, Inventory, Role};
use crate::scan::{Confidence, PathRef, is_vague};
use crate::workspace::MANIFEST;

/// A word matters only where the crate's folder holds files that are not its own, or where a build
/// script names a file that would otherwise be left to the tests.
pub(in crate::discover) fn find(
    inventory: &Inventory<'_>,
    krate: &Crate<'_>,
    source: &Source,
    findings: &mut Findings,
) {
    for word in &source.facts.words {
        // A manifest counts only by its meaning, and a test may read its text.
        if &*word.text == MANIFEST && source.role_at(word.place) == Role::Test {
            let edge = EdgeKind::NamedPath(source.site(word.place));
            let input = Input::guessed(krate.folder.child(MANIFEST), edge);
            findings.add(Method::Word, krate.nodes.tests, input);
        }
    }
    if krate.shares_folder || source.role == Role::BuildScript {
        for word in &source.facts.words {
            let referrer = source.referrer(krate, word.place);
            find_one(inventory, Method::Word, &referrer, &word.text, findings);
        }
    }
}

/// Looks for one word in the folder of the referrer's crate.
pub(super) fn find_one(
    inventory: &Inventory<'_>,
    method: Method,
    referrer: &Referrer<'_>,
    word: &str,
    findings: &mut Findings,
) {
    // Tools name `Cargo.toml` and `Cargo.lock` for their users' projects.
    if word.starts_with("Cargo.") {
        return;
    }
    let Some(path) = inventory.files.follow(&referrer.krate.folder, word).path else { return };
    let is_new = |file| referrer.role == Role::BuildScript || !inventory.owns(referrer.krate, file);
    if !inventory.tree.at_or_below(&path).any(is_new) {
        return;
    }
    let edge = referrer.named_edge();
    // A word with an ending is a file's name. One like `docs` may be any text.
    let input = if word.contains('.') {
        Input::Named { path, links: Vec::new(), edge }
    } else {
        Input::guessed(path, edge)
    };
    findings.add(method, referrer.node(), input);
}

/// Shipped code that looks for a folder above is not believed to mean the repository. In the crate's
/// own tests it finds one of the repository's folders all the same. So for those tests, each word
/// that is joined to an unknown folder is looked for above the crate.
pub(in crate::discover) fn find_above(
    inventory: &Inventory<'_>,
    krate: &Crate<'_>,
    sources: &[Source],
    findings: &mut Findings,
) {
    let looks_above = |path_ref: &PathRef| {
        path_ref.confidence == Confidence::Possible
            && is_vague(&path_ref.path)
            && (path_ref.upward || path_ref.path.starts_with(".."))
    };
    if !sources.iter().any(|source| source.facts.path_refs.iter().any(looks_above)) {
        return;
    }
    let above: Vec<_> = krate.folder.ancestors().skip(1).collect();
    for source in sources {
        for word in &source.facts.joined_words {
            // Such a search recognises its folder by Cargo's files, and does not read them.
            if word.text.starts_with("Cargo.") {
                continue;
            }
            let paths = above.iter().map(|folder| folder.child(&*word.text));
            for path in paths.filter(|path| inventory.tree.contains(path)) {
                let edge = EdgeKind::NamedPath(source.site(word.place));
                findings.add(Method::WordAbove, krate.nodes.tests, Input::guessed(path, edge));
            }
        }
    }
}
