//! Edges to the workspace's programs from the code that starts them.

use downwind_core::graph::{EdgeKind, NodeId, Site, Snapshot, SnapshotBuilder};

use super::nodes::labelled_node;
use crate::inventory::{Crate, Inventory};
use crate::scan::Program;
use crate::workspace::{CargoTarget, MANIFEST, Package, TargetKind};

/// Something that must be on disk before the code that starts it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Artifact {
    /// The binaries and the library of a package.
    Programs,
    Examples,
}

impl Artifact {
    pub(crate) fn key(self, package: &Package) -> String {
        format!("{}{}", self.key_prefix(), package.name)
    }

    fn key_prefix(self) -> &'static str {
        match self {
            Self::Programs => "started programs of ",
            Self::Examples => "started examples of ",
        }
    }
}

/// The packages whose programs the code in `roots` may start.
pub(crate) fn started_artifacts(
    snapshot: &Snapshot,
    roots: impl Iterator<Item = NodeId>,
) -> Vec<(&str, Artifact)> {
    let artifact = |node: NodeId| {
        let named = |artifact: Artifact| {
            Some((snapshot.nodes()[node].key.strip_prefix(artifact.key_prefix())?, artifact))
        };
        named(Artifact::Programs).or_else(|| named(Artifact::Examples))
    };
    snapshot.reachable(roots).into_iter().filter_map(artifact).collect()
}

/// The key of the node for all that a name can mean. It is part of fingerprints.
fn choice_key(program: &Program) -> String {
    let kind = match program {
        Program::Binary(_) => "binary",
        Program::Example(_) => "example",
        Program::Package(_) => "package",
        Program::Tests(_) => "tests of",
        Program::OwnPackage => "own package",
        Program::Command(_) => "command",
    };
    format!("programs that match {kind} {}", program.name().unwrap_or_default())
}

fn matches(pattern: &str, name: &str) -> bool {
    // Cargo writes `-` as `_` in the names of libraries and variables.
    let pattern = pattern.replace('-', "_");
    let name = name.replace('-', "_");
    pattern.strip_suffix('*').map_or(pattern == name, |prefix| name.starts_with(prefix))
}

fn is_started_as(target: &CargoTarget, program: &Program) -> bool {
    match (program, target.kind) {
        (Program::Binary(name) | Program::Command(name), TargetKind::Binary) => {
            matches(name, &target.name)
        }
        (Program::Binary(name), TargetKind::SharedLibrary) => {
            matches(name, &target.name) || matches(name, &format!("lib{}", target.name))
        }
        (Program::Example(name), TargetKind::Example) => matches(name, &target.name),
        _ => false,
    }
}

/// Makes `reader` depend on all that `program` can mean. Equal names share a node, so that many
/// crates that may start any binary stay cheap.
pub(super) fn link(
    graph: &mut SnapshotBuilder,
    inventory: &Inventory<'_>,
    reader: NodeId,
    program: &Program,
    site: Site,
) {
    let (choice, is_new) = graph.node(&choice_key(program));
    if is_new {
        graph[choice].origin = inventory.workspace.manifest();
        for krate in &inventory.crates {
            if let Program::Tests(name) = program
                && matches(name, &krate.package.name)
            {
                graph.link(choice, krate.nodes.tests, EdgeKind::Part);
            }
            if krate.package.is_member
                && let Some(artifact) = matching_artifact(krate.package, program)
            {
                let artifact = artifact_node(graph, krate, artifact);
                graph.link(choice, artifact, EdgeKind::Part);
            }
        }
    }
    graph.link(reader, choice, EdgeKind::Starts(site));
}

fn matching_artifact(package: &Package, program: &Program) -> Option<Artifact> {
    let has_target = || package.targets.iter().any(|target| is_started_as(target, program));
    match program {
        Program::Package(name) => matches(name, &package.name).then_some(Artifact::Programs),
        Program::Example(_) => has_target().then_some(Artifact::Examples),
        _ => has_target().then_some(Artifact::Programs),
    }
}

/// Makes `reader` depend on all that a crate builds for others to start or load.
pub(super) fn link_all_artifacts(
    graph: &mut SnapshotBuilder,
    reader: NodeId,
    provider: &Crate<'_>,
) {
    if provider.package.has(TargetKind::Example) {
        let examples = artifact_node(graph, provider, Artifact::Examples);
        graph.link(reader, examples, EdgeKind::Part);
    }
    let programs = artifact_node(graph, provider, Artifact::Programs);
    graph.link(reader, programs, EdgeKind::Part);
}

/// Only edges that start something lead to this node, which is how the runner knows what to build.
pub(super) fn artifact_node(
    graph: &mut SnapshotBuilder,
    krate: &Crate<'_>,
    artifact: Artifact,
) -> NodeId {
    let package = krate.package;
    let manifest = package.folder.child(MANIFEST);
    let (node, is_new) = labelled_node(graph, &artifact.key(package), &package.name, &manifest);
    if is_new {
        let built_from = match artifact {
            Artifact::Programs => krate.nodes.binaries,
            Artifact::Examples => krate.nodes.tests,
        };
        graph.link(node, built_from, EdgeKind::Part);
    }
    node
}
