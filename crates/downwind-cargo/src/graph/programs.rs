//! Edges to the workspace's programs from the code that starts them.

use downwind_core::graph::{EdgeKind, NodeId, Site, Snapshot};

use super::sources::Source;
use super::{Builder, Role};
use crate::scan::{Facts, Program, Start, Word};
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

impl Builder<'_> {
    pub(super) fn add_starts(&mut self, index: usize, source: &Source) {
        let declared = self.subject.settings.crates.get(&self.crates[index].package.name);
        let replaces_guesses = declared.is_some_and(|declared| declared.depends_on.is_some());
        if source.is_for_people() {
            return;
        }
        for start in source.facts.starts.iter().chain(&self.started_by_alias(index, source)) {
            let role = source.role_at(start.place);
            let program = match &start.program {
                // Shipped code means the installed program.
                Program::Command(_) if self.is_shipped(index, role) => continue,
                any if replaces_guesses && any.name() == Some("*") => continue,
                Program::Package(name) | Program::Tests(name)
                    if &**name == "*" && self.is_shipped(index, role) =>
                {
                    Program::unclear()
                }
                // In a helper, "this package" is whichever one is being tested.
                Program::OwnPackage
                    if role == Role::Library
                        && !self.crates[index].package.has(TargetKind::Binary) =>
                {
                    Program::unclear()
                }
                Program::OwnPackage => {
                    Program::Package(self.crates[index].package.name.as_str().into())
                }
                program => program.clone(),
            };
            self.link_program(self.crates[index].node(role), &program, source.site(start.place));
        }
    }

    /// What Cargo's aliases build, if a source names both one of them and Cargo.
    fn started_by_alias(&self, index: usize, source: &Source) -> Vec<Start> {
        let Facts { words, variables, .. } = &*source.facts;
        let names_cargo =
            || words.iter().chain(variables).any(|it| it.text.eq_ignore_ascii_case("cargo"));
        let start = |(alias, program): &(String, Program)| {
            let is_used = |it: &&Word| {
                *it.text == **alias && !self.is_shipped(index, source.role_at(it.place))
            };
            let place = words.iter().find(is_used).filter(|_| names_cargo())?.place;
            Some(Start { place, program: program.clone() })
        };
        self.subject.workspace.config.aliases.iter().filter_map(start).collect()
    }

    /// Equal names share a node, so that many crates that may start any binary stay cheap.
    pub(super) fn link_program(&mut self, from: NodeId, program: &Program, site: Site) {
        let (choice, is_new) = self.draft.node(&choice_key(program));
        for index in (0..self.crates.len()).filter(|_| is_new) {
            let package = self.crates[index].package;
            if let Program::Tests(name) = program
                && matches(name, &package.name)
            {
                self.draft.link(choice, self.crates[index].tests, EdgeKind::Part);
            }
            let artifact = match program {
                Program::Package(name) if matches(name, &package.name) => Artifact::Programs,
                _ if !package.targets.iter().any(|target| is_started_as(target, program)) => {
                    continue;
                }
                Program::Example(_) => Artifact::Examples,
                _ => Artifact::Programs,
            };
            if package.is_member {
                let started = self.started(index, artifact);
                self.draft.link(choice, started, EdgeKind::Part);
            }
        }
        self.draft[choice].origin = self.subject.workspace.manifest();
        self.draft.link(from, choice, EdgeKind::Starts(site));
    }

    /// Adds an edge that config declares.
    pub(super) fn depend_on_package(&mut self, from: NodeId, name: &str) {
        if let Some(index) = self.crates.iter().position(|krate| krate.package.name == name) {
            let started = self.started(index, Artifact::Programs);
            self.draft.link(from, started, EdgeKind::Declared);
        }
    }

    /// Adds edges to all that a package builds for others to start or load.
    pub(super) fn depend_on_outputs(&mut self, from: NodeId, name: &str) {
        let Some(index) = self.crates.iter().position(|krate| krate.package.name == name) else {
            return;
        };
        let examples =
            self.crates[index].package.has(TargetKind::Example).then_some(Artifact::Examples);
        for artifact in examples.into_iter().chain([Artifact::Programs]) {
            let started = self.started(index, artifact);
            self.draft.link(from, started, EdgeKind::Part);
        }
    }

    /// Only edges that start something lead to this node, which is how the runner finds them.
    fn started(&mut self, index: usize, artifact: Artifact) -> NodeId {
        let package = self.crates[index].package;
        let key = artifact.key(package);
        let (node, is_new) =
            self.labelled_node(&key, &package.name, &package.folder.child(MANIFEST));
        if is_new {
            let role = if artifact == Artifact::Examples { Role::Test } else { Role::Binary };
            self.draft.link(node, self.crates[index].node(role), EdgeKind::Part);
        }
        node
    }
}
