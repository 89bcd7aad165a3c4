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
use super::model::{FORMAT, Model, Role, Root, Vertex};
use super::premises::Premise;

/// Bazel reruns a test with this tag every time.
const ALWAYS_RUN: &str = "external";
/// The result of a test with this tag is not to be shared.
const NEVER_SHARED: &str = "no-cache";

/// The model of one configuration.
#[derive(Clone, Copy)]
pub(super) struct Named<'a> {
    /// The configuration's, if it is a declared one.
    pub(super) name: Option<&'a Arc<str>>,
    pub(super) model: &'a Model,
    /// Which vertices to lay out, where the others are known to be the same on both sides.
    pub(super) needed: Option<&'a [bool]>,
}

pub(super) struct Drafter<'a> {
    pub(super) tree: &'a Arc<Tree>,
    pub(super) workspace: &'a RepoPath,
    /// For a comparison, the files that differ. They only decide which file a change is blamed on.
    pub(super) changed: Option<&'a HashSet<&'a RepoPath>>,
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

impl Drafter<'_> {
    pub(super) fn graph(
        &self,
        models: &[Named<'_>],
        invalidators: Vec<Invalidator>,
    ) -> SnapshotBuilder {
        let mut draft = SnapshotBuilder::default();
        (draft.invalidators, draft.facts_suffice) = (invalidators, true);
        let mut identity = Encoder::new("bazel snapshot");
        identity.number(FORMAT.into()).number(RULES_VERSION.into());
        for &named in models {
            identity.list(named.name.map(|name| &**name).as_slice()).digest(&named.model.identity);
            self.add_model(&mut draft, named);
        }
        draft.notes.dedup();
        draft.identity = identity.finish();
        draft
    }

    fn add_model(&self, draft: &mut SnapshotBuilder, Named { name, model, needed }: Named<'_>) {
        let module = self.workspace.child("MODULE.bazel");
        draft.invalidators.extend(invalidators::of_graph(model, name.map(|name| &**name), &module));
        let layer = Layer {
            name: name.map_or("", |name| name),
            origin_elsewhere: self.changed_input_of_repositories(model).unwrap_or(module),
            changed_starlark: (self.changed_reads(model))
                .find(|path| path.as_bytes().ends_with(b".bzl"))
                .cloned(),
            code: "the code of its rule".into(),
            outside: "an input from another repository".into(),
        };
        let nodes: Vec<_> = model
            .vertices
            .iter()
            .enumerate()
            .map(|(at, vertex)| {
                needed
                    .is_none_or(|needed| needed[at])
                    .then(|| self.add_vertex(draft, &layer, vertex))
            })
            .collect();
        let laid_out = |vertices: &[u32]| {
            vertices.iter().filter_map(|&at| nodes[at as usize]).collect::<Vec<_>>()
        };
        for (vertex, node) in model.vertices.iter().zip(&nodes) {
            let Some(node) = *node else { continue };
            laid_out(&vertex.deps)
                .into_iter()
                .for_each(|dep| draft.link(node, dep, EdgeKind::Dependency));
        }
        for root in &model.roots {
            let node = add_target(draft, name, &root.label);
            for part in laid_out(&root.vertices) {
                draft[node].origin = draft[part].origin.clone();
                draft.link(node, part, EdgeKind::Part);
            }
            draft[node].unmodelled = model
                .evidence_lost
                .as_ref()
                .map(|evidence_lost| evidence_lost.cause.clone())
                .or(self.gap_of(root));
        }
        draft
            .externals
            .extend(model.variables.iter().map(|name| (None, External::Variable(name.clone()))));
        for (_, path) in model.watched.iter().filter(|(role, _)| *role == Role::OptionFile) {
            if model.premises.iter().any(|it| matches!(it, Premise::InCheckout(own) if own == path))
            {
                add_untracked(draft, None, path);
            }
        }
        if self.changed.is_some() && !model.kept_outside.is_empty() {
            let names = model.kept_outside.join(", ");
            draft.notes.push(format!(
                "`unchanged` does not cover local repositories outside the checkout: {names}"
            ));
        }
    }

    fn add_vertex(
        &self,
        draft: &mut SnapshotBuilder,
        layer: &Layer<'_>,
        vertex: &Vertex,
    ) -> NodeId {
        let (id, _) = draft.node(&[layer.name, &vertex.label, &vertex.configuration].join(" "));
        let is_changed = |path: &&RepoPath| self.changed.is_some_and(|it| it.contains(path));
        let unchanged =
            vertex.defined_in.first().map(|it| layer.changed_starlark.as_ref().unwrap_or(it));
        let origin = vertex.defined_in.iter().find(is_changed).or(unchanged);
        let origin = origin.unwrap_or(&layer.origin_elsewhere);
        let fact = |name: &Arc<str>, path: &RepoPath, digest: Digest| Fact {
            name: name.clone(),
            path: path.clone(),
            digest,
        };
        let node = &mut draft[id];
        (node.label, node.origin, node.unmodelled) =
            (Some(vertex.label.clone()), origin.clone(), vertex.unmodelled.clone());
        node.facts.push(fact(&vertex.label, origin, vertex.definition));
        if let Some((digest, file)) = &vertex.implementation {
            node.facts.push(fact(
                &layer.code,
                file.as_ref().unwrap_or(&layer.origin_elsewhere),
                *digest,
            ));
        }
        node.facts.extend(
            vertex.sources.outside.map(|it| fact(&layer.outside, &layer.origin_elsewhere, it)),
        );
        for path in &vertex.sources.tracked {
            match self.tree.find(path).filter(|&file| self.tree[file].is_file()) {
                Some(file) => node.files.push(file),
                None => node.files.extend(self.tree.at_or_below(path)),
            }
        }
        vertex.sources.untracked.iter().for_each(|path| add_untracked(draft, Some(id), path));
        let variables = vertex.variables.iter().cloned().map(External::Variable);
        draft.externals.extend(variables.map(|variable| (Some(id), variable)));
        id
    }

    fn gap_of(&self, root: &Root) -> Option<String> {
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
        model.reads.iter().flatten().filter(|path| self.changed.is_some_and(|it| it.contains(path)))
    }
}

/// The node that stands for a target in one configuration.
fn add_target(
    draft: &mut SnapshotBuilder,
    configuration: Option<&Arc<str>>,
    label: &Arc<str>,
) -> NodeId {
    let (target, is_new) = draft.node(label);
    draft[target].label = Some(label.clone());
    draft.targets.extend(is_new.then(|| Target { id: label.clone().into(), node: target }));
    let Some(name) = configuration else { return target };
    let (node, _) = draft.node(&format!("{label} for {name}"));
    draft[node].label = Some(label.clone());
    draft.link(target, node, EdgeKind::Configuration(name.clone()));
    node
}

fn add_untracked(draft: &mut SnapshotBuilder, node: Option<NodeId>, path: &RepoPath) {
    draft.unversioned.push(path.clone());
    draft.externals.push((node, External::File(path.clone())));
}
