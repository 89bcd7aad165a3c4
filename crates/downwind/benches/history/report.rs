//! The figures of a replay, as Markdown.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use downwind_testkit::Selection;

const CAUSES_PER_REPLAY: usize = 15;
const CAUSES_PER_COMMIT: usize = 3;

pub fn print(name: &str, selections: &[Selection], errors: usize) {
    let count =
        |outcome: &str| selections.iter().filter(|selection| selection.outcome == outcome).count();
    let mut shares: Vec<_> = selections.iter().map(percent_selected).collect();
    shares.sort_by(f64::total_cmp);
    let mean = shares.iter().sum::<f64>() / shares.len() as f64;

    println!("| Repository | Commits | Errors | Mapped | Broadened | Unknown | Mean | Median |");
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    println!(
        "| {name} | {} | {errors} | {} | {} | {} | {mean:.0}% | {:.0}% |",
        selections.len() + errors,
        count("mapped"),
        count("broadened"),
        count("unknown"),
        median(&shares),
    );
    println!("\n| Widest causes | Commits | Targets selected, in sum |\n|---|--:|--:|");
    for (cause, weight) in widest_causes(selections).into_iter().take(CAUSES_PER_REPLAY) {
        println!("| {cause} | {} | {} |", weight.commits, weight.targets);
    }
}

/// One commit's result, in a few indented lines.
pub fn describe(selection: &Selection) -> String {
    let Selection { outcome, affected, total, notes, .. } = selection;
    let causes = widest_causes([selection]).into_iter().take(CAUSES_PER_COMMIT);
    let mut lines = vec![format!("    {outcome}, {} of {total}", affected.len())];
    lines.extend(causes.map(|(cause, weight)| format!("    {} from {cause}", weight.targets)));
    lines.extend(notes.iter().map(|note| format!("    note: {note}")));
    lines.join("\n")
}

fn percent_selected(selection: &Selection) -> f64 {
    100.0 * selection.affected.len() as f64 / selection.total.max(1) as f64
}

fn median(sorted: &[f64]) -> f64 {
    match sorted.len() {
        0 => f64::NAN,
        length => sorted[(length - 1) / 2].midpoint(sorted[length / 2]),
    }
}

#[derive(Default)]
struct Weight {
    commits: usize,
    targets: usize,
}

fn widest_causes<'a>(selections: impl IntoIterator<Item = &'a Selection>) -> Vec<(String, Weight)> {
    let mut weights = BTreeMap::<String, Weight>::new();
    for (cause, targets) in selections.into_iter().flat_map(targets_by_cause) {
        let weight = weights.entry(cause).or_default();
        weight.commits += 1;
        weight.targets += targets;
    }
    let mut causes: Vec<_> = weights.into_iter().collect();
    causes.sort_by_key(|(_, weight)| Reverse(weight.targets));
    causes
}

/// A target with several causes counts for each of them.
fn targets_by_cause(selection: &Selection) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for target in &selection.affected {
        let causes: BTreeSet<_> = target
            .reasons
            .iter()
            .flat_map(|reason| match (&*reason.kind, &reason.path) {
                ("invalidator", _) => invalidators(selection),
                ("input-changed", Some(path)) => vec![format!("`{path}`")],
                (kind, _) => vec![kind.into()],
            })
            .collect();
        for cause in causes {
            *counts.entry(cause).or_default() += 1;
        }
    }
    counts
}

fn invalidators(selection: &Selection) -> Vec<String> {
    selection
        .invalidators
        .iter()
        .map(|cause| format!("{}: `{}`", cause.id, cause.path.as_deref().unwrap_or_default()))
        .collect()
}
