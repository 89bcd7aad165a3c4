//! Finds the checks that meet in a file or at a port, and that no shard has run together.
//!
//! A shard takes on each check that the records tie to its own. That leaves the pairs of which both
//! sides are new, and only the gate sees those.

use std::collections::BTreeMap;

use downwind_schema::ids::CheckId;
use downwind_schema::plan_file::{FinishedCheck, PlannedCheck, ShardResult};
use foldhash::HashMap;

/// Two checks that have only passed apart. They are the same for two parts of one suite.
#[derive(Debug, PartialEq, Eq)]
pub struct SeparatedChecks<'a> {
    /// The one that leaves the file, or opens the port.
    pub writer: &'a CheckId,
    /// The one that would notice.
    pub reader: &'a CheckId,
    /// That file or port.
    pub place: &'a str,
}

/// `results` has every attempt, since a retry skips what has passed and so has no footprint for it.
pub(super) fn separated_checks<'a>(results: &[&'a ShardResult]) -> Vec<SeparatedChecks<'a>> {
    let all = || results.iter().flat_map(|result| &result.checks);
    let mut writers: HashMap<&str, Vec<(&PlannedCheck, &str)>> = HashMap::default();
    for FinishedCheck { check, footprint, .. } in all() {
        for (sign, place) in &footprint.signs {
            writers.entry(sign).or_default().push((check, place));
        }
    }
    let mut pairs = BTreeMap::new();
    for FinishedCheck { check: reader, footprint, .. } in all() {
        let met = footprint.inputs.iter().filter_map(|input| writers.get(&**input)).flatten();
        for &(writer, place) in met.filter(|(writer, _)| are_two_runs(writer, reader)) {
            let mut pair = [writer, reader].map(|check| (&check.id, index_of_part(check)));
            pair.sort();
            pairs.entry(pair).or_insert((writer, reader, place));
        }
    }
    let are_together = |writer, reader| {
        results.iter().any(|result| has_all_of(result, writer) && has_all_of(result, reader))
    };
    let apart = pairs.into_values().filter(|&(writer, reader, _)| !are_together(writer, reader));
    let mut separated: Vec<SeparatedChecks<'_>> = apart
        .map(|(writer, reader, place)| SeparatedChecks {
            writer: &writer.id,
            reader: &reader.id,
            place,
        })
        .collect();
    separated.dedup();
    separated
}

/// One suite in two units meets only what a second run of it would.
fn are_two_runs(first: &PlannedCheck, second: &PlannedCheck) -> bool {
    first.id.to_suite() != second.id.to_suite()
        || first.id == second.id && first.part != second.part
}

fn index_of_part(check: &PlannedCheck) -> Option<usize> {
    check.part.as_ref().map(|part| part.index)
}

/// Whether a shard has all the tests that a check has.
fn has_all_of(result: &ShardResult, wanted: &PlannedCheck) -> bool {
    let mut checks = result.checks.iter().map(|finished| &finished.check);
    checks.any(|check| check.id == wanted.id && (check.part.is_none() || check.part == wanted.part))
}
