//! What the repository's Cargo and nextest config files point at.

use std::borrow::Cow;

use downwind_core::RepoPath;
use downwind_core::registry::{CARGO_CONFIG, NEXTEST_CONFIG, Rule};
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::manifest::Manifest;
use super::{MANIFEST, Origin};
use crate::error::Error;
use crate::files::Files;
use crate::scan::{Program, cargo_call};

/// The parts of tool config that bring other files in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ToolConfig {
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

impl ToolConfig {
    pub(super) fn read(files: &Files<'_>, workspace: &RepoPath) -> Result<Self, Error> {
        let mut config = Self::default();
        for (path, folder) in places(&CARGO_CONFIG, workspace) {
            if let Some(table) = files.toml(&path)? {
                config.add_cargo(Manifest { folder, table }, workspace);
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

    fn add_cargo(&mut self, file: Manifest, workspace: &RepoPath) {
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
        for (key, value) in
            file.table.iter().filter(|(key, _)| !matches!(&***key, "alias" | "patch" | "source"))
        {
            self.programs.extend(commands(value));
            // Flags are relative to the workspace, and includes to the file.
            let own_folder = file.folder.child(".cargo");
            let folders =
                if key == "include" { [&own_folder; 2] } else { [&file.folder, workspace] };
            self.named_by_cargo.extend(folders.into_iter().flat_map(|folder| paths(value, folder)));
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
