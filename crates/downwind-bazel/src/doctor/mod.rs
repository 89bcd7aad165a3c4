//! Bazel's part of `downwind doctor`.

mod actions;
mod experiment;
mod stamping;
mod status;

use downwind_engine::backend::Examination;
use downwind_schema::doctor::Diagnosis;

use crate::client::bazel::Bazel;
use crate::client::cache_address::CacheAddress;
use crate::client::preflight::Preflight;

/// Bazel's version and cache, and what the workspace status makes run again.
pub(crate) fn diagnose(
    bazel: &Bazel,
    preflight: &Preflight,
    examination: &Examination<'_>,
) -> Diagnosis {
    let Examination { has_experiment, progress, .. } = *examination;
    let mut diagnosis = stamping::examine(bazel, preflight, has_experiment, progress);
    diagnosis.add_fact("Bazel", &preflight.version);
    let options = &preflight.options;
    let access = if CacheAddress::is_written_under(options) {
        "passes are written to it"
    } else {
        "only read from here"
    };
    let cache = CacheAddress::of(options).map(|cache| format!("{cache} ({access})"));
    diagnosis.add_fact("Cache", cache.unwrap_or_else(|| "none".to_owned()));
    diagnosis
}
