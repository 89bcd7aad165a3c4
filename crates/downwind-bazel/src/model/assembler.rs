//! Joins the answers of `cquery` and `query` into the vertices of a model.
//!
//! Source files are folded into the targets that name them, and so is what `query` says about a
//! target that was analysed. Only what lies down a branch that analysis did not take is left over.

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

/// A target of one of the two listings.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum ListedTarget {
    Configured(usize),
    Loaded(usize),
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
    /// Whether a vertex has a dependency that does not load.
    lacks_branch: bool,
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
            lacks_branch: false,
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
        let evidence_lost = match &self.answers.loaded.errors {
            Some(messages) if self.lacks_branch => {
                Some(Error::OtherBranches(messages.clone()).into())
            }
            _ => None,
        };
        Ok(Model {
            vertices,
            roots,
            platforms,
            own_names,
            kept_outside,
            evidence_lost,
            ..Model::default()
        })
    }

    fn target(&self, key: ListedTarget) -> &'a QueriedTarget {
        match key {
            ListedTarget::Configured(index) => &self.answers.configured.targets[index],
            ListedTarget::Loaded(index) => &self.answers.loaded.targets[index],
        }
    }

    fn position(&mut self, key: ListedTarget) -> u32 {
        // A file is the same in both listings.
        let target = self.target(key);
        let key = match self.loaded.get(&*target.label) {
            Some(&index) if target.configuration.is_empty() => ListedTarget::Loaded(index),
            _ => key,
        };
        *self.positions.entry(key).or_insert_with(|| {
            self.keys.push(key);
            self.keys.len() as u32 - 1
        })
    }

    fn vertex(&mut self, key: ListedTarget) -> Result<Vertex, Error> {
        let QueryAnswers { preflight, loaded, has_all_branches, lists_sources, .. } = self.answers;
        let target = self.target(key);
        let unconfigured =
            if has_all_branches { self.loaded.get(&*target.label).copied() } else { None };
        self.lacks_branch |= unconfigured.is_some_and(|index| loaded.targets[index].lacks_input);
        let mut vertex = Vertex {
            label: target.label.clone(),
            configuration: target.configuration.clone(),
            kind: target.kind,
            defined_in: target.defined_in.clone(),
            implementation: target.implementation.clone(),
            variables: target.variables.clone(),
            ..Vertex::default()
        };
        let is_stamped = effective_options::is_stamped(preflight, target.stamp)
            || self.answers.status_readers.contains(&target.label);
        if is_stamped && matches!(key, ListedTarget::Configured(_)) {
            vertex.unmodelled =
                Some(format!("{} is stamped with the status of the workspace", target.label));
        } else if &*target.rule_kind == "genquery" {
            vertex.unmodelled = Some(format!("{} queries the graph", target.label));
        } else if target.has_unhashed_code {
            vertex.unmodelled = Some(format!("Bazel has no hash of the code of {}", target.label));
        }
        let mut definition = Encoder::new("definition");
        definition.digest(&target.definition);
        definition.digest(
            &unconfigured.map(|index| loaded.targets[index].definition).unwrap_or_default(),
        );
        if let ListedTarget::Configured(index) = key {
            match self.answers.registrations.pairing(self.answers.configured, index) {
                Some(pairing) => {
                    definition.digest(&pairing);
                }
                None => {
                    vertex.unmodelled = Some(format!(
                        "Bazel does not say how {} finds its toolchains",
                        target.label
                    ))
                }
            }
        }
        self.fold(target, &mut vertex.sources)?;
        for dep in self.deps(key, unconfigured) {
            let is_source = self.target(dep).kind == TargetKind::SourceFile;
            if is_source {
                definition.digest(&self.target(dep).definition);
                self.fold(self.target(dep), &mut vertex.sources)?;
            }
            if !is_source || lists_sources {
                vertex.deps.push(self.position(dep));
            }
        }
        Ok(Vertex { definition: definition.finish(), ..vertex })
    }

    /// The dependencies that analysis found and those of the other branches, sorted so that every
    /// machine has the same order.
    fn deps(&self, key: ListedTarget, unconfigured: Option<usize>) -> Vec<ListedTarget> {
        let QueryAnswers { configured, loaded, .. } = self.answers;
        let mut deps = match key {
            ListedTarget::Configured(index) => {
                configured.deps[index].iter().copied().map(ListedTarget::Configured).collect()
            }
            ListedTarget::Loaded(_) => Vec::new(),
        };
        let taken: HashSet<_> = deps.iter().map(|&dep| &self.target(dep).label).collect();
        let named = unconfigured.into_iter().flat_map(|index| &loaded.deps[index]);
        deps.extend(
            named
                .filter(|&&index| !taken.contains(&loaded.targets[index].label))
                .map(|&index| ListedTarget::Loaded(index)),
        );
        deps.sort_by_key(|&dep| (&self.target(dep).label, &self.target(dep).configuration));
        deps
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
