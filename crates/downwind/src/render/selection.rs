//! What is printed for people about a selection by graphs.

use downwind_core::select::Reason;
use downwind_engine::selected::{ComparedBase, Selected};
use downwind_schema::decisions::Outcome;
use downwind_schema::ids::TargetId;
use downwind_schema::path::RepoPath;

use super::reason;
use super::words::{MOST_TARGETS, cut, list};

const MOST_INVALIDATORS: usize = 5;

/// The base, and what limits the evidence.
pub(crate) fn context(selected: &Selected) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(ComparedBase { name, commit }) = &selected.base {
        let at = commit.map(|commit| format!(" at {:.10}", commit.to_string()));
        lines.push(format!("Comparing with {name}{}", at.unwrap_or_default()));
    }
    if let Some(cause) = &selected.selection.unknown_cause {
        lines.push(format!("warning: every target is selected: {cause}"));
    }
    lines.extend(selected.notes.iter().map(|note| format!("note: {note}")));
    lines
}

pub(crate) fn summary(
    selected: &Selected,
    config_folder: &RepoPath,
    is_prediction: bool,
) -> String {
    let selection = &selected.selection;
    let mut lines = context(selected);
    let broadened = selection.invalidators.iter().map(|invalidator| {
        let hint = reason::hint(invalidator, config_folder).map(|hint| format!("\n  hint: {hint}"));
        let change = reason::invalidator(invalidator);
        format!("Broadened to {}: {change}{}", invalidator.boundary, hint.unwrap_or_default())
    });
    lines.extend(cut(broadened, MOST_INVALIDATORS));

    let first_reasons: Vec<(&TargetId, &Reason)> = selected
        .affected()
        .filter_map(|(target, reasons)| Some((&target.id, reasons.first()?)))
        .collect();
    // A reason that every target has is given once, above or below.
    let own_reasons = first_reasons.iter().filter(|(_, first)| {
        matches!(first, Reason::InputChanged(_) | Reason::NewTarget | Reason::Unmodelled(_))
    });
    let own_reasons = own_reasons.map(|(id, first)| {
        let under =
            selection.configurations.get(*id).map(|names| format!(" [{}]", names.join(", ")));
        format!("  {id}{} ← {}", under.unwrap_or_default(), reason::brief(id, first))
    });
    lines.extend(cut(own_reasons, MOST_TARGETS));
    for (unit, verdict) in &selected.units {
        if let Some(first) = verdict.reasons().first() {
            lines.push(format!("  {} ← {}", unit.id, reason::brief(&unit.id, first)));
        }
    }

    if !selected.left_out.is_empty() {
        let ids: Vec<String> = selected.left_out.iter().map(ToString::to_string).collect();
        lines.push(format!("Left out on what earlier runs have shown: {}", list(&ids)));
    }
    lines.extend(evidence(selected, is_prediction));
    let remark = match (selection.outcome, first_reasons.first()) {
        (_, Some((_, Reason::All(why)))) => why,
        (Outcome::Mapped, _) => "mapped",
        (Outcome::Broadened, _) => "broadened",
        (Outcome::Unknown, _) => "unknown",
    };
    let total = selection.verdicts.len();
    lines.push(format!("Affected {} of {total} targets ({remark})", first_reasons.len()));
    lines.join("\n")
}

/// Says where a list that proves nothing comes from.
fn evidence(selected: &Selected, is_prediction: bool) -> Option<String> {
    let scanned: Vec<String> = selected.scanned.iter().map(ToString::to_string).collect();
    let is_all_scanned =
        selected.selection.verdicts.iter().all(|(target, _)| selected.scanned.contains(&target.id));
    match (is_prediction, scanned.is_empty(), selected.check_verdicts.is_empty()) {
        (false, ..) | (_, true, true) => None,
        (_, true, false) => Some("Going by what the tests read when they last passed".to_owned()),
        _ if is_all_scanned => {
            Some("Going by a scan of the sources, since no watched pass is on record".to_owned())
        }
        _ => Some(format!(
            "Going by what the tests read when they last passed, and by a scan for {}",
            list(&scanned)
        )),
    }
}
