//! Compares today's options with those of the run that filled the build tool's cache.

use std::collections::BTreeMap;

use downwind_core::repo::Difference;
use downwind_core::select::option_differences;
use downwind_schema::digest::Digest;
use downwind_schema::doctor::{Diagnosis, Finding};
use downwind_schema::records::RunStart;

/// Adds the baseline run, if there is one, and how `options` differ from its own. It names options,
/// and never their values.
pub(super) fn compare_with_baseline(
    baseline: Option<&RunStart>,
    options: &BTreeMap<String, Digest>,
    diagnosis: &mut Diagnosis,
) {
    let Some((run, baseline_options)) =
        baseline.and_then(|run| Some((run, run.key_options.as_ref()?)))
    else {
        let how = "fill the cache with `downwind test --via cache`, and use that run's store here";
        return diagnosis.add_fact("Baseline", format!("none on record; {how}"));
    };
    let commit = run.origin.commit.as_ref().map(|commit| format!(" at {commit:.10}"));
    let commit = commit.unwrap_or_default();
    let description = format!("run {} on {}{commit}, {:.0}", run.run, run.origin.scope, run.at);
    diagnosis.add_fact("Baseline", description);

    let differences = option_differences(baseline_options, options);
    if differences.is_empty() {
        return diagnosis
            .add_fact("Options", "those that go into cache keys are those of the baseline");
    }
    let line = |(name, difference): (&str, Difference)| match difference {
        Difference::Added => format!("{name} is set only here"),
        Difference::Removed => format!("{name} was set only in the baseline"),
        Difference::Modified => format!("{name} has another value"),
    };
    let summary = "options that go into cache keys differ from the baseline, so tests will miss";
    let fix = "give both runs the same options";
    let finding = Finding::new("cache-options", &run.run, summary.to_owned(), fix);
    diagnosis.findings.insert(0, finding.with_evidence(differences.into_iter().map(line)));
}
