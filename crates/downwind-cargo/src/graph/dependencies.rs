//! Edges from manifests, the lockfile and feature resolution.

use bstr::ByteSlice;
use downwind_core::graph::{EdgeKind, Fact, NodeId};
use downwind_core::repo::FileId;
use downwind_schema::digest::Digest;
use downwind_schema::path::RepoPath;
use foldhash::HashMap;

use super::{Builder, Evidence, Role};
use crate::resolve::{Lockfile, Units};
use crate::workspace::{Dependency, DependencyKind, Origin, Package};

/// The lockfile, with a node for each of its packages.
struct Locked<'a> {
    lockfile: &'a Lockfile,
    nodes: Vec<NodeId>,
    path_crates: HashMap<(&'a str, &'a str), usize>,
}

impl Locked<'_> {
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

impl<'a> Builder<'a> {
    pub(super) fn add_dependencies(&mut self) {
        let lockfile = match self.subject.evidence {
            Evidence::Unchanged(lockfile) => lockfile,
            Evidence::Resolved(resolutions) => {
                resolutions.first().map(|(_, first)| &first.lockfile)
            }
            Evidence::Lost(..) => None,
        };
        let locked = lockfile.map(|lockfile| self.add_locked(lockfile));
        let by_folder: HashMap<&RepoPath, NodeId> =
            self.crates.iter().map(|krate| (&krate.package.folder, krate.library)).collect();
        for index in 0..self.crates.len() {
            let package = self.crates[index].package;
            for dependency in &package.dependencies {
                let (role, link) = match dependency.kind {
                    DependencyKind::Normal => (Role::Library, EdgeKind::Dependency),
                    DependencyKind::Build => (Role::BuildScript, EdgeKind::BuildDependency),
                    DependencyKind::Dev => (Role::Test, EdgeKind::DevDependency),
                };
                let from = self.crates[index].node(role);
                let found = match &dependency.origin {
                    Origin::ThirdParty => locked
                        .as_ref()
                        .map(|locked| locked.find(package, dependency))
                        .unwrap_or_default(),
                    origin => vec![self.path_crate(origin, &by_folder)],
                };
                if found.is_empty() {
                    self.assume_any_stand_in(from, dependency, &link, &by_folder);
                }
                found.into_iter().for_each(|to| self.draft.link(from, to, link.clone()));
                if dependency.takes_binaries() {
                    // By name, since a patch may stand between the dependency and the crate.
                    for krate in
                        self.crates.iter().filter(|krate| krate.package.name == dependency.name)
                    {
                        self.draft.link(from, krate.binaries, link.clone());
                    }
                }
            }
        }
        if let Evidence::Resolved(resolutions) = self.subject.evidence {
            resolutions
                .iter()
                .for_each(|(call, resolution)| self.add_features(call, &resolution.units));
        }
    }

    /// The library in a folder, or a gap if the repository does not hold it.
    fn path_crate(&mut self, origin: &Origin, by_folder: &HashMap<&RepoPath, NodeId>) -> NodeId {
        let unmodelled = match origin {
            Origin::Folder(folder) if by_folder.contains_key(folder) => return by_folder[folder],
            Origin::Folder(folder) => format!("git does not track the path dependency in {folder}"),
            Origin::Outside(path) => {
                format!("the path dependency {path} is outside the repository")
            }
            Origin::ThirdParty => "a path dependency is not in the repository".to_owned(),
        };
        let (node, _) = self.draft.node(&unmodelled);
        self.draft[node].unmodelled = Some(unmodelled);
        node
    }

    fn add_locked(&mut self, lockfile: &'a Lockfile) -> Locked<'a> {
        let path = self.subject.workspace.lockfile();
        let mut libraries: HashMap<(&str, &str), NodeId> = HashMap::default();
        libraries.extend(
            self.crates
                .iter()
                .map(|krate| ((&*krate.package.name, &*krate.package.version), krate.library)),
        );
        let vendored = self.vendored_crates();
        let mut locked = Locked { lockfile, nodes: Vec::new(), path_crates: HashMap::default() };
        let mut third_party = Vec::new();
        for (position, package) in lockfile.packages.iter().enumerate() {
            let id = (&*package.name, &*package.version);
            let Some(source) = package.source else {
                locked.path_crates.insert(id, position);
                // A stale lockfile may have a crate's old version.
                let by_name = || {
                    self.crates
                        .iter()
                        .find(|krate| krate.package.name == package.name)
                        .map(|krate| krate.library)
                };
                let library = libraries.get(&id).copied().or_else(by_name);
                locked.nodes.push(
                    library.unwrap_or_else(|| {
                        self.path_crate(&Origin::ThirdParty, &HashMap::default())
                    }),
                );
                continue;
            };
            let title = format!("{} {}", package.name, package.version);
            let (node, _) = self.labelled_node(&format!("locked {title} {source}"), &title, &path);
            let name = format!("the checksum of {title}").into();
            let digest = Digest::of("checksum", &package.checksum);
            self.draft[node].facts.push(Fact { name, path: path.clone(), digest });
            // Any of them may be a macro, or have a build script.
            self.draft[node].runs_in_build = true;
            self.third_party.entry(&package.name).or_default().push(node);
            let exact = vendored.get(title.replace(' ', "-").as_bytes());
            self.add_files(
                node,
                exact
                    .or_else(|| vendored.get(package.name.as_bytes()))
                    .cloned()
                    .unwrap_or_default(),
            );
            locked.nodes.push(node);
            third_party.push(position);
        }
        for position in third_party {
            for &dependency in &lockfile.packages[position].dependencies {
                self.draft.link(
                    locked.nodes[position],
                    locked.nodes[dependency],
                    EdgeKind::Dependency,
                );
            }
        }
        locked
    }

    /// The files of each vendored crate, by the name of its folder.
    fn vendored_crates(&self) -> HashMap<&'a [u8], Vec<FileId>> {
        let tree = self.files.tree;
        let mut crates: HashMap<&[u8], Vec<FileId>> = HashMap::default();
        for folder in &self.subject.workspace.config.vendor_folders {
            for file in tree.below(folder) {
                if let Some((name, _)) =
                    tree[file].path.relative_to(folder).and_then(|path| path.split_once_str("/"))
                {
                    crates.entry(name).or_default().push(file);
                }
            }
        }
        crates
    }

    /// Without a lockfile entry, a third-party crate may use any patch and any vendored crate.
    fn assume_any_stand_in(
        &mut self,
        from: NodeId,
        dependency: &Dependency,
        link: &EdgeKind,
        by_folder: &HashMap<&RepoPath, NodeId>,
    ) {
        let workspace = self.subject.workspace;
        if !workspace.has_stand_ins() {
            return;
        }
        let is_patch =
            |package: &Package| workspace.patches.contains(&Origin::Folder(package.folder.clone()));
        let replaces = |package: &Package| {
            package.name == dependency.name
                && satisfies(&package.version, dependency)
                && is_patch(package)
        };
        if let Some(patch) = self.crates.iter().find(|krate| replaces(krate.package)) {
            return self.draft.link(from, patch.library, link.clone());
        }
        let (any, is_new) = self.draft.node("any patched or vendored crate");
        if is_new {
            self.draft[any].origin = workspace.manifest();
            for patch in &workspace.patches {
                let patch = self.path_crate(patch, by_folder);
                self.draft.link(any, patch, EdgeKind::Part);
            }
            self.add_files(any, self.vendored_crates().into_values().flatten());
            if let Evidence::Unchanged(_) = self.subject.evidence {
                let note = "without an up-to-date Cargo.lock, any third-party crate may use any patched or \
                            vendored one; `cargo update --workspace` narrows the selection";
                self.draft.notes.push(note.to_owned());
            }
        }
        self.draft.link(
            from,
            any,
            EdgeKind::Assumed("a third-party dependency that the lockfile lacks may use it"),
        );
    }

    /// Features are a graph of their own, since one library can be built twice with different ones.
    fn add_features(&mut self, call: &str, units: &Units) {
        let manifest = self.subject.workspace.manifest();
        let mut nodes = Vec::new();
        let mut copies: HashMap<(&str, bool), usize> = HashMap::default();
        for unit in &units.all {
            let mut key = format!("features in {call} of {} {}", unit.package, unit.on_host);
            // An artifact dependency for a platform of its own is one more copy on the same side.
            let count = copies.entry((&unit.package, unit.on_host)).or_default();
            *count += 1;
            if *count > 1 {
                key = format!("{key}, copy {count}");
            }
            let (node, _) = self.labelled_node(&key, unit.name(), &manifest);
            let fact = Fact {
                name: format!("the features of {}", unit.title()).into(),
                path: manifest.clone(),
                digest: Digest::of("features", &unit.features),
            };
            self.draft[node].facts.push(fact);
            nodes.push(node);
        }
        for (unit, &node) in units.all.iter().zip(&nodes) {
            unit.dependencies
                .iter()
                .for_each(|&to| self.draft.link(node, nodes[to], EdgeKind::Dependency));
        }
        let members: HashMap<&str, (NodeId, NodeId)> =
            (self.crates.iter().filter(|krate| krate.package.is_member))
                .map(|krate| (&*krate.package.name, (krate.binaries, krate.tests)))
                .collect();
        let on_host = units.all.iter().zip(&nodes).filter(|(unit, _)| unit.on_host);
        let host_copies: HashMap<&String, &NodeId> =
            on_host.map(|(unit, node)| (&unit.package, node)).collect();
        for (name, root) in &units.roots {
            let Some(&(binaries, tests)) = members.get(&**name) else { continue };
            // A member is affected if any build of it is, also the one for others' build scripts.
            if let Some(&&copy) = host_copies.get(&units.all[*root].package) {
                self.draft.link(tests, copy, EdgeKind::Part);
            }
            self.draft.link(binaries, nodes[*root], EdgeKind::Part);
            units.all[*root]
                .dev_dependencies
                .iter()
                .for_each(|&to| self.draft.link(tests, nodes[to], EdgeKind::DevDependency));
        }
    }
}
