//! Narrows a selection by what widened targets are known to read.

use std::collections::BTreeMap;

use downwind_core::key::ResultKey;
use downwind_core::select::Selection;
use downwind_schema::digest::Digest;
use downwind_schema::ids::{CheckKind, TargetId};
use downwind_schema::reads::Reads;
use downwind_schema::records::StoredResult;

use crate::backend::Purpose;
use crate::checks::{Check, UnitChecks, list_checks};
use crate::context::Context;
use crate::failure::Failure;
use crate::graphs::load_key_graph;
use crate::keys::KeyFactory;
use crate::repository::Checkout;
use crate::selected::Selected;
use crate::storage::Lookup;

/// Calls a target unaffected if only a widening selects it, and none of its suites reads a file
/// that has changed.
pub(super) fn narrow_by_reads(
    context: &Context<'_>,
    selected: &mut Selected,
) -> Result<(), Failure> {
    let stored = stored_reads(context, selected);
    if stored.is_empty() {
        return Ok(());
    }
    let mut known = known_reads(context, selected, &stored)?;
    let Selection { verdicts, narrowable, .. } = &mut selected.selection;
    for (target, verdict) in verdicts {
        if let Some(Some(reads)) = known.remove(&target.id)
            && let Some(narrowed) = narrowable.verdict(target, &reads)
        {
            *verdict = narrowed;
            selected.left_out.insert(target.id.clone());
        }
    }
    Ok(())
}

/// What is on record for the targets that are affected only through a widening.
fn stored_reads(context: &Context<'_>, selected: &Selected) -> Vec<StoredResult> {
    let narrowable = &selected.selection.narrowable;
    let targets = selected
        .affected()
        .map(|(target, _)| target)
        .filter(|target| narrowable.includes(target.node));
    let keys: Vec<Digest> = targets.map(|target| ResultKey::reads_of(&target.id)).collect();
    // Reads are held against the disk, so all of the head must be there.
    let is_on_disk = selected.head.checkout == Checkout::Full;
    if keys.is_empty() || !is_on_disk || !context.store().may_hold_records() {
        return Vec::new();
    }
    match context.store().results(keys) {
        Lookup::Found(stored) => stored,
        // With no reads, the wide selection stands.
        Lookup::Unavailable => Vec::new(),
    }
}

/// For each affected target, the reads of all its suites, or `None` if those of one are not known.
fn known_reads<'r>(
    context: &Context<'_>,
    selected: &Selected,
    stored: &'r [StoredResult],
) -> Result<BTreeMap<TargetId, Option<Vec<&'r Reads>>>, Failure> {
    let head = &selected.head;
    let mut targets = BTreeMap::new();
    let Some(observer) = context.observer() else { return Ok(targets) };
    let Ok(graph) = load_key_graph(context, head, &selected.learned_inputs) else {
        return Ok(targets);
    };
    let trust = &context.options().trust;
    let now = context.now();
    for UnitChecks { unit, checks } in list_checks(context, selected)? {
        let factory = KeyFactory::new(context, head, &graph, &unit, Some(Purpose::Tests(&unit)));
        let probe = observer.path_probe(head, &unit)?;
        let reads_of = |check: &Check| {
            let digest = ResultKey::reads_of(&check.id.target);
            if unit.is_exempt() || !stored.iter().any(|result| result.key == digest) {
                return None;
            }
            let (key, parts) = factory.as_ref().ok()?.reads_key(check)?;
            trust.known_reads(stored, (digest, &key.suite()), &parts, &probe, now)
        };
        for check in &checks {
            if check.id.kind() != CheckKind::Test || !check.verdict.is_affected() {
                continue;
            }
            let of_target = targets.entry(check.id.target.clone()).or_insert(Some(Vec::new()));
            if let Some(all) = of_target {
                match reads_of(check) {
                    Some(reads) => all.push(reads),
                    None => *of_target = None,
                }
            }
        }
    }
    Ok(targets)
}
