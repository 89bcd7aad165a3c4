//! Which targets each package has. Cargo finds most by their files, and no watch sees it look.

use downwind_core::graph::{Fact, SnapshotBuilder};
use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;

use super::compile_checks::is_always_checked;
use super::nodes::labelled_node;
use crate::inventory::Inventory;
use crate::workspace::{CargoTarget, MANIFEST, Package, TargetKind};

/// The key of the node for the targets that are compiled and not run, which only the suite `build`
/// depends on. A new test is a suite of its own, and changes nothing for the others.
pub(crate) fn targets_key(package: &Package) -> String {
    format!("untested targets in {}", package.folder)
}

/// The key of the node for every target, which only tasks depend on.
pub(crate) fn all_targets_key(package: &Package) -> String {
    format!("all targets in {}", package.folder)
}

pub(super) fn add(graph: &mut SnapshotBuilder, inventory: &Inventory<'_>) {
    for krate in &inventory.crates {
        let package = krate.package;
        let manifest = package.folder.child(MANIFEST);
        let (untested, _) = labelled_node(graph, &targets_key(package), &package.name, &manifest);
        let (all, _) = labelled_node(graph, &all_targets_key(package), &package.name, &manifest);
        // Cargo is not asked about a package that is no member, so that may lack its build script.
        let is_there = |source: &RepoPath| {
            package.is_member
                || inventory.tree.contains(source)
                || inventory.disk.is_unversioned(source)
        };
        let is_for_dependents = |target: &CargoTarget| {
            target.kind.is_library()
                || target.kind == TargetKind::BuildScript
                    && target.source.as_ref().is_some_and(is_there)
        };
        // With an integration test, Cargo also builds the binaries themselves.
        let is_only_built = |target: &CargoTarget| {
            !target.is_tested || target.kind == TargetKind::Binary && package.has(TargetKind::Test)
        };
        let is_left_to_compile_check = |target: &CargoTarget| {
            !package.has_tests()
                && is_always_checked(inventory.settings, inventory.workspace, package, target)
        };
        let facts = [
            (
                krate.nodes.library,
                "its library or build script",
                digest(package, is_for_dependents),
            ),
            (
                krate.nodes.library,
                "its readme",
                Encoder::new("readme").list(package.readme.as_slice()).finish(),
            ),
            (
                krate.nodes.binaries,
                "its binaries",
                digest(package, |target| target.kind == TargetKind::Binary),
            ),
            (untested, "its examples", digest(package, is_only_built)),
            (all, "its targets", digest(package, |_| true)),
            (untested, "its gates", digest(package, is_left_to_compile_check)),
        ];
        let has_script = package.targets.iter().any(|target| {
            target.kind == TargetKind::BuildScript && target.source.as_ref().is_some_and(is_there)
        });
        let of_script = has_script.then(|| {
            let node = if package.is_member { untested } else { krate.nodes.library };
            (node, "its kinds of target", kinds_of_target(inventory, package))
        });
        for (node, name, digest) in facts.into_iter().chain(of_script) {
            graph[node].facts.push(Fact { name: name.into(), path: manifest.clone(), digest });
        }
    }
}

/// Cargo refuses a build script's `rustc-link-arg-tests` and the like, if there is no such target.
fn kinds_of_target(inventory: &Inventory<'_>, package: &Package) -> Digest {
    let mut encoder = Encoder::new("kinds of target");
    for kind in [TargetKind::Test, TargetKind::Example, TargetKind::Bench] {
        encoder.number(package.has(kind).into());
    }
    encoder.digest(&digest(package, |target| target.kind == TargetKind::Binary));
    if !package.is_member {
        // Cargo is not asked about its targets, so they are told by their usual places.
        let places = ["tests", "examples", "benches", "src/bin", "src/main.rs"];
        let files = places
            .iter()
            .flat_map(|place| package.folder.join(place.as_bytes()))
            .flat_map(|place| inventory.tree.at_or_below(&place));
        for path in files
            .map(|file| inventory.tree[file].path.as_bytes())
            .filter(|path| path.ends_with(b".rs"))
        {
            encoder.bytes(path);
        }
    }
    encoder.finish()
}

fn digest(package: &Package, is_meant: impl Fn(&CargoTarget) -> bool) -> Digest {
    let mut encoder = Encoder::new("targets");
    for target in package.targets.iter().filter(|target| is_meant(target)) {
        let source = target.source.as_ref().map(|source| source.as_bytes());
        encoder.number(target.kind as u64).bytes(&target.name).list(source.as_slice());
    }
    encoder.finish()
}
