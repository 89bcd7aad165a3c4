//! Libraries that only tests and build scripts use. Their paths and commands mean the repository's,
//! where those of shipped code mean its user's.

use downwind_schema::path::RepoPath;
use foldhash::HashMap;

use super::climbs::Climbs;
use super::{Builder, Role};
use crate::workspace::{DependencyKind, Origin, Package, TargetKind};

pub(super) struct Helpers {
    /// The helper crates, by folder.
    by_folder: HashMap<RepoPath, usize>,
    /// For each crate that has been read.
    pub(super) climbs: Vec<Climbs>,
}

impl Helpers {
    pub(super) fn among(packages: &[Package]) -> Self {
        let mut is_shipped: HashMap<&RepoPath, bool> = HashMap::default();
        for package in packages {
            for dependency in &package.dependencies {
                if let Origin::Folder(folder) = &dependency.origin
                    && *folder != package.folder
                {
                    *is_shipped.entry(folder).or_default() |=
                        dependency.kind == DependencyKind::Normal;
                }
            }
        }
        let helpers = packages.iter().enumerate().filter(|(_, package)| {
            is_shipped.get(&package.folder) == Some(&false) && !package.has(TargetKind::Binary)
        });
        let by_folder = helpers.map(|(index, package)| (package.folder.clone(), index)).collect();
        Self { by_folder, climbs: Vec::new() }
    }
}

impl Builder<'_> {
    /// Whether a crate's code in this role is written to run outside the repository.
    pub(super) fn is_shipped(&self, index: usize, role: Role) -> bool {
        matches!(role, Role::Library | Role::Binary)
            && !self.helpers.by_folder.contains_key(&self.crates[index].package.folder)
    }

    /// The helpers among a crate's dependencies of one kind.
    pub(super) fn helpers_of(
        &self,
        index: usize,
        kind: DependencyKind,
    ) -> impl Iterator<Item = usize> {
        let dependencies = self.crates[index].package.dependencies.iter();
        dependencies.filter_map(move |dependency| match &dependency.origin {
            Origin::Folder(folder) if dependency.kind == kind => {
                self.helpers.by_folder.get(folder).copied()
            }
            _ => None,
        })
    }
}
