//! Builds the [`Workspace`] of a revision, or takes it from the memo.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use bstr::ByteSlice;
use downwind_engine::repository::Checkout;
use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;
use foldhash::HashSet;

use super::config::{ToolConfig, cargo_config_paths, places};
use super::description::{LockfilePlace, Workspace};
use super::manifest::Manifest;
use super::metadata;
use super::package::{LOCKFILE, MANIFEST, Origin, Package};
use super::skeleton::{self, Skeleton};
use crate::args::CargoArgs;
use crate::error::Error;
use crate::files::Files;
use crate::rules::NEXTEST_CONFIG;
use crate::settings::Settings;

/// What Cargo has said of the working tree in this run, by the key of the memo.
pub(crate) type KnownWorkspaces = Mutex<BTreeMap<[u8; 32], Workspace>>;

/// Covers all that a [`Workspace`] depends on, but for the targets that Cargo finds by itself.
pub(crate) fn manifests_key(files: &Files<'_>, start: &RepoPath) -> Digest {
    let mut encoder = Encoder::new("manifests");
    encoder.bytes(start.as_bytes());
    for (path, content) in skeleton::manifests(files) {
        content.encode(encoder.bytes(path.as_bytes()));
    }
    let nextest = places(&NEXTEST_CONFIG, start).map(|(path, _)| path);
    let configs = cargo_config_paths(files, start).into_iter().chain(nextest);
    for (path, content) in
        configs.filter_map(|path| files.entry(&path).map(|content| (path, content)))
    {
        content.encode(encoder.bytes(path.as_bytes()));
    }
    for link in files.links.entries() {
        link.encode(&mut encoder);
    }
    encoder.finish()
}

/// The workspace that holds the manifest in the folder `start`.
pub(crate) fn load(
    files: &Files<'_>,
    checkout: Checkout,
    start: &RepoPath,
    settings: &Settings,
    known: &KnownWorkspaces,
) -> Result<Workspace, Error> {
    let mut key = Encoder::new("workspace");
    key.digest(&manifests_key(files, start));
    for entry in files.tree.entries().iter().filter(|entry| skeleton::may_be_target(&entry.path)) {
        key.bytes(entry.path.as_bytes());
    }
    // Cargo refuses a folder with no manifest that a glob of members matches.
    for folder in folders_beside_packages(files) {
        key.bytes(folder.as_bytes());
    }
    let key = key.finish().0;
    // Cargo finds members and targets on the disk, of which the key is only a likeness.
    if checkout == Checkout::Full && settings.gives_verdict {
        let mut known = known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Entry::Vacant(place) = known.entry(key) {
            place.insert(describe(files, checkout, start, &settings.args, &key)?);
        }
        return Ok(known[&key].clone());
    }
    if let Some(workspace) = files.contents.memo.get::<Workspace>(&key)
        && !(checkout == Checkout::Full
            && workspace.members().any(|member| has_ignored_target(files, member)))
    {
        return Ok(workspace);
    }
    describe(files, checkout, start, &settings.args, &key)
}

/// Asks Cargo, and keeps the answer in the memo under `key`.
fn describe(
    files: &Files<'_>,
    checkout: Checkout,
    start: &RepoPath,
    args: &CargoArgs,
    key: &[u8],
) -> Result<Workspace, Error> {
    let (folder, members) = ask_cargo(files, checkout, start, args)?;
    // The key does not cover ignored files, so an answer that depends on one is not kept.
    let is_in_tree = |package: &Package| {
        let sources = package.targets.iter().filter_map(|target| target.source.clone());
        sources.chain([package.folder.child(MANIFEST)]).all(|path| files.entry(&path).is_some())
    };
    let is_reproducible = members.iter().all(is_in_tree);
    let workspace = complete(files, folder, members)?;
    if is_reproducible {
        files.contents.remember(key, &workspace);
    }
    Ok(workspace)
}

fn folders_beside_packages(files: &Files<'_>) -> Vec<RepoPath> {
    let tree = files.tree;
    let mut folders = Vec::new();
    let packages = skeleton::manifests(files).map(|(path, _)| path.parent());
    let parents: BTreeSet<_> =
        packages.filter(|folder| !folder.is_root()).map(|folder| folder.parent()).collect();
    for parent in parents {
        let mut rest = tree.below(&parent);
        while let Some(file) = rest.next() {
            let inside = tree[file].path.relative_to(&parent).unwrap_or_default();
            if let Some((name, _)) = inside.split_once_str("/") {
                let folder = parent.child(name);
                // One file is enough to show a folder, so the search goes on after it.
                rest.start = tree.below(&folder).end.max(rest.start);
                folders.push(folder);
            }
        }
    }
    folders
}

/// Whether Cargo may find a target on disk that the tree does not show.
fn has_ignored_target(files: &Files<'_>, package: &Package) -> bool {
    let on_disk = |path: &RepoPath| files.contents.source.on_disk(path);
    let listed = |folder: RepoPath| {
        let entries = std::fs::read_dir(on_disk(&folder)).into_iter().flatten().flatten();
        entries.filter_map(move |entry| folder.join(entry.file_name().as_encoded_bytes()))
    };
    let in_folders = ["tests", "examples", "benches", "src/bin"]
        .into_iter()
        .flat_map(|name| listed(package.folder.child(name)));
    let roots = in_folders
        .map(|path| if path.as_bytes().ends_with(b".rs") { path } else { path.child("main.rs") });
    let fixed = ["build.rs", "src/lib.rs", "src/main.rs"].map(|name| package.folder.child(name));
    roots.chain(fixed).any(|path| files.entry(&path).is_none() && on_disk(&path).is_file())
}

fn ask_cargo(
    files: &Files<'_>,
    checkout: Checkout,
    start: &RepoPath,
    args: &CargoArgs,
) -> Result<(RepoPath, Vec<Package>), Error> {
    let source = files.contents.source;
    let context = source.on_disk(start);
    if checkout == Checkout::Full {
        return metadata::members(source.root(), &context.join(MANIFEST), &context, args);
    }
    // The crate that the user stands in may not exist in this revision.
    let mut manifests = start.ancestors().map(|folder| folder.child(MANIFEST));
    let manifest = manifests.find(|manifest| files.entry(manifest).is_some());
    let manifest = manifest.ok_or_else(|| Error::NoManifest(start.child(MANIFEST)))?;
    let skeleton = Skeleton::new(files)?;
    metadata::members(&skeleton.top, &skeleton.path(&manifest), &context, args)
        .map_err(|error| skeleton.translate(error))
}

/// Adds what the manifests say and Cargo's answer leaves out.
fn complete(
    files: &Files<'_>,
    folder: RepoPath,
    mut packages: Vec<Package>,
) -> Result<Workspace, Error> {
    let read = |folder: &RepoPath| -> Result<Option<Manifest>, Error> {
        Ok(files
            .toml(&folder.child(MANIFEST))?
            .map(|table| Manifest { folder: folder.clone(), table }))
    };
    let manifests =
        packages.iter().filter_map(|package| files.entry(&package.folder.child(MANIFEST)));
    files.contents.load(manifests.map(|entry| (entry, None)))?;
    let root = read(&folder)?.ok_or_else(|| Error::NoManifest(folder.child(MANIFEST)))?;
    for package in &mut packages {
        if let Some(manifest) = read(&package.folder)? {
            let (library, tests) = manifest.meanings(&root);
            package.library_meaning = library;
            package.test_meaning = tests;
            package.description = manifest.description(&root);
            for target in &mut package.targets {
                target.has_own_harness = manifest.has_own_harness(target);
            }
        }
    }

    let config = ToolConfig::read(files, &folder)?;
    let patches = [root.patches(), config.patches.clone()].concat();
    let mut known: HashSet<RepoPath> =
        packages.iter().map(|package| package.folder.clone()).collect();
    let origins = |package: &Package| {
        package.dependencies.iter().map(|dependency| dependency.origin.clone()).collect::<Vec<_>>()
    };
    let mut pending: Vec<Origin> =
        packages.iter().flat_map(origins).chain(patches.clone()).collect();
    while let Some(origin) = pending.pop() {
        let Origin::Folder(folder) = origin else { continue };
        if known.insert(folder.clone())
            && let Some(manifest) = read(&folder)?
        {
            let own_root = own_workspace(files, &manifest)?;
            let package = manifest.non_member(own_root.as_ref().unwrap_or(&manifest));
            pending.extend(origins(&package));
            packages.push(package);
        }
    }
    // Cargo builds the binaries of a crate that is no member only for an artifact dependency.
    let dependencies = packages.iter().flat_map(|package| &package.dependencies);
    let providers: HashSet<String> = dependencies
        .filter(|dependency| dependency.takes_binaries())
        .map(|dependency| dependency.name.clone())
        .collect();
    for package in &mut packages {
        if !package.is_member
            && providers.contains(&package.name)
            && let Some(manifest) = read(&package.folder)?
        {
            package.targets.extend(manifest.binaries());
        }
    }
    let lockfile_place = LockfilePlace::Inside(folder.child(LOCKFILE));
    let root_keys = root.root_keys();
    let unifies_host_features = root.uses_first_resolver();
    let default_members = root.get(&["workspace", "default-members"]).cloned();
    Ok(Workspace {
        folder,
        packages,
        excluded: Vec::new(),
        default_members: default_members.and_then(|list| list.try_into().ok()),
        patches,
        root_keys,
        unifies_host_features,
        config,
        lockfile_place,
    })
}

/// The root manifest that a non-member inherits from.
fn own_workspace(files: &Files<'_>, manifest: &Manifest) -> Result<Option<Manifest>, Error> {
    let named = manifest
        .get(&["package", "workspace"])
        .and_then(|path| manifest.folder.join(path.as_str()?));
    for folder in named.unwrap_or_else(|| manifest.folder.clone()).ancestors() {
        let table: toml::Table = files.toml(&folder.child(MANIFEST))?.unwrap_or_default();
        if table.contains_key("workspace") {
            return Ok(Some(Manifest { folder, table }));
        }
    }
    Ok(None)
}
