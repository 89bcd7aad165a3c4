//! What Bazel says about one tree in one configuration.
//!
//! A model names its sources and holds none of their digests, so it also serves every tree that
//! differs only in the content of files which Bazel does not read before it executes. It holds no
//! value of an attribute, option or variable, and so is safe to store.

use std::sync::Arc;

use downwind_core::repo::{Difference, Entry, PathGlobs, Tree, inert};
use downwind_engine::failure::Failure;
use downwind_schema::digest::Digest;
use downwind_schema::path::RepoPath;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::place::Place;
use super::premises::Premises;
use crate::survey::Survey;

/// Rises with every change to what a model holds, or to how a digest in it is made.
pub(super) const FORMAT: u32 = 3;

/// Files that are never plain sources, whatever Bazel says that it has read.
const STARLARK_ENDINGS: [&str; 6] = [".bazel", ".bzl", ".bzlmod", ".scl", "BUILD", "WORKSPACE"];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Model {
    /// Covers Bazel's version and the options that can change a result.
    pub(super) identity: Digest,
    pub(super) version: String,
    pub(super) vertices: Vec<Vertex>,
    /// The targets of the universe, sorted by label.
    pub(super) roots: Vec<Root>,
    /// What applies to every target.
    pub(super) platforms: Vec<Platform>,
    /// Covers the names of the main repository; `None` if Bazel would not list them.
    pub(super) own_names: Option<Digest>,
    /// The files of the repository that stand for every target, whether or not they exist.
    pub(super) watched: Vec<(Role, RepoPath)>,
    /// The paths that options may name and that are no files. They are hashed, since most are just words.
    pub(super) absent_option_files: Vec<Digest>,
    /// The variables that every action takes from the client.
    pub(super) variables: Vec<Arc<str>>,
    /// The files whose content Bazel read to load and analyse, sorted; `None` if it would not say.
    pub(super) reads: Option<Vec<RepoPath>>,
    /// The repositories in use that are folders of this machine.
    pub(super) kept_outside: Vec<String>,
    /// Whether the options forbid the reuse of a test's result.
    pub(super) forbids_reuse: bool,
    /// Whether the same call may start another Bazel tomorrow.
    pub(super) is_floating: bool,
    /// Whether a wrapper started Bazel. Any file may then have a part in the options.
    pub(super) is_wrapped: bool,
    /// Whether it was made in a scratch copy, whose globs and folders lack ignored files.
    pub(super) is_of_a_copy: bool,
    /// What it rests on outside the tree. A ticket holds this.
    #[serde(skip)]
    pub(super) premises: Premises,
    /// Its key in the store, if it is there.
    #[serde(skip)]
    pub(super) address: Option<Digest>,
    /// Whether this process had it made in the checkout.
    #[serde(skip)]
    pub(super) is_fresh: bool,
    /// Why nothing can be proved by it.
    #[serde(skip)]
    pub(super) evidence_lost: Option<Failure>,
}

/// Why a file is watched.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Role {
    Rc,
    Version,
    OptionFile,
    Module,
    Workspace,
}

/// A target in one of Bazel's configurations, or in none.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Vertex {
    pub(super) label: Arc<str>,
    /// Tells it from other vertices with its label.
    pub(super) configuration: Arc<str>,
    pub(super) kind: Kind,
    /// Covers its kind and attributes, and the visibility of its sources.
    pub(super) definition: Digest,
    /// Its BUILD file and the files of the macros that made it, as far as the repository has them.
    pub(super) defined_in: Vec<RepoPath>,
    /// Covers the code of a Starlark rule, which is in this file if the repository has it.
    pub(super) implementation: Option<(Digest, Option<RepoPath>)>,
    pub(super) sources: Sources,
    pub(super) deps: Vec<u32>,
    /// The variables that it takes from the client.
    pub(super) variables: Vec<Arc<str>>,
    pub(super) unmodelled: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Kind {
    #[default]
    Rule,
    SourceFile,
    GeneratedFile,
    /// A group of packages or of environments.
    Group,
}

/// Where the content of some source files is.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Sources {
    /// Files and folders of the tree.
    pub(super) tracked: Vec<RepoPath>,
    /// Files and folders in the checkout that git does not track.
    pub(super) untracked: Vec<RepoPath>,
    /// Covers all that lies elsewhere, and where links lead.
    pub(super) outside: Option<Digest>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Root {
    pub(super) label: Arc<str>,
    pub(super) vertices: Vec<u32>,
    pub(super) rule_kind: Arc<str>,
    pub(super) tags: Vec<Arc<str>>,
    /// Only a test has one.
    pub(super) size: Option<Arc<str>>,
    pub(super) unmodelled: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Platform {
    pub(super) label: Arc<str>,
    pub(super) build_file: Option<RepoPath>,
    /// Covers its constraints and parents too.
    pub(super) digest: Digest,
}

impl Root {
    pub(super) fn is_test(&self) -> bool {
        self.rule_kind.ends_with("_test")
    }
}

impl Model {
    pub(super) fn root(&self, label: &str) -> Option<&Root> {
        let found = self.roots.binary_search_by(|root| (*root.label).cmp(label));
        found.ok().map(|at| &self.roots[at])
    }

    /// The variables that some action takes from the client, perhaps repeated.
    pub(super) fn variables_of_actions(&self) -> impl Iterator<Item = &str> {
        let of_vertices = self.vertices.iter().flat_map(|vertex| &vertex.variables);
        self.variables.iter().chain(of_vertices).map(|name| &**name)
    }

    /// The identity that it has with the options of a survey.
    pub(super) fn identity_under(&self, survey: &Survey, place: &Place<'_>) -> Digest {
        match self.is_wrapped {
            true => survey.identity_with_wrapper(place, self.variables_of_actions()),
            false => survey.identity(place),
        }
    }

    /// Whether this model of the tree `own` is also one of `other`.
    ///
    /// A repository rule can run a program that reads a file without Bazel's knowledge. So each
    /// file must also be known for something else: as a source, as prose, or as `inert`.
    pub(super) fn serves(&self, own: &Tree, other: &Tree, inert: &PathGlobs) -> bool {
        if self.is_wrapped {
            return own == other;
        }
        let Some(paths) = plain_edits(own, other) else { return false };
        paths.iter().all(|path| self.has_read(path) == Some(false)) && self.knows(paths, inert)
    }

    /// Whether no file in which the trees differ can be one that was read behind Bazel's back.
    pub(super) fn explains(&self, own: &Tree, other: &Tree, inert: &PathGlobs) -> bool {
        let changed = own.changes_since(other).into_iter().map(|(path, _)| path);
        self.knows(changed.filter(|path| self.has_read(path) != Some(true)).collect(), inert)
    }

    fn has_read(&self, path: &RepoPath) -> Option<bool> {
        Some(self.reads.as_ref()?.binary_search(path).is_ok())
    }

    /// Whether each file is a source, prose or `inert`.
    fn knows(&self, mut paths: Vec<&RepoPath>, inert: &PathGlobs) -> bool {
        paths.retain(|path| !inert::is_prose(path) && !inert.matches(path));
        paths.is_empty() || {
            let sources: HashSet<_> =
                self.vertices.iter().flat_map(|it| &it.sources.tracked).collect();
            paths.iter().all(|path| path.ancestors().any(|path| sources.contains(&path)))
        }
    }

    /// Whether every position in it is in range.
    pub(super) fn is_whole(&self) -> bool {
        let of_roots = self.roots.iter().flat_map(|root| &root.vertices);
        let of_vertices = self.vertices.iter().flat_map(|vertex| &vertex.deps);
        of_roots.chain(of_vertices).all(|&at| (at as usize) < self.vertices.len())
    }
}

pub(super) fn path_digest(path: &RepoPath) -> Digest {
    Digest::of("path", path.as_bytes())
}

/// The files in which two trees differ, if each is an ordinary file on both sides. One that comes
/// or goes can change a glob, and a link can lead anywhere.
pub(super) fn plain_edits<'t>(one: &'t Tree, other: &'t Tree) -> Option<Vec<&'t RepoPath>> {
    let plain = |(path, difference): (&'t RepoPath, Difference)| {
        let is_file = |tree: &Tree| tree.get(path).is_some_and(Entry::is_file);
        let is_starlark =
            STARLARK_ENDINGS.iter().any(|it| path.as_bytes().ends_with(it.as_bytes()));
        (difference == Difference::Modified && is_file(one) && is_file(other) && !is_starlark)
            .then_some(path)
    };
    other.changes_since(one).into_iter().map(plain).collect()
}
