//! A package, with what the graph needs to know about it.

use downwind_core::graph::NodeId;
use downwind_core::repo::{FileId, PathGlobs, Reached};
use downwind_schema::path::RepoPath;
use foldhash::HashMap;

use super::disk::Disk;
use super::role::Role;
use super::subject::Subject;
use crate::files::Files;
use crate::workspace::{DependencyKind, Origin, Package, TargetKind};

pub(crate) struct Crate<'a> {
    /// Its position among the workspace's packages.
    pub(crate) index: usize,
    pub(crate) package: &'a Package,
    pub(crate) nodes: CrateNodes,
    /// Its folder, with symbolic links followed.
    pub(crate) folder: RepoPath,
    /// It is the workspace's root package, and so owns only its targets' folders.
    pub(crate) is_root: bool,
    /// Its folder holds files that are not its own.
    pub(crate) shares_folder: bool,
    /// Its `inputs` in config.
    pub(crate) inputs: Option<DeclaredFiles<'a>>,
    /// Its `test_inputs` in config.
    pub(crate) test_inputs: Option<DeclaredFiles<'a>>,
    /// See [`helpers`].
    is_helper: bool,
}

/// The three nodes of a package.
#[derive(Clone, Copy)]
pub(crate) struct CrateNodes {
    pub(crate) library: NodeId,
    pub(crate) binaries: NodeId,
    pub(crate) tests: NodeId,
}

/// A list of patterns in config, and what it matches.
pub(crate) struct DeclaredFiles<'a> {
    pub(crate) globs: &'a PathGlobs,
    /// The files that match by their own path, in order.
    pub(crate) direct: Vec<FileId>,
    /// What only symbolic links lead to, and the patterns that match by no name at all.
    pub(crate) linked: Reached,
    /// The patterns that match nothing in git and name nothing on disk. The disk decides for the
    /// base too, so that both sides agree.
    pub(crate) mistaken: Vec<RepoPath>,
}

impl<'a> Crate<'a> {
    pub(super) fn new(
        subject: Subject<'a>,
        disk: &Disk<'_>,
        index: usize,
        nodes: CrateNodes,
        is_helper: bool,
    ) -> Self {
        let package = &subject.workspace.packages[index];
        let real_folder = subject.files.follow(&RepoPath::root(), package.folder.as_bytes()).path;
        let is_root = package.folder == subject.workspace.folder;
        let declared = subject.settings.crates.get(&package.name);
        let matching = |globs| DeclaredFiles::new(subject.files, disk, globs);
        Self {
            index,
            package,
            nodes,
            folder: real_folder.unwrap_or_else(|| package.folder.clone()),
            is_root,
            shares_folder: is_root,
            inputs: declared.and_then(|declared| declared.inputs.as_ref()).map(matching),
            test_inputs: declared.and_then(|declared| declared.test_inputs.as_ref()).map(matching),
            is_helper,
        }
    }

    pub(crate) fn node(&self, role: Role) -> NodeId {
        match role {
            Role::BuildScript | Role::Library => self.nodes.library,
            Role::Binary => self.nodes.binaries,
            Role::Test => self.nodes.tests,
        }
    }

    /// Whether its code in this role is written to run outside the repository, so that its paths
    /// and commands mean its user's.
    pub(crate) fn is_shipped(&self, role: Role) -> bool {
        matches!(role, Role::Library | Role::Binary) && !self.is_helper
    }

    /// Whether config lists the inputs of its code in this role, which replaces any widening. A
    /// list with a mistaken pattern does not count.
    pub(crate) fn has_declared_inputs(&self, role: Role) -> bool {
        let is_sound = |list: &Option<DeclaredFiles<'_>>| {
            list.as_ref().is_some_and(|list| list.mistaken.is_empty())
        };
        is_sound(&self.inputs) || role == Role::Test && is_sound(&self.test_inputs)
    }
}

impl<'a> DeclaredFiles<'a> {
    fn new(files: &Files<'_>, disk: &Disk<'_>, globs: &'a PathGlobs) -> Self {
        let direct = globs.files(files.tree);
        let mut linked = Reached::default();
        if files.links.is_empty() {
            linked.unmatched = globs.unmatched(files.tree).into_iter().cloned().collect();
        } else {
            linked = files.links.matching(globs);
            linked.files.retain(|file| direct.binary_search(file).is_err());
        }
        let mistaken = linked.unmatched.iter().filter(|path| !disk.has(path)).cloned().collect();
        Self { globs, direct, linked, mistaken }
    }
}

/// The positions of the helper crates, by folder. A helper is a library that only tests and build
/// scripts use, so its paths and commands mean the repository's.
pub(super) fn helpers(packages: &[Package]) -> HashMap<&RepoPath, usize> {
    let mut is_shipped: HashMap<&RepoPath, bool> = HashMap::default();
    for package in packages {
        for dependency in &package.dependencies {
            if let Origin::Folder(folder) = &dependency.origin
                && *folder != package.folder
            {
                *is_shipped.entry(folder).or_default() |= dependency.kind == DependencyKind::Normal;
            }
        }
    }
    let is_helper = |package: &Package| {
        is_shipped.get(&package.folder) == Some(&false) && !package.has(TargetKind::Binary)
    };
    packages
        .iter()
        .enumerate()
        .filter(|(_, package)| is_helper(package))
        .map(|(index, package)| (&package.folder, index))
        .collect()
}
