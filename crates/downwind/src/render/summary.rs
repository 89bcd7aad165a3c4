//! What is printed for people before and after a run.

use std::collections::BTreeMap;

use downwind_core::records::Ending;
use downwind_core::{Cause, Outcome, Reason, RepoPath, Status, Verdict};
use downwind_engine::{Fate, Kind, Selected, Tested};

use super::reason;

/// Longer lists are cut; JSON and `why` have the rest.
pub(super) const MOST_TARGETS: usize = 40;
const MOST_INVALIDATORS: usize = 5;

/// The base, and what limits the evidence.
pub(crate) fn context(selected: &Selected) -> Vec<String> {
    let base = selected.base.as_ref().map(|(name, commit)| match commit {
        Some(commit) => format!("Comparing with {name} at {:.10}", commit.to_string()),
        None => format!("Comparing with {name}"),
    });
    let unknown = selected
        .selection
        .unknown_cause
        .as_ref()
        .map(|cause| format!("warning: every target is selected: {cause}"));
    base.into_iter()
        .chain(unknown)
        .chain(selected.notes.iter().map(|note| format!("note: {note}")))
        .collect()
}

pub(crate) fn selection(selected: &Selected, config_folder: &RepoPath) -> String {
    let selection = &selected.selection;
    let mut lines = context(selected);
    let invalidators = selection.invalidators.iter().map(|watch| {
        let hint = reason::hint(watch, config_folder).map(|hint| format!("\n  hint: {hint}"));
        format!(
            "Broadened to {}: {}{}",
            watch.boundary,
            reason::invalidator(watch),
            hint.unwrap_or_default()
        )
    });
    lines.extend(cut(invalidators, selection.invalidators.len(), MOST_INVALIDATORS));

    let firsts = Vec::from_iter(
        selection.affected().filter_map(|(target, reasons)| Some((&target.id, reasons.first()?))),
    );
    let own = Vec::from_iter(firsts.iter().filter(|(_, first)| {
        matches!(first, Reason::InputChanged(_) | Reason::NewTarget | Reason::Gap(_))
    }));
    lines.extend(cut(
        own.iter().map(|(id, first)| {
            let under =
                selection.configurations.get(*id).map(|names| format!(" [{}]", names.join(", ")));
            format!("  {id}{} ← {}", under.unwrap_or_default(), reason::brief(id, first))
        }),
        own.len(),
        MOST_TARGETS,
    ));
    let units = selected.units.iter().filter_map(|(unit, verdict)| match verdict {
        Verdict::Affected(reasons) => {
            Some(format!("  {} ← {}", unit.id, reason::brief(&unit.id, reasons.first()?)))
        }
        Verdict::Unaffected(_) => None,
    });
    lines.extend(units);
    let remark = match (selection.outcome, firsts.first()) {
        (_, Some((_, Reason::All(why)))) => why,
        (Outcome::Mapped, _) => "mapped",
        (Outcome::Broadened, _) => "broadened",
        (Outcome::Unknown, _) => "unknown",
    };
    if !selected.revised.is_empty() {
        let ids = Vec::from_iter(selected.revised.iter().map(ToString::to_string));
        lines.push(format!("Left out on what earlier runs have shown: {}", list(&ids)));
    }
    lines.push(format!(
        "Affected {} of {} targets ({remark})",
        firsts.len(),
        selection.verdicts.len()
    ));
    lines.join("\n")
}

pub(crate) fn tested(tested: &Tested) -> String {
    let mut lines = Vec::new();
    for unit in tested.units.iter().filter(|unit| unit.failed) {
        let how = if unit.timed_out { "timed out" } else { "failed" };
        let reruns = if unit.reruns > 0 {
            format!(" after {} diagnostic reruns", unit.reruns)
        } else {
            String::new()
        };
        lines.push(match &unit.blamed[..] {
            [] => format!("The unit {} {how}, unattributed{reruns}", unit.name),
            blamed => format!("The unit {} {how}, blamed on {}{reruns}", unit.name, list(blamed)),
        });
    }
    let mut tally = |noun: &str, fates: Vec<(String, Fate)>| {
        let (mut ran, mut skipped, mut despite) =
            (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new(), BTreeMap::new());
        let mut unchecked = Vec::new();
        let total = fates.len();
        for (id, fate) in fates {
            match fate {
                Fate::Run { status, cause, despite: proof } => {
                    if let Some(proof) = proof {
                        let why = if cause == Cause::Recheck { "rechecked" } else { proof.name() };
                        *despite.entry(why).or_default() += 1;
                    }
                    ran.entry(status).or_default().push(id);
                }
                Fate::Skip(proof) => *skipped.entry(proof.name()).or_default() += 1,
                Fate::Unchecked => unchecked.push(id),
            }
        }
        let notable = ran
            .iter()
            .filter(|(status, _)| **status != Status::Passed)
            .map(|(status, ids)| (word(*status), ids));
        lines.extend(
            notable
                .chain([("unchecked", &unchecked)])
                .filter(|(_, ids)| !ids.is_empty())
                .map(|(word, ids)| format!("{word} {noun}: {}", list(ids))),
        );
        if !despite.is_empty() {
            lines.push(format!(
                "{} of {total} {noun} ran in spite of a proof{}",
                despite.values().sum::<usize>(),
                breakdown(despite.into_iter())
            ));
        }
        let results = breakdown(ran.iter().map(|(status, ids)| (word(*status), ids.len())));
        let (run, skips) =
            (ran.values().map(Vec::len).sum::<usize>(), skipped.values().sum::<usize>());
        (total > 0 || noun == "targets").then(|| {
            format!(
                "{run} of {total} {noun} run{results}, {skips} skipped{}",
                breakdown(skipped.into_iter())
            )
        })
    };
    let plan = &tested.plan;
    let rolled_up = plan
        .by_target(Kind::Tests)
        .into_iter()
        .map(|(id, checks)| (id.to_owned(), Fate::of(checks.iter().map(|(_, check)| *check))));
    let each = |kind| {
        let checks = plan.by_target(kind).into_values().flatten();
        checks
            .map(|(_, check)| {
                (
                    format!("{}/{}", check.suite.target, check.suite.name),
                    Fate::of([check].into_iter()),
                )
            })
            .collect()
    };
    let counts = [
        tally("targets", rolled_up.collect()),
        tally("commands", each(Kind::Command)),
        tally("gates", each(Kind::Gate)),
    ];
    let checks = plan.groups.iter().flat_map(|group| &group.checks);
    let binaries = Vec::from_iter(checks.filter(|check| check.binary_key().is_some()));
    let same = binaries.iter().filter(|check| check.same_reads().is_some()).count();
    let binaries = (!binaries.is_empty())
        .then(|| format!("{same} of {} test binaries unchanged", binaries.len()));
    let built = tested.built.map(|(built, all)| {
        format!("built {built} of {all} packages ({}%)", 100 * built / all.max(1))
    });
    let verdict = ending(tested.ending);
    lines.push(format!(
        "{verdict}: {}",
        Vec::from_iter(counts.into_iter().chain([binaries, built]).flatten()).join("; ")
    ));
    lines.join("\n")
}

pub(super) fn ending(ending: Ending) -> &'static str {
    match ending {
        Ending::Passed => "Passed",
        Ending::Failed | Ending::Cancelled => "FAILED",
        Ending::Superseded => "Superseded",
    }
}

pub(super) fn list(ids: &[String]) -> String {
    Vec::from_iter(cut(ids.iter().cloned(), ids.len(), MOST_TARGETS)).join(", ")
}

pub(super) fn word(status: Status) -> &'static str {
    match status {
        Status::Passed => "passed",
        Status::Flaky => "flaky",
        Status::NotRun => "unfinished",
        Status::Failed => "failed",
    }
}

pub(super) fn breakdown<'a>(counts: impl Iterator<Item = (&'a str, usize)>) -> String {
    let parts = Vec::from_iter(counts.map(|(name, count)| format!("{count} {name}")));
    if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) }
}

pub(super) fn cut(
    lines: impl Iterator<Item = String>,
    count: usize,
    most: usize,
) -> impl Iterator<Item = String> {
    lines.take(most).chain((count > most).then(|| format!("  … and {} more", count - most)))
}
