//! The parts of the user's nextest config that decide where results are found, and which tests meet.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use crate::unit_call::UnitCall;

/// In the workspace's folder.
pub(crate) const CONFIG_FILE: &str = ".config/nextest.toml";
pub(crate) const PROFILE_VARIABLE: &str = "NEXTEST_PROFILE";

/// A variable as nextest will get it, unless it is empty.
pub(crate) fn variable(unit: &UnitCall<'_>, name: &str) -> Option<String> {
    let value = unit.env.get(name).cloned().or_else(|| std::env::var(name).ok());
    value.filter(|value| !value.is_empty())
}

pub(crate) struct NextestConfig {
    /// The profile in use.
    pub(crate) profile: String,
    /// Where that profile writes JUnit, if the user has set a place. It overrides downwind's.
    pub(crate) junit: Option<PathBuf>,
    /// No test gets more tries than this.
    pub(crate) most_tries: u64,
    /// Every filterset of every profile.
    pub(crate) filtersets: Vec<String>,
    /// Those that this profile uses.
    pub(crate) setup_scripts: Vec<SetupScript>,
}

pub(crate) struct SetupScript {
    /// Its command line, as config has it.
    pub(crate) command: String,
    /// The tests that make it run.
    pub(crate) filtersets: Vec<String>,
}

impl NextestConfig {
    /// A file that cannot be read counts as empty; nextest will report it.
    pub(crate) fn read(workspace: &Path, unit: &UnitCall<'_>) -> Self {
        let args = &unit.args;
        let path = workspace.join(args.nextest_config.as_deref().unwrap_or(CONFIG_FILE));
        let config: Table = std::fs::read(path)
            .ok()
            .and_then(|text| toml::from_slice(&text).ok())
            .unwrap_or_default();
        let table = |name: &str| config.get("profile")?.get(name);
        // `--profile` is nextest's where nextest knows the name, and Cargo's otherwise.
        let shared = args.profile.clone().filter(|name| {
            name == "default" || table(name).is_some() || args.cargo_profile.is_some()
        });
        let from_variable = || variable(unit, PROFILE_VARIABLE);
        let named = args.nextest_profile.clone().or(shared).or_else(from_variable);
        let profile = named.unwrap_or_else(|| "default".to_owned());

        let count = config.get("profile").and_then(Value::as_table).map_or(0, Table::len);
        let lineage =
            std::iter::successors(table(&profile), |child| table(child.get("inherits")?.as_str()?));
        let profiles: Vec<&Value> = lineage.take(count).chain(table("default")).collect();
        let file = profiles.iter().find_map(|table| table.get("junit")?.get("path")?.as_str());
        let store = config
            .get("store")
            .and_then(|store| store.get("dir")?.as_str())
            .unwrap_or("target/nextest");
        let junit = file.map(|file| workspace.join(store).join(&profile).join(file));
        let configured = profiles.iter().flat_map(|profile| {
            entries(profile, "overrides").chain([*profile]).filter_map(retries)
        });
        let most_retries = forced_retries(unit).or(configured.max()).unwrap_or(0);
        let all_profiles =
            config.get("profile").and_then(Value::as_table).into_iter().flat_map(Table::values);
        let tables = all_profiles.flat_map(|profile| {
            entries(profile, "overrides").chain(entries(profile, "scripts")).chain([profile])
        });
        let filtersets = tables
            .flat_map(|table| ["filter", "default-filter"].map(|key| table.get(key)?.as_str()));

        Self {
            junit,
            most_tries: most_retries.saturating_add(1),
            filtersets: filtersets.flatten().map(str::to_owned).collect(),
            setup_scripts: setup_scripts(&config, &profiles),
            profile,
        }
    }
}

fn setup_scripts(config: &Table, profiles: &[&Value]) -> Vec<SetupScript> {
    let mut filtersets: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for rule in profiles.iter().flat_map(|profile| entries(profile, "scripts")) {
        let filterset = rule.get("filter").and_then(Value::as_str).unwrap_or("all()");
        for name in rule.get("setup").into_iter().flat_map(strings) {
            filtersets.entry(name).or_default().push(filterset.to_owned());
        }
    }
    let command = |name: &str| {
        let scripts = config.get("scripts").and_then(|it| it.get("setup")).or(config.get("script"));
        let command = scripts?.get(name)?.get("command")?;
        Some(strings(command.get("command-line").unwrap_or(command)).collect::<Vec<_>>().join(" "))
    };
    let script =
        |(name, filtersets)| SetupScript { command: command(name).unwrap_or_default(), filtersets };
    filtersets.into_iter().map(script).collect()
}

/// Of a value that is one string, or a list of them.
fn strings(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().into_iter().flatten().chain([value]).filter_map(Value::as_str)
}

fn entries<'v>(profile: &'v Value, key: &str) -> impl Iterator<Item = &'v Value> + use<'v> {
    profile.get(key).and_then(Value::as_array).into_iter().flatten()
}

/// The retries that a profile or one of its overrides sets.
fn retries(table: &Value) -> Option<u64> {
    let policy = table.get("retries")?;
    policy.get("count").unwrap_or(policy).as_integer()?.try_into().ok()
}

/// The retries that the call sets for every test.
fn forced_retries(unit: &UnitCall<'_>) -> Option<u64> {
    let flag = unit.args.runner.windows(2).rfind(|pair| pair[0] == "--retries");
    flag.map(|pair| pair[1].clone()).or_else(|| variable(unit, "NEXTEST_RETRIES"))?.parse().ok()
}
