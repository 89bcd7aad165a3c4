//! The inputs that belong to no build system: units, tasks, `global_inputs`, the config file and CI files.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use downwind_core::graph::{
    Boundary, CI_CONFIG, DOWNWIND_CONFIG, EdgeKind, GLOBAL_INPUT, Invalidator, PlacedUnit, Rule,
    Snapshot, SnapshotBuilder, Target, UNOWNED_FILE, Unit,
};
use downwind_core::repo::{Entry, FileId, Links, Mode, Tree, inert};
use downwind_schema::path::RepoPath;

use super::ci_files::{CiFiles, may_lead_to_ci_files};
use super::input_set::{InputFinder, InputSet};
use super::tasks::{self, TaskInputs};
use crate::backend::Modelling;
use crate::config::{CONFIG_FILE, Config};
use crate::context::Context;
use crate::failure::Failure;
use crate::options::requested_tasks;
use crate::repository::{Revision, read_links};

/// Those inputs in one revision, with symbolic links followed.
pub(super) struct DeclaredFiles<'a> {
    config: &'a Config,
    tree: Arc<Tree>,
    global_inputs: InputSet,
    /// The files whose change selects every target.
    invalidators: Vec<(&'static Rule, FileId)>,
    /// In the order of the config's units.
    units: Vec<UnitFiles>,
    tasks: Vec<TaskInputs<'a>>,
}

struct UnitFiles {
    paths: InputSet,
    commands: InputSet,
}

/// What a graph is completed for, which decides how much must be read.
#[derive(Clone, Copy)]
enum Need<'a> {
    /// Listing its targets, with no proof about any.
    Listing,
    /// Comparing it with a revision in which these files differ.
    Comparison(&'a BTreeSet<&'a RepoPath>),
    /// Fingerprints.
    Keys,
}

impl<'a> DeclaredFiles<'a> {
    pub(super) fn for_listing(
        context: &Context<'a>,
        revision: &Revision,
        modelling: Modelling,
    ) -> Result<Self, Failure> {
        Self::find(context, revision, Need::Listing, modelling)
    }

    pub(super) fn for_comparison(
        context: &Context<'a>,
        revision: &Revision,
        changed: &BTreeSet<&RepoPath>,
        modelling: Modelling,
    ) -> Result<Self, Failure> {
        Self::find(context, revision, Need::Comparison(changed), modelling)
    }

    pub(super) fn for_keys(
        context: &Context<'a>,
        revision: &Revision,
        modelling: Modelling,
    ) -> Result<Self, Failure> {
        Self::find(context, revision, Need::Keys, modelling)
    }

    fn find(
        context: &Context<'a>,
        revision: &Revision,
        need: Need<'_>,
        modelling: Modelling,
    ) -> Result<Self, Failure> {
        let repository = context.repository()?;
        let config = context.config;
        let tree = &revision.tree;
        let workspace = repository.inside(&context.location.root).unwrap_or_default();
        let usual_config_files = workspace.ancestors().map(|folder| folder.child(CONFIG_FILE));
        let config_files: Vec<RepoPath> = usual_config_files.chain(config.file.clone()).collect();

        let no_links = || Links::new(tree.clone(), b"", BTreeMap::new());
        // A watch shows what a CI file has set up, and what a command reads.
        let is_guessing = modelling == Modelling::Complete;
        let of_ci_files = if is_guessing { need } else { Need::Listing };
        let links = if may_pass_links(config, tree, &config_files, of_ci_files) {
            match read_links(repository, tree) {
                Ok(links) => links,
                // A listing proves nothing, so it can do without links that cannot be read.
                Err(_) if matches!(need, Need::Listing) => no_links(),
                Err(failure) => return Err(failure),
            }
        } else {
            no_links()
        };
        let finder = InputFinder {
            repository,
            revision,
            links: &links,
            location: context.location,
            inert: &config.inert,
            finds_ignored: matches!(need, Need::Keys),
        };
        let ci_files = CiFiles { repository, tree, links: &links, inert: &config.inert };
        let ci_files = match of_ci_files {
            Need::Listing => BTreeSet::new(),
            Need::Comparison(changed) => {
                ci_files.that_run_downwind(&|path| changed.contains(path))?
            }
            Need::Keys => ci_files.that_run_downwind(&|_| true)?,
        };

        let global_inputs = finder.matching(&config.global_inputs);
        let by_rule = [
            (&DOWNWIND_CONFIG, &links.reach(config_files).files),
            (&GLOBAL_INPUT, &global_inputs.files),
            (&CI_CONFIG, &ci_files),
        ];
        let invalidators = by_rule
            .into_iter()
            .flat_map(|(rule, files)| files.iter().map(move |&file| (rule, file)))
            .collect();
        let units = config.units.iter().map(|unit| UnitFiles {
            paths: finder.matching(&unit.paths),
            commands: finder.named_by_commands(unit, modelling),
        });
        let tasks = requested_tasks(context.request, config).map(|unit| TaskInputs {
            unit,
            named: finder.named_by_commands(unit, modelling),
            modelling,
        });
        Ok(Self {
            config,
            tree: tree.clone(),
            units: units.collect(),
            tasks: tasks.collect(),
            global_inputs,
            invalidators,
        })
    }

    /// Whether one of the files that stand for every target differs in the other revision.
    pub(super) fn differs_globally(&self, other: &Self) -> bool {
        let has_change = |one: &Self, another: &Self| {
            let mut entries = one.invalidators.iter().map(|&(_, file)| &one.tree[file]);
            entries.any(|entry| another.tree.get(&entry.path) != Some(entry))
        };
        has_change(self, other) || has_change(other, self)
    }

    /// Adds these inputs to a build system's graph of the same revision, and computes its digests.
    pub(super) fn complete(self, mut graph: SnapshotBuilder) -> Snapshot {
        for (unit, files) in self.config.units.iter().zip(&self.units) {
            self.add_unit(&mut graph, unit, files);
        }
        self.global_inputs.add_externals(&mut graph, None);
        tasks::add(&mut graph, &self.tree, &self.tasks);

        let unowned = self.still_unowned(&graph.unowned_files);
        let unowned = unowned.into_iter().map(|file| (&UNOWNED_FILE, file));
        for (rule, file) in self.invalidators.iter().copied().chain(unowned) {
            let entry = &self.tree[file];
            graph.invalidators.push(Invalidator {
                rule,
                path: entry.path.clone(),
                detail: None,
                digest: entry.digest(),
                boundary: Boundary::All,
            });
        }
        graph.build(self.tree)
    }

    /// A unit's paths are inputs of its targets, and its commands depend on both.
    fn add_unit(&self, graph: &mut SnapshotBuilder, unit: &Arc<Unit>, files: &UnitFiles) {
        let mut add_node = |part: &str, inputs: &InputSet| {
            let (node, _) = graph.node(&format!("{part} of the unit {}", unit.name));
            graph[node].origin = self.config.file.clone().unwrap_or_default();
            graph[node].files.extend(&inputs.files);
            inputs.add_externals(graph, Some(node));
            node
        };
        let paths = add_node("paths", &files.paths);
        let commands = add_node("commands", &files.commands);
        let id = unit.name.commands_target();
        graph[commands].label = Some(id.to_shared());
        graph.link(commands, paths, EdgeKind::Declared);

        let members = graph.targets.iter().filter(|target| unit.targets.matches(&target.id));
        let members: Vec<Target> = members.cloned().collect();
        for member in &members {
            graph.link(member.node, paths, EdgeKind::Declared);
            graph.link(commands, member.node, EdgeKind::Declared);
        }
        graph.units.push(PlacedUnit {
            unit: unit.clone(),
            target: Target { id, node: commands },
            members: members.into_iter().map(|member| member.id).collect(),
        });
    }

    /// Those of the files that the build system knows nothing of which config does not account for either.
    fn still_unowned(&self, unowned: &[FileId]) -> Vec<FileId> {
        let of_units = self.units.iter().flat_map(|unit| [&unit.paths.files, &unit.commands.files]);
        let mut declared: BTreeSet<FileId> = of_units.flatten().copied().collect();
        declared.extend(self.invalidators.iter().map(|&(_, file)| file));
        let is_accounted_for = |file: FileId| {
            let path = &self.tree[file].path;
            declared.contains(&file)
                || inert::is_inert(path)
                || self.config.inert.matches(path)
                || self.config.is_elsewhere(path)
        };
        unowned.iter().copied().filter(|&file| !is_accounted_for(file)).collect()
    }
}

/// Whether a link could be on the way to a declared input. Reading links takes a process, which
/// most selections can do without.
fn may_pass_links(config: &Config, tree: &Tree, config_files: &[RepoPath], need: Need<'_>) -> bool {
    let is_link = |path: RepoPath| tree.get(&path).is_some_and(|entry| entry.mode == Mode::Symlink);
    let reads_ci_files = match need {
        Need::Listing => false,
        Need::Keys => true,
        Need::Comparison(changed) => {
            let is_ci_link =
                |entry: &Entry| entry.mode == Mode::Symlink && may_lead_to_ci_files(entry);
            changed.iter().any(|path| inert::is_ci_file(path))
                || tree.entries().iter().any(is_ci_link)
        }
    };
    reads_ci_files
        || !config.units.is_empty()
        || !config.global_inputs.patterns().is_empty()
        || config_files.iter().flat_map(RepoPath::ancestors).any(is_link)
}
