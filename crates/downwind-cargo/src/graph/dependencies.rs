//! Edges from manifests and the lockfile.

use bstr::ByteSlice;
use downwind_core::graph::{EdgeKind, Fact, Node, NodeId, SnapshotBuilder};
use downwind_core::repo::FileId;
use downwind_schema::digest::Digest;
use downwind_schema::path::RepoPath;
use foldhash::HashMap;

use super::file_sets::FileSets;
use super::nodes::labelled_node;
use crate::inventory::{Crate, Evidence, Inventory};
use crate::resolve::Lockfile;
use crate::workspace::{Dependency, DependencyKind, Origin, Package};

/// The key of the node for the whole lockfile, as Cargo will leave it.
pub(crate) const LOCKFILE_NODE: &str = "the resolved lockfile";
/// Starts the key of the node of a third-party crate.
const LOCKED: &str = "locked ";

/// The nodes of third-party crates, by name.
pub(super) type ThirdPartyNodes<'a> = HashMap<&'a str, Vec<NodeId>>;

pub(super) fn add<'a>(
    graph: &mut SnapshotBuilder,
    sets: &mut FileSets<'a>,
    inventory: &'a Inventory<'a>,
) -> ThirdPartyNodes<'a> {
    let libraries =
        inventory.crates.iter().map(|krate| (&krate.package.folder, krate.nodes.library)).collect();
    let third_party = ThirdPartyNodes::default();
    let mut linker = DependencyLinker { graph, sets, inventory, libraries, third_party };
    let lockfile = match inventory.evidence {
        Evidence::Unchanged(lockfile) => lockfile,
        Evidence::Resolved(resolutions) => resolutions.first().map(|(_, first)| &first.lockfile),
        Evidence::Lost(..) => None,
    };
    let locked = lockfile.map(|lockfile| linker.add_lockfile(lockfile));
    for krate in &inventory.crates {
        for dependency in &krate.package.dependencies {
            linker.link(krate, dependency, locked.as_ref());
        }
    }
    linker.third_party
}

/// Whether it is the node of a third-party crate.
pub(crate) fn is_locked(node: &Node) -> bool {
    node.key.starts_with(LOCKED)
}

/// Adds the node that only the steps which read the lockfile depend on.
pub(super) fn add_lockfile_node(graph: &mut SnapshotBuilder, inventory: &Inventory<'_>) {
    let Evidence::Resolved([(_, resolution), ..]) = inventory.evidence else { return };
    let path = inventory.workspace.lockfile();
    let (node, _) = labelled_node(graph, LOCKFILE_NODE, LOCKFILE_NODE, &path);
    let digest = resolution.lockfile.meaning();
    graph[node].facts.push(Fact { name: "its packages".into(), path, digest });
}

struct DependencyLinker<'a, 'g> {
    graph: &'g mut SnapshotBuilder,
    sets: &'g mut FileSets<'a>,
    inventory: &'a Inventory<'a>,
    /// The library node of each path crate, by folder.
    libraries: HashMap<&'a RepoPath, NodeId>,
    third_party: ThirdPartyNodes<'a>,
}

impl<'a> DependencyLinker<'a, '_> {
    fn link(
        &mut self,
        krate: &Crate<'_>,
        dependency: &Dependency,
        locked: Option<&LockfileNodes<'_>>,
    ) {
        let (from, edge) = match dependency.kind {
            DependencyKind::Normal => (krate.nodes.library, EdgeKind::Dependency),
            DependencyKind::Build => (krate.nodes.library, EdgeKind::BuildDependency),
            DependencyKind::Dev => (krate.nodes.tests, EdgeKind::DevDependency),
        };
        let found = match (&dependency.origin, locked) {
            (Origin::ThirdParty, Some(locked)) => locked.find(krate.package, dependency),
            (Origin::ThirdParty, None) => Vec::new(),
            (origin, _) => vec![self.path_crate(origin)],
        };
        if found.is_empty() {
            self.link_stand_ins(from, dependency, &edge);
        }
        for to in found {
            self.graph.link(from, to, edge.clone());
        }
        if dependency.takes_binaries() {
            // By name, since a patch may stand between the dependency and the crate.
            let crates = self.inventory.crates.iter();
            for provider in crates.filter(|krate| krate.package.name == dependency.name) {
                self.graph.link(from, provider.nodes.binaries, edge.clone());
            }
        }
    }

    /// The library in a folder, or an unmodelled node if the repository does not hold it.
    fn path_crate(&mut self, origin: &Origin) -> NodeId {
        let reason = match origin {
            Origin::Folder(folder) => match self.libraries.get(folder) {
                Some(&library) => return library,
                None => format!("git does not track the path dependency in {folder}"),
            },
            Origin::Outside(path) => {
                format!("the path dependency {path} is outside the repository")
            }
            Origin::ThirdParty => "a path dependency is not in the repository".to_owned(),
        };
        let (node, _) = self.graph.node(&reason);
        self.graph[node].unmodelled = Some(reason);
        node
    }

    fn add_lockfile(&mut self, lockfile: &'a Lockfile) -> LockfileNodes<'a> {
        let inventory = self.inventory;
        let path = inventory.workspace.lockfile();
        let by_version: HashMap<(&str, &str), &Crate<'_>> = inventory
            .crates
            .iter()
            .map(|krate| ((&*krate.package.name, &*krate.package.version), krate))
            .collect();
        let vendored = vendored_crates(inventory);
        let mut nodes = Vec::new();
        let mut path_crates = HashMap::default();
        for (position, package) in lockfile.packages.iter().enumerate() {
            let Some(source) = package.source else {
                let id = (&*package.name, &*package.version);
                path_crates.insert(id, position);
                // A stale lockfile may have a crate's old version.
                let krate = by_version.get(&id).copied().or_else(|| inventory.crate_named(id.0));
                nodes.push(match krate {
                    Some(krate) => krate.nodes.library,
                    None => self.path_crate(&Origin::ThirdParty),
                });
                continue;
            };
            let title = format!("{} {}", package.name, package.version);
            let (node, _) =
                labelled_node(self.graph, &format!("{LOCKED}{title} {source}"), &title, &path);
            let name = format!("the checksum of {title}").into();
            let digest = Digest::of("checksum", &package.checksum);
            self.graph[node].facts.push(Fact { name, path: path.clone(), digest });
            self.third_party.entry(&package.name).or_default().push(node);
            // `cargo vendor` adds the version to a folder's name only if it has to, or is told to.
            let files = vendored
                .get(title.replace(' ', "-").as_bytes())
                .or_else(|| vendored.get(package.name.as_bytes()));
            self.sets.add_files(self.graph, node, files.into_iter().flatten().copied());
            nodes.push(node);
        }
        // Path crates get their edges from their manifests, which tell the kinds of dependency apart.
        for (package, &node) in lockfile.packages.iter().zip(&nodes) {
            if package.source.is_some() {
                for &dependency in &package.dependencies {
                    self.graph.link(node, nodes[dependency], EdgeKind::Dependency);
                }
            }
        }
        LockfileNodes { lockfile, nodes, path_crates }
    }

    /// Without a lockfile entry, a third-party crate may use any patch and any vendored crate.
    fn link_stand_ins(&mut self, from: NodeId, dependency: &Dependency, edge: &EdgeKind) {
        let Inventory { workspace, crates, .. } = self.inventory;
        if !workspace.has_stand_ins() {
            return;
        }
        let replaces_dependency = |package: &Package| {
            package.name == dependency.name
                && satisfies(&package.version, dependency)
                && workspace.patches.contains(&Origin::Folder(package.folder.clone()))
        };
        if let Some(patch) = crates.iter().find(|krate| replaces_dependency(krate.package)) {
            self.graph.link(from, patch.nodes.library, edge.clone());
        } else {
            let any = self.any_stand_in();
            let reason = "a third-party dependency that the lockfile lacks may use it";
            self.graph.link(from, any, EdgeKind::Assumed(reason));
        }
    }

    fn any_stand_in(&mut self) -> NodeId {
        let inventory = self.inventory;
        let (any, is_new) = self.graph.node("any patched or vendored crate");
        if !is_new {
            return any;
        }
        self.graph[any].origin = inventory.workspace.manifest();
        for patch in &inventory.workspace.patches {
            let patch = self.path_crate(patch);
            self.graph.link(any, patch, EdgeKind::Part);
        }
        self.sets.add_files(self.graph, any, vendored_crates(inventory).into_values().flatten());
        if let Evidence::Unchanged(_) = inventory.evidence {
            let note = "without an up-to-date Cargo.lock, any third-party crate may use any patched or \
                        vendored one; `cargo update --workspace` narrows the selection";
            self.graph.notes.push(note.to_owned());
        }
        any
    }
}

/// The files of each vendored crate, by the name of its folder.
fn vendored_crates<'a>(inventory: &Inventory<'a>) -> HashMap<&'a [u8], Vec<FileId>> {
    let tree = inventory.tree;
    let mut crates: HashMap<&[u8], Vec<FileId>> = HashMap::default();
    for folder in &inventory.workspace.config.vendor_folders {
        for file in tree.below(folder) {
            let inside = tree[file].path.relative_to(folder).unwrap_or_default();
            if let Some((name, _)) = inside.split_once_str("/") {
                crates.entry(name).or_default().push(file);
            }
        }
    }
    crates
}

/// The lockfile, with a node for each of its packages.
struct LockfileNodes<'a> {
    lockfile: &'a Lockfile,
    nodes: Vec<NodeId>,
    /// The position of each path crate, by name and version.
    path_crates: HashMap<(&'a str, &'a str), usize>,
}

impl LockfileNodes<'_> {
    /// The nodes that a dependency resolves to. There are none if the lockfile is stale.
    fn find(&self, package: &Package, dependency: &Dependency) -> Vec<NodeId> {
        let packages = &self.lockfile.packages;
        let own = self.path_crates.get(&(&*package.name, &*package.version));
        let listed = own.into_iter().flat_map(|&own| &packages[own].dependencies);
        let matches = |&&position: &&usize| {
            packages[position].name == dependency.name
                && satisfies(&packages[position].version, dependency)
        };
        listed.filter(matches).map(|&position| self.nodes[position]).collect()
    }
}

fn satisfies(version: &str, dependency: &Dependency) -> bool {
    // No requirement at all also admits a pre-release.
    dependency.requirement == "*"
        || (semver::VersionReq::parse(&dependency.requirement).ok())
            .zip(semver::Version::parse(version).ok())
            .is_some_and(|(requirement, version)| requirement.matches(&version))
}
