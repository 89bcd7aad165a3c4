//! Finds the inputs that a build or a run has used, and that the scan lacks.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use downwind_core::graph::NodeId;
use downwind_core::repo::Tree;
use downwind_schema::learned::{LearnedInput, LearnedKind};
use downwind_schema::path::RepoPath;
use downwind_schema::reads::PathState;
use downwind_trace::{Seen, Trace, Traces};

use crate::graph::{
    Artifact, Coverage, OwnershipIndex, Part, StoredInputs, is_replaced_for_children, is_tools_own,
};
use crate::outputs::build_reads::{self, BuildReads};
use crate::outputs::built::Built;
use crate::outputs::layout::Originals;
use crate::run::call::context::JobContext;
use crate::workspace::{CargoTarget, MANIFEST, Package, TargetKind};

/// More files than this, if they are most of a folder, are learned as that folder.
const MOST_SINGLY: usize = 16;
/// A suite that reads more ignored files than this has a cache of its own, or a tool's.
const MOST_IGNORED: usize = 32;

pub(crate) struct InputLearner<'a> {
    context: &'a JobContext<'a>,
    ownership: OwnershipIndex<'a>,
    tree: &'a Tree,
}

impl<'a> InputLearner<'a> {
    pub(crate) fn new(context: &'a JobContext<'a>) -> Self {
        let snapshot = context.job.snapshot;
        let ownership = OwnershipIndex::new(snapshot, context.workspace, context.settings);
        Self { context, ownership, tree: snapshot.tree() }
    }

    fn node(&self, package: &Package, part: Part) -> Option<NodeId> {
        self.context.job.snapshot.find(&part.key(package))
    }

    /// A watched build has nothing to learn, since no scan stands for its inputs.
    pub(crate) fn of_build(&self, built: &Built<'_>) -> BTreeSet<LearnedInput> {
        let context = self.context;
        let mut learned_inputs = BTreeSet::new();
        if context.watches_build() {
            return learned_inputs;
        }
        let mut originals = Originals::new(&context.folders);
        for output in &built.outputs {
            self.of_unit(
                output.package,
                output.part,
                &context.folder,
                build_reads::of_rustc(&output.files, &mut originals),
                &mut learned_inputs,
            );
        }
        for script in &built.scripts {
            let reads = build_reads::of_script(&script.out_dir);
            match built.package_of(&script.package_id) {
                Some(package) => {
                    let folder = context.checkout.join(&*package.folder.to_text());
                    self.of_unit(package, Part::Library, &folder, reads, &mut learned_inputs);
                }
                None => self.of_third_party(script.package_name(), reads, &mut learned_inputs),
            }
        }
        learned_inputs.retain(|input| {
            !context.job.learned_inputs.contains(input)
                && !context.settings.learned_inputs.contains(input)
        });
        learned_inputs
    }

    /// Learns from one call of rustc or of a build script, whose relative paths start at `folder`.
    fn of_unit(
        &self,
        package: &Package,
        part: Part,
        folder: &Path,
        reads: BuildReads,
        learned_inputs: &mut BTreeSet<LearnedInput>,
    ) {
        let snapshot = self.context.job.snapshot;
        let settings = self.context.settings;
        let Some(node) = self.node(package, part) else { return };
        let own = [Some(node), self.node(package, Part::Library)];
        let coverage = LazyCell::new(|| self.ownership.coverage(node, StoredInputs::Followed));
        // Declared inputs replace the folders that a build script names, as they do a widening.
        let is_declared = settings
            .declared(&package.name, package.is_member)
            .is_some_and(|declared| declared.inputs.is_some());
        let is_lacking = |path: &RepoPath| match self.tree.find(path) {
            Some(file) => {
                !own.iter()
                    .flatten()
                    .any(|&node| snapshot.nodes()[node].files.binary_search(&file).is_ok())
                    && !coverage.has_file(path)
            }
            None if self.tree.contains(path) => {
                let has_all =
                    || self.tree.below(path).all(|file| coverage.has_file(&self.tree[file].path));
                !(is_declared || coverage.has_place(path, Part::Library) && has_all())
            }
            None if self.context.checkout.join(&*path.to_text()).exists() => {
                !is_tools_own(path) && !coverage.has_file(path)
            }
            None => !coverage.has_absence(path, Part::Library),
        };
        let paths = reads.paths.iter().filter_map(|path| self.source(&folder.join(path)));
        let lacking = self.grouped(paths.filter(is_lacking).collect());
        let kind = if part == Part::Tests { LearnedKind::TestInput } else { LearnedKind::Input };
        let paths = lacking.iter().map(|path| kind(LearnedKind::spelling(path, false)));
        let is_named =
            |name: &String| snapshot.is_variable_of(name, &|reader| own.contains(&Some(reader)));
        let variables = variables(reads.variables).filter(|name| !is_named(name));
        let inputs = paths.chain(variables.map(LearnedKind::Variable));
        learned_inputs
            .extend(inputs.map(|input| LearnedInput { package: package.name.clone(), input }));
    }

    /// Not every graph has nodes for a third-party crate, so a path becomes an input of its users' tests.
    fn of_third_party(
        &self,
        name: &str,
        reads: BuildReads,
        learned_inputs: &mut BTreeSet<LearnedInput>,
    ) {
        let learned_input =
            |package: &str, input| LearnedInput { package: package.to_owned(), input };
        learned_inputs.extend(
            variables(reads.variables)
                .map(|variable| learned_input(name, LearnedKind::Variable(variable))),
        );
        let paths = reads.paths.iter().filter(|path| path.is_absolute());
        let paths: Vec<_> = paths
            .filter_map(|path| self.source(path))
            .filter(|path| self.tree.contains(path))
            .collect();
        if paths.is_empty() {
            return;
        }
        let snapshot = self.context.job.snapshot;
        let is_the_crate = |node: NodeId| snapshot.nodes()[node].label.as_deref() == Some(name);
        for target in snapshot.targets() {
            if snapshot.reachable([target.node]).into_iter().any(is_the_crate) {
                let coverage = self.ownership.coverage(target.node, StoredInputs::Followed);
                let lacks = |path: &&RepoPath| {
                    self.tree
                        .at_or_below(path)
                        .any(|file| !coverage.has_file(&self.tree[file].path))
                };
                let inputs = paths
                    .iter()
                    .filter(lacks)
                    .map(|path| LearnedKind::TestInput(LearnedKind::spelling(path, false)));
                learned_inputs.extend(inputs.map(|input| learned_input(&target.id, input)));
            }
        }
    }

    /// The place in the repository that a path leads to, whether or not there is anything.
    fn source(&self, path: &Path) -> Option<RepoPath> {
        let is_real =
            |start: &Path| Some((start.canonicalize().ok()?, path.strip_prefix(start).ok()?));
        let (start, rest) = path.ancestors().find_map(is_real)?;
        self.context.places().source(&start)?.join(rest.to_str()?)
    }

    /// The inputs that a suite's trace shows, and the files among its reads that the repository does
    /// not show to be its inputs. What any trace in `all` has written is no input.
    pub(super) fn of_run(
        &self,
        name: &str,
        trace: &Trace,
        all: &Traces,
    ) -> (Vec<LearnedInput>, Vec<RepoPath>) {
        let Some(target) = self.context.job.snapshot.target(name) else {
            return (Vec::new(), Vec::new());
        };
        let places = self.context.places();
        let stated = self.ownership.coverage(target.node, StoredInputs::Disregarded);
        let known = self.ownership.coverage(target.node, StoredInputs::Followed);
        let is_written = |path: &Path| {
            path.ancestors()
                .any(|ancestor| all.steps.values().any(|trace| trace.written.contains(ancestor)))
        };
        let mut files = Vec::new();
        let mut ignored = Vec::new();
        let mut absent = Vec::new();
        let mut inputs = Vec::new();
        for (place, seen) in &trace.seen {
            let Some(path) = places.source(place) else { continue };
            match seen {
                // That a manifest is there is part of the model already.
                Seen::File { is_opened: false, .. } if path.file_name() == MANIFEST.as_bytes() => {}
                _ if self.tree.find(&path).is_some() => files.push(path),
                _ if is_written(place) || is_tools_own(&path) => {}
                Seen::File { .. } => ignored.push(path),
                Seen::Whole(PathState::Absent)
                    if path.parent().is_root() || self.tree.contains(&path.parent()) =>
                {
                    if !known.has_absence(&path, Part::Tests) {
                        absent.push(path);
                    }
                }
                Seen::Whole(PathState::Listing(_))
                    if (path.is_root() || self.tree.contains(&path)) && !known.has_names(&path) =>
                {
                    inputs.push(LearnedKind::TestInput(LearnedKind::spelling(&path, true)));
                }
                Seen::Whole(_) => {}
            }
        }
        ignored.retain(|path| !stated.has_file(path));
        files.retain(|path| !stated.has_file(path));
        if ignored.len() <= MOST_IGNORED {
            files.extend(ignored);
        }
        let lacking = self.grouped(
            files.iter().filter(|path| !known.has_file(path)).cloned().chain(absent).collect(),
        );
        inputs.retain(|input| {
            !input
                .path()
                .is_some_and(|(folder, _)| lacking.iter().any(|path| folder.is_within(path)))
        });
        inputs.extend(
            lacking.iter().map(|path| LearnedKind::TestInput(LearnedKind::spelling(path, false))),
        );
        inputs.extend(self.programs(name, trace, &known));
        (
            inputs
                .into_iter()
                .map(|input| LearnedInput { package: name.to_owned(), input })
                .collect(),
            files,
        )
    }

    /// The other members whose outputs a suite has used, or has looked for.
    fn programs(&self, own: &str, trace: &Trace, coverage: &Coverage<'_>) -> Vec<LearnedKind> {
        let places = self.context.places();
        let is_output =
            |path: &&PathBuf| places.name(path).is_some_and(|(prefix, _)| !prefix.is_empty());
        let used = trace
            .seen
            .iter()
            .filter(|(_, seen)| matches!(seen, Seen::File { .. } | Seen::Whole(PathState::Absent)));
        let names: BTreeSet<_> = used
            .map(|(path, _)| path)
            .filter(is_output)
            .filter_map(|path| path.file_name()?.to_str())
            .collect();
        let is_lacking = |package: &&Package| {
            let lacks = |target: &CargoTarget| {
                let library = format!("lib{}", target.name.replace('-', "_"));
                let is_library = |name: &&str| {
                    name.strip_prefix(&library).is_some_and(|ending| {
                        ending.starts_with('-')
                            || matches!(ending, ".a" | ".rlib" | ".rmeta" | ".so")
                    })
                };
                match target.kind {
                    TargetKind::Binary => {
                        names.contains(&*target.name)
                            && !coverage.has_node(&Artifact::Programs.key(package))
                    }
                    TargetKind::Example => {
                        names.contains(&*target.name)
                            && !coverage.has_node(&Artifact::Examples.key(package))
                    }
                    kind => {
                        kind.is_library()
                            && names.iter().any(is_library)
                            && !coverage.has_node(&Part::Library.key(package))
                    }
                }
            };
            package.name != own && package.targets.iter().any(lacks)
        };
        self.context
            .workspace
            .members()
            .filter(is_lacking)
            .map(|package| LearnedKind::Program(package.name.clone()))
            .collect()
    }

    /// The paths, with folders in the place of those that are many and fill most of one.
    fn grouped(&self, paths: BTreeSet<RepoPath>) -> BTreeSet<RepoPath> {
        let mut counts = BTreeMap::<_, usize>::new();
        let tracked = paths.iter().filter(|path| self.tree.contains(path));
        for folder in tracked.flat_map(|path| path.parent().ancestors()) {
            *counts.entry(folder).or_default() += 1;
        }
        let is_filled = |folder: &RepoPath| {
            counts.get(folder).is_some_and(|&count| {
                count > MOST_SINGLY && 10 * count >= 9 * self.tree.below(folder).len()
            })
        };
        // An ignored file is an input only by its own name.
        let group = |path: RepoPath| {
            let is_ignored =
                !self.tree.contains(&path) && self.context.checkout.join(&*path.to_text()).exists();
            path.ancestors()
                .filter(|folder| !is_ignored && is_filled(folder))
                .last()
                .unwrap_or(path)
        };
        paths.into_iter().map(group).collect()
    }
}

/// The variables that Cargo does not set itself, and whose names are not patterns.
fn variables(names: Vec<String>) -> impl Iterator<Item = String> {
    let is_cargos = |name: &str| is_replaced_for_children(name) || name.starts_with("CARGO_");
    names
        .into_iter()
        .filter(move |name| !name.is_empty() && !name.contains('*') && !is_cargos(name))
}
