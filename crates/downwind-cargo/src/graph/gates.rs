//! The deployable binaries, and which changes call for compiling them by themselves.

use downwind_core::graph::{CompileCheck, Edge, EdgeKind, NodeId, Target};
use downwind_schema::ids::Suite;
use foldhash::HashSet;

use super::Builder;
use crate::workspace::{CargoTarget, MANIFEST, Package, TargetKind};

/// Packages in folders with these names are for developers.
const NOT_DEPLOYED: &[&[u8]] = &[b"benches", b"examples", b"fuzz", b"tests", b"xtask"];

impl Builder<'_> {
    /// A gate is called for by a change to a dependency, to the manifest, or to the package's own
    /// library if others use it too.
    pub(super) fn add_gates(&mut self) {
        let is_dependency = |edge: &&Edge| {
            matches!(
                edge.kind,
                EdgeKind::Dependency | EdgeKind::BuildDependency | EdgeKind::Assumed(_)
            )
        };
        let edges = self.crates.iter().flat_map(|krate| &self.draft[krate.library].edges);
        let shared: HashSet<NodeId> = edges.filter(is_dependency).map(|edge| edge.to).collect();
        for index in 0..self.crates.len() {
            let super::Crate { package, library, binaries, .. } = self.crates[index];
            let deployed: Vec<_> =
                package.targets.iter().filter(|target| self.is_deployed(package, target)).collect();
            if deployed.is_empty() {
                continue;
            }
            let (trigger, _) = self.labelled_node(
                &format!("gates of {}", package.name),
                &package.name,
                &package.folder.child(MANIFEST),
            );
            self.draft[trigger].facts = self.draft[library].facts.clone();
            self.draft[trigger].edges =
                self.draft[library].edges.iter().filter(is_dependency).cloned().collect();
            if shared.contains(&library) {
                self.draft.link(trigger, library, EdgeKind::Part);
            }
            for target in deployed {
                let suite = Suite {
                    target: package.name.as_str().into(),
                    name: target.name.as_str().into(),
                };
                self.draft.compile_checks.push(CompileCheck {
                    trigger: Target { id: suite.target.clone(), node: trigger },
                    suite,
                    node: binaries,
                });
            }
        }
        self.draft.compile_checks.sort_by(|a, b| a.suite.cmp(&b.suite));
    }

    fn is_deployed(&self, package: &Package, target: &CargoTarget) -> bool {
        let place =
            || package.folder.relative_to(&self.subject.workspace.folder).unwrap_or_default();
        target.kind == TargetKind::Binary
            && package.is_member
            && !target.is_conditional
            && !place().split(|&byte| byte == b'/').any(|name| NOT_DEPLOYED.contains(&name))
            && !self.subject.settings.not_deployed.matches(&target.name)
    }
}
