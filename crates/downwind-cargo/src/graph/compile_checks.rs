//! The deployable binaries, and which changes call for compiling them by themselves.

use downwind_core::graph::{CompileCheck, Edge, EdgeKind, NodeId, SnapshotBuilder, Target};
use downwind_schema::ids::Suite;
use foldhash::HashSet;

use super::nodes::labelled_node;
use crate::inventory::{Crate, CrateNodes, Inventory};
use crate::settings::Settings;
use crate::workspace::{CargoTarget, MANIFEST, Package, TargetKind, Workspace};

/// Packages in folders with these names are for developers.
const NOT_DEPLOYED: &[&[u8]] = &[b"benches", b"examples", b"fuzz", b"tests", b"xtask"];

/// A check is triggered by a change to a dependency, to the manifest, or to the package's own
/// library if others use it too.
pub(super) fn add(graph: &mut SnapshotBuilder, inventory: &Inventory<'_>) {
    let edges = inventory.crates.iter().flat_map(|krate| &graph[krate.nodes.library].edges);
    let shared: HashSet<NodeId> = edges.filter(is_dependency).map(|edge| edge.to).collect();
    for &Crate { package, nodes: CrateNodes { library, binaries, .. }, .. } in &inventory.crates {
        let deployed: Vec<_> = package
            .targets
            .iter()
            .filter(|target| is_deployed(inventory.settings, inventory.workspace, package, target))
            .collect();
        if deployed.is_empty() {
            continue;
        }
        let key = format!("gates of {}", package.name);
        let (trigger, _) =
            labelled_node(graph, &key, &package.name, &package.folder.child(MANIFEST));
        graph[trigger].facts = graph[library].facts.clone();
        graph[trigger].edges = graph[library].edges.iter().filter(is_dependency).cloned().collect();
        if shared.contains(&library) {
            graph.link(trigger, library, EdgeKind::Part);
        }
        for target in deployed {
            let suite =
                Suite { target: package.name.as_str().into(), name: target.name.as_str().into() };
            graph.compile_checks.push(CompileCheck {
                trigger: Target { id: suite.target.clone(), node: trigger },
                suite,
                node: binaries,
            });
        }
    }
    graph.compile_checks.sort_by(|a, b| a.suite.cmp(&b.suite));
}

fn is_dependency(edge: &&Edge) -> bool {
    matches!(edge.kind, EdgeKind::Dependency | EdgeKind::BuildDependency | EdgeKind::Assumed(_))
}

/// Whether a compile check builds a target whenever its inputs change, so that nothing else has to.
pub(crate) fn is_always_checked(
    settings: &Settings,
    workspace: &Workspace,
    package: &Package,
    target: &CargoTarget,
) -> bool {
    !settings.has_compile_cap && is_deployed(settings, workspace, package, target)
}

fn is_deployed(
    settings: &Settings,
    workspace: &Workspace,
    package: &Package,
    target: &CargoTarget,
) -> bool {
    let is_for_developers = || {
        let inside = package.folder.relative_to(&workspace.folder).unwrap_or_default();
        inside.split(|&byte| byte == b'/').any(|name| NOT_DEPLOYED.contains(&name))
    };
    target.kind == TargetKind::Binary
        && package.is_member
        && !target.is_conditional
        && !is_for_developers()
        && !settings.not_deployed.matches(&target.name)
}
