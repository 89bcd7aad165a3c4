//! Hashes every target of the working tree.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use downwind_core::graph::EdgeKind;
use downwind_core::graph::Snapshot;
use downwind_core::repo::Tree;
use downwind_engine::failure::Failure;
use downwind_engine::repository::{Repository, read_links};
use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;

use super::hash_file::{Edges, HashFile, Hashes, TargetType};
use crate::client::args::BazelArgs;
use crate::client::bazel::Bazel;
use crate::client::events::Events;
use crate::client::invocation::{KEEP_STATE, Targets};
use crate::client::lockfile::LockfileGuard;
use crate::client::messages::analysis_error;
use crate::client::messages::one_line;
use crate::client::preflight::Preflight;
use crate::error::Error;
use crate::graph::invalidators::FileInvalidators;
use crate::graph::invalidators::{self, InvalidatorFinder};
use crate::graph::snapshot_assembler::{NamedModel, SnapshotAssembler};
use crate::label::{self, Label};
use crate::model::assembler::{ModelAssembler, QueryAnswers};
use crate::model::disk::hash_file;
use crate::model::graph::{InvalidatorRole, Model};
use crate::model::graph_query::GraphQuery;
use crate::model::scope::Universe;
use crate::query::layout::{DiskLayout, WorkTree};
use crate::query::repository_names::RepositoryNames;
use crate::query::target::{QueriedTarget, TargetKind};
use crate::query::toolchains::ToolchainRegistrations;
use crate::syntax::rc;

const EVERY_TARGET: &str = "//...:all-targets";
/// How many targets that fail analysis an error names.
const MOST_FAILURES: usize = 8;

/// Lets analysis take any label, and leave out what the platform cannot build.
const ANY_LABEL: [&str; 3] =
    ["--skip_incompatible_explicit_targets", "--build_tag_filters=", "--noexpand_test_suites"];

/// Where the targets are.
pub struct Workspace<'a> {
    /// Its canonical top folder.
    pub folder: &'a Path,
    /// The repository around it. Without one, every source is hashed from disk.
    pub source: Option<&'a dyn Repository>,
    /// The Bazel program.
    pub program: PathBuf,
    /// Bazel's startup options.
    pub startup_options: Vec<String>,
}

/// The options of `generate-hashes` that decide the hashes.
#[derive(Debug, Default)]
pub struct HashRequest {
    /// Flags for each command that knows them.
    pub flags: Vec<String>,
    /// Takes only the branches of this configuration, and leaves out what is incompatible with it.
    pub configuration: Option<Vec<String>>,
    /// With a configuration, a `cquery` for the targets to list.
    pub included: Option<String>,
    /// A `query` for targets to leave out.
    pub excluded: Option<String>,
    /// Files that are part of every hash.
    pub seeds: Vec<PathBuf>,
    /// Attributes that are part of none.
    pub ignored_attributes: Vec<String>,
    /// A target with one of these tags gets a new hash every time.
    pub volatile_tags: Vec<String>,
    /// Lists what loads, even if some packages do not.
    pub keeps_going: bool,
}

/// The hashes of a working tree.
pub struct Generated {
    /// Two hashes for each target.
    pub hashes: HashFile,
    /// The edges among the targets.
    pub edges: Edges,
    /// Why every hash is one that no other run gives.
    pub evidence_lost: Option<Failure>,
}

/// Asks Bazel in the workspace itself.
pub fn generate_hashes(
    workspace: &Workspace<'_>,
    request: &HashRequest,
) -> Result<Generated, Failure> {
    let folder = workspace.folder;
    let source = workspace.source;
    let head = source.map(|source| source.head(None)).transpose()?;
    let tree: Arc<Tree> = head.as_ref().map(|head| head.tree.clone()).unwrap_or_default();
    let root = source.map_or(folder, |source| source.root());
    let below = folder.strip_prefix(root).unwrap_or(Path::new(""));
    let below = RepoPath::new(below.as_os_str().as_encoded_bytes());
    let work_tree = WorkTree {
        root,
        tree: &tree,
        workspace: &below,
        beside: None,
        lender: None,
        hashes_untracked: true,
    };

    let mut bazel = user_call(workspace, request);
    let lockfile = LockfileGuard::new(folder);
    let model = model(&mut bazel, work_tree, request)?;
    drop(lockfile);

    let links = source.map(|source| read_links(source, &tree)).transpose()?.unwrap_or_default();
    let mut finder = InvalidatorFinder {
        repository: source,
        tree: &tree,
        links: &links,
        changed: None,
        found: FileInvalidators::default(),
    };
    finder.add_files_of(&model)?;
    let mut seed = Encoder::new("seed");
    for invalidator in
        finder.found.invalidators.iter().chain(&invalidators::of_graph(&model, None, &below))
    {
        seed.digest(&invalidator.digest);
    }
    let named = model
        .invalidator_files
        .iter()
        .filter(|(role, path)| *role == InvalidatorRole::OptionFile && !tree.contains(path));
    for path in named.map(|(_, path)| work_tree.on_disk(path)).chain(request.seeds.iter().cloned())
    {
        let unreadable = |error| {
            Failure::usage(
                format!("cannot read {}: {error}", path.display()),
                "check the list of seed files",
            )
        };
        seed.digest(&hash_file(&path).map_err(unreadable)?);
    }
    let changed = Some(&Default::default());
    let snapshot = SnapshotAssembler {
        tree: &tree,
        workspace: &below,
        changed,
        changed_rc: None,
        has_all_branches: true,
    }
    .graph(&[NamedModel { name: None, model: &model, needed: None }], Vec::new())
    .build(tree.clone());
    let evidence_lost = model.evidence_lost.clone().or(head.and_then(|head| head.evidence_lost));
    // `cquery --consistent_labels` names the main repository, with two signs under Bzlmod.
    let prefix = match (&request.configuration, model.own_names) {
        (None, _) => "",
        (Some(_), None) => "@",
        (Some(_), Some(_)) => "@@",
    };
    Ok(list(
        &model,
        &snapshot,
        seed.digest(&model.options.digest()).finish(),
        prefix,
        evidence_lost,
    ))
}

fn user_call(workspace: &Workspace<'_>, request: &HashRequest) -> Bazel {
    // Some of the flags are for `query` alone.
    let common = request.flags.iter().map(|flag| rc::as_common(flag));
    let flags = common.chain(request.configuration.iter().flatten().cloned()).collect();
    Bazel {
        program: workspace.program.clone(),
        folder: workspace.folder.to_owned(),
        startup_options: workspace.startup_options.clone(),
        args: BazelArgs { flags, ..BazelArgs::default() },
    }
}

fn model(
    bazel: &mut Bazel,
    work_tree: WorkTree<'_>,
    request: &HashRequest,
) -> Result<Model, Error> {
    let preflight =
        Preflight::run(bazel, &[&KEEP_STATE[..], &["--target_pattern_file="]].concat())?;
    let layout = DiskLayout::new(work_tree, &preflight.options)?;
    let graph_query = GraphQuery::new(bazel, &preflight, &layout, &request.ignored_attributes);
    let querier = &graph_query.querier;
    let configured_only = request.configuration.is_some();
    let loaded = if configured_only {
        querier.loaded_alone(EVERY_TARGET)?
    } else {
        querier.loaded(EVERY_TARGET)?
    };
    // A loading error among the dependencies counts only where a listed target reaches it.
    let errors = match &loaded.errors {
        Some(_) if !configured_only => querier.loaded_alone(EVERY_TARGET)?.errors,
        errors => errors.clone(),
    };
    let evidence_lost = match errors.map(Error::Loading) {
        Some(error) if !request.keeps_going => return Err(error),
        errors => errors.or(graph_query.check_options().err()),
    };
    let excluded = request.excluded.as_ref().map(|query| querier.labels(query, false));
    let excluded = excluded.transpose()?.unwrap_or_default();
    let included = match &request.included {
        Some(query) if configured_only => Some(querier.labels(query, true)?),
        _ => None,
    };
    let is_listed = |target: &&QueriedTarget| {
        Label::parse(&target.label).repository.is_empty()
            && !target.label.starts_with("//external:")
            && target.kind != TargetKind::Group
            && !excluded.contains(&target.label)
            && included.as_ref().is_none_or(|included| included.contains(&target.label))
    };
    let mut listed: Vec<_> = loaded.targets.iter().filter(is_listed).collect();
    listed.sort_by_key(|target| &target.label);

    // Analysis finds the toolchains, which no `query` shows.
    let built = listed.iter().filter(|target| target.kind != TargetKind::SourceFile);
    let built: Vec<_> = built.map(|target| target.label.clone()).collect();
    let flags = [&ANY_LABEL[..], &[Universe::All.flag()]].concat();
    let events = graph_query.analyse(&flags, Targets::Labels(&built))?;
    let analysis = &events.targets;
    if configured_only {
        check_analysis(&events)?;
    }
    let is_incompatible =
        |label: &Arc<str>| analysis.get(label).is_some_and(|target| target.is_incompatible);
    let is_analysed = |label: &&Arc<str>| {
        analysis
            .get(*label)
            .is_some_and(|target| target.unanalysed.is_none() && !target.is_incompatible)
    };
    let analysed: BTreeSet<_> = built.iter().filter(is_analysed).collect();
    let targets = (!analysed.is_empty()).then(|| label::set(analysed.iter().copied()));
    let status_readers = &graph_query.status_readers(targets.as_deref())?;
    let configured =
        targets.map(|targets| querier.configured(&targets)).transpose()?.unwrap_or_default();
    listed.retain(|target| !configured_only || !is_incompatible(&target.label));

    let preflight = &preflight;
    let layout = &layout;
    let names = &RepositoryNames::ask(querier)?;
    let answers = QueryAnswers {
        layout,
        preflight,
        names,
        configured: &configured,
        loaded: &loaded,
        status_readers,
        registrations: &ToolchainRegistrations::ask(querier, &configured)?,
        has_all_branches: !configured_only,
        lists_sources: true,
    };
    let mut assembler = ModelAssembler::new(answers);
    let mut roots = Vec::new();
    for QueriedTarget { label, kind, .. } in listed {
        let mut root = assembler
            .root(label, analysed.contains(label))
            .ok_or_else(|| Error::unlisted(label))?;
        let is_unexplored =
            configured_only && *kind != TargetKind::SourceFile && !analysed.contains(label);
        root.unmodelled = is_unexplored.then(String::new);
        roots.push(root);
    }
    let mut inputs = graph_query.input_classifier();
    let model = assembler.finish(roots, &mut inputs)?;
    let mut model = inputs.complete(model, None);
    let is_volatile =
        |tag: &Arc<str>| request.volatile_tags.iter().any(|volatile| **volatile == **tag);
    let volatile = loaded.targets.iter().filter(|target| target.tags.iter().any(is_volatile));
    let volatile: BTreeSet<_> = volatile.map(|target| &target.label).collect();
    for vertex in model.vertices.iter_mut().filter(|vertex| volatile.contains(&vertex.label)) {
        vertex.unmodelled = Some(String::new());
    }
    Ok(Model { evidence_lost: evidence_lost.map(Failure::from).or(model.evidence_lost), ..model })
}

/// It is an error if a target has failed analysis, as it is for `cquery`.
fn check_analysis(events: &Events) -> Result<(), Error> {
    let failure =
        |(label, target)| Some(format!("{label}: {}", one_line(analysis_error(target, events)?)));
    let failures: Vec<String> =
        events.targets.iter().filter_map(failure).take(MOST_FAILURES).collect();
    if failures.is_empty() { Ok(()) } else { Err(Error::Analysis(failures.join("\n"))) }
}

/// `prefix` goes before each label of the main repository.
fn list(
    model: &Model,
    snapshot: &Snapshot,
    seed: Digest,
    prefix: &str,
    evidence_lost: Option<Failure>,
) -> Generated {
    let unrepeatable = Digest::of("this run", uuid::Uuid::now_v7());
    let mut hashes = HashFile::default();
    let mut edges = Edges::new();
    let spelt = |label: &str| {
        if label.starts_with("//") { format!("{prefix}{label}") } else { label.to_owned() }
    };
    for (root, target) in model.roots.iter().zip(snapshot.targets()) {
        let vertex = |&index: &u32| &model.vertices[index as usize];
        let own_vertices = || root.vertices.iter().map(vertex);
        let vertices = || {
            own_vertices()
                .chain(own_vertices().flat_map(|own| own.other_branches.iter().map(vertex)))
        };
        let kind = match vertices().next().map(|vertex| vertex.kind) {
            Some(TargetKind::SourceFile) => TargetType::SourceFile,
            Some(TargetKind::GeneratedFile) => TargetType::GeneratedFile,
            _ => TargetType::Rule,
        };
        let hash = |mut parts: Vec<Digest>, is_unmodelled: bool| {
            let is_unprovable = is_unmodelled || evidence_lost.is_some();
            parts.sort_unstable();
            parts.push(seed);
            if is_unprovable {
                parts.push(unrepeatable);
            }
            parts.iter().fold(&mut Encoder::new("target hash"), Encoder::digest).finish()
        };
        let parts = snapshot.reachable_by([target.node], |kind| {
            matches!(kind, EdgeKind::Part | EdgeKind::OtherBranch)
        });
        let own = parts[1..].iter().map(|&part| snapshot.own_digest(part));
        let whole =
            hash(vec![snapshot.digest(target.node)], snapshot.unmodelled(target.node).is_some());
        let is_itself_unmodelled = snapshot.nodes()[target.node].unmodelled.is_some()
            || vertices().any(|vertex| vertex.unmodelled.is_some());
        let direct = hash(own.collect(), is_itself_unmodelled);
        hashes.0.insert(spelt(&root.label), Hashes::new(kind, whole, direct));
        let deps = vertices()
            .flat_map(|vertex| &vertex.deps)
            .map(|&index| &*model.vertices[index as usize].label);
        edges.insert(
            spelt(&root.label),
            deps.collect::<BTreeSet<_>>().into_iter().map(spelt).collect(),
        );
    }
    Generated { hashes, edges, evidence_lost }
}
