//! A random workspace that always builds.

use std::collections::BTreeMap;

use downwind_testkit::{Crate, Dep, Workspace};
use fastrand::Rng;

/// Files outside every crate, which any crate may read.
pub const SHARED_TEXTS: [&str; 2] = ["shared/one.txt", "shared/two.txt"];
pub const SHARED_MODULE: &str = "shared/module.rs";

#[derive(Clone, Debug)]
pub struct Model {
    pub members: Vec<Member>,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub edges: BTreeMap<Dependency, Edge>,
    pub script: Script,
    pub extra_by_default: bool,
    is_proc_macro: bool,
    includes: Option<&'static str>,
    test_includes: Option<&'static str>,
    has_shared_module: bool,
    borrows_module_of: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dependency {
    Member(usize),
    ThirdParty(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    kind: Kind,
    pub wants_extra: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Normal,
    Renamed,
    Optional,
    Platform,
    Build,
    Dev,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Script {
    None,
    /// It names no file, so Cargo reruns it for any change in its package.
    Silent,
    Naming(&'static str),
}

pub fn name(index: usize) -> String {
    format!("m{index}")
}

pub fn leaf() -> Crate {
    Crate::lib("leaf").feature("extra", &[])
}

fn sometimes<T>(
    rng: &mut Rng,
    choices: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
) -> Option<T> {
    let choice = rng.choice(choices)?;
    if rng.u8(..3) == 0 { Some(choice) } else { None }
}

impl Model {
    pub fn random(rng: &mut Rng) -> Self {
        let size = rng.usize(4..=6);
        let mut model = Self { members: (0..size).map(|_| Member::random(rng, size)).collect() };
        for _ in 0..size * 2 {
            model.add_edge(rng);
        }
        model
    }

    /// Adds an edge, or replaces one.
    pub fn add_edge(&mut self, rng: &mut Rng) {
        use Kind::{Build, Dev, Normal, Optional, Platform, Renamed};
        let size = self.members.len();
        let from = rng.usize(..size);
        let to = match sometimes(rng, ["leaf", "branch"]) {
            Some(name) => Dependency::ThirdParty(name),
            None => Dependency::Member((from + rng.usize(1..size)) % size),
        };
        let kind = rng.choice([Normal, Normal, Renamed, Optional, Platform, Build, Dev]).unwrap();
        let edge = Edge { kind, wants_extra: rng.u8(..4) == 0 };
        // Only dev-dependencies may point upwards, and so close a cycle.
        let (from, to) = match to {
            Dependency::Member(to) if to > from && kind != Dev => (to, Dependency::Member(from)),
            _ => (from, to),
        };
        self.members[from].edges.insert(to, edge);
    }

    pub fn workspace(&self) -> Workspace {
        let branch =
            Crate::lib("branch").dep(Dep::registry("leaf", "1")).feature("extra", &["leaf/extra"]);
        let mut workspace = Workspace::new()
            .published(leaf())
            .published(branch)
            .file(SHARED_MODULE, "")
            .file("README.md", "");
        for path in SHARED_TEXTS {
            workspace = workspace.file(path, "");
        }
        let members = self.members.iter().enumerate();
        members.fold(workspace, |workspace, (index, member)| workspace.with(member.package(index)))
    }
}

impl Member {
    fn random(rng: &mut Rng, size: usize) -> Self {
        let naming = Script::Naming(rng.choice(SHARED_TEXTS).unwrap());
        Self {
            edges: BTreeMap::new(),
            script: sometimes(rng, [Script::Silent, naming]).unwrap_or(Script::None),
            extra_by_default: false,
            is_proc_macro: rng.u8(..6) == 0,
            includes: sometimes(rng, SHARED_TEXTS),
            test_includes: sometimes(rng, SHARED_TEXTS),
            has_shared_module: rng.u8(..3) == 0,
            borrows_module_of: sometimes(rng, 0..size),
        }
    }

    fn package(&self, index: usize) -> Crate {
        let new = if self.is_proc_macro { Crate::proc_macro } else { Crate::lib };
        self.with_dependencies(self.with_sources(new(&name(index))))
    }

    fn with_sources(&self, package: Crate) -> Crate {
        let include = |path| format!("const _: &str = include_str!(\"../../../{path}\");");
        let mut package = package
            .code("mod part;\n#[cfg(test)]\nmod checks;")
            .code(&self.includes.map(include).unwrap_or_default())
            .file("src/part.rs", "")
            .file("src/checks.rs", &self.test_includes.map(include).unwrap_or_default());
        if self.has_shared_module {
            package = package.code(&format!("#[path = \"../../../{SHARED_MODULE}\"]\nmod shared;"));
        }
        if let Some(owner) = self.borrows_module_of.map(name) {
            package = package.code(&format!("#[path = \"../../{owner}/src/part.rs\"]\nmod lent;"));
        }
        match self.script {
            Script::None => package,
            Script::Silent => package.build_script(""),
            Script::Naming(path) => {
                package.build_script(&format!("println!(\"cargo:rerun-if-changed=../../{path}\");"))
            }
        }
    }

    fn with_dependencies(&self, mut package: Crate) -> Crate {
        let mut optional = Vec::new();
        for (dependency, edge) in &self.edges {
            let (name, dep) = match *dependency {
                Dependency::Member(index) => (name(index), Dep::path(&name(index))),
                Dependency::ThirdParty(name) => (name.into(), Dep::registry(name, "1")),
            };
            let dep = if edge.wants_extra { dep.features(&["extra"]) } else { dep };
            package = package.dep(match edge.kind {
                Kind::Normal => dep,
                Kind::Renamed => dep.renamed(&format!("renamed_{name}")),
                Kind::Platform => dep.platform("cfg(unix)"),
                Kind::Build => dep.build(),
                Kind::Dev => dep.dev(),
                Kind::Optional => {
                    optional.push(format!("dep:{name}"));
                    dep.optional()
                }
            });
        }
        let optional: Vec<_> = optional.iter().map(String::as_str).collect();
        let default: &[&str] = if self.extra_by_default { &["extra"] } else { &[] };
        package.feature("extra", &optional).feature("default", default)
    }
}
