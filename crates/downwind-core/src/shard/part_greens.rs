//! The green of a suite that has run in parts. No shard can give it, since each has seen only its own.

use std::collections::BTreeMap;

use downwind_schema::digest::Digest;
use downwind_schema::ids::CheckId;
use downwind_schema::parts::{PartPass, SuitePart};
use downwind_schema::plan_file::FinishedCheck;
use downwind_schema::records::StoredResult;
use downwind_schema::results::Status;
use downwind_schema::steps::StepId;

use super::separated::SeparatedChecks;
use crate::key::{Key, READS_PART};
use crate::step::digest_of_parts;

/// What to store for each suite of which every part has passed, at the same key and in `scope`.
pub(super) fn part_greens(
    checks: &[FinishedCheck],
    separated: &[SeparatedChecks<'_>],
    scope: &str,
) -> Vec<StoredResult> {
    let mut suites: BTreeMap<&CheckId, Vec<&FinishedCheck>> = BTreeMap::new();
    for finished in checks.iter().filter(|finished| finished.check.part.is_some()) {
        suites.entry(&finished.check.id).or_default().push(finished);
    }
    let mut records = Vec::new();
    for (id, parts) in suites {
        let Some((steps, green)) = of_suite(&parts, scope) else { continue };
        // If its parts meet, their steps tell the next plan to run it whole.
        let is_proven = !separated.iter().any(|pair| pair.writer == id && pair.reader == id);
        records.extend(steps.into_iter().chain(is_proven.then_some(green)));
    }
    records
}

/// The records of its steps, and its green.
fn of_suite(checks: &[&FinishedCheck], scope: &str) -> Option<(Vec<StoredResult>, StoredResult)> {
    let (parts, passes): (Vec<&SuitePart>, Vec<&PartPass>) = checks
        .iter()
        .map(|finished| {
            let has_passed = finished.status() == Some(Status::Passed);
            finished.check.part.as_ref().zip(finished.part_pass.as_deref().filter(|_| has_passed))
        })
        .collect::<Option<_>>()?;
    // A failure that has come after any of the passes must outlast the green.
    let earliest = passes.iter().min_by_key(|pass| pass.green.at)?;
    let is_alike = |pass: &&PartPass| {
        pass.green.key == earliest.green.key
            && pass.green.scope == scope
            && pass.reads.is_some() == earliest.reads.is_some()
    };
    if !SuitePart::are_whole(&parts) || !passes.iter().all(is_alike) {
        return None;
    }
    let mut green = earliest.green.clone();
    if let Some(reads) = &earliest.reads {
        let all = passes.iter().filter_map(|pass| pass.reads.as_ref());
        let all: BTreeMap<StepId, Digest> =
            all.map(|reads| (reads.step.clone(), reads.digest)).collect();
        let whole = digest_of_parts(&reads.whole_step, &all);
        green.key = Key::digest_with_part(green.key, READS_PART, whole);
    }
    let steps = earliest.steps.iter().filter(|record| record.target == StoredResult::STEPS_TARGET);
    Some((steps.cloned().collect(), green))
}
