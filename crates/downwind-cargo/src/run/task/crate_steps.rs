//! Gives each crate of a task's call the steps that its pass rests on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use downwind_core::graph::EdgeKind;
use downwind_core::step::{InputStates, Step};
use downwind_engine::watch::Watcher;
use downwind_schema::ids::TargetId;
use downwind_schema::path::RepoPath;
use downwind_schema::steps::{Hole, Input, InputKind, Look, Place, StepId};
use foldhash::HashMap;

use super::roles::Part;
use super::units::UsedUnits;
use crate::graph::{self, all_targets_key};
use crate::outputs::layout::{self, Originals};
use crate::run::call::context::JobContext;
use crate::run::target_folder::stale_programs;
use crate::run::watch::downloads::unexamined_download;
use crate::workspace::{DependencyKind, MANIFEST, Origin, Package};

/// The names of a crate's steps: what its dependents need, its other units, and, for a command that
/// compiles nothing, its sources in the same two parts.
const LIBRARY: &str = "library";
const TARGETS: &str = "targets";
const LIBRARY_SOURCES: &str = "library sources";
const SOURCES: &str = "sources";

pub(super) struct CrateSteps<'a> {
    pub(super) context: &'a JobContext<'a>,
    pub(super) watcher: &'a Watcher<'a>,
    /// The task's command.
    pub(super) script: &'a str,
    /// The crates that it was given. There are none if it is for the whole repository.
    pub(super) named: &'a [TargetId],
    pub(super) units: UsedUnits,
    /// The files that it has used of the build's outputs.
    pub(super) products: BTreeSet<PathBuf>,
    /// What its calls of Cargo have read for config.
    pub(super) config: Step,
}

/// The members by their folders.
type Members<'a> = HashMap<&'a RepoPath, &'a Package>;

impl<'a> CrateSteps<'a> {
    /// The members that have failed, and the others that need one of those.
    pub(super) fn blame(&self) -> (BTreeSet<TargetId>, BTreeSet<TargetId>) {
        let snapshot = self.context.job.snapshot;
        let packages =
            self.context.workspace.members_named(self.units.broken.iter().map(String::as_str));
        if self.named.is_empty() {
            return Default::default();
        }
        // If a library has been built, only the crate's own further targets are broken.
        let lacking =
            packages.iter().filter(|package| !self.units.libraries.contains_key(&package.name));
        let libraries: Vec<_> = lacking
            .filter_map(|package| snapshot.find(&graph::Part::Library.key(package)))
            .collect();
        let is_followed =
            |kind: &EdgeKind| !matches!(kind, EdgeKind::Folder(_) | EdgeKind::NamedPath(_));
        let is_blocked = |id: &&TargetId| {
            let reached =
                snapshot.reachable_by(snapshot.target(id).map(|target| target.node), is_followed);
            libraries.iter().any(|library| reached.contains(library))
        };
        let broken = packages.iter().map(|package| package.name.as_str().into()).collect();
        (
            broken,
            self.named
                .iter()
                .filter(|_| !libraries.is_empty())
                .filter(is_blocked)
                .cloned()
                .collect(),
        )
    }

    /// `traced` has the steps that are of no unit, by the names of their traces.
    pub(super) fn finish(&self, mut traced: BTreeMap<String, Step>) -> BTreeMap<StepId, Step> {
        let members: Members<'a> =
            self.context.workspace.members().map(|it| (&it.folder, it)).collect();
        let mut steps = self.of_units(&members);
        let mut own: BTreeMap<&str, Step> = BTreeMap::new();
        // A tool such as rustfmt follows a crate's modules into any folder, also where nothing is compiled.
        let reads_sources = traced.get(&Part::Command.name()).is_some_and(|command| {
            command.own.states().keys().any(|input| input.as_str().ends_with(".rs"))
        });
        let mut common = self.of_command(&mut traced, &members, &mut own);
        for (name, step) in &traced {
            match Part::of(name) {
                Part::Tests(package) if self.is_checked_apart(package) => {
                    own.entry(package).or_default().include_rerun(step);
                }
                // Its unit was not found, so it may have been for any crate.
                Part::Tests(_) | Part::Unit(_) => common.include_rerun(step),
                _ => {}
            }
        }
        self.add_shared_builds(&steps, &mut common);

        for suite in self.context.job.suites {
            let mut step = common.clone();
            if let Some(&package) =
                self.context.workspace.members_named([&*suite.target].into_iter()).first()
            {
                step.include_rerun(&own.remove(&*package.name).unwrap_or_default());
                step.nodes.insert(all_targets_key(package).into());
                let compiled = StepId::new(&package.name, TARGETS);
                let is_compiled = steps.contains_key(&compiled);
                step.after.extend(is_compiled.then_some(compiled));
                if reads_sources || !is_compiled {
                    step.after.insert(self.add_sources(package, &members, &mut steps));
                }
            } else {
                step.nodes.extend(members.values().map(|package| all_targets_key(package).into()));
            }
            steps.insert(StepId::of_run(&suite.target, &suite.name), step);
        }
        steps
    }

    /// Whether a crate has a check of its own in this task.
    fn is_checked_apart(&self, name: &str) -> bool {
        !self.named.is_empty() && self.context.unit.members.iter().any(|member| member.name == name)
    }

    /// Two steps for each member that has units, and one for all other crates that can be edited.
    fn of_units(&self, members: &Members<'a>) -> BTreeMap<StepId, Step> {
        let UsedUnits { libraries, targets, .. } = &self.units;
        let library_of = |package: &Package| {
            libraries.contains_key(&package.name).then(|| StepId::new(&package.name, LIBRARY))
        };
        let mut steps = BTreeMap::new();
        for &package in members.values() {
            let (library, others) = (libraries.get(&package.name), targets.get(&package.name));
            if let Some(mut step) = library.cloned() {
                step.nodes.insert(graph::Part::Library.key(package).into());
                step.after
                    .extend(self.dependencies(package, members, false).filter_map(library_of));
                steps.insert(StepId::new(&package.name, LIBRARY), step);
            }
            if library.or(others).is_some() {
                let mut step = others.cloned().unwrap_or_default();
                step.nodes.insert(graph::Part::Tests.key(package).into());
                step.after.extend(
                    self.dependencies(package, members, true)
                        .chain([package])
                        .filter_map(library_of),
                );
                steps.insert(StepId::new(&package.name, TARGETS), step);
            }
        }

        let is_member = |name: &str| steps.contains_key(&StepId::new(name, TARGETS));
        let mut others = Step::default();
        for (_, step) in libraries.iter().chain(targets).filter(|(name, _)| !is_member(name)) {
            others.include_rerun(step);
        }
        if others != Step::default() {
            let packages =
                self.context.workspace.packages.iter().filter(|package| !package.is_member);
            others.after.extend(
                packages
                    .flat_map(|it| self.dependencies(it, members, false))
                    .filter_map(library_of),
            );
            steps.insert(StepId::new(StepId::OTHERS, LIBRARY), others);
        }
        steps
    }

    /// Makes every crate rest on the builds that have no check of their own and are no dependency, and on
    /// those whose outputs the command has used.
    fn add_shared_builds(&self, steps: &BTreeMap<StepId, Step>, common: &mut Step) {
        let built: Vec<&Package> = self
            .context
            .workspace
            .members()
            .filter(|it| steps.contains_key(&StepId::new(&it.name, TARGETS)))
            .collect();
        let needed = steps
            .iter()
            .flat_map(|(id, step)| step.after.iter().filter(|it| it.group() != id.group()));
        let needed: BTreeSet<&str> = needed.map(StepId::group).collect();
        let mut shared: Vec<&Package> = built.clone();
        shared.retain(|package| {
            let is_only_dependency = !self.named.is_empty()
                && needed.contains(&*package.name)
                && !self.units.targets.contains_key(&package.name);
            !self.is_checked_apart(&package.name) && !is_only_dependency
        });
        let mut originals = Originals::new(&self.context.folders);
        for product in &self.products {
            let name = layout::file_name(product);
            let makes =
                |package: &&Package| package.targets.iter().any(|target| target.name == name);
            let is_of_unbuilt = self
                .context
                .workspace
                .members()
                .any(|it| makes(&it) && !built.iter().any(|other| other.name == it.name));
            if is_of_unbuilt || built.is_empty() || self.is_of_other_build(product, &mut originals)
            {
                common.hole.get_or_insert_with(|| {
                    Hole::new(
                        format!("it uses {name}, which it has not built"),
                        "have the command build that",
                    )
                });
            }
            let makers: Vec<&Package> = built.iter().copied().filter(makes).collect();
            shared.extend(if makers.is_empty() { &built } else { &makers });
        }
        common.after.extend(shared.iter().map(|package| StepId::new(&package.name, TARGETS)));
        common
            .after
            .extend(Some(StepId::new(StepId::OTHERS, LIBRARY)).filter(|id| steps.contains_key(id)));
    }

    /// Whether Cargo has made a file, in a unit that the command has neither built nor found fresh.
    fn is_of_other_build(&self, file: &Path, originals: &mut Originals<'_>) -> bool {
        let original = originals.of(file).unwrap_or_else(|| file.to_owned());
        stale_programs::is_cargos(file, originals) && !self.units.have_made(&original)
    }

    /// What the command has read for every crate. What it has read for single ones goes into `own`.
    fn of_command(
        &self,
        traced: &mut BTreeMap<String, Step>,
        members: &Members<'a>,
        own: &mut BTreeMap<&'a str, Step>,
    ) -> Step {
        let command = traced.remove(&Part::Command.name()).unwrap_or_default();
        let named = self.watcher.declared(&self.units.named.paths, &self.units.named.variables);
        let hole = command.hole.clone().or_else(|| named.is_none().then(unexamined_download));
        let mut common = named.unwrap_or_default();
        let mut by_owner: BTreeMap<&str, InputStates> = BTreeMap::new();
        for (input, state) in command.inputs() {
            let states = self
                .owner(input, members)
                .map_or(&mut common, |owner| by_owner.entry(&owner.name).or_default());
            states.insert(input.clone(), *state);
        }
        own.extend(by_owner.into_iter().map(|(name, states)| (name, Step::new(states, None))));
        for name in [Part::Cargo.name(), Part::Settled.name()] {
            let step = traced.remove(&name).unwrap_or_default();
            let inputs = step.own.states().iter();
            let kept = inputs
                .filter(|(input, _)| self.is_setting(input) || self.is_of_other_workspace(input));
            common.extend(kept.map(|(input, state)| (input.clone(), *state)));
        }
        let mut step = Step::new(common, hole);
        step.include(&self.config);
        step.include(&self.units.of_scripts);
        step
    }

    /// The named crate that a look was taken for. Only its sources and its manifest can be told to be that:
    /// any other file may be a script, a template or a tool's config, for all crates.
    fn owner(&self, input: &Input, members: &Members<'a>) -> Option<&'a Package> {
        // It may have run a test or a program of one crate, which can look at any other.
        if !self.products.is_empty() {
            return None;
        }
        let Some(InputKind::Path(Place::Checkout, look, name)) = input.kind() else { return None };
        let path = RepoPath::root().join(&name)?;
        let package = path.ancestors().find_map(|folder| members.get(&folder).copied())?;
        let is_inner = package.folder != self.context.workspace.folder
            && !members
                .keys()
                .any(|other| **other != package.folder && other.is_within(&package.folder));
        let is_source =
            |file: &RepoPath| file.as_bytes().ends_with(b".rs") && is_among_sources(package, file);
        let tree = self.context.job.snapshot.tree();
        let is_own = match look {
            Look::Content if is_source(&path) => !self.script.contains(&*path.to_text()),
            Look::Content => is_inner && path == package.folder.child(MANIFEST),
            Look::Kind => is_inner && is_among_sources(package, &path),
            Look::Entries => {
                let mut files = tree.below(&path).map(|file| &tree[file].path);
                is_inner && is_among_sources(package, &path) && files.all(is_source)
            }
        };
        (is_own && self.named.iter().any(|id| **id == *package.name)).then_some(package)
    }

    /// Whether it is a manifest, a lockfile or config that Cargo has used. The graph has those only by what
    /// they mean for the tests, and a command may call Cargo with any features, flags and folder.
    fn is_setting(&self, input: &Input) -> bool {
        let Some(InputKind::Path(Place::Checkout, look, name)) = input.kind() else { return false };
        let Some(path) = RepoPath::root().join(&name) else { return false };
        let is_searched_for = path.file_name().starts_with(b"rust-toolchain")
            || path.file_name() == b".cargo"
            || path.parent().file_name() == b".cargo" && path.file_name().starts_with(b"config");
        let is_tracked = self.context.job.snapshot.tree().contains(&path);
        is_searched_for || look == Look::Content && is_tracked && !name.ends_with(b".rs")
    }

    /// The graph has the targets of this workspace's packages, and those of no other.
    fn is_of_other_workspace(&self, input: &Input) -> bool {
        let Some(InputKind::Path(Place::Checkout, _, name)) = input.kind() else { return false };
        let Some(path) = RepoPath::root().join(&name) else { return false };
        let (tree, workspace) = (self.context.job.snapshot.tree(), self.context.workspace);
        let home = path.ancestors().find(|folder| tree.contains(&folder.child(MANIFEST)));
        home.is_some_and(|home| {
            home != workspace.folder
                && workspace.packages.iter().all(|package| package.folder != home)
        })
    }

    /// Adds the steps that stand for the files of a crate and of its dependencies, and gives the first.
    fn add_sources(
        &self,
        package: &'a Package,
        members: &Members<'a>,
        steps: &mut BTreeMap<StepId, Step>,
    ) -> StepId {
        let mut own = self.sources(package, &[graph::Part::Binaries, graph::Part::Tests]);
        let mut pending: Vec<&Package> =
            self.dependencies(package, members, true).chain([package]).collect();
        let id_of = |package: &Package| StepId::new(&package.name, LIBRARY_SOURCES);
        own.after.extend(pending.iter().copied().map(id_of));
        while let Some(next) = pending.pop() {
            steps.entry(id_of(next)).or_insert_with(|| {
                let mut step = self.sources(next, &[graph::Part::Library]);
                step.after.extend(self.dependencies(next, members, false).map(id_of));
                pending.extend(self.dependencies(next, members, false));
                step
            });
        }
        let id = StepId::new(&package.name, SOURCES);
        steps.insert(id.clone(), own);
        id
    }

    /// The files that the scan gives to these parts of a package.
    fn sources(&self, package: &Package, parts: &[graph::Part]) -> Step {
        let snapshot = self.context.job.snapshot;
        let own = parts.iter().filter_map(|part| snapshot.find(&part.key(package)));
        let nodes = snapshot.reachable_by(own, |kind| matches!(kind, EdgeKind::NamedPath(_)));
        let disturbed = (self.context.job.disturbed)();
        let files = nodes.iter().flat_map(|&node| &snapshot.nodes()[node].files);
        let inputs = files.map(|&file| {
            Input::path(Place::Checkout, Look::Content, snapshot.tree()[file].path.as_bytes())
        });
        let states: Option<InputStates> =
            inputs.map(|input| self.watcher.state(&input).map(|state| (input, state))).collect();
        match states.filter(|_| nodes.iter().all(|&node| !disturbed[node])) {
            Some(states) => Step::new(states, None),
            None => Step::new(
                InputStates::new(),
                Some(Hole::new(
                    format!("a file of {} changed while it ran", package.name),
                    "leave it alone during a run",
                )),
            ),
        }
    }

    /// The members that a package depends on directly, or by way of `[patch]`.
    fn dependencies(
        &self,
        package: &Package,
        members: &Members<'a>,
        has_dev: bool,
    ) -> impl Iterator<Item = &'a Package> + use<'a> {
        let member = |origin: &Origin| match origin {
            Origin::Folder(folder) => members.get(folder).copied(),
            _ => None,
        };
        let counted = package
            .dependencies
            .iter()
            .filter(|dependency| has_dev || dependency.kind != DependencyKind::Dev);
        let mut found: Vec<&Package> =
            counted.filter_map(|dependency| member(&dependency.origin)).collect();

        let patches: Vec<&Package> =
            self.context.workspace.patches.iter().filter_map(member).collect();
        if !patches.is_empty() {
            // Only the graph shows what third-party crates lead to.
            let snapshot = self.context.job.snapshot;
            let part = if has_dev { graph::Part::Tests } else { graph::Part::Library };
            let reached = snapshot.reachable_by(snapshot.find(&part.key(package)), |kind| {
                matches!(
                    kind,
                    EdgeKind::Part
                        | EdgeKind::Dependency
                        | EdgeKind::DevDependency
                        | EdgeKind::BuildDependency
                        | EdgeKind::Assumed(_)
                )
            });
            found.extend(patches.into_iter().filter(|patch| {
                let library = snapshot.find(&graph::Part::Library.key(patch));
                patch.name != package.name && library.is_some_and(|node| reached.contains(&node))
            }));
        }
        found.into_iter()
    }
}

/// Whether a path is the root of one of a package's targets, or in a folder such as `src` that has one.
fn is_among_sources(package: &Package, path: &RepoPath) -> bool {
    package.targets.iter().flat_map(|target| &target.source).any(|root| {
        let folder = root.parent();
        root == path || folder != package.folder && (*path == folder || path.is_within(&folder))
    })
}
