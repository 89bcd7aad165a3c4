//! Whether what would have been skipped has ever failed.

use crate::history::Run;
use std::cmp::Reverse;

use downwind_schema::decisions::{Cause, ProofKind};
use downwind_schema::digest::Digest;
use downwind_schema::results::Status;
use foldhash::HashMap;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::confidence::{CONFIDENCE_PERCENT, trials_needed, upper_bound};
use crate::history::{History, Id, Passes, Row};

/// Further false skips are only counted.
const MOST_LISTED: usize = 100;
const MOST_FILES: usize = 50;

/// Gives the paths that differ between two places, if the repository has both.
pub type Compare<'a> = dyn Fn(Place<'_>, Place<'_>) -> Option<Vec<String>> + 'a;

/// The files that a run had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place<'a> {
    /// The commit that was checked out.
    pub commit: &'a str,
    /// The digest of the working tree. With none, the commit itself is meant.
    pub tree: Option<Digest>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Audit {
    pub(crate) rows: Vec<Counts>,
    /// False skips that are no suspected flakes, and not exempt.
    pub(crate) unexplained: u64,
    /// The unexplained first, and then the newest.
    pub(crate) false_skips: Vec<FalseSkip>,
    pub(crate) verdict: Verdict,
    /// The time of the tests that ran only because of shadow mode.
    pub(crate) shadow_ms: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Kind")]
pub(crate) enum DecisionKind {
    Live,
    Shadow,
    Recheck,
    Nightly,
    Exempt,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Counts {
    pub(crate) kind: DecisionKind,
    pub(crate) decisions: u64,
    /// Those with a proof.
    pub(crate) hits: u64,
    /// The hits that ran to a pass or a failure all the same.
    pub(crate) verified: u64,
    pub(crate) false_skips: u64,
    pub(crate) suspected_flakes: u64,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct FalseSkip {
    pub(crate) kind: DecisionKind,
    pub(crate) run: String,
    pub(crate) at: Option<Timestamp>,
    pub(crate) link: Option<String>,
    pub(crate) commit: Option<String>,
    pub(crate) unit: String,
    pub(crate) target: String,
    pub(crate) suite: String,
    pub(crate) proof: String,
    pub(crate) failed_tests: Vec<String>,
    pub(crate) suspected_flake: bool,
    /// A run with the same files in which it passed.
    pub(crate) passed_in: Option<String>,
    pub(crate) differed: Option<Differed>,
}

/// Between the failure and the green or the base that its proof rested on.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Differed {
    pub(crate) run: Option<String>,
    pub(crate) commit: Option<String>,
    /// `None` if the repository lacks either side.
    pub(crate) files: Option<Vec<String>>,
    pub(crate) more_files: usize,
}

#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Readiness {
    Ready,
    NotEnoughEvidence,
    MissingInputs,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Verdict {
    pub(crate) status: Readiness,
    /// The different trees on which shadow mode has verified a hit.
    pub(crate) changes: u64,
    pub(crate) changes_with_false_skips: u64,
    pub(crate) upper_bound_percent: f64,
    pub(crate) confidence_percent: u8,
    pub(crate) tolerance_percent: f64,
    pub(crate) changes_needed: u64,
}

impl DecisionKind {
    const ALL: [Self; 5] = [Self::Live, Self::Shadow, Self::Recheck, Self::Nightly, Self::Exempt];

    fn of(run: &Run, cause: Option<Cause>) -> Self {
        match cause {
            Some(Cause::Exempt) => Self::Exempt,
            _ if run.is_full => Self::Nightly,
            Some(Cause::NoCache | Cause::Unknown) => Self::Nightly,
            Some(Cause::Recheck) => Self::Recheck,
            Some(Cause::Shadow) => Self::Shadow,
            _ if run.is_shadow => Self::Shadow,
            _ => Self::Live,
        }
    }
}

pub(crate) fn of(
    history: &History,
    passes: &Passes,
    tolerance: f64,
    compare: &Compare<'_>,
) -> Audit {
    let mut rows = DecisionKind::ALL.map(|kind| Counts {
        kind,
        decisions: 0,
        hits: 0,
        verified: 0,
        false_skips: 0,
        suspected_flakes: 0,
    });
    for &(run, _, total) in &history.skipped {
        let counts = &mut rows[DecisionKind::of(&history.runs[run as usize], None) as usize];
        counts.decisions = counts.decisions.saturating_add(total.checks);
        counts.hits = counts.hits.saturating_add(total.checks);
    }
    let mut failed = Vec::new();
    let mut unexplained = 0;
    let mut shadow_ms = 0;
    // The suites of one change fail together, and a retry shows nothing new. So a trial is a tree.
    let mut trials = HashMap::<Result<Digest, Id>, bool>::default();
    for (position, row) in history.reported_rows() {
        let kind = DecisionKind::of(history.run(row), row.cause);
        let run = history.run(row);
        let counts = &mut rows[kind as usize];
        counts.decisions += 1;
        counts.hits += u64::from(row.proof.is_some());
        if row.proof.is_none() || !row.has_passed() && !row.has_failed() {
            continue;
        }
        let is_flake = row.has_failed() && passes.run_with_same_files(history, row).is_some();
        let is_unexplained = row.has_failed() && !is_flake && kind != DecisionKind::Exempt;
        counts.verified += 1;
        counts.false_skips += u64::from(row.has_failed());
        counts.suspected_flakes += u64::from(is_flake);
        unexplained += u64::from(is_unexplained);
        if row.has_failed() {
            failed.push((!is_unexplained, position));
        }
        if row.cause == Some(Cause::Shadow) {
            shadow_ms += u64::from(row.ms);
        }
        if run.is_shadow && kind != DecisionKind::Exempt {
            let trial =
                history.state(run).map(|(_, tree)| tree).ok_or(history.plan_or_run(row.run));
            *trials.entry(trial).or_default() |= is_unexplained;
        }
    }
    failed.sort_by_key(|&(is_explained, position)| {
        let row = &history.rows[position];
        let names = history.suite(row.suite).map(|id| history.text(id));
        (is_explained, Reverse(history.run(row).at), history.run_name(row.run), names)
    });
    let listed = failed.into_iter().take(MOST_LISTED);
    let false_skips =
        listed.map(|(_, position)| false_skip(history, position, passes, compare)).collect();
    let bad = trials.values().filter(|is_bad| **is_bad).count() as u64;
    let verdict = verdict(bad, trials.len() as u64, unexplained, tolerance);
    Audit { rows: rows.into(), unexplained, false_skips, verdict, shadow_ms }
}

fn verdict(bad: u64, changes: u64, unexplained: u64, tolerance_percent: f64) -> Verdict {
    let changes_needed = trials_needed(tolerance_percent / 100.0);
    let status = if unexplained > 0 {
        Readiness::MissingInputs
    } else if changes >= changes_needed {
        Readiness::Ready
    } else {
        Readiness::NotEnoughEvidence
    };
    Verdict {
        status,
        changes,
        changes_with_false_skips: bad,
        upper_bound_percent: (1e5 * upper_bound(bad, changes)).ceil() / 1e3,
        confidence_percent: CONFIDENCE_PERCENT,
        tolerance_percent,
        changes_needed,
    }
}

fn false_skip(
    history: &History,
    position: usize,
    passes: &Passes,
    compare: &Compare<'_>,
) -> FalseSkip {
    let row = &history.rows[position];
    let text = |id| history.text(id).to_owned();
    let run = history.run(row);
    let passed_in = passes.run_with_same_files(history, row);
    let [unit, target, suite] = history.suite(row.suite).map(text);
    let tests = history.failed_or_flaky.get(&position).into_iter().flatten();
    FalseSkip {
        kind: DecisionKind::of(history.run(row), row.cause),
        run: history.run_name(row.run).to_owned(),
        at: run.at,
        link: run.link.map(text),
        commit: history.state(run).and_then(|(commit, _)| commit).map(str::to_owned),
        unit,
        target,
        suite,
        proof: row.proof.map(|proof| proof.to_string()).unwrap_or_default(),
        failed_tests: tests
            .filter(|(_, status)| *status == Status::Failed)
            .map(|(name, _)| text(*name))
            .collect(),
        suspected_flake: passed_in.is_some(),
        passed_in: passed_in.map(|run| history.run_name(run).to_owned()),
        differed: passed_in.is_none().then(|| differed(history, row, compare)),
    }
}

fn differed(history: &History, row: &Row, compare: &Compare<'_>) -> Differed {
    let place_of = |run: Id| {
        let (commit, tree) = history.state(&history.runs[run as usize])?;
        Some(Place { commit: commit?, tree: Some(tree) })
    };
    let is_green = row.proof == Some(ProofKind::Green);
    let earlier = if is_green { row.earlier_run } else { None };
    let base = history.run(row).base.map(|id| Place { commit: history.text(id), tree: None });
    let before = if is_green { earlier.and_then(place_of) } else { base };
    let mut files =
        before.zip(place_of(row.run)).and_then(|(before, after)| compare(before, after));
    let more = files.as_mut().map(|files| files.split_off(MOST_FILES.min(files.len())));
    Differed {
        run: earlier.map(|run| history.run_name(run).to_owned()),
        commit: before.map(|place| place.commit.to_owned()),
        files,
        more_files: more.map_or(0, |more| more.len()),
    }
}
