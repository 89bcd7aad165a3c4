//! Which targets each package has. Cargo finds most by their files, and no watch sees it look.

use downwind_core::graph::{Fact, SnapshotBuilder};
use downwind_schema::digest::{Digest, Encoder};

use super::nodes::labelled_node;
use crate::inventory::Inventory;
use crate::workspace::{CargoTarget, MANIFEST, Package, TargetKind};

/// The key of the node for the targets that are compiled and not run, which only the suite `build`
/// depends on. A new test is a suite of its own, and changes nothing for the others.
pub(crate) fn targets_key(package: &Package) -> String {
    format!("untested targets in {}", package.folder)
}

pub(super) fn add(graph: &mut SnapshotBuilder, inventory: &Inventory<'_>) {
    for krate in &inventory.crates {
        let package = krate.package;
        let manifest = package.folder.child(MANIFEST);
        let (untested, _) = labelled_node(graph, &targets_key(package), &package.name, &manifest);
        let is_for_dependents = |target: &CargoTarget| {
            target.kind.is_library() || target.kind == TargetKind::BuildScript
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
            (untested, "its examples", digest(package, |target| !target.is_tested)),
        ];
        for (node, name, digest) in facts {
            graph[node].facts.push(Fact { name: name.into(), path: manifest.clone(), digest });
        }
    }
}

fn digest(package: &Package, is_meant: impl Fn(&CargoTarget) -> bool) -> Digest {
    let mut encoder = Encoder::new("targets");
    for target in package.targets.iter().filter(|target| is_meant(target)) {
        let source = target.source.as_ref().map(|source| source.as_bytes());
        encoder.number(target.kind as u64).bytes(&target.name).list(source.as_slice());
    }
    encoder.finish()
}
