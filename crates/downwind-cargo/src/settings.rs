//! What the user can tell the Cargo adapter.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use downwind_core::graph::Unit;
use downwind_core::repo::{NamePatterns, PathGlobs};
use downwind_engine::config::{Config, DeclaredInputs};
use downwind_engine::failure::Failure;
use downwind_engine::request::{Request, Usage};
use downwind_schema::learned::LearnedInput;
use downwind_schema::path::RepoPath;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use crate::args::CargoArgs;

/// The top-level keys of [`CargoConfig`].
pub(crate) const CONFIG_KEYS: &[&str] = &["features", "cargo"];

/// Cargo's own keys in `downwind.toml`. Their comments make the schema and `docs/reference/config.md`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct CargoConfig {
    /// By default, crates have the features of the full run. `"selected"` builds only the selected
    /// crates. That is faster, and their [features can differ](../concepts/cargo.md#features)
    features: FeatureMode,
    cargo: CargoTable,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
struct CargoTable {
    /// Arguments for the runner, before those after `--`
    #[schemars(with = "Vec<String>")]
    args: Vec<Spanned<String>>,
    /// As `--exclude`: packages that are not tested, and that lend no features
    #[schemars(with = "Vec<String>")]
    exclude: Vec<Spanned<String>>,
    /// By default, nextest if the workspace has `.config/nextest.toml`, an argument needs it or `NEXTEST_PROFILE` is set, and else `cargo test`
    runner: Runner,
}

/// Which features a selected crate is built with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum FeatureMode {
    /// Those that it has when the whole workspace is built.
    #[default]
    Full,
    /// Those that the selected crates turn on among themselves.
    Selected,
}

/// What runs the tests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Runner {
    /// cargo-nextest if the workspace has config for it or the call needs it, else `cargo test`.
    #[default]
    Auto,
    /// cargo-nextest.
    Nextest,
    /// `cargo test`.
    Cargo,
}

/// The user's config and arguments.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    /// The config file, if it is in the repository.
    pub(crate) config_file: Option<RepoPath>,
    /// Files that affect no test unless something names them.
    pub(crate) inert: PathGlobs,
    /// What is declared about crates, by package name.
    pub(crate) crates: BTreeMap<String, DeclaredInputs>,
    /// The same for the crates of other workspaces.
    crates_elsewhere: BTreeMap<String, DeclaredInputs>,
    /// The inputs that runs have shown, as far as config has them.
    pub(crate) learned_inputs: BTreeSet<LearnedInput>,
    /// The file and line at which config names each crate, for messages.
    pub(crate) places: BTreeMap<String, String>,
    /// The revisions may be older than the config, and lack crates that it names.
    pub(crate) is_for_history: bool,
    /// A skip may rest on the answer, so Cargo itself must say what the workspace holds.
    pub(crate) gives_verdict: bool,
    /// Tests may read only what sources and config make their inputs.
    pub(crate) is_hermetic: bool,
    /// The user vouches that no test of a binary affects another.
    pub(crate) has_independent_tests: bool,
    pub(crate) features: FeatureMode,
    pub(crate) runner: Runner,
    /// Arguments for the runner: those of config, and then those of the command line.
    pub(crate) args: CargoArgs,
    pub(crate) units: Vec<Arc<Unit>>,
    pub(crate) tasks: Vec<Arc<Unit>>,
    /// The members that count as mere path crates.
    pub(crate) excluded: NamePatterns,
    /// Binaries that are not deployed, and so get no compile check.
    pub(crate) not_deployed: NamePatterns,
    /// Only so many compile checks run, and the others are left out.
    pub(crate) has_compile_cap: bool,
    /// Arguments for the builds of compile checks.
    pub(crate) compile_check_args: Vec<String>,
}

impl Settings {
    /// What config declares about a crate.
    pub(crate) fn declared(&self, name: &str, is_member: bool) -> Option<&DeclaredInputs> {
        self.crates.get(name).or_else(|| self.crates_elsewhere.get(name).filter(|_| !is_member))
    }

    /// It is an error if any list of arguments has one that cannot be passed on.
    pub(crate) fn new(config: &Config, request: &Request) -> Result<Self, Failure> {
        let own: CargoConfig = config.section(CONFIG_KEYS)?;
        for list in &config.argument_lists {
            parse_arguments(config, list)?;
        }
        let mut args = parse_arguments(config, &own.cargo.args)?;
        args.extend(&request.tool.args).map_err(|error| Failure::usage(error.cause, error.fix))?;
        Ok(Self {
            config_file: config.file.clone(),
            inert: config.inert.clone(),
            crates: config.packages.clone(),
            crates_elsewhere: config.packages_elsewhere.clone(),
            learned_inputs: config.learned_inputs.clone(),
            places: config.places.clone(),
            is_for_history: request.is_for_history,
            gives_verdict: request.usage != Usage::Listing,
            is_hermetic: request.hermetic,
            has_independent_tests: config.shards.has_independent_tests,
            features: own.features,
            runner: own.cargo.runner,
            args,
            units: config.units.clone(),
            tasks: config.tasks.clone(),
            excluded: excluded(config, &own.cargo.exclude, request)?,
            not_deployed: config.compile_checks.excluded.clone(),
            has_compile_cap: config.compile_checks.cap.most.is_some(),
            compile_check_args: config.compile_checks.args.clone(),
        })
    }
}

fn excluded(
    config: &Config,
    configured: &[Spanned<String>],
    request: &Request,
) -> Result<NamePatterns, Failure> {
    let fix = "write a name; `*` matches any part of one";
    let mut patterns = request.excluded.clone();
    for pattern in configured {
        NamePatterns::new(std::slice::from_ref(pattern.get_ref()))
            .map_err(|error| config.refuse(pattern, &error.to_string(), fix))?;
        patterns.extend(config.own_name(pattern.get_ref()).map(str::to_owned));
    }
    NamePatterns::new(&patterns).map_err(|error| Failure::usage(error.to_string(), fix))
}

/// An error names the line of the argument.
fn parse_arguments(config: &Config, list: &[Spanned<String>]) -> Result<CargoArgs, Failure> {
    let words: Vec<String> = list.iter().map(|word| word.get_ref().clone()).collect();
    let mut args = CargoArgs::default();
    args.extend(&words)
        .map_err(|error| config.refuse(&list[error.index], &error.cause, error.fix))?;
    Ok(args)
}
