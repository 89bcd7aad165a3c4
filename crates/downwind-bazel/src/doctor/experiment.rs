//! Builds twice with nothing changed, and reads from Bazel's logs what ran again.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;

use downwind_engine::failure::Failure;
use downwind_schema::doctor::{Experiment, Predicted, RepeatedActions};
use serde::Deserialize;

use super::status::PAUSE;
use crate::client::bazel::Bazel;
use crate::client::exit;
use crate::client::invocation::{Invocation, KEEP_STATE, MATCH_NO_TEST, Targets};
use crate::client::output_base::OutputBase;
use crate::error::Error;
use crate::label;

/// The fields of `SpawnExec` that are used.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spawn {
    target_label: String,
    mnemonic: String,
    cache_hit: bool,
    metrics: Metrics,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metrics {
    total_time: String,
}

pub(super) fn run(
    bazel: &Bazel,
    predicted: Vec<Predicted>,
    progress: &dyn Fn(&str),
) -> Result<Experiment, Failure> {
    let scratch = OutputBase::new(bazel)?;
    progress("Building in a scratch output base");
    let first_build_actions = build(&scratch.bazel)?.len();
    std::thread::sleep(PAUSE);
    progress("Building again, with nothing changed");
    let mut reruns = BTreeMap::new();
    for Spawn { target_label, mnemonic, cache_hit, metrics } in build(&scratch.bazel)? {
        let target = label::from_query(target_label.as_bytes()).to_string();
        let name = (target.clone(), mnemonic.clone());
        let rerun = reruns.entry(name).or_insert(RepeatedActions {
            target,
            mnemonic,
            actions: 0,
            cache_hits: 0,
            ms: 0,
        });
        let seconds: f64 = metrics.total_time.trim_end_matches('s').parse().unwrap_or_default();
        rerun.actions += 1;
        rerun.cache_hits += usize::from(cache_hit);
        rerun.ms += (seconds * 1e3).round() as u64;
    }
    let mut ran_again: Vec<_> = reruns.into_values().collect();
    ran_again.sort_by_key(|rerun| std::cmp::Reverse(rerun.ms));
    Ok(Experiment {
        first_build_actions,
        ms: ran_again.iter().map(|rerun| rerun.ms).sum(),
        ran_again,
        predicted,
    })
}

fn build(bazel: &Bazel) -> Result<Vec<Spawn>, Error> {
    let invocation = Invocation::new(bazel)?;
    let log = invocation.file("executions.json");
    // Bazel refuses to write two kinds of log.
    let flags = [
        MATCH_NO_TEST,
        "--nobuild_tests_only",
        "--noremote_upload_local_results",
        "--execution_log_binary_file=",
        "--execution_log_compact_file=",
        &format!("--execution_log_json_file={}", log.display()),
    ];
    let reply = invocation.ask([&flags[..], &KEEP_STATE].concat(), Targets::Patterns)?;
    if !matches!(reply.code(), Some(exit::SUCCESS | exit::NO_TESTS)) {
        return Err(reply.unexpected());
    }
    let spawns =
        serde_json::Deserializer::from_reader(BufReader::new(File::open(log)?)).into_iter();
    spawns.collect::<Result<_, _>>().map_err(|error| Error::Scratch(error.into()))
}
