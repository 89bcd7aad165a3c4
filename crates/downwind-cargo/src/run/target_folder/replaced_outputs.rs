//! Which suites may have run something other than what their job built.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use downwind_schema::ids::Suite;

use super::source_search::tests_call_cargo;
use super::stale_programs;
use crate::outputs::disk;
use crate::outputs::layout::{self, Originals};
use crate::outputs::product::{Product, ProductKind, Source};
use crate::run::call::context::JobContext;

/// Each suite that may have used a replaced file, with one such file.
pub(crate) fn suspects(context: &JobContext<'_>, is_retry: bool) -> BTreeMap<Suite, PathBuf> {
    let mut outputs = context.outputs.borrow_mut();
    outputs.review(&context.folders);
    let replaced = outputs.replaced();
    // A build of this checkout that recurs in the retry is the tests' own, even if their sources do
    // not show that they call Cargo.
    if replaced.is_empty()
        || is_build_of_this_checkout(context, &replaced) && (is_retry || tests_call_cargo(context))
    {
        return BTreeMap::new();
    }
    let snapshot = context.job.snapshot;
    let mut suspects = BTreeMap::new();
    for suite in context.job.suites {
        let reached = snapshot.reachable(snapshot.target(&suite.target).map(|target| target.node));
        let may_use = |product: &Product| match (&product.kind, &product.source) {
            (ProductKind::Test(own), _) => own == suite,
            (ProductKind::Program | ProductKind::SharedLibrary, _) | (_, Source::Folder(_)) => true,
            (_, Source::Node(key)) => snapshot.find(key).is_none_or(|node| reached.contains(&node)),
        };
        if let Some((path, _)) = replaced.iter().find(|(_, product)| may_use(product)) {
            suspects.insert(suite.clone(), path.to_path_buf());
        }
    }
    suspects
}

/// Whether it all looks like the work of `cargo build` or `cargo run` on these very sources. Those
/// note beside each program what it was built from.
fn is_build_of_this_checkout(context: &JobContext<'_>, replaced: &[(&Path, &Product)]) -> bool {
    let mut originals = Originals::new(&context.folders);
    let is_explained = |(path, product): &(&Path, &Product)| match product.kind {
        ProductKind::Test(_) => false,
        ProductKind::Program if !layout::is_rustcs_own(path) => {
            originals.of(path).is_some()
                && stale_programs::is_from_checkout(context, path) == Some(true)
        }
        _ => path.exists(),
    };
    if !replaced.iter().all(is_explained) {
        return false;
    }
    let profiles = stale_programs::profile_folders(&context.folders).into_iter();
    let places = profiles.flat_map(|profile| [profile.join("examples"), profile]);
    let mut is_own_build_seen = false;
    for note in places.flat_map(|place| disk::entries(&place)) {
        if note.extension().is_none_or(|ending| ending != "d") || layout::is_rustcs_own(&note) {
            continue;
        }
        let written = fs::metadata(&note).and_then(|file| file.modified());
        match stale_programs::is_from_checkout(context, &note) {
            Some(true) => is_own_build_seen = true,
            Some(false) if written.is_ok_and(|time| time >= context.start) => return false,
            _ => {}
        }
    }
    is_own_build_seen
}
