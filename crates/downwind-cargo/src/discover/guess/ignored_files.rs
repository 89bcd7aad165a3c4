//! Files that git ignores, and that code may read without a path that the scan can follow.

use foldhash::HashSet;

use crate::discover::finding::{Findings, Input, Method};
use crate::discover::source::Source;
use crate::inventory::{Crate, Inventory, Role};

/// A string that is not seen to be opened may still name an ignored file of the crate.
pub(in crate::discover) fn find_in_sources(
    inventory: &Inventory<'_>,
    krate: &Crate<'_>,
    sources: &[Source],
    findings: &mut Findings,
) {
    let names = sources.iter().flat_map(|source| {
        let words = source.facts.words.iter().map(|word| (&*word.text, word.place));
        let paths = source.facts.path_refs.iter().map(|path_ref| (&*path_ref.path, path_ref.place));
        words.chain(paths).map(|(name, place)| (name, source.role_at(place)))
    });
    find_among(inventory, krate, names, findings);
}

/// Finds the ignored files that `names` lead to from the crate's folder.
pub(super) fn find_among<'n>(
    inventory: &Inventory<'_>,
    krate: &Crate<'_>,
    names: impl Iterator<Item = (&'n str, Role)>,
    findings: &mut Findings,
) {
    let ignored = inventory.disk.ignored_below(&krate.folder);
    if ignored.is_empty() {
        return;
    }
    let ignored: HashSet<_> =
        ignored.iter().filter_map(|path| path.relative_to(&krate.folder)).collect();
    for (name, role) in names {
        // An ignored folder is listed without its files.
        let folders = name.match_indices('/').map(|(end, _)| &name[..end]);
        if folders.chain([name]).any(|start| ignored.contains(start.as_bytes()))
            && let Some(path) = krate.folder.join(name)
            && inventory.disk.has_file(&path)
        {
            findings.add(Method::IgnoredName, krate.node(role), Input::Ignored(path));
        }
    }
}

/// dotenv and sqlx look for `.env` from the working folder upwards, without being told.
pub(in crate::discover) fn find_dotenv_files(inventory: &Inventory<'_>) -> Findings {
    let mut findings = Findings::default();
    for krate in &inventory.crates {
        if krate.package.uses_family("dotenv") || krate.package.uses_family("sqlx") {
            let paths = krate.folder.ancestors().map(|folder| folder.child(".env"));
            for path in paths.filter(|path| inventory.disk.is_unversioned(path)) {
                findings.add(Method::Dotenv, krate.nodes.library, Input::Unversioned(path));
            }
        }
    }
    findings
}
