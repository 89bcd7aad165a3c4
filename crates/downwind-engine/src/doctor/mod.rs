//! Finds what makes builds and tests run more than they must.

mod baseline;
mod history;
mod learned;
mod run_causes;
mod selection;
mod variables;

use crate::config::own_learned_inputs;
use downwind_schema::decisions::InputEvidence;
use downwind_schema::doctor::Diagnosis;

use crate::backend::{EvidenceSource, Examination, Modelling};
use crate::context::Context;
use crate::failure::Failure;
use crate::graphs::load_key_graph;
use crate::request::Usage;
use crate::select::select_by_scan;
use baseline::compare_with_baseline;
use history::StoreHistory;
use learned::{missing_from_config, report_missing, write_into_config};

/// What the user has asked of `doctor`.
#[derive(Clone, Copy, Debug, Default)]
pub struct DoctorRequest {
    /// Write the learned inputs into config.
    pub fix: bool,
    /// Build nothing.
    pub no_build: bool,
}

/// Joins what the build system finds with what the store's records show.
pub fn diagnose(context: &Context<'_>, request: DoctorRequest) -> Result<Diagnosis, Failure> {
    let config = context.config;
    let (history, store_note) = match StoreHistory::read(context) {
        Ok(history) => (history, None),
        Err(failure) => (
            StoreHistory::default(),
            Some(format!("the store was not examined: {}", failure.cause)),
        ),
    };
    let counts = |name: &str| config.counts_variable(name);
    let mut measured = Diagnosis::default();
    history.causes.report(history::DAYS, &counts, &mut measured);
    let is_measured = |name: &str| measured.findings.iter().any(|finding| finding.subject == name);
    let varying = history.variables.findings(&|name| counts(name) && !is_measured(name));
    let selected = match context.workspace.evidence() {
        EvidenceSource::Graphs(_) => Some(select_by_scan(context)?),
        EvidenceSource::Cache(_) => None,
    };

    let mut diagnosis = context.workspace.diagnose(&Examination {
        selected: selected.as_ref(),
        key_graph: &|selected| {
            load_key_graph(context, &selected.head, &selected.learned_inputs, Modelling::Complete)
        },
        may_build: !request.no_build && !request.fix,
        is_watching: context.evidence() == InputEvidence::Observed,
        has_experiment: context.request.usage == Usage::Diagnosis { has_experiment: true },
        // The records say more about a variable than a source can.
        counts_variable: &|name| {
            counts(name)
                && !is_measured(name)
                && varying.iter().all(|finding| finding.subject != name)
        },
        progress: &|line| context.services.progress(line),
    })?;

    if let Some(selected) = &selected {
        // Without a default branch there is no change to speak of.
        if selected.base.is_some() {
            diagnosis.findings.splice(..0, selection::findings(selected, &config.folder));
        }
        let missing = missing_from_config(
            own_learned_inputs(config, history.learned_inputs).collect(),
            config,
            &selected.snapshot,
        );
        if !missing.is_empty() && request.fix {
            write_into_config(&missing, config, &mut diagnosis)?;
        } else if !missing.is_empty() {
            report_missing(&missing, &mut diagnosis);
        }
    }
    if let EvidenceSource::Cache(cache) = context.workspace.evidence()
        && let Some(options) = cache.key_options()?
    {
        compare_with_baseline(history.baseline.as_ref(), &options, &mut diagnosis);
    }
    if !varying.is_empty() {
        // The variables are then the likely cause of that.
        measured.findings.retain(|finding| finding.id != run_causes::NO_EARLIER_PASS);
    }
    diagnosis.findings.extend(varying);
    // What has a measured cost comes first.
    diagnosis.findings.splice(..0, measured.findings);
    diagnosis.facts.extend(measured.facts);
    diagnosis.notes.splice(0..0, store_note);
    Ok(diagnosis)
}
