//! Joins the answers of `cquery` and `query` into the vertices of a model.
//!
//! Source files are folded into the targets that name them. The branches that analysis did not take
//! hang on a vertex of their own, so that the rest has the same digests with or without them.

use std::path::PathBuf;
use std::sync::Arc;

use downwind_schema::digest::{Digest, Encoder};
use foldhash::{HashMap, HashSet};

use super::graph::{Model, Platform, Root, Sources, Vertex};
use super::input_classifier::InputClassifier;
use super::{effective_options, sources};
use crate::client::preflight::Preflight;
use crate::error::Error;
use crate::label::Label;
use crate::query::layout::DiskLayout;
use crate::query::listing::Listing;
use crate::query::repository_names::RepositoryNames;
use crate::query::target::{QueriedTarget, TargetKind};
use crate::query::toolchains::ToolchainRegistrations;

/// All that Bazel has said about one tree.
pub(crate) struct QueryAnswers<'a> {
    pub(crate) layout: &'a DiskLayout<'a>,
    pub(crate) preflight: &'a Preflight,
    pub(crate) names: &'a RepositoryNames,
    pub(crate) configured: &'a Listing,
    pub(crate) loaded: &'a Listing,
    /// The targets with an action that reads the workspace's stable status.
    pub(crate) status_readers: &'a HashSet<Arc<str>>,
    pub(crate) registrations: &'a ToolchainRegistrations,
    /// Whether the branches that analysis did not take count too.
    pub(crate) has_all_branches: bool,
    /// Gives source files vertices of their own too.
    pub(crate) lists_sources: bool,
}

/// What becomes a vertex: a target of one of the two listings, or a part of one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum ListedTarget {
    Configured(usize),
    Loaded(usize),
    /// What a configured target names beyond the branches that it takes.
    OtherBranches(usize),
}

pub(crate) struct ModelAssembler<'a> {
    answers: QueryAnswers<'a>,
    configured: HashMap<&'a str, Vec<usize>>,
    loaded: HashMap<&'a str, usize>,
    /// The targets that become vertices, in the order of those.
    keys: Vec<ListedTarget>,
    positions: HashMap<ListedTarget, u32>,
    sources: HashMap<&'a str, Sources>,
    repositories: HashMap<&'a str, Digest>,
    visited_outside: Vec<PathBuf>,
}

impl<'a> ModelAssembler<'a> {
    pub(crate) fn new(answers: QueryAnswers<'a>) -> Self {
        let labels =
            |listing: &'a Listing| listing.targets.iter().map(|target| &*target.label).zip(0..);
        let mut configured = HashMap::<_, Vec<_>>::default();
        for (label, position) in labels(answers.configured) {
            configured.entry(label).or_default().push(position);
        }
        let loaded = labels(answers.loaded).collect();
        Self {
            answers,
            configured,
            loaded,
            keys: Vec::new(),
            positions: HashMap::default(),
            sources: HashMap::default(),
            repositories: HashMap::default(),
            visited_outside: Vec::new(),
        }
    }

    /// The target with this label, in every configuration that it has; `None` if it is not listed.
    pub(crate) fn root(&mut self, label: &Arc<str>, is_analysed: bool) -> Option<Root> {
        let keys = match self.configured.get(&**label) {
            Some(positions) => positions.iter().copied().map(ListedTarget::Configured).collect(),
            None if is_analysed => return None,
            None => vec![ListedTarget::Loaded(*self.loaded.get(&**label)?)],
        };
        let QueriedTarget { rule_kind, tags, size, .. } = self.target(*keys.first()?);
        Some(Root {
            label: label.clone(),
            vertices: keys.into_iter().map(|key| self.position(key)).collect(),
            rule_kind: rule_kind.clone(),
            tags: tags.clone(),
            size: size.clone().filter(|size| !size.is_empty()),
            unmodelled: None,
        })
    }

    pub(super) fn is_loaded(&self, label: &str) -> bool {
        self.loaded.contains_key(label)
    }

    /// Every platform that analysis met.
    fn platforms(&self) -> Vec<Platform> {
        let listing = self.answers.configured;
        let platforms =
            listing.targets.iter().zip(0..).filter(|(target, _)| &*target.rule_kind == "platform");
        let platform = |(target, position): (&QueriedTarget, usize)| {
            let digest = listing.digest_of_closure(position);
            let build_file = target.defined_in.first().cloned();
            Platform { label: target.label.clone(), build_file, digest }
        };
        let mut platforms: Vec<_> = platforms.map(platform).collect();
        platforms.sort_by(|a, b| (&a.label, a.digest).cmp(&(&b.label, b.digest)));
        // A platform that is used in several configurations gets one digest that covers them all.
        platforms.dedup_by(|later, kept| {
            if later.label == kept.label && later.digest != kept.digest {
                kept.digest =
                    Encoder::new("platform").digest(&kept.digest).digest(&later.digest).finish();
            }
            later.label == kept.label
        });
        platforms
    }

    /// The graph of all that the roots reach.
    pub(crate) fn finish(
        mut self,
        roots: Vec<Root>,
        inputs: &mut InputClassifier<'_>,
    ) -> Result<Model, Error> {
        let mut vertices = Vec::with_capacity(self.answers.configured.targets.len());
        while let Some(&key) = self.keys.get(vertices.len()) {
            vertices.push(self.vertex(key)?);
        }
        for path in &self.visited_outside {
            inputs.add_read(path);
        }
        let QueryAnswers { layout, names, .. } = self.answers;
        let is_outside = |name: &&&str| {
            let folder = layout.repository(name).canonicalize();
            folder.is_ok_and(|folder| {
                !layout.is_made_by_bazel(&folder) && layout.inside(&folder).is_none()
            })
        };
        let mut kept_outside: Vec<_> =
            self.repositories.keys().filter(is_outside).map(|name| format!("@@{name}")).collect();
        kept_outside.sort();
        let platforms = self.platforms();
        let own_names = names.of("");

        Ok(Model { vertices, roots, platforms, own_names, kept_outside, ..Model::default() })
    }

    fn target(&self, key: ListedTarget) -> &'a QueriedTarget {
        match key {
            ListedTarget::Configured(index) | ListedTarget::OtherBranches(index) => {
                &self.answers.configured.targets[index]
            }
            ListedTarget::Loaded(index) => &self.answers.loaded.targets[index],
        }
    }

    fn position(&mut self, key: ListedTarget) -> u32 {
        // A source file is the same in both listings.
        let target = self.target(key);
        let key = match self.loaded.get(&*target.label) {
            Some(&index) if target.kind == TargetKind::SourceFile => ListedTarget::Loaded(index),
            _ => key,
        };
        *self.positions.entry(key).or_insert_with(|| {
            self.keys.push(key);
            self.keys.len() as u32 - 1
        })
    }

    fn vertex(&mut self, key: ListedTarget) -> Result<Vertex, Error> {
        let target = self.target(key);
        let mut vertex = Vertex {
            label: target.label.clone(),
            kind: target.kind,
            defined_in: target.defined_in.clone(),
            ..Vertex::default()
        };
        let mut definition = Encoder::new("definition");
        let deps = match key {
            ListedTarget::Configured(index) => {
                vertex.configuration = target.configuration.clone();
                self.describe(target, &mut vertex, &mut definition)?;
                self.add_configuration(index, &mut vertex, &mut definition);
                self.answers.configured.deps[index]
                    .iter()
                    .copied()
                    .map(ListedTarget::Configured)
                    .collect()
            }
            ListedTarget::Loaded(index) => {
                vertex.configuration = "as loaded".into();
                self.describe(target, &mut vertex, &mut definition)?;
                vertex.unmodelled = vertex.unmodelled.or(unloaded_input(target));
                self.answers.loaded.deps[index].iter().copied().map(ListedTarget::Loaded).collect()
            }
            ListedTarget::OtherBranches(index) => {
                vertex.configuration = format!("beyond {}", target.configuration).into();
                let (as_loaded, deps) =
                    self.other_branches(index).ok_or_else(|| Error::unlisted(&target.label))?;
                definition.digest(&as_loaded.definition);
                vertex.unmodelled = unloaded_input(as_loaded);
                deps
            }
        };
        self.add_deps(deps, &mut vertex, &mut definition)?;
        Ok(Vertex { definition: definition.finish(), ..vertex })
    }

    /// Adds what a target is by itself.
    fn describe(
        &mut self,
        target: &'a QueriedTarget,
        vertex: &mut Vertex,
        definition: &mut Encoder,
    ) -> Result<(), Error> {
        definition.digest(&target.definition);
        vertex.implementation = target.implementation.clone();
        vertex.variables = target.variables.clone();
        if &*target.rule_kind == "genquery" {
            vertex.unmodelled = Some(format!("{} queries the graph", target.label));
        } else if target.has_unhashed_code {
            vertex.unmodelled = Some(format!("Bazel has no hash of the code of {}", target.label));
        }
        self.fold(target, &mut vertex.sources)
    }

    /// Adds what only analysis shows.
    fn add_configuration(&mut self, index: usize, vertex: &mut Vertex, definition: &mut Encoder) {
        let QueryAnswers { preflight, configured, status_readers, registrations, .. } =
            self.answers;
        let QueriedTarget { label, stamp, .. } = &configured.targets[index];
        if effective_options::is_stamped(preflight, *stamp) || status_readers.contains(label) {
            vertex.unmodelled =
                Some(format!("{label} is stamped with the status of the workspace"));
        }
        match registrations.pairing(configured, index) {
            Some(pairing) => {
                definition.digest(&pairing);
            }
            None => {
                vertex.unmodelled =
                    Some(format!("Bazel does not say how {label} finds its toolchains"))
            }
        }
        if self.other_branches(index).is_some() {
            vertex.other_branches = Some(self.position(ListedTarget::OtherBranches(index)));
        }
    }

    /// A configured target as it was loaded, and the dependencies that analysis has not followed.
    /// `None` if it has no other branches, or they do not count.
    fn other_branches(&self, index: usize) -> Option<(&'a QueriedTarget, Vec<ListedTarget>)> {
        let QueryAnswers { configured, loaded, has_all_branches, .. } = self.answers;
        let position =
            *self.loaded.get(&*configured.targets[index].label).filter(|_| has_all_branches)?;
        let as_loaded = &loaded.targets[position];
        let taken: HashSet<_> =
            configured.deps[index].iter().map(|&dep| &configured.targets[dep].label).collect();
        let untaken = loaded.deps[position]
            .iter()
            .filter(|&&dep| !taken.contains(&loaded.targets[dep].label));
        let untaken: Vec<_> = untaken.copied().map(ListedTarget::Loaded).collect();
        let has_more =
            as_loaded.has_select || as_loaded.unloaded_input.is_some() || !untaken.is_empty();
        has_more.then_some((as_loaded, untaken))
    }

    fn add_deps(
        &mut self,
        mut deps: Vec<ListedTarget>,
        vertex: &mut Vertex,
        definition: &mut Encoder,
    ) -> Result<(), Error> {
        // Every machine must have the same order.
        deps.sort_by_key(|&dep| (&self.target(dep).label, &self.target(dep).configuration));
        for dep in deps {
            let is_source = self.target(dep).kind == TargetKind::SourceFile;
            if is_source {
                definition.digest(&self.target(dep).definition);
                self.fold(self.target(dep), &mut vertex.sources)?;
            }
            if !is_source || self.answers.lists_sources {
                vertex.deps.push(self.position(dep));
            }
        }
        Ok(())
    }

    /// Adds what a target brings from its repository: its names, and a source file's content.
    fn fold(&mut self, target: &'a QueriedTarget, into: &mut Sources) -> Result<(), Error> {
        let QueryAnswers { layout, names, .. } = self.answers;
        let repository = Label::parse(&target.label).repository;
        if !repository.is_empty() {
            into.add_outside(
                self.repositories
                    .entry(repository)
                    .or_insert_with(|| names.around(layout, repository)),
            );
        }
        if target.kind == TargetKind::SourceFile {
            if !self.sources.contains_key(&*target.label) {
                self.sources.insert(
                    &target.label,
                    sources::locate(layout, &target.label, &mut self.visited_outside)?,
                );
            }
            into.add(&self.sources[&*target.label]);
        }
        Ok(())
    }
}

fn unloaded_input(target: &QueriedTarget) -> Option<String> {
    Some(format!("{} names {}, which does not load", target.label, target.unloaded_input.as_ref()?))
}
