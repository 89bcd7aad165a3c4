//! Joins the answers of `cquery` and `query` into the vertices of a model.
//!
//! Source files are folded into the targets that name them, and so is what `query` says about a
//! target that was analysed. Only what lies down a branch that analysis did not take is left over.

use std::path::PathBuf;
use std::sync::Arc;

use downwind_schema::digest::{Digest, Encoder};
use foldhash::{HashMap, HashSet};

use super::label::Label;
use super::model::{Kind, Model, Platform, Root, Sources, Vertex};
use super::names::Names;
use super::place::Place;
use super::query::{Described, Listing};
use super::sources;
use super::surroundings::Surroundings;
use super::toolchains::Registrations;
use crate::error::Error;
use crate::survey::Survey;

pub(super) struct Evidence<'a> {
    pub(super) place: &'a Place<'a>,
    pub(super) survey: &'a Survey,
    pub(super) names: &'a Names,
    pub(super) configured: &'a Listing,
    pub(super) loaded: &'a Listing,
    /// The targets with an action that reads the workspace's stable status.
    pub(super) status_readers: &'a HashSet<Arc<str>>,
    pub(super) registrations: &'a Registrations,
    /// Whether the branches that analysis did not take count too.
    pub(super) has_all_branches: bool,
    /// Gives source files vertices of their own too.
    pub(super) lists_sources: bool,
}

/// A target of one of the two listings.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Configured(usize),
    Loaded(usize),
}

pub(super) struct Assembler<'a> {
    evidence: Evidence<'a>,
    configured: HashMap<&'a str, Vec<usize>>,
    loaded: HashMap<&'a str, usize>,
    /// The position of each is that of its vertex.
    keys: Vec<Key>,
    positions: HashMap<Key, u32>,
    sources: HashMap<&'a str, Sources>,
    repositories: HashMap<&'a str, Digest>,
    visited_outside: Vec<PathBuf>,
    /// Whether a vertex has a dependency that does not load.
    lacks_branch: bool,
}

impl<'a> Assembler<'a> {
    pub(super) fn new(evidence: Evidence<'a>) -> Self {
        let labels = |listing: &'a Listing| listing.targets.iter().map(|it| &*it.label).zip(0..);
        let mut configured = HashMap::<_, Vec<_>>::default();
        for (label, position) in labels(evidence.configured) {
            configured.entry(label).or_default().push(position);
        }
        let loaded = labels(evidence.loaded).collect();
        let (keys, positions, sources, repositories, visited_outside) = Default::default();
        Self {
            evidence,
            configured,
            loaded,
            keys,
            positions,
            sources,
            repositories,
            visited_outside,
            lacks_branch: false,
        }
    }

    /// The target with this label, in every configuration that it has; `None` if it is not listed.
    pub(super) fn root(&mut self, label: &Arc<str>, is_analysed: bool) -> Option<Root> {
        let keys = match self.configured.get(&**label) {
            Some(positions) => positions.iter().copied().map(Key::Configured).collect(),
            None if is_analysed => return None,
            None => vec![Key::Loaded(*self.loaded.get(&**label)?)],
        };
        let Described { rule_kind, tags, size, .. } = self.target(*keys.first()?);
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
        let listing = self.evidence.configured;
        let platforms =
            listing.targets.iter().zip(0..).filter(|(it, _)| &*it.rule_kind == "platform");
        let platform = |(target, position): (&Described, usize)| {
            let digest = listing.digest_of_closure(position);
            let build_file = target.defined_in.first().cloned();
            Platform { label: target.label.clone(), build_file, digest }
        };
        let mut platforms: Vec<_> = platforms.map(platform).collect();
        platforms.sort_by(|a, b| (&a.label, a.digest).cmp(&(&b.label, b.digest)));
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
    pub(super) fn finish(
        mut self,
        roots: Vec<Root>,
        surroundings: &mut Surroundings<'_>,
    ) -> Result<Model, Error> {
        let mut vertices = Vec::with_capacity(self.evidence.configured.targets.len());
        while let Some(&key) = self.keys.get(vertices.len()) {
            vertices.push(self.vertex(key)?);
        }
        self.visited_outside.iter().for_each(|path| surroundings.add_read(path));
        let Evidence { place, names, .. } = self.evidence;
        let is_outside = |name: &&&str| {
            let folder = place.repository(name).canonicalize();
            folder.is_ok_and(|folder| !place.is_bazels(&folder) && place.inside(&folder).is_none())
        };
        let mut kept_outside: Vec<_> =
            self.repositories.keys().filter(is_outside).map(|name| format!("@@{name}")).collect();
        kept_outside.sort();
        let platforms = self.platforms();
        let own_names = names.of("");
        let trouble = self.evidence.loaded.trouble.clone().filter(|_| self.lacks_branch);
        let evidence_lost = trouble.map(|messages| Error::OtherBranches(messages).into());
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

    fn target(&self, key: Key) -> &'a Described {
        match key {
            Key::Configured(at) => &self.evidence.configured.targets[at],
            Key::Loaded(at) => &self.evidence.loaded.targets[at],
        }
    }

    fn position(&mut self, key: Key) -> u32 {
        // A file is the same in both listings.
        let target = self.target(key);
        let twin = self.loaded.get(&*target.label).filter(|_| target.configuration.is_empty());
        let key = twin.map_or(key, |&at| Key::Loaded(at));
        *self.positions.entry(key).or_insert_with(|| {
            self.keys.push(key);
            self.keys.len() as u32 - 1
        })
    }

    fn vertex(&mut self, key: Key) -> Result<Vertex, Error> {
        let Evidence { survey, loaded, has_all_branches, lists_sources, .. } = self.evidence;
        let target = self.target(key);
        let unconfigured = self.loaded.get(&*target.label).copied().filter(|_| has_all_branches);
        self.lacks_branch |= unconfigured.is_some_and(|at| loaded.targets[at].lacks_input);
        let mut vertex = Vertex {
            label: target.label.clone(),
            configuration: target.configuration.clone(),
            kind: target.kind,
            defined_in: target.defined_in.clone(),
            implementation: target.implementation.clone(),
            variables: target.variables.clone(),
            ..Vertex::default()
        };
        let is_stamped =
            survey.is_stamped(target.stamp) || self.evidence.status_readers.contains(&target.label);
        if is_stamped && matches!(key, Key::Configured(_)) {
            vertex.unmodelled =
                Some(format!("{} is stamped with the status of the workspace", target.label));
        } else if &*target.rule_kind == "genquery" {
            vertex.unmodelled = Some(format!("{} queries the graph", target.label));
        } else if target.has_unhashed_code {
            vertex.unmodelled = Some(format!("Bazel has no hash of the code of {}", target.label));
        }
        let mut definition = Encoder::new("definition");
        definition.digest(&target.definition);
        definition
            .digest(&unconfigured.map(|at| loaded.targets[at].definition).unwrap_or_default());
        if let Key::Configured(at) = key {
            match self.evidence.registrations.pairing(self.evidence.configured, at) {
                Some(pairing) => _ = definition.digest(&pairing),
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
            let is_source = self.target(dep).kind == Kind::SourceFile;
            if is_source {
                definition.digest(&self.target(dep).definition);
                self.fold(self.target(dep), &mut vertex.sources)?;
            }
            vertex.deps.extend((!is_source || lists_sources).then(|| self.position(dep)));
        }
        Ok(Vertex { definition: definition.finish(), ..vertex })
    }

    /// Those that analysis found and those of the other branches, in an order that holds everywhere.
    fn deps(&self, key: Key, unconfigured: Option<usize>) -> Vec<Key> {
        let Evidence { configured, loaded, .. } = self.evidence;
        let mut deps = match key {
            Key::Configured(at) => {
                configured.deps[at].iter().copied().map(Key::Configured).collect()
            }
            Key::Loaded(_) => Vec::new(),
        };
        let taken: HashSet<_> = deps.iter().map(|&dep| &self.target(dep).label).collect();
        let named = unconfigured.into_iter().flat_map(|at| &loaded.deps[at]);
        deps.extend(
            named
                .filter(|&&at| !taken.contains(&loaded.targets[at].label))
                .map(|&at| Key::Loaded(at)),
        );
        deps.sort_by_key(|&dep| (&self.target(dep).label, &self.target(dep).configuration));
        deps
    }

    /// Adds what a target brings from its repository: its names, and a source file's content.
    fn fold(&mut self, target: &'a Described, into: &mut Sources) -> Result<(), Error> {
        let Evidence { place, names, .. } = self.evidence;
        let repository = Label::parse(&target.label).repository;
        if !repository.is_empty() {
            into.add_outside(
                self.repositories
                    .entry(repository)
                    .or_insert_with(|| names.around(place, repository)),
            );
        }
        if target.kind == Kind::SourceFile {
            if !self.sources.contains_key(&*target.label) {
                self.sources.insert(
                    &target.label,
                    sources::locate(place, &target.label, &mut self.visited_outside)?,
                );
            }
            into.add(&self.sources[&*target.label]);
        }
        Ok(())
    }
}
