//! What makes a Cargo workspace build or test more than it must.

mod features;
mod rerun_paths;
mod scripts;
mod snapshot;

use std::cmp::Reverse;

use downwind_engine::backend::Examination;
use downwind_engine::failure::Failure;
use downwind_schema::doctor::{Diagnosis, Finding};

use crate::cargo::Cargo;
use crate::model::Side;

/// The findings, and a note on each thing that could not be examined.
pub(crate) fn diagnose(
    cargo: &Cargo<'_>,
    examination: &Examination<'_>,
) -> Result<Diagnosis, Failure> {
    let mut diagnosis = Diagnosis::default();
    let Some(selected) = examination.selected else { return Ok(diagnosis) };
    let side = Side::load(cargo, &selected.head)?;
    let of_scripts = scripts::findings(cargo, &side, examination, &mut diagnosis.notes);
    let mut add = |what: &str, findings: Result<Vec<Finding>, Failure>| match findings {
        Ok(findings) => diagnosis.findings.extend(findings),
        Err(failure) => diagnosis.notes.push(format!("{what} were not examined: {failure}")),
    };
    add("build scripts", of_scripts.map_err(Failure::from));
    add(
        "widenings",
        Ok(snapshot::widened(&selected.snapshot, &side.workspace, examination.is_watching)),
    );
    // Only the graph for fingerprints has variables.
    let graph = (examination.key_graph)(selected);
    add("variables", graph.map(|graph| snapshot::variables(&graph, examination)));
    add("features", features::findings(cargo, &side).map_err(Failure::from));
    // Features make nothing more run, so they come last.
    let reach = |finding: &Finding| {
        finding.figures.get("targets").filter(|_| finding.id != features::ID).copied()
    };
    diagnosis
        .findings
        .sort_by_key(|finding| (finding.id != "missing-watch", Reverse(reach(finding))));
    Ok(diagnosis)
}
