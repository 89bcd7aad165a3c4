//! What Bazel says about one tree in one configuration.
//!
//! A model names its sources and holds none of their digests, so it also serves every tree that
//! differs only in the content of files which Bazel does not read before it executes. It holds no
//! value of an attribute, option or variable, and so is safe to store.

use std::sync::Arc;

use downwind_core::repo::{Difference, Entry, PathGlobs, Tree, inert};
use downwind_engine::failure::Failure;
use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::preconditions::ModelPreconditions;
use crate::client::preflight::Preflight;
use crate::model::effective_options::OptionDigests;
use crate::model::scope::ModelScope;
use crate::model::scope::Universe;
use crate::model::server::Server;
use crate::query::layout::DiskLayout;
use crate::query::target::TargetKind;

/// Rises with every change to what a model holds, or to how a digest in it is made.
pub(crate) const FORMAT: u32 = 5;

/// Files that are never plain sources, whatever Bazel says that it has read.
const STARLARK_ENDINGS: [&str; 6] = [".bazel", ".bzl", ".bzlmod", ".scl", "BUILD", "WORKSPACE"];

/// Models are stored with postcard, so the order of fields here and below is part of [`FORMAT`].
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Model {
    pub(crate) scope: ModelScope,
    pub(crate) options: OptionDigests,
    pub(crate) version: String,
    pub(crate) vertices: Vec<Vertex>,
    /// The targets of the universe, sorted by label.
    pub(crate) roots: Vec<Root>,
    /// What applies to every target.
    pub(crate) platforms: Vec<Platform>,
    /// Covers the names of the main repository; `None` if Bazel would not list them.
    pub(crate) own_names: Option<Digest>,
    /// The files of the repository that are invalidators, whether or not they exist.
    pub(crate) invalidator_files: Vec<(InvalidatorRole, RepoPath)>,
    /// The paths that options may name and that are no files. They are hashed, since most are just words.
    pub(crate) absent_option_files: Vec<Digest>,
    /// The variables that every action takes from the client.
    pub(crate) variables: Vec<Arc<str>>,
    /// The files whose content Bazel read to load and analyse, sorted; `None` if it would not say.
    pub(crate) reads: Option<Vec<RepoPath>>,
    /// The repositories in use that are folders of this machine.
    pub(crate) kept_outside: Vec<String>,
    /// Whether the options forbid the reuse of a test's result.
    pub(crate) forbids_reuse: bool,
    /// Whether the same call may start another Bazel tomorrow.
    pub(crate) has_floating_version: bool,
    /// Whether a wrapper started Bazel. Any file may then have a part in the options.
    pub(crate) is_wrapped: bool,
    /// Whether it was made in a scratch copy, whose globs and folders lack ignored files.
    pub(crate) is_of_a_copy: bool,
    /// What it rests on outside the tree. A pointer holds this.
    #[serde(skip)]
    pub(crate) preconditions: ModelPreconditions,
    /// Its key in the store, if it is there.
    #[serde(skip)]
    pub(crate) address: Option<Digest>,
    /// Whether this process had it made in the checkout.
    #[serde(skip)]
    pub(crate) is_fresh: bool,
    /// What its server has at hand, if this process has asked that.
    #[serde(skip)]
    pub(crate) server: Option<Server>,
    /// Why nothing can be proved by it.
    #[serde(skip)]
    pub(crate) evidence_lost: Option<Failure>,
}

/// Why a file is an invalidator.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum InvalidatorRole {
    Rc,
    Version,
    OptionFile,
    Module,
    Workspace,
}

/// A target in one of Bazel's configurations, or in none.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Vertex {
    pub(crate) label: Arc<str>,
    /// Tells it from other vertices with its label.
    pub(crate) configuration: Arc<str>,
    pub(crate) kind: TargetKind,
    /// Covers its kind and attributes, and the visibility of its sources.
    pub(crate) definition: Digest,
    /// Its BUILD file and the files of the macros that made it, as far as the repository has them.
    pub(crate) defined_in: Vec<RepoPath>,
    /// Covers the code of a Starlark rule, which is in this file if the repository has it.
    pub(crate) implementation: Option<(Digest, Option<RepoPath>)>,
    pub(crate) sources: Sources,
    pub(crate) deps: Vec<u32>,
    /// The vertex that stands for the branches of its `select`s that are not taken.
    pub(crate) other_branches: Option<u32>,
    /// The variables that it takes from the client.
    pub(crate) variables: Vec<Arc<str>>,
    pub(crate) unmodelled: Option<String>,
}

/// Where the content of some source files is.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Sources {
    /// Files and folders of the tree.
    pub(crate) tracked: Vec<RepoPath>,
    /// Files and folders in the checkout that git does not track.
    pub(crate) untracked: Vec<RepoPath>,
    /// Covers all that lies elsewhere, and where links lead.
    pub(crate) outside: Option<Digest>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Root {
    pub(crate) label: Arc<str>,
    pub(crate) vertices: Vec<u32>,
    pub(crate) rule_kind: Arc<str>,
    pub(crate) tags: Vec<Arc<str>>,
    /// Only a test has one.
    pub(crate) size: Option<Arc<str>>,
    pub(crate) unmodelled: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Platform {
    pub(crate) label: Arc<str>,
    pub(crate) build_file: Option<RepoPath>,
    /// Covers its constraints and parents too.
    pub(crate) digest: Digest,
}

impl Sources {
    pub(crate) fn add(&mut self, other: &Self) {
        self.tracked.extend_from_slice(&other.tracked);
        self.untracked.extend_from_slice(&other.untracked);
        if let Some(digest) = &other.outside {
            self.add_outside(digest);
        }
    }

    pub(crate) fn add_outside(&mut self, digest: &Digest) {
        let earlier = self.outside.unwrap_or_default();
        self.outside = Some(Encoder::new("outside").digest(&earlier).digest(digest).finish());
    }
}

impl Vertex {
    /// The vertices that it leads to, by any branch.
    pub(crate) fn edges(&self) -> impl Iterator<Item = &u32> {
        self.deps.iter().chain(&self.other_branches)
    }
}

impl Root {
    pub(crate) fn is_test(&self) -> bool {
        self.rule_kind.ends_with("_test")
    }
}

impl Model {
    pub(crate) fn root(&self, label: &str) -> Option<&Root> {
        let found = self.roots.binary_search_by(|root| (*root.label).cmp(label));
        found.ok().map(|index| &self.roots[index])
    }

    /// The variables that some action takes from the client, perhaps repeated.
    pub(crate) fn variables_of_actions(&self) -> impl Iterator<Item = &str> {
        let of_vertices = self.vertices.iter().flat_map(|vertex| &vertex.variables);
        self.variables.iter().chain(of_vertices).map(|name| &**name)
    }

    /// The options that it has with those of a preflight.
    pub(crate) fn options_under(
        &self,
        preflight: &Preflight,
        layout: &DiskLayout<'_>,
    ) -> OptionDigests {
        OptionDigests::new(
            preflight,
            layout,
            self.variables_of_actions().filter(|_| self.is_wrapped),
        )
    }

    /// The model with the roots of a universe that may be smaller. `None` if only Bazel can tell which those are.
    pub(crate) fn narrowed_to(mut self, universe: Universe) -> Option<Self> {
        if universe != self.scope.universe {
            if self.options.has_filter() || self.roots.iter().any(|root| root.rule_kind.is_empty())
            {
                return None;
            }
            self.roots.retain(Root::is_test);
        }
        Some(self)
    }

    /// A model with no targets that can be compared with this one.
    pub(crate) fn emptied(&self) -> Self {
        Self {
            options: self.options.clone(),
            platforms: self.platforms.clone(),
            own_names: self.own_names,
            ..Self::default()
        }
    }

    /// Whether this model of the tree `own` is also one of `other`.
    ///
    /// A repository rule can run a program that reads a file without Bazel's knowledge. So each
    /// file must also be known for something else: as a source, as prose, or as `inert`.
    pub(crate) fn serves(&self, own: &Tree, other: &Tree, inert: &PathGlobs) -> bool {
        if self.is_wrapped {
            return own == other;
        }
        let Some(paths) = plain_edits(own, other) else { return false };
        paths.iter().all(|path| self.has_read(path) == Some(false)) && self.knows(paths, inert)
    }

    /// Whether no file in which the trees differ can be one that was read without Bazel's knowledge.
    pub(crate) fn explains(&self, own: &Tree, other: &Tree, inert: &PathGlobs) -> bool {
        let changed = own.changes_since(other).into_iter().map(|(path, _)| path);
        self.knows(changed.filter(|path| self.has_read(path) != Some(true)).collect(), inert)
    }

    fn has_read(&self, path: &RepoPath) -> Option<bool> {
        Some(self.reads.as_ref()?.binary_search(path).is_ok())
    }

    /// Whether each file is a source, prose or `inert`.
    fn knows(&self, mut paths: Vec<&RepoPath>, inert: &PathGlobs) -> bool {
        paths.retain(|path| !inert::is_prose(path) && !inert.matches(path));
        if paths.is_empty() {
            return true;
        }
        let sources: HashSet<_> =
            self.vertices.iter().flat_map(|vertex| &vertex.sources.tracked).collect();
        paths.iter().all(|path| path.ancestors().any(|path| sources.contains(&path)))
    }

    /// Whether every position in it is in range.
    pub(crate) fn is_whole(&self) -> bool {
        let of_roots = self.roots.iter().flat_map(|root| &root.vertices);
        let of_vertices = self.vertices.iter().flat_map(Vertex::edges);
        of_roots.chain(of_vertices).all(|&index| (index as usize) < self.vertices.len())
    }
}

pub(crate) fn path_digest(path: &RepoPath) -> Digest {
    Digest::of("path", path.as_bytes())
}

/// The files in which two trees differ, if each is an ordinary file on both sides. One that comes
/// or goes can change a glob, and a link can lead anywhere.
pub(crate) fn plain_edits<'t>(one: &'t Tree, other: &'t Tree) -> Option<Vec<&'t RepoPath>> {
    let plain = |(path, difference): (&'t RepoPath, Difference)| {
        let is_file = |tree: &Tree| tree.get(path).is_some_and(Entry::is_file);
        let is_starlark =
            STARLARK_ENDINGS.iter().any(|ending| path.as_bytes().ends_with(ending.as_bytes()));
        (difference == Difference::Modified && is_file(one) && is_file(other) && !is_starlark)
            .then_some(path)
    };
    other.changes_since(one).into_iter().map(plain).collect()
}
