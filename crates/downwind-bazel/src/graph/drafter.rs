//! Lays models over a tree, which gives their sources digests, and so makes a snapshot.

use std::sync::Arc;

use downwind_core::{
    Digest, Draft, Encoder, External, Fact, Link, NodeId, PlacedUnit, Reached, RepoPath, Snapshot,
    Target, Tree, Watch, registry,
};
use foldhash::HashSet;

use super::declared::Declared;
use super::model::{FORMAT, Model, Role, Root, Vertex};
use super::premises::Premise;
use super::settings::GraphSettings;
use super::watches;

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
    pub(super) settings: &'a GraphSettings,
    pub(super) declared: &'a Declared,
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
    pub(super) fn snapshot(&self, models: &[Named<'_>], watches: Vec<Watch>) -> Snapshot {
        let mut draft = Draft::default();
        (draft.watches, draft.facts_suffice) = (watches, true);
        let mut identity = Encoder::new("bazel snapshot");
        identity.number(FORMAT.into()).number(registry::VERSION.into());
        for &named in models {
            identity.list(named.name.map(|name| &**name).as_slice()).digest(&named.model.identity);
            self.add_model(&mut draft, named);
        }
        self.add_units(&mut draft);
        add_externals(&mut draft, None, &self.declared.global_inputs);
        draft.notes.dedup();
        draft.seal(identity.finish(), self.tree.clone())
    }

    fn add_model(&self, draft: &mut Draft, Named { name, model, needed }: Named<'_>) {
        let module = self.workspace.child("MODULE.bazel");
        draft.watches.extend(watches::of_graph(model, name.map(|name| &**name), &module));
        let layer = Layer {
            name: name.map_or("", |name| name),
            origin_elsewhere: self.changed_input_of_repositories(model).unwrap_or(module),
            changed_starlark: (self.changed_reads(model))
                .find(|path| path.as_bytes().ends_with(b".bzl"))
                .cloned(),
            code: "the code of its rule".into(),
            outside: "an input from another repository".into(),
        };
        let nodes = Vec::from_iter(model.vertices.iter().enumerate().map(|(at, vertex)| {
            needed.is_none_or(|needed| needed[at]).then(|| self.add_vertex(draft, &layer, vertex))
        }));
        let laid_out =
            |vertices: &[u32]| Vec::from_iter(vertices.iter().filter_map(|&at| nodes[at as usize]));
        for (vertex, node) in model.vertices.iter().zip(&nodes) {
            let Some(node) = *node else { continue };
            laid_out(&vertex.deps)
                .into_iter()
                .for_each(|dep| draft.link(node, dep, Link::Dependency));
        }
        for root in &model.roots {
            let node = add_target(draft, name, &root.label);
            for part in laid_out(&root.vertices) {
                draft[node].origin = draft[part].origin.clone();
                draft.link(node, part, Link::Part);
            }
            draft[node].gap =
                model.doubt.as_ref().map(|doubt| doubt.cause.clone()).or(self.gap_of(root));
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

    fn add_vertex(&self, draft: &mut Draft, layer: &Layer<'_>, vertex: &Vertex) -> NodeId {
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
        (node.label, node.origin, node.gap) =
            (Some(vertex.label.clone()), origin.clone(), vertex.gap.clone());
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
        root.gap.clone().or(tag.map(|tag| format!("{} is tagged `{tag}`", root.label)))
    }

    /// The likeliest cause of a change in another repository. BUILD files come last.
    fn changed_input_of_repositories(&self, model: &Model) -> Option<RepoPath> {
        self.changed_reads(model).min_by_key(|path| path.file_name().starts_with(b"BUILD")).cloned()
    }

    fn changed_reads<'m>(&self, model: &'m Model) -> impl Iterator<Item = &'m RepoPath> {
        model.reads.iter().flatten().filter(|path| self.changed.is_some_and(|it| it.contains(path)))
    }

    /// A unit's paths are inputs of its tests, and its commands depend on both.
    fn add_units(&self, draft: &mut Draft) {
        for (unit, files) in self.settings.units.iter().zip(&self.declared.units) {
            let [paths, commands] = ["paths", "commands"].map(|part| {
                let (node, _) = draft.node(&format!("{part} of the unit {}", unit.name));
                draft[node].origin = self.settings.config_file.clone().unwrap_or_default();
                node
            });
            draft[paths].files = files.paths.files.iter().copied().collect();
            draft[commands].label = Some(unit.target_id());
            draft[commands].files = files.commands.files.iter().copied().collect();
            draft.externals.extend(unit.command_variables().map(|it| (Some(commands), it)));
            add_externals(draft, Some(paths), &files.paths);
            add_externals(draft, Some(commands), &files.commands);
            draft.link(commands, paths, Link::Declared);
            let members = draft.targets.iter().filter(|target| unit.targets.matches(&target.id));
            let (members, nodes): (_, Vec<_>) = members.map(|it| (it.id.clone(), it.node)).unzip();
            for member in nodes {
                draft.link(member, paths, Link::Declared);
                draft.link(commands, member, Link::Declared);
            }
            let target = Target { id: unit.target_id(), node: commands };
            draft.units.push(PlacedUnit { unit: unit.clone(), target, members });
        }
    }
}

/// Adds the part of some declared inputs that git does not have.
fn add_externals(draft: &mut Draft, node: Option<NodeId>, reached: &Reached) {
    for path in &reached.untracked {
        add_untracked(draft, node, path);
    }
    for pattern in &reached.unmatched {
        draft.notes.push(format!("`{pattern}` in config matches no file"));
        draft.externals.push((node, External::NoMatch(pattern.clone())));
    }
}

/// The node that stands for a target in one configuration.
fn add_target(draft: &mut Draft, configuration: Option<&Arc<str>>, label: &Arc<str>) -> NodeId {
    let (target, is_new) = draft.node(label);
    draft[target].label = Some(label.clone());
    draft.targets.extend(is_new.then(|| Target { id: label.clone(), node: target }));
    let Some(name) = configuration else { return target };
    let (node, _) = draft.node(&format!("{label} for {name}"));
    draft[node].label = Some(label.clone());
    draft.link(target, node, Link::Configuration(name.clone()));
    node
}

fn add_untracked(draft: &mut Draft, node: Option<NodeId>, path: &RepoPath) {
    draft.unversioned.push(path.clone());
    draft.externals.push((node, External::File(path.clone())));
}
