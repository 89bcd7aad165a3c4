//! What one revision holds: its crates, the owner of each file, and what only the disk has.
//!
//! It is worked out once and then only read, both by `discover` and by `graph`.

mod crates;
mod disk;
mod ownership;
mod role;
mod subject;

use downwind_core::repo::{FileId, Mode, Tree};
use downwind_schema::path::RepoPath;
use foldhash::HashMap;

use crate::files::Files;
use crate::settings::Settings;
use crate::workspace::{DependencyKind, MANIFEST, Origin, Workspace};
use disk::Disk;
use ownership::Owners;

pub(crate) use crates::{Crate, CrateNodes, DeclaredFiles};
pub(crate) use disk::is_tools_own;
pub(crate) use ownership::{ROOT_PATHS, conventional_role};
pub(crate) use role::{Part, Role};
pub(crate) use subject::{Evidence, Subject};

pub(crate) struct Inventory<'a> {
    pub(crate) files: &'a Files<'a>,
    pub(crate) tree: &'a Tree,
    pub(crate) workspace: &'a Workspace,
    pub(crate) settings: &'a Settings,
    pub(crate) evidence: Evidence<'a>,
    pub(crate) disk: Disk<'a>,
    /// In the order of [`Workspace::packages`].
    pub(crate) crates: Vec<Crate<'a>>,
    pub(crate) submodules: Vec<FileId>,
    owners: Owners,
    /// The positions of the helper crates, by folder.
    helpers: HashMap<&'a RepoPath, usize>,
}

impl<'a> Inventory<'a> {
    /// `nodes` has those of each package of the workspace, in order.
    pub(crate) fn new(subject: Subject<'a>, nodes: Vec<CrateNodes>) -> Self {
        let Subject { files, workspace, settings, evidence, .. } = subject;
        let tree: &Tree = files.tree;
        let disk = Disk::new(subject);
        let helpers = crates::helpers(&workspace.packages);
        let mut crates = Vec::with_capacity(nodes.len());
        for (index, nodes) in nodes.into_iter().enumerate() {
            let is_helper = helpers.contains_key(&workspace.packages[index].folder);
            crates.push(Crate::new(subject, &disk, index, nodes, is_helper));
        }
        let owners = Owners::assign(tree, &mut crates);
        let submodules =
            (0..tree.entries().len()).filter(|&file| tree[file].mode == Mode::Submodule).collect();
        Self {
            files,
            tree,
            workspace,
            settings,
            evidence,
            disk,
            crates,
            submodules,
            owners,
            helpers,
        }
    }

    pub(crate) fn crate_named(&self, name: &str) -> Option<&Crate<'a>> {
        self.crates.iter().find(|krate| krate.package.name == name)
    }

    /// The innermost crate whose folder holds a file.
    pub(crate) fn owner(&self, file: FileId) -> Option<&Crate<'a>> {
        self.owners.of(file).map(|index| &self.crates[index])
    }

    pub(crate) fn owns(&self, krate: &Crate<'_>, file: FileId) -> bool {
        self.owners.of(file) == Some(krate.index)
    }

    /// The files in a crate's folders, but for those that are compared by meaning or declared inert.
    pub(crate) fn owned_files(&self, krate: &Crate<'_>) -> Vec<FileId> {
        let modelled =
            [krate.folder.child(MANIFEST), self.workspace.manifest(), self.workspace.lockfile()];
        let counts =
            |path: &RepoPath| !modelled.contains(path) && !self.settings.inert.matches(path);
        self.tree
            .at_or_below(&krate.folder)
            .filter(|&file| self.owns(krate, file) && counts(&self.tree[file].path))
            .collect()
    }

    /// The helper crates among a crate's dependencies of one kind.
    pub(crate) fn helpers_of(
        &self,
        krate: &Crate<'_>,
        kind: DependencyKind,
    ) -> impl Iterator<Item = &Crate<'a>> {
        let dependencies = self.crates[krate.index].package.dependencies.iter();
        dependencies.filter_map(move |dependency| match &dependency.origin {
            Origin::Folder(folder) if dependency.kind == kind => {
                self.helpers.get(folder).map(|&index| &self.crates[index])
            }
            _ => None,
        })
    }

    /// Whether there is anything at a path, as far as git knows. A submodule that is not checked
    /// out may hold any path.
    pub(crate) fn exists(&self, path: &RepoPath) -> bool {
        let may_hold_path = |&submodule: &FileId| {
            let folder = &self.tree[submodule].path;
            path.is_within(folder) && self.tree.below(folder).is_empty()
        };
        self.tree.contains(path) || self.submodules.iter().any(may_hold_path)
    }
}
