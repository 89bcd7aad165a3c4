//! What the repository's Cargo and nextest config files point at.

use std::borrow::Cow;

use downwind_core::graph::Rule;
use downwind_schema::path::RepoPath;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::manifest::Manifest;
use super::package::{MANIFEST, Origin};
use crate::cargo_config::included_paths;
use crate::error::Error;
use crate::files::Files;
use crate::rules::{CARGO_CONFIG, NEXTEST_CONFIG};
use crate::scan::{Program, cargo_call};

/// The parts of tool config that bring other files in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ToolConfig {
    /// Where Cargo looks for config in the repository, whether or not a file is there.
    pub(crate) cargo_files: Vec<RepoPath>,
    /// Paths that Cargo's config may mean, such as a linker script or a runner.
    pub(crate) named_by_cargo: Vec<RepoPath>,
    /// Paths that nextest's config may mean, such as a setup script.
    pub(crate) named_by_nextest: Vec<RepoPath>,
    /// Folders of vendored crates.
    pub(crate) vendor_folders: Vec<RepoPath>,
    /// `[env]` entries: the name, the folder that it is relative to if any, and the value.
    pub(crate) variables: Vec<(String, Option<RepoPath>, String)>,
    /// Workspace programs that run for any test, as a runner or a setup script.
    pub(crate) programs: Vec<Program>,
    /// Each of Cargo's aliases, with a program that it builds.
    pub(crate) aliases: Vec<(String, Program)>,
    pub(super) patches: Vec<Origin>,
}

/// The paths of a rule in `folder` and each folder above it, nearest first.
pub(crate) fn places(
    rule: &'static Rule,
    folder: &RepoPath,
) -> impl Iterator<Item = (RepoPath, RepoPath)> + use<> {
    folder
        .ancestors()
        .flat_map(|base| rule.patterns().iter().map(move |path| (base.child(path), base.clone())))
}

/// The places of Cargo's config in `folder` and above it, and of all that the files there include.
pub(super) fn cargo_config_paths(files: &Files<'_>, folder: &RepoPath) -> Vec<RepoPath> {
    let mut paths: Vec<RepoPath> = places(&CARGO_CONFIG, folder).map(|(path, _)| path).collect();
    let mut opened = HashSet::default();
    let mut next = 0;
    while let Some(path) = paths.get(next).cloned() {
        next += 1;
        // Through a link to a folder, one file can include itself under ever longer paths.
        let real_folder = files.follow(&RepoPath::root(), path.parent().as_bytes()).path;
        if !opened.insert((real_folder, path.file_name().to_vec())) {
            continue;
        }
        // A file that cannot be parsed is reported where its settings are read.
        let table: Table = files.toml(&path).ok().flatten().unwrap_or_default();
        for included in included_paths(&table) {
            let included = match files.inside(included) {
                Some(from_top) => RepoPath::root().join(from_top),
                None if included.starts_with('/') => None,
                None => path.parent().join(included),
            };
            if let Some(included) = included.filter(|included| !paths.contains(included)) {
                paths.push(included);
            }
        }
    }
    paths
}

impl ToolConfig {
    pub(super) fn read(files: &Files<'_>, workspace: &RepoPath) -> Result<Self, Error> {
        let cargo_files = cargo_config_paths(files, workspace);
        let mut config = Self { cargo_files: cargo_files.clone(), ..Self::default() };
        for path in cargo_files {
            if let Some(table) = files.toml(&path)? {
                config.add_cargo(Manifest { folder: path.parent().parent(), table }, workspace);
            }
        }
        for (path, folder) in places(&NEXTEST_CONFIG, workspace) {
            // nextest reports its own errors; until then the file is an invalidator like any other.
            let table: Table = files.toml(&path).ok().flatten().unwrap_or_default();
            for (_, scripts) in table.iter().filter(|(key, _)| key.starts_with("script")) {
                config.programs.extend(commands(scripts));
                config.named_by_nextest.extend(paths(scripts, &folder));
            }
        }
        Ok(config)
    }

    pub(super) fn add_cargo(&mut self, file: Manifest, workspace: &RepoPath) {
        let entries = |key| file.get(&[key]).and_then(Value::as_table).into_iter().flatten();
        for (name, entry) in entries("env") {
            let is_relative = entry.get("relative").and_then(Value::as_bool) == Some(true);
            let value = entry.get("value").unwrap_or(entry).as_str().unwrap_or_default();
            self.variables.push((
                name.clone(),
                is_relative.then(|| file.folder.clone()),
                value.to_owned(),
            ));
        }
        for (name, expansion) in entries("alias") {
            let programs = lines(expansion).into_iter().flat_map(|line| cargo_call(&line));
            self.aliases.extend(programs.map(|program| (name.clone(), program)));
        }
        let folders = entries("source").filter_map(|(_, source)| source.get("directory")?.as_str());
        self.vendor_folders.extend(folders.filter_map(|folder| file.folder.join(folder)));
        for patch in file.patches() {
            // A skeleton resolves with the checkout's copy of this manifest, on both sides.
            if let Origin::Folder(folder) = &patch {
                self.named_by_cargo.push(folder.child(MANIFEST));
            }
            self.patches.push(patch);
        }
        // The lockfile, which `resolver` may name, counts by its meaning.
        let is_modelled =
            |key: &str| matches!(key, "alias" | "include" | "patch" | "resolver" | "source");
        for (_, value) in file.table.iter().filter(|(key, _)| !is_modelled(key)) {
            self.programs.extend(commands(value));
            // Flags are relative to the workspace.
            for folder in [&file.folder, workspace] {
                self.named_by_cargo.extend(paths(value, folder));
            }
        }
    }
}

/// Each string, and each list of strings, below a value, as words.
fn lines(value: &Value) -> Vec<Vec<Cow<'_, str>>> {
    match value {
        Value::String(text) => vec![text.split_whitespace().map(Cow::from).collect()],
        Value::Array(values) => vec![values.iter().flat_map(lines).flatten().collect()],
        Value::Table(table) => table.values().flat_map(lines).collect(),
        _ => Vec::new(),
    }
}

fn commands(value: &Value) -> Vec<Program> {
    let mut programs = Vec::new();
    for line in lines(value) {
        if line.iter().any(|word| word == "cargo") {
            programs.extend(cargo_call(&line));
        }
        let built = line.iter().filter(|word| word.contains("debug/") || word.contains("release/"));
        programs.extend(
            built.filter_map(|path| Some(Program::Binary(path.rsplit('/').next()?.into()))),
        );
    }
    programs
}

/// Every word that could be a path below or beside `folder`, as in `link-arg=-Tboard/link.x`.
fn paths(value: &Value, folder: &RepoPath) -> Vec<RepoPath> {
    let lines = lines(value);
    let words = lines.iter().flatten().flat_map(|word| word.split(['=', ',', '"', '\'']));
    let unflagged =
        words.map(|word| word.strip_prefix('-').and_then(|flag| flag.get(1..)).unwrap_or(word));
    unflagged.filter_map(|word| folder.join(word)).filter(|path| !folder.is_within(path)).collect()
}
