//! The parts of a fingerprint that come from the machine and the call.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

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
use crate::outputs::disk;
use crate::run;
use crate::tool::{self, CargoVersion};
use crate::workspace::MANIFEST;

/// Arguments that cannot change whether a complete run passes. Nor can the choice of when to stop,
/// the number of build jobs or the target folder. `--quiet` can, since Cargo hands it on to the tests.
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
    "--show-progress",
    "--status-level",
    "--success-output",
    "--timings",
    "--verbose",
    "-v",
    "-vv",
];

/// The tables of Cargo's config, and the keys of `[build]`, that cannot change it either.
const NEUTRAL_KEYS: &[&str] = &[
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

pub(crate) fn key_environment(
    cargo: &Cargo<'_>,
    head: &Revision,
    purpose: Purpose<'_>,
) -> Result<KeyEnvironment, Error> {
    let side = Side::load(cargo, head)?;
    let folder = cargo.folder(&side.workspace);
    let call = cargo.settings.call(&side.workspace, purpose)?;
    let config = tool::config(&folder, &call.env, &call.args)?;
    let rustc = config.build.rustc.clone().unwrap_or_else(|| "rustc".into());
    let toolchain = || {
        let rustc = tool::answer(
            Command::new(rustc).arg("-vV").current_dir(&folder).envs(&call.env),
            "rustc -vV",
        )?;
        let cargo = match purpose {
            // A task may be about a Cargo that is too old for downwind's own calls.
            Purpose::Task(_) => tool::answer(tool::cargo(&folder, "-V").envs(&call.env), "-V")?,
            _ => CargoVersion::ask_line(&folder, &call.env)?.into_bytes(),
        };
        Ok::<_, Error>(Encoder::new("toolchain").bytes(rustc).bytes(cargo).finish())
    };
    let runner = || match purpose {
        Purpose::Tests(_) => run::nextest_version(cargo.settings.runner, &folder, &call),
        Purpose::CompileChecks | Purpose::Task(_) => Ok(None),
    };
    let (toolchain, runner) = downwind_os::join(toolchain, runner);

    // The snapshot covers the config files above the workspace, but not that of a `CARGO_HOME` in the
    // checkout, nor what a link leads to outside it, nor every included file.
    // The part `command` covers `--config KEY=VALUE`.
    let is_covered = |layer: &Layer| {
        let Some(file) = &layer.file else { return true };
        let checkout = cargo.contents.source.root();
        let mut own = folder.ancestors().filter(|above| above.starts_with(checkout));
        !layer.is_included
            && !layer.is_argument
            && file.canonicalize().is_ok_and(|real| real.starts_with(checkout))
            && own.any(|above| file.parent() == Some(&above.join(".cargo")))
    };
    let mut layers = Layers::read(&folder, &call.env, &call.args)?.all;
    layers.retain(|layer| !is_covered(layer));
    let mut command = arguments(&call.args);
    let read = |path: &str| fs::read(folder.join(path)).unwrap_or_default();
    let nextest_configs: Vec<Vec<u8>> = call.args.nextest_config_files().map(read).collect();
    command.list(&nextest_configs).number(cargo.settings.features as u64);
    let toolchain = toolchain?;
    let runner = runner?;
    let of_filtersets =
        runner.as_ref().map(|_| run::filterset_facts(&side.workspace, &folder, &call));
    let of_vendored = unchecked_crates(&config);
    let mut parts = Parts::from([
        ("runner".into(), Digest::of("runner", runner.unwrap_or_default())),
        ("command".into(), command.finish()),
        ("Cargo config".into(), cargo_config(layers, purpose)),
    ]);
    for (name, facts) in
        [("filtersets", of_filtersets.unwrap_or_default()), ("vendored crates", of_vendored)]
    {
        if !facts.is_empty() {
            parts.insert(name.into(), Encoder::new(name).list(&Vec::from_iter(facts)).finish());
        }
    }
    Ok(KeyEnvironment { toolchain, parts })
}

/// The vendored crates that lack their checksums. Cargo refuses the whole folder for one, used or not.
fn unchecked_crates(config: &cargo_config2::Config) -> BTreeSet<String> {
    let folders = config.source.values().filter_map(|source| source.directory.as_deref());
    folders
        .flat_map(disk::entries)
        .filter(|folder| {
            !folder.join(".cargo-checksum.json").exists() && folder.join(MANIFEST).exists()
        })
        .filter_map(|folder| Some(folder.file_name()?.to_string_lossy().into_owned()))
        .collect()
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
        let distinct: BTreeSet<&String> = set.iter().collect();
        encoder.list(&distinct.into_iter().collect::<Vec<_>>());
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
        let value = if TAKE_A_VALUE.contains(&flag.as_str()) { rest.next() } else { None };
        if !NEUTRAL_FLAGS.contains(&flag.as_str()) {
            kept.push(flag);
            kept.extend(value);
        }
    }
    kept
}

/// The meaning of config files, wherever they are.
fn cargo_config(layers: Vec<Layer>, purpose: Purpose<'_>) -> Digest {
    let mut encoder = Encoder::new("cargo config");
    for Layer { mut table, .. } in layers {
        // No alias can replace a command that downwind calls itself.
        if !matches!(purpose, Purpose::Task(_)) {
            table.remove("alias");
        }
        if let Some(build) = table.get_mut("build").and_then(Value::as_table_mut) {
            build.retain(|key, _| !NEUTRAL_KEYS.contains(&key));
        }
        if let Some(quiet) = table.get("term").and_then(|term| term.get("quiet")) {
            encoder.bytes(quiet.to_string());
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
