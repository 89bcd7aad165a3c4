//! Applies Cargo's rules: the inputs whose change widens the selection.

use downwind_core::graph::{
    Boundary, EdgeKind, Invalidator, Recognised, Rule, Site, SnapshotBuilder,
};
use downwind_core::repo::FileId;
use downwind_schema::path::RepoPath;

use super::file_sets::FileSets;
use super::{programs, untracked};
use crate::inventory::{Evidence, Inventory};
use crate::rules;
use crate::workspace::places;

pub(super) fn add(graph: &mut SnapshotBuilder, sets: &mut FileSets<'_>, inventory: &Inventory<'_>) {
    add_root_keys(graph, inventory);
    add_tool_config(graph, sets, inventory);
    claim_resolved_files(graph, sets, inventory);
}

/// The keys of the root manifest whose effect no evidence can narrow.
fn add_root_keys(graph: &mut SnapshotBuilder, inventory: &Inventory<'_>) {
    let invalidator = |rule, detail: &str, digest| Invalidator {
        rule,
        path: inventory.workspace.manifest(),
        detail: Some(detail.to_owned()),
        digest,
        boundary: Boundary::All,
    };
    for (key, meaning) in &inventory.workspace.root_keys {
        let rule = rule_of_root_key(key);
        if rule.evidence.is_none() {
            graph.invalidators.push(invalidator(rule, key, *meaning));
        }
    }
    if let Evidence::Lost(cause, digest) = inventory.evidence {
        graph.invalidators.push(invalidator(&rules::RESOLUTION, cause, digest));
    }
}

fn rule_of_root_key(key: &str) -> &'static Rule {
    let lists_key =
        |rule: &&Rule| matches!(rule.recognised, Recognised::RootKeys(keys) if keys.contains(&key));
    rules::ALL.iter().copied().find(lists_key).unwrap_or(&rules::ROOT_OTHER)
}

/// The config of Cargo, rustup and nextest, and the files and programs that it names.
fn add_tool_config(
    graph: &mut SnapshotBuilder,
    sets: &mut FileSets<'_>,
    inventory: &Inventory<'_>,
) {
    let workspace = inventory.workspace;
    let config = &workspace.config;
    for path in &config.cargo_files {
        add_path(graph, sets, inventory, &rules::CARGO_CONFIG, path);
    }
    for rule in [&rules::TOOLCHAIN, &rules::NEXTEST_CONFIG] {
        for (path, _) in places(rule, &workspace.folder) {
            add_path(graph, sets, inventory, rule, &path);
        }
    }
    for (rule, paths) in [
        (&rules::CARGO_CONFIG, &config.named_by_cargo),
        (&rules::NEXTEST_CONFIG, &config.named_by_nextest),
    ] {
        for path in paths.iter().filter(|path| inventory.tree.contains(path)) {
            add_path(graph, sets, inventory, rule, path);
        }
    }
    for program in &config.programs {
        for krate in &inventory.crates {
            let site = Site { path: workspace.manifest(), line: 0 };
            programs::link(graph, inventory, krate.nodes.tests, program, site);
        }
    }
}

/// Offline query data is read by the macros of whichever crates use sqlx.
pub(super) fn add_sqlx_data(
    graph: &mut SnapshotBuilder,
    sets: &mut FileSets<'_>,
    inventory: &Inventory<'_>,
) {
    let rule = &rules::SQLX;
    for (path, _) in places(rule, &inventory.workspace.folder) {
        if !inventory.tree.contains(&path) {
            continue;
        }
        let set = sets.set_at(graph, &path);
        sets.claim_set(graph, set);
        // With no known user, the data may be anyone's.
        let mut boundary = Boundary::All;
        for user in inventory.crates.iter().filter(|krate| krate.package.uses_family("sqlx")) {
            graph.link(user.nodes.library, set, EdgeKind::Invalidator(rule));
            boundary = Boundary::Linked(rule.scope);
        }
        for file in inventory.tree.at_or_below(&path) {
            add_file(graph, sets, inventory, rule, file, boundary);
        }
    }
}

/// The root manifest and the lockfile count by their meaning, through resolution.
fn claim_resolved_files(
    graph: &mut SnapshotBuilder,
    sets: &mut FileSets<'_>,
    inventory: &Inventory<'_>,
) {
    for path in [inventory.workspace.manifest(), inventory.workspace.lockfile()] {
        let real_path = inventory.files.follow(&RepoPath::root(), path.as_bytes()).path;
        if let Some(file) = real_path.and_then(|path| inventory.tree.find(&path)) {
            sets.claim_file(file);
        }
        if inventory.disk.is_unversioned(&path) {
            graph.unversioned.push(path);
        }
    }
}

/// Makes invalidators of the files at a path, and of the symbolic links on the way there.
fn add_path(
    graph: &mut SnapshotBuilder,
    sets: &mut FileSets<'_>,
    inventory: &Inventory<'_>,
    rule: &'static Rule,
    path: &RepoPath,
) {
    let destination = inventory.files.follow(&RepoPath::root(), path.as_bytes());
    let Some(path) = destination.path else { return };
    untracked::add_if_unversioned(graph, inventory, None, &path);
    for file in inventory.tree.at_or_below(&path).chain(destination.links) {
        add_file(graph, sets, inventory, rule, file, Boundary::All);
    }
}

fn add_file(
    graph: &mut SnapshotBuilder,
    sets: &mut FileSets<'_>,
    inventory: &Inventory<'_>,
    rule: &'static Rule,
    file: FileId,
    boundary: Boundary,
) {
    let entry = &inventory.tree[file];
    sets.claim_file(file);
    graph.invalidators.push(Invalidator {
        rule,
        path: entry.path.clone(),
        detail: None,
        digest: entry.digest(),
        boundary,
    });
}
