//! What one past commit shows about selection.

use std::collections::{BTreeMap, BTreeSet};

use downwind_schema::decisions::{InputEvidence, Outcome};
use downwind_schema::ids::TargetId;
use downwind_schema::path::RepoPath;
use schemars::JsonSchema;
use serde::Serialize;

use super::full_run::{FullResult, FullRun, compile_checks_of};
use super::wideners::{Widener, wideners};
use crate::graph::{Snapshot, Target};
use crate::repo::Tree;
use crate::select::{Selection, Verdict};
use crate::shard::Times;

/// The selection of one commit against its parent.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Backtest {
    /// How well the changes were understood.
    pub outcome: Outcome,
    /// How many targets are affected.
    pub selected: usize,
    /// How many there are.
    pub total: usize,
    /// Their share of the time of compiling and testing all targets, if times are on record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percent_of_time: Option<f64>,
    /// What widened it, each with the number of targets that no plain input selects.
    #[serde(skip)]
    pub wideners: BTreeMap<Widener, usize>,
    /// The files that differ.
    #[serde(skip)]
    pub changed: Vec<String>,
    #[serde(skip)]
    skipped: Vec<TargetId>,
}

/// What running everything showed about the targets that a [`Backtest`] skips.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Audited {
    /// How many passed, or failed in a new way.
    pub skips_verified: usize,
    /// How many did not run to their end.
    pub skips_not_run: usize,
    /// Those that failed just as on the parent.
    pub already_failing: Vec<String>,
    /// Those that failed, and then passed.
    pub flaky: Vec<String>,
    /// The other failures.
    pub misses: Vec<String>,
}

/// One replayed commit.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Commit")]
pub struct ReplayedCommit {
    /// Its id.
    pub commit: String,
    /// What its selection rests on. It is `scanned` if the scan has answered for any target.
    pub evidence: InputEvidence,
    /// Its selection, unless there was none.
    #[serde(flatten)]
    pub backtest: Option<Backtest>,
    /// Why there was none, or why its outcome is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What running everything showed.
    #[serde(flatten)]
    pub audited: Option<Audited>,
}

impl Backtest {
    /// The patterns that it suggests start from `config_folder`.
    pub fn of(
        selection: &Selection,
        [units, compile_checks]: [&[(Target, Verdict)]; 2],
        head: &Snapshot,
        base: &Tree,
        config_folder: &RepoPath,
        times: &Times,
    ) -> Self {
        let changes = head.tree().changes_since(base);
        let changed = changes.iter().filter_map(|(path, _)| head.tree().find(path)).collect();
        let mut skipped: Vec<TargetId> =
            unaffected(&selection.verdicts).chain(unaffected(units)).cloned().collect();
        // A package with several binaries has a verdict for each.
        let packages: BTreeSet<TargetId> =
            unaffected(compile_checks).map(|id| compile_checks_of(id)).collect();
        skipped.extend(packages);
        let all_ms: u64 =
            selection.verdicts.iter().map(|(target, _)| times.of_target(&target.id)).sum();
        let selected_ms: u64 =
            selection.affected().map(|(target, _)| times.of_target(&target.id)).sum();
        Self {
            percent_of_time: (!times.is_empty())
                .then(|| 100.0 * selected_ms as f64 / all_ms.max(1) as f64),
            outcome: selection.outcome,
            selected: selection.affected().count(),
            total: selection.verdicts.len(),
            wideners: wideners(selection, head, &changed, config_folder),
            changed: changes.iter().map(|(path, _)| path.to_string()).collect(),
            skipped,
        }
    }

    /// Holds it against full runs of the parent and of the commit. `again` repeats the second.
    pub fn audit<E>(
        &self,
        parent: &FullRun,
        own: &FullRun,
        again: impl FnOnce() -> Result<FullRun, E>,
    ) -> Result<Audited, E> {
        let mut audited = Audited::default();
        let mut suspects = Vec::new();
        for id in &self.skipped {
            let shows_something =
                |result: &&FullResult| !result.is_incomplete || !result.failures.is_empty();
            let Some(own) = own.get(id).filter(shows_something) else {
                audited.skips_not_run += 1;
                continue;
            };
            let is_new = |failure: &&_| {
                parent.get(id).is_none_or(|parent| !parent.failures.contains(*failure))
            };
            let new_failures: Vec<_> = own.failures.iter().filter(is_new).collect();
            if !new_failures.is_empty() {
                suspects.push((id, new_failures));
            } else if own.failures.is_empty() {
                audited.skips_verified += 1;
            } else {
                audited.already_failing.push(id.to_string());
            }
        }
        audited.skips_verified += suspects.len();

        let second = if suspects.is_empty() { FullRun::new() } else { again()? };
        for (id, failures) in suspects {
            let has_recovered = |result: &FullResult| {
                !result.is_incomplete
                    && !failures.iter().any(|failure| result.failures.contains(*failure))
            };
            if second.get(id).is_some_and(has_recovered) {
                audited.flaky.push(id.to_string());
            } else {
                audited.misses.push(id.to_string());
            }
        }
        Ok(audited)
    }
}

fn unaffected(verdicts: &[(Target, Verdict)]) -> impl Iterator<Item = &TargetId> {
    verdicts.iter().filter(|(_, verdict)| !verdict.is_affected()).map(|(target, _)| &target.id)
}
