//! A workspace as one revision has it.

use std::path::PathBuf;

use downwind_core::repo::{NamePatterns, PathGlobs};
use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::config::ToolConfig;
use super::manifest::Manifest;
use super::package::{DependencyKind, LOCKFILE, MANIFEST, Origin, Package, TargetKind};
use crate::cargo_config::Layers;
use crate::files::Files;
use crate::rules::ROOT_PATCH;

/// Everything about a workspace that needs no dependency resolution.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Workspace {
    /// The folder of the root manifest.
    pub(crate) folder: RepoPath,
    /// The members, then the path crates that they reach.
    pub(crate) packages: Vec<Package>,
    /// The names of the packages that Cargo takes for members, and that the user has left out.
    pub(crate) excluded: Vec<String>,
    /// The patterns of `default-members`, if the root manifest has that key.
    pub(crate) default_members: Option<Vec<String>>,
    /// The folders of the path crates that stand in for third-party ones.
    pub(crate) patches: Vec<Origin>,
    /// Each key of the root manifest that is about the whole workspace, with its meaning.
    pub(crate) root_keys: Vec<(String, Digest)>,
    /// It uses Cargo's first resolver, where build scripts share features with the rest.
    pub(crate) unifies_host_features: bool,
    pub(crate) config: ToolConfig,
    pub(crate) lockfile_place: LockfilePlace,
}

/// Where Cargo keeps a workspace's lockfile, which its config can move.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum LockfilePlace {
    Inside(RepoPath),
    Outside(PathBuf),
}

impl Workspace {
    pub(crate) fn members(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter(|package| package.is_member)
    }

    /// The members with these names, sorted by name.
    pub(crate) fn members_named<'n>(&self, names: impl Iterator<Item = &'n str>) -> Vec<&Package> {
        let names: HashSet<_> = names.collect();
        let mut members: Vec<_> =
            self.members().filter(|package| names.contains(&*package.name)).collect();
        members.sort_by_key(|package| &package.name);
        members
    }

    /// Makes mere path crates of some members. Cargo then builds only what others need of them.
    pub(crate) fn exclude(&mut self, patterns: &NamePatterns) {
        let members = self.packages.iter_mut().filter(|package| package.is_member);
        for package in members.filter(|package| patterns.matches(&package.name)) {
            package.is_member = false;
            package.dependencies.retain(|dependency| dependency.kind != DependencyKind::Dev);
            let for_tests = [TargetKind::Test, TargetKind::Example, TargetKind::Bench];
            package.targets.retain(|target| !for_tests.contains(&target.kind));
            self.excluded.push(package.name.clone());
        }
    }

    /// The members that a bare `cargo test` passes over, since `default-members` lacks them.
    pub(crate) fn beyond_default_members(&self) -> Vec<&str> {
        let patterns = self.default_members.as_deref();
        let globs = patterns.and_then(|patterns| PathGlobs::new(&self.folder, patterns).ok());
        let Some(globs) = globs else { return Vec::new() };
        // A pattern also matches all that is below its folder, where other members may be.
        let depth = |path: &RepoPath| path.ancestors().count();
        let is_default = |package: &&Package| {
            globs.matches(&package.folder.child(MANIFEST))
                && globs.patterns().iter().any(|pattern| depth(pattern) == depth(&package.folder))
        };
        let others = self.members().filter(|package| !is_default(package));
        others.map(|package| &*package.name).collect()
    }

    /// Whether a dependency or a patch is in a folder that the repository does not hold.
    pub(crate) fn has_outside_crates(&self) -> bool {
        let dependencies = self.packages.iter().flat_map(|package| &package.dependencies);
        let mut origins = dependencies.map(|dependency| &dependency.origin).chain(&self.patches);
        origins.any(|origin| matches!(origin, Origin::Outside(_)))
    }

    /// Whether files of the repository take the place of third-party crates.
    pub(crate) fn has_stand_ins(&self) -> bool {
        !self.patches.is_empty() || !self.config.vendor_folders.is_empty()
    }

    pub(crate) fn manifest(&self) -> RepoPath {
        self.folder.child(MANIFEST)
    }

    /// For a lockfile outside the repository this is the usual place, which Cargo then ignores.
    pub(crate) fn lockfile(&self) -> RepoPath {
        match &self.lockfile_place {
            LockfilePlace::Inside(path) => path.clone(),
            LockfilePlace::Outside(_) => self.folder.child(LOCKFILE),
        }
    }

    /// Covers all in the manifests that resolution depends on, by meaning.
    pub(crate) fn resolution_key(&self) -> Digest {
        let mut encoder = Encoder::new("resolved manifests");
        for package in &self.packages {
            encoder.bytes(package.folder.as_bytes()).number(package.is_member.into());
            encoder.digest(&package.library_meaning).digest(&package.test_meaning);
        }
        let matters =
            |key: &str| key == "workspace.resolver" || ROOT_PATCH.patterns().contains(&key);
        for (key, meaning) in self.root_keys.iter().filter(|(key, _)| matters(key)) {
            encoder.bytes(key).digest(meaning);
        }
        encoder.finish()
    }

    /// Adds the config that a call has beyond the revision's own: that of `--config`, of ignored
    /// files, and of the repository's files that config outside it includes.
    pub(crate) fn add_config_of_call(&mut self, files: &Files<'_>, layers: &Layers) {
        for layer in &layers.all {
            if let Some(file) = &layer.file {
                let Some(path) = files.repo_path(file) else { continue };
                let is_known = self.config.cargo_files.contains(&path);
                if is_known && files.entry(&path).is_some() {
                    continue;
                }
                // An ignored file has no base to compare with, and fingerprints cover its settings.
                if !is_known && files.entry(&path).is_some() {
                    self.config.cargo_files.push(path);
                }
            }
            let folder = files.repo_path(&layer.root).unwrap_or_default();
            let file = Manifest { folder, table: layer.table.clone() };
            self.patches.extend(file.patches());
            self.config.add_cargo(file, &self.folder);
        }
    }
}
