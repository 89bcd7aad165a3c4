//! Hashes every target of the working tree.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use downwind_core::graph::Snapshot;
use downwind_core::repo::Tree;
use downwind_engine::failure::Failure;
use downwind_engine::repository::{Repository, read_links};
use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;

use super::hash_file::Hashes;
use super::{Edges, HashFile, TargetType};
use crate::call::Targets;
use crate::error::Error;
use crate::graph::assemble::{Assembler, Evidence};
use crate::graph::drafter::{Drafter, Named};
use crate::graph::inquiry::{Inquiry, KEEP_STATE, unlisted};
use crate::graph::invalidators::{self, InvalidatorFinder};
use crate::graph::label::{self, Label};
use crate::graph::model::{Kind, Model, Role};
use crate::graph::names::Names;
use crate::graph::place::{Place, Site};
use crate::graph::query::Described;
use crate::graph::settings::Universe;
use crate::graph::sources::hash_file;
use crate::graph::surroundings::Surroundings;
use crate::graph::syntax::rc;
use crate::graph::toolchains::Registrations;
use crate::lockfile::LockfileGuard;
use crate::survey::Survey;
use crate::{Bazel, BazelArgs};

const EVERY_TARGET: &str = "//...:all-targets";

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
    /// The hashes.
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
    let site = Site { root, tree: &tree, workspace: &below, beside: None, hashes_untracked: true };

    let private = downwind_os::ScratchFolder::new().map_err(Error::from)?;
    let mut bazel = call(workspace, request, &private.path().join("options.rc"))?;
    let lockfile = LockfileGuard::new(folder);
    let model = model(&mut bazel, site, request)?;
    drop(lockfile);

    let links = source.map(|source| read_links(source, &tree)).transpose()?.unwrap_or_default();
    let mut watcher = InvalidatorFinder {
        source,
        tree: &tree,
        links: &links,
        changed: None,
        invalidators: Vec::new(),
    };
    watcher.add_files_of(&model)?;
    let mut seed = Encoder::new("seed");
    for watch in watcher.invalidators.iter().chain(&invalidators::of_graph(&model, None, &below)) {
        seed.digest(&watch.digest);
    }
    let named = model
        .watched
        .iter()
        .filter(|(role, path)| *role == Role::OptionFile && !tree.contains(path));
    for path in named.map(|(_, path)| site.on_disk(path)).chain(request.seeds.iter().cloned()) {
        let unreadable = |error| {
            Failure::usage(
                format!("cannot read {}: {error}", path.display()),
                "check the list of seed files",
            )
        };
        seed.digest(&hash_file(&path).map_err(unreadable)?);
    }
    let changed = Some(&Default::default());
    let snapshot = Drafter { tree: &tree, workspace: &below, changed }
        .graph(&[Named { name: None, model: &model, needed: None }], Vec::new())
        .build(tree.clone());
    let evidence_lost = model.evidence_lost.clone().or(head.and_then(|head| head.evidence_lost));
    Ok(list(&model, &snapshot, seed.digest(&model.identity).finish(), evidence_lost))
}

/// The flags go in `rc`, since only there does a command pass over those of other commands.
fn call(workspace: &Workspace<'_>, request: &HashRequest, rc: &Path) -> Result<Bazel, Error> {
    let mut startup_options = workspace.startup_options.clone();
    let mut flags = request.configuration.clone().unwrap_or_default();
    if startup_options.iter().any(|it| it == "--ignore_all_rc_files" || it == "--bazelrc=/dev/null")
    {
        flags.splice(..0, request.flags.iter().cloned());
    } else if !request.flags.is_empty() {
        let words: Vec<_> = request.flags.iter().map(|flag| rc::quoted(flag)).collect();
        std::fs::write(rc, format!("common {}\n", words.join(" ")))?;
        startup_options.push(format!("--bazelrc={}", rc.display()));
    }
    let program = workspace.program.clone();
    let folder = workspace.folder.to_owned();
    Ok(Bazel {
        program,
        folder,
        startup_options,
        args: BazelArgs { flags, ..BazelArgs::default() },
    })
}

fn model(bazel: &mut Bazel, site: Site<'_>, request: &HashRequest) -> Result<Model, Error> {
    let survey = Survey::take(bazel, &[&KEEP_STATE[..], &["--target_pattern_file="]].concat())?;
    let place = Place::new(site, &survey.options)?;
    let inquiry = Inquiry::new(bazel, &survey, &place, &request.ignored_attributes);
    let querier = &inquiry.querier;
    let configured_only = request.configuration.is_some();
    let loaded = match configured_only {
        true => querier.loaded_alone(EVERY_TARGET)?,
        false => querier.loaded(EVERY_TARGET)?,
    };
    // Trouble among the dependencies counts only where a listed target reaches it.
    let trouble = match &loaded.trouble {
        Some(_) if !configured_only => querier.loaded_alone(EVERY_TARGET)?.trouble,
        trouble => trouble.clone(),
    };
    let evidence_lost = match trouble.map(Error::Loading) {
        Some(error) if !request.keeps_going => return Err(error),
        trouble => trouble.or(inquiry.check_options().err()),
    };
    let excluded = request.excluded.as_ref().map(|query| querier.labels(query, false));
    let excluded = excluded.transpose()?.unwrap_or_default();
    let included = request.included.as_ref().filter(|_| configured_only);
    let included = included.map(|query| querier.labels(query, true)).transpose()?;
    let is_listed = |target: &&Described| {
        Label::parse(&target.label).repository.is_empty()
            && !target.label.starts_with("//external:")
            && target.kind != Kind::Group
            && !excluded.contains(&target.label)
            && included.as_ref().is_none_or(|included| included.contains(&target.label))
    };
    let mut listed: Vec<_> = loaded.targets.iter().filter(is_listed).collect();
    listed.sort_by_key(|target| &target.label);

    // Analysis finds the toolchains, which no `query` shows.
    let built = listed.iter().filter(|target| target.kind != Kind::SourceFile);
    let built: Vec<_> = built.map(|target| target.label.clone()).collect();
    let flags = [&ANY_LABEL[..], &[Universe::All.flag()]].concat();
    let analysis = inquiry.analyse(&flags, Targets::Labels(&built))?.targets;
    let is_incompatible =
        |label: &Arc<str>| analysis.get(label).is_some_and(|it| it.is_incompatible);
    let is_analysed = |label: &&Arc<str>| {
        analysis.get(*label).is_some_and(|it| it.unanalysed.is_none() && !it.is_incompatible)
    };
    let analysed: BTreeSet<_> = built.iter().filter(is_analysed).collect();
    let targets = (!analysed.is_empty()).then(|| label::set(analysed.iter().copied()));
    let status_readers = &inquiry.status_readers(targets.as_deref())?;
    let configured = targets.map(|it| querier.configured(&it)).transpose()?.unwrap_or_default();
    listed.retain(|target| !configured_only || !is_incompatible(&target.label));

    let survey = &survey;
    let place = &place;
    let names = &Names::ask(querier)?;
    let evidence = Evidence {
        place,
        survey,
        names,
        configured: &configured,
        loaded: &loaded,
        status_readers,
        registrations: &Registrations::ask(querier, &configured)?,
        has_all_branches: !configured_only,
        lists_sources: true,
    };
    let mut assembler = Assembler::new(evidence);
    let mut roots = Vec::new();
    for Described { label, kind, .. } in listed {
        let mut root =
            assembler.root(label, analysed.contains(label)).ok_or_else(|| unlisted(label))?;
        let is_unexplored =
            configured_only && *kind != Kind::SourceFile && !analysed.contains(label);
        root.unmodelled = is_unexplored.then(String::new);
        roots.push(root);
    }
    let mut surroundings = Surroundings::new(&inquiry);
    let model = assembler.finish(roots, &mut surroundings)?;
    let mut model = surroundings.complete(model, None);
    let is_volatile = |tag: &Arc<str>| request.volatile_tags.iter().any(|it| **it == **tag);
    let volatile = loaded.targets.iter().filter(|target| target.tags.iter().any(is_volatile));
    let volatile: BTreeSet<_> = volatile.map(|target| &target.label).collect();
    for vertex in model.vertices.iter_mut().filter(|vertex| volatile.contains(&vertex.label)) {
        vertex.unmodelled = Some(String::new());
    }
    Ok(Model { evidence_lost: evidence_lost.map(Failure::from).or(model.evidence_lost), ..model })
}

fn list(
    model: &Model,
    snapshot: &Snapshot,
    seed: Digest,
    evidence_lost: Option<Failure>,
) -> Generated {
    let unrepeatable = Digest::of("this run", uuid::Uuid::now_v7());
    let mut hashes = HashFile::default();
    let mut edges = Edges::new();
    for (root, target) in model.roots.iter().zip(snapshot.targets()) {
        let vertices = || root.vertices.iter().map(|&at| &model.vertices[at as usize]);
        let kind = match vertices().next().map(|vertex| vertex.kind) {
            Some(Kind::SourceFile) => TargetType::SourceFile,
            Some(Kind::GeneratedFile) => TargetType::GeneratedFile,
            _ => TargetType::Rule,
        };
        let hash = |mut parts: Vec<Digest>, has_gap: bool| {
            let is_unprovable = has_gap || evidence_lost.is_some();
            parts.sort_unstable();
            parts.extend([seed].into_iter().chain(is_unprovable.then_some(unrepeatable)));
            parts.iter().fold(&mut Encoder::new("target hash"), Encoder::digest).finish()
        };
        let own =
            snapshot.nodes()[target.node].edges.iter().map(|edge| snapshot.own_digest(edge.to));
        let whole =
            hash(vec![snapshot.digest(target.node)], snapshot.unmodelled(target.node).is_some());
        let has_own_gap = snapshot.nodes()[target.node].unmodelled.is_some()
            || vertices().any(|it| it.unmodelled.is_some());
        let direct = hash(own.collect(), has_own_gap);
        hashes.0.insert(root.label.to_string(), Hashes::new(kind, whole, direct));
        let deps = vertices()
            .flat_map(|vertex| &vertex.deps)
            .map(|&at| &*model.vertices[at as usize].label);
        edges.insert(
            root.label.to_string(),
            deps.into_iter().collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect(),
        );
    }
    Generated { hashes, edges, evidence_lost }
}
