//! The parts of a fingerprint that come from the machine and the call.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use cargo_config2::Config;
use downwind_core::graph::External;
use downwind_core::key::Parts;
use downwind_engine::backend::{KeyEnvironment, Purpose};
use downwind_engine::repository::Revision;
use downwind_schema::digest::{Digest, Encoder};
use toml::{Table, Value};

use crate::args::{CargoArgs, TAKE_A_VALUE};
use crate::cargo::Cargo;
use crate::cargo_config::{Layer, Layers};
use crate::error::Error;
use crate::model::Side;
use crate::run;
use crate::tool::{self, CargoVersion};
use crate::unit_call::UnitCall;

/// Variables that the tools of native builds read. `*` ends a prefix.
const NATIVE: &[&str] =
    &["AR", "CC", "CC_*", "CFLAGS*", "CPPFLAGS", "CXX*", "LDFLAGS", "PKG_CONFIG*"];

/// The same for Cargo, rustc, the runners and common test libraries.
const READ: &[&str] = &[
    "CARGO_*",
    "INSTA_*",
    "NEXTEST_*",
    "PROPTEST_*",
    "RUSTC*",
    "RUSTDOC*",
    "RUSTFLAGS",
    "RUST_*",
    "TRYBUILD",
    "UPDATE_EXPECT",
];

/// Those among them that only say where things are kept, how they are fetched or how they are shown.
const NEUTRAL_VARIABLES: &[&str] = &[
    "CARGO_ALIAS_*",
    "CARGO_BUILD_BUILD_DIR",
    "CARGO_BUILD_JOBS",
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_CACHE_*",
    "CARGO_HOME",
    "CARGO_HTTP_*",
    "CARGO_INSTALL_*",
    "CARGO_LOG",
    "CARGO_MAKEFLAGS",
    "CARGO_MANIFEST_*",
    "CARGO_NET_*",
    "CARGO_PKG_*",
    "CARGO_REGISTRIES_*",
    "CARGO_REGISTRY_*",
    "CARGO_TARGET_DIR",
    "CARGO_TERM_*",
    "NEXTEST_FAILURE_OUTPUT",
    "NEXTEST_FINAL_STATUS_LEVEL",
    "NEXTEST_HIDE_PROGRESS_BAR",
    "NEXTEST_SHOW_PROGRESS",
    "NEXTEST_STATUS_LEVEL",
    "NEXTEST_SUCCESS_OUTPUT",
    "RUST_RECURSION_COUNT",
];

/// Arguments that cannot change whether a complete run passes. So cannot when to stop, the number
/// of build jobs and the target folder.
const NEUTRAL_FLAGS: &[&str] = &[
    "--cargo-message-format",
    "--cargo-quiet",
    "--cargo-verbose",
    "--color",
    "--failure-output",
    "--final-status-level",
    "--frozen",
    "--hide-progress-bar",
    "--locked",
    "--max-progress-running",
    "--message-format",
    "--message-format-version",
    "--no-input-handler",
    "--no-output-indent",
    "--offline",
    "--quiet",
    "--show-progress",
    "--status-level",
    "--success-output",
    "--timings",
    "--verbose",
    "-q",
    "-v",
    "-vv",
];

/// The same for the tables of Cargo's config, and for the keys of `[build]`.
const NEUTRAL_KEYS: &[&str] = &[
    "alias",
    "build-dir",
    "cache",
    "cargo-new",
    "credential-alias",
    "http",
    "install",
    "jobs",
    "net",
    "registries",
    "registry",
    "target-dir",
    "term",
];

pub(crate) fn is_read_by_tools(name: &str) -> bool {
    (is_among(NATIVE, name) || is_among(READ, name)) && !is_among(NEUTRAL_VARIABLES, name)
}

fn is_among(patterns: &[&str], name: &str) -> bool {
    patterns.iter().any(|pattern| External::names(pattern, name))
}

/// The variables that reach a build script from Cargo's config, or that its tools read. Cargo runs
/// it again for these only if it says that it watches them.
pub(crate) fn of_build_scripts(folder: &Path, call: &UnitCall<'_>, config: &Config) -> Digest {
    let inherited =
        env::vars_os().map(|(name, value)| (name.to_string_lossy().into_owned(), value));
    let own = call.env.iter().map(|(name, value)| (name.clone(), value.into()));
    let native: BTreeMap<_, _> =
        inherited.chain(own).filter(|(name, _)| is_among(NATIVE, name)).collect();
    let configured = config.env.iter().map(|(name, entry)| (name, &entry.value));
    let mut encoder = Encoder::new("build scripts");
    for (name, value) in native.iter().chain(configured) {
        encoder.bytes(name).bytes(value.as_encoded_bytes());
    }
    // Config that cannot be read stops the build as well.
    let layers = Layers::read(folder, &call.env, &call.args).map(|layers| layers.all);
    for layer in layers.iter().flatten().filter(|layer| layer.is_argument) {
        encoder.list(layer.table.get("env").map(Value::to_string).as_slice());
    }
    encoder.finish()
}

pub(crate) fn key_environment(
    cargo: &Cargo<'_>,
    head: &Revision,
    purpose: Purpose<'_>,
) -> Result<KeyEnvironment, Error> {
    let side = Side::load(cargo, head)?;
    let folder = cargo.folder(&side.workspace);
    let call = cargo.settings.call(&side.workspace, purpose)?;
    let toolchain = || {
        let config = tool::config(&folder, &call.env, &call.args)?;
        let rustc = config.build.rustc.unwrap_or_else(|| "rustc".into());
        let rustc = tool::answer(
            Command::new(rustc).arg("-vV").current_dir(&folder).envs(&call.env),
            "rustc -vV",
        )?;
        let cargo = CargoVersion::ask(&folder, &call.env)?;
        Ok::<_, Error>(Encoder::new("toolchain").bytes(rustc).bytes(cargo.version).finish())
    };
    let runner = || match purpose {
        Purpose::Tests(_) => run::nextest_version(cargo.settings.runner, &folder, &call),
        Purpose::CompileChecks => Ok(None),
    };
    let (toolchain, runner) = downwind_os::join(toolchain, runner);

    // The snapshot has those above the workspace, but not that of a `CARGO_HOME` in the checkout,
    // nor every file that they include. The command has the settings among the arguments.
    let is_covered = |layer: &Layer| {
        let Some(file) = &layer.file else { return true };
        let checkout = cargo.contents.source.root();
        let mut own = folder.ancestors().filter(|above| above.starts_with(checkout));
        !layer.is_included
            && !layer.is_argument
            && own.any(|above| file.parent() == Some(&above.join(".cargo")))
    };
    let mut layers = Layers::read(&folder, &call.env, &call.args)?.all;
    layers.retain(|layer| !is_covered(layer));
    let mut command = arguments(&call.args);
    let nextest_config = call
        .args
        .nextest_config
        .as_ref()
        .map(|path| fs::read(folder.join(path)).unwrap_or_default());
    command.list(nextest_config.as_slice()).number(cargo.settings.features as u64);
    let toolchain = toolchain?;
    let parts = Parts::from([
        ("runner".into(), Digest::of("runner", runner?.unwrap_or_default())),
        ("command".into(), command.finish()),
        ("Cargo config".into(), cargo_config(layers)),
    ]);
    Ok(KeyEnvironment { toolchain, parts })
}

/// Names every field, so that a new one cannot be forgotten.
fn arguments(args: &CargoArgs) -> Encoder {
    let CargoArgs {
        features,
        all_features,
        no_default_features,
        platforms,
        profile,
        cargo_profile,
        nextest_profile,
        global,
        building,
        selectors,
        doctests_only,
        no_run,
        filtersets,
        test_choice,
        names,
        runner,
        harness,
        nextest_config: _,
        target_dir: _,
        build_jobs: _,
        stop_early: _,
    } = args;
    let mut encoder = Encoder::new("command");
    for switch in [all_features, no_default_features, doctests_only, no_run] {
        encoder.number((*switch).into());
    }
    for name in [profile, cargo_profile, nextest_profile] {
        encoder.list(name.as_slice());
    }
    for set in [features, platforms, building, selectors, filtersets, names] {
        encoder.list(
            &set.iter().collect::<std::collections::BTreeSet<_>>().into_iter().collect::<Vec<_>>(),
        );
    }
    encoder
        .list(test_choice)
        .list(harness)
        .list(&without_neutral(global))
        .list(&without_neutral(runner));
    encoder
}

fn without_neutral(arguments: &[String]) -> Vec<&String> {
    let mut kept = Vec::new();
    let mut rest = arguments.iter();
    while let Some(flag) = rest.next() {
        let value = TAKE_A_VALUE.contains(&&**flag).then(|| rest.next()).flatten();
        if !NEUTRAL_FLAGS.contains(&&**flag) {
            kept.extend([flag].into_iter().chain(value));
        }
    }
    kept
}

/// The meaning of config files, wherever they are.
fn cargo_config(layers: Vec<Layer>) -> Digest {
    let mut encoder = Encoder::new("cargo config");
    for Layer { mut table, .. } in layers {
        if let Some(build) = table.get_mut("build").and_then(Value::as_table_mut) {
            build.retain(|key, _| !NEUTRAL_KEYS.contains(&key));
        }
        table.retain(|key, value| {
            !NEUTRAL_KEYS.contains(&key) && !value.as_table().is_some_and(Table::is_empty)
        });
        if !table.is_empty() {
            encoder.bytes(table.to_string());
        }
    }
    encoder.finish()
}
