//! The user's config, checked.

use super::listing::{ListedFolder, Membership, split_name};
use downwind_schema::ids::IdPrefix;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use downwind_core::decide::{CompileCap, Trust};
use downwind_core::graph::Unit;
use downwind_core::repo::{NamePatterns, PathGlobs};
use downwind_core::shard::ShardPolicy;
use downwind_schema::digest::Digest;
use downwind_schema::learned::LearnedInput;
use downwind_schema::path::RepoPath;
use serde::de::DeserializeOwned;
use toml::Spanned;

use super::text::ConfigText;
use crate::failure::Failure;

/// The name of the config file.
pub const CONFIG_FILE: &str = "downwind.toml";
/// How long the store may take, unless config says.
pub const STORE_TIMEOUT: Duration = Duration::from_secs(10);

/// The user's config, checked. The keys of a build system are read with [`Config::section`].
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// Where the file is, or would be.
    pub path: PathBuf,
    /// The file, if it is in the repository.
    pub file: Option<RepoPath>,
    /// What the paths in it are relative to.
    pub folder: RepoPath,
    /// Stands for the file's keys and values.
    pub digest: Digest,
    /// The folders of the workspaces, if it lists any.
    pub workspaces: Vec<ListedFolder>,
    /// The one among those that it has been narrowed to. Its names are then that workspace's own.
    pub membership: Option<Membership>,
    /// The name of the build system to use.
    pub build_system: Option<Spanned<String>>,
    /// Files that affect no test unless something names them.
    pub inert: PathGlobs,
    /// Files that affect every test.
    pub global_inputs: PathGlobs,
    /// The units.
    pub units: Vec<Arc<Unit>>,
    /// The tasks, each as a unit of its own.
    pub tasks: Vec<Arc<Unit>>,
    /// What is declared about single packages, by name.
    pub packages: BTreeMap<String, DeclaredInputs>,
    /// The same for the packages of other workspaces, which this one may depend on.
    pub packages_elsewhere: BTreeMap<String, DeclaredInputs>,
    /// The inputs that runs have shown, as far as the file has them.
    pub learned_inputs: BTreeSet<LearnedInput>,
    /// The file and line at which each package is named, for messages.
    pub places: BTreeMap<String, String>,
    /// The binaries that are compiled by themselves.
    pub compile_checks: CompileCheckConfig,
    /// The rules for greens, before flags and the CI system add theirs.
    pub trust: Trust,
    /// The branch whose greens every other reads, if it is not the default one.
    pub trusted_branch: Option<String>,
    /// Whether all of the repository's branches read each other's greens.
    pub shares_greens: bool,
    /// Variables that are part of every fingerprint.
    pub declared_variables: NamePatterns,
    /// Variables that are part of none, unless they are declared.
    pub ignored_variables: NamePatterns,
    /// The ports and sockets of services that read no file of the repository.
    pub harmless_services: NamePatterns,
    /// Changing it changes every fingerprint.
    pub salt: Option<String>,
    /// The label that runs are recorded under.
    pub lane: Option<String>,
    /// How long one write to the store, or all reads together, may take.
    pub store_timeout: Duration,
    /// How to split a plan.
    pub shards: ShardPolicy,
    /// The arguments of each unit and of the compile checks, for the build system to check.
    pub argument_lists: Vec<Vec<Spanned<String>>>,
    pub(super) text: ConfigText,
}

/// The inputs of one package that config declares. Each list that is given replaces a guess.
#[derive(Clone, Debug, Default)]
pub struct DeclaredInputs {
    /// Inputs of the package and so of its dependents.
    pub inputs: Option<PathGlobs>,
    /// Inputs of its tests alone.
    pub test_inputs: Option<PathGlobs>,
    /// Packages that it needs without a dependency in its manifest.
    pub depends_on: Option<Vec<String>>,
    /// Environment variables that it reads.
    pub env: Vec<String>,
}

/// The table `[gates]`.
#[derive(Clone, Debug, Default)]
pub struct CompileCheckConfig {
    /// Their order and number.
    pub cap: CompileCap,
    /// Binaries that are not deployed, and so are not checked.
    pub excluded: NamePatterns,
    /// Arguments for their builds.
    pub args: Vec<String>,
}

impl Config {
    /// Reads the top-level `keys` that belong to a build system.
    pub fn section<T: DeserializeOwned>(&self, keys: &[&str]) -> Result<T, Failure> {
        self.text.parse(|key| keys.contains(&key), &[])
    }

    /// An error that names and quotes the line of a value.
    pub fn refuse<T>(&self, value: &Spanned<T>, cause: &str, fix: &str) -> Failure {
        self.text.refuse(value.span(), cause, fix)
    }

    /// What stands before the ids of the workspace's targets.
    pub fn prefix(&self) -> IdPrefix {
        self.membership.as_ref().map(|own| own.listed.prefix.clone()).unwrap_or_default()
    }

    /// The workspace's place among those that config lists.
    pub fn position(&self) -> Option<usize> {
        self.membership.as_ref().map(|own| own.position)
    }

    /// An id or a pattern without the workspace's prefix. `None` if it is another workspace's.
    pub fn own_name<'n>(&self, name: &'n str) -> Option<&'n str> {
        let (prefix, rest) = split_name(&self.workspaces, name);
        let is_configs = self.prefix().qualify(name) == name && prefix.is_empty();
        (prefix == self.prefix() || is_configs).then_some(rest)
    }

    /// Whether the innermost listed folder that holds a file is that of another workspace.
    pub(crate) fn is_elsewhere(&self, path: &RepoPath) -> bool {
        let Some(own) = &self.membership else { return false };
        let folders = self.workspaces.iter().map(|listed| &listed.folder);
        let holders = folders.filter(|folder| path.is_within(folder));
        let nearest = holders.max_by_key(|folder| folder.as_bytes().len());
        nearest.is_some_and(|folder| *folder != own.listed.folder)
    }

    /// Has each task that names a toolchain choose that through this variable.
    pub fn choose_toolchains_by(&mut self, variable: &str) {
        for unit in self.tasks.iter_mut().map(Arc::make_mut) {
            let toolchain = unit.task.as_ref().and_then(|task| task.toolchain.clone());
            unit.env.extend(toolchain.map(|name| (variable.to_owned(), name)));
        }
    }

    /// Whether a variable is left in the fingerprints of those who read it.
    pub fn counts_variable(&self, name: &str) -> bool {
        !self.ignored_variables.matches(name) || self.declared_variables.matches(name)
    }
}

/// Those of a store's learned inputs that are the workspace's, with its own names.
pub(crate) fn own_learned_inputs(
    config: &Config,
    stored: Vec<LearnedInput>,
) -> impl Iterator<Item = LearnedInput> {
    stored.into_iter().filter_map(|LearnedInput { package, input }| {
        Some(LearnedInput { package: config.own_name(&package)?.to_owned(), input })
    })
}
