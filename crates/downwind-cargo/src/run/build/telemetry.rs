//! What compiling cost: Cargo's timing report, and sccache's counts.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use downwind_schema::records::{CacheCounts, Compiled};
use serde_json::Value;

use crate::outputs::timings::Timings;
use crate::run::call::context::JobContext;

const SCCACHE_LIMIT: Duration = Duration::from_secs(10);

pub(super) struct Telemetry<'a> {
    context: &'a JobContext<'a>,
    /// Seconds by name and version.
    times: BTreeMap<(String, String), f64>,
    sccache_before: Option<CacheCounts>,
}

impl<'a> Telemetry<'a> {
    pub(super) fn start(context: &'a JobContext<'a>) -> Self {
        Self { context, times: BTreeMap::new(), sccache_before: sccache_counts(context) }
    }

    pub(super) fn add(&mut self, timings: &Timings) {
        for unit in timings.units.iter().filter(|unit| unit.duration > 0.0) {
            *self.times.entry((unit.name.clone(), unit.version.clone())).or_default() +=
                unit.duration;
        }
    }

    pub(super) fn finish(self) -> (Vec<Compiled>, Option<CacheCounts>) {
        let packages = &self.context.workspace.packages;
        let compiled = self.times.into_iter().map(|((package, version), seconds)| Compiled {
            first_party: packages.iter().any(|own| own.name == package && own.version == version),
            package,
            version,
            ms: (seconds * 1e3) as u64,
        });
        let since = |before: CacheCounts| {
            let after = sccache_counts(self.context)?;
            Some(CacheCounts {
                hits: after.hits.saturating_sub(before.hits),
                misses: after.misses.saturating_sub(before.misses),
            })
        };
        (compiled.collect(), self.sccache_before.and_then(since))
    }
}

/// The totals of the sccache server, if rustc is wrapped in sccache.
fn sccache_counts(context: &JobContext<'_>) -> Option<CacheCounts> {
    let wrapper = context
        .config
        .build
        .rustc_wrapper
        .as_ref()
        .filter(|wrapper| wrapper.file_stem().is_some_and(|name| name == "sccache"))?;
    let mut command = Command::new(wrapper);
    command.args(["--show-stats", "--stats-format=json"]).envs(&context.unit.env);
    let mut output = Vec::new();
    downwind_os::capture_chunks(&mut command, &[], Some(SCCACHE_LIMIT), &mut |chunk| {
        output.extend(chunk)
    })
    .ok()?;
    let document: Value = serde_json::from_slice(&output).ok()?;
    let total = |name: &str| {
        Some(
            document["stats"][name]["counts"].as_object()?.values().filter_map(Value::as_u64).sum(),
        )
    };
    Some(CacheCounts { hits: total("cache_hits")?, misses: total("cache_misses")? })
}
