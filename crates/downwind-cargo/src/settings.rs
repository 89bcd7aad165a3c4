//! What the user can tell the Cargo adapter.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use downwind_core::{Lesson, NamePatterns, PathGlobs, RepoPath, Unit};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::CargoArgs;

/// The user's config and arguments.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The config file, if it is in the repository.
    pub config_file: Option<RepoPath>,
    /// Files that affect no test unless something names them.
    pub inert: PathGlobs,
    /// Files that affect every test.
    pub global_inputs: PathGlobs,
    /// What is declared about crates, by package name.
    pub crates: BTreeMap<String, Declared>,
    /// The inputs that runs have shown, as far as config has them.
    pub lessons: BTreeSet<Lesson>,
    /// Those that the store has.
    pub remembered: BTreeSet<Lesson>,
    /// The ports and sockets of services that read no file of the repository.
    pub harmless_services: NamePatterns,
    /// The file and line at which config names each crate, for messages.
    pub places: BTreeMap<String, String>,
    /// The revisions may be older than the config, and lack crates that it names.
    pub is_for_history: bool,
    /// Which features a selected crate is built with.
    pub features: FeatureMode,
    /// What runs the tests.
    pub runner: Runner,
    /// Arguments for the runner.
    pub args: CargoArgs,
    /// The units that config defines.
    pub units: Vec<Arc<Unit>>,
    /// Binaries that are not deployed, and so are no gates.
    pub not_deployed: NamePatterns,
    /// Arguments for the builds of gates.
    pub gate_args: Vec<String>,
}

/// What the scan cannot see of one crate. Each list that is given replaces the scan's guess.
#[derive(Clone, Debug, Default)]
pub struct Declared {
    /// Inputs of the crate and so of its dependents.
    pub inputs: Option<PathGlobs>,
    /// Inputs of its tests alone.
    pub test_inputs: Option<PathGlobs>,
    /// Packages that it needs without a dependency in its manifest.
    pub depends_on: Option<Vec<String>>,
    /// Environment variables that it reads.
    pub env: Vec<String>,
}

/// Which features a selected crate is built with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FeatureMode {
    /// Those that it has when the whole workspace is built.
    #[default]
    Full,
    /// Those that the selected crates turn on among themselves.
    Selected,
}

/// What runs the tests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Runner {
    /// cargo-nextest if the workspace has config for it or the call needs it, else `cargo test`.
    #[default]
    Auto,
    /// cargo-nextest.
    Nextest,
    /// `cargo test`.
    Cargo,
}
