//! The inputs that only the store knows.

use std::collections::BTreeSet;

use downwind_core::graph::Snapshot;
use downwind_schema::doctor::{Diagnosis, Finding};
use downwind_schema::learned::LearnedInput;

use crate::config::{CONFIG_FILE, Config, with_learned_inputs};
use crate::failure::Failure;
use crate::text_file::write_whole;

/// Those that config lacks, of packages that are still there.
pub(super) fn missing_from_config(
    stored: Vec<LearnedInput>,
    config: &Config,
    snapshot: &Snapshot,
) -> BTreeSet<LearnedInput> {
    let packages: BTreeSet<&str> =
        snapshot.nodes().iter().filter_map(|node| node.label.as_deref()).collect();
    let is_missing = |learned: &LearnedInput| {
        learned.input.belongs_in_config()
            && packages.contains(&*learned.package)
            && !config.learned_inputs.contains(learned)
    };
    stored.into_iter().filter(is_missing).collect()
}

pub(super) fn report_missing(missing: &BTreeSet<LearnedInput>, diagnosis: &mut Diagnosis) {
    let summary =
        "only the store knows some inputs, so without it a change to one selects too little";
    let fix = "run `downwind doctor --fix`, which writes them into config";
    let finding = Finding::new("learned-inputs", CONFIG_FILE, summary.to_owned(), fix)
        .with_evidence(missing.iter().map(ToString::to_string))
        .with_figure("inputs", missing.len());
    diagnosis.findings.insert(0, finding);
}

pub(super) fn write_into_config(
    missing: &BTreeSet<LearnedInput>,
    config: &Config,
    diagnosis: &mut Diagnosis,
) -> Result<(), Failure> {
    write_whole(&config.path, &with_learned_inputs(config, missing)?)?;
    diagnosis
        .add_fact("Fixed", format!("{} has these inputs now; commit it", config.path.display()));
    for learned in missing {
        diagnosis.add_fact("Input", learned.to_string());
    }
    Ok(())
}
