//! What makes the selection for the working tree wide.

use std::collections::{BTreeMap, BTreeSet};

use downwind_core::graph::Boundary;
use downwind_core::graph::UNOWNED_FILE;
use downwind_core::repo::PathGlobs;
use downwind_core::select::Reason;
use downwind_schema::doctor::Finding;
use downwind_schema::path::RepoPath;

use crate::selected::Selected;

/// How many files a fix names.
const MOST_FILES: usize = 10;

/// One finding for each cause that selects most targets without their depending on a change.
pub(super) fn findings(selected: &Selected, config_folder: &RepoPath) -> Vec<Finding> {
    let selection = &selected.selection;
    let total = selection.verdicts.len();
    if total < 2 {
        return Vec::new();
    }
    let finding = |subject: &str, summary, fix: String, targets| {
        Finding::new("wide-selection", subject, summary, fix).with_figure("targets", targets)
    };
    if let Some(cause) = &selection.unknown_cause {
        let fix = selected
            .notes
            .first()
            .cloned()
            .unwrap_or_else(|| "name a base with `--base`".to_owned());
        return vec![finding(
            "base",
            format!("all {total} targets are selected: {cause}"),
            fix,
            total,
        )];
    }
    let mut findings = Vec::new();
    let mut by_rule: BTreeMap<&str, Vec<&RepoPath>> = BTreeMap::new();
    let mut by_guess: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for (target, reasons) in selected.affected() {
        let site = |reason: &Reason| match reason {
            Reason::InputChanged(trace) => trace.guess()?.site().map(ToString::to_string),
            _ => None,
        };
        if let Some(sites) = reasons.iter().map(site).collect::<Option<Vec<_>>>() {
            by_guess
                .entry(sites.into_iter().next().unwrap_or_default())
                .or_default()
                .insert(&target.id);
        }
    }
    for invalidator in
        selection.invalidators.iter().filter(|invalidator| invalidator.boundary == Boundary::All)
    {
        by_rule.entry(invalidator.rule.id).or_default().push(&invalidator.path);
    }
    for (rule, paths) in by_rule {
        let files = Finding::some_of(&paths);
        let fix = if rule == UNOWNED_FILE.id {
            let patterns: BTreeSet<String> =
                paths.iter().map(|path| PathGlobs::pattern_for(path, config_folder)).collect();
            let patterns: Vec<_> = patterns.into_iter().take(MOST_FILES).collect();
            format!(
                "if no test needs them, put `inert = {patterns:?}` in downwind.toml; after one `downwind test`, only what reads them is selected anyway"
            )
        } else {
            format!("merge that change by itself, since it counts for every target (`{rule}`)")
        };
        findings.push(finding(
            &paths[0].to_string(),
            format!("all {total} targets are selected now, since {files} changed"),
            fix,
            total,
        ));
    }
    for (site, targets) in by_guess.into_iter().filter(|(_, targets)| 2 * targets.len() > total) {
        let summary = format!(
            "{} of {total} targets are selected now only because the scan guesses that {site} reads a changed file",
            targets.len()
        );
        let fix = "run `downwind test` once, which replaces guesses by what is really read";
        findings.push(finding(&site, summary, fix.to_owned(), targets.len()));
    }
    findings
}
