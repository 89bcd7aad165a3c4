//! Bazel's own keys in `downwind.toml`. Their comments make the schema and `docs/reference/config.md`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

/// The top-level keys of [`BazelConfig`].
pub(crate) const CONFIG_KEYS: &[&str] = &["bazel"];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct BazelConfig {
    pub(crate) bazel: BazelTable,
}

/// With Bazel, `features`, `[cargo]`, `[crates]` and `[gates]` do not apply. With `--via cache`,
/// only `args`, `startup_args`, `lane`, `trust.shadow`, `[plan]`, `[store]` and a unit's
/// `timeout` do.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct BazelTable {
    /// Flags for `bazel test`, before those after `--`
    pub(crate) args: Vec<String>,
    /// Startup options, before those of `--bazel-startup-flag`
    pub(crate) startup_args: Vec<String>,
    /// The flags of each [configuration](../concepts/bazel-graph.md#configurations) that is modelled and tested
    pub(crate) configurations: BTreeMap<String, Vec<String>>,
}
