//! Lays models over a tree, which gives their sources digests, and so makes a snapshot.

use std::sync::Arc;

use downwind_core::graph::{
    EdgeKind, External, Fact, Invalidator, NodeId, RULES_VERSION, SnapshotBuilder, Target,
};
use downwind_core::repo::Tree;
use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;
use foldhash::HashSet;

use super::invalidators;
use crate::model::graph::{FORMAT, InvalidatorRole, Model, Root, Vertex};
use crate::model::preconditions::Precondition;

/// Bazel reruns a test with this tag every time.
const ALWAYS_RUN: &str = "external";
/// The result of a test with this tag is not to be shared.
const NEVER_SHARED: &str = "no-cache";

/// The model of one configuration.
#[derive(Clone, Copy)]
pub(crate) struct NamedModel<'a> {
    /// The name of the configuration, if it is a declared one.
    pub(crate) name: Option<&'a Arc<str>>,
    pub(crate) model: &'a Model,
    /// Which vertices to lay out, where the others are known to be the same on both sides.
    pub(crate) needed: Option<&'a [bool]>,
}

pub(crate) struct SnapshotAssembler<'a> {
    pub(crate) tree: &'a Arc<Tree>,
    pub(crate) workspace: &'a RepoPath,
    /// For a comparison, the files that differ. They only decide which file a change is blamed on.
    pub(crate) changed: Option<&'a HashSet<&'a RepoPath>>,
    /// An rc file among them, which is blamed where a target's configuration differs.
    pub(crate) changed_rc: Option<&'a RepoPath>,
    /// Whether the branches that are not taken count, as far as a model has them.
    pub(crate) has_all_branches: bool,
}

/// What the vertices of one model share.
struct Layer<'a> {
    name: &'a str,
    /// What is blamed for a change in another repository.
    origin_elsewhere: RepoPath,
    /// What is blamed where the files that define a target are the same. They may load a constant.
    changed_starlark: Option<RepoPath>,
    code: Arc<str>,
    outside: Arc<str>,
}

impl SnapshotAssembler<'_> {
    pub(crate) fn graph(
        &self,
        models: &[NamedModel<'_>],
        invalidators: Vec<Invalidator>,
    ) -> SnapshotBuilder {
        let mut builder = SnapshotBuilder::default();
        builder.invalidators = invalidators;
        builder.facts_suffice = true;
        let mut identity = Encoder::new("bazel snapshot");
        identity.number(FORMAT.into()).number(RULES_VERSION.into());
        for &named in models {
            identity
                .list(named.name.map(|name| &**name).as_slice())
                .digest(&named.model.options.digest());
            self.add_model(&mut builder, named);
        }
        builder.notes.dedup();
        builder.identity = identity.finish();
        builder
    }

    fn add_model(
        &self,
        builder: &mut SnapshotBuilder,
        NamedModel { name, model, needed }: NamedModel<'_>,
    ) {
        let module = self.workspace.child("MODULE.bazel");
        builder.invalidators.extend(invalidators::of_graph(
            model,
            name.map(|name| &**name),
            &module,
        ));
        let layer = Layer {
            name: name.map_or("", |name| name),
            origin_elsewhere: self.changed_input_of_repositories(model).unwrap_or(module),
            changed_starlark: self
                .changed_reads(model)
                .find(|path| path.as_bytes().ends_with(b".bzl"))
                .cloned(),
            code: "the code of its rule".into(),
            outside: "an input from another repository".into(),
        };
        let mut nodes = vec![None; model.vertices.len()];
        for (index, vertex) in model.vertices.iter().enumerate() {
            if needed.is_none_or(|needed| needed[index]) {
                nodes[index] = Some(self.add_vertex(builder, &layer, vertex));
            }
        }
        let laid_out = |vertices: &[u32]| {
            vertices.iter().filter_map(|&index| nodes[index as usize]).collect::<Vec<_>>()
        };
        for (vertex, node) in model.vertices.iter().zip(&nodes) {
            let Some(node) = *node else { continue };
            for dep in laid_out(&vertex.deps) {
                builder.link(node, dep, EdgeKind::Dependency);
            }
            if self.has_all_branches {
                for branches in laid_out(vertex.other_branches.as_slice()) {
                    builder.link(node, branches, EdgeKind::OtherBranch);
                }
            }
        }
        for root in &model.roots {
            let node = add_target(builder, name, &root.label);
            for part in laid_out(&root.vertices) {
                builder[node].origin = builder[part].origin.clone();
                builder.link(node, part, EdgeKind::Part);
            }
            builder[node]
                .facts
                .extend(self.changed_rc.map(|rc_file| configuration_fact(model, root, rc_file)));
            builder[node].unmodelled = model
                .evidence_lost
                .as_ref()
                .map(|evidence_lost| evidence_lost.cause.clone())
                .or(self.unmodelled_reason(root));
        }
        builder
            .externals
            .extend(model.variables.iter().map(|name| (None, External::Variable(name.clone()))));
        for (_, path) in
            model.invalidator_files.iter().filter(|(role, _)| *role == InvalidatorRole::OptionFile)
        {
            if model.preconditions.iter().any(
                |precondition| matches!(precondition, Precondition::InCheckout(own) if own == path),
            ) {
                add_untracked(builder, None, path);
            }
        }
        if self.changed.is_some() && !model.kept_outside.is_empty() {
            let names = model.kept_outside.join(", ");
            builder.notes.push(format!(
                "the comparison with the base does not cover local repositories outside the checkout: {names}"
            ));
        }
    }

    fn add_vertex(
        &self,
        builder: &mut SnapshotBuilder,
        layer: &Layer<'_>,
        vertex: &Vertex,
    ) -> NodeId {
        let (id, _) = builder.node(&[layer.name, &vertex.label, &vertex.configuration].join(" "));
        let is_changed =
            |path: &&RepoPath| self.changed.is_some_and(|changed| changed.contains(path));
        let unchanged =
            vertex.defined_in.first().map(|file| layer.changed_starlark.as_ref().unwrap_or(file));
        let origin = vertex.defined_in.iter().find(is_changed).or(unchanged);
        let origin = origin.unwrap_or(&layer.origin_elsewhere);
        let fact = |name: &Arc<str>, path: &RepoPath, digest: Digest| Fact {
            name: name.clone(),
            path: path.clone(),
            digest,
        };
        let node = &mut builder[id];
        node.label = Some(vertex.label.clone());
        node.origin = origin.clone();
        node.unmodelled = vertex.unmodelled.clone();
        node.facts.push(fact(&vertex.label, origin, vertex.definition));
        if let Some((digest, file)) = &vertex.implementation {
            node.facts.push(fact(
                &layer.code,
                file.as_ref().unwrap_or(&layer.origin_elsewhere),
                *digest,
            ));
        }
        node.facts.extend(
            vertex
                .sources
                .outside
                .map(|digest| fact(&layer.outside, &layer.origin_elsewhere, digest)),
        );
        for path in &vertex.sources.tracked {
            match self.tree.find(path).filter(|&file| self.tree[file].is_file()) {
                Some(file) => node.files.push(file),
                None => node.files.extend(self.tree.at_or_below(path)),
            }
        }
        for path in &vertex.sources.untracked {
            add_untracked(builder, Some(id), path);
        }
        let variables = vertex.variables.iter().cloned().map(External::Variable);
        builder.externals.extend(variables.map(|variable| (Some(id), variable)));
        id
    }

    /// Why no proof can cover a target, apart from what it depends on.
    fn unmodelled_reason(&self, root: &Root) -> Option<String> {
        let is_for_fingerprints = self.changed.is_none();
        let bars = |tag: &str| tag == ALWAYS_RUN || tag == NEVER_SHARED && is_for_fingerprints;
        let tag = root.tags.iter().find(|tag| bars(tag) && root.is_test());
        root.unmodelled.clone().or(tag.map(|tag| format!("{} is tagged `{tag}`", root.label)))
    }

    /// The likeliest cause of a change in another repository. BUILD files come last.
    fn changed_input_of_repositories(&self, model: &Model) -> Option<RepoPath> {
        self.changed_reads(model).min_by_key(|path| path.file_name().starts_with(b"BUILD")).cloned()
    }

    fn changed_reads<'m>(&self, model: &'m Model) -> impl Iterator<Item = &'m RepoPath> {
        model
            .reads
            .iter()
            .flatten()
            .filter(|path| self.changed.is_some_and(|changed| changed.contains(path)))
    }
}

/// It only says why the root's vertices have other names.
fn configuration_fact(model: &Model, root: &Root, rc_file: &RepoPath) -> Fact {
    let mut checksums: Vec<&str> =
        root.vertices.iter().map(|&index| &*model.vertices[index as usize].configuration).collect();
    checksums.sort_unstable();
    Fact {
        name: "its configuration".into(),
        path: rc_file.clone(),
        digest: Encoder::new("configurations").list(&checksums).finish(),
    }
}

/// The node that stands for a target in one configuration.
fn add_target(
    builder: &mut SnapshotBuilder,
    configuration: Option<&Arc<str>>,
    label: &Arc<str>,
) -> NodeId {
    let (target, is_new) = builder.node(label);
    builder[target].label = Some(label.clone());
    if is_new {
        builder.targets.push(Target { id: label.clone().into(), node: target });
    }
    let Some(name) = configuration else { return target };
    let (node, _) = builder.node(&format!("{label} for {name}"));
    builder[node].label = Some(label.clone());
    builder.link(target, node, EdgeKind::Configuration(name.clone()));
    node
}

fn add_untracked(builder: &mut SnapshotBuilder, node: Option<NodeId>, path: &RepoPath) {
    builder.unversioned.push(path.clone());
    builder.externals.push((node, External::File(path.clone())));
}
