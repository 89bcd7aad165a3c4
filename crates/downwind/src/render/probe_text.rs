//! What is printed for people about a probe of the cache.

use downwind_core::select::{MassMiss, Probe, Verdict};
use downwind_engine::decide::Plan;
use downwind_schema::decisions::Cause;
use downwind_schema::documents::Lookups;
use downwind_schema::ids::CheckKind;

use super::reason;
use super::words::breakdown;

/// What limits the evidence, or makes it look wrong.
pub(crate) fn notes(probe: &Probe) -> Vec<String> {
    const ADVICE: &str = "`downwind doctor` compares the flags";
    let mass_miss = probe.mass_miss().map(|cause| match cause {
        MassMiss::Baseline => format!(
            "nearly every test missed the cache. Most likely the baseline is empty, or the run that filled it had other flags; {ADVICE}"
        ),
        MassMiss::TestsOnly => format!(
            "nearly every test missed the cache, though it has other entries. Most likely the baseline ran no tests, or had other test flags, such as --test_env; {ADVICE}"
        ),
        MassMiss::SharedDependency(target) => format!(
            "nearly every test missed the cache, all in {target}. Unless that changed, the baseline is empty or had other flags; {ADVICE}"
        ),
    });
    probe
        .evidence_lost
        .iter()
        .map(|evidence_lost| evidence_lost.fix.clone())
        .chain(mass_miss)
        .collect()
}

/// Nothing if the cache could not be asked.
pub(super) fn lookups(probe: &Probe) -> Option<String> {
    let Lookups { hits, misses } = &probe.lookups;
    let kinds = breakdown(misses.iter().map(|(name, &count)| (&**name, count as usize)));
    let missed: u64 = misses.values().sum();
    probe
        .evidence_lost
        .is_none()
        .then(|| format!("Cache lookups: {hits} hit, {missed} missed{kinds}"))
}

/// Every cause for each test, for `why`.
pub(crate) fn explanation(plan: &Plan) -> String {
    let mut text = String::new();
    for check in plan.by_target(CheckKind::Test).into_values().flatten() {
        let id = &check.id().target;
        text += &match (&check.check.verdict, check.decision.cause()) {
            (Verdict::Affected(reasons), _) => {
                let lines = reasons.iter().map(|cause| format!("  {}\n", reason::brief(id, cause)));
                format!("{id} is affected:\n{}", lines.collect::<String>())
            }
            (Verdict::Unaffected(_), None) => {
                format!("{id} is skipped as remote-hit: every shard passed from the cache\n")
            }
            (Verdict::Unaffected(_), Some(cause)) => {
                let why = if cause == Cause::Shadow {
                    "this is shadow mode"
                } else {
                    "--no-cache is set"
                };
                format!("{id} runs, since {why}; it would be skipped as remote-hit\n")
            }
        };
    }
    text
}
