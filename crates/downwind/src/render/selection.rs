//! What is printed for people about a selection.

use downwind_core::select::Reason;
use downwind_engine::selected::{ComparedBase, Selected};
use downwind_schema::ids::TargetId;
use downwind_schema::path::RepoPath;

use super::causes::Causes;
use super::words::{cut, list};
use super::{probe_text, reason};

const MOST_HINTS: usize = 3;

/// How a list of targets is shown.
#[derive(Clone, Copy)]
pub(super) struct Style<'a> {
    /// What the paths in config are relative to.
    pub(super) config_folder: &'a RepoPath,
    /// Whether every target is named, with the way to its change.
    pub(super) is_whole: bool,
}

/// The answer of `affected`, and then its causes.
pub(super) fn summary(selected: &Selected, is_prediction: bool, style: Style<'_>) -> String {
    let selection = &selected.selection;
    let mut causes = Causes::default();
    let mut ending = base(selected);
    let of_units = selected.units.iter().map(|(unit, verdict)| (unit, verdict.reasons()));
    for (target, reasons) in selected.affected().chain(of_units) {
        let Some(first) = reasons.first() else { continue };
        if let Reason::All(why) = first {
            ending = format!(", since {why}");
        }
        let is_elsewhere = selection.only_other_branches.contains(&target.id);
        let remark = if is_elsewhere { ", in a branch that is not taken here" } else { "" };
        causes.add_selected(&target.id, name(selected, &target.id), first, remark);
    }
    let mut lines = vec![format!(
        "Affected {} of {} targets{ending}",
        selected.affected().count(),
        selection.verdicts.len()
    )];
    lines.extend(causes.lines(style.is_whole));
    if !selected.left_out.is_empty() {
        let ids: Vec<String> = selected.left_out.iter().map(ToString::to_string).collect();
        lines.push(format!("Left out, since the same binaries have passed: {}", list(&ids)));
    }
    lines.extend(evidence(selected, is_prediction));
    lines.extend(remarks(selected, style.config_folder));
    if !selection.only_other_branches.is_empty() {
        lines.push(format!(
            "note: {} of them are listed only for other platforms, and `downwind test` skips those; naming yours under `[bazel.configurations]` in downwind.toml drops them here too",
            selection.only_other_branches.len()
        ));
    }
    lines.join("\n")
}

/// What `why` says first.
pub(super) fn context(selected: &Selected) -> Vec<String> {
    let base = selected.base.iter().map(|base| format!("Comparing with {}", base_name(base)));
    base.chain(limits(selected)).collect()
}

/// The end of a headline.
pub(super) fn base(selected: &Selected) -> String {
    selected.base.as_ref().map(|base| format!(" (base: {})", base_name(base))).unwrap_or_default()
}

fn base_name(ComparedBase { name, commit }: &ComparedBase) -> String {
    commit.map_or_else(|| name.clone(), |commit| format!("{name} at {:.10}", commit.to_string()))
}

/// A target's id, with the declared configurations in which it is affected.
pub(super) fn name(selected: &Selected, id: &TargetId) -> String {
    match selected.selection.configurations.get(id) {
        Some(names) => format!("{id} [{}]", names.join(", ")),
        None => id.to_string(),
    }
}

/// What limits the evidence, and how to narrow a wide selection.
pub(super) fn remarks(selected: &Selected, config_folder: &RepoPath) -> Vec<String> {
    let hints = selected
        .selection
        .invalidators
        .iter()
        .filter_map(|invalidator| reason::hint(invalidator, config_folder));
    let mut lines = cut(hints.map(|hint| format!("hint: {hint}")), MOST_HINTS);
    lines.extend(selected.probe().and_then(probe_text::lookups));
    lines.extend(limits(selected));
    lines
}

fn limits(selected: &Selected) -> Vec<String> {
    let unknown = selected.selection.unknown_cause.iter();
    let notes = selected.probe().map_or_else(|| selected.notes.clone(), probe_text::notes);
    let warning = unknown.map(|cause| format!("warning: every target is selected: {cause}"));
    warning.chain(notes.iter().map(|note| format!("note: {note}"))).collect()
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
