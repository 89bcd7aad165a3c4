//! The variables that Cargo, rustc, the runners and the tools of native builds read.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;

use cargo_config2::Config;
use downwind_core::graph::External;
use downwind_engine::backend::Modelling;
use downwind_schema::digest::{Digest, Encoder};
use toml::Value;

use crate::cargo_config::Layers;
use crate::unit_call::UnitCall;

/// Variables that the tools of native builds read. `*` ends a prefix.
const NATIVE: &[&str] =
    &["AR", "CC", "CC_*", "CFLAGS*", "CPPFLAGS", "CXX*", "LDFLAGS", "PKG_CONFIG*"];

/// Variables that Cargo and the runners read, which are never watched.
const OF_TOOLS: &[&str] = &["CARGO_*", "NEXTEST_*", "RUSTC*", "RUSTDOC*", "RUSTFLAGS"];

/// Variables that the standard library and common test libraries read.
const OF_LIBRARIES: &[&str] = &["INSTA_*", "PROPTEST_*", "RUST_*", "TRYBUILD", "UPDATE_EXPECT"];

/// Those among them that only say where things are kept, how they are fetched or reused, or how they are shown.
const NEUTRAL_VARIABLES: &[&str] = &[
    "CARGO_ALIAS_*",
    "CARGO_BUILD_BUILD_DIR",
    "CARGO_BUILD_INCREMENTAL",
    "CARGO_BUILD_JOBS",
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_CACHE_*",
    "CARGO_HOME",
    "CARGO_HTTP_*",
    "CARGO_INCREMENTAL",
    "CARGO_INSTALL_*",
    "CARGO_LOG",
    "CARGO_MAKEFLAGS",
    "CARGO_MANIFEST_*",
    "CARGO_NET_*",
    "CARGO_PKG_*",
    "CARGO_REGISTRIES_*",
    "CARGO_REGISTRY_*",
    "CARGO_TARGET_DIR",
    "CARGO_TERM_COLOR",
    "CARGO_TERM_HYPERLINKS",
    "CARGO_TERM_PROGRESS_*",
    "CARGO_TERM_UNICODE",
    "CARGO_TERM_VERBOSE",
    "NEXTEST_FAILURE_OUTPUT",
    "NEXTEST_FINAL_STATUS_LEVEL",
    "NEXTEST_HIDE_PROGRESS_BAR",
    "NEXTEST_SHOW_PROGRESS",
    "NEXTEST_STATUS_LEVEL",
    "NEXTEST_SUCCESS_OUTPUT",
    "RUST_RECURSION_COUNT",
];

/// Those of native builds count under a watch too, since a third-party crate may be built already.
pub(crate) fn is_read_by_tools(name: &str, modelling: Modelling) -> bool {
    let is_guessed = modelling == Modelling::Complete && is_among(OF_LIBRARIES, name);
    (is_among(NATIVE, name) || is_among(OF_TOOLS, name) || is_guessed)
        && !is_among(NEUTRAL_VARIABLES, name)
}

fn is_among(patterns: &[&str], name: &str) -> bool {
    patterns.iter().any(|pattern| External::names(pattern, name))
}

/// The variables that reach a build script from Cargo's config, or that its tools read. Cargo runs
/// a script again for one of them only if the script names it in `rerun-if-env-changed`.
pub(crate) fn of_build_scripts(folder: &Path, call: &UnitCall<'_>, config: &Config) -> Digest {
    let inherited =
        env::vars_os().map(|(name, value)| (name.to_string_lossy().into_owned(), value));
    let own = call.env.iter().map(|(name, value)| (name.clone(), value.into()));
    let native: BTreeMap<_, _> =
        inherited.chain(own).filter(|(name, _)| is_among(NATIVE, name)).collect();
    let mut encoder = Encoder::new("build scripts");
    for (name, value) in &native {
        encoder.bytes(name).bytes(value.as_encoded_bytes());
    }
    for (name, value) in set_by_config(folder, call, config) {
        encoder.bytes(name).digest(&value);
    }
    encoder.finish()
}

/// What Cargo's config says of each variable that it sets, by name.
pub(crate) fn set_by_config(
    folder: &Path,
    call: &UnitCall<'_>,
    config: &Config,
) -> Vec<(String, Digest)> {
    let mut variables = Vec::new();
    for (name, entry) in &config.env {
        let mut encoder = Encoder::new("in a file");
        encoder.bytes(entry.value.as_encoded_bytes()).number(entry.force.into());
        variables.push((name.clone(), encoder.finish()));
    }
    // Config that cannot be read stops the build as well.
    let layers = Layers::read(folder, &call.env, &call.args).map(|layers| layers.all);
    for layer in layers.iter().flatten().filter(|layer| layer.is_argument) {
        for (name, entry) in layer.table.get("env").and_then(Value::as_table).into_iter().flatten()
        {
            let digest = Encoder::new("in an argument").bytes(entry.to_string()).finish();
            variables.push((name.clone(), digest));
        }
    }
    variables
}
