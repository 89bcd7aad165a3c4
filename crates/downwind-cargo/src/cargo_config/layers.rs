//! Finds each file and argument that a call of Cargo takes config from.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use toml::{Table, Value};

use crate::args::CargoArgs;
use crate::bounded;
use crate::error::Error;

/// One config file, or one `--config KEY=VALUE`.
#[derive(Clone, Debug)]
pub(crate) struct Layer {
    pub(crate) file: Option<PathBuf>,
    /// What its relative paths start from.
    pub(crate) root: PathBuf,
    /// Without `include`.
    pub(crate) table: Table,
    pub(crate) is_included: bool,
    /// It comes from `--config`, and so outranks the environment.
    pub(crate) is_argument: bool,
}

/// All the config of one call.
#[derive(Clone, Debug)]
pub(crate) struct Layers {
    /// Each outranks those before it.
    pub(crate) all: Vec<Layer>,
    /// The call's working folder.
    pub(super) folder: PathBuf,
    /// The call's whole environment.
    pub(crate) variables: BTreeMap<OsString, OsString>,
    /// The values of `-Z`.
    unstable_flags: Vec<String>,
}

impl Layers {
    /// The config of a call in `folder` with these extra variables and arguments.
    pub(crate) fn read(
        folder: &Path,
        env: &BTreeMap<String, String>,
        args: &CargoArgs,
    ) -> Result<Self, Error> {
        let extra = env.iter().map(|(name, value)| (name.into(), value.into()));
        let mut layers = Self {
            all: Vec::new(),
            folder: folder.to_owned(),
            variables: std::env::vars_os().chain(extra).collect(),
            unstable_flags: values_of("-Z", args).map(|flag| flag.replace('_', "-")).collect(),
        };
        for file in layers.discovered_files().into_iter().rev() {
            layers.add(file_layer(file)?, &mut BTreeSet::new())?;
        }
        for argument in values_of("--config", args) {
            let file = folder.join(argument);
            let layer =
                if file.is_file() { file_layer(file)? } else { setting_layer(argument, folder)? };
            layers.add(Layer { is_argument: true, ..layer }, &mut BTreeSet::new())?;
        }
        Ok(layers)
    }

    /// The files that Cargo finds by itself, nearest first.
    pub(super) fn discovered_files(&self) -> Vec<PathBuf> {
        let home = match self.variables.get(&OsString::from("CARGO_HOME")) {
            Some(home) if !home.is_empty() => Some(self.folder.join(home)),
            _ => std::env::home_dir().map(|home| home.join(".cargo")),
        };
        cargo_config2::Walk::with_cargo_home(&self.folder, home).collect()
    }

    /// Adds what a layer includes, and then the layer. Cargo reports cycles and missing files.
    fn add(&mut self, mut layer: Layer, seen: &mut BTreeSet<PathBuf>) -> Result<(), Error> {
        seen.extend(layer.file.as_ref().and_then(|file| file.canonicalize().ok()));
        let folder =
            layer.file.as_deref().and_then(Path::parent).unwrap_or(&self.folder).to_owned();
        for path in included_paths(&layer.table) {
            let file = normalize(&folder.join(path));
            if file.canonicalize().is_ok_and(|real| real.is_file() && !seen.contains(&real)) {
                let is_argument = layer.is_argument;
                self.add(Layer { is_included: true, is_argument, ..file_layer(file)? }, seen)?;
            }
        }
        layer.table.remove("include");
        layer.hide_variables();
        self.all.push(layer);
        Ok(())
    }

    /// The value that wins for a dotted key, as text, and the folder that it is relative to.
    pub(crate) fn get(&self, key: &str) -> Option<(String, &Path)> {
        let in_layers = |is_argument: bool| {
            let mut layers = self.all.iter().rev().filter(|layer| layer.is_argument == is_argument);
            layers.find_map(|layer| Some((layer.text(key)?, &*layer.root)))
        };
        let in_environment = || {
            let value = self.variables.get(&variable_name(key))?;
            Some((value.to_string_lossy().into_owned(), &*self.folder))
        };
        in_layers(true).or_else(in_environment).or_else(|| in_layers(false))
    }

    /// The same for a key whose value is a path.
    pub(crate) fn path(&self, key: &str) -> Option<PathBuf> {
        self.get(key).map(|(path, root)| normalize(&root.join(path)))
    }

    /// Whether it has settings that a stable Cargo passes over.
    pub(crate) fn has_unstable_settings(&self) -> bool {
        let mut names = self.variables.keys().map(|name| name.as_encoded_bytes());
        self.all.iter().any(|layer| layer.table.contains_key("unstable"))
            || names.any(|name| name.starts_with(b"CARGO_UNSTABLE_"))
    }

    /// Whether the call asks for an unstable feature, be it on a Cargo that allows those or not.
    pub(crate) fn asks_for_unstable(&self, feature: &str) -> bool {
        self.unstable_flags.iter().any(|flag| flag == feature)
            || self.get(&format!("unstable.{feature}")).is_some_and(|(value, _)| value == "true")
    }
}

impl Layer {
    /// Tests get the values of `[env]` from Cargo, and may print them.
    fn hide_variables(&self) {
        for (name, entry) in self.table.get("env").and_then(Value::as_table).into_iter().flatten() {
            if let Some(value) = entry.get("value").unwrap_or(entry).as_str() {
                downwind_os::hide_variable(name, value);
            }
        }
    }

    fn text(&self, key: &str) -> Option<String> {
        let mut parts = key.split('.');
        let top = self.table.get(parts.next()?)?;
        match parts.try_fold(top, |value, part| value.get(part))? {
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        }
    }
}

/// The paths that a config file includes, in any of their forms, from the file's own folder.
pub(crate) fn included_paths(table: &Table) -> impl Iterator<Item = &str> {
    let entries = match table.get("include") {
        Some(Value::Array(entries)) => &entries[..],
        Some(entry) => std::slice::from_ref(entry),
        None => &[],
    };
    entries.iter().filter_map(|entry| entry.get("path").unwrap_or(entry).as_str())
}

/// The variable that stands for a dotted key.
pub(super) fn variable_name(key: &str) -> OsString {
    format!("CARGO_{}", key.to_uppercase().replace(['.', '-'], "_")).into()
}

fn values_of<'a>(flag: &'a str, args: &'a CargoArgs) -> impl Iterator<Item = &'a str> {
    args.global.windows(2).filter(move |pair| pair[0] == flag).map(|pair| &*pair[1])
}

fn file_layer(file: PathBuf) -> Result<Layer, Error> {
    let unreadable = |cause: String| {
        let cause = format!("cannot read {}: {cause}", file.display());
        Error::Usage(cause, "`cargo metadata` says what is wrong with it")
    };
    let text = bounded::read(&file).map_err(|error| unreadable(error.to_string()))?;
    let table = toml::from_slice(&text).map_err(|error| unreadable(error.message().to_owned()))?;
    // Cargo takes every config file to be in a `.cargo` folder, wherever it is.
    let root = file.ancestors().take(3).last().unwrap_or(&file).to_owned();
    Ok(Layer { file: Some(file), root, table, is_included: false, is_argument: false })
}

fn setting_layer(setting: &str, folder: &Path) -> Result<Layer, Error> {
    // The message leaves the setting out, since it may hold a secret.
    let table = setting.parse().map_err(|_| {
        let cause = "a value of `--config` is neither a file nor a setting in TOML".to_owned();
        Error::Usage(cause, "give a path from the workspace's folder, or `KEY=VALUE`")
    })?;
    Ok(Layer { file: None, root: folder.to_owned(), table, is_included: false, is_argument: true })
}

/// Removes `..` without following links, as Cargo does.
fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            normal.pop();
        } else {
            normal.push(component);
        }
    }
    normal
}
