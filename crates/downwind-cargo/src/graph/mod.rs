//! Builds the input graph of one revision.
//!
//! Each package is three nodes. `library` holds what dependents see, `binaries` adds the package's
//! programs, and `tests` adds everything else. Dependencies point at `library`, so neither a test
//! file nor a dev-dependency spreads.

mod climbs;
mod coverage;
mod dependencies;
mod externals;
mod file_sets;
mod floating;
mod gates;
mod helpers;
mod ignored;
mod invalidators;
mod learned_inputs;
mod mentions;
mod neighbours;
mod onward;
mod ownership;
mod programs;
mod readings;
mod sources;

use std::collections::BTreeSet;
use std::sync::Arc;

use downwind_core::graph::{
    EdgeKind, External, Fact, NodeId, RULES_VERSION, SnapshotBuilder, Target,
};
use downwind_core::repo::PathGlobs;
use downwind_engine::repository::Checkout;
use downwind_schema::digest::Digest;
use downwind_schema::learned::LearnedInput;
use downwind_schema::path::RepoPath;

use crate::error::Error;
use crate::files::Files;
use crate::resolve::{Lockfile, Resolution};
use crate::settings::Settings;
use crate::workspace::{MANIFEST, Package, TargetKind, Workspace};

pub(crate) use coverage::{Coverage, FollowedEdges, OwnershipIndex};
pub(crate) use externals::is_replaced_for_children;
pub(crate) use ignored::is_tools_own;
pub(crate) use programs::{Artifact, started_artifacts};

/// What is known about third-party crates and features.
#[derive(Clone, Copy)]
pub(crate) enum Evidence<'a> {
    /// They are the same on both sides, so only the routes from one path crate to another matter.
    Unchanged(Option<&'a Lockfile>),
    /// For each unit, by name.
    Resolved(&'a [(String, Resolution)]),
    /// They may have changed, and could not be resolved. The digest covers what they depend on.
    Lost(&'a str, Digest),
}

/// One revision, and all that is known about it.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub(crate) files: &'a Files<'a>,
    pub(crate) checkout: Checkout,
    pub(crate) workspace: &'a Workspace,
    pub(crate) settings: &'a Settings,
    /// The inputs that the store has learned.
    pub(crate) learned_inputs: &'a BTreeSet<LearnedInput>,
    pub(crate) evidence: Evidence<'a>,
}

/// What a piece of code is compiled into. Each role sees the code of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Role {
    BuildScript,
    Library,
    Binary,
    Test,
}

/// One of the three nodes of a package.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Library,
    Binaries,
    Tests,
}

impl Part {
    pub(crate) fn key(self, package: &Package) -> String {
        let part = match self {
            Self::Library => "library",
            Self::Binaries => "binaries",
            Self::Tests => "tests",
        };
        match package.is_member {
            true => format!("{part} of {}", package.name),
            false => format!("{part} in {}", package.folder),
        }
    }
}

/// A package and its nodes.
struct Crate<'a> {
    package: &'a Package,
    /// Its folder, with symbolic links followed.
    folder: RepoPath,
    /// It is the workspace's root package, and so owns only its targets' folders.
    is_root: bool,
    /// Its folder holds files that are not its own.
    shares_folder: bool,
    /// Config lists all of its inputs, with no pattern that seems mistaken.
    has_listed_inputs: bool,
    /// The same, for its tests.
    has_listed_test_inputs: bool,
    library: NodeId,
    binaries: NodeId,
    tests: NodeId,
}

impl Crate<'_> {
    fn node(&self, role: Role) -> NodeId {
        match role {
            Role::BuildScript | Role::Library => self.library,
            Role::Binary => self.binaries,
            Role::Test => self.tests,
        }
    }
}

struct Builder<'a> {
    subject: Subject<'a>,
    files: &'a Files<'a>,
    draft: SnapshotBuilder,
    crates: Vec<Crate<'a>>,
    /// For each file, the crate whose folder holds it.
    owners: Vec<Option<usize>>,
    /// For each file, whether something accounts for it, so that a change need not broaden.
    is_claimed: Vec<bool>,
    /// The nodes of third-party crates, by name.
    third_party: foldhash::HashMap<&'a str, Vec<NodeId>>,
    file_sets: file_sets::FileSets,
    floating: Vec<floating::Floating>,
    helpers: helpers::Helpers,
    neighbours: neighbours::Neighbours,
    searched: ignored::Searched,
}

/// Snapshots are comparable only if they were built by the same rules from the same evidence.
fn identity(evidence: Evidence<'_>) -> Digest {
    let is_resolved = matches!(evidence, Evidence::Resolved(_));
    Digest::of("cargo snapshot", format!("{} {is_resolved}", RULES_VERSION))
}

/// The complete model of a revision.
pub(crate) fn build(subject: Subject<'_>) -> Result<SnapshotBuilder, Error> {
    let mut builder = Builder::new(subject);
    builder.assign_owners();
    builder.add_dependencies();
    for index in 0..builder.crates.len() {
        builder.add_sources(index)?;
    }
    builder.add_declarations();
    builder.link_neighbours();
    builder.spread_floating_paths();
    builder.widen_blind_climbs();
    builder.add_lessons();
    builder.add_gates();
    builder.add_dotenv_files();
    builder.add_invalidators();
    Ok(builder.finish())
}

/// A model that lists the targets and can prove nothing about them.
pub(crate) fn targets_only(subject: Subject<'_>, cause: &str) -> SnapshotBuilder {
    let mut builder = Builder::new(subject);
    for krate in &builder.crates {
        builder.draft[krate.library].unmodelled = Some(cause.to_owned());
    }
    builder.finish()
}

impl<'a> Builder<'a> {
    fn new(subject: Subject<'a>) -> Self {
        let count = subject.files.tree.entries().len();
        let mut builder = Self {
            subject,
            files: subject.files,
            draft: SnapshotBuilder::default(),
            crates: Vec::new(),
            owners: vec![None; count],
            is_claimed: vec![false; count],
            third_party: Default::default(),
            file_sets: file_sets::FileSets::default(),
            floating: Vec::new(),
            helpers: helpers::Helpers::among(&subject.workspace.packages),
            neighbours: neighbours::Neighbours::default(),
            searched: ignored::Searched::default(),
        };
        subject.workspace.packages.iter().for_each(|package| builder.add_crate(package));
        builder
    }

    fn add_crate(&mut self, package: &'a Package) {
        let name = Arc::<str>::from(&*package.name);
        let manifest = package.folder.child(MANIFEST);
        let [library, binaries, tests] = [Part::Library, Part::Binaries, Part::Tests]
            .map(|part| self.labelled_node(&part.key(package), &name, &manifest).0);
        self.draft[library].runs_in_build = package.has(TargetKind::ProcMacro);
        self.draft.link(binaries, library, EdgeKind::Part);
        self.draft.link(tests, binaries, EdgeKind::Part);
        let fact = |name: &str, digest| Fact { name: name.into(), path: manifest.clone(), digest };
        self.draft[library]
            .facts
            .push(fact("settings, features or dependencies", package.library_meaning));
        self.draft[binaries].facts.push(fact("targets or dev-dependencies", package.test_meaning));
        if package.is_member {
            self.draft.targets.push(Target { id: name.into(), node: tests });
        }

        let place = self.files.follow(&RepoPath::root(), package.folder.as_bytes());
        let content = self.files.follow(&RepoPath::root(), manifest.as_bytes());
        match content.path.and_then(|path| self.files.tree.find(&path)) {
            Some(file) => self.is_claimed[file] = true,
            None => self.draft[library].unmodelled = Some(format!("git does not track {manifest}")),
        }
        self.add_files(library, content.links);
        let folder = place.path.unwrap_or_else(|| package.folder.clone());
        let is_root = package.folder == self.subject.workspace.folder;
        let declared = self.subject.settings.crates.get(&package.name);
        let is_listed = |globs: Option<&PathGlobs>| {
            globs.is_some_and(|it| {
                !it.unmatched(self.files.tree).iter().any(|it| self.is_mistaken(it))
            })
        };
        let has_listed_inputs = is_listed(declared.and_then(|it| it.inputs.as_ref()));
        let has_listed_test_inputs = is_listed(declared.and_then(|it| it.test_inputs.as_ref()));
        self.crates.push(Crate {
            package,
            folder,
            is_root,
            shares_folder: is_root,
            has_listed_inputs,
            has_listed_test_inputs,
            library,
            binaries,
            tests,
        });
    }

    /// The node with this key, and whether it is new.
    fn labelled_node(&mut self, key: &str, label: &str, origin: &RepoPath) -> (NodeId, bool) {
        let (node, is_new) = self.draft.node(key);
        if is_new {
            self.draft[node].label = Some(label.into());
            self.draft[node].origin = origin.clone();
        }
        (node, is_new)
    }

    fn add_declarations(&mut self) {
        let settings = self.subject.settings;
        for index in 0..self.crates.len() {
            let Crate { package, library, tests, .. } = self.crates[index];
            let Some(declared) = settings.crates.get(&package.name) else { continue };
            for (node, globs) in [(library, &declared.inputs), (tests, &declared.test_inputs)] {
                let Some(globs) = globs else { continue };
                let key = format!("declared for {}", self.draft[node].key);
                let set = self.claimed_set(
                    &key,
                    &settings.config_file.clone().unwrap_or_default(),
                    globs.files(self.files.tree),
                );
                self.draft.link(node, set, EdgeKind::Declared);
                self.note_unmatched(Some(set), globs);
            }
            self.draft.externals.extend(
                declared
                    .env
                    .iter()
                    .map(|name| (Some(library), External::Variable(name.as_str().into()))),
            );
            for name in declared.depends_on.iter().flatten() {
                self.depend_on_package(library, name);
            }
        }
    }

    fn finish(mut self) -> SnapshotBuilder {
        self.draft.identity = identity(self.subject.evidence);
        self.draft
    }
}
